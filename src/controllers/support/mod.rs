//! Machinery that several controllers use.

pub mod claims;
pub mod cooldown;
pub mod events;
pub mod offers;
pub mod overlays;
pub mod queue;
pub mod readiness;
pub mod startup;
pub mod stocks;
pub mod usage;
pub mod vetoes;
pub mod writer;

use std::time::Duration;

use jiff::Timestamp;

/// The time from `earlier` to `later`, or zero if they are the other way round.
pub fn between(earlier: Timestamp, later: Timestamp) -> Duration {
    Duration::try_from(later.duration_since(earlier)).unwrap_or_default()
}

pub fn after(time: Timestamp, duration: Duration) -> Timestamp {
    time.saturating_add(duration).unwrap_or(Timestamp::MAX)
}
