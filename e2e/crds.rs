//! The CRDs accept, refuse and default as Karpenter 1.14's do. With `E2E_CRDS`, the same table judges those.

use crate::harness::*;

#[test]
fn the_files_in_crds_are_what_the_types_generate() {
    let mut files: Vec<_> = in_project("crds").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    let stored: Vec<String> = files.iter().map(|file| std::fs::read_to_string(file).unwrap()).collect();
    let generated = run(&[], &["crds"]).stdout;
    let is_current = stored.iter().all(|text| generated.contains(text)) && stored.concat().len() == generated.len();
    assert!(is_current, "crds/ is stale: run `cargo run -- crds --output-dir crds`");
}

/// Patches to the spec of a claim, and of a pool's template.
fn node_specs() -> Vec<(bool, Value)> {
    let requiring = |key: &str, operator: &str, values: Value| json!({"requirements": [json!({"key": key, "operator": operator}).with(json!({"values": values}))]});
    let least = |count: u32| json!({"requirements": [one_of("size", &["a", "b"]).with(json!({"minValues": count}))]});
    let tainted = |patch: Value| json!({"taints": [taint("a").with(patch)]});
    vec![
        (true, requiring("karpenter.sh/capacity-type", "In", json!(["spot"]))),
        (true, requiring("kubernetes.io/custom", "Exists", Value::Null)),
        (true, requiring("size", "NotIn", json!([]))),
        (true, requiring("size", "In", json!(["not a label value"]))),
        (true, requiring("size", "Gte", json!(["0"]))),
        (false, requiring("size", "In", json!([]))),
        (false, requiring("size", "In", Value::Null)),
        (false, requiring("size", "Like", json!(["a"]))),
        (false, requiring("size", "Gt", json!(["-1"]))),
        (false, requiring("size", "Lt", json!(["1", "2"]))),
        (false, requiring("size", "Lte", json!(["one"]))),
        (false, requiring("a//b", "Exists", Value::Null)),
        (false, requiring("", "Exists", Value::Null)),
        (false, requiring(HOSTNAME, "Exists", Value::Null)),
        (false, requiring("karpenter.sh/other", "Exists", Value::Null)),
        (false, requiring("notkarpenter.sh/other", "Exists", Value::Null)),
        (false, json!({"requirements": null})),
        (false, json!({"requirements": vec![one_of("size", &["a"]); 101]})),
        (true, least(2)),
        (false, least(3)),
        (false, least(0)),
        (true, tainted(json!({"value": "b", "effect": "NoExecute"}))),
        (false, tainted(json!({"key": ""}))),
        (false, tainted(json!({"value": "?"}))),
        (false, tainted(json!({"value": ""}))),
        (false, tainted(json!({"effect": "Never"}))),
        (false, tainted(json!({"effect": null}))),
        (true, json!({"expireAfter": "Never", "terminationGracePeriod": "1h30m"})),
        (false, json!({"expireAfter": "1d"})),
        (false, json!({"terminationGracePeriod": "Never"})),
        (false, json!({"nodeClassRef": {"group": "example.com/v1"}})),
        (false, json!({"nodeClassRef": {"kind": ""}})),
        (false, json!({"nodeClassRef": null})),
        (false, json!({"unknown": 1})),
    ]
}

fn pool_specs() -> Vec<(bool, Value)> {
    let budget = |budget: Value| json!({"disruption": {"consolidateAfter": "0s", "budgets": [budget]}});
    let labelled = |key: &str, value: &str| json!({"template": {"metadata": {"labels": {key: value}}}});
    vec![
        (true, json!({"weight": 100, "limits": {"cpu": 10, "memory": "1.5Gi", "nodes": "1e3"}})),
        (false, json!({"weight": 0})),
        (false, json!({"weight": 101})),
        (false, json!({"limits": {"cpu": "many"}})),
        (false, json!({"limits": {"cpu": 1.5}})),
        (true, json!({"replicas": 0, "limits": {"nodes": 3}})),
        (false, json!({"replicas": -1})),
        (false, json!({"replicas": 1, "limits": {"cpu": 3}})),
        (false, json!({"replicas": 1, "weight": 1})),
        (true, json!({"disruption": {"consolidateAfter": "Never", "consolidationPolicy": "Balanced"}})),
        (false, json!({"disruption": {"consolidationPolicy": "WhenEmpty"}})),
        (false, json!({"disruption": {"consolidateAfter": "1s", "consolidationPolicy": "Always"}})),
        (true, budget(json!({}))),
        (true, budget(json!({"nodes": "100%", "schedule": "0 9 * * 1-5", "duration": "8h30m", "reasons": ["Empty"]}))),
        (true, budget(json!({"schedule": "@daily", "duration": "10m0s"}))),
        (false, budget(json!({"nodes": "101%"}))),
        (false, budget(json!({"nodes": "-1"}))),
        (false, budget(json!({"schedule": "@daily"}))),
        (false, budget(json!({"schedule": "0 9", "duration": "1h"}))),
        (false, budget(json!({"schedule": "@daily", "duration": "30s"}))),
        (false, budget(json!({"reasons": ["Expired"]}))),
        (false, budget(json!({"reasons": ["Empty", "Empty"]}))),
        (true, labelled("team", "")),
        (false, labelled("team", "two words")),
        (false, labelled(NODE_POOL, "other")),
        (false, labelled(HOSTNAME, "other")),
        (false, json!({"template": {"spec": {"requirements": [one_of(NODE_POOL, &["other"])]}}})),
    ]
}

#[test]
fn the_server_accepts_refuses_and_defaults_as_with_karpenters_crds() {
    let cluster = Cluster::api_server(&["ServiceAccount"]);
    cluster.install_crds();
    let is_valid = |method: &str, path: &str, body: &Value| match cluster.call(
        method,
        &format!("{path}?dryRun=All&fieldValidation=Strict"),
        body,
    ) {
        Err(kube::Error::Api(status)) if [400, 422].contains(&status.code) => false,
        reply => reply.unwrap().is_object(),
    };
    let mut cases = vec![
        (true, class()),
        (false, class().with(json!({"spec": {"nodeRegistrationDelay": "soon"}}))),
        (false, object("NodePool", "a")),
        (false, object("NodeClaim", "a")),
        (true, claim("a").with_spec(json!({"requirements": [one_of(NODE_POOL, &["other"])]}))),
    ];
    cases.extend(
        node_specs()
            .into_iter()
            .flat_map(|(valid, spec)| [bare_pool("a"), claim("a")].map(|base| (valid, base.with_spec(spec.clone())))),
    );
    cases.extend(pool_specs().into_iter().map(|(valid, spec)| (valid, bare_pool("a").with(json!({"spec": spec})))));
    cases.retain(|(valid, object)| is_valid("POST", &collection(text(&object["kind"]), ""), object) != *valid);
    assert_eq!(cases, []);

    let [pool, claim, class] = [bare_pool("a"), claim("a"), class()].map(|object| cluster.create(&object));
    let disruption = json!({"consolidateAfter": "0s", "consolidationPolicy": "WhenEmptyOrUnderutilized", "budgets": [{"nodes": "10%"}]});
    assert_eq!(pool["spec"]["disruption"], disruption);
    assert_eq!([&pool["spec"]["template"]["spec"]["expireAfter"], &claim["spec"]["expireAfter"]], ["720h"; 2]);
    assert!(is(&cluster.get(&class), "Ready"));
    for (valid, object, spec) in [
        (true, &pool, json!({"template": {"spec": {"nodeClassRef": {"name": "other"}}}})),
        (false, &pool, json!({"template": {"spec": {"nodeClassRef": {"kind": "Other"}}}})),
        (false, &pool, json!({"replicas": 1})),
        (false, &claim, json!({"expireAfter": "1h"})),
    ] {
        assert_eq!(is_valid("PATCH", &path_of(object), &json!({"spec": spec})), valid, "{spec}");
    }
    let fixed = cluster.create(&bare_pool("static").with(json!({"spec": {"replicas": 1}})));
    cluster.call("PATCH", &(path_of(&fixed) + "/scale"), &json!({"spec": {"replicas": 4}})).unwrap();
    assert_eq!(cluster.get(&fixed)["spec"]["replicas"], 4);
}
