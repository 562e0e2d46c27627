//! Remembers which claim each waiting pod was planned for, and how often that came to nothing.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::api::custom::NodeClaim;
use crate::controllers::survey::Survey;
use crate::model::{Name, NodeStage, ObjectKey};

/// After this many nodes that it did not land on, buying for a pod pauses.
const MOST_MISSES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_mins(5);
const LONGEST_PAUSE: Duration = Duration::from_hours(2);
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
    paused_until: Option<Instant>,
    /// Since when nothing has been bought for it because other pods were landing.
    deferred_since: Option<Instant>,
    /// Since when plans have put it on a node that is running.
    fits_since: Option<Instant>,
    nominations: u32,
}

/// Where a plan puts a pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Seat {
    Bought(Name),
    Launching(Name),
    /// With the node's claim, if it has one.
    Running(Option<Name>),
}

#[derive(Debug, Default)]
pub struct Ledger {
    entries: HashMap<ObjectKey, Entry>,
    last_landing: Option<Instant>,
}

impl Ledger {
    /// Takes up the plans of an earlier process.
    pub fn recover(&mut self, claims: &[Arc<NodeClaim>]) {
        let mut claims: Vec<&NodeClaim> = claims.iter().map(|claim| &**claim).collect();
        claims.sort_by_key(|claim| claim.created());
        for claim in claims {
            for pod in claim.planned().unwrap_or_default().pod_keys() {
                self.entries.entry(pod).or_default().claim = Some(claim.name().into());
            }
        }
    }

    /// A pod has stopped waiting.
    pub fn note_landing(&mut self, pod: &ObjectKey, now: Instant) {
        if self.entries.remove(pod).is_some() {
            self.last_landing = Some(now);
        }
    }

    /// Whether the scheduler is still working through pods that were planned for.
    pub fn is_landing(&self, now: Instant) -> bool {
        self.last_landing.is_some_and(|last| now < last + LANDING_QUIET)
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Tells the snapshot what earlier plans chose.
    pub fn recall(&self, survey: &mut Survey) {
        let snapshot = &mut survey.snapshot;
        for pending in snapshot.pending.iter_mut().filter(|pending| pending.planned_for.is_none()) {
            let node = self.claim_of(&pending.pod.key).and_then(|claim| survey.claims.get(&claim));
            pending.planned_for = node.map(|at| snapshot.nodes[*at].name.clone());
        }
    }

    /// [`recall`](Self::recall), and for which pods nothing may be bought now.
    pub fn advise(&mut self, survey: &mut Survey, now: Instant) {
        self.entries.retain(|pod, _| survey.pods.contains_key(pod));
        self.recall(survey);
        let is_landing = self.is_landing(now);
        let snapshot = &mut survey.snapshot;
        for pending in &mut snapshot.pending {
            let Some(entry) = self.entries.get_mut(&pending.pod.key) else { continue };
            let node = entry.claim.as_ref().and_then(|claim| survey.claims.get(claim)).map(|at| &snapshot.nodes[*at]);

            entry.has_node = node.is_some_and(|node| node.stage == NodeStage::Running);
            pending.may_buy = entry.may_buy(is_landing && node.is_some(), now);
        }
    }

    pub fn seat(&mut self, pod: &ObjectKey, seat: Seat, now: Instant) {
        let entry = self.entries.entry(pod.clone()).or_default();
        entry.fits_since = matches!(seat, Seat::Running(_)).then(|| entry.fits_since.unwrap_or(now));
        let claim = match seat {
            Seat::Bought(claim) => {
                *entry = Entry { misses: entry.misses + u32::from(entry.has_node), ..Entry::default() };
                Some(claim)
            }
            Seat::Launching(claim) => Some(claim),
            Seat::Running(claim) => claim,
        };
        if entry.claim != claim {
            (entry.claim, entry.nominations) = (claim, 0);
        }
    }

    pub fn claim_of(&self, pod: &ObjectKey) -> Option<Name> {
        self.entries.get(pod)?.claim.clone()
    }

    /// If buying for the pod is paused, how many nodes it has missed.
    pub fn paused_after(&self, pod: &ObjectKey, now: Instant) -> Option<u32> {
        self.entries.get(pod).filter(|entry| entry.paused_until > Some(now)).map(|entry| entry.misses + 1)
    }

    /// For how long plans have put the pod on a running node.
    pub fn has_fitted_for(&self, pod: &ObjectKey, now: Instant) -> Duration {
        self.entries.get(pod).and_then(|entry| entry.fits_since).map(|since| now - since).unwrap_or_default()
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
    fn may_buy(&mut self, is_landing: bool, now: Instant) -> bool {
        if let Some(repeats) = (self.misses + 1).checked_sub(MOST_MISSES).filter(|_| self.has_node) {
            let pause = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(repeats)).min(LONGEST_PAUSE);
            self.paused_until.get_or_insert(now + pause);
        }
        self.deferred_since = is_landing.then(|| self.deferred_since.unwrap_or(now));
        self.paused_until <= Some(now) && self.deferred_since.is_none_or(|since| now > since + LONGEST_LANDING)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run_without_the_pod(ledger: &mut Ledger, pod: &ObjectKey, now: Instant) -> bool {
        let entry = ledger.entries.get_mut(pod).unwrap();
        entry.has_node = true;
        entry.may_buy(false, now)
    }

    #[test]
    fn buying_pauses_after_three_misses_and_each_further_miss_doubles_the_pause() {
        let (mut ledger, pod, start) = (Ledger::default(), ObjectKey::new("default", "web"), Instant::now());
        let at = |minutes| start + Duration::from_mins(minutes);
        for (claim, may_buy_after) in [("a", true), ("b", true), ("c", false)] {
            ledger.seat(&pod, Seat::Bought(claim.into()), start);
            assert_eq!(run_without_the_pod(&mut ledger, &pod, start), may_buy_after, "{claim}");
        }
        assert_eq!(ledger.paused_after(&pod, at(4)), Some(3));
        assert!(run_without_the_pod(&mut ledger, &pod, at(5)));
        ledger.seat(&pod, Seat::Bought("d".into()), at(5));
        assert!(!run_without_the_pod(&mut ledger, &pod, at(6)));
        assert!(!run_without_the_pod(&mut ledger, &pod, at(15)));
        assert!(run_without_the_pod(&mut ledger, &pod, at(16)));
    }

    #[test]
    fn claims_that_never_ran_are_no_misses() {
        let (mut ledger, pod, now) = (Ledger::default(), ObjectKey::new("default", "web"), Instant::now());
        (0..10).for_each(|claim| ledger.seat(&pod, Seat::Bought(claim.to_string().into()), now));
        assert!(run_without_the_pod(&mut ledger, &pod, now));
    }

    #[test]
    fn endless_landings_defer_a_purchase_only_for_a_while() {
        let (mut entry, start) = (Entry::default(), Instant::now());
        assert!(!entry.may_buy(true, start));
        assert!(entry.may_buy(true, start + LONGEST_LANDING * 2));
    }
}
