//! Keeps the replicas of a spread workload on different nodes, where that is cheap.
//!
//! The scheduler counts the pods that are nominated for a node toward the spread of any pod that it tries there, so two
//! such replicas cannot both be steered to one node. Apart, they also survive a lost node better.

use super::packing::{self, Item, Load, Problem, placed};

/// What keeping replicas apart may cost, as a multiple of the price. The replicas that miss their node otherwise cost about this.
const MOST_MARKUP: f64 = 1.01;
/// A batch of this many pods is too small to scatter, and gets the cheapest plan.
const SMALL_BATCH: u32 = 24;

/// `is_spread` has an entry for each item.
pub fn pack(problem: &Problem, is_spread: &[bool]) -> Vec<Load> {
    let could_meet = |item: &Item| item.count > 1 && item.colocation.most_alike != Some(1);
    let crowding: Vec<usize> =
        (0..problem.items.len()).filter(|at| is_spread[*at] && could_meet(&problem.items[*at])).collect();
    if crowding.is_empty() || !problem.may_hold_all() {
        return packing::pack(problem);
    }
    let mut apart = problem.clone();
    crowding.into_iter().for_each(|at| apart.items[at].colocation.most_alike = Some(1));
    let (free, apart) = std::thread::scope(|scope| {
        let apart = std::thread::Builder::new().spawn_scoped(scope, || packing::pack(&apart));
        (packing::pack(problem), apart.ok().and_then(|thread| thread.join().ok()))
    });
    let cost = |loads: &[Load]| packing::cost(loads, &problem.bins);
    let markup = if placed(&free) > SMALL_BATCH { MOST_MARKUP } else { 1.0 + 1e-9 };
    apart.filter(|apart| placed(apart) >= placed(&free) && cost(apart) <= cost(&free) * markup).unwrap_or(free)
}
