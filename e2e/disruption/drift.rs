//! Nodes that are no longer what their pool would launch.

use super::*;

#[test]
fn each_kind_of_drift_is_named_and_goes_away_with_its_cause() {
    let cluster = Cluster::start();
    let _joiner = cluster.joiner(&[]);
    let (web, claim, _) = cluster.with_one_pod(edition(1).with(disruption(json!({"budgets": [{"nodes": "0"}]}))));
    let delay = |text: Value| json!({"spec": {"nodeRegistrationDelay": text}});
    for (object, change, back, reason) in [
        (pool("default"), edition(2), edition(1), "NodePoolDrifted"),
        (pool("default"), only("large"), any_type(), "RequirementsDrifted"),
        (class(), delay(json!("1s")), delay(Value::Null), "NodeClassDrifted"),
    ] {
        cluster.patch(&object, change);
        cluster.until_reason(&claim, "Drifted", reason);
        cluster.patch(&object, back);
        cluster.until(&claim, "no longer drifted", |claim| condition(claim, "Drifted").is_null());
    }
    cluster.assert_untouched(&web);
}

#[test]
fn a_drifted_fleet_is_replaced_within_its_budget_and_keeps_its_spread() {
    let cluster = Cluster::start();
    let web = deployment("web", 6, "1").with_spec(spreading(spread("web", ZONE)));
    cluster.create_all([&class(), &pool("default").with(disruption(json!({"budgets": [{"nodes": "50%"}]}))), &web]);
    cluster.until_refused(6);
    let _joiner = cluster.joiner(&[]);
    cluster.until_running("web", 6);
    cluster.until_fleet(&["small"; 3]);
    let recorder = Recorder::start(&cluster);

    cluster.patch(&pool("default"), edition(2));
    cluster.until_settled("new nodes", |nodes| nodes.iter().all(|node| label(node, "edition") == "2"));
    cluster.until_running("web", 6);
    assert_eq!(cluster.fleet(), ["small"; 3]);
    assert_eq!(recorder.most(&cluster, Moment::disrupted_nodes), 2);
    assert!(!recorder.ever(&cluster, Moment::has_refused_pod));
}

#[test]
fn a_daemon_that_no_longer_fits_gets_a_larger_node() {
    let cluster = Cluster::start();
    let _joiner = cluster.joiner(&[]);
    let (_, claim, _) = cluster.with_one_pod(disruption(json!({"budgets": [{"nodes": "0"}]})));
    cluster.create(&workload("DaemonSet", "agent", "1500m"));
    assert!(cluster.until_reason(&claim, "Drifted", "DaemonSetDoesNotFit").contains("default/agent"));

    cluster.patch(&pool("default"), disruption(json!({"budgets": [{"nodes": "1"}]})));
    cluster.until_fleet(&["medium"]);
    cluster.until_running("agent", 1);
    cluster.until_running("web", 1);
}

#[test]
fn a_termination_grace_period_bounds_how_long_a_pod_holds_up_drift() {
    let cluster = Cluster::start();
    let _joiner = cluster.joiner(&[]);
    let (web, claim, _) =
        cluster.with_one_pod(json!({"spec": {"template": {"spec": {"terminationGracePeriod": "3s"}}}}));
    cluster.patch(&web, annotated(DO_NOT_DISRUPT, "true"));
    cluster.patch(&pool("default"), edition(2));
    cluster.until_event(name(&web), "Disrupted", "terminationGracePeriod");
    cluster.until_gone(&claim);
    cluster.until_running("web", 1);
    cluster.until_fleet(&["small"]);
}
