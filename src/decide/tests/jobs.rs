//! Purchases in a pool whose jobs come and go.

use std::time::Duration;

use super::*;
use crate::capacity::offers;
use crate::decide::churn::Churn;
use crate::decide::claims;
use crate::decide::explain::Fate;
use crate::model::ObjectKey;

const PATIENCE: Duration = Duration::from_secs(30);

/// Four small nodes that are full of jobs, and took `boot` seconds to start.
fn full_cluster(boot: i64) -> Decider<'static> {
    let decider @ Decider { state, .. } = cluster();
    for name in ["a", "b", "c", "d"] {
        let (mut claim, mut node) = (claim(name, "small", json!({})), node(name, "small", "2"));
        claim["status"]["conditions"] =
            json!([{"type": "Initialized", "status": "True", "lastTransitionTime": at(boot)}]);
        node["metadata"]["labels"][keys::HOSTNAME] = name.into();
        put(&state.claims, claim);
        put(&state.nodes, node);
        put(&state.pods, job(name, "2", name));
    }
    Decider { policies: Policies { max_wait_for_room: PATIENCE, ..decider.policies }, ..decider }
}

fn job(name: &str, cpu: &str, node: &str) -> Value {
    let mut pod = pod(name, cpu, node);
    pod["metadata"]["ownerReferences"] = json!([{"apiVersion": "example.com/v1", "kind": "Workflow", "name": name}]);
    pod["metadata"]["creationTimestamp"] = json!(at(995));
    pod["spec"]["restartPolicy"] = "Never".into();
    pod
}

/// Every 10 seconds, so many jobs of 2 CPUs have started and one has ended.
fn history(state: &State, starts: usize) -> Mutex<Churn> {
    let (mut churn, pod) = (Churn::default(), state.pods.get(&ObjectKey::new("default", "a")).unwrap());
    for second in (880..=1000).step_by(10) {
        (0..starts).for_each(|_| churn.note_pod(state, None, Some(&pod), at(second)));
        churn.note_pod(state, Some(&pod), None, at(second));
    }
    churn.into()
}

/// How many pods get a new node, and how many wait for room.
fn outcome(decider: Decider<'_>, churn: &Mutex<Churn>) -> (usize, usize) {
    let (view, plan) = decider.provision(&Mutex::default(), Buying::Allowed(churn));
    (plan.placements.len(), view.awaiting_room.len())
}

#[test]
fn a_job_waits_for_room_no_longer_than_the_flag_says_or_a_node_takes_to_start() {
    for (boot, until) in [(60, 1025), (10, 1005)] {
        let decider @ Decider { state, .. } = full_cluster(boot);
        put(&state.pods, job("next", "1", ""));
        let churn = history(state, 1);
        let (view, _) = decider.provision(&Mutex::default(), Buying::Allowed(&churn));
        assert_eq!(view.awaiting_room[&ObjectKey::new("default", "next")], at(until));
        assert_eq!([until - 1, until].map(|second| outcome(decider.at(at(second)), &churn)), [(0, 1), (1, 0)]);
        assert_eq!(outcome(Decider { policies: Policies::default(), ..decider }, &churn), (1, 0));
    }
}

#[test]
fn only_as_many_jobs_wait_as_room_is_expected_for() {
    let decider @ Decider { state, .. } = full_cluster(60);
    (0..5).for_each(|index| put(&state.pods, job(&format!("next-{index}"), "2", "")));
    assert_eq!(outcome(decider, &history(state, 1)), (2, 3));
}

#[test]
fn no_job_waits_while_the_load_rises_or_none_ends() {
    let decider @ Decider { state, .. } = full_cluster(60);
    put(&state.pods, job("next", "1", ""));
    assert_eq!([outcome(decider, &history(state, 2)), outcome(decider, &Mutex::default())], [(1, 0); 2]);
}

#[test]
fn a_job_goes_on_waiting_when_a_new_node_starts_many_others() {
    let decider @ Decider { state, .. } = full_cluster(60);
    put(&state.pods, job("next", "1", ""));
    let (churn, pod) = (history(state, 1), state.pods.get(&ObjectKey::new("default", "a")).unwrap());
    (0..20).for_each(|_| churn.lock().note_pod(state, None, Some(&pod), at(1002)));
    assert_eq!(outcome(decider.at(at(1004)), &churn), (0, 1));
}

#[test]
fn a_replica_of_a_service_never_waits_and_nor_does_a_job_that_the_room_would_not_suit() {
    let mut replica = job("next", "1", "");
    replica["spec"]["restartPolicy"] = "Always".into();
    let mut choosy = job("next", "1", "");
    let elsewhere = json!({"key": keys::HOSTNAME, "operator": "NotIn", "values": ["a", "b", "c"]});
    choosy["spec"]["affinity"] = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {
        "nodeSelectorTerms": [{"matchExpressions": [elsewhere]}],
    }}});
    for pod in [replica, choosy, job("next", "3", "")] {
        let decider @ Decider { state, .. } = full_cluster(60);
        put(&state.pods, pod.clone());
        assert_eq!(outcome(decider, &history(state, 1)), (1, 0), "{pod}");
    }
}

#[test]
fn only_a_pool_with_many_pods_pays_much_more_for_a_large_node() {
    let nodes = |running: usize| {
        let decider @ Decider { state, .. } = full_cluster(0);
        for name in (4..running).map(|index| format!("more-{index}")) {
            add_node(state, &name, "small", "2");
            put(&state.pods, job(&name, "2", &name));
        }
        let catalog = Arc::new(Sizes([size("small", 2, 0.1), size("large", 8, 0.5)].into()));
        let decider = Decider { inventory: leak(Inventory::new(vec![catalog], Gates::default())), ..decider };
        (0..4).for_each(|index| put(&state.pods, job(&format!("next-{index}"), "2", "")));
        decider.provision(&Mutex::default(), Buying::Allowed(&history(state, 1))).1.launches.len()
    };
    assert_eq!([4, 40].map(nodes), [4, 1]);
}

#[test]
fn under_churn_one_large_node_is_bought_in_place_of_several_that_cost_a_little_less() {
    let decider @ Decider { state, .. } = full_cluster(0);
    let catalog = Arc::new(Sizes([size("small", 2, 0.1), size("large", 8, 0.45)].into()));
    let decider = Decider { inventory: leak(Inventory::new(vec![catalog], Gates::default())), ..decider };
    (0..4).for_each(|index| put(&state.pods, job(&format!("next-{index}"), "2", "")));
    let nodes = |churn: &Mutex<Churn>| decider.provision(&Mutex::default(), Buying::Allowed(churn)).1.launches.len();
    assert_eq!([nodes(&Mutex::default()), nodes(&history(state, 1))], [4, 1]);
}

#[test]
fn under_churn_a_type_that_later_pods_can_fill_is_launched_in_place_of_one_that_costs_a_little_less() {
    let launched = |lopsided_price: f64, requirements: Value, has_churn: bool| {
        let decider @ Decider { state, .. } = full_cluster(0);
        let mut pool = json!(*state.pools.named("default").unwrap());
        pool["spec"]["template"]["spec"]["requirements"] = requirements;
        put(&state.pools, pool);
        let mut lopsided = size("lopsided", 8, lopsided_price);
        lopsided.allocatable.set(ResourceName::Pods, Quantity::from_whole(1));
        let types: Arc<[InstanceType]> = [size("small", 2, 0.1), size("large", 8, 0.4), lopsided].into();
        let inventory = leak(Inventory::new(vec![Arc::new(Sizes(types.clone()))], Gates::default()));
        put(&state.pods, job("next", "3", ""));
        let churn = if has_churn { history(state, 1) } else { Mutex::default() };
        let (_, plan) = Decider { inventory, ..decider }.provision(&Mutex::default(), Buying::Allowed(&churn));
        let claim = claims::for_launch(&plan.launches[0], &state.pools.named("default").unwrap());
        let first = offers::ranked(&claim, &types, &Resources::default()).unwrap()[0];
        assert_eq!(first.instance_type.name, plan.launches[0].instance_type);
        first.instance_type.name.to_string()
    };
    assert_eq!(launched(0.35, json!([]), true), "large");
    assert_eq!(launched(0.35, json!([]), false), "lopsided");
    assert_eq!(launched(0.15, json!([]), true), "lopsided");
    let two_types = json!([{"key": keys::INSTANCE_TYPE, "operator": "Exists", "minValues": 2}]);
    assert_eq!(launched(0.35, two_types, true), "lopsided");
}

#[test]
fn only_a_pod_that_could_wait_for_room_is_said_to() {
    let decider @ Decider { state, .. } = full_cluster(60);
    let mut shed = node("a", "small", "2");
    shed["spec"]["taints"] = json!([{"key": names::SHED_TAINTS[0], "effect": "PreferNoSchedule"}]);
    put(&state.nodes, shed);
    put(&state.pod_groups[4], json!({"metadata": {"namespace": "default", "name": "train"}, "spec": {"minMember": 2}}));
    for name in ["first", "second"] {
        let mut member = job(name, "1", "");
        member["metadata"]["labels"] = json!({names::COSCHEDULING_GROUP: "train"});
        put(&state.pods, member);
    }
    put(&state.pods, job("alone", "1", ""));
    let wait = |name| {
        let story = decider.explain_pod(&state.pods.get(&ObjectKey::new("default", name)).unwrap());
        assert!(matches!(story.fate, Fate::Bought(_)));
        story.wait_for_room
    };
    assert_eq!(["alone", "first"].map(wait), [Some(PATIENCE), None]);
}
