//! Decisions that depend on how pods have come and gone.

use itertools::Itertools;

use super::*;
use crate::api::builtin::{DeletionCost, NodeRecord, PodRecord};
use crate::decide::churn::Churn;
use crate::decide::shedding::{CostChange, Shedding};
use crate::model::{Consolidation, ObjectKey};

fn shedding_cluster() -> Decider<'static> {
    Decider { policies: Policies { shedding: true, deletion_costs: true, ..Policies::default() }, ..cluster() }
}

fn add_running_node(state: &State, name: &str, zone: &str) {
    let mut node = node(name, "small", "2");
    node["metadata"]["labels"][keys::ZONE] = zone.into();
    node["metadata"]["labels"][keys::REGISTERED] = "true".into();
    put(&state.claims, claim(name, "small", json!({})));
    put(&state.nodes, node);
}

/// A pod of the Deployment `web`.
fn replica(name: &str, cpu: &str, node: &str) -> Value {
    let mut pod = pod(name, cpu, node);
    pod["metadata"]["labels"] = json!({"app": "web", names::POD_TEMPLATE_HASH: "1"});
    pod["metadata"]["ownerReferences"][0]["name"] = "web-1".into();
    pod["metadata"]["creationTimestamp"] = json!(at(990));
    pod
}

fn record(state: &State, name: &str) -> Arc<PodRecord> {
    state.pods.get(&ObjectKey::new("default", name)).unwrap()
}

/// `web` has scaled, and a pod like `like` has come and gone at each of these seconds.
fn events(state: &State, like: &str, seconds: impl IntoIterator<Item = i64>) -> PodEvents {
    let (mut churn, pod) = (Churn::default(), record(state, like));
    for second in seconds {
        churn.note_pod(state, None, Some(&pod), at(second));
        churn.note_pod(state, Some(&pod), None, at(second));
    }
    let [old, new] = [1, 4].map(|replicas| {
        put(
            &state.deployments,
            json!({"metadata": {"name": "web", "namespace": "default"}, "spec": {"replicas": replicas}}),
        );
        state.deployments.all().remove(0)
    });
    churn.note_deployment(&old, &new, at(900));
    PodEvents { churn: churn.into(), ..PodEvents::default() }
}

fn steadily() -> impl Iterator<Item = i64> {
    (880..=1000).step_by(10)
}

/// The pods would fit on `full` and `half`.
fn loose_fleet(state: &State) {
    for (node, cpu) in [("full", "1800m"), ("half", "1"), ("nearly-empty", "100m")] {
        add_running_node(state, node, "a");
        put(&state.pods, replica(&format!("on-{node}"), cpu, node));
    }
}

fn shed(decider: Decider<'_>, shedding: &mut Shedding, events: &PodEvents) -> Vec<CostChange> {
    let mut view = decider.view();
    let candidates = decider.candidates_during(&Moves::default(), events, &mut view);
    decider.shed(shedding, &events.churn, &view, &candidates.ripening)
}

/// The nodes whose taints would be written, and the deletion costs.
fn writes(
    decider: Decider<'_>,
    shedding: &mut Shedding,
    events: &PodEvents,
) -> (Vec<String>, Vec<(String, Option<i32>)>) {
    let costs = shed(decider, shedding, events);
    let nodes = decider.marks_to_change(&Moves::default(), shedding).into_iter().map(|(node, _)| node.to_string());
    (nodes.collect(), costs.iter().map(|change| (change.pod.key().name.to_string(), change.cost)).collect())
}

#[test]
fn only_steady_churn_sheds_a_node_and_each_means_can_be_turned_off() {
    let decider @ Decider { state, policies, .. } = shedding_cluster();
    loose_fleet(state);
    let firsts = |policies, events: &PodEvents| {
        let (nodes, costs) = writes(Decider { policies, ..decider }, &mut Shedding::default(), events);
        (nodes.last().cloned(), costs.first().map(|(pod, _)| pod.clone()))
    };
    let (node, pod) = (Some("nearly-empty".to_owned()), Some("on-nearly-empty".to_owned()));
    let steady = events(state, "on-full", steadily());
    assert_eq!(firsts(policies, &steady), (node.clone(), pod.clone()));
    assert_eq!(firsts(Policies { shedding: false, ..policies }, &steady), (None, pod));
    assert_eq!(firsts(Policies { deletion_costs: false, ..policies }, &steady), (node, None));
    assert_eq!(firsts(policies, &events(state, "on-full", [995; 500])), (None, None));
}

#[test]
fn an_empty_node_has_more_taints_than_any_that_holds_a_pod() {
    let decider @ Decider { state, .. } = shedding_cluster();
    loose_fleet(state);
    add_running_node(state, "empty", "a");
    let mut shedding = Shedding::default();
    shed(decider, &mut shedding, &events(state, "on-full", steadily()));
    let level = |name| shedding.level_to_write(&state.nodes.named(name).unwrap(), decider.now);
    assert_eq!(["full", "nearly-empty", "empty"].map(level), [0, 2, 3]);
}

#[test]
fn a_small_node_is_shed_before_a_large_one_that_is_a_little_emptier() {
    let decider @ Decider { state, .. } = shedding_cluster();
    let catalog = Arc::new(Sizes([size("small", 2, 0.1), size("large", 8, 0.4)].into()));
    let decider = Decider { inventory: leak(Inventory::new(vec![catalog], Gates::default())), ..decider };
    let nodes =
        [("a", "large", "8", "8"), ("b", "large", "8", "8"), ("c", "large", "8", "7"), ("d", "small", "2", "1.8")];
    for (name, size, cpus, used) in nodes {
        let (mut node, mut job) = (node(name, size, cpus), pod(name, used, name));
        node["metadata"]["labels"][keys::REGISTERED] = "true".into();
        job["spec"]["restartPolicy"] = "Never".into();
        put(&state.claims, claim(name, size, json!({})));
        put(&state.nodes, node);
        put(&state.pods, job);
    }
    assert_eq!(writes(decider, &mut Shedding::default(), &events(state, "a", steadily())).0, ["d"]);
}

#[test]
fn scale_downs_spare_a_node_only_while_a_move_is_about_to_take_it() {
    let is_spared = |disruption: Value, threshold: f64, protected: &str, last_change: i64| {
        let decider @ Decider { state, policies, .. } = shedding_cluster();
        let decider = Decider { policies: Policies { consolidation_threshold: threshold, ..policies }, ..decider };
        let mut pool = json!(*state.pools.named("default").unwrap());
        pool["spec"]["disruption"] = disruption;
        put(&state.pools, pool);
        loose_fleet(state);
        let mut last = replica("on-nearly-empty", "100m", "nearly-empty");
        last["metadata"]["annotations"] = json!({names::DO_NOT_DISRUPT: protected});
        put(&state.pods, last);
        let events = events(state, "on-full", steadily());
        events.seen.lock().insert(ObjectKey::global("nearly-empty"), at(last_change));
        let (nodes, costs) = writes(decider, &mut Shedding::default(), &events);
        assert!(nodes.contains(&"nearly-empty".to_owned()));
        costs.iter().all(|(pod, _)| pod != "on-nearly-empty")
    };
    let soon = || json!({"consolidateAfter": "30s"});
    assert!(is_spared(soon(), 0.001, "false", 995));
    assert!(!is_spared(soon(), 0.001, "false", 900), "it is quiet, and no move has taken it");
    assert!(!is_spared(soon(), 0.1, "false", 995), "a move would not pay");
    assert!(!is_spared(soon(), 0.001, "true", 995), "its pod may not be evicted");
    for never_soon in [
        json!({"consolidateAfter": "1h"}),
        json!({"consolidateAfter": "30s", "consolidationPolicy": "WhenEmpty"}),
        json!({"consolidateAfter": "30s", "budgets": [{"nodes": "0", "reasons": ["Underutilized"]}]}),
    ] {
        assert!(!is_spared(never_soon.clone(), 0.001, "false", 995), "{never_soon}");
    }
}

#[test]
fn marks_go_when_the_churn_ends() {
    let decider @ Decider { state, .. } = shedding_cluster();
    loose_fleet(state);
    let (events, mut shedding) = (events(state, "on-full", steadily()), Shedding::default());
    let costs = shed(decider, &mut shedding, &events);
    for change in &costs {
        let deletion_cost = DeletionCost::Own(change.cost.unwrap());
        state.pods.insert(change.pod.key().clone(), PodRecord { deletion_cost, ..PodRecord::clone(&change.pod) });
    }
    let tainted = decider.marks_to_change(&Moves::default(), &mut shedding);
    for (name, marks) in &tainted {
        let node = state.nodes.named(name).unwrap();
        state.nodes.insert(
            node.key(),
            NodeRecord { taints: decider.marked(&node, *marks).unwrap(), ..NodeRecord::clone(&node) },
        );
    }
    assert_eq!(writes(decider, &mut shedding, &events), (vec![], vec![]));

    // A pod that fits only on the shed node is planned onto it.
    put(&state.pods, pod("large", "1900m", ""));
    let (_, plan) = decider.provision(&Mutex::default(), Buying::Allowed(&events.churn));
    assert_eq!((plan.placements.len(), plan.launches.len()), (1, 0));

    let (nodes, cleared) = writes(decider.at(at(9000)), &mut shedding, &events);
    assert!(!nodes.is_empty() && !cleared.is_empty() && cleared.iter().all(|(_, cost)| cost.is_none()));
    assert_eq!((nodes.len(), cleared.len()), (tainted.len(), costs.len()));
}

#[test]
fn a_controller_that_resets_the_marks_is_not_fought() {
    let decider @ Decider { state, .. } = shedding_cluster();
    loose_fleet(state);
    let (events, mut shedding) = (events(state, "on-full", (0..5000).step_by(10)), Shedding::default());
    let hour =
        (1000..4600).step_by(10).map(|second| writes(decider.at(at(second)), &mut shedding, &events)).collect_vec();
    let taints = hour.iter().filter(|(nodes, _)| nodes.iter().any(|node| node == "nearly-empty")).count();
    let costs = hour.iter().filter(|(_, costs)| !costs.is_empty()).count();
    assert!((2..=7).contains(&taints) && (2..=14).contains(&costs), "{taints} and {costs} writes in 360 decisions");
}

#[test]
fn a_users_deletion_cost_keeps_joiner_off_the_whole_workload_and_only_it_is_a_cost_of_disruption() {
    let decider @ Decider { state, .. } = shedding_cluster();
    loose_fleet(state);
    let annotated = |annotations: Value| {
        let mut pod = replica("on-full", "1800m", "full");
        pod["metadata"]["annotations"] = annotations;
        put(&state.pods, pod);
        let (_, costs) = writes(decider, &mut Shedding::default(), &events(state, "on-full", steadily()));
        (costs.iter().any(|(_, cost)| cost.is_some()), record(state, "on-full").disruption_cost)
    };
    let low = (-(1 << 26)).to_string();
    assert_eq!(annotated(json!({names::DELETION_COST: low, names::OWN_DELETION_COST: low})), (true, 1.0));
    assert_eq!(annotated(json!({names::DELETION_COST: low})), (false, 0.5));
    assert_eq!(annotated(json!({names::DELETION_COST: low, names::OWN_DELETION_COST: "-1"})), (false, 0.5));
}

#[test]
fn a_spread_stays_even_after_any_scale_down() {
    let decider @ Decider { state, .. } = shedding_cluster();
    let spread = json!([{"topologyKey": keys::ZONE, "maxSkew": 1, "labelSelector": {"matchLabels": {"app": "web"}}}]);
    for (node, replicas) in [("a-kept", 1), ("a-loose", 3), ("b-kept", 3), ("b-loose", 1)] {
        add_running_node(state, node, &node[..1]);
        for index in 0..replicas {
            let mut pod = replica(&format!("{node}-{index}"), "10m", node);
            pod["spec"]["topologySpreadConstraints"] = spread.clone();
            put(&state.pods, pod);
        }
    }
    ["a-kept", "b-kept"].into_iter().for_each(|node| put(&state.pods, pod(node, "1500m", node)));
    let (_, costs) = writes(decider, &mut Shedding::default(), &events(state, "a-kept", steadily()));
    assert!(costs.len() >= 2 && costs.iter().map(|(_, cost)| cost).all_unique(), "{costs:?}");
    let order = costs.iter().sorted_by_key(|(_, cost)| *cost).map(|(pod, _)| if pod.starts_with('a') { 1 } else { -1 });
    assert!(
        order.scan(0_i32, |skew, step| Some(std::mem::replace(skew, *skew + step) + step)).all(|skew| skew.abs() <= 1)
    );
}

#[test]
fn a_move_that_pays_in_a_quiet_pool_does_not_in_one_whose_pods_keep_changing() {
    let decider @ Decider { state, .. } = cluster();
    let decider = Decider { policies: Policies { consolidation_threshold: 0.1, ..decider.policies }, ..decider };
    loose_fleet(state);
    let moves = |events: &PodEvents| {
        let mut view = decider.view();
        let mut candidates = decider.candidates_during(&Moves::default(), events, &mut view);
        decider.decide(&mut view.snapshot, &mut candidates).moves.len()
    };
    assert_eq!([moves(&events(state, "on-full", [995; 500])), moves(&events(state, "on-full", steadily()))], [1, 0]);
}

#[test]
fn moves_wait_for_a_nearly_quiet_node_unless_the_pods_keep_changing() {
    let decider @ Decider { state, .. } = cluster();
    let mut pool = json!(*state.pools.named("default").unwrap());
    pool["spec"]["disruption"]["consolidateAfter"] = "30s".into();
    put(&state.pools, pool);
    loose_fleet(state);
    let awaited = |events: PodEvents| {
        events.seen.lock().insert(ObjectKey::global("half"), at(995));
        let candidates = decider.candidates_during(&Moves::default(), &events, &mut decider.view()).fleet.candidates;
        candidates.iter().filter(|each| each.consolidation == Consolidation::Soon).count()
    };
    assert_eq!([awaited(events(state, "on-full", [995; 500])), awaited(events(state, "on-full", steadily()))], [1, 0]);
}

#[test]
fn the_surge_of_a_rollout_that_gets_on_buys_nothing_and_its_pods_are_not_evicted() {
    let decider @ Decider { state, .. } = cluster();
    loose_fleet(state);
    put(&state.pods, replica("surge", "2", ""));
    let events = events(state, "on-full", [999]);
    let verdicts = |second| {
        let decider = decider.at(at(second));
        let (_, plan) = decider.provision(&Mutex::default(), Buying::Allowed(&events.churn));
        let candidates = decider.candidates_during(&Moves::default(), &events, &mut decider.view());
        (plan.launches.len(), candidates.blocked.iter().any(|(_, blocker)| matches!(blocker, Blocker::AboutToEnd(_))))
    };
    assert_eq!(verdicts(1000), (1, false));
    let status = json!({"replicas": 4, "updatedReplicas": 2});
    put(
        &state.deployments,
        json!({"metadata": {"name": "web", "namespace": "default"}, "spec": {"replicas": 3}, "status": status}),
    );
    assert_eq!([verdicts(1000), verdicts(1200)], [(0, true), (1, false)]);
}

#[test]
fn a_rollout_that_stands_still_gets_nodes_for_all_but_its_surge_unless_only_that_waits() {
    let decider @ Decider { state, .. } = cluster();
    loose_fleet(state);
    for pod in state.pods.all() {
        state.pods.insert(pod.key().clone(), PodRecord { is_ready: true, ..PodRecord::clone(&pod) });
    }
    let events = events(state, "on-full", [980]);
    let status = json!({"replicas": 5, "updatedReplicas": 2});
    put(
        &state.deployments,
        json!({"metadata": {"name": "web", "namespace": "default"}, "spec": {"replicas": 4}, "status": status}),
    );
    let mut gated = replica("gated", "2", "");
    gated["spec"]["schedulingGates"] = json!([{"name": "later"}]);
    gated["status"] = json!({});
    put(&state.pods, gated);
    let served = ["first", "second", "third"].map(|name| {
        put(&state.pods, replica(name, "2", ""));
        decider.provision(&Mutex::default(), Buying::Allowed(&events.churn)).1.placements.len()
    });
    assert_eq!(served, [1, 1, 2]);
}

#[test]
fn a_job_is_left_to_finish_only_near_its_usual_end() {
    let Decider { state, .. } = cluster();
    add_running_node(state, "node", "a");
    let of_cron_job = |minute: u32, started: i64, phase: &str| {
        let mut pod = pod("job", "1", "node");
        pod["metadata"]["ownerReferences"] =
            json!([{"apiVersion": "batch/v1", "kind": "Job", "name": format!("report-{minute}")}]);
        pod["status"] = json!({"startTime": at(started), "phase": phase});
        put(&state.pods, pod);
        record(state, "job")
    };
    let mut churn = Churn::default();
    let [running, done] = ["Running", "Succeeded"].map(|phase| of_cron_job(29_000_000, 0, phase));
    churn.note_pod(state, Some(&running), Some(&done), at(3600));
    let next = of_cron_job(29_000_060, 4000, "Running");
    assert_eq!([1000, 3300, 4300].map(|age| churn.is_about_to_end(state, &next, at(4000 + age))), [false, true, false]);
}

#[test]
fn nodes_are_taken_on_only_as_fast_as_a_disruption_budget_lets_their_pods_go() {
    let decider @ Decider { state, .. } = cluster();
    let mut pool = json!(*state.pools.named("default").unwrap());
    pool["spec"]["disruption"]["budgets"] = json!([{"nodes": "100%"}]);
    put(&state.pools, pool);
    for node in ["a", "b", "c", "d", "e", "f"] {
        add_node(state, node, "large", "8");
        put(&state.pods, replica(node, "2", node));
    }
    let sources = |allowed: u32| {
        let spec = json!({"maxUnavailable": allowed, "selector": {"matchLabels": {"app": "web"}}});
        put(
            &state.budgets,
            json!({"metadata": {"name": "web", "namespace": "default"}, "spec": spec, "status": {"disruptionsAllowed": allowed}}),
        );
        let mut view = decider.view();
        let mut candidates = decider.candidates(&mut view);
        decider.decide(&mut view.snapshot, &mut candidates).moves.iter().map(|each| each.sources.len()).sum::<usize>()
    };
    assert_eq!([1, 6].map(sources), [2, 6]);
}

#[test]
fn a_tight_disruption_budget_still_lets_nodes_be_merged() {
    let decider @ Decider { state, .. } = cluster();
    let catalog = Arc::new(Sizes([size("small", 2, 0.1), size("large", 8, 0.15)].into()));
    let decider = Decider { inventory: leak(Inventory::new(vec![catalog], Gates::default())), ..decider };
    for node in ["a", "b"] {
        add_node(state, node, "small", "2");
        (0..2).for_each(|index| put(&state.pods, replica(&format!("{node}-{index}"), "1", node)));
    }
    let spec = json!({"maxUnavailable": 1, "selector": {"matchLabels": {"app": "web"}}});
    put(
        &state.budgets,
        json!({"metadata": {"name": "web", "namespace": "default"}, "spec": spec, "status": {"disruptionsAllowed": 1}}),
    );
    let mut view = decider.view();
    let mut candidates = decider.candidates(&mut view);
    let moves = decider.decide(&mut view.snapshot, &mut candidates).moves;
    assert_eq!(moves.iter().map(|each| (each.sources.len(), each.launches.len())).collect_vec(), [(2, 1)]);
}

#[test]
fn a_controller_that_strips_only_the_cost_is_not_fought() {
    let decider @ Decider { state, .. } = shedding_cluster();
    loose_fleet(state);
    let (events, mut shedding) = (events(state, "on-full", (0..5000).step_by(10)), Shedding::default());
    let has_written = |second: &i64| {
        let decider = decider.at(at(*second));
        let changes = shed(decider, &mut shedding, &events);
        for change in &changes {
            let deletion_cost = change.cost.map_or(DeletionCost::Unset, |_| DeletionCost::Overruled(0));
            state.pods.insert(change.pod.key().clone(), PodRecord { deletion_cost, ..PodRecord::clone(&change.pod) });
        }
        !changes.is_empty()
    };
    assert!((2..=14).contains(&(1000..4600).step_by(10).filter(has_written).count()));
}

#[test]
fn a_pool_whose_budget_lets_no_node_go_is_not_shed() {
    let decider @ Decider { state, .. } = shedding_cluster();
    loose_fleet(state);
    let mut pool = json!(*state.pools.named("default").unwrap());
    pool["spec"]["disruption"]["budgets"] = json!([{"nodes": "0"}]);
    put(&state.pools, pool);
    assert_eq!(writes(decider, &mut Shedding::default(), &events(state, "on-full", steadily())), (vec![], vec![]));
}

#[test]
fn under_churn_the_replacement_of_an_undone_move_gets_time_to_start_but_not_for_ever() {
    let decider @ Decider { state, .. } = cluster();
    loose_fleet(state);
    put(&state.claims, claim("stuck", "small", json!({names::REPLACES: "old"})));
    let events = events(state, "on-full", (0..1000).step_by(10));
    assert_eq!(
        [300, 900].map(|second| decider.at(at(second)).unneeded_replacements(&Moves::default(), &events).len()),
        [0, 1]
    );
}
