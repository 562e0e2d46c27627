//! Machines that Cluster API makes. Each MachineDeployment or MachineSet that opts in is one instance type.
//!
//! Nothing ties a Machine to the rise in replicas that caused it, and a fall removes whichever Machine is first in line.
//! So `purchase` and `removal` keep no record of their writes, and decide each step from what the group has now.

mod catalog;
mod group;
mod management;
mod orders;
mod prediction;
mod purchase;
mod records;
mod removal;
mod survey;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use kube::Client;
use kube::api::ApiResource;
use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;

use self::catalog::Shelf;
use self::management::Management;
use self::orders::Orders;
pub use self::prediction::Surroundings;
use super::{Catalog, Machine, MachineRef, Order, Provider, ProviderError, RemovalLimit, RepairPolicy, Stray};
use crate::api::Invalid;
use crate::api::custom::conditions::Verdict;
use crate::api::custom::{ClusterAPINodeClass, NodeClaim, NodeClass};
use crate::model::{InstanceType, ObjectKey};

/// Longer than a MachineHealthCheck usually waits, so that where there is one, it acts first.
const REPAIR_POLICIES: [RepairPolicy; 2] = RepairPolicy::not_ready_for(Duration::from_mins(30));

pub struct Settings {
    /// Its namespace may be empty.
    pub cluster: Option<ObjectKey>,
    /// How long a Machine may take to appear, and then to get its provider ID.
    pub provision_timeout: Duration,
}

pub struct ClusterApi {
    client: Client,
    settings: Settings,
    surroundings: Box<dyn Fn() -> Surroundings + Send + Sync>,
    /// `None` until the management cluster has been listed.
    management: RwLock<Option<Arc<Management>>>,
    shelf: Mutex<Shelf>,
    shelf_changed: Notify,
    /// Held across each decision about a group's size and the write that follows from it.
    scaling: tokio::sync::Mutex<()>,
    orders: Mutex<Orders>,
}

impl ClusterApi {
    pub fn kind() -> ApiResource {
        ApiResource::erase::<ClusterAPINodeClass>(&())
    }

    /// `client` is for the management cluster.
    pub fn new(client: Client, settings: Settings, surroundings: Box<dyn Fn() -> Surroundings + Send + Sync>) -> Self {
        Self {
            client,
            settings,
            surroundings,
            management: RwLock::default(),
            shelf: Mutex::default(),
            shelf_changed: Notify::new(),
            scaling: Default::default(),
            orders: Mutex::default(),
        }
    }

    /// The management cluster, and the Cluster in it whose groups may be touched.
    fn connection(&self) -> Result<(Arc<Management>, ObjectKey), ProviderError> {
        let not_ready =
            || ProviderError::Retry(self.shelf.lock().problem().unwrap_or("Cluster API has not been read").into());
        let management = self.management.read().clone().ok_or_else(not_ready)?;
        let cluster = management.choose_cluster(self.settings.cluster.as_ref()).map_err(ProviderError::Retry)?;
        Ok((management, cluster))
    }
}

impl Catalog for ClusterApi {
    fn class_kind(&self) -> Option<ApiResource> {
        Some(Self::kind())
    }

    fn instance_types(&self, class: &NodeClass) -> Result<Arc<[InstanceType]>, Invalid> {
        self.shelf.lock().instance_types(class)
    }

    fn conditions(&self, class: &NodeClass) -> Vec<(&'static str, Verdict)> {
        self.shelf.lock().conditions(class)
    }

    /// Cluster API rolls its own changes out. A machine drifts only if its class no longer selects its group.
    fn has_drifted(&self, claim: &NodeClaim, class: &NodeClass) -> bool {
        claim.type_name().is_some_and(|name| self.shelf.lock().is_passed_over(name, class))
    }

    fn removal_limit(&self, machine: &MachineRef) -> Option<RemovalLimit> {
        removal::limit(self, machine)
    }
}

#[async_trait]
impl Provider for ClusterApi {
    fn name(&self) -> &'static str {
        "clusterapi"
    }

    async fn watch(&self) {
        survey::run(self).await;
    }

    fn has_started(&self) -> bool {
        self.shelf.lock().has_started()
    }

    async fn changed(&self) {
        self.shelf_changed.notified().await;
    }

    fn strays(&self) -> Vec<Stray> {
        purchase::strays(self)
    }

    fn repair_policies(&self) -> &'static [RepairPolicy] {
        &REPAIR_POLICIES
    }

    async fn launch(&self, order: Order<'_>) -> Result<Machine, ProviderError> {
        purchase::launch(self, order).await
    }

    async fn exists(&self, machine: &MachineRef) -> Result<bool, ProviderError> {
        let (management, cluster) = self.connection()?;
        Ok(management.machines_afresh(&cluster).await?.iter().any(|each| each.is(machine) && !each.is_deleting))
    }

    async fn delete(&self, machine: &MachineRef) -> Result<(), ProviderError> {
        removal::delete(self, machine).await
    }

    async fn list(&self) -> Result<Vec<MachineRef>, ProviderError> {
        // Without a Cluster there are no machines to collect, and a claim is removed only if `exists` says no.
        let Ok((management, cluster)) = self.connection() else { return Ok(Vec::new()) };
        let machines = management.machines_of(&cluster).into_iter().filter(|machine| !machine.is_deleting);
        let bound = machines.filter_map(|machine| {
            let binding = machine.binding.as_ref()?;
            Some(MachineRef {
                provider_id: machine.provider_id.clone(),
                claim_name: binding.name.clone(),
                claim_uid: binding.uid.clone(),
            })
        });
        Ok(bound.collect())
    }
}

/// What is predicted for a MachineDeployment that has no Machine and no template.
#[cfg(any(test, fuzzing))]
pub fn predict(json: &str) -> Result<Vec<InstanceType>, Invalid> {
    let deployment = crate::api::Decode::decode(json, &Default::default()).map(Arc::new)?;
    let groups = group::Group::all(vec![deployment], Vec::new(), &[], false);
    let predictions =
        groups.iter().map(|group| prediction::of(group, &serde_json::Value::Null, &Surroundings::default()));
    predictions.map(|prediction| Ok(prediction?.instance_type)).collect()
}
