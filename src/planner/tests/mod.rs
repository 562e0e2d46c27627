//! The planner's decisions, on plain values.

mod commitments;
mod disruption;
mod fixtures;
mod later_pods;
mod limits;
mod packing;
mod preferences;
mod priorities;
mod properties;
mod spot_pools;
mod zones;
