//! Stands in for the kubelet of simulated nodes: they turn Ready and stay so, their pods run, and deleted pods go.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{ApiResource, DeleteParams, Patch, PatchParams, Preconditions};
use kube::{Api, Client};
use serde_json::{Value, json};

use super::{CLASS_LABEL, FAKE_NODE};
use crate::api::Raw;
use crate::api::builtin::{NodeRecord, PodRecord};
use crate::api::custom::conditions::whole_seconds;

const LEASE_NAMESPACE: &str = "kube-node-lease";
const LEASE_SECONDS: u64 = 40;

#[derive(Clone)]
pub struct Kubelet {
    client: Client,
}

fn holding(kind: &str, reason: &str) -> Value {
    json!({"type": kind, "status": "True", "reason": reason, "message": "", "lastTransitionTime": whole_seconds(Timestamp::now())})
}

impl Kubelet {
    /// How often [`renew_lease`](Self::renew_lease) must be called for each node.
    pub const HEARTBEAT: Duration = Duration::from_secs(LEASE_SECONDS / 4);

    pub fn new(client: Client) -> Self {
        Self { client }
    }

    pub fn serves(node: &NodeRecord) -> bool {
        node.annotations.get(FAKE_NODE.0) == Some(FAKE_NODE.1) && node.labels.contains(CLASS_LABEL)
    }

    fn api<K: kube::Resource<DynamicType = ()>>(&self, namespace: &str) -> Api<Raw> {
        let resource = ApiResource::erase::<K>(&());
        match namespace {
            "" => Api::all_with(self.client.clone(), &resource),
            _ => Api::namespaced_with(self.client.clone(), namespace, &resource),
        }
    }

    pub async fn report_ready(&self, node: &NodeRecord) -> kube::Result<Raw> {
        let mut ready = holding("Ready", "KubeletReady");
        ready["lastHeartbeatTime"] = ready["lastTransitionTime"].clone();
        let patch = json!({"status": {"phase": "Running", "conditions": [ready]}});
        self.api::<Node>("").patch_status(&node.name, &PatchParams::default(), &Patch::Strategic(patch)).await
    }

    pub async fn renew_lease(&self, node: &NodeRecord) -> kube::Result<()> {
        let lease = json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {"name": node.name, "ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": node.name, "uid": node.uid}]},
            "spec": {"holderIdentity": node.name, "leaseDurationSeconds": LEASE_SECONDS, "renewTime": format!("{:.6}", Timestamp::now())},
        });
        let params = PatchParams::apply("joiner-kwok").force();
        self.api::<Lease>(LEASE_NAMESPACE).patch(&node.name, &params, &Patch::Apply(lease)).await.map(drop)
    }

    pub async fn run_pod(&self, pod: &PodRecord) -> kube::Result<Raw> {
        let conditions = ["Initialized", "ContainersReady", "Ready"].map(|kind| holding(kind, ""));
        let started = pod.started.unwrap_or_else(|| whole_seconds(Timestamp::now()));
        let patch = json!({
            "metadata": {"resourceVersion": pod.resource_version},
            "status": {"phase": "Running", "startTime": started, "conditions": conditions},
        });
        self.api::<Pod>(&pod.key().namespace)
            .patch_status(&pod.key().name, &PatchParams::default(), &Patch::Strategic(patch))
            .await
    }

    pub async fn remove_pod(&self, pod: &PodRecord) -> kube::Result<()> {
        let preconditions = Preconditions { uid: Some(pod.uid.to_string()), resource_version: None };
        let params = DeleteParams::default().grace_period(0).preconditions(preconditions);
        self.api::<Pod>(&pod.key().namespace).delete(&pod.key().name, &params).await.map(drop)
    }
}
