//! Decides when the held nodes that are ready stop waiting for their fellows.

use std::time::Duration;

use jiff::Timestamp;

use crate::model::{Name, after, between};
use crate::state::{Field, State};

/// A wave closes once no further node has become ready for this long, or for a quarter of its patience.
const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
/// A larger plan takes longer to join, and has more to lose by opening in parts.
const PATIENCE_PER_POD: Duration = Duration::from_millis(10);
/// It leaves half of a hold's time for nominating.
const LONGEST_PATIENCE: Duration = Duration::from_mins(1);

/// How far the launches have come.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// The nodes that only their hold keeps shut.
    pub ready: usize,
    /// The claims that are not initialized and were bought with those nodes or before them, theirs included.
    pub starting: usize,
    /// The pods that wait for these.
    pub pods: usize,
    /// Whether a plan may still be creating claims, which `starting` and `pods` then lack.
    pub is_buying: bool,
}

fn patience(pods: usize) -> Duration {
    (SHORTEST_PAUSE + PATIENCE_PER_POD * pods.min(100_000) as u32).min(LONGEST_PATIENCE)
}

impl Progress {
    /// The nodes of a later purchase would not be ready in time, and under a rising load there always are some.
    pub fn of(state: &State, ready: &[Name], pods: usize, is_buying: bool) -> Self {
        let claims = ready.iter().filter_map(|name| state.nodes.named(name)).flat_map(|node| state.claims_of(&node));
        let last = claims.map(|claim| after(claim.created(), patience(pods))).max().unwrap_or(Timestamp::MAX);
        let starting = state.claims.by(&Field::Starting).iter().filter(|claim| claim.created() <= last).count();
        Self { ready: ready.len(), starting, pods, is_buying }
    }
}

pub struct Wave {
    start: Timestamp,
    grown: Timestamp,
    size: usize,
}

impl Wave {
    pub fn new(now: Timestamp) -> Self {
        Self { start: now, grown: now, size: 0 }
    }

    pub fn closes(&mut self, progress: Progress, now: Timestamp) -> bool {
        if progress.ready > self.size {
            (self.size, self.grown) = (progress.ready, now);
        }
        if progress.is_buying {
            return between(self.start, now) > LONGEST_PATIENCE;
        }
        let patience = patience(progress.pods);
        progress.ready >= progress.starting
            || between(self.grown, now) > SHORTEST_PAUSE.max(patience / 4)
            || between(self.start, now) > patience
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The second at which a wave closes, given the progress at each.
    fn closes_at(progress: impl Fn(usize) -> Progress) -> usize {
        let start = Timestamp::UNIX_EPOCH;
        let mut wave = Wave::new(start);
        (0..999).find(|second| wave.closes(progress(*second), start + Duration::from_secs(*second as u64))).unwrap()
    }

    #[test]
    fn a_wave_waits_for_claims_that_are_still_being_created() {
        let buying_until = |end: usize| {
            closes_at(|second| {
                let starting = if second < end { second + 1 } else { 41 };
                Progress { ready: second + 1, starting, pods: starting * 150, is_buying: second < end }
            })
        };
        assert_eq!(buying_until(20), 40);
        assert_eq!(buying_until(999), 61);
    }

    #[test]
    fn stragglers_are_waited_for_in_proportion_to_the_plan() {
        let with = |pods, ready: fn(usize) -> usize| {
            closes_at(|second| Progress { ready: ready(second), starting: 500, pods, is_buying: false })
        };
        assert_eq!([10, 1000, 10_000].map(|pods| with(pods, |_| 1)), [3, 4, 16]);
        assert_eq!([10, 1000, 10_000].map(|pods| with(pods, |second| second + 1)), [3, 13, 61]);
    }
}
