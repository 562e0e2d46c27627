//! The disruption loop: asks the planner which nodes should go, and carries its moves out.
//!
//! Moves live in memory alone. Taints, conditions and replacements that belong to no move are taken away, so a
//! restart undoes what it interrupts, except for the claims that were deleted already.

pub(super) mod blockers;
mod census;
mod deciding;
mod draining;
mod marks;
mod moves;
mod pace;
mod preparing;
mod report;
mod staging;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

pub use self::census::{Census, Recollection, allowance, price};
use self::moves::Moves;
use self::pace::{Activity, Pace};
pub(super) use self::report::Notices;
use self::report::Reporter;
use super::Context;
use super::support::queue::Queue;
use crate::model::ObjectKey;
use crate::state::Field;

const TICK: Duration = Duration::from_millis(250);
const LONGEST_TICK: Duration = Duration::from_secs(10);

pub async fn run(cx: Arc<Context>, claims: Queue<ObjectKey>) {
    let (mut moves, mut reporter, mut pace) = (Moves::default(), Reporter::new(claims), Pace::new(Instant::now()));
    loop {
        if !cx.state.is_synced() {
            tokio::time::sleep(TICK).await;
            continue;
        }
        let start = Instant::now();
        preparing::advance(&cx, &mut moves).await;
        let has_evicted = staging::advance(&cx, &mut moves).await;
        draining::advance(&cx, &mut moves).await;
        // A move that waits takes a snapshot at every tick, which in a large cluster must leave time for the rest.
        let rest = if has_evicted { Duration::ZERO } else { (start.elapsed() * 4).clamp(TICK, LONGEST_TICK) };
        reporter.publish(&cx, &moves);
        marks::sync(&cx, &moves).await;

        let activity = match has_evicted {
            true => Activity::Evicting,
            false if moves.underway.is_empty() && !cx.state.claims.has(&Field::Deleting) => Activity::None,
            false => Activity::Removing,
        };
        if pace.is_due(activity, cx.decision_wanted.swap(false, Ordering::Relaxed), Instant::now()) {
            let start = Instant::now();
            let has_started = deciding::round(&cx, &mut moves, &mut reporter).await;
            pace.note_decision(start..Instant::now(), has_started);
        }
        tokio::time::sleep(rest).await;
    }
}

/// Leaves no node marked behind a Joiner that is stopping, unless it is being deleted.
pub async fn undo_all(cx: &Context) {
    marks::sync(cx, &Moves::default()).await;
}
