//! Object metadata, without the parts that are large and unused.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;

use crate::api::{Decode, Interner, Invalid, from_json};
use crate::model::{Labels, Name, ObjectKey};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: Name,
    pub namespace: Name,
    pub uid: Option<Name>,
    pub resource_version: Option<Name>,
    pub generation: i64,
    pub creation_timestamp: Option<Timestamp>,
    pub deletion_timestamp: Option<Timestamp>,
    pub labels: BTreeMap<Name, Name>,
    pub annotations: BTreeMap<Name, Name>,
    pub owner_references: Vec<OwnerReference>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerReference {
    pub api_version: Name,
    pub kind: Name,
    pub name: Name,
    pub uid: Name,
    pub controller: bool,
}

impl Meta {
    pub fn key(&self) -> ObjectKey {
        ObjectKey::new(self.namespace.clone(), self.name.clone())
    }

    pub fn model_labels(&self) -> Labels {
        self.labels.iter().map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    pub fn controller(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|owner| owner.controller)
    }
}

/// The usual three parts of an object.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Object<Spec: Default, Status: Default = serde::de::IgnoredAny> {
    pub metadata: Meta,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    #[serde(rename = "lastTransitionTime")]
    pub since: Option<Timestamp>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Namespace {
    pub labels: Labels,
}

impl Namespace {
    /// The label that the API server gives every namespace.
    pub const NAME_LABEL: &str = "kubernetes.io/metadata.name";
}

impl Decode for Namespace {
    fn decode(json: &str, _: &Interner) -> Result<Self, Invalid> {
        let Object::<serde::de::IgnoredAny> { metadata, .. } = from_json(json)?;
        let mut labels = metadata.model_labels();
        labels.insert(Self::NAME_LABEL, metadata.name);
        Ok(Self { labels })
    }
}
