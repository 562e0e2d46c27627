//! The policies that are shipped, and what `plan` and `explain` make of a policy.

use super::*;

fn plan(opa: &Opa, objects: &[Value]) -> Plan {
    plan_with(&catalog(), objects, &["--policy-engine-url", &opa.url()])
}

#[test]
fn the_price_cap_makes_a_plan_of_smaller_nodes() {
    let opa = Opa::start(&["price_cap.rego"]);
    let few = pool("default").with(annotated("joiner.sh/node-cost-per-hour", "1"));
    let objects = [few.clone(), deployment("web", 16, "1")];
    crate::harness::plan(&objects).assert_buys(&["large"]);
    plan(&opa, &objects).assert_buys(&["medium"; 4]);
    plan(&opa, &[few.clone(), pod("big", "5")])
        .assert_leaves(1, "the policy denies it: large costs 1 an hour, and the cap is 0.5");
    plan(&opa, &[few.with(labelled("example.com/max-price-per-hour", "1.5")), pod("big", "5")]).assert_buys(&["large"]);
}

#[test]
fn a_missing_label_leads_to_another_pool_and_a_cost_centre_is_annotated() {
    let opa = Opa::start(&["."]);
    let first = pool("first").with(json!({"spec": {"weight": 9}}));
    plan(&opa, &[first.clone(), pod("web", "1")]).assert_leaves(1, "the label team is required");
    plan(&opa, &[pool("default").with(labelled("team", "other")), pod("web", "1")])
        .assert_leaves(1, "the team other has no cost centre");
    let plan = plan(&opa, &[first, pool("second").with(labelled("team", "shop")), pod("web", "1")]);
    assert_eq!(
        (plan.each("nodePool"), &plan.nodes()[0]["annotations"]),
        (vec!["second"], &json!({"example.com/cost-centre": "cc-1001"}))
    );
}

#[test]
fn a_denial_for_one_label_or_one_pod_harms_no_other() {
    let opa = Opa::start(&["cost_centre.rego"]);
    opa.load(r#"errors contains "not for guests" if json.unmarshal(input.metadata.annotations["joiner.sh/plan"]).pods.guests"#);
    let open = pool("default").with_spec(json!({"requirements": [one_of("team", &["shop", "other"])]}));
    let of = |name: &str, team: &str| pod(name, "2").with_spec(json!({"nodeSelector": {"team": team}}));
    let plan = plan(&opa, &[open, of("good", "shop"), of("stray", "other"), of("guests/guest", "shop")]);
    assert_eq!(plan.nodes().iter().map(|node| &node["pods"]).collect::<Vec<_>>(), [&json!(["default/good"])]);
    assert!(
        plan.reasons()[0].contains("no cost centre") && plan.reasons()[1].contains("not for guests"),
        "{:?}",
        plan.reasons()
    );
}

#[test]
fn explain_applies_the_policy() {
    let opa = Opa::start(&["required_labels.rego"]);
    let objects = stream(&[class(), pool("bare"), pool("owned").with(labelled("team", "shop")), pod("web", "1")]);
    let story = run(
        &[("in", &objects)],
        &["explain", "pod", "web", "-f", "in", "-o", "json", "--policy-engine-url", &opa.url()],
    )
    .json();
    let (bare, owned) = (&story["nodePools"][0], &story["nodePools"][1]);
    assert_eq!(
        (&bare["rule"], &bare["reason"]),
        (&json!("Policy"), &json!("the policy denies it: the label team is required"))
    );
    assert_eq!((&owned["accepts"], &story["nodeClaim"]["nodePool"]), (&json!(true), &json!("owned")));
}
