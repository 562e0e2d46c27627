//! Takes a NodeClaim through its life: launch, registration, initialization and termination.

mod adoption;
pub mod drift;
mod expiry;
mod initialization;
mod launch;
mod liveness;
mod notices;

pub mod quiet;
mod registration;
mod repair;
mod termination;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::Context;
use super::support::between;
use super::support::queue::{Again, Failure, Outcome};
use super::support::writer::{WriteError, difference};
use crate::api::custom::conditions::{self, Verdict};
use crate::api::custom::{NodeClaim, NodeClaimStatus, NodePool};
use crate::model::ObjectKey;
use crate::provider::Provider;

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
        if expiry::run(self).await? == Flow::Stop
            || liveness::run(self).await? == Flow::Stop
            || launch::run(self).await? == Flow::Stop
        {
            return Ok(Flow::Stop);
        }
        let node = registration::run(self).await?;
        drift::run(self, node.as_deref());
        let Some(node) = node else { return Ok(Flow::Continue) };
        if node.deleted.is_some() {
            delete(self.cx, &self.claim, "node_deleted", "its Node was deleted").await?;
            return Ok(Flow::Stop);
        }
        if repair::run(self, &node).await? == Flow::Stop {
            return Ok(Flow::Stop);
        }
        initialization::run(self, &node).await?;
        quiet::run(self);
        notices::run(self);
        Ok(Flow::Continue)
    }

    fn is(&self, condition: &str) -> bool {
        self.status.conditions.is_true(condition)
    }

    fn set(&mut self, condition: &str, verdict: Verdict) {
        self.status.conditions.set(condition, verdict, &self.claim.metadata, self.now);
    }

    /// For the conditions that are True or absent.
    fn set_or_remove(&mut self, condition: &str, verdict: Option<Verdict>) {
        match verdict {
            Some(verdict) => self.set(condition, verdict),
            None => self.status.conditions.remove(condition),
        }
    }

    fn pool(&self) -> Option<Arc<NodePool>> {
        self.cx.state.pools.named(self.claim.pool_name()?)
    }

    /// Returns whether `time` has come, and otherwise asks to be woken then.
    fn has_come(&mut self, time: Timestamp) -> bool {
        if self.now < time {
            self.wake_in(between(self.now, time));
        }
        self.now >= time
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
