//! Each of the four mappers wakes a claim that has no timer due and has not changed itself.

use crate::harness::*;

#[test]
fn a_pod_a_node_a_pool_and_a_class_each_wake_a_claim() {
    let cluster = Cluster::start();
    let _joiner = cluster.joiner(&[]);
    let claim = claim("own")
        .with(json!({"metadata": {"labels": {NODE_POOL: "late"}}}))
        .with_spec(json!({"startupTaints": [taint("starting")]}));
    cluster.create(&claim);

    cluster.until_reason(&claim, "Launched", "NodeClassNotFound");
    cluster.create(&class());
    cluster.until(&claim, "woken by its class", |claim| is(claim, "Launched"));

    cluster.until_reason(&claim, "Initialized", "StartupTaintsExist");
    let node = cluster.patch(&cluster.node_of(&claim), json!({"spec": {"taints": null}}));
    let ready = cluster.until(&claim, "woken by its Node", |claim| is(claim, "Ready"));

    assert!(ready["metadata"]["ownerReferences"].is_null());
    let pool = cluster.create(&pool("late"));
    let owned = cluster.until(&claim, "woken by its pool", |claim| {
        claim["metadata"]["ownerReferences"][0]["uid"] == pool["metadata"]["uid"]
    });

    assert!(owned["status"]["lastPodEventTime"].is_null());
    // On a node that has only just started, the time is written later.
    cluster.age(&claim);
    cluster.create(&pod("web", "1").with_spec(json!({"nodeName": name(&node)})));
    cluster.until(&claim, "woken by a pod", |claim| claim["status"]["lastPodEventTime"].is_string());
}
