//! Launches and removes simulated machines.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::api::storage::v1::CSINode;
use kube::api::{ApiResource, DeleteParams, PostParams};
use kube::core::Request;
use kube::{Api, Client, Resource, ResourceExt};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::catalog::{CLASS_HASH, class_hash};
use super::{CLASS_LABEL, FAKE_NODE, KwokCatalog};
use crate::api::builtin::{NodeRecord, split_attach_limits};
use crate::api::custom::{KWOKNodeClassSpec, NodeClaim, NodeClass};
use crate::api::{Decode, Interner, Invalid, Raw, ResourceList, names};
use crate::model::{InstanceType, Name, Offering, Price, keys};
use crate::provider::{Catalog, Machine, MachineRef, Order, Provider, ProviderError, RepairPolicy, retry};

const ID_PREFIX: &str = "kwok://";
/// On a claim: when its Node is to appear. A restarted Joiner needs nothing else to finish the launch.
const BOOT_TIME: &str = "joiner.sh/kwok-boot-time";
/// On a Node: the claim that it was launched for.
const CLAIM: &str = "joiner.sh/nodeclaim";
const PRICE_LABEL: &str = "eks-node-viewer/instance-price";
/// On a class: offerings to refuse, as `<type>`, `<type>/<zone>` or `*/<zone>` with commas between them.
const SOLD_OUT: &str = "joiner.sh/kwok-sold-out";

const REPAIR_POLICIES: [RepairPolicy; 2] = RepairPolicy::not_ready_for(Duration::from_mins(10));
const WATCH_LAG: Duration = Duration::from_secs(10);

/// The Nodes that Joiner's watch has seen.
type Nodes = Box<dyn Fn() -> Vec<Arc<NodeRecord>> + Send + Sync>;

pub struct Kwok {
    catalog: KwokCatalog,
    client: Client,
    nodes: Nodes,
    /// By provider ID, when its Node was made. The watch needs a moment to show it.
    booted: Mutex<HashMap<Name, Instant>>,
}

/// The same claim always gives the same name, which is what makes a second launch harmless.
fn node_name(machine: &MachineRef) -> String {
    if let Some(name) = machine.provider_id.as_ref().and_then(|id| id.strip_prefix(ID_PREFIX)) {
        return name.to_owned();
    }
    let stem: String = machine.claim_name.chars().take(49).collect();
    format!("kwok-{}-{}", stem.trim_end_matches(['-', '.']), machine.claim_uid.chars().take(8).collect::<String>())
}

fn is_sold_out(class: &NodeClass, instance_type: &InstanceType, offering: &Offering) -> bool {
    class.annotation(SOLD_OUT).into_iter().flat_map(|list| list.split(',')).any(|entry| {
        let (name, zone) = entry.trim().split_once('/').unwrap_or((entry.trim(), offering.zone()));
        (name == "*" || *name == *instance_type.name) && zone == offering.zone()
    })
}

impl Kwok {
    pub fn new(catalog: KwokCatalog, client: Client, nodes: Nodes) -> Self {
        Self { catalog, client, nodes, booted: Mutex::default() }
    }

    fn node_api(&self) -> Api<Raw> {
        Api::all_with(self.client.clone(), &ApiResource::erase::<Node>(&()))
    }

    async fn read_node(&self, name: &str) -> Result<NodeRecord, ProviderError> {
        NodeRecord::decode(self.node_api().get(name).await?.json(), &Interner::default()).map_err(retry)
    }

    /// Returns false if the object was there already.
    async fn create<K: Resource<DynamicType = ()>>(&self, object: &Value) -> Result<bool, ProviderError> {
        let request = Request::new(K::url_path(&(), None)).create(&PostParams::default(), object.to_string().into());
        match self.client.request_text(request.map_err(retry)?).await {
            Ok(_) => Ok(true),
            Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(false),
            Err(error) => Err(retry(error)),
        }
    }

    async fn create_node(&self, claim: &NodeClaim, machine: &Machine) -> Result<bool, ProviderError> {
        let name = machine.provider_id.trim_start_matches(ID_PREFIX);
        let limits = split_attach_limits(&machine.allocatable).0;
        if !limits.is_empty() {
            // The scheduler reads attach limits only from here, so this must not trail the Node.
            let drivers = limits
                .iter()
                .map(|(driver, count)| json!({"name": driver, "nodeID": name, "allocatable": {"count": count}}));
            let metadata = json!({"name": name, "ownerReferences": [claim.owner_ref(&())]});
            self.create::<CSINode>(&json!({"metadata": metadata, "spec": {"drivers": drivers.collect::<Value>()}}))
                .await?;
        }
        let mut labels = machine.labels.clone();
        labels.extend(&claim.model_labels());
        let mut annotations = machine.annotations.clone();
        annotations.extend([FAKE_NODE, (CLAIM, claim.name())].map(|(key, value)| (key.to_owned(), value.to_owned())));
        let node = json!({
            "metadata": {"name": name, "labels": labels.iter().collect::<BTreeMap<_, _>>(), "annotations": annotations},
            "spec": {"providerID": machine.provider_id, "taints": [{"key": names::UNREGISTERED_TAINT, "effect": "NoExecute"}]},
            "status": {
                "phase": "Pending",
                "capacity": ResourceList::from(&machine.capacity),
                "allocatable": ResourceList::from(&machine.allocatable),
            },
        });
        self.create::<Node>(&node).await
    }
}

impl Catalog for Kwok {
    fn class_kind(&self) -> Option<ApiResource> {
        self.catalog.class_kind()
    }

    fn instance_types(&self, class: &NodeClass) -> Result<Arc<[InstanceType]>, Invalid> {
        self.catalog.instance_types(class)
    }

    fn has_drifted(&self, claim: &NodeClaim, class: &NodeClass) -> bool {
        self.catalog.has_drifted(claim, class)
    }

    fn skipped(&self) -> &[Invalid] {
        self.catalog.skipped()
    }
}

#[async_trait]
impl Provider for Kwok {
    fn name(&self) -> &'static str {
        "kwok"
    }

    fn repair_policies(&self) -> &'static [RepairPolicy] {
        &REPAIR_POLICIES
    }

    async fn launch(&self, order: Order<'_>) -> Result<Machine, ProviderError> {
        let Order { claim, class, instance_type, offering } = order;
        let not_ready = |problem: String| ProviderError::ClassNotReady(problem);
        let spec: KWOKNodeClassSpec = class.typed_spec().map_err(|invalid| not_ready(invalid.to_string()))?;
        let delay = spec.node_registration_delay.map(|text| text.parse()).transpose().map_err(not_ready)?.flatten();
        let delay = delay.filter(|delay| !delay.is_zero());
        if is_sold_out(class, instance_type, offering) {
            return Err(ProviderError::NoCapacity(format!("the annotation {SOLD_OUT} of the NodeClass lists it")));
        }

        let name = node_name(&claim.into());
        let price = format!("{:.6}", offering.price.as_f64());
        let mut labels = instance_type.node_labels(offering);
        for (key, value) in [FAKE_NODE, ("kwok-partition", "a"), (PRICE_LABEL, &price), (keys::HOSTNAME, &name)] {
            labels.insert(key, value);
        }
        let boot_time = delay.map(|delay| Timestamp::now().saturating_add(delay).unwrap_or(Timestamp::MAX).to_string());
        let mut machine = Machine {
            provider_id: format!("{ID_PREFIX}{name}").into(),
            image_id: None,
            price: offering.price,
            labels,
            annotations: [(BOOT_TIME, boot_time), (CLASS_HASH, class_hash(class))]
                .into_iter()
                .filter_map(|(key, value)| Some((key.to_owned(), value?)))
                .collect(),
            capacity: instance_type.capacity.clone(),
            allocatable: instance_type.allocatable.clone(),
        };
        if delay.is_none() && !self.create_node(claim, &machine).await? {
            // An earlier attempt got this far, perhaps with another offering.
            let node = self.read_node(&name).await.map_err(retry)?;
            machine.labels = node.labels.filtered(|key| machine.labels.contains(key));
            machine.price = node
                .labels
                .get(PRICE_LABEL)
                .and_then(|text| Price::per_hour(text.parse().ok()?))
                .unwrap_or(machine.price);
            (machine.capacity, machine.allocatable) = (node.capacity, node.allocatable);
        }
        Ok(machine)
    }

    async fn boot(&self, claim: &NodeClaim) -> Result<Option<Duration>, ProviderError> {
        let boot_time = claim.annotation(BOOT_TIME).and_then(|text| text.parse::<Timestamp>().ok());
        let (Some(boot_time), Some(provider_id), Some(status)) = (boot_time, claim.provider_id(), &claim.status) else {
            return Ok(None);
        };
        if let Ok(wait) = Duration::try_from(boot_time.duration_since(Timestamp::now())) {
            return Ok(Some(wait));
        }
        if self.booted.lock().get(provider_id).is_some_and(|time| time.elapsed() < WATCH_LAG) {
            return Ok(Some(WATCH_LAG));
        }
        let machine = Machine {
            provider_id: provider_id.clone(),
            image_id: None,
            price: Price::default(),
            labels: claim.model_labels(),
            annotations: claim
                .annotations()
                .get_key_value(BOOT_TIME)
                .map(|(k, v)| (k.clone(), v.clone()))
                .into_iter()
                .collect(),
            capacity: status.capacity.parse("status.capacity").map_err(retry)?,
            allocatable: status.allocatable.parse("status.allocatable").map_err(retry)?,
        };
        self.create_node(claim, &machine).await?;
        let mut booted = self.booted.lock();
        booted.retain(|_, time| time.elapsed() < WATCH_LAG);
        booted.insert(machine.provider_id, Instant::now());
        Ok(None)
    }

    async fn exists(&self, machine: &MachineRef) -> Result<bool, ProviderError> {
        match self.read_node(&node_name(machine)).await {
            Ok(node) => Ok(node.deleted.is_none()),
            Err(ProviderError::NotFound) => Ok(false),
            Err(error) => Err(error),
        }
    }

    async fn delete(&self, machine: &MachineRef) -> Result<(), ProviderError> {
        let node = self.read_node(&node_name(machine)).await?;
        let is_simulated = node.provider_id.as_ref().is_some_and(|id| id.starts_with(ID_PREFIX));
        if node.deleted.is_none() && is_simulated {
            self.node_api().delete(&node.name, &DeleteParams::default()).await?;
        }
        // There is nothing behind the Node, so the machine is gone as soon as the Node is going.
        Err(ProviderError::NotFound)
    }

    async fn list(&self) -> Result<Vec<MachineRef>, ProviderError> {
        let machine = |node: Arc<NodeRecord>| {
            let provider_id = node.provider_id.clone().filter(|id| id.strip_prefix(ID_PREFIX) == Some(&node.name))?;
            (node.deleted.is_none() && node.labels.contains(CLASS_LABEL)).then(|| MachineRef {
                provider_id: Some(provider_id),
                claim_name: node.annotations.value(CLAIM).cloned().unwrap_or_default(),
                ..MachineRef::default()
            })
        };
        Ok((self.nodes)().into_iter().filter_map(machine).collect())
    }
}
