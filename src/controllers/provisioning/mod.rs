//! The provisioning loop: batch the pending pods, plan, create claims, and say why pods are left.

mod batcher;

mod ledger;
pub(super) mod purchase;
mod report;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;

pub use self::batcher::Batcher;
pub use self::ledger::{Ledger, Seat};
use super::context::Context;
use super::support::readiness::PoolProblem;
use super::survey::{Demand, Survey};
use crate::model::{Name, NodeStage};
use crate::planner::{self, Plan, Target};
use crate::state::Field;

/// Waiting pods are planned for this often even if nothing that Joiner listens to has changed.
const PERIOD: Duration = Duration::from_secs(10);
/// While planned pods are landing, such a plan would only repeat the last, so it is put off for up to this long.
const LONGEST_PERIOD: Duration = Duration::from_mins(1);
const TICK: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Buying {
    Allowed,
    Forbidden,
}

pub async fn run(cx: Arc<Context>) {
    cx.batcher.request();
    let (mut last, mut period) = (Instant::now(), PERIOD);
    loop {
        let is_requested = cx.batcher.wait(TICK, cx.settings.batch_idle, cx.settings.batch_max).await;
        let is_landing = cx.ledger.lock().is_landing(Instant::now());
        if is_landing {
            // Pods that the scheduler has passed over get their turn as soon as it is done with the others.
            period = TICK;
        }
        if !is_requested && last.elapsed() < if is_landing { LONGEST_PERIOD } else { period } {
            continue;
        }
        let state = &cx.state;
        period = if is_landing { TICK } else { PERIOD };
        if !state.is_synced() {
            period = TICK;
        } else if state.pods.has(&Field::Waiting) || state.claims.has(&Field::Deleting) {
            round(&cx).await;
        }
        last = Instant::now();
    }
}

async fn round(cx: &Arc<Context>) {
    let _turn = cx.planning.lock().await;
    let start = Instant::now();
    let Some((survey, plan)) = think(cx, Buying::Allowed).await else { return };
    cx.metrics.planned(start.elapsed(), survey.pods.len(), plan.unschedulable.len());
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
    for (daemon_set, problem) in &survey.broken_daemon_sets {
        tracing::debug!(%daemon_set, %problem, "no room is kept for a DaemonSet whose pods would be refused");
    }
    purchase::carry_out(cx, &plan.launches).await;
    report::explain(cx, &survey, &plan);
}

/// Plans, and enters in the ledger the pods that need no new node. The caller holds the planning lock.
pub(super) async fn think(cx: &Arc<Context>, buying: Buying) -> Option<(Survey, Plan)> {
    let cx = cx.clone();
    let work = move || {
        let mut survey =
            Survey::take(&cx.state, &cx.inventory, cx.settings.policies, Demand::Refused, Timestamp::now());
        cx.ledger.lock().advise(&mut survey, Instant::now());
        survey.snapshot.pools.retain(|pool| match cx.benched_pools.lock().waiting(&pool.name, Instant::now()) {
            Some((_, refusal)) => {
                survey.unusable_pools.push((pool.name.clone(), PoolProblem::ClaimsRefused(refusal)));
                false
            }
            None => buying == Buying::Allowed,
        });
        let plan = if survey.pods.is_empty() { Plan::default() } else { planner::plan(&survey.snapshot) };
        seat_on_existing_nodes(&mut cx.ledger.lock(), &survey, &plan);
        (survey, plan)
    };
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.inspect_err(|error| tracing::error!(%error, "planning failed and will be tried again")).ok()
}

fn seat_on_existing_nodes(ledger: &mut Ledger, survey: &Survey, plan: &Plan) {
    let nodes = &survey.snapshot.nodes;
    let claims: HashMap<&Name, (&Name, NodeStage)> =
        survey.claims.iter().map(|(claim, at)| (&nodes[*at].name, (claim, nodes[*at].stage))).collect();
    let now = Instant::now();
    for placement in &plan.placements {
        let Target::Existing(node) = &placement.target else { continue };
        let seat = match claims.get(node) {
            Some((claim, NodeStage::Launching)) => Seat::Launching(Name::clone(claim)),
            other => Seat::Running(other.map(|(claim, _)| Name::clone(claim))),
        };
        ledger.seat(&placement.pod.key, seat, now);
    }
}
