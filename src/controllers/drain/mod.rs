//! Empties a Node: taints it, evicts its pods tier by tier, and waits for its volumes to detach.

mod eviction;
mod steps;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use itertools::Itertools;
use jiff::Timestamp;

use serde_json::json;

pub use self::eviction::{Attempt, remove};
use self::steps::Steps;
pub use self::steps::{has_invalid_protection, is_protected, protected_until, stays};
use super::Context;
use super::support::queue::{Again, Failure};
use super::support::writer::{WriteError, unless_gone};
use super::support::{after, between};
use crate::api::builtin::{NodeRecord, PodRecord};
use crate::api::custom::Taint;
use crate::api::names;
use crate::model::{ClaimState, Effect, Name, ObjectKey, PodVolume};
use crate::provider::{MachineRef, Provider};
use crate::state::Field;

/// Time for the scheduler to see the taint, and for binds that it began before to arrive.
pub const SETTLE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_secs(10);

const CONCURRENT_EVICTIONS: usize = 16;

#[derive(Debug)]
pub enum Wait {
    Pods(String),
    Volumes(String),
}

#[derive(Debug)]
pub enum Progress {
    Waiting(Wait, Again),
    Empty { volumes_detached: bool },
}

/// Takes the next steps for a Node whose removal began at `since`.
pub async fn empty(
    cx: &Context,
    provider: &dyn Provider,
    machine: &MachineRef,
    node: &NodeRecord,
    since: Timestamp,
    deadline: Option<Timestamp>,
) -> Result<Progress, Failure> {
    // No kubelet is left to stop the pods of a dead machine.
    if !node.is_ready && node.provider_id.is_some() && !cx.call(provider, "Get", provider.exists(machine)).await? {
        return Ok(Progress::Empty { volumes_detached: true });
    }
    let tainted = taint(cx, node).await?.unwrap_or(since);
    let now = Timestamp::now();
    let until_deadline =
        deadline.filter(|deadline| *deadline > now).map(|deadline| Again::after(between(now, deadline)));
    let poll = Again::after(POLL).or_sooner(until_deadline.unwrap_or_default());

    let pods = cx.state.pods.by(&Field::NodeName(node.name.clone()));
    if let Some(progress) = evict(cx, node, &pods, deadline, poll).await {
        return Ok(progress);
    }
    let settling = between(now, after(tainted, SETTLE));
    if !settling.is_zero() {
        return Ok(Progress::Waiting(Wait::Pods("waiting for binds in flight".into()), Again::after(settling)));
    }
    let attached = attached_volumes(cx, node, &pods, now);
    if !attached.is_empty() && deadline.is_none_or(|deadline| deadline > now) {
        let message = format!("volumes are still attached: {}", attached.iter().join(", "));
        cx.events.normal(node, "AwaitingVolumeDetachment", &message);
        return Ok(Progress::Waiting(Wait::Volumes(message), poll));
    }
    let fresh = cx.writer.pods_afresh(&cx.state.pods, &node.name).await?;
    Ok(evict(cx, node, &fresh, deadline, poll)
        .await
        .unwrap_or(Progress::Empty { volumes_detached: attached.is_empty() }))
}

/// Removes Joiner's finalizer from a Node, and the Node with it.
pub async fn release(cx: &Context, name: &str) -> Result<(), WriteError> {
    if let Some(node) = cx.state.nodes.named(name).filter(|node| node.deleted.is_none()) {
        cx.writer.delete(&cx.state.nodes, &node.key(), &node.uid, None).await?;
    }
    let Some(node) = cx.state.nodes.named(name).filter(|node| node.has_termination_finalizer()) else { return Ok(()) };
    let others = node.finalizers.iter().filter(|finalizer| *finalizer != names::TERMINATION_FINALIZER).collect_vec();
    unless_gone(
        cx.writer.patch(&cx.state.nodes, node.as_ref().into(), json!({"metadata": {"finalizers": others}})).await,
    )
}

/// Returns when the taint was added, if that is known.
async fn taint(cx: &Context, node: &NodeRecord) -> Result<Option<Timestamp>, WriteError> {
    let disrupted = Taint::new(names::DISRUPTED_TAINT, Effect::NoSchedule).added(Timestamp::now());
    let present = node.taints.iter().find(|taint| taint.is_like(&disrupted));
    if present.is_none() || !node.labels.contains(names::EXCLUDE_FROM_LOAD_BALANCERS) {
        let taints = node.taints.iter().chain(present.is_none().then_some(&disrupted)).collect_vec();
        let patch = json!({"metadata": {"labels": {names::EXCLUDE_FROM_LOAD_BALANCERS: "karpenter"}}, "spec": {"taints": taints}});
        cx.writer.patch(&cx.state.nodes, node.into(), patch).await?;
    }
    Ok(present.unwrap_or(&disrupted).time_added)
}

/// `None` if no pod is left to wait for.
async fn evict(
    cx: &Context,
    node: &NodeRecord,
    pods: &[Arc<PodRecord>],
    deadline: Option<Timestamp>,
    poll: Again,
) -> Option<Progress> {
    let now = Timestamp::now();
    let Steps { evict, delete, protected, awaited, next } = steps::next(pods, now, deadline);
    if awaited == 0 {
        return None;
    }
    for pod in pods.iter().filter(|pod| steps::has_invalid_protection(pod)) {
        report_invalid_protection(cx, pod);
    }
    let removals =
        evict.into_iter().map(|pod| (pod, None)).chain(delete.into_iter().map(|(pod, grace)| (pod, Some(grace))));
    let removals = removals.map(|(pod, grace)| remove(cx, pod, grace)).collect_vec();
    let results: Vec<Attempt> = futures::stream::iter(removals).buffered(CONCURRENT_EVICTIONS).collect().await;

    let again = results.iter().fold(poll, |again, attempt| again.or_sooner(Again::after(attempt.retry_in)));
    let again = again.or_sooner(next.map(|time| Again::after(between(now, time))).unwrap_or_default());
    let refusal = results.into_iter().find_map(|attempt| attempt.obstacle);
    let blocker =
        refusal.or_else(|| protected.first().map(|pod| format!("pod {} has {}", pod.key(), names::DO_NOT_DISRUPT)));
    if let Some(blocker) = &blocker {
        cx.events.warning(node, "FailedDraining", blocker);
    }
    Some(Progress::Waiting(Wait::Pods(blocker.unwrap_or_else(|| "waiting for pods to stop".into())), again))
}

pub fn report_invalid_protection(cx: &Context, pod: &PodRecord) {
    let message = format_args!("{} must be \"true\" or a positive duration, and is ignored", names::DO_NOT_DISRUPT);
    cx.events.warning(pod, "InvalidDoNotDisruptAnnotation", message);
}

/// The volumes to wait for. Those of pods that stay on the node will never detach.
fn attached_volumes(cx: &Context, node: &NodeRecord, pods: &[Arc<PodRecord>], now: Timestamp) -> Vec<Name> {
    let volumes_of = |pod: &Arc<PodRecord>| {
        let claims = pod.pod.volumes.iter().filter_map(|volume| match volume {
            PodVolume::Claim(name) | PodVolume::Generated { claim: name, .. } => {
                cx.state.volume_claims.get(&ObjectKey::new(pod.key().namespace.clone(), name.clone()))
            }
            PodVolume::Inline(_) => None,
        });
        let bound = claims.filter_map(|claim| match &claim.state {
            ClaimState::Bound(volume) | ClaimState::Binding(volume) => Some(volume.clone()),
            _ => None,
        });
        bound.collect_vec()
    };
    let staying: HashSet<Name> = pods.iter().filter(|pod| steps::stays(pod, now)).flat_map(volumes_of).collect();
    let attachments = cx.state.attachments.by(&Field::NodeName(node.name.clone()));
    attachments
        .iter()
        .filter_map(|attachment| attachment.volume_name.clone())
        .filter(|volume| !staying.contains(volume))
        .collect()
}
