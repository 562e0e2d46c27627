//! A pod and where it is in its life.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::meta::{Meta, Object};
use super::pod_claims::{self, PodClaim};
use super::pod_group::GroupRef;
use super::pod_rules;
use super::pod_spec::{PodSpec, Toleration};
use super::requests::{self, PodStatus, ResourceField};
use crate::api::{Decode, Interner, Invalid, from_json, names};
use crate::model::{Name, ObjectKey, Pod, PodResources, Resources};

const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";
const DEFAULT_GRACE_SECONDS: i64 = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Pending,
    Running,
    Succeeded,
    Failed,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    DaemonSet,
    /// A static pod, which the kubelet runs by itself.
    Node,
    StatefulSet,
    Other,
    Nobody,
}

/// A pod's `pod-deletion-cost`, and who has set it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeletionCost {
    Unset,
    Own(i32),
    Foreign(i32),
    /// Somebody has changed or removed Joiner's value, and left Joiner's note of it.
    Overruled(i32),
}

impl DeletionCost {
    fn of(meta: &Meta) -> Self {
        let [value, own] = [names::DELETION_COST, names::OWN_DELETION_COST].map(|key| meta.annotations.get(key));
        let number = value.and_then(|text| text.parse().ok()).unwrap_or(0);
        match (value, own) {
            (None, None) => Self::Unset,
            (Some(_), None) => Self::Foreign(number),
            _ if value == own => Self::Own(number),
            _ => Self::Overruled(number),
        }
    }

    pub fn value(self) -> i32 {
        match self {
            Self::Unset => 0,
            Self::Own(value) | Self::Foreign(value) | Self::Overruled(value) => value,
        }
    }

    /// Whether the pod has an annotation of Joiner's.
    pub fn is_noted(self) -> bool {
        matches!(self, Self::Own(_) | Self::Overruled(_))
    }
}

/// The annotation of a pod that has left its ReplicaSet to wait for its successor.
/// This is a stored format: fields may be added, but none may change.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Surge {
    pub template_hash: Name,
    /// The API path of the ReplicaSet.
    pub replica_set: Name,
    pub deployment_uid: Name,
    pub deadline: Timestamp,
}

/// The objects beside its volumes on which a pod's place depends.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PodLinks {
    pub claims: Vec<PodClaim>,
    /// The claim that the scheduler has made for its extended resources.
    pub extended_claim: Option<Name>,
    /// What the scheduler said when it failed on a pod with claims.
    pub scheduler_error: Option<Name>,
    pub group: Option<GroupRef>,
    /// The ProvisioningRequest whose room it is to take.
    pub request: Option<Name>,
}

impl PodLinks {
    fn of(meta: &Meta, spec: &PodSpec, status: &PodStatus) -> Option<Box<Self>> {
        let claims = pod_claims::of(&spec.resource_claims, &status.resource_claim_statuses);
        let failure =
            status.condition("PodScheduled").filter(|own| own.reason == "SchedulerError" && !claims.is_empty());
        let links = Self {
            claims,
            extended_claim: status.extended_resource_claim_status.resource_claim_name.clone(),
            scheduler_error: failure.map(|condition| condition.message.as_str().into()),
            group: GroupRef::of(meta, spec),
            request: names::CONSUMES_REQUEST.iter().find_map(|key| meta.annotations.get(*key)).cloned(),
        };
        (links != Self::default()).then(|| links.into())
    }
}

#[derive(Clone, Debug)]
pub struct PodRecord {
    pub pod: Arc<Pod>,
    pub uid: Name,
    pub resource_version: Name,
    /// The parts of which the pod's requests are the total.
    pub requests: Arc<PodResources>,
    pub limits: Arc<Resources>,
    pub owner: Owner,
    /// The API path of the pod's owner, as metrics name it.
    pub owner_path: Name,
    pub node_name: Option<Name>,
    pub nominated_node: Option<Name>,
    /// Whether steering has given the pod a toleration for the hold of one node.
    pub is_let_in: bool,
    pub phase: Phase,
    pub is_ready: bool,
    /// What the scheduler said when it found no node.
    pub unschedulable: Option<Name>,
    pub is_gated: bool,
    /// Whether its containers are restarted even if they succeed.
    pub always_restarts: bool,
    /// Whether the scheduler is removing the pod to make room for another pod.
    pub is_preempted: bool,
    /// `None` for the many pods that have none.
    pub links: Option<Box<PodLinks>>,
    pub is_critical: bool,
    pub do_not_disrupt: Option<Name>,
    /// Whether the pod has asked Cluster Autoscaler not to remove its node.
    pub is_unsafe_to_evict: bool,
    /// What evicting the pod disturbs, which is 1 for an ordinary pod.
    pub disruption_cost: f32,
    pub deletion_cost: DeletionCost,
    pub surge: Option<Box<Surge>>,
    pub grace_period: Duration,
    pub created: Timestamp,
    pub started: Option<Timestamp>,
    /// When the grace period ends, if the pod is being deleted.
    pub deleted_by: Option<Timestamp>,
}

/// The scale is Karpenter's, so that annotations and priorities keep their effect.
fn disruption_cost(meta: &Meta, spec: &PodSpec) -> f32 {
    let deletion_cost = match DeletionCost::of(meta) {
        DeletionCost::Own(_) => 0,
        other => other.value(),
    };
    (1.0 + deletion_cost as f32 / 2_f32.powi(27) + spec.priority as f32 / 2_f32.powi(25)).clamp(0.0, 10.0)
}

impl PodRecord {
    /// `field` is the path of the spec, for errors.
    pub(super) fn new(
        meta: &Meta,
        spec: &PodSpec,
        status: &PodStatus,
        field: &str,
        interner: &Interner,
    ) -> Result<Self, Invalid> {
        let name = |text: &str| Some(text).filter(|text| !text.is_empty()).map(|text| interner.names.intern(text));
        let owner_ref = meta.controller().or(meta.owner_references.first());
        let owner = match owner_ref.map(|owner| (&*owner.api_version, &*owner.kind)) {
            Some(("v1", "Node")) => Owner::Node,
            _ if meta.annotations.contains_key(MIRROR_ANNOTATION) => Owner::Node,
            Some(("apps/v1", "DaemonSet")) => Owner::DaemonSet,
            Some(("apps/v1", "StatefulSet")) => Owner::StatefulSet,
            Some(_) => Owner::Other,
            None => Owner::Nobody,
        };
        let owner_path = owner_ref.map(|owner| {
            format!(
                "/apis/{}/namespaces/{}/{}s/{}",
                owner.api_version,
                meta.namespace,
                owner.kind.to_lowercase(),
                owner.name
            )
        });
        let requests = requests::of_pod(spec, status, ResourceField::Requests, field)?;
        let pod = Pod {
            key: ObjectKey::new(interner.names.intern(meta.namespace.clone()), meta.name.clone()),
            labels: interner.labels.intern(meta.model_labels()),
            requests: interner.resources.intern(requests.total()),
            rules: interner.rules.intern(pod_rules::of(meta, spec)),
            volumes: spec.model_volumes(meta, field)?.into(),
            priority: spec.priority,
            terminating: meta.deletion_timestamp.is_some(),
            daemon_set: if owner == Owner::DaemonSet { owner_ref.and_then(|owner| name(&owner.name)) } else { None },
            stand_in: None,
        };
        let scheduled = status.condition("PodScheduled").filter(|condition| condition.reason == "Unschedulable");
        let grace_seconds = spec.termination_grace_period_seconds.unwrap_or(DEFAULT_GRACE_SECONDS);
        Ok(Self {
            pod: Arc::new(pod),
            uid: meta.uid.clone().unwrap_or_default(),
            resource_version: meta.resource_version.clone().unwrap_or_default(),
            limits: interner.resources.intern(requests::of_pod(spec, status, ResourceField::Limits, field)?.total()),
            requests: interner.pod_resources.intern(requests),
            owner,
            owner_path: interner.names.intern(owner_path.unwrap_or_default()),
            node_name: name(&spec.node_name),
            nominated_node: name(&status.nominated_node_name),
            is_let_in: spec.tolerations.iter().any(Toleration::is_of_one_hold),
            phase: match status.phase.as_str() {
                "" | "Pending" => Phase::Pending,
                "Running" => Phase::Running,
                "Succeeded" => Phase::Succeeded,
                "Failed" => Phase::Failed,
                _ => Phase::Unknown,
            },
            is_ready: status.condition("Ready").is_some_and(|ready| ready.status == "True"),
            unschedulable: scheduled.map(|condition| interner.names.intern(condition.message.as_str())),
            is_preempted: status
                .condition("DisruptionTarget")
                .is_some_and(|target| target.status == "True" && target.reason == "PreemptionByScheduler"),
            always_restarts: !matches!(spec.restart_policy.as_str(), "Never" | "OnFailure"),
            is_gated: !spec.scheduling_gates.is_empty(),
            links: PodLinks::of(meta, spec, status),
            is_critical: matches!(
                spec.priority_class_name.as_str(),
                "system-cluster-critical" | "system-node-critical"
            ),
            do_not_disrupt: meta.annotations.get(names::DO_NOT_DISRUPT).and_then(|value| name(value)),
            is_unsafe_to_evict: (meta.annotations.get(names::SAFE_TO_EVICT))
                .is_some_and(|value| matches!(&**value, "false" | "on-completion")),
            disruption_cost: disruption_cost(meta, spec),
            deletion_cost: DeletionCost::of(meta),
            surge: meta.annotations.get(names::SURGE).and_then(|text| serde_json::from_str(text).ok()),
            grace_period: Duration::from_secs(grace_seconds.clamp(0, i32::MAX.into()) as u64),
            created: meta.creation_timestamp.unwrap_or_default(),
            started: status.start_time,
            deleted_by: meta.deletion_timestamp,
        })
    }

    /// Whether the pod waits, and the scheduler has tried it in vain.
    pub fn is_unschedulable(&self) -> bool {
        self.is_waiting() && self.unschedulable.is_some()
    }

    pub fn resource_claims(&self) -> &[PodClaim] {
        self.links.as_ref().map_or(&[], |links| &links.claims)
    }

    pub fn has_resource_claims(&self) -> bool {
        !self.resource_claims().is_empty()
    }

    pub fn group(&self) -> Option<&GroupRef> {
        self.links.as_ref()?.group.as_ref()
    }

    /// The ProvisioningRequest whose room it is to take.
    pub fn request(&self) -> Option<ObjectKey> {
        Some(self.sibling(self.links.as_ref()?.request.as_ref()?))
    }

    /// The key of an object in the pod's namespace.
    pub fn sibling(&self, name: &Name) -> ObjectKey {
        ObjectKey::new(self.key().namespace.clone(), name.clone())
    }

    pub fn key(&self) -> &ObjectKey {
        &self.pod.key
    }

    /// The resource and name of the pod's owner, such as `replicasets`, if it is a built-in kind.
    pub fn built_in_owner(&self) -> Option<(&str, &str)> {
        let (api_version, rest) = self.owner_path.split_once("/namespaces/")?;
        if api_version.contains('.') { None } else { rest.split_once('/')?.1.split_once('/') }
    }

    /// The Deployment that the pod belongs to, which its ReplicaSet is named after.
    pub fn deployment(&self) -> Option<ObjectKey> {
        let name = match self.built_in_owner()? {
            ("deployments", name) => name,
            ("replicasets", name) => {
                name.strip_suffix(self.pod.labels.get(names::POD_TEMPLATE_HASH)?)?.strip_suffix('-')?
            }
            _ => return None,
        };
        Some(ObjectKey::new(self.key().namespace.clone(), name))
    }

    /// The DaemonSet that the pod belongs to, until the pod has finished.
    pub fn daemon_set(&self) -> Option<ObjectKey> {
        let name = self.pod.daemon_set.as_ref()?;
        (!self.is_finished()).then(|| ObjectKey::new(self.key().namespace.clone(), name.clone()))
    }

    /// Whether the pod runs once and is then over, unlike a replica of a service.
    pub fn is_job(&self) -> bool {
        !self.always_restarts || self.owner == Owner::Nobody || matches!(self.built_in_owner(), Some(("jobs", _)))
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.phase, Phase::Succeeded | Phase::Failed)
    }

    /// Whether the pod belongs to its node, and so never needs another.
    pub fn is_node_bound(&self) -> bool {
        matches!(self.owner, Owner::DaemonSet | Owner::Node)
    }

    /// Whether the pod runs on a node, and would need another if that node went.
    pub fn is_movable(&self) -> bool {
        self.node_name.is_some() && !self.is_node_bound() && !self.is_finished() && self.deleted_by.is_none()
    }

    /// The node that this pod is meant for, if it is a daemon that the scheduler has found no room for.
    pub fn shut_out_of(&self) -> Option<&Name> {
        let is_stuck = self.owner == Owner::DaemonSet && self.node_name.is_none() && self.unschedulable.is_some();
        if is_stuck && self.nominated_node.is_none() {
            self.pod.rules.nodes.0.first()?.name.listed()?.first()
        } else {
            None
        }
    }

    /// Whether the pod has no node and could get one.
    pub fn is_waiting(&self) -> bool {
        self.node_name.is_none() && !self.is_node_bound() && !self.is_finished() && self.deleted_by.is_none()
    }
}

impl Decode for PodRecord {
    fn decode(json: &str, interner: &Interner) -> Result<Self, Invalid> {
        let Object { metadata, spec, status } = from_json(json)?;
        Self::new(&metadata, &spec, &status, "spec", interner)
    }
}
