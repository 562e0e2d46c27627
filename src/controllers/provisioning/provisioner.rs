//! Decides when to plan, and creates the claims of each plan.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use jiff::Timestamp;
use kube::Resource;
use parking_lot::Mutex;

use super::{report, room};
use crate::api::custom::NodeClaim;
use crate::controllers::Nominator;
use crate::controllers::claim_writer::ClaimWriter;
use crate::controllers::planning::Planning;
use crate::decide::churn::Churn;
use crate::decide::{Assignment, Buying, Decider, claims};
use crate::metrics::Metrics;
use crate::model::Backoff;
use crate::planner::Launch;
use crate::runtime::{Batcher, Events, WriteError, compute};
use crate::state::{Change, Field, State};

/// Waiting pods are planned for this often even if nothing that Joiner listens to has changed.
const PERIOD: Duration = Duration::from_secs(10);
/// While planned pods are landing, such a plan would only repeat the last, so it is put off for up to this long.
const LONGEST_PERIOD: Duration = Duration::from_mins(1);
const TICK: Duration = Duration::from_millis(500);
const CONCURRENT_WRITES: usize = 16;
/// How long a pool is passed over once the API server has refused one of its claims.
const POOL_BACKOFF: Backoff = Backoff(Duration::from_secs(20), Duration::from_mins(5));

pub struct Provisioner {
    pub decider: Decider<'static>,
    pub state: &'static State,
    pub planning: &'static Planning,
    pub churn: &'static Mutex<Churn>,
    pub batcher: &'static Batcher,
    pub claims: ClaimWriter,
    pub nominator: &'static Nominator,
    pub events: &'static Events,
    pub metrics: &'static Metrics,
}

/// A write to the status is none.
fn is_edit<R: Resource>(change: &Change<R>) -> bool {
    let generation = |object: &Option<Arc<R>>| object.as_ref().map(|object| object.meta().generation);
    generation(&change.old) != generation(&change.new)
}

impl Provisioner {
    fn listen(&'static self) {
        let (state, request) = (self.state, || self.batcher.request());
        state.on_offerings_change(request);
        state.volume_claims.on_change(move |_| request());
        state.storage_classes.on_change(move |_| request());
        state.csi_drivers.on_change(move |_| request());
        state.storage_capacities.on_change(move |_| request());
        state.claim_templates.on_change(move |_| request());
        state.device_classes.on_change(move |_| request());
        state.pod_templates.on_change(move |_| request());
        state.pod_groups.iter().for_each(|store| {
            store.on_change(move |change| {
                if change.old.is_none() {
                    request()
                }
            })
        });
        state.buffers.on_change(move |change| {
            if is_edit(change) {
                request()
            }
        });
        state.provisioning_requests.on_change(move |change| {
            if is_edit(change) {
                request()
            }
        });
        state.nodes.on_change(move |change| {
            let has_started = change.both().map(|node| node.is_initialized()).eq([false, true]);
            if change.new.is_none() || (has_started && self.decider.at(Timestamp::now()).is_room_wanted()) {
                request();
            }
        });
        state.claims.on_change(move |change| {
            let is_capacity = |claim: &Option<Arc<NodeClaim>>| claim.as_ref().is_some_and(|claim| !claim.is_deleting());
            if is_capacity(&change.old) && !is_capacity(&change.new) {
                request();
            }
        });
        state.pods.on_change(move |change| {
            match [&change.old, &change.new].map(|pod| pod.as_ref().is_some_and(|pod| pod.is_unschedulable())) {
                [false, true] => request(),
                [true, false] => self.planning.assignments.lock().note_landing(&change.key, Timestamp::now()),
                _ => {}
            }
        });
    }

    pub async fn run(&'static self) {
        self.listen();
        self.batcher.request();
        let (mut last, mut period, mut recheck) = (Instant::now(), PERIOD, None);
        loop {
            let is_requested =
                self.batcher.wait(TICK).await || recheck.take_if(|time| *time <= Timestamp::now()).is_some();
            let is_landing = self.planning.assignments.lock().is_landing(Timestamp::now());
            if is_landing {
                // Pods that the scheduler has passed over get their turn as soon as it is done with the others.
                period = TICK;
            }
            if !is_requested && last.elapsed() < if is_landing { LONGEST_PERIOD } else { period } {
                continue;
            }
            let state = self.state;
            period = if is_landing { TICK } else { PERIOD };
            if !state.is_synced_for_purchases() {
                period = TICK;
            } else if state.pods.has(&Field::Waiting)
                || state.claims.has(&Field::Deleting)
                || self.decider.at(Timestamp::now()).is_room_wanted()
            {
                recheck = self.round().await;
            }
            last = Instant::now();
        }
    }

    /// Returns when the next pod has waited long enough for room.
    async fn round(&'static self) -> Option<Timestamp> {
        let turn = self.planning.turn.lock().await;
        let start = Instant::now();
        let span = tracing::info_span!("provisioning", pods = self.state.pods.keys_by(&Field::Waiting).len());
        let decide = move || {
            let (decider, buying) = (self.decider.at(Timestamp::now()), Buying::Allowed(self.churn));
            let (view, plan) = decider.provision(&self.planning.assignments, buying);
            *self.metrics.stalls.of_pods.lock() = decider.stalled_pods(&view, &plan);
            self.metrics.pods.planned(start.elapsed(), &view, &plan, Timestamp::now());
            (view, plan)
        };
        *self.metrics.pods.planning_since.lock() = Some(start);
        let outcome = compute(span, decide).await;
        *self.metrics.pods.planning_since.lock() = None;
        let (view, plan) = outcome?;
        if !plan.launches.is_empty() {
            tracing::info!(
                pods = plan.launches.iter().map(|launch| launch.node.pods.len()).sum::<usize>(),
                nodes = plan.launches.len(),
                price_per_hour = plan.price().as_f64(),
                lower_bound = plan.lower_bound.as_f64(),
                unschedulable = plan.unschedulable.len(),
                seconds = start.elapsed().as_secs_f64(),
                "planned new nodes"
            );
        }
        for (daemon_set, problem) in &view.broken_daemon_sets {
            tracing::debug!(%daemon_set, %problem, "no room is kept for a DaemonSet whose pods would be refused");
        }
        // The status of a buffer is to say at once that its new nodes are on their way.
        if !plan.launches.is_empty() && !view.buffers.is_empty() {
            self.batcher.request();
        }
        // This is judged first, while the pods that are bought for still have their last assignment.
        let stale = self.decider.at(Timestamp::now()).stale_nominations(&self.planning.assignments, &view, &plan);
        futures::stream::iter(&plan.launches).for_each_concurrent(CONCURRENT_WRITES, |launch| self.buy(launch)).await;
        let useless = self.decider.at(Timestamp::now()).give_backs(&self.planning.assignments, &view, &plan);
        room::give_back(self.claims, self.events, useless).await;
        drop(turn);
        room::report(self.decider, self.claims.writer, &view, &plan).await;
        futures::stream::iter(stale).for_each_concurrent(CONCURRENT_WRITES, |pod| self.nominator.withdraw(pod)).await;
        report::explain(self.state, self.events, &self.planning.assignments, &view, &plan);
        view.awaiting_room.into_values().min()
    }

    async fn buy(&self, launch: &Launch) {
        let backed_off = &self.decider.inventory.backed_off_pools;
        let is_backed_off = || backed_off.lock().waiting(&launch.pool, Timestamp::now()).is_some();
        let pool = self.state.pools.named(&launch.pool).filter(|pool| pool.metadata.deletion_timestamp.is_none());
        let (Some(pool), false) = (pool, is_backed_off()) else { return };
        match self.claims.create(&claims::for_launch(launch, &pool), "provisioned").await {
            Ok(claim) => {
                tracing::debug!(nodeclaim = claim.name(), pods = launch.node.pods.len(), "created a NodeClaim");

                for pod in &launch.node.pods {
                    self.planning.assignments.lock().assign(
                        &pod.key,
                        Assignment::Bought(claim.name().into()),
                        Timestamp::now(),
                    );
                    if let Some(record) = self.state.pods.get(&pod.key) {
                        self.events.normal(
                            &*record,
                            "Nominated",
                            format_args!("Planned for the NodeClaim {}", claim.name()),
                        );
                    }
                }
            }
            Err(error) => {
                tracing::warn!(nodepool = &*launch.pool, %error, "cannot create a NodeClaim");
                self.events.warning(&*pool, "FailedCreate", format!("Cannot create a NodeClaim: {error}"));

                if matches!(error, WriteError::Refused { code, .. } if code != 429) && !is_backed_off() {
                    backed_off.lock().start(launch.pool.clone(), error.to_string(), POOL_BACKOFF, Timestamp::now());
                }
                self.batcher.request();
            }
        }
    }
}
