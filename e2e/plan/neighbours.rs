use itertools::Itertools;

use crate::harness::*;

fn pods_by_zone(plan: &Plan) -> Vec<usize> {
    let in_zone = |zone: &str| {
        plan.nodes().iter().filter(|node| node["zone"] == zone).map(|node| items(&node["pods"]).len()).sum()
    };
    ZONES.into_iter().map(in_zone).collect()
}

fn spread_web(replicas: u32, patch: Value) -> Value {
    deployment("web", replicas, "100m").with_spec(spreading(spread("web", ZONE).with(patch)))
}

fn in_zones(name: &str, zones: &[&str]) -> Value {
    pool(name).with_spec(json!({"requirements": [one_of(ZONE, zones)]}))
}

#[test]
fn every_zone_that_a_usable_pool_offers_counts_and_no_other() {
    assert_eq!(pods_by_zone(&plan(&[pool("default"), spread_web(6, json!({}))])), [2, 2, 2]);
    let unusable = in_zones("other", &["zone-c"]).with_spec(json!({"taints": [taint("reserved")]}));
    assert_eq!(
        pods_by_zone(&plan(&[in_zones("default", &["zone-a", "zone-b"]), unusable, spread_web(6, json!({}))])),
        [3, 3, 0]
    );
}

#[test]
fn a_zone_with_a_node_counts_unless_a_policy_leaves_it_out() {
    let beside_tainted = |patch: Value| {
        let tainted = node("tainted", "zone-c", "8").with_spec(json!({"taints": [taint("reserved")]}));
        plan(&[in_zones("default", &["zone-a", "zone-b"]), tainted, spread_web(6, patch)])
    };
    beside_tainted(json!({})).assert_leaves(4, "maxSkew is 1");
    beside_tainted(json!({"nodeTaintsPolicy": "Honor"})).assert_buys(&["small"; 2]);
    beside_tainted(json!({"nodeTaintsPolicy": "Honor", "minDomains": 3})).assert_leaves(4, "maxSkew");
    beside_tainted(json!({"whenUnsatisfiable": "ScheduleAnyway"})).assert_leaves(0, "");
}

#[test]
fn running_pods_count_toward_a_spread() {
    let mut objects = vec![pool("default"), node("old", "zone-a", "0"), spread_web(4, json!({}))];
    objects.extend(
        ["one", "two"].map(|name| {
            pod(name, "0").with(json!({"metadata": {"labels": {"app": "web"}}, "spec": {"nodeName": "old"}}))
        }),
    );
    assert_eq!(pods_by_zone(&plan(&objects)), [0, 2, 2]);
}

#[test]
fn anti_affinity_holds_in_both_directions_and_nodes_are_still_shared() {
    let apart = |app: &str, key: &str| deployment(app, 4, "100m").with_spec(required("podAntiAffinity", app, key));
    plan(&[pool("default"), apart("web", HOSTNAME), apart("db", HOSTNAME)]).assert_buys(&["small"; 4]);
    plan(&[pool("default"), apart("web", ZONE)]).assert_leaves(1, "anti-affinity");

    let hermit = pod("hermit", "100m").with_spec(required("podAntiAffinity", "web", ZONE));
    let plan = plan(&[pool("default"), hermit, pod("web", "100m")]);
    assert_ne!(plan.node_of("hermit")["zone"], plan.node_of("web")["zone"]);
}

#[test]
fn pods_follow_pods_that_are_themselves_still_pending() {
    let db = pod("db", "1500m").with_spec(json!({"nodeSelector": {ZONE: "zone-c"}}));
    let following = |key: &str| pod("cache", "1500m").with_spec(required("podAffinity", "db", key));
    plan(&[pool("default"), following(HOSTNAME), db.clone()]).assert_buys(&["medium"]);
    assert_eq!(plan(&[pool("default"), following(ZONE), db]).each("zone"), ["zone-c"; 2]);
    plan(&[pool("default"), following(ZONE)]).assert_leaves(1, "pod affinity");

    let flock = plan(&[pool("default"), deployment("web", 6, "1").with_spec(required("podAffinity", "web", ZONE))]);
    flock.assert_buys(&["small"; 3]);
    assert!(flock.each("zone").iter().all_equal());
}

#[test]
fn host_ports_clash_by_protocol_and_address() {
    let listening = |name: &str, port: Value| {
        pod(name, "0")
            .with_spec(json!({"containers": [{"name": "main", "ports": [port.with(json!({"hostPort": 53}))]}]}))
    };
    let nodes_for = |a: Value, b: Value| plan(&[pool("default"), listening("a", a), listening("b", b)]).nodes().len();
    assert_eq!(nodes_for(json!({}), json!({"protocol": "TCP"})), 2);
    assert_eq!(nodes_for(json!({}), json!({"protocol": "UDP"})), 1);
    assert_eq!(nodes_for(json!({}), json!({"hostIP": "127.0.0.2"})), 2);
    assert_eq!(nodes_for(json!({"hostIP": "127.0.0.3"}), json!({"hostIP": "127.0.0.2"})), 1);
}

#[test]
fn a_preferred_anti_affinity_gives_way_to_a_limit() {
    let term = json!({"weight": 1, "podAffinityTerm": {"labelSelector": selecting("web"), "topologyKey": HOSTNAME}});
    let web = deployment("web", 3, "100m").with_spec(
        json!({"affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}}}),
    );
    plan(&[pool("default"), web.clone()]).assert_buys(&["small"; 3]);
    plan(&[pool("default").with(json!({"spec": {"limits": {"nodes": 1}}})), web]).assert_buys(&["small"]);
}

#[test]
fn spread_replicas_get_different_nodes_only_where_that_is_cheap() {
    let most_on_a_node = |others: u32| {
        let plan = plan(&[pool("default"), spread_web(30, json!({})), deployment("other", others, "600m")]);
        plan.nodes()
            .iter()
            .map(|node| items(&node["pods"]).iter().filter(|pod| text(pod).contains("web")).count())
            .max()
    };
    assert_eq!(most_on_a_node(300), Some(1));
    assert_eq!(most_on_a_node(0), Some(10));
}
