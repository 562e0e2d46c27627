//! Hints to the scheduler where a pod was planned to go.

use std::sync::Arc;

use serde_json::json;

use super::seating::crowds;
use crate::api::names;
use crate::controllers::context::Context;
use crate::controllers::support::queue::{Again, Outcome};
use crate::controllers::support::writer::{Basis, WriteError};
use crate::model::ObjectKey;
use crate::state::Field;

/// The scheduler clears a nomination each time that it fails to place the pod. After this many, it is left to itself.
const MOST_NOMINATIONS: u32 = 4;

/// A failure is only logged: the pod then runs wherever the scheduler finds room.
pub async fn nominate(cx: &Context, key: &ObjectKey, node: &str) {
    cx.ledger.lock().note_nomination(key);
    let Some(pod) = cx.state.pods.get(key).filter(|pod| pod.is_waiting() && pod.nominated_node.is_none()) else {
        return;
    };
    // The version keeps this from overwriting a nomination that the scheduler has just made.
    let basis = Basis { key: key.clone(), version: pod.resource_version.to_string() };
    match cx.steering_writer.patch_status(&cx.state.pods, basis, json!({"nominatedNodeName": node})).await {
        Ok(_) => cx.metrics.nomination("made"),
        Err(WriteError::Stale | WriteError::Gone) => {
            tracing::debug!(pod = %key, "the pod changed before it could be nominated")
        }
        Err(error) => cx.events.warning(&*pod, "FailedNomination", error),
    }
}

/// Nominates a pod whose nomination was cleared, or whose node joins without a hold.
pub async fn reconcile(cx: Arc<Context>, key: ObjectKey) -> Outcome {
    let (claim, nominations) = {
        let ledger = cx.ledger.lock();
        (ledger.claim_of(&key), ledger.nominations(&key))
    };
    let node = claim.and_then(|name| cx.state.node_of(&*cx.state.claims.named(&name)?).ok());
    if let Some(node) = node.filter(|node| node.is_ready && node.deleted.is_none())
        && let Some(pod) = cx.state.pods.get(&key).filter(|pod| pod.nominated_node.is_none())
        && !cx.state.pods.by(&Field::NominatedFor(node.name.clone())).iter().any(|other| crowds(&pod.pod, &other.pod))
        && nominations < MOST_NOMINATIONS
        && (nominations > 0 || !node.has_taint(names::HOLD_TAINT))
    {
        nominate(&cx, &key, &node.name).await;
    }
    Ok(Again::ON_CHANGE)
}
