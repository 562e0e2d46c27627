//! Everything that a plan depends on.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Allocation, DevicePool, Gang, Labels, Ledger, Name, Node, NodeStage, Pod, Pool, Storage};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PreferencePolicy {
    #[default]
    Respect,
    Ignore,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MinValuesPolicy {
    #[default]
    Strict,
    BestEffort,
}

#[derive(Clone, Debug)]
pub struct PendingPod {
    pub pod: Arc<Pod>,
    /// The node that an earlier plan chose for the pod. Tight plans cannot be found again by first fit.
    pub planned_for: Option<Name>,
    /// False if the pod may use room that exists, but nothing is to be bought for it.
    pub may_buy: bool,
    pub gang: Option<Arc<Gang>>,
}

impl From<Arc<Pod>> for PendingPod {
    fn from(pod: Arc<Pod>) -> Self {
        Self { pod, planned_for: None, may_buy: true, gang: None }
    }
}

/// The devices that are not one node's own.
#[derive(Clone, Debug, Default)]
pub struct SharedDevices {
    pub pools: Vec<Arc<DevicePool>>,
    /// The claims that have some of them, and no pod on a node.
    pub allocations: Vec<Allocation>,
}

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub pools: Vec<Pool>,
    pub nodes: Vec<Node>,
    pub pending: Vec<PendingPod>,
    /// One pod for each DaemonSet, named after the DaemonSet.
    pub daemons: Vec<Arc<Pod>>,
    pub namespaces: BTreeMap<Name, Labels>,
    pub storage: Storage,
    pub devices: SharedDevices,
    pub preference_policy: PreferencePolicy,
    pub min_values_policy: MinValuesPolicy,
    /// It has the charges of the nodes that are not leaving.
    pub ledger: Ledger,
    /// Whether its plan is one of many that a search tries, and so must be quick.
    pub is_trial: bool,
}

impl Snapshot {
    /// Leaves only list prices.
    pub fn forget_charges(&mut self) {
        self.ledger = Ledger::default();
        self.nodes.iter_mut().for_each(|node| node.charge = None);
        for pool in &mut self.pools {
            if pool.instance_types.iter().flat_map(|known| &known.offerings).any(|offering| offering.charge.is_some()) {
                let offerings =
                    Arc::make_mut(&mut pool.instance_types).iter_mut().flat_map(|known| &mut known.offerings);
                offerings.for_each(|offering| offering.charge = None);
            }
        }
    }

    /// Marks a node as leaving, which frees what it takes of commitments.
    pub fn retire(&mut self, node: usize) {
        let node = &mut self.nodes[node];
        if std::mem::replace(&mut node.stage, NodeStage::Leaving) != NodeStage::Leaving {
            node.charge.iter().for_each(|charge| self.ledger.remove(charge));
        }
    }
}
