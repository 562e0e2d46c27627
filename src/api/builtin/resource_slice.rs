//! The devices that drivers publish, and the taints that rules put on them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::meta::Object;
use super::resource_claim::Selector;
use super::selectors::NodeSelector;
use crate::api::{Decode, Interner, Invalid, QuantityText, from_json};
use crate::model::{
    Attribute, Counter, Device, DeviceCapacity, DevicePool, DeviceSelector, Effect, Name, NodeDevices, RequestPolicy,
    ResourceSlice, Taint, qualified,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SliceSpec {
    driver: Name,
    pool: PoolRef,
    node_name: Name,
    node_selector: Option<NodeSelector>,
    devices: Vec<DeviceFields>,
    shared_counters: Vec<CounterSet>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PoolRef {
    name: Name,
    generation: i64,
    resource_slice_count: usize,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DeviceFields {
    name: Name,
    attributes: BTreeMap<Name, AttributeFields>,
    capacity: BTreeMap<Name, Capacity>,
    consumes_counters: Vec<CounterSet>,
    node_name: Name,
    node_selector: Option<NodeSelector>,
    taints: Vec<DeviceTaint>,
    allow_multiple_allocations: bool,
    binds_to_node: bool,
}

#[derive(Deserialize)]
struct AttributeFields {
    string: Option<Name>,
    int: Option<i64>,
    bool: Option<bool>,
    version: Option<Name>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Capacity {
    value: QuantityText,
    request_policy: Option<Policy>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Policy {
    default: Option<QuantityText>,
    valid_values: Vec<QuantityText>,
    valid_range: Option<Range>,
}

#[derive(Deserialize)]
struct Range {
    min: QuantityText,
    max: Option<QuantityText>,
    step: Option<QuantityText>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CounterSet {
    #[serde(alias = "counterSet")]
    name: Name,
    counters: BTreeMap<Name, Capacity>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DeviceTaint {
    key: Name,
    value: Name,
    effect: String,
}

impl DeviceTaint {
    /// The scheduler passes over any other effect.
    fn to_model(&self) -> Option<Taint> {
        let effect = match self.effect.as_str() {
            "NoSchedule" => Effect::NoSchedule,
            "NoExecute" => Effect::NoExecute,
            _ => return None,
        };
        Some(Taint { key: self.key.clone(), value: self.value.clone(), effect })
    }
}

impl Capacity {
    fn to_model(&self, field: &str) -> Result<DeviceCapacity, Invalid> {
        let parse = |text: &QuantityText| text.parse(format_args!("{field}.requestPolicy"));
        let optional = |text: &Option<QuantityText>| text.as_ref().map(parse).transpose();
        let policy = match &self.request_policy {
            Some(Policy { valid_range: Some(Range { min, max, step }), .. }) => {
                RequestPolicy::Range { min: parse(min)?, max: optional(max)?, step: optional(step)? }
            }
            Some(Policy { valid_values, .. }) if !valid_values.is_empty() => {
                RequestPolicy::Values(valid_values.iter().map(parse).collect::<Result<_, _>>()?)
            }
            _ => RequestPolicy::Any,
        };
        let default = self.request_policy.as_ref().map_or(Ok(None), |policy| optional(&policy.default))?;
        Ok(DeviceCapacity { value: self.value.parse(format_args!("{field}.value"))?, default, policy })
    }
}

fn counters(sets: &[CounterSet], field: &str) -> Result<Vec<Counter>, Invalid> {
    let all = sets.iter().enumerate().flat_map(|(at, set)| set.counters.iter().map(move |each| (at, set, each)));
    all.map(|(at, set, (name, counter))| {
        let amount = counter.value.parse(format_args!("{field}[{at}].counters[{name}].value"))?;
        Ok(Counter { set: set.name.clone(), name: name.clone(), amount })
    })
    .collect()
}

impl DeviceFields {
    fn into_model(self, driver: &Name, field: &str, interner: &Interner) -> Result<Device, Invalid> {
        let full = |name: &Name| interner.names.intern(qualified(name, driver));
        let attributes =
            self.attributes.into_iter().filter_map(|(name, AttributeFields { string, int, bool, version })| {
                let text = string.map(|text| Attribute::Text(interner.names.intern(text)));
                let value = text.or(int.map(Attribute::Number)).or(bool.map(Attribute::Flag));
                Some((full(&name), value.or(version.map(Attribute::Version))?))
            });
        let capacity = (self.capacity.iter())
            .map(|(name, capacity)| Ok((full(name), capacity.to_model(&format!("{field}.capacity[{name}]"))?)));
        let named = Some(self.node_name).filter(|name| !name.is_empty()).map(crate::model::NodeSelector::of_node);
        Ok(Device {
            name: interner.names.intern(self.name),
            driver: driver.clone(),
            attributes: attributes.collect(),
            capacity: capacity.collect::<Result<_, Invalid>>()?,
            is_shareable: self.allow_multiple_allocations,
            binds_to_node: self.binds_to_node,
            taints: self.taints.iter().filter_map(DeviceTaint::to_model).collect(),
            counters: counters(&self.consumes_counters, &format!("{field}.consumesCounters"))?,
            nodes: named.or(self.node_selector.as_ref().map(NodeSelector::to_model)),
            ..Device::default()
        })
    }
}

impl SliceSpec {
    fn into_model(self, field: &str, interner: &Interner) -> Result<ResourceSlice, Invalid> {
        if self.driver.is_empty() {
            return Err(Invalid::new(format_args!("{field}.driver"), "is missing"));
        }
        let driver = interner.names.intern(self.driver);
        let devices = (self.devices.into_iter().enumerate())
            .map(|(at, device)| device.into_model(&driver, &format!("{field}.devices[{at}]"), interner).map(Arc::new));
        Ok(ResourceSlice {
            devices: devices.collect::<Result<_, _>>()?,
            counters: counters(&self.shared_counters, &format!("{field}.sharedCounters"))?,
            pool: self.pool.name,
            generation: self.pool.generation,
            slices_in_pool: self.pool.resource_slice_count,
            node: Some(self.node_name).filter(|name| !name.is_empty()),
            nodes: self.node_selector.as_ref().map(NodeSelector::to_model),
            driver,
        })
    }
}

impl Decode for ResourceSlice {
    fn decode(json: &str, interner: &Interner) -> Result<Self, Invalid> {
        from_json::<Object<SliceSpec>>(json)?.spec.into_model("spec", interner)
    }
}

/// The devices of an instance type, from the specs of its slices. Those of one driver make up one pool.
pub fn device_template(specs: &[Value]) -> Result<NodeDevices, Invalid> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Listed {
        resource_slices: Vec<SliceSpec>,
    }

    if specs.is_empty() {
        return Ok(NodeDevices::default());
    }
    let Listed { resource_slices } = from_json(&json!({"resourceSlices": specs}).to_string())?;
    let (interner, mut slices) = (Interner::default(), Vec::new());
    for (at, spec) in resource_slices.into_iter().enumerate() {
        let slice = spec.into_model(&format!("resourceSlices[{at}]"), &interner)?;
        let slices_in_pool = specs.iter().filter(|other| other["driver"] == *slice.driver).count();
        let (pool, generation, node, nodes) = (slice.driver.clone(), 0, None, None);
        slices.push(Arc::new(ResourceSlice { pool, generation, slices_in_pool, node, nodes, ..slice }));
    }
    let pools = DevicePool::all(slices);
    if let Some(pool) = pools.iter().find(|pool| !pool.is_valid) {
        return Err(Invalid::new("resourceSlices", format!("two devices of {} have one name", pool.driver)));
    }
    let source = Some(json!(specs).to_string().into());
    Ok(NodeDevices { pools: pools.into_iter().map(Arc::new).collect(), backed: Vec::new(), source })
}

/// The specs from which [`device_template`] has made these devices.
pub fn slice_specs(devices: &NodeDevices) -> Vec<Value> {
    devices.source.as_ref().and_then(|text| from_json(text).ok()).unwrap_or_default()
}

#[derive(Debug)]
pub struct DeviceTaintRule {
    /// `None` if the rule has no selector, or its taint no effect.
    pub taint: Option<Taint>,
    pub driver: Option<Name>,
    pub pool: Option<Name>,
    pub device: Option<Name>,
    pub class: Option<Name>,
    pub selectors: Vec<Arc<DeviceSelector>>,
}

impl Decode for DeviceTaintRule {
    fn decode(json: &str, interner: &Interner) -> Result<Self, Invalid> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Spec {
            device_selector: Option<Devices>,
            taint: DeviceTaint,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Devices {
            driver: Option<Name>,
            pool: Option<Name>,
            device: Option<Name>,
            device_class_name: Option<Name>,
            selectors: Vec<Selector>,
        }

        let Spec { device_selector, taint } = from_json::<Object<Spec>>(json)?.spec;
        let taint = if device_selector.is_some() { taint.to_model() } else { None };
        let Devices { driver, pool, device, device_class_name, selectors } = device_selector.unwrap_or_default();
        Ok(Self {
            taint,
            driver,
            pool,
            device,
            class: device_class_name,
            selectors: Selector::all(selectors, interner),
        })
    }
}
