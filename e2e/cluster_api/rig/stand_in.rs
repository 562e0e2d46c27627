//! Behaves like Cluster API's manager where Joiner can tell: who is made, who goes first, and how a rollout proceeds.

use itertools::Itertools;

use super::{DELETE_MACHINE, all, has_annotation};
use crate::harness::*;

const REVISION: &str = "machinedeployment.clusters.x-k8s.io/revision";
const FINALIZER: &str = "machine.cluster.x-k8s.io";

type Done = Result<(), kube::Error>;

fn is_owned_by(object: &Value, owner: &Value) -> bool {
    items(&object["metadata"]["ownerReferences"]).iter().any(|each| each["uid"] == owner["metadata"]["uid"])
}

fn child(kind: &str, owner: &Value) -> Value {
    let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name(owner), "uid": owner["metadata"]["uid"], "controller": true});
    let name = format!("{}/{}-{:05x}", namespace(owner), name(owner), rand::random_range(0..1 << 20));
    object(kind, &name).with(json!({"metadata": {"ownerReferences": [reference]}}))
}

fn replicas(scalable: &Value) -> usize {
    scalable["spec"]["replicas"].as_u64().unwrap_or(0) as usize
}

fn set_status(api: &Api, object: &Value, status: Value) -> Done {
    if object["status"].clone().with(status.clone()) != object["status"] {
        api.call("PATCH", &(path_of(object) + "/status"), &json!({"status": status}))?;
    }
    Ok(())
}

pub fn round(workload: &Api, api: &Api) -> Done {
    let paused = all(api, "Cluster")?.into_iter().filter(|cluster| cluster["spec"]["paused"] == true).collect_vec();
    let is_active = |each: &&Value| {
        !has_annotation(each, "cluster.x-k8s.io/paused")
            && paused.iter().all(|cluster| each["spec"]["clusterName"] != name(cluster))
    };
    let (deployments, sets, machines) = (all(api, "MachineDeployment")?, all(api, "MachineSet")?, all(api, "Machine")?);
    let of = |set: &Value| machines.iter().filter(|machine| is_owned_by(machine, set)).collect_vec();
    for deployment in deployments.iter().filter(is_active) {
        let own = sets.iter().filter(|set| is_owned_by(set, deployment)).map(|set| (set, of(set))).collect_vec();
        roll(api, deployment, &own)?;
    }
    sets.iter().filter(is_active).try_for_each(|set| scale(api, set, of(set)))?;
    let (hosts, nodes) = (all(api, "TestMachine")?, all(workload, "Node")?);
    machines.iter().filter(is_active).try_for_each(|machine| tend(api, machine, &hosts, &nodes))
}

/// One Machine more than the replicas is allowed, and none fewer.
fn roll(api: &Api, deployment: &Value, sets: &[(&Value, Vec<&Value>)]) -> Done {
    let resize = |set: &Value, count: usize| match replicas(set) == count {
        true => Ok(()),
        false => api.call("PATCH", &path_of(set), &json!({"spec": {"replicas": count}})).map(drop),
    };
    let (new, old): (Vec<_>, Vec<_>) =
        sets.iter().partition(|(set, _)| set["spec"]["template"] == deployment["spec"]["template"]);
    let Some((new, machines)) = new.first() else {
        let spec = json!({"replicas": 0, "clusterName": deployment["spec"]["clusterName"], "template": deployment["spec"]["template"]});
        let set = child("MachineSet", deployment)
            .with(json!({"spec": spec}))
            .with(annotated(REVISION, &(sets.len() + 1).to_string()));
        return api.try_create(&set).map(drop);
    };
    let (wanted, outdated) = (replicas(deployment), old.iter().map(|(set, _)| replicas(set)).sum::<usize>());
    resize(new, wanted.min((wanted + 1).saturating_sub(outdated)))?;
    let available = machines.iter().filter(|machine| machine["status"]["nodeRef"].is_object()).count();
    if available + outdated > wanted
        && let Some((set, _)) = old.iter().find(|(set, _)| replicas(set) > 0)
    {
        resize(set, replicas(set) - 1)?;
    }
    set_status(api, deployment, json!({"observedGeneration": deployment["metadata"]["generation"]}))
}

/// Machines that are being deleted still count.
fn scale(api: &Api, set: &Value, mut machines: Vec<&Value>) -> Done {
    let creations = if has_annotation(set, "cluster.x-k8s.io/disable-machine-create") { 0 } else { replicas(set) };
    for _ in machines.len()..creations {
        let machine = child("Machine", set)
            .with(json!({"metadata": {"finalizers": [FINALIZER]}, "spec": set["spec"]["template"]["spec"]}));
        let template = text(&machine["spec"]["infrastructureRef"]["name"]);
        let spec = api.call("GET", &path_of(&object("TestMachineTemplate", template)), &Value::Null)?["spec"]["template"]["spec"].take();
        api.try_create(
            &object("TestMachine", name(&machine))
                .with(json!({"spec": spec}))
                .with(annotated("cluster.x-k8s.io/cloned-from-name", template)),
        )?;
        api.try_create(
            &machine.clone().with_spec(json!({"infrastructureRef": {"kind": "TestMachine", "name": name(&machine)}})),
        )?;
    }
    machines.sort_by_key(|each| {
        (!is_deleting(each), !has_annotation(each, DELETE_MACHINE), each["status"]["nodeRef"].is_object(), name(each))
    });
    for surplus in machines.iter().take(machines.len().saturating_sub(replicas(set))).filter(|each| !is_deleting(each))
    {
        api.call("DELETE", &path_of(surplus), &Value::Null)?;
    }
    set_status(api, set, json!({"observedGeneration": set["metadata"]["generation"], "replicas": machines.len()}))
}

fn tend(api: &Api, machine: &Value, hosts: &[Value], nodes: &[Value]) -> Done {
    let patch = |patch: Value| api.call("PATCH", &path_of(machine), &patch).map(drop);
    match hosts.iter().find(|host| name(host) == name(machine)) {
        None if is_deleting(machine) => patch(json!({"metadata": {"finalizers": null}})),
        Some(host) if is_deleting(machine) => api.call("DELETE", &path_of(host), &Value::Null).map(drop),
        Some(host) if host["status"].is_object() && machine["spec"]["providerID"].is_null() => {
            patch(json!({"spec": {"providerID": host["spec"]["providerID"]}}))
        }
        _ => match nodes.iter().find(|node| node["spec"]["providerID"] == text(&machine["spec"]["providerID"])) {
            Some(node) => set_status(api, machine, json!({"nodeRef": {"name": name(node)}})),
            None => Ok(()),
        },
    }
}
