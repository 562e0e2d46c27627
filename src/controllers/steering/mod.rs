//! Makes the scheduler follow the plan: new nodes are held shut, their pods are nominated, and then they open.
//!
//! Nothing here binds a pod, and no failure here keeps a node shut. `docs/planner.md` gives the reasons.

pub mod hold;
pub mod nomination;
mod seating;
mod wave;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use indexmap::IndexSet;

use self::wave::{Progress, Wave};
use super::context::Context;
use super::provisioning::{self, Buying, Seat};

use crate::model::{Name, ObjectKey};
use crate::planner::Target;
use crate::state::Field;

const POLL: Duration = Duration::from_millis(100);
const LONGEST_CATCH_UP: Duration = Duration::from_secs(10);
/// The scheduler has more to do for each change than Joiner, so it gets this multiple of the lag on top.
const CATCH_UP_MARGIN: f64 = 1.5;
const CONCURRENT_WRITES: usize = 64;

pub async fn run(cx: Arc<Context>) {
    loop {
        match gather(&cx).await {
            wave if wave.is_empty() => cx.steering_wanted.notified().await,
            wave => open(&cx, wave).await,
        }
        tokio::time::sleep(POLL).await;
    }
}

/// The held nodes that could take pods, once their fellows have joined them.
async fn gather(cx: &Context) -> Vec<Name> {
    let mut wave = Wave::new(Instant::now());
    loop {
        let is_buying = cx.planning.try_lock().is_err();
        let held = cx.state.nodes.by(&Field::Held).into_iter();
        let ready: Vec<Name> =
            held.filter(|node| hold::is_all_that_is_left(&cx.state, node)).map(|node| node.name.clone()).collect();
        let starting = cx.state.claims.keys_by(&Field::Starting).len();
        let progress = Progress { ready: ready.len(), starting, pods: cx.ledger.lock().len(), is_buying };
        if ready.is_empty() || wave.closes(progress, Instant::now()) {
            return ready;
        }
        tokio::time::sleep(POLL).await;
    }
}

async fn open(cx: &Arc<Context>, wave: Vec<Name>) {
    let start = Instant::now();
    let seats = seat(cx, &wave).await;
    let nominate = async |(pod, node): &(ObjectKey, Name)| nomination::nominate(cx, pod, node).await;
    futures::stream::iter(0..seats.len()).for_each_concurrent(CONCURRENT_WRITES, |at| nominate(&seats[at])).await;

    let_watches_catch_up(cx, &seats).await;
    // The first node to open wakes every pod, so nodes open in the order in which their pods will be tried.
    let nodes: IndexSet<Name> = seats.iter().map(|(_, node)| node.clone()).chain(wave).collect();
    let lift = async |node: Name| {
        if let Err(error) = hold::lift(&cx.state, &cx.steering_writer, &node).await {
            tracing::warn!(node = &*node, %error, "cannot lift a hold, and will try again");
            tokio::time::sleep(10 * POLL).await;
        }
    };
    let opened = nodes.len();
    futures::stream::iter(nodes).for_each_concurrent(CONCURRENT_WRITES, lift).await;
    tracing::info!(nodes = opened, pods = seats.len(), seconds = start.elapsed().as_secs_f64(), "opened nodes");
}

/// After a burst of writes, the watch on pods trails the one on nodes. A scheduler that sees a node open before it has
/// seen all nominations gives their room away. Joiner's own watch shows how far behind the scheduler's is likely to be.
async fn let_watches_catch_up(cx: &Context, seats: &[(ObjectKey, Name)]) {
    let start = Instant::now();
    let last = seats.iter().filter_map(|(pod, _)| cx.state.pods.get(pod)?.resource_version.parse().ok()).max();
    while last.is_some_and(|last| !cx.state.pods.has_watched(last)) && start.elapsed() < LONGEST_CATCH_UP {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    tokio::time::sleep(start.elapsed().mul_f64(CATCH_UP_MARGIN)).await;
}

/// The pods to nominate, each with its node. Planning again takes in whatever has changed since the purchase.
async fn seat(cx: &Arc<Context>, wave: &[Name]) -> Vec<(ObjectKey, Name)> {
    let _turn = cx.planning.lock().await;
    let Some((survey, plan)) = provisioning::think(cx, Buying::Forbidden).await else { return Vec::new() };
    let mut claims: HashMap<&Name, Option<&Name>> = wave.iter().map(|node| (node, None)).collect();
    for (claim, at) in &survey.claims {
        claims.entry(&survey.snapshot.nodes[*at].name).and_modify(|known| *known = Some(claim));
    }
    let places = plan.placements.iter().filter_map(|placement| match &placement.target {
        Target::Existing(node) if claims.contains_key(node) => {
            Some((survey.pods.get(&placement.pod.key).filter(|pod| pod.is_waiting())?.clone(), node.clone()))
        }
        _ => None,
    });
    let mut ledger = cx.ledger.lock();
    let seats = seating::in_queue_order(places.collect());
    for (pod, claim) in seats.iter().filter_map(|(pod, node)| Some((pod, (*claims.get(node)?)?))) {
        ledger.seat(pod.key(), Seat::Launching(claim.clone()), Instant::now());
    }
    seating::uncrowded(seats).into_iter().map(|(pod, node)| (pod.key().clone(), node)).collect()
}
