//! Makes one decision, and starts its moves.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use itertools::Itertools;
use jiff::Timestamp;
use kube::ResourceExt;

use super::census::{Census, Recollection};
use super::marks;
use super::moves::{Atlas, Blame, Destination, Move, Moves, Phase, Source, Trip};
use super::report::{self, Reporter};
use crate::api::custom::NodeClaim;
use crate::api::names;
use crate::controllers::Context;
use crate::controllers::node_claim::quiet;
use crate::controllers::provisioning::purchase;
use crate::controllers::support::claims;
use crate::controllers::support::writer::WriteError;
use crate::controllers::survey::{Demand, Survey};
use crate::model::{Name, NodeStage};
use crate::planner::Target;
use crate::planner::disruption::{self, Decision};
use crate::state::Field;

const LINGER: Duration = Duration::from_mins(2);
const CONCURRENT_CREATES: usize = 16;
/// The annotation is for people, and must stay small.
const MOST_NAMED: usize = 20;

/// Returns whether a move has started.
pub async fn round(cx: &Arc<Context>, moves: &mut Moves, reporter: &mut Reporter) -> bool {
    moves.rests.retain(|claim, _| cx.state.claims.named(claim).is_some());
    // Replacements spend the same limits as the nodes for pending pods.
    let _turn = cx.planning.lock().await;
    let (census, decision) = if could_any_node_go(cx) {
        let Some(outcome) = think(cx, moves).await else { return false };
        outcome
    } else {
        cx.metrics.disruption.nothing_to_decide();
        Default::default()
    };
    reporter.note_decision(cx, &census, &decision);
    moves.unquiet_since.clone_from(&census.unquiet_since);
    // Between two waves the marks stay, which saves taking them off and putting them on again.
    let is_between_waves =
        cx.state.claims.has(&Field::Deleting) && moves.last_ended.is_some_and(|end| end.elapsed() < LINGER);
    if !decision.shunned.is_empty() || (moves.underway.is_empty() && !is_between_waves) {
        moves.shunned = decision.shunned.iter().cloned().collect();
    }
    let orders =
        (0..decision.moves.len()).filter_map(|index| enter(cx, moves, &census, &decision, index)).collect_vec();
    let claims_of = |index: usize| orders.iter().find(|order| order.index == index).map(|order| &order.claims);
    moves.trips.extend(decision.transfers.iter().filter_map(|transfer| {
        let bought = |launch: usize| Some(Destination::Claim(claims_of(transfer.part_of)?.get(launch)?.name().into()));
        let to = match &transfer.target {
            Target::New(launch) => bought(*launch)?,
            Target::Existing(node) if decision.moves[transfer.part_of].successor.as_ref() == Some(node) => bought(0)?,
            Target::Existing(node) => claims_of(transfer.part_of).map(|_| Destination::Node(node.clone()))?,
        };
        Some(Trip { pod: transfer.pod.clone(), from: transfer.from.clone(), to: Some(to) })
    }));
    reporter.publish(cx, moves);
    marks::sync(cx, moves).await;
    for order in &orders {
        buy(cx, moves, order, &decision.moves[order.index]).await;
    }
    !orders.is_empty()
}

fn could_any_node_go(cx: &Context) -> bool {
    cx.state.claims.has(&Field::Drifted)
        || cx.state.pools.all().iter().any(|pool| pool.spec.disruption.quiet_period().is_some() && !pool.is_static())
        || cx.state.claims.all().iter().any(|claim| claim.is_unused_replacement())
}

async fn think(cx: &Arc<Context>, moves: &Moves) -> Option<(Census, Decision)> {
    let start = Instant::now();
    let last_event = |claim: Arc<NodeClaim>| Some((claim.name().into(), quiet::last_event(cx, &claim)?));
    let resting = moves.rests.iter().filter(|(_, rest)| start < rest.until);
    let mut known = Recollection {
        last_events: cx.state.claims.all().into_iter().filter_map(last_event).collect(),
        unquiet_since: moves.unquiet_since.clone(),
        resting: resting.map(|(claim, rest)| (claim.clone(), rest.why.clone())).collect(),
        leaving: moves.sources().map(|(_, source)| source.claim.name().into()).collect(),
        receiving: moves.underway.iter().flat_map(|each| each.replacements.iter().cloned()).collect(),
    };
    let (cx, trips) = (cx.clone(), moves.trips.clone());
    let work = move || {
        let (now, policies) = (Timestamp::now(), cx.settings.policies);
        let mut survey = Survey::take(&cx.state, &cx.inventory, policies, Demand::Waiting, now);
        cx.ledger.lock().recall(&mut survey);
        survey.snapshot.pools.retain(|pool| cx.benched_pools.lock().waiting(&pool.name, start).is_none());
        let atlas = Atlas::of(&survey);
        trips.iter().for_each(|trip| atlas.reserve(&mut survey, trip));
        let filled: HashSet<usize> = trips.iter().filter_map(|trip| atlas.end_of(trip)).collect();
        for (claim, node) in &survey.claims {
            known.receiving.extend(filled.contains(node).then(|| claim.clone()));
            if known.leaving.contains(claim) {
                survey.snapshot.nodes[*node].stage = NodeStage::Leaving;
            }
        }
        let mut census = Census::take(&cx.state, &cx.inventory, policies, &known, &mut survey, now);
        census.fleet.turn = rand::random::<u32>() as usize;
        let decision = disruption::decide(&survey.snapshot, &census.fleet);

        cx.metrics.disruption.decided(start.elapsed(), decision.is_cut_short, census.eligible());
        (census, decision)
    };
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.inspect_err(|error| tracing::error!(%error, "deciding failed and will be tried again")).ok()
}

/// The replacements for one of the decision's moves.
struct Order {
    index: usize,
    claims: Vec<NodeClaim>,
}

/// A move is on record before anything is written for it, so that nothing of it looks left over.
fn enter(cx: &Context, moves: &mut Moves, census: &Census, decision: &Decision, index: usize) -> Option<Order> {
    let planned = &decision.moves[index];
    let source = |node: &Name| {
        Some(Source { claim: census.claims.get(node)?.clone(), node: node.clone(), stranded: None, obstacle: None })
    };
    let sources: Vec<Source> = planned.sources.iter().map(source).collect::<Option<_>>()?;
    let mut claims = Vec::new();
    if planned.successor.is_some() {
        claims.push(claims::from_template(&*cx.state.pools.named(sources.first()?.claim.pool_name()?)?));
    }
    for launch in &planned.launches {
        claims.push(claims::for_launch(launch, &*cx.state.pools.named(&launch.pool)?));
    }
    let replaced = sources.iter().map(|source| source.claim.name()).take(MOST_NAMED).join(",");
    for claim in &mut claims {
        claim.annotations_mut().insert(names::REPLACES.to_owned(), replaced.clone());
    }
    let replacements = claims.iter().map(|claim| claim.name().into()).collect();
    let started =
        Move { reason: planned.reason, phase: Phase::Preparing, sources, replacements, progressed: Instant::now() };
    report::started(cx, &started, planned, decision.transfers.iter().filter(|each| each.part_of == index).count());
    moves.underway.push(started);
    Some(Order { index, claims })
}

async fn buy(cx: &Context, moves: &mut Moves, order: &Order, planned: &disruption::Move) {
    let create = async |at: usize| {
        let claim = purchase::create(cx, &order.claims[at], planned.reason.label()).await?;
        cx.events.normal(
            &*claim,
            "DisruptionLaunching",
            format_args!("Launching NodeClaim: {}", planned.reason.as_str()),
        );
        Ok(())
    };
    let results = futures::stream::iter(0..order.claims.len()).map(create).buffer_unordered(CONCURRENT_CREATES);
    let results: Vec<Result<(), WriteError>> = results.collect().await;
    if let Some((error, node)) = results.into_iter().find_map(Result::err).zip(planned.sources.first()) {
        moves.undo(cx, node, Blame::WholeMove, &format!("its replacement could not be created: {error}"));
    }
}
