//! Stands in for the kubelet of simulated nodes: they turn Ready and stay so, their pods run, and deleted pods go.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{ApiResource, DeleteParams, Patch, PatchParams, Preconditions};
use kube::{Api, Client};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::nodes::{CLASS_LABEL, FAKE_NODE};
use crate::api::builtin::{NodeRecord, PodRecord};
use crate::api::custom::conditions::whole_seconds;
use crate::api::from_json;
use crate::api::{Raw, parse_duration};
use crate::model::{ObjectKey, after, between};
use crate::provider::factory::Handles;
use crate::runtime::Writer;
use crate::runtime::{Action, Instruments, Outcome, Queue, Task, WriteError, ignore_not_found, within_deadline};
use crate::state::{Field, State};

const LEASE_NAMESPACE: &str = "kube-node-lease";
const LEASE_SECONDS: u64 = 40;

const HEARTBEAT: Duration = Duration::from_secs(LEASE_SECONDS / 4);
/// On a pod: how long it takes to stop.
const STOP_DELAY: &str = "pod-delete.stage.kwok.x-k8s.io/delay";
/// The label of a pod that runs, but never turns Ready.
const UNHEALTHY: (&str, &str) = ("kwok.x-k8s.io/stage", "unhealthy");

pub struct Kubelet {
    client: Client,
    state: Arc<State>,
    nodes: Queue,
    pods: Queue,
    /// When each node's lease was last renewed.
    heartbeats: Mutex<HashMap<ObjectKey, Instant>>,
}

fn is_healthy(pod: &PodRecord) -> bool {
    pod.pod.labels.get(UNHEALTHY.0) != Some(UNHEALTHY.1)
}

fn needs_tending(pod: &PodRecord) -> bool {
    let is_as_wanted = if is_healthy(pod) { pod.is_ready } else { !pod.is_ready && pod.started.is_some() };
    pod.node_name.is_some() && (pod.deleted_by.is_some() || !(is_as_wanted || pod.is_finished()))
}

fn holding(kind: &str, reason: &str) -> Value {
    json!({"type": kind, "status": "True", "reason": reason, "message": "", "lastTransitionTime": whole_seconds(Timestamp::now())})
}

impl Kubelet {
    pub fn new(handles: &Handles) -> Self {
        let (nodes, pods, heartbeats) = Default::default();
        Self { client: handles.unthrottled.clone(), state: handles.state.clone(), nodes, pods, heartbeats }
    }

    pub fn start(&'static self, instruments: &'static Instruments) -> [Task; 2] {
        self.state.pods.on_change(|change| {
            if change.new.as_deref().is_some_and(needs_tending) {
                self.pods.add(change.key.clone());
            }
        });
        self.state.nodes.on_each(|change| {
            self.nodes.add(change.key.clone());
            if change.old.is_none() {
                self.pods.add_all(self.state.pods.keys_by(&Field::NodeName(change.key.name.clone())));
            }
        });
        [
            self.nodes.serve("kwok.node", 16, instruments, |key| self.tend_node(key)),
            self.pods.serve("kwok.pod", 32, instruments, |key| self.tend_pod(key)),
        ]
    }

    fn simulated(&self, name: &str) -> Option<Arc<NodeRecord>> {
        let node = self.state.nodes.named(name)?;
        (node.annotations.get(FAKE_NODE.0) == Some(FAKE_NODE.1) && node.labels.contains(CLASS_LABEL)).then_some(node)
    }

    async fn tend_node(&self, key: ObjectKey) -> Outcome {
        let Some(node) = self.simulated(&key.name) else {
            self.heartbeats.lock().remove(&key);
            return Ok(Action::AWAIT_CHANGE);
        };
        if !node.is_ready {
            self.state.nodes.note(&within_deadline(self.report_ready(&node)).await?).map_err(WriteError::from)?;
        }
        let since = self.heartbeats.lock().get(&key).map(Instant::elapsed);
        if let Some(wait) = since.and_then(|since| HEARTBEAT.checked_sub(since)) {
            return Ok(Action::requeue(wait));
        }
        within_deadline(self.renew_lease(&node)).await?;
        self.heartbeats.lock().insert(key, Instant::now());
        Ok(Action::requeue(HEARTBEAT))
    }

    async fn tend_pod(&self, key: ObjectKey) -> Outcome {
        let is_ours = |pod: &Arc<PodRecord>| pod.node_name.as_ref().is_some_and(|node| self.simulated(node).is_some());
        let Some(pod) = self.state.pods.get(&key).filter(|pod| needs_tending(pod)).filter(is_ours) else {
            return Ok(Action::AWAIT_CHANGE);
        };
        let Some(deleted_by) = pod.deleted_by else {
            self.state.pods.note(&within_deadline(self.run_pod(&pod)).await?).map_err(WriteError::from)?;
            return Ok(Action::AWAIT_CHANGE);
        };
        // The state keeps no annotations of pods.
        let raw = Writer::new(self.client.clone()).find(&self.state.pods, &key).await?;
        let object: Value = from_json(raw.json()).map_err(WriteError::from)?;
        let stopping =
            object["metadata"]["annotations"][STOP_DELAY].as_str().and_then(|text| parse_duration(text).ok());
        let asked = deleted_by.saturating_sub(pod.grace_period).unwrap_or(deleted_by);
        if let Some(end) = stopping.map(|span| after(asked, span).min(deleted_by)).filter(|end| Timestamp::now() < *end)
        {
            return Ok(Action::requeue(between(Timestamp::now(), end)));
        }
        ignore_not_found(within_deadline(self.remove_pod(&pod)).await)?;
        Ok(Action::AWAIT_CHANGE)
    }

    fn api<K: kube::Resource<DynamicType = ()>>(&self, namespace: &str) -> Api<Raw> {
        let resource = ApiResource::erase::<K>(&());
        match namespace {
            "" => Api::all_with(self.client.clone(), &resource),
            _ => Api::namespaced_with(self.client.clone(), namespace, &resource),
        }
    }

    async fn report_ready(&self, node: &NodeRecord) -> kube::Result<Raw> {
        let mut ready = holding("Ready", "KubeletReady");
        ready["lastHeartbeatTime"] = ready["lastTransitionTime"].clone();
        let patch = json!({"status": {"phase": "Running", "conditions": [ready]}});
        self.api::<Node>("").patch_status(&node.name, &PatchParams::default(), &Patch::Strategic(patch)).await
    }

    async fn renew_lease(&self, node: &NodeRecord) -> kube::Result<()> {
        let lease = json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {"name": node.name, "ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": node.name, "uid": node.uid}]},
            "spec": {"holderIdentity": node.name, "leaseDurationSeconds": LEASE_SECONDS, "renewTime": format!("{:.6}", Timestamp::now())},
        });
        let params = PatchParams::apply("joiner-kwok").force();
        self.api::<Lease>(LEASE_NAMESPACE).patch(&node.name, &params, &Patch::Apply(lease)).await.map(drop)
    }

    async fn run_pod(&self, pod: &PodRecord) -> kube::Result<Raw> {
        let mut conditions = ["Initialized", "ContainersReady", "Ready"].map(|kind| holding(kind, ""));
        if !is_healthy(pod) {
            conditions[1..].iter_mut().for_each(|condition| condition["status"] = "False".into());
        }
        let started = pod.started.unwrap_or_else(|| whole_seconds(Timestamp::now()));
        let patch = json!({
            "metadata": {"resourceVersion": pod.resource_version},
            "status": {"phase": "Running", "startTime": started, "conditions": conditions},
        });
        self.api::<Pod>(&pod.key().namespace)
            .patch_status(&pod.key().name, &PatchParams::default(), &Patch::Strategic(patch))
            .await
    }

    async fn remove_pod(&self, pod: &PodRecord) -> kube::Result<()> {
        let preconditions = Preconditions { uid: Some(pod.uid.to_string()), resource_version: None };
        let params = DeleteParams::default().grace_period(0).preconditions(preconditions);
        self.api::<Pod>(&pod.key().namespace).delete(&pod.key().name, &params).await.map(drop)
    }
}
