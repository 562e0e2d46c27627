//! NodeOverlays.

use crate::harness::*;

const GATE: [&str; 1] = ["--feature-gates=NodeOverlay=true"];

fn overlay(name: &str, instance_type: &str, spec: Value) -> Value {
    object("NodeOverlay", name)
        .with(json!({"spec": spec}))
        .with_spec(json!({"requirements": [one_of(INSTANCE_TYPE, &[instance_type])]}))
}

fn with_one_pod(overlays: &[Value]) -> Vec<Value> {
    [&[pool("default"), pod("web", "1")], overlays].concat()
}

#[test]
fn the_weightiest_overlay_sets_the_price_and_adjustments_do_not_stack() {
    let price = |overlays: &[Value]| plan_with(&catalog(), &with_one_pod(overlays), &GATE).price();
    let adjusted = |text: &str| overlay("a", "small", json!({"priceAdjustment": text}));
    assert_eq!(
        [adjusted("-50%"), adjusted("+0.02"), adjusted("-5"), adjusted("+900%")].map(|each| price(&[each])),
        [0.05, 0.12, 0.0, 0.22]
    );
    assert_eq!(price(&[overlay("a", "large", json!({"price": "0.03"}))]), 0.03);
    assert_eq!(
        price(&[adjusted("-50%"), overlay("b", "small", json!({"priceAdjustment": "-10%", "weight": 1}))]),
        0.09
    );
    assert_eq!(plan(&with_one_pod(&[adjusted("-50%")])).price(), 0.1, "the gate is off");

    let only = |key: &str, value: &str| adjusted("-50%").with_spec(json!({"requirements": [one_of(key, &[value])]}));
    assert_eq!(plan_with(&catalog(), &with_one_pod(&[only(ZONE, ZONES[2])]), &GATE).each("zone"), [ZONES[2]]);
    assert_eq!([price(&[only(NODE_POOL, "default")]), price(&[only(NODE_POOL, "other")])], [0.05, 0.1]);
}

#[test]
fn a_bad_overlay_is_named_and_left_out() {
    for (spec, field) in [
        (json!({"priceAdjustment": "-101%"}), "spec.priceAdjustment"),
        (json!({"priceAdjustment": "5"}), "spec.priceAdjustment"),
        (json!({"price": "1", "priceAdjustment": "+1"}), "spec.price"),
        (json!({"capacity": {"cpu": "9"}}), "spec.capacity.cpu"),
        (json!({"weight": 0}), "spec.weight"),
    ] {
        let run = try_plan(&catalog(), &with_one_pod(&[overlay("bad", "small", spec)]), &GATE);
        assert!(
            run.code == Some(1) && run.stderr.contains("NodeOverlay bad") && run.stderr.contains(field),
            "{}",
            run.stderr
        );
        assert_eq!(Plan(run.json()).price(), 0.1);
    }
}

#[test]
fn kinds_that_are_not_installed_stop_nothing_and_are_used_once_they_are() {
    let cluster = Cluster::start();
    let crds = ["karpenter.sh_nodeoverlays", "karpenter.cluster.x-k8s.io_clusterapinodeclasses"]
        .map(|file| read_manifests(&in_project(&format!("crds/{file}.yaml"))).remove(0));
    for crd in &crds {
        cluster.delete(crd);
        cluster.until_gone(crd);
    }
    let _joiner = cluster.joiner(&GATE);
    cluster.create_all([&class()].into_iter().chain(&with_one_pod(&[])));
    cluster.until_running("web", 1);

    cluster.create(&crds[0]);
    let late = wait_for("the kind", || cluster.try_create(&overlay("late", "small", json!({"price": "1"}))).ok());
    cluster.until(&late, "ready", |overlay| is(overlay, "Ready"));
}

#[test]
fn overlays_shape_a_launch_and_the_loser_of_a_conflict_is_dropped_whole() {
    let cluster = Cluster::start();
    let _joiner = cluster.joiner(&GATE);
    let loser = overlay("a", "medium", json!({"price": "0.01", "capacity": {"example.com/other": "1"}}));
    let winner = overlay("b", "medium", json!({"price": "0.05", "capacity": {GPU: "1"}}));
    cluster.create_all([&class(), &pool("default"), &loser, &winner]);
    assert!(cluster.until_reason(&loser, "ValidationSucceeded", "Conflict").contains("NodeOverlay b"));
    cluster.until(&winner, "ready", |overlay| is(overlay, "Ready"));

    cluster.create(&pod("trainer", "1").with_spec(requesting(json!({GPU: "1"}))));
    cluster.until_running("trainer", 1);
    let claim = cluster.list("NodeClaim").remove(0);
    let marks =
        ["joiner.sh/price-per-hour", "karpenter.sh/price-overlay-applied", "karpenter.sh/capacity-overlay-applied"];
    assert_eq!(marks.map(|key| text(&claim["metadata"]["annotations"][key])), ["0.05", "true", "true"]);
    assert!(claim["status"]["capacity"]["example.com/other"].is_null());

    cluster.delete(&winner);
    cluster.until(&loser, "ready", |overlay| is(overlay, "Ready"));
}
