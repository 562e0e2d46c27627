//! Takes a NodeClaim through its life: launch, registration, initialization and termination.

mod adoption;
mod initialization;
mod launch;
mod liveness;
mod offers;
mod registration;
mod termination;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

pub use self::initialization::obstacle as initialization_obstacle;
use super::Context;
use super::support::between;
use super::support::queue::{Again, Failure, Outcome};
use super::support::writer::{WriteError, difference};
use crate::api::custom::conditions::{self, Verdict, whole_seconds};
use crate::api::custom::{NodeClaim, NodeClaimStatus};
use crate::model::ObjectKey;
use crate::provider::Provider;

/// `lastPodEventTime` is written once a node's pods have been quiet for this long, so that filling it costs one write.
const POD_EVENT_QUIET: Duration = Duration::from_secs(30);
/// On a node that is never quiet, it trails by at most this much.
const POD_EVENT_LAG: Duration = Duration::from_mins(3);

/// One reconcile of one claim. Steps edit `status`, and it is written once at the end.
struct Pass<'c> {
    cx: &'c Context,
    provider: &'c dyn Provider,
    claim: Arc<NodeClaim>,
    status: NodeClaimStatus,
    now: Timestamp,
    again: Again,
}

/// Whether the steps that follow should run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Flow {
    Continue,
    /// The claim has been deleted, or is gone.
    Stop,
}

pub async fn reconcile(cx: Arc<Context>, key: ObjectKey) -> Outcome {
    let Some(claim) = cx.state.claims.get(&key) else { return Ok(Again::ON_CHANGE) };
    let Some(provider) = cx.provider(&claim.spec.node_class_ref) else { return Ok(Again::ON_CHANGE) };
    let status = claim.status.clone().unwrap_or_default();
    let mut pass = Pass { cx: &cx, provider, claim, status, now: Timestamp::now(), again: Again::ON_CHANGE };
    let result = if pass.claim.is_deleting() { termination::run(&mut pass).await } else { pass.live().await };
    // What a failed step has learned, such as why a launch failed, is written too.
    if !matches!(result, Ok(Flow::Stop)) {
        pass.save().await?;
    }
    result.map(|_| pass.again)
}

/// Deletes a claim on Joiner's own account. `reason` is the label of the metric.
pub async fn delete(cx: &Context, claim: &NodeClaim, reason: &'static str, why: &str) -> Result<(), WriteError> {
    let uid = claim.metadata.uid.as_deref().unwrap_or_default();
    cx.writer.delete(&cx.state.claims, &ObjectKey::global(claim.name()), uid, None).await?;
    tracing::info!(nodeclaim = claim.name(), reason, why, "deleted a NodeClaim");
    cx.metrics.claim_disrupted(claim, reason);
    Ok(())
}

impl Pass<'_> {
    async fn live(&mut self) -> Result<Flow, Failure> {
        adoption::run(self).await?;
        self.summarize();
        if liveness::run(self).await? == Flow::Stop || launch::run(self).await? == Flow::Stop {
            return Ok(Flow::Stop);
        }
        let Some(node) = registration::run(self).await? else { return Ok(Flow::Continue) };
        if node.deleted.is_some() {
            delete(self.cx, &self.claim, "node_deleted", "its Node was deleted").await?;
            return Ok(Flow::Stop);
        }
        initialization::run(self, &node).await?;
        self.stamp_pod_event();
        Ok(Flow::Continue)
    }

    fn stamp_pod_event(&mut self) {
        let event = self.cx.pod_events.lock().get(&ObjectKey::global(self.claim.name())).copied().map(whole_seconds);
        let Some(event) = event.filter(|event| Some(*event) > self.status.last_pod_event_time) else { return };
        let wait = POD_EVENT_QUIET.saturating_sub(between(event, self.now));
        if wait.is_zero() || self.status.last_pod_event_time.is_none_or(|last| between(last, event) >= POD_EVENT_LAG) {
            self.status.last_pod_event_time = Some(event);
        } else {
            self.wake_in(wait);
        }
    }

    fn is(&self, condition: &str) -> bool {
        self.status.conditions.is_true(condition)
    }

    fn set(&mut self, condition: &str, verdict: Verdict) {
        self.status.conditions.set(condition, verdict, &self.claim.metadata, self.now);
    }

    fn wake_in(&mut self, delay: Duration) {
        self.again = self.again.or_sooner(Again::after(delay));
    }

    fn summarize(&mut self) {
        let inputs = [conditions::LAUNCHED, conditions::REGISTERED, conditions::INITIALIZED];
        self.status.conditions.summarize(&inputs, &self.claim.metadata, self.now);
    }

    async fn patch_metadata(&mut self, metadata: Value) -> Result<(), WriteError> {
        let patch = serde_json::json!({"metadata": metadata});
        self.claim = self.cx.writer.patch(&self.cx.state.claims, (&self.claim.metadata).into(), patch).await?;
        Ok(())
    }

    async fn save(&mut self) -> Result<(), WriteError> {
        self.summarize();
        if self.claim.status.as_ref() == Some(&self.status) {
            return Ok(());
        }
        let old = self.claim.status.clone().unwrap_or_default();
        if let Some(patch) = difference(&old, &self.status) {
            let cx = self.cx;
            self.claim = cx.writer.patch_status(&cx.state.claims, (&self.claim.metadata).into(), patch).await?;
            cx.events.transitions(&self.claim.as_ref().into(), &old.conditions, &self.status.conditions);
            cx.metrics.claim_conditions.count(&old.conditions, &self.status.conditions);
            if old.node_name.is_none() && self.status.node_name.is_some() {
                registration::count(cx, &self.claim);
            }
        }
        Ok(())
    }
}
