//! The instance types of simulated machines.

use std::sync::Arc;

use kube::api::ApiResource;

use super::{builtin, catalog_file};
use crate::api::Invalid;
use crate::api::builtin::split_attach_limits;
use serde_json::json;

use crate::api::custom::{KWOKNodeClass, KWOKNodeClassSpec, NodeClaim, NodeClass, fingerprint, validate};
use crate::model::{InstanceType, Labels, Offering, Quantity, ResourceName, Resources, keys};
use crate::provider::Catalog;

const DEFAULT_PODS: i64 = 110;
const RESERVED: [(ResourceName, Quantity); 2] =
    [(ResourceName::Cpu, Quantity::from_milli(100)), (ResourceName::Memory, Quantity::from_whole(10 << 20))];

/// On a claim: a fingerprint of the spec of the class that it was launched from.
pub(super) const CLASS_HASH: &str = "joiner.sh/nodeclass-hash";

#[derive(Debug)]
pub struct KwokCatalog {
    instance_types: Result<Arc<[InstanceType]>, Invalid>,
    skipped: Vec<Invalid>,
}

impl KwokCatalog {
    pub fn kind() -> ApiResource {
        ApiResource::erase::<KWOKNodeClass>(&())
    }

    pub fn builtin() -> Self {
        Self::of(builtin::instance_types().into())
    }

    pub fn of(instance_types: Arc<[InstanceType]>) -> Self {
        Self { instance_types: Ok(instance_types), skipped: Vec::new() }
    }

    /// `source` names the file in errors. `text` is its content, or why it cannot be read.
    pub fn from_file(source: &str, text: Result<String, String>) -> Self {
        match text.map_err(|problem| Invalid::new(source, problem)).and_then(|text| catalog_file::parse(source, &text))
        {
            Ok((instance_types, skipped)) => Self { instance_types: Ok(instance_types.into()), skipped },
            Err(problem) => Self { instance_types: Err(problem), skipped: Vec::new() },
        }
    }

    /// The error says why the catalog cannot be used at all.
    pub fn all(&self) -> Result<Arc<[InstanceType]>, Invalid> {
        self.instance_types.clone()
    }
}

/// `None` for a class that is not valid.
pub(super) fn class_hash(class: &NodeClass) -> Option<String> {
    let delay = class.typed_spec::<KWOKNodeClassSpec>().ok()?.node_registration_delay;
    let delay = delay.map(|text| text.parse()).transpose().ok()?.flatten().unwrap_or_default();
    Some(fingerprint(&json!([delay.as_secs()])))
}

impl Catalog for KwokCatalog {
    fn class_kind(&self) -> Option<ApiResource> {
        Some(Self::kind())
    }

    fn has_drifted(&self, claim: &NodeClaim, class: &NodeClass) -> bool {
        claim.annotation(CLASS_HASH).is_some_and(|own| class_hash(class).is_some_and(|current| own != current))
    }

    fn instance_types(&self, class: &NodeClass) -> Result<Arc<[InstanceType]>, Invalid> {
        validate(&class.typed_spec::<KWOKNodeClassSpec>()?)?;
        self.instance_types.clone()
    }

    fn skipped(&self) -> &[Invalid] {
        &self.skipped
    }
}

/// A type with the labels and the reservation that Karpenter's KWOK provider gives it.
pub(super) fn instance_type(
    name: &str,
    architecture: &str,
    mut capacity: Resources,
    offerings: Vec<Offering>,
) -> InstanceType {
    if capacity.listed(&ResourceName::Pods).is_none() {
        capacity.set(ResourceName::Pods, Quantity::from_whole(DEFAULT_PODS));
    }
    let capacity = capacity.rounded_up();
    let mut allocatable = capacity.clone();
    allocatable.merge(&RESERVED.into_iter().collect(), |own, reserved| own.unwrap_or_default() - reserved);
    let huge_pages =
        capacity.iter().filter(|(name, _)| name.is_huge_pages()).fold(Quantity::ZERO, |sum, (_, size)| sum + size);
    allocatable.set(ResourceName::Memory, allocatable.get(&ResourceName::Memory) - huge_pages);
    let allocatable: Resources =
        allocatable.iter().map(|(name, left)| (name.clone(), left.max(Quantity::ZERO))).collect();

    let cpu = capacity.get(&ResourceName::Cpu).to_string();
    let family = name.split_once(['.', '-']).map_or_else(|| name.get(..1).unwrap_or(name), |(family, _)| family);
    let is_size = |size: &&str| {
        ["nano", "micro", "small", "medium", "large", "metal"].contains(size)
            || size.strip_suffix("xlarge").is_some_and(|times| times.bytes().all(|byte| byte.is_ascii_digit()))
    };
    let size = name.split_once('.').map(|(_, size)| size).filter(is_size).unwrap_or(&cpu);
    let labels: Labels = [
        (keys::INSTANCE_TYPE, name),
        (keys::ARCH, architecture),
        ("karpenter.kwok.sh/instance-cpu", &cpu),
        ("karpenter.kwok.sh/instance-memory", &capacity.get(&ResourceName::Memory).to_string()),
        ("karpenter.kwok.sh/instance-family", family.trim_end_matches('_')),
        ("karpenter.kwok.sh/instance-size", size),
    ]
    .into_iter()
    .collect();
    let attach_limits = split_attach_limits(&capacity);
    InstanceType { name: name.into(), labels, taints: Vec::new(), capacity, allocatable, attach_limits, offerings }
}
