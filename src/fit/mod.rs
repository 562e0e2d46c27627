//! May this pod run on this node, and if not, why? The answers are kube-scheduler's.
//!
//! A [`Rulebook`] indexes the selectors of a snapshot once. With it, pods become [`Profile`]s, and a [`Cluster`]
//! judges and records placements without ever counting pods again. Each predicate is a file in `rules`.

mod applicant;
mod cluster;
mod daemons;
mod devices;
mod free_volumes;
mod host;
mod refusal;
pub mod rules;
#[cfg(test)]
mod tests;
mod topology;
mod volumes;

pub use applicant::Applicant;
pub use cluster::{Cluster, HostId};
pub use daemons::runs_on;
pub use devices::{DeviceHost, DeviceProblem, DeviceState, Holdings, PoolId};
pub use free_volumes::FreeVolumes;
pub use host::Host;
pub use refusal::{Refusal, VolumeProblem};
pub use topology::{CounterId, Granted, KeyId, Location, Profile, Rulebook, SpreadRule, Topology, Wish};
pub use volumes::Volumes;
