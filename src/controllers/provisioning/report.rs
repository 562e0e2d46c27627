//! Tells pods why they are still waiting.

use std::time::Duration;

use itertools::Itertools;
use jiff::Timestamp;
use parking_lot::Mutex;

use crate::api::builtin::PodRecord;
use crate::decide::snapshot::Excuse;
use crate::decide::{ClusterView, PodAssignments};
use crate::model::{Resources, keys};
use crate::planner::{Obstacle, Plan, Target};
use crate::runtime::Events;
use crate::state::State;

const REASON: &str = "FailedScheduling";
/// The scheduler's longest backoff is 10 s, so a pod that fits and waits this long is not going to land.
const DISAGREEMENT_AFTER: Duration = Duration::from_secs(30);

pub fn explain(state: &State, events: &Events, assignments: &Mutex<PodAssignments>, view: &ClusterView, plan: &Plan) {
    let now = Timestamp::now();
    for (pod, excuse) in
        view.excused.iter().filter(|(_, excuse)| matches!(excuse, Excuse::ResourceClaims | Excuse::SchedulerError(_)))
    {
        events.warning(&**pod, REASON, format_args!("No node is bought: {excuse}"));
    }
    // Which pods are told first varies, so that each is told in the end even if there are more than events allow.
    let first = rand::random_range(0..=plan.unschedulable.len());
    let unschedulable = plan.unschedulable[first..].iter().chain(&plan.unschedulable[..first]);
    for left in unschedulable.take_while(|_| !events.is_flooded()) {
        let Some(pod) = view.pods.get(&left.pod.key) else { continue };
        let paused_after = assignments.lock().paused_after(pod.key(), now);
        match (&*left.obstacle, paused_after) {
            (Obstacle::Withheld, Some(misses)) => {
                events.warning(&**pod, "BuyingPaused", mismatch(state, assignments, pod, misses))
            }
            (Obstacle::Withheld, None) => {
                if let Some(until) = view.awaiting_room.get(pod.key()) {
                    let message = format_args!(
                        "No node is bought until {until:.0}, since jobs that end are likely to leave room for it"
                    );
                    events.normal(&**pod, "WaitingForRoom", message);
                }
            }
            (obstacle, _) => events.warning(&**pod, REASON, format!("No node is bought: {}", view.reason(obstacle))),
        }
    }
    // A scheduler that is still binding may not have come to the pod yet.
    if assignments.lock().is_landing(now) {
        return;
    }
    for placement in &plan.placements {
        if let (Target::Existing(node), Some(pod)) = (&placement.target, view.pods.get(&placement.pod.key))
            && let Some(objection) = &pod.unschedulable
            && pod.node_name.is_none()
            && assignments.lock().has_fitted_for(pod.key(), now) > DISAGREEMENT_AFTER
        {
            let message =
                format_args!("No node is bought, since it should fit on {node}. The scheduler says: {objection}");
            events.warning(&**pod, "SchedulerDisagrees", message);
        }
    }
}

/// What the last node that was bought for a pod was expected to be, beside what it is.
fn mismatch(state: &State, assignments: &Mutex<PodAssignments>, pod: &PodRecord, misses: u32) -> String {
    let mut message = format!("{misses} nodes were bought for it and it landed on none, so buying is paused.");
    let claim = assignments.lock().claim_of(pod.key()).and_then(|name| state.claims.named(&name));
    if let Some((claim, node)) = claim.and_then(|claim| Some((claim.clone(), state.node_of(&claim).ok()?))) {
        let status = claim.status.as_ref();
        let predicted: Resources = status.and_then(|s| s.allocatable.parse("").ok()).unwrap_or_default();
        let labels = claim.model_labels();
        let asked = || pod.pod.rules.nodes.keys().map(|key| &**key).chain([keys::INSTANCE_TYPE]).unique();
        let describe = |resources: &Resources, taints: &[crate::api::custom::Taint], labels: &crate::model::Labels| {
            let labels = asked().filter_map(|key| Some(format!("{key}={}", labels.get(key)?))).join(", ");
            format!("{resources}; labels [{labels}]; taints [{}]", taints.iter().map(|t| t.to_model()).join(", "))
        };
        message += &format!(
            " Predicted: {}. Observed on {}: {}.",
            describe(&predicted, &claim.spec.taints, &labels),
            node.name,
            describe(&node.allocatable, &node.taints, &node.labels),
        );
    }
    format!("{message} The scheduler says: {}", pod.unschedulable.as_deref().unwrap_or("nothing"))
}
