//! When a node's pods last changed, and so when it may be consolidated.

use std::time::Duration;

use jiff::Timestamp;

use super::Pass;
use crate::api::custom::conditions::{self, Verdict, whole_seconds};
use crate::api::custom::{NodeClaim, NodePool};
use crate::controllers::Context;
use crate::controllers::support::{after, between};
use crate::model::ObjectKey;

/// `lastPodEventTime` is written once a node's pods have been quiet for this long, so that filling it costs one write.
const POD_EVENT_QUIET: Duration = Duration::from_secs(30);
/// On a node that is never quiet, it trails by at most this much.
const POD_EVENT_LAG: Duration = Duration::from_mins(3);

/// The last pod event that the claim's status has. A node without one has been quiet since it was initialized.
pub fn on_record(claim: &NodeClaim) -> Option<Timestamp> {
    claim.status.as_ref()?.last_pod_event_time.max(claim.since(conditions::INITIALIZED))
}

fn seen(cx: &Context, claim: &NodeClaim) -> Option<Timestamp> {
    cx.pod_events.lock().get(&ObjectKey::global(claim.name())).copied()
}

pub fn last_event(cx: &Context, claim: &NodeClaim) -> Option<Timestamp> {
    // An earlier process may have seen an event that it had not written yet.
    let unwritten = on_record(claim).map(|time| after(time, POD_EVENT_LAG)).min(cx.leading_since.get().copied());
    on_record(claim).max(unwritten).max(seen(cx, claim))
}

/// `None` if the pool's nodes are never consolidated.
pub fn consolidatable_from(pool: &NodePool, last_event: Timestamp) -> Option<Timestamp> {
    pool.spec.disruption.quiet_period().filter(|_| !pool.is_static()).map(|period| after(last_event, period))
}

pub(super) fn run(pass: &mut Pass<'_>) {
    stamp(pass);
    let initialized = pass.status.conditions.get(conditions::INITIALIZED).filter(|_| pass.is(conditions::INITIALIZED));
    let last =
        initialized.map(|since| last_event(pass.cx, &pass.claim).unwrap_or_default().max(since.last_transition_time));
    // An event can be a moment younger than this pass.
    let from = pass.pool().zip(last).and_then(|(pool, last)| consolidatable_from(&pool, last.min(pass.now)));
    let is_quiet = from.is_some_and(|from| pass.has_come(from));
    pass.set_or_remove(conditions::CONSOLIDATABLE, is_quiet.then_some(Verdict::True));
}

fn stamp(pass: &mut Pass<'_>) {
    let event = seen(pass.cx, &pass.claim).map(whole_seconds);
    let Some(event) = event.filter(|event| Some(*event) > pass.status.last_pod_event_time) else { return };
    let is_far_behind = pass.status.last_pod_event_time.is_none_or(|last| between(last, event) >= POD_EVENT_LAG);
    if is_far_behind || pass.has_come(after(event, POD_EVENT_QUIET)) {
        pass.status.last_pod_event_time = Some(event);
    }
}
