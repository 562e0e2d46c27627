//! Tests of the `joiner` binary, most of them against a real control plane. `hack/test.sh` installs the servers.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test's helpers fail by panicking")]

mod bad_input;
mod claims;
mod cluster_api;
mod crds;
mod differential;
mod disruption;
mod harness;
mod installer;
mod mappers;
mod overlays;
mod plan;
mod process;
mod provisioning;
mod steering;
mod termination;
