//! Small pods, nodes and snapshots, and the verdicts on them.

use std::sync::Arc;

use crate::fit::{Applicant, Cluster, HostId, Profile, Refusal, Rulebook, Volumes};
use crate::model::{Node, NodeSelector, ObjectKey, PendingPod, Pod, PodRules, Requirements, Resources, Snapshot, keys};

pub const FITS: &str = "fits";

pub fn resources(amounts: &[(&str, &str)]) -> Resources {
    amounts.iter().map(|(name, amount)| ((*name).into(), amount.parse().unwrap())).collect()
}

pub fn labelled(key: &str, value: &str) -> Requirements {
    Requirements::exactly(&[(key, value)].into_iter().collect())
}

pub fn in_zone(zone: &str) -> NodeSelector {
    labelled(keys::ZONE, zone).into()
}

/// A pod that requests one CPU and has the label `app`.
pub fn pod(app: &str, rules: PodRules) -> Pod {
    Pod {
        key: ObjectKey::new("shop", app),
        labels: Arc::new([("app", app)].into_iter().collect()),
        requests: Arc::new(resources(&[("cpu", "1"), ("pods", "1")])),
        rules: Arc::new(rules),
        volumes: Box::default(),
        terminating: false,
        daemon_set: None,
        stand_in: None,
        priority: 0,
    }
}

pub fn plain(app: &str) -> Pod {
    pod(app, PodRules::default())
}

/// A node with four CPUs. An empty zone leaves that label out.
pub fn node(name: &str, zone: &str, pods: &[Pod]) -> Node {
    let labels = [(keys::HOSTNAME, name), (keys::ZONE, zone)];
    Node {
        name: name.into(),
        labels: labels.into_iter().filter(|(_, value)| !value.is_empty()).collect(),
        allocatable: resources(&[("cpu", "4"), ("pods", "10")]),
        pods: pods.iter().cloned().map(Arc::new).collect(),
        ..Node::default()
    }
}

pub fn snapshot(nodes: impl IntoIterator<Item = Node>) -> Snapshot {
    Snapshot { nodes: nodes.into_iter().collect(), ..Snapshot::default() }
}

/// Hands `test` the simulated cluster, and `pods` ready to be placed in it.
pub fn simulate<T>(
    snapshot: &Snapshot,
    pods: &[Pod],
    test: impl FnOnce(&mut Cluster<'_>, &[Applicant<'_>]) -> T,
) -> Result<T, Refusal> {
    let pending = pods.iter().map(|pod| PendingPod::from(Arc::new(pod.clone())));
    let snapshot = Snapshot { pending: pending.collect(), ..snapshot.clone() };
    let rulebook = Rulebook::new(&snapshot);
    let profiles: Vec<_> = pods.iter().map(|pod| Profile::new(pod, &rulebook, snapshot.preference_policy)).collect();
    let volumes = pods.iter().map(|pod| Volumes::of(pod, &snapshot.storage)).collect::<Result<Vec<_>, _>>()?;
    let applicant = |at: usize| Applicant {
        profile: &profiles[at],
        requests: &pods[at].requests,
        volumes: &volumes[at],
        potential_locations: &[],
    };
    Ok(test(&mut Cluster::new(&snapshot, &rulebook), &(0..pods.len()).map(applicant).collect::<Vec<_>>()))
}

/// The name of the rule that refused, or [`FITS`].
pub fn rule(verdict: Result<(), Refusal>) -> &'static str {
    verdict.map_or_else(|refusal| refusal.rule(), |()| FITS)
}

/// The verdict on the pod for each node, in order.
pub fn verdicts(snapshot: &Snapshot, pod: &Pod) -> Vec<&'static str> {
    let hosts = (0..snapshot.nodes.len()).map(HostId);
    let pods = std::slice::from_ref(pod);
    simulate(snapshot, pods, |cluster, pods| hosts.map(|host| rule(cluster.check(pods[0], host))).collect()).unwrap()
}

/// The outcome of placing each pod, one after the other, on the node with the index beside it.
pub fn placements(snapshot: &Snapshot, steps: &[(Pod, usize)]) -> Vec<&'static str> {
    let (pods, hosts): (Vec<Pod>, Vec<usize>) = steps.iter().cloned().unzip();
    let place_all = |cluster: &mut Cluster<'_>, pods: &[Applicant<'_>]| {
        pods.iter().zip(hosts).map(|(pod, host)| rule(cluster.place(*pod, HostId(host)))).collect()
    };
    simulate(snapshot, &pods, place_all).unwrap()
}
