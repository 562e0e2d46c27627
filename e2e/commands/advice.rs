//! The changes that `explain pod` suggests.

use super::*;

/// The rule that refuses the pod `web`, and each remedy.
#[track_caller]
fn advice(catalog: &Value, objects: &[Value]) -> (String, Vec<String>) {
    let files = [("in", stream([&class()].into_iter().chain(objects))), ("catalog", stream([catalog]))];
    let files = files.each_ref().map(|(name, bytes)| (*name, &bytes[..]));
    let story =
        run(&files, &["explain", "pod", "web", "-f", "in", "--instance-types-file-path", "catalog", "-o", "json"])
            .json();
    let answer = &story["nodePools"][0];
    let remedies = items(&answer["remedies"])
        .iter()
        .map(|remedy| items(&remedy["changes"]).iter().map(text).collect::<Vec<_>>().join("; "));
    (text(&answer["rule"]).to_owned(), remedies.collect())
}

#[test]
fn each_obstacle_has_its_smallest_remedy() {
    let (plain, web) = (|| pool("p"), || pod("web", "1"));
    let only = |key: &str, value: &str| plain().with_spec(json!({"requirements": [one_of(key, &[value])]}));
    let selecting = |labels: Value| web().with_spec(json!({"nodeSelector": labels}));
    let limited = plain().with(json!({"spec": {"limits": {"cpu": "3"}}}));
    let flexible =
        plain().with_spec(json!({"requirements": [{"key": INSTANCE_TYPE, "operator": "Exists", "minValues": 4}]}));
    let cases = [
        (
            vec![plain().with_spec(json!({"taints": [taint("gpu")]})), web()],
            "Taints",
            "give the pod a toleration for gpu:NoSchedule",
        ),
        (vec![plain(), pod("web", "20")], "Resources", "lower the pod's request of cpu to 16"),
        (
            vec![plain(), workload("DaemonSet", "agent", "500m"), pod("web", "16")],
            "Resources",
            "lower the pod's request of cpu to 15500m",
        ),
        (
            vec![only(INSTANCE_TYPE, "small"), pod("web", "3")],
            "Resources",
            "allow node.kubernetes.io/instance-type=medium in the NodePool p",
        ),
        (
            vec![plain(), web().with_spec(requesting(json!({"cpu": "12", GPU: "1"})))],
            "Resources",
            "lower the pod's request of cpu to 8",
        ),
        (
            vec![only(ZONE, "zone-a"), selecting(json!({ZONE: "zone-b"}))],
            "NodeAffinity",
            "allow topology.kubernetes.io/zone=zone-b in the NodePool p",
        ),
        (
            vec![plain(), selecting(json!({ZONE: "zone-x"}))],
            "NodeAffinity",
            "take topology.kubernetes.io/zone out of the pod's node selector and node affinity",
        ),
        (
            vec![plain(), selecting(json!({INSTANCE_TYPE: "large", "team": "a"}))],
            "NodeAffinity",
            "let the NodePool p give its nodes the label team=a",
        ),
        (vec![limited, pod("web", "4")], "Limits", "raise the limit on cpu of the NodePool p by 1100m"),
        (
            vec![flexible, pod("web", "5")],
            "MinValues",
            "lower minValues of node.kubernetes.io/instance-type in the NodePool p to 2",
        ),
        (
            vec![plain(), web().with_spec(required("podAffinity", "absent", ZONE))],
            "PodAffinity",
            "make the pod's affinity over topology.kubernetes.io/zone a preferred one",
        ),
        (
            vec![plain(), web().with_spec(spreading(spread("web", "rack")))],
            "TopologySpread",
            "set the pod's spread over rack to ScheduleAnyway",
        ),
        (
            vec![only(ZONE, "zone-x"), web()],
            "Requirements",
            "allow topology.kubernetes.io/zone=zone-a in the NodePool p",
        ),
        (
            vec![plain().with_spec(json!({"taints": [taint("gpu")]})), pod("web", "20")],
            "Taints",
            "give the pod a toleration for gpu:NoSchedule; lower the pod's request of cpu to 16",
        ),
    ];
    for (objects, rule, remedy) in cases {
        let (found, remedies) = advice(&catalog(), &objects);
        assert_eq!((&*found, remedies.first().map(String::as_str)), (rule, Some(remedy)), "{remedies:?}");
    }
    assert_eq!(
        advice(&catalog(), &[plain(), web().with_spec(mounting("absent"))]),
        ("VolumeClaim".to_owned(), Vec::new())
    );
}

#[test]
fn a_limit_that_other_pods_use_up_is_the_obstacle() {
    let limited = pool("p").with(json!({"spec": {"limits": {"nodes": "1"}}}));
    let (rule, remedies) =
        advice(&json!([instance_type("small", 2, 0.1)]), &[limited, deployment("other", 2, "1"), pod("web", "2")]);
    assert_eq!((&*rule, remedies), ("Limits", vec!["raise the limit on nodes of the NodePool p by 1".to_owned()]));
}

#[test]
fn the_nodes_planned_for_other_replicas_are_no_obstacle() {
    let apart = |name: &str| {
        pod(name, "1").with(json!({"metadata": {"labels": {"app": "apart"}}})).with_spec(required(
            "podAntiAffinity",
            "apart",
            HOSTNAME,
        ))
    };
    let objects = [pool("p"), apart("a"), apart("b"), apart("web")];
    assert_eq!(advice(&catalog(), &objects), (String::new(), Vec::new()));
}

#[test]
fn a_pods_toleration_for_a_hold_and_its_wait_for_room_are_told() {
    let story = |taints: Value, web: Value, flags: &[&str]| {
        let metadata = json!({"name": "full", "labels": {NODE_POOL: "p"}});
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": {"taints": taints}});
        let input = stream([&class(), &pool("p"), &node, &web]);
        let story =
            run(&[("in", &input[..])], &[&["explain", "pod", "web", "-f", "in", "-o", "json"], flags].concat()).json();
        assert_eq!(story["outcome"], "Bought");
        json!([story["mayWaitForRoomSeconds"], story["holdToleration"]])
    };
    let (shed, job) = (json!([{"key": "joiner.sh/shed", "effect": "PreferNoSchedule"}]), pod("web", "1"));
    assert_eq!(story(shed.clone(), job.clone(), &[]), json!([30, null]));
    assert_eq!(story(shed, job.clone(), &["--max-wait-for-room", "0s"]), json!([null, null]));
    let let_in = job.with_spec(json!({"tolerations": [{"key": "joiner.sh/hold", "value": "a-uid"}]}));
    assert_eq!(story(json!([]), let_in, &[]), json!([null, true]));
}
