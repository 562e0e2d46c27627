//! ResourceSlices, and the pools that they make up.

use std::sync::Arc;

use itertools::Itertools;

use super::device::{Attribute, Counter, Device};
use crate::model::{Name, NodeSelector, NodeTerm, Quantity, Requirements, ResourceName, Taint, ValueSet};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ResourceSlice {
    pub driver: Name,
    pub pool: Name,
    pub generation: i64,
    pub slices_in_pool: usize,
    pub node: Option<Name>,
    /// Without this and `node`, every node reaches it, unless a device says otherwise.
    pub nodes: Option<NodeSelector>,
    pub devices: Vec<Arc<Device>>,
    pub counters: Vec<Counter>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PooledDevice {
    pub device: Arc<Device>,
    /// What it takes of the pool's counters, by their indexes.
    pub draws: Vec<(usize, Quantity)>,
    /// Its own, and those of DeviceTaintRules.
    pub taints: Vec<Taint>,
    /// `None` in the pool of one node, and for a device that every node reaches.
    pub nodes: Option<NodeSelector>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DevicePool {
    pub driver: Name,
    pub name: Name,
    /// The node that all its slices are for.
    pub node: Option<Name>,
    pub slices: Vec<Arc<ResourceSlice>>,
    pub devices: Vec<PooledDevice>,
    pub counters: Vec<Counter>,
    pub is_complete: bool,
    /// False if two devices have one name.
    pub is_valid: bool,
}

/// The devices that only one node reaches.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeDevices {
    pub pools: Vec<Arc<DevicePool>>,
    /// The extended resources that the node offers through devices, and not through a device plugin.
    pub backed: Vec<ResourceName>,
    /// For a catalog's type, the specs of its slices as a JSON list, for those who store or publish them.
    pub source: Option<Arc<str>>,
}

impl DevicePool {
    /// Only the newest generation of each pool counts.
    pub fn all(slices: impl IntoIterator<Item = Arc<ResourceSlice>>) -> Vec<Self> {
        let by_pool = slices.into_iter().into_group_map_by(|slice| (slice.driver.clone(), slice.pool.clone()));
        let newest = |slices: Vec<Arc<ResourceSlice>>| slices.into_iter().max_set_by_key(|slice| slice.generation);
        by_pool.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)).filter_map(|(_, all)| Self::new(newest(all))).collect()
    }

    fn new(slices: Vec<Arc<ResourceSlice>>) -> Option<Self> {
        let first = slices.first()?;
        let node = if slices.iter().all(|slice| slice.node == first.node) { first.node.clone() } else { None };
        let counters = slices.iter().flat_map(|slice| &slice.counters).cloned().collect_vec();
        let (mut devices, mut start) = (Vec::new(), 0);
        for slice in &slices {
            // Kubernetes 1.34 keeps counters in their devices' slice, where a name need not be unique in the pool.
            let draw = |wanted: &Counter| {
                let mut places = (start..counters.len()).chain(0..start);
                let at = places.find(|at| (&counters[*at].set, &counters[*at].name) == (&wanted.set, &wanted.name))?;
                Some((at, wanted.amount))
            };
            let named = if node.is_none() { slice.node.clone().map(NodeSelector::of_node) } else { None };
            devices.extend(slice.devices.iter().map(|device| PooledDevice {
                draws: device.counters.iter().filter_map(draw).collect(),
                taints: device.taints.clone(),
                nodes: named.as_ref().or(slice.nodes.as_ref()).or(device.nodes.as_ref()).cloned(),
                device: device.clone(),
            }));
            start += slice.counters.len();
        }
        Some(Self {
            driver: first.driver.clone(),
            name: first.pool.clone(),
            is_complete: slices.len() == first.slices_in_pool,
            is_valid: devices.iter().map(|each| &each.device.name).all_unique(),
            node,
            devices,
            counters,
            slices,
        })
    }

    /// What the next node of the same type would publish. It has no taints, and no UUID that a selector could know.
    pub fn as_template(&self) -> Option<Self> {
        let device = |seen: &Arc<Device>| {
            let mut device = Device { taints: Vec::new(), ..Device::clone(seen) };
            for (_, value) in device.attributes.iter_mut().filter(|(name, _)| name.to_lowercase().ends_with("uuid")) {
                if let Attribute::Text(text) = value {
                    *text = format!("<like {text}>").into();
                }
            }
            Arc::new(device)
        };
        let slice = |seen: &Arc<ResourceSlice>| {
            Arc::new(ResourceSlice {
                pool: seen.driver.clone(),
                node: None,
                devices: seen.devices.iter().map(device).collect(),
                ..ResourceSlice::clone(seen)
            })
        };
        Self::new(self.slices.iter().map(slice).collect())
    }
}

impl NodeDevices {
    pub fn has_driver(&self, driver: &str) -> bool {
        self.pools.iter().any(|pool| *pool.driver == *driver)
    }

    /// With the pools of `other` for each driver that has none here.
    pub fn or(mut self, other: &Self) -> Self {
        let missing = other.pools.iter().filter(|pool| !self.has_driver(&pool.driver)).cloned().collect_vec();
        self.pools.extend(missing);
        Self { source: self.source.or_else(|| other.source.clone()), ..self }
    }

    pub fn iter(&self) -> impl Iterator<Item = &PooledDevice> {
        self.pools.iter().flat_map(|pool| &pool.devices)
    }
}

impl NodeSelector {
    pub fn of_node(name: Name) -> Self {
        Self(vec![NodeTerm { labels: Requirements::default(), name: ValueSet::one_of([name]) }])
    }
}
