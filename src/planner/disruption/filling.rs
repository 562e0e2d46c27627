//! Fills the free room of one node as tightly as it can, from the pods of nodes that are to go.

use std::collections::VecDeque;

use fixedbitset::FixedBitSet;
use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use super::board::{Board, Standard};
use super::values::Values;
use crate::fit::HostId;
use crate::planner::batch::{Group, PodId};
use crate::planner::packing::{self, Bin, Company, Item};

/// Whether a spread lets a replica move depends on where it is, so this many are tried.
const REPLICAS_TRIED: usize = 6;
/// The groups that are weighed for one node number about this much divided by the number of nodes.
const BREADTH: usize = 100_000;

/// The pods that look for room. Those that came first leave first.
#[derive(Default)]
pub struct Movers {
    by_group: IndexMap<usize, VecDeque<PodId>, FxBuildHasher>,
    /// Where the next look at a few of the groups starts.
    cursor: usize,
}

impl Movers {
    pub fn add(&mut self, board: &Board<'_, '_>, pods: impl IntoIterator<Item = PodId>) {
        for pod in pods {
            board
                .batch
                .group_of(pod)
                .into_iter()
                .for_each(|group| self.by_group.entry(group).or_default().push_back(pod));
        }
    }

    /// Returns pods to the head of the queue.
    pub fn give_back(&mut self, board: &Board<'_, '_>, pods: &[PodId]) {
        for (pod, group) in pods.iter().rev().filter_map(|pod| Some((*pod, board.batch.group_of(*pod)?))) {
            self.by_group.entry(group).or_default().push_front(pod);
        }
    }

    pub fn withdraw(&mut self, board: &Board<'_, '_>, pods: impl IntoIterator<Item = PodId>) {
        for (pod, group) in pods.into_iter().filter_map(|pod| Some((pod, board.batch.group_of(pod)?))) {
            self.take(group, pod);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.by_group.is_empty()
    }

    fn take(&mut self, group: usize, pod: PodId) {
        let Some(queue) = self.by_group.get_mut(&group) else { return };
        if let Some(at) = queue.iter().position(|queued| *queued == pod) {
            queue.remove(at);
        }
        if queue.is_empty() {
            self.by_group.swap_remove(&group);
        }
    }

    /// A pod of the group that `host` would accept now.
    fn pick(&self, board: &mut Board<'_, '_>, group: usize, host: HostId, standard: Standard) -> Option<PodId> {
        let queue = self.by_group.get(&group)?;
        let differ = !board.batch.groups[group].domain_keys.is_empty() || board.batch.has_volumes(*queue.front()?);
        let tried = queue.iter().copied().take(if differ { REPLICAS_TRIED } else { 1 });
        tried.into_iter().find(|pod| board.accepts(*pod, host, standard))
    }

    /// Some of the groups that have a pod for `host`.
    fn offers(&mut self, board: &mut Board<'_, '_>, host: HostId, standard: Standard, most: usize) -> Vec<usize> {
        let mut offers = Vec::new();
        let looks = self.by_group.len().min(4 * most);
        board.work += looks.div_ceil(16);
        for _ in 0..looks {
            self.cursor = (self.cursor + 1) % self.by_group.len();
            let Some((&group, _)) = self.by_group.get_index(self.cursor) else { break };
            if board.free(host).holds(&board.batch.groups[group].need)
                && self.pick(board, group, host, standard).is_some()
            {
                offers.push(group);
            }
            if offers.len() == most {
                break;
            }
        }
        offers
    }
}

/// Whether one such pod on a node can change the answer for the next.
fn minds_its_replicas(group: &Group) -> bool {
    let profile = &group.profile;
    !(profile.spread.is_empty() && profile.avoids.is_empty() && profile.rules.host_ports.is_empty())
}

/// Moves pods to `host` until no more fit, and returns them.
pub fn fill(
    board: &mut Board<'_, '_>,
    values: &Values<'_>,
    movers: &mut Movers,
    host: HostId,
    standard: Standard,
) -> Vec<PodId> {
    let breadth = (BREADTH / board.batch.snapshot.nodes.len().max(1)).clamp(24, 256);
    let groups = &board.batch.groups;
    let mut arrivals = Vec::new();
    loop {
        let offers = movers.offers(board, host, standard, breadth);
        if offers.is_empty() {
            return arrivals;
        }
        let item = |group: &usize| Item {
            need: groups[*group].need.clone(),
            count: if minds_its_replicas(&groups[*group]) { 1 } else { movers.by_group[group].len() as u32 },
            sites: FixedBitSet::from_iter([0]),
            company: Company::default(),
        };
        let bin = Bin { site: 0, room: board.free(host).clone(), cost: 0.0, usage: Default::default() };
        let appeals = offers.iter().map(|group| values.appeals[*group]).collect_vec();
        let load = packing::fill(bin, &offers.iter().map(item).collect_vec(), &appeals, breadth / 32);

        let before = arrivals.len();
        for (group, count) in load.items.iter().map(|(item, count)| (offers[*item], *count)).sorted() {
            for _ in 0..count {
                let Some(pod) = movers.pick(board, group, host, standard) else { break };
                board.shift(pod, host, standard);
                movers.take(group, pod);
                arrivals.push(pod);
            }
        }
        if arrivals.len() == before {
            return arrivals;
        }
    }
}
