//! The commands against a real API server, under the role that can only read.

use super::*;

fn only(instance_type: &str) -> Value {
    pool("default").with_spec(json!({"requirements": [one_of(INSTANCE_TYPE, &[instance_type])]}))
}

/// Two pods of `web` on each of two medium nodes.
fn with_fleet(cluster: &Cluster) -> Joiner {
    let secretive = json!({"name": "main", "image": "hush/image", "command": ["hush"], "env": [{"name": "KEY", "value": "hush"}], "resources": {"requests": {"cpu": "2"}}});
    let web = deployment("web", 4, "2")
        .with_spec(json!({"containers": [secretive]}))
        .with(annotated("example.com/note", "hush"));
    cluster.create_all([&class(), &only("medium"), &web]);
    cluster.until_refused(4);
    let joiner = cluster.joiner(&[]);
    cluster.until_running("web", 4);
    cluster
        .list("NodeClaim")
        .iter()
        .for_each(|claim| drop(cluster.until(claim, "initialized", |claim| is(claim, "Initialized"))));
    joiner
}

fn managed(status: &Value) -> Vec<&Value> {
    items(&status["nodes"]).iter().filter(|node| !node["nodeClaim"].is_null()).collect()
}

#[test]
fn what_plan_and_savings_foresee_is_what_the_operator_then_does() {
    let cluster = Cluster::start();
    let _joiner = with_fleet(&cluster);
    let status = cluster.ask(&[], &["status"]);
    assert_eq!(
        (&status["pricePerHour"], &status["nodePools"][0]["pods"], &status["utilization"]["cpu"]),
        (&json!(0.44), &json!(4), &json!(1.0))
    );

    let unchanged = cluster.ask(&[only("medium")], &["plan", "-f", "in.json"]);
    assert_eq!((&unchanged["drift"]["nodes"], &unchanged["nodeClaims"]), (&json!([]), &json!([])));
    let prices = |edit: Value| cluster.ask(&[edit], &["plan", "-f", "in.json"])["pricePerHour"].as_f64().unwrap();
    assert_eq!(
        [prices(deployment("web", 5, "2")), prices(deployment("web", 3, "2")), prices(deployment("web", 4, "3"))],
        [0.22, 0.0, 0.44]
    );
    let slow = class().with(json!({"spec": {"nodeRegistrationDelay": "5s"}}));
    assert_eq!(cluster.ask(&[slow], &["plan", "-f", "in.json"])["drift"]["nodes"][1]["reason"], "NodeClassDrifted");

    let edit = only("large").with(disruption(json!({"budgets": []})));
    let drift = cluster.ask(std::slice::from_ref(&edit), &["plan", "-f", "in.json"])["drift"].take();
    assert_eq!(
        (items(&drift["nodes"]).len(), &drift["nodes"][0]["reason"], &drift["priceAfterPerHour"]),
        (2, &json!("RequirementsDrifted"), &json!(1.0))
    );
    cluster.patch(&edit, json!({"spec": edit["spec"]}));
    let status = wait_for("the drift", || {
        Some(cluster.ask(&[], &["status"]))
            .filter(|status| status["pricePerHour"] == 1.0 && status["underWay"] == json!([]))
    });
    let story = cluster.ask(&[], &["explain", "node", &format!("node/{}", text(&managed(&status)[0]["name"]))]);
    assert!(
        text(&story["whyBought"]).contains("to replace") && text(&story["whyHere"]).contains("consolidateAfter: Never"),
        "{story:#}"
    );

    cluster.patch(&edit, json!({"spec": {"template": {"spec": {"requirements": []}}}}));
    let savings = cluster.ask(&[], &["savings"]);
    assert_eq!((&savings["savingPerHour"], &savings["unrestrainedPricePerHour"]), (&json!(0.0), &json!(0.4)));
    cluster.patch(&edit, consolidating(json!([])));
    wait_until("the consolidation", || cluster.fleet() == ["small"; 4]);
}

#[test]
fn a_snapshot_holds_no_secret_and_replays_to_the_same_answers() {
    let cluster = Cluster::start();
    let joiner = with_fleet(&cluster);
    let protected = cluster.pods_of("web").remove(0);
    cluster.patch(&protected, annotated(DO_NOT_DISRUPT, "true"));
    drop(joiner);
    cluster.patch(
        &only("medium"),
        consolidating(json!([])).with(json!({"spec": {"template": {"spec": {"requirements": []}}}})),
    );
    cluster.create_all([&pod("big", "99"), &pod("new", "3")]);
    cluster.until_refused(2);

    let threshold = ["--consolidation-threshold", "0.01"];
    let snapshot = cluster.command(&[], &[&["snapshot"][..], &threshold].concat());
    assert!(
        snapshot.code == Some(0) && !snapshot.stdout.contains("hush") && !snapshot.stdout.contains("managedFields"),
        "{}",
        snapshot.stderr
    );
    let node = text(&protected["spec"]["nodeName"]);
    for command in
        [&["plan"][..], &["status"], &["savings"], &["fit"], &["explain", "pod", "big"], &["explain", "node", node]]
    {
        let replayed = run(&[("in", snapshot.stdout.as_bytes())], &[command, &["-f", "-", "-o", "json"]].concat());
        assert_eq!(
            timeless(replayed.json()),
            timeless(cluster.ask(&[], &[command, &threshold].concat())),
            "{command:?}"
        );
    }
    let plan = cluster.ask(&[], &[&["plan"][..], &threshold].concat());
    assert_eq!((&plan["pricePerHour"], items(&plan["disruption"]["moves"]).len()), (&json!(0.22), 1));
    assert!(text(&cluster.ask(&[], &["explain", "pod", "big"])["schedulerSays"]).contains("nodes are available"));
    assert!(text(&cluster.ask(&[], &["explain", "node", node])["blockers"][0]).contains(name(&protected)));
}

#[test]
fn a_cluster_without_the_crds_can_be_previewed_and_one_that_refuses_is_an_error() {
    let cluster = Cluster::api_server(&["ServiceAccount"]);
    let refused = cluster.command(&[], &["status"]);
    assert!(
        refused.code == Some(1) && refused.stdout.is_empty() && refused.stderr.contains("forbidden"),
        "{}",
        refused.stderr
    );
    let unknown = cluster.command(&[], &["status", "--context", "absent"]);
    assert!(unknown.code == Some(1) && unknown.stderr.contains("absent"), "{}", unknown.stderr);

    cluster.install("shadow/rbac.yaml");
    // More than a page.
    (0..520).for_each(|number| drop(cluster.create(&pod(&format!("web-{number}"), "10m"))));
    let run = wait_for("the role", || {
        Some(cluster.command(&[class(), pool("default")], &["plan", "-f", "in.json", "-o", "json"]))
            .filter(|run| run.code == Some(0))
    });
    assert!(run.stderr.contains("warning: the cluster has no nodepools"), "{}", run.stderr);
    assert_eq!(items(&run.json()["placements"]).len(), 520);
}
