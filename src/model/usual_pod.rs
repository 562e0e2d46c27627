//! The pods that will follow a new node's first ones, taken to be like those that its pool has now.

use super::{Price, ResourceName, Resources};

/// Every node has these. Pods that ask for any other say nothing about the nodes that lack it.
const COMMON: [ResourceName; 3] = [ResourceName::Cpu, ResourceName::Memory, ResourceName::Pods];

#[derive(Clone, Copy, Debug, Default)]
pub struct UsualPod {
    /// The mean request for each of [`COMMON`].
    requests: [f64; COMMON.len()],
    /// The least that room for one such pod costs in the pool.
    rate: f64,
    weight: f64,
}

impl UsualPod {
    /// `pods` request `total` between them. Each node is its price and what it can hold.
    pub fn of<'n>(
        total: &Resources,
        pods: usize,
        nodes: impl Iterator<Item = (Price, &'n Resources)>,
        weight: f64,
    ) -> Option<Self> {
        let own = Self { requests: COMMON.map(|name| total.get(&name).as_f64() / pods as f64), rate: 0.0, weight };
        let rates = nodes.map(|(price, room)| price.as_f64() / own.copies_in(room)).filter(|rate| rate.is_normal());
        Some(Self { rate: rates.min_by(f64::total_cmp)?, ..own })
    }

    fn copies_in(&self, room: &Resources) -> f64 {
        let asked = COMMON.iter().zip(self.requests).filter(|(_, request)| *request > 0.0);
        asked.map(|(name, request)| room.get(name).as_f64().max(0.0) / request).fold(f64::INFINITY, f64::min)
    }

    /// How much dearer a node counts for the part of its price that such pods could not use.
    pub fn surcharge(&self, price: Price, room: &Resources) -> f64 {
        self.weight * (price.as_f64() - self.rate * self.copies_in(room)).max(0.0)
    }
}
