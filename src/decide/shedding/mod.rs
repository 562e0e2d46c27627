//! Lets pods that come and go anyway empty the nodes that the fleet can do without. `docs/disruption.md` gives the reasons.

mod deletion_costs;
mod memory;
mod order;
mod ranking;
mod repeats;
mod review;

pub use self::deletion_costs::{CostChange, left_over};
pub use self::memory::Shedding;
