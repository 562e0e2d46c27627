//! Evicts the next few pods of the committed moves, and waits for their successors to land.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use itertools::Itertools;
use jiff::Timestamp;

use super::moves::{Atlas, Destination, Move, Moves, Phase, Trip};
use super::{blockers, marks};
use crate::api::builtin::{Owner, PodRecord};
use crate::controllers::survey::{Demand, Survey};
use crate::controllers::{Context, drain};
use crate::model::{Name, Pod};
use crate::planner::disruption::{self, Errand};
use crate::state::{Field, State};

const CONCURRENT_EVICTIONS: usize = 16;
const POLL: Duration = Duration::from_millis(10);
/// The next stage starts after this long, even if a successor has not appeared.
const LANDING_PATIENCE: Duration = Duration::from_secs(5);
/// A StatefulSet makes the successor only once the pod has stopped, so up to this much of its grace period is added.
const STOPPING_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Default)]
struct Stage {
    /// All that are left, in their new order.
    trips: Vec<Trip>,
    pods: Vec<Arc<PodRecord>>,
    to: Option<Name>,
    /// By source, a pod that has nowhere to go.
    stranded: HashMap<Name, Arc<Pod>>,
}

/// Returns whether a pod has left.
pub async fn advance(cx: &Arc<Context>, moves: &mut Moves) -> bool {
    let committed = moves.sources().filter(|(own, _)| own.phase != Phase::Preparing);
    let active: HashMap<Name, bool> =
        committed.map(|(_, source)| (source.node.clone(), is_paused(moves, &source.node))).collect();
    if !moves.trips.iter().any(|trip| active.contains_key(&trip.from)) {
        moves.open = None;
        return false;
    }
    let (shared, trips, shunned) = (cx.clone(), moves.trips.clone(), moves.shunned.clone());
    let stage = tokio::task::spawn_blocking(move || plan(&shared, trips, &active, &shunned)).await;
    let Ok(Stage { trips, mut pods, to, stranded }) = stage else { return false };
    moves.trips = trips;
    for source in moves.underway.iter_mut().flat_map(|each| &mut each.sources) {
        let since = source.stranded.as_ref().map_or_else(Instant::now, |(since, _)| *since);
        source.stranded = stranded.get(&source.node).map(|pod| (since, pod.clone()));
    }
    pods.retain(|pod| pod.node_name.as_ref().is_some_and(|node| !is_paused(moves, node)));
    moves.open = to.filter(|_| !pods.is_empty());
    if pods.is_empty() {
        return false;
    }
    marks::sync(cx, moves).await;
    evict(cx, moves, &pods).await
}

/// Evictions are wasted on a node that may have to stay, and before the first, that goes for its whole move.
fn is_paused(moves: &Moves, node: &Name) -> bool {
    moves.sources().find(|(_, source)| source.node == *node).is_none_or(|(own, source)| {
        source.stranded.is_some() || (own.phase != Phase::Evicting && own.sources.iter().any(|s| s.stranded.is_some()))
    })
}

/// `active` has the sources of the committed moves, each with whether it is paused.
fn plan(cx: &Context, trips: Vec<Trip>, active: &HashMap<Name, bool>, shunned: &HashSet<Name>) -> Stage {
    let now = Timestamp::now();
    let mut survey = Survey::take(&cx.state, &cx.inventory, cx.settings.policies, Demand::Waiting, now);
    cx.ledger.lock().recall(&mut survey);
    survey.snapshot.pools.clear();
    let atlas = Atlas::of(&survey);
    let (mut errands, mut records, mut own, mut aside) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for trip in trips {
        let Some(from) = atlas.node(&trip.from) else { continue };
        let Some(pod) = survey.residents[from].iter().find(|pod| *pod.key() == trip.pod.key).cloned() else { continue };
        match active.get(&trip.from) {
            Some(_) if pod.surge.is_some() => aside.push(Trip { to: None, ..trip }),
            Some(is_paused) if pod.is_movable() => {
                let is_due = !is_paused
                    && !drain::stays(&pod, now)
                    && blockers::of_pod(&cx.state, &pod, now).is_none()
                    && cx.evictions.lock().waiting(&pod.uid, Instant::now()).is_none();
                errands.push(Errand { pod: pod.pod.clone(), from, to: atlas.end_of(&trip), is_due });
                records.push(pod);
                own.push(trip);
            }
            Some(_) if pod.owner != Owner::StatefulSet => {}
            _ => {
                atlas.reserve(&mut survey, &trip);
                aside.push(trip);
            }
        }
    }
    let shunned = shunned.iter().filter_map(|name| atlas.node(name)).collect();
    let route = disruption::route(&survey.snapshot, &errands, &shunned);
    let name = |node: usize| survey.snapshot.nodes[node].name.clone();
    let routed =
        route.steps.iter().map(|(errand, to)| Trip { to: Some(Destination::Node(name(*to))), ..own[*errand].clone() });
    let stranded = route.stranded.iter().map(|errand| &own[*errand]);
    Stage {
        trips: routed.chain(stranded.clone().cloned()).chain(aside).collect(),
        pods: route.steps[..route.stage].iter().map(|(errand, _)| records[*errand].clone()).collect(),
        to: route.steps.first().map(|(_, to)| name(*to)),
        stranded: stranded.map(|trip| (trip.from.clone(), trip.pod.clone())).collect(),
    }
}

async fn evict(cx: &Context, moves: &mut Moves, pods: &[Arc<PodRecord>]) -> bool {
    let owners = pods.iter().map(|pod| &pod.owner_path).unique();
    let elders: HashSet<Name> =
        owners.flat_map(|owner| replicas(&cx.state, owner)).map(|pod| pod.uid.clone()).collect();
    let attempts = futures::stream::iter(0..pods.len()).map(|at| drain::remove(cx, &pods[at], None));
    let attempts: Vec<drain::Attempt> = attempts.buffered(CONCURRENT_EVICTIONS).collect().await;

    let is_surging = |pod: &PodRecord| cx.state.pods.get(pod.key()).is_some_and(|now| now.surge.is_some());
    let mut leaving = Vec::new();
    for (pod, attempt) in pods.iter().zip(attempts) {
        let has_left = attempt.obstacle.is_none() || is_surging(pod);
        leaving.extend(has_left.then_some(pod));
        for own in &mut moves.underway {
            if has_left && own.sources.iter().any(|source| Some(&source.node) == pod.node_name.as_ref()) {
                (own.phase, own.progressed) = (Phase::Evicting, Instant::now());
            }
        }
    }

    // A move that only waits for its turn does not stand still.
    let is_queued = |own: &&mut Move| own.phase != Phase::Preparing && own.sources.iter().all(|s| s.obstacle.is_none());
    moves
        .underway
        .iter_mut()
        .filter(|_| !leaving.is_empty())
        .filter(is_queued)
        .for_each(|own| own.progressed = Instant::now());

    let stopping = leaving.iter().filter(|pod| pod.owner == Owner::StatefulSet).map(|pod| pod.grace_period).max();
    let end = Instant::now() + LANDING_PATIENCE + stopping.unwrap_or_default().min(STOPPING_PATIENCE);
    let expected = leaving.iter().filter(|pod| pod.owner != Owner::Nobody).counts_by(|pod| &pod.owner_path);
    let has_been_tried =
        |pod: &&Arc<PodRecord>| !elders.contains(&pod.uid) && (pod.node_name.is_some() || pod.unschedulable.is_some());
    let is_out = |pod: &&Arc<PodRecord>| {
        cx.state.pods.get(pod.key()).is_none_or(|now| now.uid != pod.uid || !now.is_movable() || now.surge.is_some())
    };
    let have_landed = || {
        leaving.iter().all(is_out)
            && expected
                .iter()
                .all(|(owner, count)| replicas(&cx.state, owner).iter().filter(has_been_tried).count() >= *count)
    };
    while !have_landed() && Instant::now() < end {
        tokio::time::sleep(POLL).await;
    }
    let successors = expected.keys().flat_map(|owner| replicas(&cx.state, owner)).filter(|pod| has_been_tried(&pod));
    for pod in successors {
        let (node, planned) = (pod.node_name.as_deref(), moves.open.as_deref());
        tracing::debug!(pod = %pod.key(), node, planned, "a successor has been scheduled");
        cx.metrics.disruption.landed(node.map(|node| Some(node) == planned));
    }
    !leaving.is_empty()
}

fn replicas(state: &State, owner: &Name) -> Vec<Arc<PodRecord>> {
    state.pods.by(&Field::Owner(owner.clone()))
}
