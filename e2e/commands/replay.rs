//! Each command's output for a stored snapshot. `INSTA_UPDATE=always` rewrites the expected files.

use super::*;

fn stored() -> Value {
    serde_json::from_slice(STORED).unwrap()
}

fn stored_all(kind: &str) -> Vec<Value> {
    items(&stored()["objects"]).iter().filter(|each| each["kind"] == kind).cloned().collect()
}

fn node_with(app: &str) -> String {
    text(&stored_all("Pod").iter().find(|pod| label(pod, "app") == app).unwrap()["spec"]["nodeName"]).to_owned()
}

fn edited_pool(patch: Value) -> Value {
    stored_all("NodePool").into_iter().find(|pool| name(pool) == "default").unwrap().with(patch)
}

#[test]
fn each_command_prints_what_it_did() {
    let (protected, plain) = (node_with("db"), node_with("web"));
    let zoned = edited_pool(json!({})).with_spec(json!({"requirements": [one_of(ZONE, &["zone-b"])]}));
    for (file, objects, arguments) in [
        ("plan", &[][..], &["plan"][..]),
        ("plan_edit", &[zoned], &["plan"]),
        ("status", &[], &["status"]),
        ("savings", &[], &["savings"]),
        ("explain_waiting_pod", &[], &["explain", "pod", "trainer", "-n", "ml"]),
        ("explain_planned_pod", &[], &["explain", "pod", "default/report"]),
        ("explain_protected_node", &[], &["explain", "node", &protected]),
        ("explain_node", &[], &["explain", "node", &plain]),
    ] {
        let table = replay(objects, arguments);
        assert_eq!((table.code, &*table.stderr), (Some(0), ""), "{file}");
        insta::assert_snapshot!(file, table.stdout);
        let json = timeless(replay(objects, &[arguments, &["-o", "json"]].concat()).json());
        let yaml = serde_saphyr::from_str(&replay(objects, &[arguments, &["-o", "yaml"]].concat()).stdout).unwrap();
        assert_eq!(timeless(yaml), json, "{file}");
        insta::assert_snapshot!(format!("{file}_json"), format!("{json:#}"));
    }
}

#[test]
fn a_snapshot_of_a_snapshot_loses_nothing() {
    assert_eq!(replay(&[], &["snapshot"]).json(), stored());
    let yaml = replay(&[], &["snapshot", "-o", "yaml"]).stdout;
    assert_eq!(run(&[("in", yaml.as_bytes())], &["snapshot", "-f", "in"]).json(), stored());
}

#[test]
fn a_snapshot_keeps_every_field_that_decides_a_generated_case() {
    use crate::differential::world;
    for seed in 0..12 {
        for (command, objects) in [("fit", world::for_verdicts(seed)), ("plan", world::for_plans(seed))] {
            let files = [
                ("in", stream(&[world::fixtures(), objects, vec![class()]].concat())),
                ("catalog", stream([&world::plan_catalog()])),
            ];
            let direct = |command| {
                run(
                    &files.each_ref().map(|(name, bytes)| (*name, &bytes[..])),
                    &[command, "-f", "in", "--instance-types-file-path", "catalog", "-o", "json"],
                )
            };
            let replayed = run(&[("in", direct("snapshot").stdout.as_bytes())], &[command, "-f", "in", "-o", "json"]);
            assert_eq!(timeless(replayed.json()), timeless(direct(command).json()), "{command} {seed}");
        }
    }
}

#[test]
fn a_snapshot_that_cannot_be_used_gives_no_answer() {
    for (patch, part) in [
        (json!({"apiVersion": "joiner.sh/v2"}), "needs a later one"),
        (json!({"takenAt": "soon"}), "Snapshot: takenAt"),
        (json!({"objects": null}), "objects"),
        (json!({"settings": {"featureGates": "NodeRepair"}}), "settings.featureGates"),
    ] {
        let run = run(&[("in", &stream([&stored().with(patch)]))], &["plan", "-f", "in"]);
        assert!(run.code == Some(1) && run.stdout.is_empty() && run.stderr.contains(part), "{part}: {}", run.stderr);
    }
    assert!(replay(&[stored()], &["plan"]).stderr.contains("a second snapshot"));
}

#[test]
fn a_node_is_told_when_its_budget_opens() {
    let closed = |schedule: &str, duration: &str| json!({"nodes": "0", "schedule": schedule, "duration": duration});
    let opening = |budgets: Value| {
        let pool = edited_pool(disruption(json!({"budgets": budgets})));
        let on_friday = stream([&stored().with(json!({"takenAt": "2027-01-01T12:00:00Z"})), &pool]);
        let story =
            run(&[("in", &on_friday)], &["explain", "node", &node_with("web"), "-f", "in", "-o", "json"]).json();
        (
            story["budgets"][2]["isOpen"] == true,
            text(&story["budgets"][2]["opensAt"]).to_owned(),
            text(&story["whyHere"]).contains("waits for the budget"),
        )
    };
    assert_eq!(opening(json!([closed("0 9 * * mon-fri", "8h")])), (false, "2027-01-01T17:00:00Z".to_owned(), true));
    assert_eq!(
        opening(json!([closed("0 9 * * mon-fri", "8h"), closed("0 16 * * fri", "62h")])).1,
        "2027-01-04T06:00:00Z"
    );
    assert_eq!(opening(json!([closed("0 20 * * *", "1h")])), (true, String::new(), false));
    for never in [json!({"nodes": "0%"}), closed("@hourly", "2h")] {
        assert_eq!(opening(json!([never])), (false, String::new(), true));
    }
}

#[test]
fn savings_are_found_for_another_providers_pools_from_a_price_list() {
    let on_aws = String::from_utf8_lossy(STORED).replace(
        "\"group\":\"karpenter.kwok.sh\",\"kind\":\"KWOKNodeClass\"",
        "\"group\":\"karpenter.k8s.aws\",\"kind\":\"EC2NodeClass\"",
    );
    let on_aws = on_aws.replace("\"large\"", "\"m5.4xlarge\"");
    let generation = json!({"key": "karpenter.k8s.aws/instance-generation", "operator": "Gt", "values": ["4"]});
    let pool = edited_pool(json!({})).with_spec(
        json!({"nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass"}, "requirements": [generation]}),
    );
    let list = json!([
        instance_type("m5.4xlarge", 16, 1.0),
        instance_type("m4.large", 2, 0.01),
        instance_type("c6i.large", 2, 0.1)
    ]);
    let files = [("stored", on_aws.into_bytes()), ("pool", stream([&pool])), ("prices", stream([&list]))];
    let savings = |more: &[&str]| {
        run(
            &files.each_ref().map(|(name, bytes)| (*name, &bytes[..])),
            &[&["savings", "-o", "json", "-f", "stored"], more].concat(),
        )
    };

    let blind = savings(&[]);
    assert!(
        blind.code == Some(0) && blind.stderr.contains("--price-list") && blind.json()["moves"] == json!([]),
        "{}",
        blind.stderr
    );
    let report = savings(&["pool", "--price-list", "prices"]).json();
    let bought: Vec<&Value> = items(&report["moves"]).iter().flat_map(|each| items(&each["nodeClaims"])).collect();
    assert!(report["savingPerHour"].as_f64().unwrap() > 0.5 && !bought.is_empty(), "{report:#}");
    assert!(bought.iter().all(|node| node["instanceType"] == "c6i.large"), "{report:#}");
}
