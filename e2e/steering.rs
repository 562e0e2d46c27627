//! The scheduler follows the plan, and pods run even where it cannot be made to.

use rustix::process::Signal;

use crate::harness::*;

const HOLD: &str = "joiner.sh/hold";
const NOMINATIONS: &str = "joiner_nominations_total{event=\"made\"}";
const TOLERATIONS: &str = "joiner_nominations_total{event=\"tolerated\"}";
const OPENED: &str = "opened nodes";

/// Twelve small nodes hold these exactly, and only with one pod of each app on each.
fn tight_batch(cluster: &Cluster, rules: fn(&str) -> Value) {
    let apps = [("tiny", "300m"), ("mid", "600m"), ("big", "1100m")];
    cluster.create_all([
        &class(),
        &pool("default").with_spec(json!({"requirements": [one_of(INSTANCE_TYPE, &["small"])]})),
    ]);
    cluster.create_all(&apps.map(|(app, cpu)| deployment(app, 12, cpu).with_spec(rules(app))));
    cluster.until_refused(36);
}

fn over_zones(app: &str) -> Value {
    spreading(spread(app, ZONE))
}

fn until_all_run(cluster: &Cluster) {
    ["big", "mid", "tiny"].into_iter().for_each(|app| drop(cluster.until_running(app, 12)));
}

#[test]
fn a_plan_with_no_slack_is_placed_as_planned() {
    let mut cluster = Cluster::own();
    tight_batch(&cluster, |_| json!({}));
    // A scheduler that runs while the nodes open can overtake one of them, so only this way is the outcome exact.
    cluster.scheduler = None;
    let joiner = cluster.joiner(&[]);
    wait_until("the nominations", || joiner.find_metric(NOMINATIONS) == Some(36.0));
    wait_until("the nodes to open", || cluster.list("Node").iter().all(|node| node["spec"]["taints"].is_null()));
    joiner.until_logged(OPENED);
    let places = |field: &str| cluster.list("Pod").iter().map(|pod| pod.pointer(field).cloned()).collect::<Vec<_>>();
    let nominated = places("/status/nominatedNodeName");
    assert!(places("/spec/nodeName").iter().all(Option::is_none));

    cluster.start_scheduler();
    until_all_run(&cluster);
    assert_eq!(
        cluster.list("Pod").iter().map(|pod| pod.pointer("/spec/nodeName").cloned()).collect::<Vec<_>>(),
        nominated
    );
    assert_eq!(cluster.fleet(), ["small"; 12]);
}

#[test]
fn a_running_scheduler_follows_a_plan_with_zone_spread() {
    let cluster = Cluster::start();
    tight_batch(&cluster, over_zones);
    let joiner = cluster.joiner(&[]);
    until_all_run(&cluster);
    wait_until("the holds to be lifted", || !cluster.list("Node").iter().any(|node| has_taint(node, HOLD)));
    let followed = joiner.metric("joiner_nominations_total{event=\"followed\"}");
    println!("{followed} of 36 pods are where they were nominated, on {} nodes", cluster.fleet().len());
    assert!(followed >= 12.0);
}

#[test]
fn large_spreads_land_as_planned() {
    let cluster = Cluster::start();
    // Six nodes hold these exactly, and only with two pods of each app on each.
    let apps = [("tiny", "300m"), ("mid", "500m"), ("big", "1150m")];
    let medium = pool("default").with_spec(json!({"requirements": [one_of(INSTANCE_TYPE, &["medium"])]}));
    cluster.create_all([&class(), &medium, &workload("DaemonSet", "agent", "100m")]);
    cluster.create_all(&apps.map(|(app, cpu)| deployment(app, 12, cpu).with_spec(over_zones(app))));
    cluster.until_refused(36);
    let joiner = cluster.joiner(&[]);
    until_all_run(&cluster);
    cluster.until_running("agent", 6);
    wait_until("the holds to be lifted", || !cluster.list("Node").iter().any(|node| has_taint(node, HOLD)));
    assert_eq!(cluster.fleet(), ["medium"; 6]);
    assert!(joiner.metric(TOLERATIONS) >= 24.0);
}

#[test]
fn daemons_of_default_priority_are_bound_before_a_crowd_can_take_their_room() {
    let cluster = Cluster::start();
    let one_node = pool("default")
        .with(json!({"spec": {"limits": {"nodes": 1}}}))
        .with_spec(json!({"requirements": [one_of(INSTANCE_TYPE, &["small"])]}));
    let daemons = [("tolerant", tolerating_all()), ("plain", json!({}))];
    cluster.create_all(&daemons.map(|(name, spec)| workload("DaemonSet", name, "500m").with_spec(spec)));
    cluster.create_all([&class(), &one_node, &deployment("web", 6, "500m")]);
    cluster.until_refused(6);
    let recorder = Recorder::start(&cluster);
    let _joiner = cluster.joiner(&[]);
    for (app, count) in [("web", 2), ("tolerant", 1), ("plain", 1)] {
        cluster.until_running(app, count);
    }
    let bound = |moment: &Moment, app: &str| {
        moment.all("Pod").any(|pod| label(pod, "app") == app && pod["spec"]["nodeName"].is_string())
    };
    assert!(!recorder.ever(&cluster, |now| bound(now, "web") && !(bound(now, "tolerant") && bound(now, "plain"))));
    let [node] = &cluster.list("Node")[..] else { panic!("there is not one node") };
    assert!(node["spec"]["taints"].is_null() && node["spec"]["unschedulable"].is_null(), "{node}");
}

#[test]
fn without_steering_every_pod_still_runs() {
    let cluster = Cluster::start();
    tight_batch(&cluster, over_zones);
    let joiner = cluster.joiner(&["--disable-steering"]);
    until_all_run(&cluster);
    assert!(joiner.logged(OPENED).is_empty());
    assert_eq!(joiner.find_metric(NOMINATIONS), None);
    assert!(cluster.list("Pod").iter().all(|pod| pod["status"]["nominatedNodeName"].is_null()));
}

#[test]
fn a_refused_nomination_does_not_keep_a_node_shut() {
    let cluster = Cluster::start();
    cluster.allow_status_writes("", "pods", false);
    // A pod is nominated only if it has a rival or a choice.
    let web = pod("web", "2");
    cluster.create_all([&class(), &pool("default"), &web, &pod("rival", "1")]);
    cluster.until_refused(2);
    let _joiner = cluster.joiner(&[]);
    cluster.until_event("web", "FailedNomination", "forbidden");
    cluster.until(&web, "bound", |pod| pod["spec"]["nodeName"].is_string());
}

#[test]
fn while_a_rival_waits_pods_that_have_no_nomination_are_let_onto_their_nodes() {
    let mut cluster = Cluster::own();
    tight_batch(&cluster, |_| json!({}));
    cluster.create(&pod("rival", "64"));
    cluster.until_refused(37);
    cluster.scheduler = None;
    // When a scheduler clears a nomination cannot be chosen, so here none is ever made.
    cluster.allow_status_writes("", "pods", false);
    let joiner = cluster.joiner(&[]);
    wait_until("the tolerations", || joiner.find_metric(TOLERATIONS) == Some(36.0));
    wait_until("the nodes to open", || cluster.list("Node").iter().all(|node| node["spec"]["taints"].is_null()));
    let (nodes, pods) = (cluster.list("Node"), cluster.list("Pod"));
    assert_eq!(nodes.len(), 12);
    for node in &nodes {
        let is_let_in =
            |pod: &&Value| items(&pod["spec"]["tolerations"]).iter().any(|own| own["value"] == node["metadata"]["uid"]);
        let mut apps: Vec<_> = pods.iter().filter(is_let_in).map(|pod| label(pod, "app")).collect();
        apps.sort_unstable();
        assert_eq!(apps, ["big", "mid", "tiny"]);
    }
}

#[test]
fn holds_are_lifted_on_shutdown_and_never_shut_out_a_daemon_that_starts_the_node() {
    let cluster = Cluster::start();
    let mut joiner = cluster.joiner(&[]);
    let pools = ["plain", "networked"].map(|name| pool(name).with_spec(json!({"startupTaints": [taint("starting")]})));
    let tolerations = ["starting", "node.kubernetes.io/not-ready"].map(|key| json!({"key": key, "operator": "Exists"}));
    let network = workload("DaemonSet", "network", "100m")
        .with_spec(json!({"nodeSelector": {NODE_POOL: "networked"}, "tolerations": tolerations}));
    let pods =
        pools.each_ref().map(|pool| pod(name(pool), "1").with_spec(json!({"nodeSelector": {NODE_POOL: name(pool)}})));
    cluster.create_all([&class(), &network].into_iter().chain(&pools).chain(&pods));
    let [plain, networked] = [("plain", "NodeHeld"), ("networked", "StartupTaintsExist")].map(|(pool, reason)| {
        let claim =
            wait_for("a claim", || cluster.list("NodeClaim").into_iter().find(|claim| label(claim, NODE_POOL) == pool));
        cluster.until_reason(&claim, "Initialized", reason);
        cluster.node_of(&claim)
    });
    assert!(has_taint(&plain, HOLD) && !has_taint(&networked, HOLD));
    cluster.until_running("network", 1);

    joiner.process.signal(Signal::TERM);
    assert!(joiner.process.wait().success());
    let plain = cluster.get(&plain);
    assert!(!has_taint(&plain, HOLD) && has_taint(&plain, "starting"));
}

#[test]
fn a_stale_nomination_does_not_keep_a_pod_from_getting_a_node() {
    let cluster = Cluster::start();
    let web = pod("web", "1");
    cluster.create_all([&class(), &pool("default"), &web]);
    cluster.until_refused(1);
    cluster.patch(&web, json!({"status": {"nominatedNodeName": "long-gone"}}));
    let _joiner = cluster.joiner(&[]);
    cluster.until_running("web", 1);
}

#[test]
fn own_nominations_that_block_each_other_are_withdrawn_and_others_are_left() {
    let cluster = Cluster::own();
    let (joiner, own) = (cluster.joiner(&[]), claim("own"));
    cluster.create_all([&class(), &own]);
    let node = cluster.node_of(&cluster.until(&own, "ready", |claim| is(claim, "Ready")));
    drop(joiner);

    let meek = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "meek"}, "value": 0, "preemptionPolicy": "Never"});
    cluster.call("POST", "/apis/scheduling.k8s.io/v1/priorityclasses", &meek).unwrap();
    cluster.patch(&node, json!({"spec": {"unschedulable": true}}));
    let pods = [("first", "2"), ("second", "2"), ("foreign", "64")].map(|(name, cpu)| {
        let pod = pod(name, cpu).with_spec(json!({"priorityClassName": "meek"}));
        wait_for("the class", || cluster.try_create(&pod).ok())
    });
    cluster.until_refused(3);
    for (pod, (manager, node)) in
        pods.iter().zip([("joiner", name(&node)), ("joiner", name(&node)), ("other", "elsewhere")])
    {
        let path = format!("{}/status?fieldManager={manager}", path_of(pod));
        cluster.call("PATCH", &path, &json!({"status": {"nominatedNodeName": node}})).unwrap();
    }
    cluster.patch(&node, json!({"spec": {"unschedulable": false}}));
    for pod in &pods[..2] {
        cluster
            .until(pod, "blocked", |pod| text(&condition(pod, "PodScheduled")["message"]).contains("Insufficient cpu"));
    }

    let joiner = cluster.joiner(&[]);
    wait_until("one of them to run", || cluster.list("Pod").iter().any(|pod| pod["status"]["phase"] == "Running"));
    assert!(joiner.metric("joiner_nominations_total{event=\"withdrawn\"}") >= 1.0);
    assert_eq!(joiner.find_metric("joiner_nominations_total{event=\"followed\"}"), None);
    assert_eq!(cluster.get(&pods[2])["status"]["nominatedNodeName"], "elsewhere");
}
