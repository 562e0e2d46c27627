//! Pools with `spec.replicas`.

use super::*;

#[test]
fn a_static_pool_follows_its_scale_within_its_limit_and_drifts_one_for_one() {
    let cluster = Cluster::start();
    let _joiner = cluster.joiner(&["--feature-gates=StaticCapacity=true"]);
    let fixed = bare_pool("fixed").with(json!({"spec": {"replicas": 2, "limits": {"nodes": "4"}}}));
    let recorder = Recorder::start(&cluster);
    cluster.create_all([&class(), &fixed]);
    cluster.until_fleet(&["small"; 2]);
    let scale = |replicas: u32| {
        cluster.call("PATCH", &format!("{}/scale", path_of(&fixed)), &json!({"spec": {"replicas": replicas}})).unwrap()
    };

    scale(9);
    cluster.until_fleet(&["small"; 4]);
    assert_eq!(recorder.most(&cluster, |moment| moment.all("NodeClaim").count()), 4);
    cluster.create(&deployment("web", 2, "2"));
    let pods = cluster.until_running("web", 2);
    scale(2);
    cluster.until_fleet(&["small"; 2]);
    pods.iter().for_each(|pod| cluster.assert_untouched(pod));

    let recorder = Recorder::start(&cluster);
    cluster.patch(&fixed, edition(2).with(disruption(json!({"budgets": [{"nodes": "1"}]}))));
    cluster
        .until_settled("new nodes", |nodes| nodes.len() == 2 && nodes.iter().all(|node| label(node, "edition") == "2"));
    cluster.until_running("web", 2);
    assert_eq!(recorder.most(&cluster, Moment::disrupted_nodes), 1);
    assert_eq!(recorder.most(&cluster, |moment| moment.all("NodeClaim").count()), 3);
    assert!(!recorder.ever(&cluster, Moment::has_refused_pod));

    let lost = cluster.list("NodeClaim").remove(0);
    cluster.delete(&lost);
    cluster.until_gone(&lost);
    cluster.until_fleet(&["small"; 2]);
}

#[test]
fn a_pool_that_shrinks_keeps_the_nodes_of_pods_that_the_watch_has_not_shown() {
    let cluster = Cluster::own();
    let proxy = Proxy::start(&cluster, "operator");
    let _joiner = cluster.joiner_as("operator-proxied", &catalog(), &["--feature-gates=StaticCapacity=true"]);
    let replicas = |count: u32| json!({"spec": {"replicas": count}});
    cluster.create_all([&class(), &bare_pool("fixed").with(replicas(3))]);
    cluster.until_fleet(&["small"; 3]);
    let mut claims = cluster.list("NodeClaim");
    let empty = claims.pop().unwrap();

    proxy.mute_watches("/api/v1/pods");
    for claim in &claims {
        cluster.create(&pod(name(claim), "1").with(json!({"spec": {"nodeName": name(&cluster.node_of(claim))}})));
    }
    cluster.patch(&bare_pool("fixed"), replicas(2));
    let kept = wait_for("a claim to go", || {
        let kept: Vec<Value> = cluster.list("NodeClaim").into_iter().filter(|claim| !is_deleting(claim)).collect();
        (kept.len() < 3).then_some(kept)
    });
    assert!(kept.len() == 2 && kept.iter().all(|claim| name(claim) != name(&empty)));
}
