//! When new nodes are held and opened, and how pods are led to them. `docs/planner.md` gives the reasons.

pub mod countdown;
pub mod daemons;
pub mod hold;
pub mod nomination;
mod order;
mod places;
pub mod rivals;
pub mod toleration;
pub mod wave;
