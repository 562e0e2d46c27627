//! The pods that will follow a new node's first ones, taken to be like those that its pool has now.

use super::{Quantity, ResourceName, Resources};

/// Every node has these. Pods that ask for any other say nothing about the nodes that lack it.
const COMMON: [ResourceName; 3] = [ResourceName::Cpu, ResourceName::Memory, ResourceName::Pods];

#[derive(Clone, Debug)]
pub struct LaterPods {
    /// What an average one requests.
    pub requests: Resources,
    /// How many at most can be counted on to join the first pods of a node.
    pub most_joining: f64,
    /// The share of its price that room for those is worth.
    pub joining_weight: f64,
    /// How much the pods that take the place of the first ones count beside them.
    pub succeeding_weight: f64,
}

impl LaterPods {
    pub fn average<'r>(pods: impl Iterator<Item = &'r Resources>) -> Resources {
        let (mut totals, mut count) = ([0; COMMON.len()], 0);
        for requests in pods {
            for (total, name) in totals.iter_mut().zip(&COMMON) {
                *total = requests.get(name).milli().saturating_add(*total);
            }
            count += 1;
        }
        let mean = |total: i128| Quantity::from_milli(i64::try_from(total / count.max(1)).unwrap_or(i64::MAX));
        COMMON.into_iter().zip(totals.map(mean)).collect()
    }
}
