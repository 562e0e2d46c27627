//! What keeps a node, or bounds where its pods may go.

use super::*;

fn oversized() -> Fleet {
    Fleet::new().node("big", "large", &["1"])
}

fn five_empty() -> Fleet {
    ["a", "b", "c", "d"].iter().fold(Fleet::new(), |all, node| all.node(node, "small", &[])).node("dear", "large", &[])
}

#[test]
fn budgets_hold_by_count_share_reason_and_schedule() {
    let removed = |budgets: Value| five_empty().pool(consolidating(budgets)).decide(&[]).removed().len();
    assert_eq!(removed(json!([])), 5);
    assert_eq!(removed(json!([{"nodes": "3"}, {"nodes": "21%"}])), 2);
    assert_eq!(removed(json!([{"nodes": "0", "reasons": ["Drifted"]}, {"nodes": "4", "reasons": ["Empty"]}])), 4);
    assert_eq!(removed(json!([{"nodes": "0", "schedule": "* * * * *", "duration": "1h"}])), 0);
    assert_eq!(removed(json!([{"nodes": "0", "schedule": "0 0 30 2 *", "duration": "1h"}])), 5);

    let fleet = five_empty().pool(consolidating(json!([{"nodes": "2"}])));
    let decision = fleet.edit("Node", "a", json!({"status": {"conditions": []}})).decide(&[]);
    decision.assert_swaps(&["dear"], &[]);
    decision.assert_keeps("b", "budget");
}

#[test]
fn a_pool_whose_settings_cannot_be_read_loses_no_node_and_stops_no_other() {
    for (patch, field) in [
        (
            consolidating(json!([{"nodes": "5", "schedule": "61 * * * *", "duration": "1h"}])),
            "spec.disruption.budgets[0].schedule",
        ),
        (consolidating(json!([{"nodes": "5"}, {"nodes": "many"}])), "spec.disruption.budgets[1].nodes"),
        (consolidating(json!([{"nodes": "5", "schedule": "@daily"}])), "spec.disruption.budgets[0].duration"),
        (annotated("joiner.sh/consolidation-threshold", "NaN"), "joiner.sh/consolidation-threshold"),
    ] {
        let fleet = five_empty().pool(patch).add(bare_pool("sound")).labelled("dear", NODE_POOL, "sound");
        let run = try_plan(&fleet.catalog, &fleet.objects, &[]);
        assert!(
            run.code == Some(1) && run.stderr.contains("NodePool default") && run.stderr.contains(field),
            "{}",
            run.stderr
        );
        let decision = Decision(run.json()["disruption"].take());
        decision.assert_swaps(&["dear"], &[]);
        decision.assert_keeps("a", field);
    }
}

#[test]
fn do_not_disrupt_protects_nodes_and_pods_for_as_long_as_it_says() {
    oversized().edit("Node", "big", annotated(DO_NOT_DISRUPT, "true")).decide(&[]).assert_keeps("big", "the Node has");
    let with = |value: &str, started: &str| {
        let started = json!({"status": {"startTime": started}});
        oversized().edit("Pod", "big", annotated(DO_NOT_DISRUPT, value)).edit("Pod", "big", started)
    };
    let long_ago = "2020-01-01T00:00:00Z";
    with("true", long_ago).decide(&[]).assert_keeps("big", "pod default/big-0");
    with("876000h", long_ago).decide(&[]).assert_keeps("big", "until 2119");
    with("1h", long_ago).decide(&[]).assert_swaps(&["big"], &["small"]);
    with("soon", long_ago).decide(&[]).assert_swaps(&["big"], &["small"]);

    let bounded = with("true", long_ago).edit("NodeClaim", "big", json!({"spec": {"terminationGracePeriod": "1h"}}));
    bounded.decide(&[]).assert_keeps("big", "pod default/big-0");
    bounded.clone().drifted("big").decide(&[]).assert_swaps(&["big"], &["small"]);
    bounded
        .drifted("big")
        .edit("Node", "big", annotated(DO_NOT_DISRUPT, "true"))
        .decide(&[])
        .assert_keeps("big", "the Node has");
}

#[test]
fn a_pod_keeps_its_spread_its_volume_and_its_preferences() {
    let app = json!({"metadata": {"labels": {"app": "web"}}});
    let two_zones =
        Fleet::new().node("a", "small", &["500m"]).node("b", "small", &["500m"]).labelled("b", ZONE, ZONES[1]);
    let two_zones = two_zones.edit("Pod", "", app);
    assert_eq!(two_zones.decide(&[]).removed().len(), 1);
    let apart = json!({"weight": 1, "podAffinityTerm": {"labelSelector": selecting("web"), "topologyKey": HOSTNAME}});
    let preferring =
        json!({"affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [apart]}}});
    for spec in [spreading(spread("web", ZONE)), required("podAntiAffinity", "web", HOSTNAME), preferring.clone()] {
        two_zones.clone().edit("Pod", "", json!({"spec": spec})).decide(&[]).assert_swaps(&[], &[]);
    }
    let ignoring = two_zones.edit("Pod", "", json!({"spec": preferring})).decide(&["--preference-policy=Ignore"]);
    assert_eq!(ignoring.removed().len(), 1);

    let in_zone = json!({"nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [one_of(ZONE, &[ZONES[2]])]}]}}});
    let fleet = oversized().labelled("big", ZONE, ZONES[2]).edit("Pod", "big", json!({"spec": mounting("data")}));
    let fleet = fleet
        .add(volume("data").with_spec(in_zone))
        .add(volume_claim("data", "").with_spec(json!({"volumeName": "data"})));
    assert_eq!(fleet.decide(&[]).sorted("nodeClaims", |claim| &claim["zone"]), [ZONES[2]]);
}

#[test]
fn a_drifted_node_that_cannot_go_does_not_take_the_turn_of_another() {
    let fleet = Fleet::new().pool(disruption(json!({"consolidateAfter": "Never", "budgets": [{"nodes": "1"}]})));
    let fleet = fleet.node("a-stuck", "small", &["2"]).node("b-free", "small", &["2"]).drifted("");
    let pinned = json!({"spec": {"nodeSelector": {HOSTNAME: "a-stuck"}}});
    let decision = fleet.edit("Pod", "a-stuck", pinned).decide(&[]);
    decision.assert_swaps(&["b-free"], &["small"]);
    decision.assert_keeps("a-stuck", "pod default/a-stuck-0 fits on no other node");
}

#[test]
fn a_drifted_node_of_a_static_pool_needs_room_for_its_replacement_and_its_pods() {
    let gate = ["--feature-gates=StaticCapacity=true"];
    let fleet = |cpu: &str| {
        Fleet::new()
            .pool(json!({"spec": {"replicas": 2}}))
            .node("a", "medium", &[cpu])
            .node("b", "medium", &[cpu])
            .drifted("")
    };
    assert_eq!(fleet("1").decide(&gate).removed(), ["a", "b"]);
    assert_eq!(fleet("1").pool(json!({"spec": {"limits": {"nodes": "3"}}})).decide(&gate).removed().len(), 1);
    fleet("1").pool(json!({"spec": {"limits": {"nodes": "2"}}})).decide(&gate).assert_keeps("a", "limits.nodes");
    fleet("1").decide(&[]).assert_keeps("a", "StaticCapacity");
    fleet("3").decide(&gate).assert_keeps("a", "fits on no other node");
}
