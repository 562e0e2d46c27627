//! What saves enough.

use super::*;

/// A large node costs 1.00, and the eight small ones that hold the same 0.80.
fn giant() -> Fleet {
    Fleet::new().node("giant", "large", &["2"; 8])
}

#[test]
fn a_giant_is_split_as_readily_as_small_nodes_are_merged() {
    giant().decide(&[]).assert_swaps(&["giant"], &["small"; 8]);

    let bulk_is_cheap = json!([instance_type("small", 2, 0.10), instance_type("large", 8, 0.25)]);
    let fleet = ["a", "b", "c", "d"]
        .iter()
        .fold(Fleet::new().selling(bulk_is_cheap), |all, node| all.node(node, "small", &["2"]));
    let decision = fleet.decide(&[]);
    decision.assert_swaps(&["a", "b", "c", "d"], &["large"]);
    assert_eq!(decision.moves().len(), 1);
}

#[test]
fn room_that_is_paid_for_is_used_and_the_fewest_pods_move() {
    let fleet = Fleet::new().node("busy", "small", &["300m"; 3]).node("idle", "small", &["900m"]);
    let decision = fleet.decide(&[]);
    decision.assert_swaps(&["idle"], &[]);
    assert_eq!(decision.moves()[0]["placements"], json!([{"pod": "default/idle-0", "node": "busy"}]));
}

#[test]
fn moves_do_not_count_on_the_same_room() {
    let protected = annotated(DO_NOT_DISRUPT, "true");
    let fleet = Fleet::new().node("host", "small", &["500m"]).edit("Node", "host", protected);
    let fleet = fleet.node("a", "small", &["1400m"]).node("b", "small", &["1400m"]);
    assert_eq!(fleet.decide(&[]).removed().len(), 1);
    fleet.add(pod("waiting", "1")).decide(&[]).assert_swaps(&[], &[]);
}

#[test]
fn pods_are_not_moved_to_a_node_that_is_about_to_go_itself() {
    let fleet = Fleet::new().node("dear", "gpu", &["1"]).node("giant", "large", &["1"]);
    let fleet = fleet.edit("NodeClaim", "dear", json!({"status": {"lastPodEventTime": jiff::Timestamp::now()}}));
    let after = |period: &str| fleet.clone().pool(disruption(json!({"consolidateAfter": period}))).decide(&[]);
    after("110s").assert_swaps(&["giant"], &["small"]);
    after("1h").assert_swaps(&["giant"], &[]);

    // A full node could be emptied into the giant too, which would then have more pods to lose.
    let fleet = Fleet::new().node("full", "small", &["1", "1"]).node("giant", "large", &["1"]);
    let fleet = fleet.edit("NodeClaim", "giant", json!({"status": {"lastPodEventTime": jiff::Timestamp::now()}}));
    let after = |period: &str| fleet.clone().pool(disruption(json!({"consolidateAfter": period}))).decide(&[]);
    after("110s").assert_swaps(&[], &[]);
    after("1h").assert_swaps(&["full"], &[]);
}

#[test]
fn a_move_must_pay_for_its_evictions() {
    let threshold = "joiner.sh/consolidation-threshold";
    giant().decide(&["--consolidation-threshold=0.19"]).assert_swaps(&["giant"], &["small"; 8]);
    giant().decide(&["--consolidation-threshold=0.21"]).assert_keeps("giant", "would save 0.2000");
    giant().pool(annotated(threshold, "0.21")).decide(&[]).assert_keeps("giant", "call for 0.2100");

    let balanced = disruption(json!({"consolidationPolicy": "Balanced"}));
    giant().pool(balanced.clone()).decide(&[]).assert_keeps("giant", "call for 0.5000");
    Fleet::new().pool(balanced).node("giant", "large", &["2"]).decide(&[]).assert_swaps(&["giant"], &["small"]);

    giant().pool(annotated("joiner.sh/node-cost-per-hour", "0.1")).decide(&[]).assert_swaps(&[], &[]);
}

#[test]
fn the_policy_and_the_quiet_period_choose_the_candidates() {
    let fleet = || giant().node("empty", "small", &[]).edit("Node", "empty", json!({"spec": {"unschedulable": true}}));
    fleet().pool(disruption(json!({"consolidationPolicy": "WhenEmpty"}))).decide(&[]).assert_swaps(&["empty"], &[]);
    fleet().pool(disruption(json!({"consolidateAfter": "Never"}))).decide(&[]).assert_swaps(&[], &[]);
    fleet().pool(json!({"spec": {"replicas": 2}})).decide(&[]).assert_swaps(&[], &[]);

    let just_now = json!({"status": {"lastPodEventTime": jiff::Timestamp::now()}});
    let patient = fleet().pool(disruption(json!({"consolidateAfter": "1h"})));
    patient.edit("NodeClaim", "empty", just_now).decide(&[]).assert_swaps(&["giant"], &["small"; 8]);
}

#[test]
fn pods_that_cost_nothing_to_evict_leave_a_node_empty_if_they_fit_elsewhere() {
    let fleet =
        Fleet::new().pool(disruption(json!({"consolidationPolicy": "WhenEmpty"}))).node("spare", "small", &["1"]);
    let fleet = fleet.edit("Pod", "spare", json!({"spec": {"priority": -40_000_000}}));
    fleet.decide(&[]).assert_keeps("spare", "pod default/spare-0");
    fleet.node("other", "small", &["1"]).decide(&[]).assert_swaps(&["spare"], &[]);
}

#[test]
fn an_unknown_price_is_no_saving() {
    let fleet = giant().labelled("giant", INSTANCE_TYPE, "retired");
    fleet.decide(&[]).assert_keeps("giant", "price is unknown");
    assert!(fleet.drifted("giant").decide(&[]).moves()[0]["savingPerHour"].is_null());
}

#[test]
fn spot_replaces_spot_only_behind_its_gate_and_with_enough_types() {
    let fleet = |cheaper: u32| {
        let spot = |name: &str, price: f64| {
            instance_type(name, 2, 0.0).with(json!({"offerings": [offering(ZONES[0], "spot", price)]}))
        };
        let catalog = (0..cheaper)
            .map(|index| spot(&format!("t{index}"), 0.1 + f64::from(index) / 100.0))
            .chain([spot("dear", 1.0)]);
        Fleet::new().selling(catalog.collect()).node("a", "dear", &["1"]).labelled("a", CAPACITY_TYPE, "spot")
    };
    let gate = ["--feature-gates=SpotToSpotConsolidation=true"];
    fleet(15).decide(&[]).assert_keeps("a", "SpotToSpotConsolidation");
    fleet(14).decide(&gate).assert_keeps("a", "there are 14");
    fleet(15).decide(&gate).assert_swaps(&["a"], &["t0"]);

    let pair = fleet(1).node("ab", "dear", &["1500m"]).labelled("a", CAPACITY_TYPE, "spot");
    pair.decide(&[]).assert_swaps(&[], &[]);
    let pair = fleet(1).node("ab", "dear", &["1"]).labelled("a", CAPACITY_TYPE, "spot");
    pair.decide(&gate).assert_swaps(&["a", "ab"], &["t0"]);
    assert_eq!((pair.decide(&[]).removed().len(), pair.decide(&[]).bought().len()), (1, 0));
}

#[test]
fn replacements_keep_to_limits_and_min_values() {
    giant().pool(json!({"spec": {"limits": {"nodes": "1"}}})).decide(&[]).assert_keeps("giant", "limit on nodes");

    let flexible = |count: u32| json!({"spec": {"template": {"spec": {"requirements": [{"key": INSTANCE_TYPE, "operator": "Exists", "minValues": count}]}}}});
    let fleet = Fleet::new().node("giant", "large", &["1"]);
    fleet.clone().pool(flexible(2)).decide(&[]).assert_swaps(&["giant"], &["small"]);
    fleet.pool(flexible(3)).decide(&[]).assert_keeps("giant", "minValues");
}

#[test]
fn reserved_machines_are_used_first_and_no_more_than_there_are() {
    let reserved = offering(ZONES[0], "reserved", 0.000_01).with(json!({"ReservationCapacity": 2}));
    let catalog = json!([
        instance_type("small", 2, 0.0).with(json!({"offerings": [offering(ZONES[0], "on-demand", 0.1), reserved]}))
    ]);
    let fleet = Fleet::new().selling(catalog).add(pool("second"));
    let bought =
        |fleet: &Fleet, flags| plan_with(&fleet.catalog, &fleet.clone().add(deployment("web", 3, "2")).objects, flags);
    assert_eq!(bought(&fleet, &[]).each("capacityType"), ["on-demand", "reserved", "reserved"]);
    assert_eq!(bought(&fleet, &["--feature-gates=ReservedCapacity=false"]).each("capacityType"), ["on-demand"; 3]);

    let fleet = fleet.node("held", "small", &["2"]).labelled("held", CAPACITY_TYPE, "reserved");
    assert_eq!(bought(&fleet, &[]).each("capacityType"), ["on-demand", "on-demand", "reserved"]);
    let decision = fleet.node("a", "small", &["2"]).node("b", "small", &["2"]).decide(&[]);
    assert_eq!(decision.sorted("nodeClaims", |claim| &claim["capacityType"]), ["reserved"]);
}
