//! State, memory and the time go in, and decisions come out. Nothing here has a client or a clock.
//!
//! The operator, the commands and shadow mode all decide with this code. It blocks, so it must not run on an async thread.

pub mod account;
pub mod adoption;
mod assignments;
pub mod churn;
pub mod claims;
mod decider;
mod departures;
pub mod disruption;
pub mod drain;
pub mod explain;
mod fleet;
pub mod hand_back;
mod later_pods;
pub mod made_up;
pub mod marks;
mod on_demand_share;
mod projection;
mod provisioning;
mod rollouts;
pub mod room;
pub mod shedding;
pub mod snapshot;
pub mod stalls;
pub mod startup;
pub mod static_pool;
pub mod steering;
pub mod surge;
#[cfg(test)]
mod tests;
mod vetting;

pub use self::assignments::{Assignment, PodAssignments};
pub use self::decider::{Decider, Policies};
pub use self::fleet::{NodeView, ledger_of, total_price};
pub use self::projection::{BlockerCost, Projection, Scope, Step};
pub use self::provisioning::{Buying, Purchase};
pub use self::snapshot::ClusterView;
