//! Which groups are used, and what their nodes are expected to be.

use super::*;

fn capacity(key: &str, value: &str) -> Value {
    annotated(&format!("{CAPACITY}/{key}"), value)
}

#[test]
fn a_broken_group_is_named_and_the_others_are_predicted_from_templates_annotations_and_nodes() {
    let cluster = Cluster::own();
    let _rig = Rig::start(&cluster, &cluster);
    let unregistered = json!({"key": "karpenter.sh/unregistered", "effect": "NoExecute", "propagation": "Always"});
    let broken = [
        (capacity("cpu", "many"), "/cpu]"),
        (capacity("taints", "a=b:Sometimes"), "/taints]"),
        (capacity("labels", "no value"), "/labels]"),
        (capacity("memory", ""), "/memory]"),
        (json!({"spec": {"template": {"spec": {"taints": [unregistered]}}}}), "spec.template.spec.taints"),
        (annotated(PRICE, "-1"), "price-per-hour]"),
        (annotated(MIN_SIZE, "3").with(annotated(MAX_SIZE, "2")), "max-size]: 2 is below"),
    ];
    for (index, (patch, _)) in broken.iter().enumerate() {
        cluster.create(
            &bare_group("MachineDeployment", &format!("broken-{index}")).with(sized("2", "0.001")).with(patch.clone()),
        );
    }
    cluster.create(&bare_group("MachineDeployment", "no-template").with(sized("1", "9")));
    let aside = cluster.add_group("aside", "2", "0.001", json!({"metadata": {"labels": {OPT_IN: null}}}));

    let real_labels = json!({ZONE: "real-zone", INSTANCE_TYPE: "cloud.large", "example.com/disk": "fast"});
    let stated =
        cluster.create(&template("stated", "3").with(json!({"spec": {"template": {"spec": {"labels": real_labels}}}})));
    let status = json!({"capacity": {"cpu": "4", "memory": "8Gi", "example.com/odd": "lots"}, "nodeInfo": {"architecture": "arm64"}});
    cluster.patch(&stated, json!({"status": status}));
    let stated =
        cluster.create(&bare_group("MachineDeployment", "stated").with_spec(json!({"failureDomain": "domain-1"})));
    let special = capacity("gpu-type", GPU)
        .with(capacity("gpu-count", "1"))
        .with(capacity("taints", "gpu:NoSchedule"))
        .with(capacity("labels", "team=ml"));
    let special = cluster.add_group("special", "4", "0.01", special.with(annotated("joiner.sh/capacity-type", "spot")));

    let _joiner = cluster.joiner(&[]);
    cluster.create_all([&capi_class(), &capi_pool("default")]);
    let found = cluster.until_reason(&capi_class(), "GroupsFound", "GroupsFound");
    assert!(
        found.contains("stated at 0.1520 an hour (an estimate)")
            && found.contains("no-template")
            && !found.contains("aside"),
        "{found}"
    );
    let skipped = cluster.until_reason(&capi_class(), "CatalogComplete", "EntriesSkipped");
    for ((_, part), entry) in broken.iter().zip_eq(skipped.split("; ")) {
        assert!(entry.contains(part), "{entry}");
    }

    // The tainted group is cheaper, but not for a pod that does not tolerate it.
    cluster.create(&pod("plain", "2"));
    cluster.until_running("plain", 1);
    let (claim, node) = (cluster.list("NodeClaim").remove(0), cluster.list("Node").remove(0));
    assert_eq!(
        [GROUP, ZONE, "kubernetes.io/arch"].map(|key| label(&claim, key)),
        ["md.default.stated", "domain-1", "arm64"]
    );
    assert_eq!([ZONE, INSTANCE_TYPE].map(|key| label(&node, key)), ["real-zone", "cloud.large"]);
    assert!(has_annotation(&claim, "joiner.sh/price-is-estimate"));

    cluster.create(&pod("picky", "3").with_spec(json!({"nodeSelector": real_labels})));
    cluster.until_running("picky", 1);
    cluster.create(&pod("large", "4"));
    cluster.until_event("large", "FailedScheduling", "more than 3");
    let selector = json!({"team": "ml", CAPACITY_TYPE: "spot"});
    cluster.create(
        &pod("trainer", "1")
            .with_spec(requesting(json!({GPU: "1"})))
            .with_spec(tolerating_all())
            .with_spec(json!({"nodeSelector": selector})),
    );
    cluster.until(&special, "raised", |group| group["spec"]["replicas"] == 1);
    assert_eq!([cluster.replicas(&stated), cluster.replicas(&aside)], [2, 0]);
}

#[test]
fn with_several_clusters_only_the_one_that_is_named_is_touched() {
    let cluster = Cluster::own();
    let _rig = Rig::start(&cluster, &cluster);
    cluster.create(&cluster_object("other").with(json!({"spec": {"paused": true}})));
    let theirs = cluster.add_group("theirs", "2", "0.001", json!({"spec": {"clusterName": "other"}}));
    let ours = cluster.add_group("ours", "2", "0.1", json!({"spec": {"replicas": 1}}));
    let joiner = cluster.joiner(&[]);
    cluster.create_all([&capi_class(), &capi_pool("default"), &deployment("web", 2, "2")]);
    assert!(cluster.until_reason(&capi_class(), "GroupsFound", "ClusterAPIUnavailable").contains("several Clusters"));
    cluster.until_event("web", "FailedScheduling", "--cluster-api-cluster");

    drop(joiner);
    let _joiner = cluster.joiner(&["--cluster-api-cluster=default/work"]);
    cluster.until_running("web", 2);
    cluster.patch(&capi_pool("default"), consolidating(json!([])));
    cluster.until_agreed(&[(&ours, 2), (&theirs, 0)]);
}

#[test]
fn a_machine_whose_node_is_in_another_cluster_is_not_adopted() {
    let cluster = Cluster::own();
    let (_rig, joiner) = (Rig::start(&cluster, &cluster), cluster.joiner(&[]));
    cluster.add_group("elsewhere", "2", "0.1", json!({"spec": {"replicas": 1}}));
    wait_until("its providerID", || {
        cluster.list("Machine").iter().any(|machine| machine["spec"]["providerID"].is_string())
    });
    cluster.delete(&cluster.list("Node")[0]);
    cluster.add_group("here", "2", "0.1", json!({"spec": {"replicas": 1}}));
    cluster.create_all([&capi_class(), &capi_pool("default")]);
    wait_until("an adoption", || cluster.list("NodeClaim").iter().any(|claim| is(claim, "Initialized")));
    let adopted = joiner.logged("adopted a machine");
    assert!(adopted.len() == 1 && text(&adopted[0]["provider_id"]).contains("here"), "{adopted:?}");
}

/// No controller runs here: it is enough that the group is read and raised.
#[test]
fn the_older_version_of_the_api_is_used_where_it_is_the_only_one() {
    let cluster = Cluster::own();
    cluster.install("base/rbac-cluster-api.yaml");
    cluster.create_all(
        &["Cluster", "MachineDeployment", "MachineSet", "Machine"].map(|kind| loose_crd(kind, &["v1beta1"])),
    );
    cluster.create(&loose_crd("TestMachineTemplate", &["v1"]));
    let older = |path: String| path.replace("v1beta2", "v1beta1");
    let reference =
        json!({"infrastructureRef": {"apiGroup": null, "apiVersion": "infrastructure.cluster.x-k8s.io/v1"}});
    let group = bare_group("MachineDeployment", "small").with_spec(reference);
    for each in [cluster_object(CLUSTER), group.clone()] {
        let (path, body) = (
            older(collection(text(&each["kind"]), "default")),
            each.with(json!({"apiVersion": "cluster.x-k8s.io/v1beta1"})),
        );
        wait_until("the CRD", || cluster.call("POST", &path, &body).is_ok());
    }
    let small = wait_for("the CRD", || cluster.try_create(&template("small", "2")).ok());
    cluster.patch(&small, json!({"status": {"capacity": {"cpu": 2, "memory": "8Gi"}}}));

    let _joiner = cluster.joiner(&[]);
    cluster.create_all(&read_manifests(&in_project("config/cluster-api/sample.yaml")));
    cluster.create(&pod("web", "2"));
    wait_until("the group to grow", || {
        cluster.call("GET", &older(path_of(&group)), &Value::Null).unwrap()["spec"]["replicas"] == 1
    });
}

#[test]
fn the_commands_read_the_groups_and_a_snapshot_keeps_them() {
    let cluster = Cluster::own();
    let _rig = Rig::start(&cluster, &cluster);
    let _joiner = cluster.joiner(&[]);
    cluster.with_machines(3, annotated(MAX_SIZE, "4"));
    cluster.patch(&object("MachineDeployment", "small"), annotated(MIN_SIZE, "2"));
    let snapshot = cluster.ask(&[], &["snapshot"]);
    let ask = |objects: &[Value], command: &[&str]| {
        let arguments = [command, &["-f", "in.json", "-o", "json"]].concat();
        [
            cluster.command(objects, &arguments).json(),
            run(&[("in.json", &stream([&snapshot].into_iter().chain(objects)))], &arguments).json(),
        ]
    };
    for plan in ask(&[deployment("web", 5, "2")], &["plan"]).map(Plan) {
        assert_eq!(plan.types(), ["md.default.small"]);
        plan.assert_leaves(1, "over its max size of 4");
    }
    for savings in ask(&[], &["savings", "--consolidate-all"]) {
        assert_eq!((&savings["today"]["nodeCount"], &savings["withJoiner"]["nodeCount"]), (&json!(3), &json!(2)));
    }
}
