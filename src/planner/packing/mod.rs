//! The cutting-stock problem at the heart of a plan: put items into bins for the least total cost.
//!
//! Nothing here knows pods or nodes. Floating point only guides the search; what goes into a bin is checked in integers.

mod dive;
mod exact;
mod knapsack;
mod load;
mod parts;
mod problem;
mod relaxation;
mod rows;
mod simplex;

pub use load::Load;
pub use problem::{Bin, Company, Headroom, Item, Problem, SharedLimits};

/// Items that fit no bin, or for which the headroom runs out, are left out.
pub fn pack(problem: &Problem) -> Vec<Load> {
    let mut headroom = problem.headroom.clone();
    let mut loads = Vec::new();
    for part in parts::split(problem) {
        let own = part.problem(problem, headroom.clone());
        for load in dive::solve(&own) {
            headroom.take(&own.bins[load.bin].usage);
            loads.push(part.in_whole(load));
        }
    }
    loads
}
