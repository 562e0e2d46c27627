//! The order of the loop's steps, and what hurries its next decision.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::controller::DisruptionController;
use super::report::Reporter;
use super::{deciding, draining, marks, preparing, staging};
use crate::api::custom::{NodeClaim, conditions};
use crate::decide::disruption::moves::Moves;
use crate::decide::disruption::schedule::{Activity, Schedule};
use crate::decide::shedding::{self, Shedding};
use crate::runtime::leak;
use crate::state::Field;

const TICK: Duration = Duration::from_millis(250);
const LONGEST_TICK: Duration = Duration::from_secs(10);

impl DisruptionController {
    pub async fn run(&'static self) {
        let (state, is_wanted) = (self.state, leak(AtomicBool::default()));
        state.on_pool_edit(|_| is_wanted.store(true, Ordering::Relaxed));
        state.claims.on_change(|change| {
            let could_go =
                |claim: &NodeClaim| [conditions::DRIFTED, conditions::CONSOLIDATABLE].map(|kind| claim.is(kind));
            if change
                .new
                .as_deref()
                .is_some_and(|new| could_go(new) > change.old.as_deref().map(could_go).unwrap_or_default())
            {
                is_wanted.store(true, Ordering::Relaxed);
            }
        });
        let churn = &self.pod_events.churn;
        state.pods.on_change(move |change| {
            churn.lock().note_pod(state, change.old.as_deref(), change.new.as_deref(), Timestamp::now());
        });
        state.deployments.on_change(move |change| {
            if let (Some(old), Some(new)) = (&change.old, &change.new) {
                churn.lock().note_deployment(old, new, Timestamp::now());
            }
        });
        let (mut moves, mut reporter) = (Moves::default(), Reporter::default());
        let mut schedule = Schedule::new(Timestamp::now());
        loop {
            if !state.is_synced() {
                tokio::time::sleep(TICK).await;
                continue;
            }
            let start = Instant::now();
            moves.workloads.review(state, Timestamp::now());
            preparing::advance(self, &mut moves).await;
            let has_evicted = staging::advance(self, &mut moves).await;
            // A stage can take half a minute.
            if !state.is_synced() {
                continue;
            }
            draining::advance(self, &mut moves).await;
            // A move that waits takes a snapshot at every tick, which in a large cluster must leave time for the rest.
            let rest = if has_evicted { Duration::ZERO } else { (start.elapsed() * 4).clamp(TICK, LONGEST_TICK) };
            reporter.publish(self, &moves);
            marks::sync(self, &moves).await;
            let activity = match has_evicted {
                true => Activity::Evicting,
                false if moves.underway.is_empty() && !state.claims.has(&Field::Deleting) => Activity::None,
                false => Activity::Removing,
            };
            let (now, is_wanted) = (Timestamp::now(), is_wanted.swap(false, Ordering::Relaxed));
            if is_wanted && churn.lock().is_in_any_pool(now) {
                schedule.urge();
            }
            if schedule.is_due(activity, is_wanted, now) {
                let has_started = deciding::round(self, &mut moves, &mut reporter).await;
                schedule.note_decision(now..Timestamp::now(), has_started);
            }
            tokio::time::sleep(rest).await;
        }
    }

    /// Leaves no node or pod marked behind a Joiner that is stopping, unless it is being deleted.
    pub async fn undo_all(&self) {
        *self.shedding.lock() = Shedding::default();
        marks::sync(self, &Moves::default()).await;
        marks::write_costs(self, shedding::left_over(self.state)).await;
    }
}
