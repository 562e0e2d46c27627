//! Which pods take room on a node, and which need one.

use std::collections::HashSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::requests::{self, RequestStage};
use super::resource_claims::ClaimResolver;
use super::successors::Successors;
use crate::api::builtin::{GroupRef, Owner, PodRecord};
use crate::decide::decider::Decider;
use crate::decide::drain;
use crate::model::{DeviceNeed, Name, Node, NodeStage, ObjectKey, PendingPod};

/// Which of the pods without a node are planned for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Demand {
    /// Those that the scheduler has tried and found no node for.
    Refused,
    /// Every waiting pod, whether the scheduler has tried it or not.
    Waiting,
}

/// Why nothing is planned for a pod that has no node.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Excuse {
    #[error("it has scheduling gates")]
    Gated,
    #[error("it is preempting pods on {0}")]
    Preempting(Name),
    #[error("it has resource claims (spec.resourceClaims), which count only with --ignore-dra-requests=false")]
    ResourceClaims,
    #[error("the scheduler fails on its claims, and would on a new node too: {0}")]
    SchedulerError(Name),
    #[error("it waits for the ProvisioningRequest {0}")]
    Request(Name),
}

impl Excuse {
    /// Whether the pod is meant to wait, and something else will end that.
    pub fn passes(&self) -> bool {
        matches!(self, Self::Gated | Self::Preempting(_) | Self::Request(_))
    }
}

#[derive(Default)]
pub struct Sorted {
    pub residents: Vec<Vec<Arc<PodRecord>>>,
    pub pending: Vec<Arc<PodRecord>>,
    pub excused: Vec<(Arc<PodRecord>, Excuse)>,
}

/// A pod that is on a node stands for its successor.
pub fn pending(record: &Arc<PodRecord>, successors: &mut Successors<'_>) -> PendingPod {
    let pod = if record.node_name.is_some() { successors.of(record) } else { record.pod.clone() };
    PendingPod { planned_for: record.nominated_node.clone(), ..pod.into() }
}

/// Puts bound pods on their nodes, and returns the others. Those that wait have their claims in their rules.
pub fn sort_pods(
    decider: Decider<'_>,
    claims: &mut ClaimResolver<'_>,
    pods: Vec<Arc<PodRecord>>,
    nodes: &mut [Node],
    demand: Demand,
) -> Sorted {
    let index: FxHashMap<Name, usize> = nodes.iter().enumerate().map(|(at, node)| (node.name.clone(), at)).collect();
    let mut has_victims = vec![false; nodes.len()];
    let mut sorted = Sorted { residents: vec![Vec::new(); nodes.len()], ..Sorted::default() };
    let mut unbound = Vec::new();

    for pod in pods.into_iter().filter(|pod| !pod.is_finished()) {
        let Some(name) = &pod.node_name else {
            unbound.push(pod);
            continue;
        };
        let Some(&at) = index.get(name) else { continue };
        has_victims[at] |= pod.is_preempted;
        if nodes[at].stage == NodeStage::Leaving && will_move(decider, &pod) {
            sorted.pending.push(pod);
        } else {
            nodes[at].pods.push(claims.resident(&pod));
            sorted.residents[at].push(pod);
        }
    }
    // A gang's scheduler may stop at the first member that finds no node.
    let refused_groups: HashSet<&GroupRef> =
        unbound.iter().filter(|pod| pod.is_unschedulable()).filter_map(|pod| pod.group()).collect();
    for pod in unbound.iter().filter(|pod| pod.is_waiting()).cloned() {
        // Without victims a nomination is only a hint, so that a stale one never keeps a pod from being planned.
        let preempting_at = pod.nominated_node.as_ref().and_then(|name| index.get(name)).filter(|at| has_victims[**at]);
        if pod.is_gated {
            sorted.excused.push((pod, Excuse::Gated));
        } else if let Some(&at) = preempting_at {
            nodes[at].pods.push(pod.pod.clone());
            sorted.excused.push((pod, Excuse::Preempting(nodes[at].name.clone())));
        } else {
            let resolved = claims.waiting(&pod);
            // The scheduler says nothing of a pod whose claim is missing.
            let is_stuck = resolved.rules.devices.iter().any(|claim| matches!(claim.need, DeviceNeed::Unusable(_)));
            let is_refused =
                pod.unschedulable.is_some() || pod.group().is_some_and(|group| refused_groups.contains(group));
            let excuse = if is_stuck { None } else { excuse(decider, &pod) };
            match excuse {
                Some(excuse @ Excuse::SchedulerError(_)) => sorted.excused.push((pod, excuse)),
                _ if demand == Demand::Refused && !is_refused && !is_stuck => {}
                Some(excuse) => sorted.excused.push((pod, excuse)),
                None if Arc::ptr_eq(&resolved, &pod.pod) => sorted.pending.push(pod),
                None => sorted.pending.push(Arc::new(PodRecord { pod: resolved, ..PodRecord::clone(&pod) })),
            }
        }
    }
    sorted
}

fn excuse(Decider { state, policies, now, .. }: Decider<'_>, pod: &PodRecord) -> Option<Excuse> {
    let links = pod.links.as_ref()?;
    if pod.has_resource_claims() && !policies.devices {
        return Some(Excuse::ResourceClaims);
    }
    let is_open = |key: &ObjectKey| {
        state
            .provisioning_requests
            .get(key)
            .is_some_and(|request| requests::stage(&request, now) == Some(RequestStage::Open))
    };
    links
        .scheduler_error
        .clone()
        .map(Excuse::SchedulerError)
        .or(pod.request().filter(is_open).map(|key| Excuse::Request(key.name)))
}

/// Whether a drain will evict the pod, and something will then make a successor.
fn will_move(Decider { state, policies, now, .. }: Decider<'_>, pod: &PodRecord) -> bool {
    let is_unknown = pod.has_resource_claims() && !policies.devices;
    if pod.is_node_bound() || pod.owner == Owner::Nobody || is_unknown || pod.surge.is_some() {
        return false;
    }
    // Other controllers make the successor as soon as the pod is terminating.
    if pod.deleted_by.is_some() {
        return pod.owner == Owner::StatefulSet;
    }
    let covering = state.budgets_of(&pod.pod);
    !drain::is_protected(pod, now) && covering.len() <= 1 && !covering.iter().any(|budget| budget.never_allows)
}
