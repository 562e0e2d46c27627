//! What keeps a node from being disrupted.

use std::sync::Arc;

use jiff::Timestamp;

use crate::api::builtin::{NodeRecord, PodDisruptionBudget, PodRecord};
use crate::api::custom::NodeClaim;
use crate::api::{Invalid, names};
use crate::capacity::PoolProblem;
use crate::decide::decider::Decider;
use crate::decide::drain;
use crate::decide::surge;
use crate::model::{Name, ObjectKey, Reason};
use crate::state::{Field, State};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Blocker {
    #[error("the Node has {}", names::DO_NOT_DISRUPT)]
    ProtectedNode,
    #[error("pod {0} has {key}", key = names::DO_NOT_DISRUPT)]
    ProtectedPod(ObjectKey),
    #[error("pod {0} has {key} until {1}", key = names::DO_NOT_DISRUPT)]
    ProtectedUntil(ObjectKey, Timestamp),
    #[error("the Node has {}", names::SCALE_DOWN_DISABLED)]
    ScaleDownDisabled,
    #[error("pod {0} is kept by {key}", key = names::SAFE_TO_EVICT)]
    UnsafeToEvict(ObjectKey),
    #[error("the PodDisruptionBudget {budget} does not let pod {pod} go")]
    PodDisruptionBudget { budget: Name, pod: ObjectKey },
    #[error("several PodDisruptionBudgets cover pod {0}, so it cannot be evicted")]
    SeveralBudgets(ObjectKey),
    #[error("pod {0} has resource claims, which count only with --ignore-dra-requests=false")]
    ResourceClaims(ObjectKey),
    #[error("pod {0} is part of a running gang, the {1}")]
    Gang(ObjectKey, String),
    #[error("its providerID belongs to several Nodes or NodeClaims")]
    Duplicate,
    #[error("its NodePool cannot launch nodes: {0}")]
    Pool(Arc<PoolProblem>),
    #[error("its NodePool's {0}")]
    Settings(Invalid),
    #[error("its static NodePool cannot launch a replacement: {0}")]
    NoReplacement(String),
    #[error("its static NodePool lacks a replica, which comes first")]
    ReplicaMissing,
    #[error("pod {0} waits for room in its NodePool, and might take the place that it frees")]
    PodWaits(ObjectKey),
    #[error("{0}")]
    Provider(String),
    #[error("its last move was undone, since {0}")]
    Undone(String),
    #[error("a successor of a pod like {0} found no room when one was last moved, so none is moved until {1:.0}")]
    WorkloadBackedOff(ObjectKey, Timestamp),
    #[error("a rollout or the end of its Job is about to remove pod {0}")]
    AboutToEnd(ObjectKey),
    #[error("its replacement cannot be launched, since {0}")]
    Policy(String),
    #[error("a commitment may pay for it, and none is known, since {0}")]
    CommitmentsUnknown(String),
}

impl Blocker {
    /// The reason of the condition `DisruptionBlocked`.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::ProtectedNode
            | Self::ProtectedPod(_)
            | Self::ProtectedUntil(..)
            | Self::ScaleDownDisabled
            | Self::UnsafeToEvict(_) => "DoNotDisrupt",
            Self::PodDisruptionBudget { .. } | Self::SeveralBudgets(_) => "PodDisruptionBudget",
            Self::ResourceClaims(_) => "ResourceClaims",
            Self::Gang(..) => "Gang",
            Self::Duplicate => "DuplicateProviderID",
            Self::Pool(_) | Self::Settings(_) => "NodePool",
            Self::NoReplacement(_) | Self::Policy(_) => "NoReplacement",
            Self::ReplicaMissing => "ReplicaMissing",
            Self::PodWaits(_) => "PodWaits",
            Self::Provider(_) => "MachineNotRemovable",
            Self::CommitmentsUnknown(_) => "CommitmentsUnknown",
            Self::Undone(_) => "MoveUndone",
            Self::WorkloadBackedOff(..) => "WorkloadBackedOff",
            Self::AboutToEnd(_) => "PodAboutToEnd",
        }
    }

    /// Whether a pod's protection is what blocks.
    pub fn is_of_pod(&self) -> bool {
        matches!(
            self,
            Self::ProtectedPod(_)
                | Self::ProtectedUntil(..)
                | Self::PodDisruptionBudget { .. }
                | Self::SeveralBudgets(_)
                | Self::Gang(..)
        )
    }
}

/// With a `terminationGracePeriod`, the owner of the claim has bounded how long its pods can hold up drift.
pub fn overrides_pods(claim: &NodeClaim, reason: Reason) -> bool {
    reason == Reason::Drifted && claim.spec.termination_grace_period.is_some()
}

/// What keeps one pod from being evicted now.
pub fn of_pod(state: &State, pod: &PodRecord, now: Timestamp) -> Option<Blocker> {
    if pod.is_finished() || pod.deleted_by.is_some() {
        return None;
    }
    let key = || pod.key().clone();
    match drain::protected_until(pod).filter(|until| now < *until) {
        Some(until) if until == Timestamp::MAX => return Some(Blocker::ProtectedPod(key())),
        Some(until) => return Some(Blocker::ProtectedUntil(key(), until)),
        None => {}
    }
    if !PodDisruptionBudget::applies_to(pod) || (pod.is_node_bound() && drain::stays(pod, now)) {
        return None;
    }
    let will_surge = || pod.surge.is_some() || surge::eligibility(state, pod).is_some_and(|verdict| verdict.is_ok());
    match state.budgets_of(&pod.pod).as_slice() {
        [] => None,
        [budget] if budget.allows(pod) || (will_surge() && !drain::stays(pod, now)) => None,
        [budget] => Some(Blocker::PodDisruptionBudget { budget: budget.key.name.clone(), pod: key() }),
        _ => Some(Blocker::SeveralBudgets(key())),
    }
}

/// The gang that would lose a part if the pod were evicted.
fn gang_of(state: &State, pod: &PodRecord) -> Option<String> {
    if pod.links.is_none() || !pod.is_movable() {
        return None;
    }
    let group =
        pod.group().filter(|group| state.pod_group(group).is_some_and(|object| object.min_count(&group.part) > 1));
    let request = pod.request().filter(|key| state.pods.count_by(&Field::Request(key.clone())) > 1);
    group.map(ToString::to_string).or(request.map(|key| format!("ProvisioningRequest {key}")))
}

/// The node's blockers, first those that nothing overrides.
pub fn of_node<'a>(
    Decider { state, policies, now, .. }: Decider<'a>,
    node: &NodeRecord,
    pods: &'a [Arc<PodRecord>],
) -> impl Iterator<Item = Blocker> + 'a {
    let unknown = pods.iter().filter(move |pod| pod.has_resource_claims() && !policies.devices && pod.is_movable());
    // No drain waits for Cluster Autoscaler's annotations, so a grace period would not protect such a pod at all.
    let unsafe_to_evict = pods.iter().filter(|pod| pod.is_unsafe_to_evict && pod.is_movable());
    let is_disabled = node.annotations.get(names::SCALE_DOWN_DISABLED) == Some("true");
    (node.is_protected().then_some(Blocker::ProtectedNode).into_iter())
        .chain(is_disabled.then_some(Blocker::ScaleDownDisabled))
        .chain(unsafe_to_evict.map(|pod| Blocker::UnsafeToEvict(pod.key().clone())))
        .chain(unknown.map(|pod| Blocker::ResourceClaims(pod.key().clone())))
        .chain(pods.iter().filter_map(|pod| Some(Blocker::Gang(pod.key().clone(), gang_of(state, pod)?))))
        .chain(pods.iter().filter_map(move |pod| of_pod(state, pod, now)))
}

/// What blocks the node of a claim that is to go for a reason.
pub fn of_source<'a>(
    decider: Decider<'a>,
    (claim, reason): (&NodeClaim, Reason),
    node: &NodeRecord,
    pods: &'a [Arc<PodRecord>],
) -> impl Iterator<Item = Blocker> {
    let is_forceful = overrides_pods(claim, reason);
    of_node(decider, node, pods).filter(move |blocker| !(is_forceful && blocker.is_of_pod()))
}
