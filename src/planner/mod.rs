//! A snapshot goes in and a plan comes out: which nodes to buy, and where each pending pod should run.
//!
//! The same snapshot always gives the same plan. `docs/planner.md` describes the steps.

pub mod advice;
mod batch;
mod bulk;
mod colocation;
mod conflicts;
pub mod disruption;
mod domains;
mod draft;
mod existing;
mod finish;
mod gangs;
mod later_pods;
mod lower_bound;
mod market;
mod merges;
mod obstacles;
mod one_by_one;
mod packing;
mod placement;
mod plan;
mod pod_volumes;
mod preferences;
mod priorities;
mod provisioning;
mod remainders;
mod replicas_apart;
mod resource_prices;
mod retries;
mod spot_pools;
#[cfg(test)]
mod tests;
mod vector;

pub use lower_bound::lower_bound;
pub use obstacles::{Cause, GangObstacle, Obstacle, PoolObstacle};
pub use plan::{Launch, Plan, Target};
pub use provisioning::{plan, price_without_preferences};
