//! Makes one decision, and starts its moves.

use std::time::Instant;

use futures::StreamExt;
use jiff::Timestamp;

use super::controller::DisruptionController;
use super::marks;
use super::report::{self, Reporter};
use crate::decide::disruption::Candidates;
use crate::decide::disruption::moves::{Blame, Moves};
use crate::decide::disruption::start::Started;
use crate::decide::shedding::{self, CostChange, Shedding};
use crate::decide::snapshot::Demand;
use crate::planner::disruption::{self, Decision};
use crate::runtime::{WriteError, compute};

const CONCURRENT_CREATES: usize = 16;

/// Returns whether a move has started.
pub async fn round(ctl: &'static DisruptionController, moves: &mut Moves, reporter: &mut Reporter) -> bool {
    // A plan that is half on record would show room that is taken. Pending pods need not wait for the writes that follow:
    // if a replacement and a purchase spend the same limit, the launch of one of them finds that out.
    let turn = ctl.planning.turn.lock().await;
    let (candidates, decision, costs) = if ctl.decider().could_any_node_go() {
        let (span, moves) = (tracing::info_span!("disruption", moves = moves.underway.len()), moves.clone());
        let Some(outcome) = compute(span, move || decide(ctl, &moves)).await else { return false };
        outcome
    } else {
        ctl.metrics.disruption.nothing_to_decide();
        ctl.pod_events.churn.lock().forget_old(Timestamp::now());
        *ctl.shedding.lock() = Shedding::default();
        (Candidates::default(), Decision::default(), shedding::left_over(ctl.state))
    };
    drop(turn);
    reporter.note_decision(ctl, &candidates, &decision);
    let started = moves.start(ctl.state, &candidates, &decision, Timestamp::now(), |_| ());
    for Started { index, record, .. } in &started {
        let pods = decision.transfers.iter().filter(|each| each.part_of == *index).count();
        report::started(ctl, record, &decision.moves[*index], pods);
    }
    reporter.publish(ctl, moves);
    marks::sync(ctl, moves).await;
    for order in &started {
        buy(ctl, moves, order, &decision.moves[order.index]).await;
    }
    marks::write_costs(ctl, costs).await;
    !started.is_empty()
}

fn decide(ctl: &DisruptionController, moves: &Moves) -> (Candidates, Decision, Vec<CostChange>) {
    let (start, decider) = (Instant::now(), ctl.decider());
    let mut view = decider.view_with(&ctl.planning.assignments, Demand::Waiting);
    let mut candidates = decider.candidates_during(moves, ctl.pod_events, &mut view);
    candidates.fleet.turn = rand::random::<u32>() as usize;
    let decision = decider.decide(&mut view.snapshot, &mut candidates);
    ctl.metrics.disruption.decided(start.elapsed(), decision.is_cut_short, candidates.eligible());
    ctl.metrics.disruption.scored(ctl.state, &candidates, &view.snapshot.nodes, &decision);
    let costs = decider.shed(&mut ctl.shedding.lock(), &ctl.pod_events.churn, &view, &candidates.ripening);
    (candidates, decision, costs)
}

async fn buy(ctl: &DisruptionController, moves: &mut Moves, order: &Started, planned: &disruption::Move) {
    let create = async |at: usize| {
        let claim = ctl.claims.create(&order.claims[at], planned.reason.label()).await?;
        ctl.events.normal(
            &*claim,
            "DisruptionLaunching",
            format_args!("Launching NodeClaim: {}", planned.reason.as_str()),
        );
        Ok(())
    };
    let results = futures::stream::iter(0..order.claims.len()).map(create).buffer_unordered(CONCURRENT_CREATES);
    let results: Vec<Result<(), WriteError>> = results.collect().await;
    if let Some((error, node)) = results.into_iter().find_map(Result::err).zip(planned.sources.first()) {
        ctl.undo(moves, node, Blame::WholeMove, &format!("its replacement could not be created: {error}"));
    }
}
