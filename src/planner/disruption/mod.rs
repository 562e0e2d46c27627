//! Which nodes to remove or replace, and in which order their pods go.
//!
//! Like a plan, a decision depends on its input alone and stops after a counted amount of work. `docs/disruption.md`
//! describes the steps.

mod board;
mod decision;
mod filling;
mod outlook;
mod proposal;
mod rehearsal;
mod replacements;
mod search;
mod stages;
mod values;
mod worth;

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use self::board::Board;
pub use self::decision::{Decision, Keep, Move};
use self::search::Search;
pub use self::stages::{Errand, route};

use crate::model::{Candidate, Fleet, Name, Pod, Snapshot};

pub fn decide(snapshot: &Snapshot, fleet: &Fleet) -> Decision {
    if !fleet.candidates.iter().any(Candidate::is_for_any) {
        return Decision::default();
    }
    let (snapshot, awaited) = with_pending_placed(snapshot);
    let mut fleet = fleet.clone();
    fleet.candidates.retain(|candidate| !awaited.contains(&snapshot.nodes[candidate.node].name));
    let movers = fleet.candidates.iter().flat_map(|candidate| candidate.movers.iter().map(|pod| (pod, candidate.node)));
    Board::with(&snapshot, movers, |board| Search::new(board, &snapshot, &fleet).run())
}

/// Stands for a pod that is on its way to a node. It takes its room and keeps its distance, but is counted in no spread.
pub fn placeholder(pod: &Pod) -> Arc<Pod> {
    Arc::new(Pod { terminating: true, ..pod.clone() })
}

/// The snapshot once its pending pods have taken the room that there is, and the nodes that they wait for.
fn with_pending_placed(snapshot: &Snapshot) -> (Cow<'_, Snapshot>, HashSet<Name>) {
    if snapshot.pending.is_empty() {
        return (Cow::Borrowed(snapshot), HashSet::new());
    }
    let mut settled = Snapshot { pools: Vec::new(), ..snapshot.clone() };
    let arrivals = super::plan(&settled).arrivals();
    for node in &mut settled.nodes {
        node.pods.extend(arrivals.get(&node.name).into_iter().flatten().cloned());
    }
    settled.pending.clear();
    settled.pools.clone_from(&snapshot.pools);
    (Cow::Owned(settled), arrivals.into_keys().collect())
}
