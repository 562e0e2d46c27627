//! The cutting-stock problem at the heart of a plan: put items into bins for the least total cost.
//!
//! Nothing here knows pods or nodes. Floating point only guides the search; what goes into a bin is checked in integers.

mod dive;
mod exact;
mod knapsack;
mod limited;
mod load;
mod parts;
mod problem;
mod relaxation;
mod rows;
mod simplex;
mod whole;

use super::vector::Vector;
pub use load::{Load, cost, placed};
pub use parts::regions;
pub use problem::{Bin, Care, Colocation, Headroom, Item, Problem, SharedLimits};
use simplex::{Column, Simplex};
pub use whole::pack;

/// The most valuable filling of one bin that a short search finds. `values` has an entry for each item.
pub fn fill(bin: Bin, items: &[Item], values: &[f64], seeds: usize) -> Load {
    let bins = [bin];
    let prices = knapsack::Prices { items, bins: &bins, values };
    let mut knapsack = knapsack::Knapsack::new(0, items, &bins);
    let first = knapsack.quick(prices);
    if seeds == 0 { first.load } else { knapsack.thorough(first, seeds, 0, prices).load }
}

/// What a unit of each resource is worth if `total` could be met by fractions of `rooms`, each with its cost.
pub fn marginal_prices(total: &Vector, rooms: &[(Vector, f64)]) -> Vec<f64> {
    let scales: Vec<f64> = total.0.iter().map(|amount| (*amount).max(1) as f64).collect();
    let demands: Vec<f64> = total.0.iter().map(|amount| (*amount).min(1) as f64).collect();
    let penalty = 1e7 * rooms.iter().map(|(_, cost)| *cost).fold(1e-6, f64::max);
    let mut simplex = Simplex::new(&demands, |_| penalty);
    for (room, cost) in rooms {
        let entries = room.0.iter().zip(&scales).map(|(amount, scale)| *amount as f64 / scale).enumerate();
        simplex.add(Column { cost: cost.max(1e-9), entries: entries.collect() });
    }
    simplex.solve(100 * demands.len());
    simplex.duals().iter().zip(&scales).map(|(dual, scale)| dual.max(0.0) / scale).collect()
}
