//! Keeps the room of a wave from pods that wait for other nodes.
//!
//! The scheduler tries all waiting pods again whenever a node joins or a pod leaves, and so clears the nominations for
//! nodes that are still held. Within one batch, pods then only trade places. A rival takes the place and leaves none.

use std::collections::HashSet;
use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;

use crate::api::builtin::PodRecord;
use crate::decide::assignments::PodAssignments;
use crate::model::{Name, ObjectKey, after};
use crate::state::{Field, State};

/// A scheduler that is going through the waiting pods shows it within this time.
pub const LULL: Duration = Duration::from_millis(300);
/// In a large cluster some pod is always leaving.
const LULL_PATIENCE: Duration = Duration::from_millis(1500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheduler {
    Resting,
    Busy,
}

/// Whether any pod waits that is not meant for a node of the wave.
pub fn exist(state: &State, assignments: &Mutex<PodAssignments>, wave: &[Name]) -> bool {
    let claims = wave.iter().filter_map(|name| state.nodes.named(name)).flat_map(|node| state.claims_of(&node));
    let claims: HashSet<Name> = claims.map(|claim| claim.name().into()).collect();
    let (waiting, assignments) = (state.pods.by(&Field::Waiting), assignments.lock());
    let is_elsewhere = |pod: &PodRecord| assignments.claim_of(pod.key()).is_none_or(|claim| !claims.contains(&claim));
    waiting.iter().any(|pod| pod.is_unschedulable() && is_elsewhere(pod))
}

/// Whether a pod's change shows that the scheduler is trying the waiting pods, or will make it do so.
pub fn stirs_scheduler(old: Option<&PodRecord>, new: Option<&PodRecord>) -> bool {
    let takes_room = |pod: &PodRecord| pod.node_name.is_some() && !pod.is_finished();
    new.is_some_and(PodRecord::is_unschedulable) || (old.is_some_and(takes_room) && !new.is_some_and(takes_room))
}

/// What has come of `wait`, if the scheduler was last stirred at `stirred`. `None` if it must go on.
pub fn outcome_of_wait(wait: Range<Timestamp>, stirred: Timestamp) -> Option<Scheduler> {
    if wait.end >= after(stirred.max(wait.start), LULL) {
        Some(Scheduler::Resting)
    } else {
        (wait.end >= after(wait.start, LULL_PATIENCE)).then_some(Scheduler::Busy)
    }
}

/// The nominees that have lost a nomination, and can land ahead of the others. No scheduler clears a toleration.
pub fn displaced(
    state: &State,
    assignments: &Mutex<PodAssignments>,
    nominations: &[(ObjectKey, Name)],
) -> Vec<(ObjectKey, Name)> {
    let is_displaced = |key: &ObjectKey| {
        state.pods.get(key).is_some_and(|pod| {
            let is_independent = pod.pod.rules.affinity.is_empty() && pod.pod.rules.spread.is_empty();
            let has_lost = pod.nominated_node.is_none() || assignments.lock().nominations(key) > 1;
            pod.is_waiting() && !pod.is_let_in && is_independent && has_lost
        })
    };
    nominations.iter().filter(|(pod, _)| is_displaced(pod)).cloned().collect()
}
