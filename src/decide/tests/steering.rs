//! What is done before held nodes open.

use itertools::Itertools;

use super::*;
use crate::decide::steering::daemons::AwaitedDaemons;
use crate::decide::steering::{hold, rivals, toleration};
use crate::model::{Name, ObjectKey};

/// A ready node with 8 CPUs, in a zone of its own, that has been held for 10 seconds.
fn held_node(name: &str) -> Value {
    let mut node = node(name, "large", "8");
    node["metadata"] = json!({"name": name, "uid": name, "labels": labels("large"), "creationTimestamp": at(990)});
    node["metadata"]["labels"][keys::ZONE] = json!(name);
    node["spec"]["taints"] = json!([{"key": names::HOLD_TAINT, "effect": "NoSchedule"}]);
    node
}

fn held(state: &State, names: &[&str]) -> Vec<Name> {
    for name in names {
        put(&state.claims, claim(name, "large", json!({})));
        put(&state.nodes, held_node(name));
    }
    names.iter().map(|name| Name::from(*name)).collect()
}

fn replica(app: &str, index: usize, cpu: &str, spreads: bool) -> Value {
    let mut pod = pod(&format!("{app}-{index}"), cpu, "");
    pod["metadata"]["labels"] = json!({"app": app});
    let spread = json!({"topologyKey": keys::ZONE, "maxSkew": 1, "labelSelector": {"matchLabels": {"app": app}}});
    pod["spec"]["topologySpreadConstraints"] = json!(Vec::from_iter(spreads.then_some(spread)));
    pod
}

fn add_replicas(state: &State, app: &str, count: usize, cpu: &str, spreads: bool) {
    (0..count).for_each(|index| put(&state.pods, replica(app, index, cpu, spreads)));
}

fn add_daemon_set(state: &State, name: &str, mut spec: Value) {
    spec["containers"] = json!([{"name": "main"}]);
    let metadata = json!({"name": name, "namespace": "default"});
    put(&state.daemon_sets, json!({"kind": "DaemonSet", "metadata": metadata, "spec": {"template": {"spec": spec}}}));
}

fn planned(decider: Decider<'_>) -> Mutex<PodAssignments> {
    let assignments = Mutex::default();
    decider.provision(&assignments, Buying::Forbidden);
    assignments
}

#[test]
fn all_replicas_of_a_crowded_spread_are_let_in_and_no_other_pod() {
    let decider @ Decider { state, .. } = cluster();
    let wave = held(state, &["a", "b"]);
    add_replicas(state, "plain", 4, "1", false);
    add_replicas(state, "pair", 2, "1", true);
    add_replicas(state, "wide", 8, "500m", true);
    assert_eq!(decider.tolerations(&planned(decider), &wave), []);

    add_replicas(state, "wide", 10, "500m", true);
    let let_in = decider.tolerations(&planned(decider), &wave);
    assert!(let_in.iter().all(|(pod, _)| pod.name.starts_with("wide")));
    assert_eq!(let_in.iter().map(|(_, node)| &**node).join(""), "ababababab");
    assert_eq!(decider.at(at(1090)).tolerations(&planned(decider), &wave), []);
}

#[test]
fn a_toleration_suits_one_node_is_given_once_and_leaves_replicas_alike() {
    let Decider { state, .. } = cluster();
    held(state, &["a"]);
    add_replicas(state, "wide", 2, "1", true);
    let (node, record) =
        (state.nodes.named("a").unwrap(), |name| state.pods.get(&ObjectKey::new("default", name)).unwrap());
    let hold = &hold::made_unique(&node).unwrap()["spec"]["taints"][0];
    let added = &toleration::pod_patch(&record("wide-0"), &node).unwrap()[1]["value"];
    assert_eq!([&added[0]["key"], &added[0]["value"]], [&hold["key"], &json!("a")]);
    assert_eq!(hold["value"], "a");

    let mut let_in = replica("wide", 0, "1", true);
    let_in["spec"]["tolerations"] = added.clone();
    put(&state.pods, let_in);
    assert_eq!(toleration::pod_patch(&record("wide-0"), &node), None);
    assert_eq!(record("wide-0").pod.rules, record("wide-1").pod.rules);
}

#[test]
fn pods_are_nominated_only_if_the_scheduler_could_go_wrong() {
    let nominated = |nodes: &[&str], apps: &[(&str, usize, &str)], lacks_a_daemon: bool| {
        let decider @ Decider { state, .. } = cluster();
        apps.iter().for_each(|(app, count, cpu)| add_replicas(state, app, *count, cpu, false));
        if lacks_a_daemon {
            add_daemon_set(state, "agent", json!({}));
        }
        decider.nominations(&Mutex::default(), &held(state, nodes)).len()
    };
    assert_eq!(nominated(&["a"], &[("web", 2, "3"), ("api", 2, "1")], true), 0);
    assert_eq!(nominated(&["a"], &[("web", 2, "3"), ("api", 1, "3")], false), 2);
    assert_eq!(nominated(&["a", "b"], &[("web", 2, "3"), ("api", 2, "1")], false), 4);
    assert_eq!(nominated(&["a", "b"], &[("web", 4, "3")], false), 0);
    assert_eq!(nominated(&["a", "b"], &[("web", 4, "3")], true), 4);
}

#[test]
fn a_wave_awaits_the_daemons_that_cannot_preempt() {
    let Decider { state, .. } = cluster();
    let (wave, all) = (held(state, &["a", "b"]), json!([{"operator": "Exists"}]));
    add_replicas(state, "web", 1, "1", false);
    add_daemon_set(state, "agent", json!({"tolerations": all}));
    add_daemon_set(state, "critical", json!({"priorityClassName": "system-node-critical"}));
    add_daemon_set(state, "elsewhere", json!({"nodeSelector": {"other": "nodes"}}));
    let awaited = AwaitedDaemons::on(state, &wave);
    assert_eq!((awaited.missing(state), awaited.nodes_to_cordon(state)), (2, vec![]));

    add_daemon_set(state, "shut-out", json!({}));
    let awaited = AwaitedDaemons::on(state, &wave);
    assert_eq!((awaited.missing(state), awaited.nodes_to_cordon(state)), (4, wave));

    let mut daemon = pod("shut-out-a", "0", "a");
    daemon["metadata"]["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "shut-out"}]);
    put(&state.pods, daemon);
    assert_eq!((awaited.missing(state), awaited.nodes_to_cordon(state)), (3, vec!["b".into()]));
}

#[test]
fn the_cordon_of_a_hold_closes_no_node_to_plans_and_ends_with_the_hold() {
    let decider @ Decider { state, .. } = cluster();
    held(state, &["a"]);
    add_replicas(state, "web", 1, "7", false);
    let patch = hold::by_cordon(&state.nodes.named("a").unwrap()).unwrap();
    let mut cordoned = held_node("a");
    for field in ["taints", "unschedulable"] {
        cordoned["spec"][field] = patch["spec"][field].clone();
    }
    assert_eq!(cordoned["spec"]["unschedulable"], true);
    put(&state.nodes, cordoned);

    let (_, plan) = decider.provision(&Mutex::default(), Buying::Allowed(&Mutex::default()));
    assert_eq!((plan.launches.len(), plan.placements.len()), (0, 1));
    let node = state.nodes.named("a").unwrap();
    assert_eq!(hold::by_cordon(&node), None);
    assert_eq!(hold::lifted(state, &node).unwrap()["spec"], json!({"taints": [], "unschedulable": null}));
    let unique = &hold::made_unique(&node).unwrap()["spec"];
    assert_eq!(
        (unique.get("unschedulable"), &unique["taints"][0]["effect"]),
        (Some(&Value::Null), &json!("NoSchedule"))
    );
}

#[test]
fn a_cordon_of_someone_else_outlasts_the_hold() {
    let Decider { state, .. } = cluster();
    let mut cordoned = held_node("a");
    cordoned["spec"]["unschedulable"] = true.into();
    put(&state.nodes, cordoned);
    let node = state.nodes.named("a").unwrap();
    assert_eq!(hold::by_cordon(&node), None);
    assert_eq!(hold::lifted(state, &node).unwrap()["spec"], json!({"taints": []}));
}

#[test]
fn a_wave_waits_for_the_nodes_of_its_own_purchase_and_not_for_those_of_a_later_one() {
    let Decider { state, .. } = cluster();
    for (name, created) in [("earlier", 0), ("ready", 100), ("fellow", 101), ("later", 115)] {
        let mut claim = claim(name, "small", json!({}));
        claim["metadata"]["creationTimestamp"] = json!(at(created));
        put(&state.claims, claim);
    }
    put(&state.nodes, node("ready", "small", "2"));
    // The claims of a large purchase take a while to create.
    let starting = |pods| crate::decide::steering::wave::Progress::of(state, &["ready".into()], pods, false).starting;
    assert_eq!([10, 5000].map(starting), [3, 4]);
}

#[test]
fn a_rival_is_a_refused_pod_that_is_not_meant_for_the_wave() {
    let decider @ Decider { state, .. } = cluster();
    let nodes = held(state, &["a", "b"]);
    add_replicas(state, "web", 2, "5", false);
    let assignments = planned(decider);
    assert!(!rivals::exist(state, &assignments, &nodes));
    assert!(rivals::exist(state, &assignments, &nodes[..1]));
    put(&state.pods, pod("unplanned", "5", ""));
    assert!(rivals::exist(state, &assignments, &nodes));
}

#[test]
fn only_a_nominee_that_has_lost_a_nomination_and_depends_on_no_other_is_displaced() {
    let decider @ Decider { state, .. } = cluster();
    held(state, &["a"]);
    let cases = [("stands", false, 1), ("cleared", false, 1), ("repeated", false, 2), ("spread", true, 2)];
    for (app, spreads, _) in cases {
        let mut pod = replica(app, 0, "1", spreads);
        pod["status"]["nominatedNodeName"] = json!(if app == "cleared" { "" } else { "a" });
        put(&state.pods, pod);
    }
    let assignments = planned(decider);
    let nominations = cases.map(|(app, _, times)| {
        let pod = ObjectKey::new("default", format!("{app}-0"));
        (0..times).for_each(|_| assignments.lock().note_nomination(&pod));
        (pod, Name::from("a"))
    });
    assert_eq!(rivals::displaced(state, &assignments, &nominations), nominations[1..3]);
}

#[test]
fn a_refusal_or_a_departure_stirs_the_scheduler_and_a_landing_does_not() {
    let Decider { state, .. } = cluster();
    let [waiting, bound] = ["", "a"].map(|node| {
        put(&state.pods, pod("web", "1", node));
        state.pods.all().remove(0)
    });
    let (waiting, bound) = (Some(&*waiting), Some(&*bound));
    let changes = [(waiting, waiting), (bound, None), (waiting, bound), (bound, bound), (waiting, None)];
    assert_eq!(changes.map(|(old, new)| rivals::stirs_scheduler(old, new)), [true, true, false, false, false]);
}

#[test]
fn a_wave_waits_for_a_lull_but_not_for_long() {
    let at = |millis: i64| Timestamp::from_millisecond(millis).unwrap();
    let outcome = |stirred_until: i64| {
        let verdict = |now: i64| rivals::outcome_of_wait(at(1000)..at(now), at(now.min(stirred_until)));
        (1000..9000).step_by(100).find_map(|now| Some((now - 1000, verdict(now)?))).unwrap()
    };
    let (resting, busy) = (rivals::Scheduler::Resting, rivals::Scheduler::Busy);
    assert_eq!([0, 1600, 9000].map(outcome), [(300, resting), (900, resting), (1500, busy)]);
}
