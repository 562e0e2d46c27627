//! The other direction: once a plan's nodes exist, the scheduler accepts each pod on the node planned for it,
//! and finds no node for the pods that the plan left.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::extender::key;
use super::judge::{Judge, is_waiting};
use super::shrink::Disagreement;
use super::world;
use crate::harness::*;

/// A pod's own claim is made after the pod, so the scheduler may refuse the pod once before it has seen the claim.
const CLAIM_LAG: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub struct Totals {
    pub new_nodes: usize,
    pub daemons: usize,
    pub pods_on_new_nodes: usize,
    pub pods_on_existing_nodes: usize,
    pub pods_left: usize,
}

pub fn compare(judge: &Judge, objects: &[Value], totals: &mut Totals) -> Option<Disagreement> {
    let plan = plan_with(&world::plan_catalog(), &[world::fixtures(), objects.to_vec()].concat(), &[]);
    judge.clear();
    objects
        .iter()
        .filter(|object| !is_waiting(object) && object["kind"] != "NodePool")
        .for_each(|object| judge.add(object));
    for (index, planned) in plan.nodes().iter().enumerate() {
        let pool = objects.iter().find(|object| object["kind"] == "NodePool" && planned["nodePool"] == name(object));
        launch(judge, &format!("new-{index}"), planned, pool.unwrap());
    }
    let _scheduler = judge.scheduler();
    let daemons = run_daemons(judge);
    if let Some(stuck) = daemons.iter().find(|daemon| is_waiting(daemon)) {
        return Some(Disagreement {
            pod: key(stuck),
            account: format!("a daemon is left pending: {}", stuck["status"]),
        });
    }
    totals.daemons += daemons.len();
    totals.new_nodes += plan.nodes().len();
    totals.pods_left += plan.reasons().len();

    let pod_of =
        |entry: &Value| objects.iter().find(|object| is_waiting(object) && entry["pod"] == key(object)).unwrap();
    let refused = items(&plan.0["placements"]).iter().find_map(|placement| {
        let pod = pod_of(placement);
        let (node, count) = match placement["node"].as_str() {
            Some(existing) => (existing.to_owned(), &mut totals.pods_on_existing_nodes),
            None => (format!("new-{}", placement["nodeClaim"]), &mut totals.pods_on_new_nodes),
        };
        *count += 1;
        let refusal = offer(judge, pod, &node).err()?;
        Some(Disagreement { pod: key(pod), account: format!("planned for {node}: {refusal}") })
    });
    // Plans are stricter about spreads on purpose.
    let mut left =
        items(&plan.0["unschedulable"]).iter().filter(|left| !pod_of(left).to_string().contains("DoNotSchedule"));
    refused.or_else(|| {
        left.find_map(|left| {
            let nodes = feasible_nodes(judge, pod_of(left))?;
            Some(Disagreement { pod: key(pod_of(left)), account: format!("{left} fits on {nodes:?}") })
        })
    })
}

fn feasible_nodes(judge: &Judge, pod: &Value) -> Option<BTreeSet<String>> {
    judge.add(pod);
    judge.cluster.until(pod, "tried", |pod| condition(pod, "PodScheduled").is_object());
    judge.extender.notes.lock().feasible.get(&key(pod)).cloned()
}

fn launch(judge: &Judge, node: &str, planned: &Value, pool: &Value) {
    let limit: u32 = text(&planned["allocatable"][format!("attachable-volumes-csi-{DRIVER}")]).parse().unwrap();
    judge.add(
        &object("CSINode", node)
            .with(json!({"spec": {"drivers": [{"name": DRIVER, "nodeID": node, "allocatable": {"count": limit}}]}})),
    );
    judge.add(&object("Node", node).with(json!({
        "metadata": {"labels": planned["labels"].clone().with(json!({HOSTNAME: node}))},
        "spec": {"taints": pool["spec"]["template"]["spec"]["taints"]},
        "status": {"allocatable": planned["allocatable"]},
    })));
}

/// Lets the real DaemonSet controller decide which nodes get daemons, and returns those once the scheduler has tried them.
fn run_daemons(judge: &Judge) -> Vec<Value> {
    let cluster = &judge.cluster;
    if cluster.list("DaemonSet").is_empty() {
        return Vec::new();
    }
    let _controller = cluster.component("kube-controller-manager", &["--controllers=daemonset"]);
    wait_for("the daemons", || {
        let sets = cluster.list("DaemonSet");
        let wanted = sets.iter().map(|set| {
            set["status"]["observedGeneration"].as_u64().and(set["status"]["desiredNumberScheduled"].as_u64())
        });
        let pods: Vec<Value> = cluster.list("Pod").into_iter().filter(|pod| namespace(pod) == "daemons").collect();
        let is_tried = |pod: &Value| condition(pod, "PodScheduled").is_object();
        (wanted.sum::<Option<u64>>() == Some(pods.len() as u64) && pods.iter().all(is_tried)).then_some(pods)
    })
}

/// The scheduler reserves the node for the pod before it tries the next, so there is no need to wait for the binding.
fn offer(judge: &Judge, pod: &Value, node: &str) -> Result<(), String> {
    judge.extender.notes.lock().allowed.insert(key(pod), node.to_owned());
    judge.add(pod);
    let (start, has_own_claim) = (Instant::now(), pod.to_string().contains("volumeClaimTemplate"));
    wait_for("a verdict", || {
        let refusal = condition(&judge.cluster.get(pod), "PodScheduled").clone();
        let feasible = judge.extender.notes.lock().feasible.get(&key(pod)).cloned();
        if feasible.as_ref().is_some_and(|nodes| nodes.contains(node)) {
            return Some(Ok(()));
        }
        let may_lag = has_own_claim && feasible.is_none() && start.elapsed() < CLAIM_LAG;
        (refusal["status"] == "False" && !may_lag)
            .then(|| Err(format!("{feasible:?} are feasible: {}", refusal["message"])))
    })
}
