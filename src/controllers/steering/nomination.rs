//! Hints to the scheduler where a pod was planned to go.

use std::sync::Arc;

use serde_json::json;

use super::seating::crowds;
use crate::api::builtin::PodRecord;
use crate::api::names;
use crate::controllers::context::Context;
use crate::controllers::support::queue::{Again, Outcome};
use crate::controllers::support::writer::WriteError;
use crate::fit::rules::resources;
use crate::model::{ObjectKey, Pod, Resources};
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

    match cx.steering_writer.patch_status(&cx.state.pods, pod.as_ref().into(), json!({"nominatedNodeName": node})).await
    {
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
        && is_due(&pod.pod, nominations, node.has_taint(names::HOLD_TAINT))
    {
        let others = [Field::NodeName, Field::NominatedFor].map(|field| cx.state.pods.by(&field(node.name.clone())));
        if has_place(&pod.pod, &node.allocatable, &others.concat()) {
            nominate(&cx, &key, &node.name).await;
        }
    }
    Ok(Again::ON_CHANGE)
}

/// On an open node the room may just have gone to another pod, unseen. One nominee too many then makes the scheduler
/// refuse all the others there, and those go on to take the room of yet others. So only a pod that may merely have
/// been tried out of its turn in a spread is nominated again for an open node.
fn is_due(pod: &Pod, earlier: u32, is_held: bool) -> bool {
    match is_held {
        true => (1..MOST_NOMINATIONS).contains(&earlier),
        false => earlier == 0 || (earlier < MOST_NOMINATIONS && !pod.rules.spread.is_empty()),
    }
}

/// `others` are the node's pods and nominees.
fn has_place(pod: &Pod, allocatable: &Resources, others: &[Arc<PodRecord>]) -> bool {
    let mut used = Resources::default();
    others.iter().filter(|other| !other.is_finished()).for_each(|other| used.add(&other.pod.requests));
    resources::check(&pod.requests, &used, allocatable).is_ok()
        && !others.iter().any(|other| other.is_waiting() && (crowds(pod, &other.pod) || crowds(&other.pod, pod)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::{Decode, Interner, ResourceList, from_json};

    fn record(cpu: &str, spreads: bool) -> Arc<PodRecord> {
        let spread = Vec::from_iter(spreads.then(|| json!({"topologyKey": "zone", "labelSelector": {}})));
        let spec =
            json!({"containers": [{"resources": {"requests": {"cpu": cpu}}}], "topologySpreadConstraints": spread});
        Arc::new(PodRecord::decode(&json!({"spec": spec}).to_string(), &Interner::default()).unwrap())
    }

    #[test]
    fn a_cleared_nomination_is_repeated_on_a_held_node_and_on_an_open_one_only_for_a_spread() {
        let due_after = |spreads, is_held| {
            (0..9).filter(|earlier| is_due(&record("1", spreads).pod, *earlier, is_held)).collect::<Vec<_>>()
        };
        assert_eq!(due_after(false, true), [1, 2, 3]);
        assert_eq!(due_after(false, false), [0]);
        assert_eq!(due_after(true, false), [0, 1, 2, 3]);
    }

    #[test]
    fn a_node_is_not_given_more_nominees_than_it_holds() {
        let allocatable = from_json::<ResourceList>(r#"{"cpu": 3, "pods": 10}"#).unwrap().parse("").unwrap();
        let others = [record("1", false), record("1", false)];
        assert!(has_place(&record("1", false).pod, &allocatable, &others));
        assert!(!has_place(&record("1001m", false).pod, &allocatable, &others));
        assert!(!has_place(&record("1", true).pod, &allocatable, &others));
    }
}
