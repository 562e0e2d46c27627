//! What must hold at every moment of the chaos test, judged from outside.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::*;

pub const BUDGET: usize = 2;
pub const MOST_NODES: usize = 14;
pub const MOST_CPUS: usize = 48;
pub const GUARDED: usize = 3;

fn machines(moment: &Moment) -> impl Iterator<Item = &Value> {
    moment.all("NodeClaim").filter(|claim| !is_deleting(claim))
}

fn planned_pods(claim: &Value) -> Vec<String> {
    let plan: Value = serde_json::from_str(text(&claim["metadata"]["annotations"]["joiner.sh/plan"])).unwrap();
    items(&plan["pods"]["default"]).iter().map(|pod| text(pod).to_owned()).collect()
}

/// The rules that a moment breaks.
pub fn breaches(moment: &Moment, protected: &Value) -> Vec<String> {
    let millicores =
        |claim: &Value| text(&claim["status"]["capacity"]["cpu"]).trim_end_matches('m').parse::<usize>().unwrap_or(0);
    let owners = moment.all("Node").map(|node| text(&node["metadata"]["annotations"]["joiner.sh/nodeclaim"]));
    let on_their_way =
        machines(moment).filter(|claim| !is(claim, "Registered") && claim["status"]["nodeName"].is_null());
    let is_untouched = |pod: &Value| pod["metadata"]["uid"] == protected["metadata"]["uid"] && !is_deleting(pod);
    let rules = [
        ("the budget is exceeded", moment.disrupted_nodes() <= BUDGET),
        ("the limit on nodes is exceeded", machines(moment).count() <= MOST_NODES),
        ("the limit on CPU is exceeded", machines(moment).map(millicores).sum::<usize>() <= MOST_CPUS * 1000),
        ("a claim has two machines", owners.duplicates().next().is_none()),
        (
            "two machines are on their way for one pod",
            on_their_way.flat_map(planned_pods).duplicates().next().is_none(),
        ),
        ("the PodDisruptionBudget is broken", moment.ready_pods("guarded") >= GUARDED - 1),
        ("the protected pod is evicted", moment.all("Pod").any(is_untouched)),
    ];
    let latest = || {
        moment
            .all("NodeClaim")
            .chain(moment.all("Node"))
            .max_by_key(|each| text(&each["metadata"]["resourceVersion"]).parse::<u64>().ok())
    };
    let broken = rules.into_iter().filter(|(_, holds)| !holds);
    broken.map(|(rule, _)| format!("{rule}, after a write to {}", latest().map(name).unwrap_or_default())).collect()
}

/// The claims that had one machine after another.
pub fn bought_twice(history: &Recorder, cluster: &Cluster) -> Vec<String> {
    let pairs = |moment: &Moment| {
        let pair = |node: &Value| {
            (
                text(&node["metadata"]["annotations"]["joiner.sh/nodeclaim"]).to_owned(),
                text(&node["metadata"]["uid"]).to_owned(),
            )
        };
        moment.all("Node").map(pair).collect_vec()
    };
    let mut machines: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (claim, node) in history.measure(cluster, pairs).into_iter().flatten() {
        machines.entry(claim).or_default().insert(node);
    }
    machines.into_iter().filter(|(_, nodes)| nodes.len() > 1).map(|(claim, _)| claim).collect()
}
