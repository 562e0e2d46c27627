//! What must hold at every moment of the chaos test, judged from outside.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::*;

pub const BUDGET: usize = 2;
pub const MOST_NODES: usize = 14;
pub const MOST_CPUS: u64 = 48;
pub const GUARDED: usize = 3;

fn machines(moment: &Moment) -> impl Iterator<Item = &Value> {
    moment.all("NodeClaim").filter(|claim| !is_deleting(claim))
}

fn planned_pods(claim: &Value) -> Vec<String> {
    let plan: Value = serde_json::from_str(text(&claim["metadata"]["annotations"]["joiner.sh/plan"])).unwrap();
    items(&plan["pods"]["default"]).iter().map(|pod| text(pod).to_owned()).collect()
}

/// Without this, the rule about two machines for one pod would hold of plans that the observer cannot read.
pub fn has_planned_pods(moment: &Moment) -> bool {
    machines(moment).any(|claim| !planned_pods(claim).is_empty())
}

/// The rules that a moment breaks.
pub fn breaches(moment: &Moment, protected: &Value) -> Vec<String> {
    // A claim has no capacity until it is launched.
    let launched = machines(moment).filter(|claim| is(claim, "Launched") || claim["status"]["capacity"].is_object());
    let cpu = launched.map(|claim| millicores(&claim["status"]["capacity"]["cpu"]));
    let owners = moment.all("Node").map(|node| text(&node["metadata"]["annotations"]["joiner.sh/nodeclaim"]));
    let on_their_way =
        machines(moment).filter(|claim| !is(claim, "Registered") && claim["status"]["nodeName"].is_null());
    let planned = on_their_way.flat_map(|claim| planned_pods(claim).into_iter().map(|pod| (pod, name(claim))));
    let doubled = planned.into_group_map().into_iter().filter(|(_, claims)| claims.len() > 1).min();
    let two_machines = format!("two machines are on their way for one pod: {doubled:?}");
    let is_untouched = |pod: &Value| pod["metadata"]["uid"] == protected["metadata"]["uid"] && !is_deleting(pod);
    let rules = [
        ("the budget is exceeded", moment.disrupted_nodes() <= BUDGET),
        ("the limit on nodes is exceeded", machines(moment).count() <= MOST_NODES),
        ("the limit on CPU is exceeded", cpu.sum::<u64>() <= MOST_CPUS * 1000),
        ("a claim has two machines", owners.duplicates().next().is_none()),
        (&two_machines, doubled.is_none()),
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

#[test]
fn each_rule_can_be_broken() {
    let ready = json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}});
    let guarded =
        |name: &str| pod(name, "1").with(json!({"metadata": {"labels": {"app": "guarded"}}})).with(ready.clone());
    let protected = pod("protected", "1").with(json!({"metadata": {"uid": "1"}}));
    let sound = [guarded("a"), guarded("b"), protected.clone()];
    let broken = |objects: &[Value]| breaches(&Moment::of(objects), &protected).concat();
    assert_eq!(broken(&sound), "");

    let planned = |name: &str, pods: Value| {
        claim(name).with(annotated("joiner.sh/plan", &json!({"pods": {"default": pods}}).to_string()))
    };
    let sized = |cpu: &str| planned(cpu, json!([])).with(json!({"status": {"capacity": {"cpu": cpu}}}));
    let owned = |name: &str, owner: &str| node(name, ZONES[0], "1").with(annotated("joiner.sh/nodeclaim", owner));
    let tainted =
        json!({"metadata": {"labels": {"karpenter.sh/initialized": "true"}}, "spec": {"taints": [taint(DISRUPTED)]}});
    assert_eq!(broken(&[&sound[..], &[sized("46"), sized("2000m")]].concat()), "");
    for (rule, more) in [
        ("the budget", ["a", "b", "c"].map(|name| owned(name, name).with(tainted.clone())).to_vec()),
        ("the limit on nodes", (0..=MOST_NODES).map(|index| planned(&index.to_string(), json!([]))).collect()),
        ("the limit on CPU", vec![sized("46"), sized("2001m")]),
        ("a claim has two", vec![owned("a", "one"), owned("b", "one")]),
        ("two machines are on their way", vec![planned("a", json!(["web"])), planned("b", json!(["web"]))]),
    ] {
        assert!(broken(&[&sound[..], &more].concat()).starts_with(rule), "{rule}");
    }
    assert!(broken(&sound[1..]).starts_with("the PodDisruptionBudget"));
    assert!(broken(&sound[..2]).starts_with("the protected pod"));
}
