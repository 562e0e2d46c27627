//! The predicates, one a file.

pub mod attach_limits;
pub mod cordon;
pub mod exclusive_claims;
pub mod host_ports;
pub mod node_affinity;
pub mod pod_affinity;
pub mod pod_anti_affinity;
pub mod resources;
pub mod spread;
pub mod taints;
pub mod volume_binding;
pub mod volume_topology;
