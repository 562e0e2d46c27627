//! What the planner decides.

use std::sync::Arc;

use super::Obstacle;
use super::market::Menu;
use super::vector::Vector;
use crate::model::{Labels, Name, Node, Offering, Pod, Price, Resources};

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub launches: Vec<Launch>,
    /// In an order in which the scheduler accepts each of them.
    pub placements: Vec<Placement>,
    pub unschedulable: Vec<Unschedulable>,
    /// No set of new nodes that holds the same pods as `launches` costs less.
    pub lower_bound: Price,
}

impl Plan {
    pub fn price(&self) -> Price {
        self.launches.iter().map(|launch| launch.offering.price).sum()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// A node of the snapshot, running or launching.
    Existing(Name),
    /// An index into [`Plan::launches`].
    New(usize),
}

#[derive(Clone, Debug)]
pub struct Placement {
    pub pod: Arc<Pod>,
    pub target: Target,
}

#[derive(Clone, Debug)]
pub struct Unschedulable {
    pub pod: Arc<Pod>,
    pub obstacle: Arc<Obstacle>,
}

/// A node to buy.
#[derive(Clone, Debug)]
pub struct Launch {
    pub pool: Name,
    pub instance_type: Name,
    /// The label that has the type's name.
    pub type_key: &'static str,
    pub offering: Offering,
    /// The labels that come from the pool and not from the machine.
    pub labels: Labels,
    /// The node as it is expected to be, with the pods that are planned for it.
    pub node: Node,
    /// What its pods and daemons request.
    pub requests: Resources,
    pub min_values_relaxed: bool,
    /// The most that a fall-back may cost, if the node is bought to save money.
    pub ceiling: Option<Price>,
    pub(super) menu: Arc<Menu>,
    pub(super) load: Vector,
}

impl Launch {
    /// Every type that holds the node's pods, the cheapest first.
    pub fn instance_types(&self) -> impl Iterator<Item = &Name> {
        self.priced_types().map(|(name, _)| name)
    }

    pub(super) fn priced_types(&self) -> impl Iterator<Item = (&Name, Price)> {
        let entries = self.menu.holding(&self.load).map(|entry| (&entry.name, entry.price));
        entries.take_while(|(_, price)| self.ceiling.is_none_or(|ceiling| *price <= ceiling))
    }

    /// For zone, capacity type and the like, the values that would do as well as the planned one.
    /// With no values, the label must be absent.
    pub fn offering_values(&self) -> &[(Name, Vec<Name>)] {
        &self.menu.offering_values
    }
}
