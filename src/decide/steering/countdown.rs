//! Decides how long a held wave waits for pods to be bound.

use std::time::Duration;

use jiff::Timestamp;

use crate::model::after;

/// A DaemonSet that cannot make its pod costs each wave this long.
const DAEMON_PATIENCE: Duration = Duration::from_secs(5);
/// The scheduler's longest back-off is 10 s.
const FIRST_REPLICA_PATIENCE: Duration = Duration::from_secs(11);
/// When the binds stop, the replicas that are left are planned again.
const NEXT_REPLICA_PATIENCE: Duration = Duration::from_secs(2);

/// It ends when no pod is left, or none has been bound for a while.
pub struct Countdown {
    left: usize,
    deadline: Timestamp,
    patience: Duration,
}

impl Countdown {
    pub fn of_daemons(count: usize, now: Timestamp) -> Self {
        Self { left: count, deadline: after(now, DAEMON_PATIENCE), patience: DAEMON_PATIENCE }
    }

    pub fn of_replicas(count: usize, now: Timestamp) -> Self {
        Self { left: count, deadline: after(now, FIRST_REPLICA_PATIENCE), patience: NEXT_REPLICA_PATIENCE }
    }

    /// These pods can wait for their node to open, so the others do not wait long for them.
    pub fn of_displaced(count: usize, now: Timestamp) -> Self {
        Self { left: count, deadline: after(now, NEXT_REPLICA_PATIENCE), patience: NEXT_REPLICA_PATIENCE }
    }

    pub fn is_over(&mut self, left: usize, now: Timestamp) -> bool {
        if left < self.left {
            (self.left, self.deadline) = (left, after(now, self.patience));
        }
        left == 0 || now >= self.deadline
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wave_waits_only_while_pods_are_being_bound() {
        let ends_at = |start: fn(usize, Timestamp) -> Countdown, left: fn(usize) -> usize| {
            let at = |second| Timestamp::UNIX_EPOCH + Duration::from_secs(second as u64);
            let mut countdown = start(left(0), at(0));
            (0..99).find(|second| countdown.is_over(left(*second), at(*second))).unwrap()
        };
        let courses: [fn(usize) -> usize; 4] = [|_| 0, |_| 20, |second| 20 - second, |second| 20 - second.min(4)];
        assert_eq!(courses.map(|left| ends_at(Countdown::of_daemons, left)), [0, 5, 20, 9]);
        assert_eq!(courses.map(|left| ends_at(Countdown::of_replicas, left)), [0, 11, 20, 6]);
        assert_eq!(courses.map(|left| ends_at(Countdown::of_displaced, left)), [0, 2, 20, 6]);
    }
}
