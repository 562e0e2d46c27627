//! When to make the next decision.

use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;

use crate::model::{after, between};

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

pub struct Schedule {
    last: Timestamp,
    period: Duration,
    is_wanted: bool,
    is_urgent: bool,
}

impl Schedule {
    pub fn new(now: Timestamp) -> Self {
        Self { last: now, period: PERIOD, is_wanted: true, is_urgent: false }
    }

    /// Under churn, a node that has become quiet may not stay so, and no whole wave is worth waiting for.
    pub fn urge(&mut self) {
        self.is_urgent = true;
    }

    /// The budget is whole again when the last node is gone, and a decision is best made with all of it.
    pub fn is_due(&mut self, activity: Activity, is_wanted: bool, now: Timestamp) -> bool {
        self.is_wanted |= is_wanted || activity != Activity::None;
        let wait = match activity {
            Activity::Evicting => self.period.max(LONGEST_DELAY),
            _ if self.is_urgent => self.period / HURRY,
            Activity::None if self.is_wanted => self.period / HURRY,
            Activity::None | Activity::Removing => self.period,
        };
        now >= after(self.last, wait)
    }

    pub fn note_decision(&mut self, time: Range<Timestamp>, has_started_moves: bool) {
        let rest = if has_started_moves { Duration::ZERO } else { between(time.start, time.end) * REST };
        *self = Self { last: time.end, period: PERIOD.max(rest), is_wanted: has_started_moves, is_urgent: false };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decisions_follow_finished_moves_at_once_and_rest_after_fruitless_work() {
        let start = Timestamp::UNIX_EPOCH;
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut schedule = Schedule::new(start);
        schedule.note_decision(at(0)..at(1), true);
        assert!(
            !schedule.is_due(Activity::Removing, false, at(10)) && schedule.is_due(Activity::Removing, false, at(11))
        );
        assert!(
            !schedule.is_due(Activity::Evicting, true, at(60)) && schedule.is_due(Activity::Evicting, false, at(61))
        );
        assert!(schedule.is_due(Activity::None, false, at(3)));

        schedule.note_decision(at(100)..at(102), false);
        assert!(!schedule.is_due(Activity::None, false, at(141)) && schedule.is_due(Activity::None, false, at(142)));
        assert!(!schedule.is_due(Activity::None, true, at(109)) && schedule.is_due(Activity::None, false, at(110)));
    }

    #[test]
    fn an_urged_decision_waits_for_no_move_unless_pods_are_leaving() {
        let at = |seconds| Timestamp::UNIX_EPOCH + Duration::from_secs(seconds);
        let mut schedule = Schedule::new(at(0));
        schedule.note_decision(at(0)..at(1), false);
        schedule.urge();
        assert_eq!([4, 5].map(|second| schedule.is_due(Activity::Removing, false, at(second))), [false, true]);
        assert!(!schedule.is_due(Activity::Evicting, false, at(5)));
        schedule.note_decision(at(5)..at(5), false);
        assert!(!schedule.is_due(Activity::Removing, false, at(14)));
    }
}
