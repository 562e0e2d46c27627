//! What a provider's catalog said at one moment.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::ResourceExt;
use kube::api::ApiResource;

use super::{Catalog, MachineRef, RemovalLimit};
use crate::api::Invalid;
use crate::api::custom::{NodeClaim, NodeClass};
use crate::model::{InstanceType, Name};

#[derive(Clone)]
pub struct Frozen {
    pub kind: ApiResource,
    /// By the name of the class.
    pub instance_types: BTreeMap<String, Result<Arc<[InstanceType]>, Invalid>>,
    /// By the name of the claim.
    pub removal_limits: BTreeMap<Name, RemovalLimit>,
}

impl Frozen {
    pub fn empty(kind: ApiResource) -> Self {
        Self { kind, instance_types: BTreeMap::new(), removal_limits: BTreeMap::new() }
    }

    pub fn record(&mut self, catalog: &dyn Catalog, classes: &[Arc<NodeClass>], claims: &[Arc<NodeClaim>]) {
        let types =
            |class: &Arc<NodeClass>| (class.metadata.name.clone().unwrap_or_default(), catalog.instance_types(class));
        self.instance_types = classes.iter().map(types).collect();
        let own = claims.iter().filter(|claim| catalog.serves(&claim.spec.node_class_ref));
        let limits =
            own.filter_map(|claim| Some((claim.name_any().into(), catalog.removal_limit(&claim.as_ref().into())?)));
        self.removal_limits = limits.collect();
    }
}

impl Catalog for Frozen {
    fn class_kind(&self) -> Option<ApiResource> {
        Some(self.kind.clone())
    }

    fn instance_types(&self, class: &NodeClass) -> Result<Arc<[InstanceType]>, Invalid> {
        let known = class.metadata.name.as_ref().and_then(|name| self.instance_types.get(name)).cloned();
        known.unwrap_or_else(|| Err(Invalid::new("spec", "its machines are known only from a cluster or a snapshot")))
    }

    fn removal_limit(&self, machine: &MachineRef) -> Option<RemovalLimit> {
        self.removal_limits.get(&machine.claim_name).cloned()
    }
}
