//! Buys nodes for the pods that the remaining nodes have no room for, with the planner that provisioning uses.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::simulated_cluster::SimulatedCluster;
use crate::fit::HostId;
use crate::model::{Ledger, Node, NodeStage, PendingPod, Pod, Pool, Snapshot};
use crate::planner::batch::PodId;
use crate::planner::{Plan, provisioning};

/// The work of a plan, in the units of [`SimulatedCluster::work`]: for each offering, for each pod that is packed, and for the rest.
const WORK_PER_OFFERING: usize = 2;
const WORK_PER_POD: usize = 100;
const WORK_PER_PLAN: usize = 5000;

/// `pools` and `ledger` have what is left, and `planned` are the cluster's nodes that are still to be bought.
pub fn plan(
    cluster: &mut SimulatedCluster<'_>,
    pools: &[Pool],
    ledger: Ledger,
    planned: &[HostId],
    pods: &[PodId],
) -> Plan {
    let whole = cluster.batch.snapshot;
    let has_topology_rules =
        pods.iter().any(|pod| cluster.group(*pod).is_some_and(|group| !group.domain_keys.is_empty()));
    let nodes = if has_topology_rules { surroundings(cluster, planned, pods) } else { Vec::new() };
    let pending = pods.iter().map(|pod| PendingPod::from(cluster.pod(*pod).clone()));
    let has_volumes = pods.iter().any(|pod| cluster.batch.has_volumes(*pod));
    let snapshot = Snapshot {
        pools: pools.to_vec(),
        ledger,
        nodes,
        pending: pending.collect(),
        daemons: whole.daemons.clone(),
        namespaces: whole.namespaces.clone(),
        storage: if has_volumes { whole.storage.clone() } else { Default::default() },
        devices: whole.devices.clone(),
        is_trial: true,
        ..*whole
    };
    let offerings: usize = pools.iter().flat_map(|pool| &*pool.instance_types).map(|known| known.offerings.len()).sum();
    cluster.work += WORK_PER_PLAN + WORK_PER_OFFERING * offerings + WORK_PER_POD * pods.len().min(1000);
    cluster.work += snapshot.nodes.iter().map(|node| 1 + node.pods.len()).sum::<usize>();
    provisioning::plan(&snapshot)
}

/// Every node with the pods that it has now, except for `leaving`. None of them offers room.
fn surroundings(cluster: &SimulatedCluster<'_>, planned: &[HostId], leaving: &[PodId]) -> Vec<Node> {
    let whole = cluster.batch.snapshot;
    let moved = (0..whole.pending.len()).filter(|pod| cluster.has_moved(*pod));
    let gone: FxHashSet<*const Pod> =
        moved.clone().chain(leaving.iter().copied()).map(|pod| Arc::as_ptr(cluster.pod(pod))).collect();
    let closed = |host: HostId| {
        let mut node = Node { stage: NodeStage::Leaving, ..cluster.node(host).clone() };
        node.pods.retain(|pod| !gone.contains(&Arc::as_ptr(pod)));
        node
    };
    let mut nodes: Vec<Node> = (0..whole.nodes.len()).map(HostId).chain(planned.iter().copied()).map(closed).collect();
    moved.for_each(|pod| nodes[cluster.at(pod).0].pods.push(cluster.pod(pod).clone()));
    nodes
}
