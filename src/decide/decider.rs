//! What every decision is made from.

use std::time::Duration;

use jiff::Timestamp;
use kube::api::ApiResource;

use crate::capacity::policy::LaunchPolicy;
use crate::capacity::{Capacity, Gates, Inventory};
use crate::model::{MinValuesPolicy, PreferencePolicy};
use crate::state::State;

#[derive(Clone, Copy, Debug, Default)]
pub struct Policies {
    pub gates: Gates,
    /// What a consolidation must save for each pod that it evicts, as a share of what an average pod of the pool costs.
    pub consolidation_threshold: f64,
    /// Whether new pods are kept off the nodes that the fleet can do without.
    pub shedding: bool,
    /// Whether scale-downs are led to the pods of those nodes.
    pub deletion_costs: bool,
    /// How long a job's pod may wait for the room of jobs that end, before a node is bought for it.
    pub max_wait_for_room: Duration,
    /// Whether pods' claims on devices count.
    pub devices: bool,
    pub preferences: PreferencePolicy,
    pub min_values: MinValuesPolicy,
}

#[derive(Clone, Copy)]
pub struct Decider<'a> {
    pub state: &'a State,
    pub inventory: &'a Inventory,
    pub policies: Policies,
    pub now: Timestamp,
    /// The operator has none here, since it asks about each claim just before its launch.
    pub policy: Option<&'a dyn LaunchPolicy>,
}

impl Policies {
    /// Whether no decision reads this kind.
    pub fn ignore(self, kind: &ApiResource) -> bool {
        (kind.group == "resource.k8s.io" && !self.devices)
            || (kind.kind == "CapacityBuffer" && !self.gates.capacity_buffer)
    }
}

impl<'a> Decider<'a> {
    pub fn at(self, now: Timestamp) -> Self {
        Self { now, ..self }
    }

    pub fn capacity(self) -> Capacity<'a> {
        Capacity { state: self.state, inventory: self.inventory, now: self.now }
    }
}
