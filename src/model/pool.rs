//! A NodePool that is ready to launch nodes.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{
    InstanceType, Labels, LaterPods, Name, Node, Price, Requirements, ResourceName, Resources, Taint, Vetoes,
    ZoneLabels, keys,
};

/// A launch must have at least `count` different values of the label `key` to choose from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MinValues {
    pub key: Name,
    pub count: usize,
}

/// A bound on how much of a NodePool may be in one spot pool, which is one instance type in one zone.
#[derive(Clone, Debug, Default)]
pub struct SpotPoolCap {
    pub share: f64,
    /// The allocatable CPUs of all the NodePool's nodes.
    pub cpus: f64,
    /// Those of its spot nodes, by type and zone.
    pub spot_cpus: BTreeMap<(Name, Name), f64>,
}

impl SpotPoolCap {
    pub fn count(&mut self, node: &Node) {
        let cpus = node.allocatable.get(&ResourceName::Cpu).as_f64();
        self.cpus += cpus;
        if let (Some(keys::SPOT), Some(name)) = (node.labels.get(keys::CAPACITY_TYPE), node.labels.type_name()) {
            let zone = node.labels.value(keys::ZONE).cloned().unwrap_or_default();
            *self.spot_cpus.entry((name.clone(), zone)).or_default() += cpus;
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Pool {
    pub name: Name,
    pub weight: i32,
    /// The labels that all of the pool's nodes get.
    pub labels: Labels,
    pub requirements: Requirements,
    pub provider_labels: ProviderLabels,
    pub min_values: Vec<MinValues>,
    /// The permanent taints of the pool's nodes. Start-up taints are left out, since pods need not tolerate them.
    pub taints: Vec<Taint>,
    /// What the pool's limits leave, for each limited resource.
    pub headroom: Resources,
    /// What each node counts for on top of its price when plans are compared.
    pub node_cost: Price,
    /// Known while its pods come and go.
    pub later_pods: Option<LaterPods>,
    /// The most pods to plan onto one node, daemons included.
    pub max_pods: Option<u32>,
    /// The most that preferences may add to the price of its new nodes, as a fraction of the price without them.
    pub max_preference_cost: Option<f64>,
    pub spot_pool_cap: Option<SpotPoolCap>,
    /// The share of each workload's replicas that stays off the pool's spot nodes.
    pub on_demand_share: Option<f64>,
    pub instance_types: Arc<[InstanceType]>,
    /// Overlays can give an instance type another price or size for some values of a label that the pool leaves open.
    /// The type is then listed once for each case, and this has the case's condition under the type's index.
    /// A type's last case has an empty condition, and holds where no other does.
    pub type_conditions: Arc<BTreeMap<usize, Requirements>>,
    pub zone_labels: ZoneLabels,
    pub vetoes: Arc<Vetoes>,
}

impl Pool {
    /// Whether the instance type at `index` describes a node of the pool that has these labels.
    pub fn type_holds_for(&self, index: usize, labels: &Labels) -> bool {
        let Some(condition) = self.type_conditions.get(&index) else { return true };
        let earlier = self.type_conditions.range(..index).rev().map(|(_, each)| each);
        let mut other_cases = earlier.take_while(|each| !each.is_empty());
        if condition.is_empty() { !other_cases.any(|each| each.matches(labels)) } else { condition.matches(labels) }
    }

    /// The instance types as they are for a node with these labels, each once.
    pub fn types_for(&self, labels: &Labels) -> Arc<[InstanceType]> {
        if self.type_conditions.is_empty() {
            return self.instance_types.clone();
        }
        let holding = self.instance_types.iter().enumerate().filter(|(index, _)| self.type_holds_for(*index, labels));
        holding.map(|(_, known)| known.clone()).collect()
    }

    /// The pool's requirements on the labels that neither it nor a machine decides.
    pub fn open_labels(&self) -> Requirements {
        let is_set =
            |key: &str| self.labels.contains(key) || self.instance_types.iter().any(|known| known.sets_label(key));
        self.requirements
            .iter()
            .filter(|(key, _)| !is_set(key))
            .map(|(key, values)| (key.clone(), values.clone()))
            .collect()
    }
}

/// The labels in a provider's domain that its instance types may lack.
#[derive(Clone, Copy, Debug, Default)]
pub struct ProviderLabels {
    /// A pool may name these even while no type has them.
    pub optional: &'static [&'static str],
    /// Any machine can be launched with any value of these, at the same price. The first that is allowed is taken.
    pub choices: &'static [(&'static str, &'static [&'static str])],
}

impl ProviderLabels {
    pub fn values_of(&self, key: &str) -> Option<&'static [&'static str]> {
        self.choices.iter().find(|(known, _)| *known == key).map(|(_, values)| *values)
    }
}
