//! A Ready successor before the only pod of a Deployment goes.

use super::*;

const SURGE: &str = "joiner.sh/surge-before-eviction";

fn is_surging(pod: &Value) -> bool {
    pod["metadata"]["annotations"]["joiner.sh/surge"].is_string()
}

#[test]
fn the_only_pod_is_never_missing_and_its_deployment_is_not_written_to() {
    let cluster = Cluster::start();
    let _joiner = cluster.joiner(&[]);
    let (first, claim, _) = cluster.with_one_pod(json!({}));
    let web = cluster.patch(&deployment("web", 1, "1"), annotated(SURGE, "true"));
    let budget = cluster.create(&disruption_budget("web", json!({"maxUnavailable": 0})));
    cluster.until(&budget, "judged", |budget| budget["status"]["currentHealthy"] == 1);
    let recorder = Recorder::start(&cluster);

    cluster.patch(&pool("default"), edition(2));
    cluster.until_gone(&claim);
    cluster.until_gone(&first);
    // A drain that no move has prepared surges too.
    let second = cluster.until_running("web", 1).remove(0);
    cluster.delete(&cluster.list("NodeClaim")[0]);
    cluster.until_gone(&second);
    cluster.until_fleet(&["small"]);

    assert_eq!(recorder.least(&cluster, |moment| moment.ready_pods("web")), 1);
    assert_eq!(cluster.pods_of("web").len(), 1);
    assert_eq!(cluster.get(&web)["metadata"]["generation"], web["metadata"]["generation"]);
}

#[test]
fn a_surge_that_is_cut_short_or_late_puts_the_pod_back() {
    let mut cluster = Cluster::own();
    let joiner = cluster.joiner(&[]);
    let (web, claim, _) = cluster.with_one_pod(json!({}));
    cluster.scheduler = None;
    let assert_as_found = |cluster: &Cluster| {
        let now = cluster
            .until(&web, "adopted", |pod| pod["metadata"]["ownerReferences"] == web["metadata"]["ownerReferences"]);
        assert!(now["metadata"]["labels"] == web["metadata"]["labels"] && !is_surging(&now));
        wait_until("the successor to go", || cluster.pods_of("web").len() == 1);
        cluster.assert_untouched(&web);
    };

    cluster.patch(&deployment("web", 1, "1"), annotated(SURGE, "1h"));
    cluster.patch(&pool("default"), edition(2));
    cluster.until(&web, "surging", is_surging);
    assert!(cluster.until_reason(&claim, "DisruptionBlocked", "Draining").contains("successor"));
    drop(joiner);
    cluster.patch(&pool("default"), disruption(json!({"budgets": [{"nodes": "0"}]})));
    let _joiner = cluster.joiner(&[]);
    assert_as_found(&cluster);

    cluster.patch(&deployment("web", 1, "1"), annotated(SURGE, "2s"));
    cluster.patch(&pool("default"), disruption(json!({"budgets": [{"nodes": "1"}]})));
    cluster.until_event(name(&web), "SurgeFailed", "successor");
    cluster.until_event(name(&claim), "DisruptionUndone", "no Ready successor");
    assert_as_found(&cluster);

    // A drain cannot spare its node.
    cluster.delete(&claim);
    cluster.until_event(name(&web), "Evicted", "");
    cluster.until_gone(&claim);
}

#[test]
fn a_deployment_that_cannot_surge_says_why() {
    let cluster = Cluster::start();
    let _joiner = cluster.joiner(&[]);
    let opted_in =
        |app: &str, replicas: u32, value: &str| deployment(app, replicas, "100m").with(annotated(SURGE, value));
    let cases = [
        (opted_in("pair", 2, "true"), 2, "2 replicas"),
        (opted_in("recreated", 1, "true").with(json!({"spec": {"strategy": {"type": "Recreate"}}})), 1, "Recreate"),
        (opted_in("misspelt", 1, "yes"), 1, SURGE),
    ];
    let (_, claim, _) = cluster.with_one_pod(json!({}));
    for (deployment, replicas, _) in &cases {
        cluster.create(deployment);
        cluster.until_running(name(deployment), *replicas);
    }
    cluster.delete(&claim);
    for (deployment, _, part) in &cases {
        cluster.until_event(name(deployment), "SurgeUnavailable", part);
    }
    cluster.until_gone(&claim);
}
