//! The `joiner.sh/plan` annotation of a claim.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::{Labels, Name, ObjectKey};

/// It lets a restarted Joiner keep to a plan, which it could not find again by first fit.
/// This is a stored format: fields may be added, but none may change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Planned {
    pub instance_type: Name,
    /// The labels of the offering.
    pub offering: BTreeMap<Name, Name>,
    /// Pod names by namespace.
    pub pods: BTreeMap<Name, Vec<Name>>,
    /// The most that it may cost an hour, if it is bought to save money.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_price: Option<f64>,
}

impl Planned {
    pub fn pod_keys(&self) -> impl Iterator<Item = ObjectKey> {
        self.pods
            .iter()
            .flat_map(|(namespace, names)| names.iter().map(|name| ObjectKey::new(namespace.clone(), name.clone())))
    }

    pub fn offering_labels(&self) -> Labels {
        self.offering.clone().into_iter().collect()
    }
}
