//! What is mistyped gets a warning, and fails a strict command.

use crate::harness::*;

fn plan_beside(object: &Value, flags: &[&str]) -> Run {
    try_plan(&catalog(), &[pool("default"), pod("web", "2"), object.clone()], flags)
}

fn api(replicas: u32) -> Value {
    deployment("api", replicas, "0")
}

#[test]
fn a_typo_is_named_by_file_object_and_field_and_fails_only_a_strict_plan() {
    let in_container =
        |fields: Value| api(0).with_spec(json!({"containers": [container("main", json!({})).with(fields)]}));
    for (object, message) in [
        (api(0).with(json!({"spec": {"replcas": 9}})), "Deployment default/api: spec.replcas: is not a known field"),
        (api(0).with(json!({"spec": {"nodeSelector": {}}})), "Deployment default/api: spec.nodeSelector: is not"),
        (in_container(json!({"resources": {"limit": {}}})), "spec.template.spec.containers[0].resources.limit: is not"),
        (in_container(json!({"requests": {"cpu": "1"}})), "spec.template.spec.containers[0].requests: is not"),
        (
            in_container(json!({"env": [{"name": "A", "value": true}]})),
            "env[0].value: must be text, not true; put it in",
        ),
        (api(0).with_spec(json!({"tolerations": [{"operator": "Exist"}]})), "tolerations[0].operator: must be one of"),
        (storage_class("s").with(json!({"volumeBindingMode": "Wait"})), "StorageClass s: volumeBindingMode: must be"),
        (
            object("CSIDriver", "d").with_spec(json!({"storageCapacity": "no"})),
            "spec.storageCapacity: must be true or false",
        ),
        (pool("other").with(json!({"limits": {"cpu": 1}})), "NodePool other: limits: is not a known field"),
        (api(1).with(json!({"kind": "StatefullSet"})), "passed over; did you mean StatefulSet?"),
        (pool("other").with(json!({"apiVersion": "karpenter.k8s.aws/v1"})), "a NodePool is in karpenter.sh/v1"),
        (in_container(json!({"resources": {"requests": {"cpus": "1"}}})), "resources.requests.cpus: is no resource"),
        (api(1).with(json!({"kind": "Deploy"})), "kind: apps/v1 has no Deploy"),
        (pool("other").with(json!({"kind": "NodePools"})), "did you mean NodePool?"),
        (api(1).with(json!({"apiVersion": "app/v1"})), "apiVersion: a Deployment is in apps/v1, not in app/v1, so"),
        (api(0).with(json!({"apiVersion": "apps/v2"})), "apiVersion: a Deployment is in apps/v1, not in apps/v2"),
        (pool("other").with(json!({"apiVersion": "karpenter.io/v1"})), "a NodePool is in karpenter.sh/v1"),
        (
            object("KWOKNodeClass", "other").with(json!({"spec": {"registrationDelay": "5s"}})),
            "KWOKNodeClass other: spec.registrationDelay: is not a known field",
        ),
        (
            object("ClusterAPINodeClass", "other")
                .with(json!({"spec": {"scalableResourceSelector": {"matchLabel": {}}}})),
            "ClusterAPINodeClass other: spec.scalableResourceSelector.matchLabel: is not a known field",
        ),
    ] {
        for (flags, code, start) in [(&[][..], 0, "warning: in.json: "), (&["--strict"], 1, "error: in.json: ")] {
            let run = plan_beside(&object, flags);
            assert_eq!((run.code, run.stderr.lines().count()), (Some(code), 1), "{message}: {}", run.stderr);
            assert!(run.stderr.starts_with(start) && run.stderr.contains(message), "{message}: {}", run.stderr);
            Plan(run.json()).assert_buys(&["small"]);
        }
    }
}

#[test]
fn other_kinds_and_the_fields_of_a_newer_kubernetes_pass_a_strict_plan() {
    for object in [
        api(1).with_spec(json!({"schedulingGroup": {"podGroupName": "all"}})),
        api(1).with(json!({"status": {"yetUnknown": 1}})),
        object("ConfigMap", "settings").with(json!({"data": {"replica": "1"}})),
        api(1).with(json!({"apiVersion": "workloads.example.com/v1", "kind": "StatefulSet"})),
        api(1).with(json!({"apiVersion": "example.com/v1", "kind": "Deployments"})),
    ] {
        let run = plan_beside(&object, &["--strict"]);
        assert_eq!((run.code, run.stderr.as_str()), (Some(0), ""), "{object}");
    }
    let samples = run(&[], &["plan", "--strict", "-f", in_project("config/samples").to_str().unwrap()]);
    assert_eq!((samples.code, samples.stderr.as_str()), (Some(0), ""));
}

#[test]
fn a_value_of_the_wrong_type_is_reported_once_and_in_plain_words() {
    for (object, message) in [
        (
            api(1).with(json!({"spec": {"replicas": "2"}})),
            "spec.replicas: must be a whole number from 0 up, not the text \"2\"",
        ),
        (api(1).with_spec(json!({"tolerations": {"key": "a"}})), "spec.tolerations: must be a list, not a map"),
        (api(1).with_spec(json!({"nodeSelector": {"size": 4}})), "spec.nodeSelector.size: must be text, not 4"),
    ] {
        let run = plan_beside(&object, &[]);
        assert!(
            run.code == Some(1) && run.stderr.lines().count() == 1 && run.stderr.contains(message),
            "{}",
            run.stderr
        );
    }
}

#[test]
fn an_overlay_without_its_gate_and_a_misspelt_gate_get_a_warning() {
    let overlay = object("NodeOverlay", "rebate").with(json!({"spec": {"requirements": [], "price": "0.01"}}));
    let off = plan_beside(&overlay, &[]);
    assert!(off.code == Some(0) && off.stderr.contains("NodeOverlay rebate: has no effect"), "{}", off.stderr);
    assert_eq!(plan_beside(&overlay, &["--strict", "--feature-gates=NodeOverlay=true"]).code, Some(0));

    let gates = "--feature-gates=SpotToSpotConsolidaton=true";
    let misspelt = plan_beside(&api(0), &[gates]);
    assert!(
        misspelt.code == Some(0) && misspelt.stderr.contains("did you mean SpotToSpotConsolidation?"),
        "{}",
        misspelt.stderr
    );
    assert_eq!(plan_beside(&api(0), &[gates, "--strict"]).code, Some(1));
}
