//! Decisions on a state that is made by hand, at times that the test chooses.

mod churn;
mod gangs;
mod jobs;
mod stalls;
mod steering;
mod terminate_first;

use std::sync::Arc;

use jiff::Timestamp;
use kube::api::ApiResource;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::disruption::blockers::Blocker;
use super::disruption::moves::Moves;
use super::disruption::quiet::PodEvents;
use super::{Buying, Decider, PodAssignments, Policies, Scope, startup};
use crate::api::custom::{NodeClaim, NodeClass, NodeClassRef};
use crate::api::{Invalid, from_json, names};
use crate::capacity::{Capacity, Gates, Inventory};
use crate::metrics::Metrics;
use crate::model::{InstanceType, Offering, Price, Quantity, ResourceName, Resources, keys};
use crate::provider::{Catalog, Drift, MachineRef, RemovalLimit};
use crate::runtime::{Instruments, leak};
use crate::state::{Feed, State};

/// Two sizes. A machine drifts if its claim names another generation of the class.
struct Sizes(Arc<[InstanceType]>);

fn kind() -> ApiResource {
    ApiResource::from_gvk(&kube::api::GroupVersionKind::gvk("example.com", "v1", "TestNodeClass"))
}

impl Catalog for Sizes {
    fn class_kind(&self) -> Option<ApiResource> {
        Some(kind())
    }

    fn instance_types(&self, _: &NodeClass) -> Result<Arc<[InstanceType]>, Invalid> {
        Ok(self.0.clone())
    }

    /// A machine whose name says so belongs to a group that cannot shrink.
    fn removal_limit(&self, machine: &MachineRef) -> Option<RemovalLimit> {
        let limit =
            RemovalLimit { group: "full".into(), count: 0, why: "min size".into(), can_replace: true, is_short: false };
        machine.claim_name.starts_with("bounded").then_some(limit)
    }

    fn drift(&self, claim: &NodeClaim, class: &NodeClass) -> Option<Drift> {
        (claim.annotation("generation")? != class.metadata.generation?.to_string()).then(Drift::of_class)
    }
}

fn size(name: &str, cpus: i64, price: f64) -> InstanceType {
    let amounts = [(ResourceName::Cpu, cpus), (ResourceName::Pods, 100)];
    let capacity: Resources = amounts.into_iter().map(|(name, amount)| (name, Quantity::from_whole(amount))).collect();
    let labels = [(keys::CAPACITY_TYPE, keys::ON_DEMAND)].into_iter().collect();
    InstanceType {
        name: name.into(),
        labels: [(keys::INSTANCE_TYPE, name)].into_iter().collect(),
        taints: Vec::new(),
        allocatable: capacity.clone(),
        capacity,
        attach_limits: Default::default(),
        devices: Default::default(),
        offerings: vec![Offering {
            labels,
            price: Price::per_hour(price).unwrap(),
            available: true,
            ..Offering::default()
        }],
    }
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn put(store: &dyn Feed, object: Value) {
    store.load(&from_json(&object.to_string()).unwrap()).unwrap();
}

fn class() -> NodeClassRef {
    NodeClassRef::of(&kind(), "default")
}

/// A cluster with a class and a pool that consolidates at once, within a budget of two.
fn cluster() -> Decider<'static> {
    let state = leak(State::new([kind()]));
    put(&state.classes[0], json!({"metadata": {"name": "default", "generation": 1}}));
    let template = json!({"spec": {"nodeClassRef": class(), "requirements": []}});
    let disruption = json!({"consolidateAfter": "0s", "budgets": [{"nodes": "2"}]});
    put(
        &state.pools,
        json!({"metadata": {"name": "default"}, "spec": {"template": template, "disruption": disruption}}),
    );
    let catalog = Arc::new(Sizes([size("small", 2, 0.1), size("large", 8, 1.0)].into()));
    let inventory = leak(Inventory::new(vec![catalog], Gates::default()));
    Decider { state, inventory, policies: Policies::default(), now: at(1000), policy: None }
}

fn labels(size: &str) -> Value {
    json!({keys::NODE_POOL: "default", keys::INSTANCE_TYPE: size, keys::CAPACITY_TYPE: keys::ON_DEMAND})
}

fn claim(name: &str, size: &str, annotations: Value) -> Value {
    json!({
        "metadata": {"name": name, "labels": labels(size), "annotations": annotations, "creationTimestamp": at(0)},
        "spec": {"nodeClassRef": class(), "requirements": []},
        "status": {"providerID": name, "nodeName": name},
    })
}

fn node(name: &str, size: &str, cpu: &str) -> Value {
    let mut labels = labels(size);
    labels[keys::INITIALIZED] = "true".into();
    let status = json!({"allocatable": {"cpu": cpu, "pods": 100}, "conditions": [{"type": "Ready", "status": "True"}]});
    json!({"metadata": {"name": name, "labels": labels}, "spec": {"providerID": name}, "status": status})
}

fn add_node(state: &State, name: &str, size: &str, cpu: &str) {
    put(&state.claims, claim(name, size, json!({"generation": "1"})));
    put(&state.nodes, node(name, size, cpu));
}

/// A pod of the ReplicaSet `web`. Without a node, the scheduler has refused it.
fn pod(name: &str, cpu: &str, node: &str) -> Value {
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web"});
    let refusal = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
    json!({
        "metadata": {"name": name, "uid": name, "namespace": "default", "ownerReferences": [owner]},
        "spec": {"nodeName": node, "containers": [{"resources": {"requests": {"cpu": cpu}}}]},
        "status": {"conditions": Vec::from_iter(node.is_empty().then_some(refusal))},
    })
}

fn cpus_of_small(capacity: Capacity<'_>) -> String {
    capacity.instance_types(&class())[0].allocatable.get(&ResourceName::Cpu).to_string()
}

/// Deleting such a replacement would disrupt an initialized node outside the budget.
#[test]
fn after_a_restart_a_replacement_whose_node_has_joined_is_left_to_the_budget() {
    let decider @ Decider { state, .. } = cluster();
    for name in ["joined", "ready-unlabelled", "not-ready", "without-node"] {
        put(&state.claims, claim(name, "small", json!({names::REPLACES: "old"})));
    }
    put(&state.nodes, node("joined", "small", "2"));
    for (name, ready) in [("ready-unlabelled", "True"), ("not-ready", "False")] {
        let mut node = node(name, "small", "2");
        (node["metadata"]["labels"], node["status"]["conditions"][0]["status"]) = (labels("small"), ready.into());
        put(&state.nodes, node);
    }
    let given_back = |leading_since| {
        let events = PodEvents { since: Some(at(leading_since)), ..PodEvents::default() };
        let claims = decider.unneeded_replacements(&Moves::default(), &events);
        claims.iter().map(|claim| claim.name().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(given_back(900), ["not-ready", "without-node"]);
    assert!(given_back(999).is_empty());
}

#[test]
fn sizes_are_learned_from_nodes_of_the_class_as_it_is_now() {
    let decider @ Decider { state, .. } = cluster();
    add_node(state, "old", "small", "1500m");
    decider.view();
    assert_eq!(cpus_of_small(decider.capacity()), "1500m");
    put(&state.classes[0], json!({"metadata": {"name": "default", "generation": 2}}));
    decider.view();
    assert_eq!(cpus_of_small(decider.capacity()), "2");
}

#[test]
fn a_projection_teaches_nothing() {
    let decider @ Decider { state, .. } = cluster();
    add_node(state, "odd", "small", "1500m");
    add_node(state, "usual", "small", "2");
    put(&state.pods, pod("web", "2", "usual"));
    decider.view();
    assert_eq!(decider.project(Scope::AsConfigured, &|_| ()).after.len(), 1);
    assert_eq!(cpus_of_small(decider.capacity()), "1500m");
}

#[test]
fn a_workload_whose_successors_find_no_room_is_left_alone_for_longer_and_longer() {
    let decider @ Decider { state, .. } = cluster();
    add_node(state, "wasteful", "large", "8");
    put(&state.pods, pod("running", "1", "wasteful"));
    let mut moves = Moves::default();
    let mut blocked_until = |successor: Value, evicted: i64| {
        put(&state.pods, successor);
        let key = crate::model::ObjectKey::new("default", "successor");
        moves.workloads.follow(&state.pods.get(&key).unwrap().owner_path, &["running".into()].into(), 1, at(evicted));
        moves.workloads.review(state, at(evicted + 30));
        state.pods.discard(key);
        let decider = decider.at(at(evicted + 31));
        let candidates = decider.candidates_during(&moves, &PodEvents::default(), &mut decider.view());
        candidates.blocked.iter().find_map(|(_, blocker)| match blocker {
            Blocker::WorkloadBackedOff(_, until) => Some(until.as_second() - evicted - 30),
            _ => None,
        })
    };
    assert_eq!(blocked_until(pod("successor", "1", "wasteful"), 1000), None);
    assert_eq!(blocked_until(pod("successor", "9", ""), 2000), Some(30));
    assert_eq!(blocked_until(pod("successor", "9", ""), 3000), Some(60));

    let mut bought = claim("bought", "small", json!({}));
    bought["metadata"]["creationTimestamp"] = json!(at(4002));
    put(&state.claims, bought);
    put(&state.nodes, node("bought", "small", "2"));
    assert_eq!(blocked_until(pod("successor", "2", "bought"), 4000), Some(120));
}

#[test]
fn a_nomination_is_stale_if_the_plan_disagrees_or_the_pod_does_not_land() {
    let decider @ Decider { state, .. } = cluster();
    add_node(state, "node", "small", "2");
    for name in ["first", "second"] {
        let mut pod = pod(name, "2", "");
        pod["status"]["nominatedNodeName"] = "node".into();
        put(&state.pods, pod);
    }
    let assignments = Mutex::new(PodAssignments::default());
    let stale = [1000, 1010, 1020].map(|second| {
        let (view, plan) = decider.at(at(second)).provision(&assignments, Buying::Forbidden);
        decider.at(at(second)).stale_nominations(&assignments, &view, &plan).len()
    });
    assert_eq!(stale, [1, 1, 2]);
}

#[test]
fn a_launch_under_a_limit_is_offered_nothing_larger_than_it_is_charged_for() {
    let decider @ Decider { state, .. } = cluster();
    let mut own = claim("own", "small", json!({}));
    (own["status"], own["metadata"]["labels"]) = (json!({}), json!({keys::NODE_POOL: "default"}));
    put(&state.claims, own.clone());
    let offered = || {
        let request = decider.capacity().launch_request(&state.claims.named("own").unwrap());
        let offers = request.offers().unwrap_or_default();
        let covered = offers.iter().filter(|offer| request.covers(offers[0], **offer));
        covered.map(|offer| offer.instance_type.name.to_string()).collect::<Vec<_>>()
    };
    assert_eq!(offered(), ["small", "large"]);

    let mut pool = json!(*state.pools.named("default").unwrap());
    pool["spec"]["limits"] = json!({"cpu": "9"});
    put(&state.pools, pool);
    assert_eq!(offered(), ["small"]);

    let attempt = json!({"state": "Requested", "attempt": {"instanceType": "large"}});
    own["metadata"]["name"] = "other".into();
    own["metadata"]["annotations"] = json!({names::LAUNCH: attempt.to_string()});
    put(&state.claims, own);
    assert!(offered().is_empty());
}

#[test]
fn a_start_up_taint_that_the_machine_brings_holds_up_initialization_and_keeps_no_pod_away() {
    let decider @ Decider { state, .. } = cluster();
    let taints = json!([{"key": "example.com/starting", "effect": "NoSchedule"}]);
    put(&state.claims, claim("new", "small", json!({names::STARTUP_TAINTS: taints.to_string()})));
    let mut new = node("new", "small", "2");
    (new["metadata"]["labels"], new["spec"]["taints"]) = (labels("small"), taints);
    new["metadata"]["creationTimestamp"] = json!(at(990));
    put(&state.nodes, new);
    put(&state.pods, pod("web", "2", ""));
    assert!(startup::obstacle(state, &state.claims.all()[0], &state.nodes.all()[0]).is_some());
    let plan = decider.plan(&mut decider.view().snapshot).plan;
    assert_eq!((plan.placements.len(), plan.launches.len()), (1, 0));
}

#[test]
fn the_metric_of_allowed_disruptions_includes_those_under_way() {
    let decider @ Decider { state, .. } = cluster();
    ["a", "b", "c"].into_iter().for_each(|name| add_node(state, name, "small", "2"));
    let mut going = node("a", "small", "2");
    going["spec"]["taints"] = json!([{"key": names::DISRUPTED_TAINT, "effect": "NoSchedule"}]);
    put(&state.nodes, going);
    let text = Metrics::new(Instruments::default(), decider.state, false).render(decider).unwrap().concat();
    assert!(
        text.contains("karpenter_nodepools_allowed_disruptions{nodepool=\"default\",reason=\"Empty\"} 2\n"),
        "{text}"
    );
}

#[test]
fn a_group_that_cannot_shrink_replaces_dead_machines_at_once_and_expired_ones_in_turn() {
    let decider @ Decider { state, .. } = cluster();
    let names = ["bounded-a", "bounded-b", "bounded-dead"];
    names.into_iter().for_each(|name| add_node(state, name, "small", "2"));
    let mut dead = node("bounded-dead", "small", "2");
    dead["status"]["conditions"][0]["status"] = "Unknown".into();
    put(&state.nodes, dead);
    let may_go = |days: i64| {
        names.map(|name| decider.at(at(days * 86_400)).removal_obstacle(&state.claims.named(name).unwrap()).is_none())
    };
    assert_eq!([may_go(29), may_go(31)], [[false, false, true], [true, true, true]]);

    let delete = |name| {
        let mut claim = claim(name, "small", json!({}));
        claim["metadata"]["deletionTimestamp"] = json!(at(0));
        put(&state.claims, claim);
    };
    delete("bounded-b");
    assert_eq!(may_go(31), [false, true, true]);
    delete("bounded-a");
    assert_eq!(may_go(31), [true, false, true]);
}
