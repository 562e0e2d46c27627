//! Claims that users apply, and their Nodes.

use crate::harness::*;

#[test]
fn a_claim_applied_by_hand_gets_the_cheapest_node_that_meets_it() {
    let cluster = Cluster::start();
    let _joiner = cluster.joiner(&[]);
    let claim = claim("own").with(json!({"metadata": {"labels": {"team": "data"}}})).with_spec(json!({
        "requirements": [one_of(ZONE, &["zone-b"])], "resources": {"requests": {"cpu": "3"}}, "taints": [taint("reserved")],
    }));
    cluster.create_all([&class(), &claim]);
    let claim = cluster.until(&claim, "ready", |claim| is(claim, "Ready"));
    let node = cluster.node_of(&claim);
    assert_eq!([INSTANCE_TYPE, ZONE, "team"].map(|key| label(&node, key)), ["medium", "zone-b", "data"]);
    assert_eq!(node["spec"]["taints"], json!([taint("reserved")]));
    assert_eq!(node["spec"]["providerID"], claim["status"]["providerID"]);

    // Other owners are kept, and the claim's own reference is repaired.
    let other = json!({"apiVersion": "v1", "kind": "Namespace", "name": "default", "uid": cluster.get(&object("Namespace", "default"))["metadata"]["uid"]});
    cluster.patch(&node, json!({"metadata": {"ownerReferences": [other]}}));
    let node = cluster.until(&node, "owned again", |node| items(&node["metadata"]["ownerReferences"]).len() == 2);
    assert_eq!(node["metadata"]["ownerReferences"][0], other);
    assert_eq!(node["metadata"]["ownerReferences"][1]["uid"], claim["metadata"]["uid"]);
}

#[test]
fn a_duplicate_provider_id_is_reported_and_deletes_nothing() {
    let cluster = Cluster::start();
    let _joiner = cluster.joiner(&[]);
    let claim = claim("own");
    cluster.create_all([&class(), &claim]);
    let original = cluster.node_of(&claim);
    let id = &original["spec"]["providerID"];
    let twin = cluster.create(&object("Node", "twin").with(json!({"spec": {"providerID": id}})));

    let message = cluster.until_reason(&claim, "Registered", "MultipleNodesFound");
    assert!(message.contains(text(id)) && message.contains("twin"), "{message}");
    assert_eq!(condition(&cluster.get(&claim), "Registered")["status"], "False");
    assert!(![&claim, &original, &twin].iter().any(|each| is_deleting(&cluster.get(each))));

    cluster.delete(&twin);
    let claim = cluster.until(&claim, "ready again", |claim| is(claim, "Ready"));
    assert!(!is_deleting(&claim));
    assert_eq!(cluster.node_of(&claim)["metadata"]["uid"], original["metadata"]["uid"]);
}

#[test]
fn garbage_is_collected_in_both_directions_and_strangers_are_left_alone() {
    let cluster = Cluster::start();
    let foreign = claim("foreign").with_spec(json!({"nodeClassRef": {"group": "example.com", "kind": "OtherClass"}}));
    let stranger = node("stranger", "zone-a", "1").with(json!({"spec": {"providerID": "other://1"}}));
    let (bereft, vanishing, sound) = (claim("bereft"), claim("vanishing"), claim("sound"));
    cluster.create_all([&class(), &bereft, &vanishing, &sound, &stranger]);
    let foreign = cluster.create(&foreign);
    let joiner = cluster.joiner(&[]);
    let [lost_node, orphan, kept] = [&bereft, &vanishing, &sound].map(|claim| cluster.node_of(claim));
    drop(joiner);

    // Without its owner reference, only Joiner can remove the orphan.
    cluster.patch(&orphan, json!({"metadata": {"ownerReferences": null}}));
    for object in [&lost_node, &vanishing] {
        cluster.patch(object, json!({"metadata": {"finalizers": null}}));
        cluster.delete(object);
    }
    let _joiner = cluster.joiner(&[]);
    cluster.until_gone(&bereft);
    cluster.until_gone(&orphan);
    assert!(
        [&sound, &kept, &stranger]
            .iter()
            .map(|each| cluster.get(each))
            .all(|each| each.is_object() && !is_deleting(&each))
    );
    assert_eq!(cluster.get(&foreign), foreign);
}

#[test]
fn a_claim_that_does_not_launch_in_time_is_deleted() {
    let cluster = Cluster::start();
    let _joiner = cluster.joiner(&[]);
    let claim = claim("huge").with_spec(json!({"resources": {"requests": {"cpu": "1000"}}}));
    cluster.create_all([&class(), &claim]);
    cluster.until_reason(&claim, "Launched", "InsufficientCapacityError");

    let long_ago = |each: &Value| each.clone().with(json!({"lastTransitionTime": "2020-01-01T00:00:00Z"}));
    let conditions: Value = items(&cluster.get(&claim)["status"]["conditions"]).iter().map(long_ago).collect();
    cluster.patch(&claim, json!({"status": {"conditions": conditions}}));
    cluster.until_gone(&claim);
    cluster.until_event("huge", "TimedOut", "Launched");
}

#[test]
fn a_launch_that_the_first_release_left_pending_finishes_however_old_it_is() {
    let cluster = Cluster::start();
    let claim = claim("half");
    cluster.create_all([&class(), &claim]);
    let pending = json!({"type": "Launched", "status": "Unknown", "reason": "MachinePending", "message": "", "lastTransitionTime": "2020-01-01T00:00:00Z"});
    cluster.patch(&claim, json!({"status": {"conditions": [pending]}}));
    let _joiner = cluster.joiner(&[]);
    cluster.until(&claim, "ready", |claim| is(claim, "Ready"));
    assert_eq!(cluster.fleet(), ["small"]);
}

#[test]
fn an_interrupted_machine_is_drained_and_avoided_and_its_pools_series_go_with_the_pool() {
    let cluster = Cluster::start();
    let joiner = cluster.joiner(&[]);
    let (pool, web) =
        (pool("passing").with(disruption(json!({"budgets": [{"nodes": "0"}]}))), deployment("web", 1, "2"));
    cluster.create_all([&class(), &pool, &web]);
    cluster.until_running("web", 1);
    let old = cluster.list("Node").remove(0);
    cluster.patch(&old, annotated("joiner.sh/kwok-notice", "interrupted"));
    cluster.until_gone(&old);
    cluster.until_running("web", 1);
    assert_ne!(label(&cluster.list("Node")[0], ZONE), label(&old, ZONE));
    assert_eq!(joiner.metric("karpenter_nodeclaims_disrupted_total{reason=\"spot_interrupted\""), 1.0);

    cluster.delete(&pool);
    wait_until("the series to go", || !joiner.fetch("/metrics").1.contains("nodepool=\"passing\""));
}

#[test]
fn a_simulated_pod_can_be_unhealthy_and_slow_to_stop() {
    let cluster = Cluster::start();
    let _joiner = cluster.joiner(&[]);
    let stage = |stage: Value| json!({"metadata": {"labels": {"kwok.x-k8s.io/stage": stage}}});
    let slow = annotated("pod-delete.stage.kwok.x-k8s.io/delay", "3s");
    let sick = pod("sick", "1").with(stage(json!("unhealthy"))).with(slow);
    let sick = sick.with(json!({"spec": {"terminationGracePeriodSeconds": 3600}}));
    cluster.create_all([&class(), &pool("default"), &sick]);
    let running = cluster.until(&sick, "running", |pod| pod["status"]["phase"] == "Running");
    assert_eq!(condition(&running, "Ready")["status"], "False");
    cluster.patch(&sick, stage(Value::Null));
    cluster.until(&sick, "Ready", |pod| is(pod, "Ready"));

    let asked = std::time::Instant::now();
    cluster.delete(&sick);
    wait_until("the pod to go", || cluster.get(&sick).is_null());
    // A deletion's timestamp has whole seconds.
    assert!(asked.elapsed().as_secs() >= 2);
}
