//! Plays a drain through, pod by pod, to find an order in which the scheduler accepts every successor.

use super::board::{Board, Standard};
use crate::fit::HostId;
use crate::planner::batch::PodId;

/// A pod and the node that is meant for its successor.
pub type Slot = (PodId, HostId);

/// Makes every step that can be made, as nearly as possible in the given order, and returns the others.
pub fn play(board: &mut Board<'_, '_>, mut slots: Vec<Slot>, standard: Standard) -> Vec<Slot> {
    loop {
        let before = slots.len();
        for index in 0..slots.len() {
            let (pod, to) = slots[index];
            if !board.shift(pod, to, standard) {
                trade(board, &mut slots, index, standard);
            }
        }
        slots.retain(|(pod, _)| !board.has_moved(*pod));
        if slots.is_empty() || slots.len() == before {
            return slots;
        }
    }
}

/// A spread may refuse one replica a place and allow it to another, which leaves a different domain.
fn trade(board: &mut Board<'_, '_>, slots: &mut [Slot], index: usize, standard: Standard) {
    let (pod, to) = slots[index];
    if board.group(pod).is_none_or(|group| group.domain_keys.is_empty()) || board.batch.has_volumes(pod) {
        return;
    }
    for other in 0..slots.len() {
        let replica = slots[other].0;
        let is_twin = other != index && board.batch.group_of(replica) == board.batch.group_of(pod);
        if is_twin
            && !board.has_moved(replica)
            && !board.batch.has_volumes(replica)
            && board.shift(replica, to, standard)
        {
            (slots[index].0, slots[other].0) = (replica, pod);
            return;
        }
    }
}

/// Sends pods that have lost their place to the first of `hosts` that takes them, and returns those that none takes.
pub fn improvise(board: &mut Board<'_, '_>, mut pods: Vec<PodId>, hosts: &[HostId], standard: Standard) -> Vec<PodId> {
    pods.sort_by_key(|pod| board.batch.group_of(*pod));
    loop {
        let before = pods.len();
        pods.retain(|pod| {
            let Some(group) = board.group(*pod) else { return true };
            !hosts.iter().any(|host| board.free(*host).holds(&group.need) && board.shift(*pod, *host, standard))
        });
        if pods.is_empty() || pods.len() == before {
            return pods;
        }
    }
}
