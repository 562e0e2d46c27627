//! Remembers which claim each waiting pod was planned for, and how often that came to nothing.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use jiff::Timestamp;
use rustc_hash::FxHashMap;

use crate::api::custom::NodeClaim;
use crate::model::{Backoff, Cooldowns, Name, NodeStage, ObjectKey, Pod, Snapshot, after, between};

/// After this many nodes that it did not land on, buying for a pod pauses.
const MOST_MISSES: u32 = 3;
const PAUSES: Backoff = Backoff(Duration::from_mins(5), Duration::from_hours(2));
const GANG_PAUSES: Backoff = Backoff(Duration::from_mins(5), Duration::from_hours(1));
/// While binds arrive, the state trails the scheduler, and a pod that looks stranded may already have its place.
const LANDING_QUIET: Duration = Duration::from_millis(1500);
const LONGEST_LANDING: Duration = Duration::from_mins(1);

#[derive(Debug, Default)]
struct Entry {
    claim: Option<Name>,
    /// Whether that claim's node was running when the last plan was made.
    has_node: bool,
    /// The earlier nodes that were bought for the pod and ran without it.
    misses: u32,
    paused_until: Option<Timestamp>,
    /// Since when nothing has been bought for it because other pods were landing.
    deferred_since: Option<Timestamp>,
    /// Since when plans have put it on a node that is running.
    fits_since: Option<Timestamp>,
    nominations: u32,
    /// Since when plans have disagreed with its nomination.
    stale_since: Option<Timestamp>,
}

/// Where a plan puts a pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Assignment {
    Bought(Name),
    Launching(Name),
    /// The pod fits on a running node, whose claim this is if it has one.
    Running(Option<Name>),
}

#[derive(Debug)]
struct GangPauses(Cooldowns<Name>);

impl Default for GangPauses {
    fn default() -> Self {
        Self(Cooldowns::remembering(GANG_PAUSES.1))
    }
}

#[derive(Debug, Default)]
pub struct PodAssignments {
    /// The gangs whose machines were given back, since only some of them could be had.
    paused_gangs: GangPauses,
    entries: HashMap<ObjectKey, Entry>,
    last_landing: Option<Timestamp>,
    /// The pods that moves under way will send to a replacement, each with the name of that claim.
    pub reserved: Vec<(Name, Arc<Pod>)>,
}

impl PodAssignments {
    /// Takes up the plans of an earlier process.
    pub fn recover(claims: &[Arc<NodeClaim>]) -> Self {
        let mut assignments = Self::default();
        for claim in claims.iter().sorted_by_key(|claim| claim.created()) {
            for pod in claim.planned().unwrap_or_default().pod_keys() {
                assignments.entries.entry(pod).or_default().claim = Some(claim.name().into());
            }
        }
        assignments
    }

    pub fn pause_gang(&mut self, gang: &Name, now: Timestamp) {
        if self.paused_gangs.0.waiting(gang, now).is_none() {
            self.paused_gangs.0.start(gang.clone(), (), GANG_PAUSES, now);
        }
    }

    /// A pod has stopped waiting.
    pub fn note_landing(&mut self, pod: &ObjectKey, now: Timestamp) {
        if self.entries.remove(pod).is_some() {
            self.last_landing = Some(now);
        }
    }

    /// Whether the scheduler is still working through pods that were planned for.
    pub fn is_landing(&self, now: Timestamp) -> bool {
        self.last_landing.is_some_and(|last| now < after(last, LANDING_QUIET))
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Tells the snapshot what earlier plans chose. `claims` has the index of each claim's node.
    pub fn recall(&self, snapshot: &mut Snapshot, claims: &FxHashMap<Name, usize>, now: Timestamp) {
        for gang in snapshot.pending.iter_mut().flat_map(|pending| &mut pending.gang) {
            if let Some((left, ())) = self.paused_gangs.0.waiting(&gang.name, now) {
                Arc::make_mut(gang).paused_until = Some(after(now, left));
            }
        }
        for pending in snapshot.pending.iter_mut().filter(|pending| pending.planned_for.is_none()) {
            let node = self.claim_of(&pending.pod.key).and_then(|claim| claims.get(&claim));
            pending.planned_for = node.map(|at| snapshot.nodes[*at].name.clone());
        }
    }

    /// Tells the snapshot which room is reserved and for which pods nothing may be bought now, and forgets the pods that it lacks.
    pub fn advise(&mut self, snapshot: &mut Snapshot, claims: &FxHashMap<Name, usize>, now: Timestamp) {
        let pending: HashSet<&ObjectKey> = snapshot.pending.iter().map(|pending| &pending.pod.key).collect();
        self.entries.retain(|pod, _| pending.contains(pod));
        for (claim, pod) in &self.reserved {
            let node = claims.get(claim).map(|at| &mut snapshot.nodes[*at]);
            // The scheduler would have given a waiting pod the room of a running node, reserved or not.
            node.into_iter()
                .filter(|node| node.stage == NodeStage::Launching)
                .for_each(|node| node.pods.push(pod.clone()));
        }
        let is_landing = self.is_landing(now);
        // A stand-in never lands, so it cannot miss a node either.
        for pending in snapshot.pending.iter_mut().filter(|pending| pending.pod.stand_in.is_none()) {
            let Some(entry) = self.entries.get_mut(&pending.pod.key) else { continue };
            let node = entry.claim.as_ref().and_then(|claim| claims.get(claim)).map(|at| &snapshot.nodes[*at]);

            entry.has_node = node.is_some_and(|node| node.stage == NodeStage::Running);
            pending.may_buy = entry.may_buy(is_landing && node.is_some(), now);
        }
    }

    pub fn assign(&mut self, pod: &ObjectKey, assignment: Assignment, now: Timestamp) {
        let entry = self.entries.entry(pod.clone()).or_default();
        entry.fits_since = matches!(assignment, Assignment::Running(_)).then(|| entry.fits_since.unwrap_or(now));
        let claim = match assignment {
            Assignment::Bought(claim) => {
                *entry = Entry { misses: entry.misses + u32::from(entry.has_node), ..Entry::default() };
                Some(claim)
            }
            Assignment::Launching(claim) => Some(claim),
            Assignment::Running(claim) => claim,
        };
        if entry.claim != claim {
            (entry.claim, entry.nominations) = (claim, 0);
        }
    }

    pub fn claim_of(&self, pod: &ObjectKey) -> Option<Name> {
        self.entries.get(pod)?.claim.clone()
    }

    /// If buying for the pod is paused, how many nodes it has missed.
    pub fn paused_after(&self, pod: &ObjectKey, now: Timestamp) -> Option<u32> {
        self.entries.get(pod).filter(|entry| entry.paused_until > Some(now)).map(|entry| entry.misses + 1)
    }

    /// For how long plans have put the pod on a running node.
    pub fn has_fitted_for(&self, pod: &ObjectKey, now: Timestamp) -> Duration {
        self.entries.get(pod).and_then(|entry| entry.fits_since).map(|since| between(since, now)).unwrap_or_default()
    }

    /// Takes in whether the pod's nomination still holds, and returns whether it is time to withdraw it. While pods are
    /// landing, the state trails the scheduler, so a nomination must have looked stale for a while.
    pub fn judge_nomination(&mut self, pod: &ObjectKey, holds: bool, now: Timestamp) -> bool {
        let patience = if self.is_landing(now) { LONGEST_LANDING } else { Duration::ZERO };
        let entry = self.entries.entry(pod.clone()).or_default();
        entry.stale_since = (!holds).then(|| entry.stale_since.unwrap_or(now));
        entry.stale_since.is_some_and(|since| after(since, patience) <= now)
    }

    /// How often the pod has been nominated for its claim.
    pub fn nominations(&self, pod: &ObjectKey) -> u32 {
        self.entries.get(pod).map_or(0, |entry| entry.nominations)
    }

    pub fn note_nomination(&mut self, pod: &ObjectKey) {
        self.entries.get_mut(pod).into_iter().for_each(|entry| entry.nominations += 1);
    }
}

impl Entry {
    fn may_buy(&mut self, is_landing: bool, now: Timestamp) -> bool {
        if self.has_node
            && let Some(repeats) = (self.misses + 1).checked_sub(MOST_MISSES)
        {
            self.paused_until.get_or_insert(after(now, PAUSES.pause(repeats)));
        }
        self.deferred_since = is_landing.then(|| self.deferred_since.unwrap_or(now));
        self.paused_until <= Some(now) && self.deferred_since.is_none_or(|since| now > after(since, LONGEST_LANDING))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run_without_the_pod(assignments: &mut PodAssignments, pod: &ObjectKey, now: Timestamp) -> bool {
        let entry = assignments.entries.get_mut(pod).unwrap();
        entry.has_node = true;
        entry.may_buy(false, now)
    }

    #[test]
    fn buying_pauses_after_three_misses_and_each_further_miss_doubles_the_pause() {
        let (mut assignments, pod, start) =
            (PodAssignments::default(), ObjectKey::new("default", "web"), Timestamp::UNIX_EPOCH);
        let at = |minutes| start + Duration::from_mins(minutes);
        for (claim, may_buy_after) in [("a", true), ("b", true), ("c", false)] {
            assignments.assign(&pod, Assignment::Bought(claim.into()), start);
            assert_eq!(run_without_the_pod(&mut assignments, &pod, start), may_buy_after, "{claim}");
        }
        assert_eq!(assignments.paused_after(&pod, at(4)), Some(3));
        assert!(run_without_the_pod(&mut assignments, &pod, at(5)));
        assignments.assign(&pod, Assignment::Bought("d".into()), at(5));
        assert!(!run_without_the_pod(&mut assignments, &pod, at(6)));
        assert!(!run_without_the_pod(&mut assignments, &pod, at(15)));
        assert!(run_without_the_pod(&mut assignments, &pod, at(16)));
    }

    #[test]
    fn claims_that_never_ran_are_no_misses() {
        let (mut assignments, pod, now) =
            (PodAssignments::default(), ObjectKey::new("default", "web"), Timestamp::UNIX_EPOCH);
        (0..10).for_each(|claim| assignments.assign(&pod, Assignment::Bought(claim.to_string().into()), now));
        assert!(run_without_the_pod(&mut assignments, &pod, now));
    }

    #[test]
    fn endless_landings_defer_a_purchase_only_for_a_while() {
        let (mut entry, start) = (Entry::default(), Timestamp::UNIX_EPOCH);
        assert!(!entry.may_buy(true, start));
        assert!(entry.may_buy(true, start + LONGEST_LANDING * 2));
    }
}
