//! The pods that DaemonSets will put on a node.

use std::sync::Arc;

use super::rules::{node_affinity, taints};
use super::{CounterId, Rulebook, volumes};
use crate::model::{Disk, Node, Pod, Snapshot};

#[derive(Debug)]
pub struct Daemon {
    pub pod: Arc<Pod>,
    pub counted_in: Vec<CounterId>,
    pub disks: Vec<Disk>,
}

impl Daemon {
    pub fn all(snapshot: &Snapshot, rulebook: &Rulebook<'_>) -> Arc<[Self]> {
        let daemon = |pod: &Arc<Pod>| Self {
            pod: pod.clone(),
            counted_in: rulebook.counted_in(pod),
            disks: volumes::disks_of(pod, &snapshot.storage),
        };
        snapshot.daemons.iter().map(daemon).collect()
    }

    pub fn is_on(&self, node: &Node) -> bool {
        let key = &self.pod.key;
        node.pods.iter().any(|pod| pod.daemon_set.as_ref() == Some(&key.name) && pod.key.namespace == key.namespace)
    }
}

/// Whether the DaemonSet controller makes a pod like `daemon` for `node`. It looks at labels and taints alone.
pub fn runs_on(daemon: &Pod, node: &Node) -> bool {
    node_affinity::admits(&daemon.rules.nodes, node) && taints::check(&daemon.rules.tolerations, &node.taints).is_ok()
}
