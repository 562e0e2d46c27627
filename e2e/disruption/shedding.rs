//! Nodes that run empty because pods come and go anyway.

use rustix::process::Signal;

use super::*;

const SHED: &str = "joiner.sh/shed";
const COST: &str = "controller.kubernetes.io/pod-deletion-cost";

fn has_cost(pod: &Value) -> bool {
    pod["metadata"]["annotations"][COST].is_string()
}

/// Keeps starting and ending a tiny pod.
fn churn(cluster: &Cluster) -> Loop {
    let (api, flicker) = (cluster.another_client(), cluster.create(&deployment("flicker", 0, "1m")));
    let mut turned = std::time::Instant::now();
    Loop::start(move || {
        let pods = api.pods_of("flicker");
        if turned.elapsed().as_secs() >= 2 && pods.iter().all(|pod| is(pod, "Ready")) {
            turned = std::time::Instant::now();
            api.call("PATCH", &path_of(&flicker), &json!({"spec": {"replicas": u8::from(pods.is_empty())}}))?;
        }
        Ok(())
    })
}

#[test]
fn churn_empties_the_nodes_that_the_fleet_can_do_without_and_no_mark_outlasts_joiner() {
    let cluster = Cluster::start();
    let mut joiner = cluster.joiner(&[]);
    let when_empty = disruption(json!({"consolidationPolicy": "WhenEmpty", "consolidateAfter": "0s"}));
    let filler = deployment("filler", 4, "3");
    cluster.create_all([&class(), &pool("default").with(only("medium")).with(when_empty), &filler]);
    cluster.until_running("filler", 4);
    let _churn = churn(&cluster);
    // Each node has room for one of these.
    let web = cluster.create(&deployment("web", 3, "600m"));
    cluster.until_running("web", 3);
    cluster.patch(&web, json!({"spec": {"replicas": 4}}));
    cluster.until_running("web", 4);
    cluster.delete(&filler);

    let shed = || cluster.list("Node").into_iter().filter(|node| has_taint(node, SHED)).collect::<Vec<_>>();
    wait_up_to(std::time::Duration::from_mins(5), "three nodes to be shed", || (shed().len() == 3).then_some(()));
    let is_shed = |pod: &Value| shed().iter().any(|node| pod["spec"]["nodeName"] == name(node));
    let marked = wait_for("deletion costs", || {
        Some(cluster.pods_of("web").into_iter().filter(has_cost).collect::<Vec<_>>()).filter(|pods| pods.len() == 3)
    });
    assert!(marked.iter().all(is_shed));
    let story = cluster.ask(&[], &["explain", "node", text(&marked[0]["spec"]["nodeName"])]);
    assert!(
        text(&story["shedding"][0]).contains(SHED) && text(&story["shedding"][1]).contains("1 of its pods"),
        "{story}"
    );
    assert!(text(&story["whyHere"]).contains("pods keep changing"), "{story}");
    assert!(cluster.ask(&[], &["explain", "pod", name(&marked[0])])["deletionCost"].as_i64().unwrap() < 0);

    // The scheduler would choose an emptier node for the second of these.
    cluster.create(&deployment("late", 3, "100m"));
    assert!(!cluster.until_running("late", 3).iter().any(is_shed));

    let kept = cluster.pods_of("web").into_iter().find(|pod| !has_cost(pod)).unwrap();
    cluster.patch(&web, json!({"spec": {"replicas": 3}}));
    wait_until("a node to go", || cluster.list("NodeClaim").len() == 3);
    cluster.assert_untouched(&kept);

    let recorder = Recorder::start(&cluster);
    cluster.create(&deployment("wide", 2, "3300m"));
    cluster.until_running("wide", 2);
    assert!(!recorder.ever(&cluster, |moment| moment.has_refused_pod() || moment.all("NodeClaim").count() > 3));

    cluster.delete(&deployment("wide", 2, "3300m"));
    wait_until("marks", || !shed().is_empty() && cluster.pods_of("web").iter().any(has_cost));
    joiner.process.signal(Signal::TERM);
    assert!(joiner.process.wait().success());
    assert!(cluster.list("Node").iter().all(|node| items(&node["spec"]["taints"]).is_empty()));
    assert!(
        cluster
            .pods_of("web")
            .iter()
            .all(|pod| pod["metadata"]["annotations"].as_object().is_none_or(|all| all.is_empty()))
    );
}

#[test]
fn a_job_waits_for_the_room_of_jobs_that_end_and_gets_a_node_if_none_comes() {
    let cluster = Cluster::start();
    let _joiner = cluster.joiner(&["--max-wait-for-room", "15s"]);
    let slow = class().with(json!({"spec": {"nodeRegistrationDelay": "15s"}}));
    let keeping = disruption(json!({"consolidationPolicy": "WhenEmpty", "consolidateAfter": "1h"}));
    let filler = deployment("filler", 2, "3500m");
    cluster.create_all([&slow, &pool("default").with(only("medium")).with(keeping), &filler]);
    cluster.until_running("filler", 2);
    let (api, mut count) = (cluster.another_client(), 0);
    let _jobs = Loop::start(move || {
        match &api.pods_of("short")[..] {
            [] => {
                count += 1;
                let job =
                    pod(&format!("short-{count}"), "400m").with(json!({"metadata": {"labels": {"app": "short"}}}));
                api.call("POST", &collection("Pod", "default"), &job)?;
            }
            [job] if is(job, "Ready") && seconds_since(&job["metadata"]["creationTimestamp"]) >= 2 => {
                api.call("DELETE", &path_of(job), &json!({"gracePeriodSeconds": 0}))?;
            }
            _ => {}
        }
        Ok(())
    });
    // A shed node shows that Joiner has seen the churn.
    cluster.patch(&filler, json!({"spec": {"replicas": 1}}));
    let is_one_shed = || cluster.list("Node").iter().any(|node| has_taint(node, SHED)).then_some(());
    wait_up_to(std::time::Duration::from_mins(5), "a node to be shed", is_one_shed);
    cluster.patch(&filler, json!({"spec": {"replicas": 2}}));
    cluster.until_running("filler", 2);

    // Each node has 500m left.
    let late = cluster.create(&pod("late", "550m"));
    cluster.until_event("late", "WaitingForRoom", "jobs that end");
    let node = cluster.until_running("late", 1)[0]["spec"]["nodeName"].clone();
    let claim = cluster.list("NodeClaim").into_iter().find(|claim| claim["status"]["nodeName"] == node).unwrap();
    let [created, bought] = [&late, &claim].map(|object| time_of(&object["metadata"]["creationTimestamp"]));
    assert!(bought.duration_since(created).as_secs() >= 15, "{created} {bought}");
}

#[test]
fn under_churn_a_slightly_dearer_type_is_launched_if_later_pods_can_use_the_rest_of_it() {
    let cluster = Cluster::start();
    let roomy = instance_type("roomy", 2, 0.103).with(json!({"resources": {"cpu": "2600m"}}));
    let _joiner =
        cluster.joiner_with(&json!([instance_type("tiny", 1, 0.09), instance_type("snug", 2, 0.1), roomy]), &[]);
    let keeping = disruption(json!({"consolidationPolicy": "WhenEmpty", "consolidateAfter": "1h"}));
    let filler = deployment("filler", 1, "1");
    cluster.create_all([&class(), &pool("default").with(keeping), &filler]);
    cluster.until_running("filler", 1);
    let type_for = |app: &str| {
        cluster.create(&deployment(app, 1, "2"));
        let node = cluster.until_running(app, 1)[0]["spec"]["nodeName"].clone();
        let node = cluster.list("Node").into_iter().find(|known| known["metadata"]["name"] == node).unwrap();
        text(&node["metadata"]["labels"]["node.kubernetes.io/instance-type"]).to_owned()
    };
    assert_eq!(type_for("calm"), "snug");

    cluster.create(&deployment("web", 40, "100m"));
    cluster.until_running("web", 40);
    cluster.delete(&filler);
    let _churn = churn(&cluster);
    // A shed node shows that Joiner has seen the churn.
    let is_one_shed = || cluster.list("Node").iter().any(|node| has_taint(node, SHED)).then_some(());
    wait_up_to(std::time::Duration::from_mins(5), "a node to be shed", is_one_shed);
    assert_eq!(type_for("busy"), "roomy");
}

fn time_of(stamp: &Value) -> jiff::Timestamp {
    text(stamp).parse().unwrap()
}

fn seconds_since(stamp: &Value) -> i64 {
    jiff::Timestamp::now().duration_since(time_of(stamp)).as_secs()
}
