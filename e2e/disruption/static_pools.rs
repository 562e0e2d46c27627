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
