//! When to make the next decision.

use std::ops::Range;
use std::time::{Duration, Instant};

const PERIOD: Duration = Duration::from_secs(10);
/// A decision that something has asked for waits only this share of the period.
const HURRY: u32 = 5;
/// While pods are leaving, a decision is put off for up to this long.
const LONGEST_DELAY: Duration = Duration::from_mins(1);
/// A decision that leads to nothing is followed by this many times as much rest.
const REST: u32 = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    None,
    /// Moves are waiting, or nodes are being deleted.
    Removing,
    Evicting,
}

pub struct Pace {
    last: Instant,
    period: Duration,
    is_wanted: bool,
}

impl Pace {
    pub fn new(now: Instant) -> Self {
        Self { last: now, period: PERIOD, is_wanted: true }
    }

    /// The budget is whole again when the last node is gone, and a decision is best made with all of it.
    pub fn is_due(&mut self, activity: Activity, is_wanted: bool, now: Instant) -> bool {
        self.is_wanted |= is_wanted || activity != Activity::None;
        let wait = match activity {
            Activity::Evicting => self.period.max(LONGEST_DELAY),
            Activity::None if self.is_wanted => self.period / HURRY,
            Activity::None | Activity::Removing => self.period,
        };
        now >= self.last + wait
    }

    pub fn note_decision(&mut self, time: Range<Instant>, has_started_moves: bool) {
        let rest = if has_started_moves { Duration::ZERO } else { (time.end - time.start) * REST };
        *self = Self { last: time.end, period: PERIOD.max(rest), is_wanted: has_started_moves };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decisions_follow_finished_moves_at_once_and_rest_after_fruitless_work() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut pace = Pace::new(start);
        pace.note_decision(at(0)..at(1), true);
        assert!(!pace.is_due(Activity::Removing, false, at(10)) && pace.is_due(Activity::Removing, false, at(11)));
        assert!(!pace.is_due(Activity::Evicting, true, at(60)) && pace.is_due(Activity::Evicting, false, at(61)));
        assert!(pace.is_due(Activity::None, false, at(3)));

        pace.note_decision(at(100)..at(102), false);
        assert!(!pace.is_due(Activity::None, false, at(141)) && pace.is_due(Activity::None, false, at(142)));
        assert!(!pace.is_due(Activity::None, true, at(109)) && pace.is_due(Activity::None, false, at(110)));
    }
}
