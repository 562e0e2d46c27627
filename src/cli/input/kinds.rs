//! The kinds that planning reads, and the fields that each of them has.

use k8s_openapi::api::{apps, batch, core, node, policy, resource, scheduling, storage};
use serde::de::DeserializeOwned;
use serde_ignored::Path;
use serde_json::Value;

use crate::api::custom::{CapacityBuffer, Commitment, NodeClaim, NodeOverlay, NodePool, ProvisioningRequest};
use crate::api::{Invalid, label_syntax};
use crate::provider::registry;

type OnUnknown<'a> = &'a mut dyn FnMut(Path<'_>);

pub struct Kind {
    pub api_version: &'static str,
    pub name: &'static str,
    is_namespaced: bool,
    decode: fn(&Value, OnUnknown<'_>) -> Result<(), Invalid>,
}

fn decode<K: DeserializeOwned>(object: &Value, mut on_unknown: OnUnknown<'_>) -> Result<(), Invalid> {
    serde_path_to_error::deserialize::<_, K>(serde_ignored::Deserializer::new(object, &mut on_unknown))?;
    Ok(())
}

const fn global<K: DeserializeOwned>(api_version: &'static str, name: &'static str) -> Kind {
    Kind { api_version, name, is_namespaced: false, decode: decode::<K> }
}

const fn built_in<K: k8s_openapi::Resource + DeserializeOwned>(is_namespaced: bool) -> Kind {
    Kind { is_namespaced, ..global::<K>(K::API_VERSION, K::KIND) }
}

const NAMESPACED: bool = true;
const GLOBAL: bool = false;

pub static KINDS: &[Kind] = &[
    built_in::<core::v1::Pod>(NAMESPACED),
    built_in::<core::v1::ReplicationController>(NAMESPACED),
    built_in::<core::v1::LimitRange>(NAMESPACED),
    built_in::<core::v1::PersistentVolumeClaim>(NAMESPACED),
    built_in::<core::v1::PersistentVolume>(GLOBAL),
    built_in::<core::v1::Node>(GLOBAL),
    built_in::<core::v1::Namespace>(GLOBAL),
    built_in::<apps::v1::Deployment>(NAMESPACED),
    built_in::<apps::v1::ReplicaSet>(NAMESPACED),
    built_in::<apps::v1::StatefulSet>(NAMESPACED),
    built_in::<apps::v1::DaemonSet>(NAMESPACED),
    built_in::<batch::v1::Job>(NAMESPACED),
    built_in::<batch::v1::CronJob>(NAMESPACED),
    built_in::<policy::v1::PodDisruptionBudget>(NAMESPACED),
    built_in::<node::v1::RuntimeClass>(GLOBAL),
    built_in::<scheduling::v1::PriorityClass>(GLOBAL),
    built_in::<storage::v1::StorageClass>(GLOBAL),
    built_in::<storage::v1::CSINode>(GLOBAL),
    built_in::<storage::v1::CSIDriver>(GLOBAL),
    built_in::<storage::v1::CSIStorageCapacity>(NAMESPACED),
    built_in::<storage::v1::VolumeAttachment>(GLOBAL),
    built_in::<core::v1::PodTemplate>(NAMESPACED),
    built_in::<resource::v1::ResourceClaim>(NAMESPACED),
    built_in::<resource::v1::ResourceClaimTemplate>(NAMESPACED),
    built_in::<resource::v1::ResourceSlice>(GLOBAL),
    built_in::<resource::v1::DeviceClass>(GLOBAL),
    Kind { is_namespaced: true, ..global::<CapacityBuffer>("autoscaling.x-k8s.io/v1beta1", "CapacityBuffer") },
    Kind { is_namespaced: true, ..global::<ProvisioningRequest>("autoscaling.x-k8s.io/v1", "ProvisioningRequest") },
    global::<NodePool>("karpenter.sh/v1", "NodePool"),
    global::<NodeClaim>("karpenter.sh/v1", "NodeClaim"),
    global::<NodeOverlay>("karpenter.sh/v1alpha1", "NodeOverlay"),
    global::<Commitment>("joiner.sh/v1alpha1", "Commitment"),
];

pub fn named(name: &str) -> Option<&'static Kind> {
    KINDS.iter().find(|kind| kind.name == name)
}

/// Whether objects of this kind live in no namespace.
pub fn is_global(name: &str) -> bool {
    name.ends_with("NodeClass") || name == "DeviceTaintRule" || named(name).is_some_and(|kind| !kind.is_namespaced)
}

pub fn group_of(api_version: &str) -> &str {
    api_version.rsplit_once('/').map_or("", |(group, _)| group)
}

impl Kind {
    /// The paths of the fields that this kind does not have, and the first value of a wrong type, which ends the search.
    pub fn unknown_fields(&self, object: &Value) -> (Vec<String>, Option<Invalid>) {
        let (unknown, outcome) = noting_unknown(|on_unknown| (self.decode)(object, on_unknown));
        (unknown, outcome.err())
    }
}

/// The paths of the fields that a NodeClass does not have. `None` for an object of any other kind.
pub fn unknown_class_fields(api_version: &str, kind: &str, object: &Value) -> Option<Vec<String>> {
    let is_class = registry::class_kinds().iter().any(|class| class.kind == kind && class.api_version == api_version);
    is_class.then(|| noting_unknown(|on_unknown| registry::find_unknown_fields(kind, object, on_unknown)).0)
}

fn noting_unknown<T>(decode: impl FnOnce(OnUnknown<'_>) -> T) -> (Vec<String>, T) {
    let mut unknown = Vec::new();
    let outcome = decode(&mut |path| unknown.push(as_written(&path)));
    // The types of custom resources do not read these two.
    unknown.retain(|path| path != "apiVersion" && path != "kind");
    (unknown, outcome)
}

fn as_written(path: &Path<'_>) -> String {
    match path {
        Path::Root => String::new(),
        Path::Seq { parent, index } => format!("{}[{index}]", as_written(parent)),
        Path::Map { parent: Path::Root, key } => key.clone(),
        Path::Map { parent, key } => format!("{}.{key}", as_written(parent)),
        Path::Some { parent } | Path::NewtypeStruct { parent } | Path::NewtypeVariant { parent } => as_written(parent),
    }
}

/// Refuses a type that no API server can have.
pub fn check_syntax(api_version: &str, kind: &str) -> Result<(), String> {
    let classes = registry::class_kinds();
    let mut known = KINDS.iter().map(|known| known.name).chain(classes.iter().map(|class| &*class.kind));
    let known = known.find(|known| known.eq_ignore_ascii_case(kind));
    if known.is_some_and(|known| known != kind)
        || !kind.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    {
        return Err(format!("kind: {kind:?} is misspelt"));
    }
    let is_removed = known.is_some() && api_version.starts_with("extensions/");
    if is_removed || !label_syntax::is_key(api_version) || api_version != api_version.to_lowercase() {
        return Err(format!("{kind}: apiVersion: no server has {api_version:?}"));
    }
    Ok(())
}
