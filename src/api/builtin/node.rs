//! A Node.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde::Deserialize;

use super::meta::Condition;
use crate::api::custom::Taint;
use crate::api::{Decode, Interner, Invalid, ResourceList, from_json, names};
use crate::model::{AttachLimits, Labels, Name, NodeFeature, ObjectKey, Resources, keys};

const ATTACH_LIMIT_PREFIX: &str = "attachable-volumes-csi-";

#[derive(Clone, Debug, Default)]
pub struct NodeRecord {
    pub name: Name,
    pub uid: Name,
    pub resource_version: Name,
    pub created: Timestamp,
    pub deleted: Option<Timestamp>,
    pub labels: Labels,
    pub annotations: Labels,
    pub finalizers: Vec<String>,
    pub owners: Vec<OwnerReference>,
    pub provider_id: Option<Name>,
    pub taints: Vec<Taint>,
    pub cordoned: bool,
    pub features: Vec<NodeFeature>,
    pub is_ready: bool,
    pub conditions: Vec<NodeCondition>,
    pub capacity: Resources,
    pub allocatable: Resources,
}

#[derive(Clone, Debug)]
pub struct NodeCondition {
    pub kind: Name,
    pub status: Name,
    pub reason: Name,
    pub since: Timestamp,
}

impl NodeRecord {
    pub fn key(&self) -> ObjectKey {
        ObjectKey::global(self.name.clone())
    }

    pub fn has_termination_finalizer(&self) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == names::TERMINATION_FINALIZER)
    }

    pub fn is_initialized(&self) -> bool {
        self.labels.get(keys::INITIALIZED) == Some("true")
    }

    pub fn is_registered(&self) -> bool {
        self.labels.get(keys::REGISTERED) == Some("true")
    }

    pub fn is_protected(&self) -> bool {
        self.annotations.get(names::DO_NOT_DISRUPT) == Some("true")
    }

    /// How many of the taints that shed a node it has.
    pub fn shed_level(&self) -> usize {
        names::SHED_TAINTS.iter().filter(|key| self.has_taint(key)).count()
    }

    /// Without Joiner's hints, which no plan heeds.
    pub fn model_taints(&self) -> Vec<crate::model::Taint> {
        self.taints.iter().filter(|taint| !taint.is_hint()).map(Taint::to_model).collect()
    }

    pub fn has_taint(&self, key: &str) -> bool {
        self.taints.iter().any(|taint| *taint.key == *key)
    }
}

/// The attach limits that are written as resources.
pub fn split_attach_limits(resources: &Resources) -> AttachLimits {
    let limits = resources.iter().filter_map(|(name, amount)| {
        let driver = name.as_str().strip_prefix(ATTACH_LIMIT_PREFIX)?;
        Some((driver.into(), u32::try_from(amount.whole()).unwrap_or(u32::MAX)))
    });
    AttachLimits(limits.collect())
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Node {
    metadata: Meta,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Meta {
    name: Name,
    uid: Name,
    resource_version: Name,
    creation_timestamp: Option<Timestamp>,
    deletion_timestamp: Option<Timestamp>,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    finalizers: Vec<String>,
    owner_references: Vec<OwnerReference>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    #[serde(rename = "providerID")]
    provider_id: Name,
    taints: Vec<Taint>,
    unschedulable: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    declared_features: Vec<String>,
    capacity: ResourceList,
    allocatable: ResourceList,
    conditions: Vec<Condition>,
}

impl Decode for NodeRecord {
    fn decode(json: &str, interner: &Interner) -> Result<Self, Invalid> {
        let Node { metadata, mut spec, status } = from_json(json)?;
        // A cordon that is part of the hold ends with it, so no decision may take the node for closed.
        if spec.taints.iter().any(Taint::is_hold_by_cordon) {
            spec.unschedulable = false;
            spec.taints.retain(|taint| *taint.key != *names::CORDON_TAINT);
        }
        let shared = |map: BTreeMap<String, String>| {
            map.into_iter().map(|(key, value)| (interner.names.intern(key), interner.names.intern(value))).collect()
        };
        let is_declared = |feature: &NodeFeature| status.declared_features.iter().any(|name| name == feature.as_str());
        Ok(Self {
            name: interner.names.intern(metadata.name),
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            created: metadata.creation_timestamp.unwrap_or_default(),
            deleted: metadata.deletion_timestamp,
            labels: shared(metadata.labels),
            annotations: shared(metadata.annotations),
            finalizers: metadata.finalizers,
            owners: metadata.owner_references,
            provider_id: Some(spec.provider_id).filter(|id| !id.is_empty()),
            taints: spec.taints,
            cordoned: spec.unschedulable,
            features: NodeFeature::ALL.into_iter().filter(is_declared).collect(),
            is_ready: status.conditions.iter().any(|condition| condition.kind == "Ready" && condition.status == "True"),
            conditions: (status.conditions.iter())
                .map(|condition| NodeCondition {
                    kind: interner.names.intern(condition.kind.as_str()),
                    status: interner.names.intern(condition.status.as_str()),
                    reason: interner.names.intern(condition.reason.as_str()),
                    since: condition.since.or(metadata.creation_timestamp).unwrap_or_default(),
                })
                .collect(),
            capacity: status.capacity.parse("status.capacity")?.rounded_up(),
            allocatable: status.allocatable.parse("status.allocatable")?.rounded_up(),
        })
    }
}
