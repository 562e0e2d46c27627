//! The operator under a policy.

use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

const CENTRE: &str = "example.com/cost-centre";

fn created(joiner: &Joiner) -> f64 {
    joiner.metric("karpenter_nodeclaims_created_total")
}

#[test]
fn a_denied_plan_gives_way_to_smaller_nodes_and_other_pools() {
    let (cluster, opa) = (Cluster::start(), Opa::start(&["."]));
    let few = annotated("joiner.sh/node-cost-per-hour", "1");
    let first = pool("first").with(few.clone()).with(json!({"spec": {"weight": 9}}));
    cluster.create_all([
        &class(),
        &first,
        &pool("second").with(few).with(labelled("team", "shop")),
        &deployment("web", 16, "1"),
    ]);
    cluster.until_refused(16);
    let joiner = cluster.joiner(&["--policy-engine-url", &opa.url()]);
    cluster.until_running("web", 16);
    assert_eq!(cluster.fleet(), ["medium"; 4]);
    // One claim for each pool finds out what is denied there.
    assert_eq!(created(&joiner), 6.0);
    for object in
        [cluster.list("Node"), cluster.list("NodeClaim").into_iter().filter(|claim| !is_deleting(claim)).collect()]
            .concat()
    {
        assert_eq!(
            (label(&object, NODE_POOL), &object["metadata"]["annotations"][CENTRE]),
            ("second", &json!("cc-1001"))
        );
    }
    cluster.until_event("first-", "PolicyDenied", "and the cap is 0.5; the label team is required");
    cluster.until_event("web-", "PolicyDenied", "the label team is required");
}

#[test]
fn a_denial_is_asked_about_again_without_further_claims() {
    let (cluster, opa) = (Cluster::start(), Opa::start(&[]));
    opa.load(r#"errors := ["frozen", "ask finance"]"#);
    let joiner = cluster.joiner(&["--policy-engine-url", &opa.url()]);
    let by_hand = claim("by-hand").with_spec(json!({"taints": [taint("reserved")]}));
    cluster.create_all([&class(), &pool("default"), &pod("web", "1"), &by_hand]);
    assert_eq!(cluster.until_reason(&by_hand, "Launched", "PolicyDenied"), "the policy denies it: frozen; ask finance");
    cluster.until_event("web", "FailedScheduling", "NodePool default: the policy denies it: frozen; ask finance");

    // It outlasts the deadline for a launch, since nothing would make it again.
    cluster.age(&by_hand);
    joiner.until_planned_again(&cluster);
    assert_eq!((created(&joiner), cluster.fleet().len()), (1.0, 0));

    opa.load("errors := []");
    cluster.until_running("web", 1);
    cluster.node_of(&by_hand);
    assert_eq!(created(&joiner), 2.0);
}

#[test]
fn each_fall_back_is_asked_about_and_an_audit_only_reports() {
    let (cluster, opa) = (Cluster::start(), Opa::start(&[]));
    opa.load(&format!("errors contains \"not this one\" if input.offering.instanceType == \"medium\"\nannotations := {{\"{CENTRE}\": input.offering.instanceType}}"));
    cluster.create_all([&class().with(annotated("joiner.sh/kwok-sold-out", "small")), &claim("enforced")]);
    let joiner = cluster.joiner(&["--policy-engine-url", &opa.url()]);
    let node = cluster.node_of(&claim("enforced"));
    assert_eq!((label(&node, INSTANCE_TYPE), &node["metadata"]["annotations"][CENTRE]), ("large", &json!("large")));
    drop(joiner);

    let joiner = cluster.joiner(&["--policy-engine-url", &opa.url(), "--policy-engine-audit"]);
    let node = cluster.node_of(&cluster.create(&claim("audited")));
    assert_eq!((label(&node, INSTANCE_TYPE), &node["metadata"]["annotations"][CENTRE]), ("medium", &Value::Null));
    cluster.until_event("audited", "PolicyWaived", "not this one");
    assert_eq!(joiner.metric("joiner_policy_decisions_total{result=\"PolicyDenied\",enforced=\"false\"}"), 1.0);
}

#[test]
fn an_engine_that_hangs_or_fails_stalls_nothing_else() {
    let is_loaded = Arc::new(AtomicBool::new(false));
    let loaded = is_loaded.clone();
    let engine = StandIn::start(move |question, _| match name(question) {
        slow if slow.starts_with("slow") => None,
        "old" => Some((200, "{}".to_owned())),
        _ => Some((if loaded.load(Ordering::Relaxed) { 200 } else { 404 }, "{}".to_owned())),
    });
    let cluster = Cluster::start();
    let joiner = cluster.joiner(&["--policy-engine-url", &engine.url(), "--policy-engine-timeout", "4m"]);
    let old = claim("old").with_spec(json!({"taints": [taint("reserved")]}));
    cluster.create_all([&class(), &pool("default"), &old, &pod("web", "1")]);
    cluster.node_of(&old);
    cluster.until_event("web", "PolicyUndefined", "undefined");
    joiner.until_planned_again(&cluster);
    assert_eq!(cluster.fleet().len(), 1);
    is_loaded.store(true, Ordering::Relaxed);
    cluster.until_running("web", 1);
    assert_eq!(created(&joiner), 1.0);

    // They outnumber the workers that reconcile claims.
    (0..70).for_each(|number| drop(cluster.create(&claim(&format!("slow-{number}")))));
    wait_until("the questions", || {
        engine.questions().iter().filter(|question| name(question).starts_with("slow")).count() >= 32
    });
    for claim in [old, claim("slow-0")] {
        cluster.delete(&claim);
        cluster.until_gone(&claim);
    }
}

#[test]
fn consolidation_finds_the_replacement_that_is_allowed() {
    let (cluster, opa) = (Cluster::start(), Opa::start(&[]));
    opa.load(r#"errors contains "too small" if input.offering.instanceType == "small""#);
    let large = pool("default").with_spec(json!({"requirements": [one_of(INSTANCE_TYPE, &["large"])]}));
    cluster.create_all([&class(), &large, &deployment("web", 1, "1")]);
    let _joiner = cluster.joiner(&["--policy-engine-url", &opa.url()]);
    cluster.until_running("web", 1);
    let edited = bare_pool("default").with(consolidating(json!([])));
    let preview = wait_for("a move", || {
        Some(
            cluster
                .ask(std::slice::from_ref(&edited), &["savings", "-f", "in.json", "--policy-engine-url", &opa.url()]),
        )
        .filter(|report| report["evictions"] == 1)
    });
    assert_eq!(preview["withJoiner"]["pricePerHour"], 0.22);
    cluster.patch(&large, json!({"spec": edited["spec"]}));
    wait_until("the replacement", || cluster.fleet() == ["medium"]);
}
