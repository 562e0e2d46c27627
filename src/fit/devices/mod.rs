//! Allocates devices to claims, as the scheduler's plugin `DynamicResources` does, and remembers who has which.

mod allocator;
mod grant;
mod holdings;
mod problem;

pub use self::grant::{DeviceHost, PoolId};
pub use self::holdings::{DeviceState, Holdings};
pub use self::problem::{DeviceProblem, DeviceRefusal};
