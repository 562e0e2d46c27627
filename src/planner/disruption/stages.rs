//! Which pods of the moves under way to evict next.
//!
//! The scheduler places a successor before anyone can nominate it. So pods leave in stages, each for one node, and
//! every stage starts from a fresh rehearsal of all that is left.

use std::collections::HashSet;
use std::sync::Arc;

use itertools::Itertools;

use super::board::{Board, Standard};
use super::rehearsal::{self, Slot};
use crate::fit::HostId;
use crate::model::{NodeStage, Pod, Snapshot};
use crate::planner::batch::PodId;

/// A pod that has to leave its node. Nodes are indexes into the snapshot's.
pub struct Errand {
    pub pod: Arc<Pod>,
    pub from: usize,
    /// `None` if no node is meant for it, or that node is gone.
    pub to: Option<usize>,
    /// Whether it could be evicted now.
    pub is_due: bool,
}

/// Errands are given by their indexes.
#[derive(Debug, Default)]
pub struct Route {
    /// Each errand that can be run, with its node, in an order that the scheduler accepts.
    pub steps: Vec<(usize, usize)>,
    /// How many of the first steps are to be taken now, together. They all lead to one node.
    pub stage: usize,
    /// Errands whose pods would have no node.
    pub stranded: Vec<usize>,
}

/// The nodes in `shunned` take pods only if no other does.
pub fn route(snapshot: &Snapshot, errands: &[Errand], shunned: &HashSet<usize>) -> Route {
    let (snapshot, _) = super::with_pending_placed(snapshot);
    let sources: HashSet<usize> = errands.iter().map(|errand| errand.from).collect();
    let open = snapshot.nodes.iter().positions(|node| node.stage == NodeStage::Running);
    let open = open.filter(|node| !sources.contains(node)).sorted_by_key(|node| shunned.contains(node));
    let open = open.map(HostId).collect_vec();
    let slot = |pod: PodId| {
        let to =
            errands[pod].to.filter(|to| snapshot.nodes[*to].stage == NodeStage::Running && !sources.contains(to))?;
        Some((pod, HostId(to)))
    };
    let (due, later): (Vec<Slot>, Vec<Slot>) =
        (0..errands.len()).filter_map(slot).partition(|(pod, _)| errands[*pod].is_due);

    Board::with(&snapshot, errands.iter().map(|errand| (&errand.pod, errand.from)), |mut board| {
        let start = board.mark();
        let refused = rehearsal::play(&mut board, due, Standard::Fits);
        rehearsal::play(&mut board, [refused, later].concat(), Standard::Fits);
        let lost = (0..errands.len()).filter(|pod| !board.has_moved(*pod)).collect();
        let stranded = rehearsal::improvise(&mut board, lost, &open, Standard::Fits);
        let steps = board.moved_since(start).map(|pod| (pod, board.at(pod).0)).collect_vec();
        Route { stage: stage(&board, errands, &steps), steps, stranded }
    })
}

/// Successors are scheduled in any order, so two pods that count in the same domains do not leave together.
fn stage(board: &Board<'_, '_>, errands: &[Errand], steps: &[(usize, usize)]) -> usize {
    let mut counted = HashSet::new();
    let belongs = |(pod, to): &&(usize, usize)| {
        let counters = board.group(*pod).into_iter().flat_map(|group| group.profile.counters()).unique();
        let mut wide = counters.filter(|counter| board.batch.rulebook.key_of(*counter) != crate::fit::Rulebook::HOST);
        errands[*pod].is_due && *to == steps[0].1 && wide.all(|counter| counted.insert(counter))
    };
    steps.iter().take_while(belongs).count()
}
