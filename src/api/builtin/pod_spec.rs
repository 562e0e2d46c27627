//! The fields of a pod's spec that decide where it runs. Images, commands and environments are never decoded.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::in_tree::InTreeSource;
use super::meta::{Meta, Object};
use super::pod_claims::ClaimEntry;
use super::selectors::{LabelSelector, NodeSelector, NodeSelectorTerm};
use super::storage::ClaimSpecFields;
use crate::api::{Invalid, ResourceList, ResourceRequirements, names};
use crate::model::{Name, NodeFeature, PodVolume};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
    pub resources: ResourceRequirements,
    pub overhead: ResourceList,
    pub node_name: Name,
    pub node_selector: BTreeMap<Name, Name>,
    pub affinity: Affinity,
    pub tolerations: Vec<Toleration>,
    pub topology_spread_constraints: Vec<SpreadConstraint>,
    pub volumes: Vec<Volume>,
    pub host_network: bool,
    pub host_users: Option<bool>,
    pub runtime_class_name: Name,
    pub priority_class_name: String,
    pub priority: i32,
    pub restart_policy: String,
    pub scheduling_gates: Vec<IgnoredAny>,
    pub resource_claims: Vec<ClaimEntry>,
    pub scheduling_group: Option<Box<GroupLink>>,
    pub workload_ref: Option<Box<GroupLink>>,
    pub termination_grace_period_seconds: Option<i64>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: Name,
    pub resources: ResourceRequirements,
    pub ports: Vec<Port>,
    restart_policy: String,
    restart_policy_rules: Vec<RestartRule>,
    volume_mounts: Vec<VolumeMount>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct RestartRule {
    action: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct VolumeMount {
    bind_mount_options: Vec<IgnoredAny>,
}

/// `schedulingGroup` or `workloadRef`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GroupLink {
    #[serde(alias = "podGroupName")]
    pub name: Name,
    pub pod_group: Name,
    pub pod_group_replica_key: Name,
}

impl Container {
    /// Whether this init container keeps running beside the others.
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Port {
    pub container_port: i32,
    pub host_port: i32,
    #[serde(rename = "hostIP")]
    pub host_ip: String,
    pub protocol: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Toleration {
    pub key: Name,
    pub operator: String,
    pub value: Name,
    pub effect: String,
}

impl Toleration {
    /// Whether steering has added it, to let the pod onto one held node.
    pub fn is_of_one_hold(&self) -> bool {
        *self.key == *names::HOLD_TAINT && !self.value.is_empty()
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Affinity {
    pub node_affinity: NodeAffinity,
    pub pod_affinity: PodAffinity,
    pub pod_anti_affinity: PodAffinity,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Option<NodeSelector>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    pub preferred: Vec<PreferredNodes>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct PreferredNodes {
    pub weight: i32,
    pub preference: NodeSelectorTerm,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct PodAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Vec<AffinityTerm>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    pub preferred: Vec<PreferredPods>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PreferredPods {
    pub weight: i32,
    pub pod_affinity_term: AffinityTerm,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AffinityTerm {
    pub label_selector: Option<LabelSelector>,
    pub namespaces: Vec<Name>,
    pub namespace_selector: Option<LabelSelector>,
    pub topology_key: Name,
    pub match_label_keys: Vec<Name>,
    pub mismatch_label_keys: Vec<Name>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SpreadConstraint {
    pub label_selector: Option<LabelSelector>,
    pub match_label_keys: Vec<Name>,
    pub topology_key: Name,
    pub max_skew: u32,
    pub min_domains: Option<u32>,
    pub when_unsatisfiable: String,
    pub node_affinity_policy: String,
    pub node_taints_policy: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Volume {
    name: String,
    persistent_volume_claim: Option<ClaimSource>,
    ephemeral: Option<Box<EphemeralSource>>,
    #[serde(flatten)]
    in_tree: InTreeSource,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaimSource {
    claim_name: Name,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct EphemeralSource {
    volume_claim_template: Object<ClaimSpecFields>,
}

impl PodSpec {
    pub fn needs(&self, feature: NodeFeature) -> bool {
        let containers = self.containers.iter().chain(&self.init_containers);
        match feature {
            NodeFeature::RestartAllContainers => {
                containers.flat_map(|each| &each.restart_policy_rules).any(|rule| rule.action == "RestartAllContainers")
            }
            NodeFeature::UserNamespacesOnHostNetwork => self.host_network && self.host_users == Some(false),
            NodeFeature::BindMountOptions => {
                containers.flat_map(|each| &each.volume_mounts).any(|mount| !mount.bind_mount_options.is_empty())
            }
        }
    }

    /// Leaves out the volumes that have no say in scheduling.
    pub fn model_volumes(&self, pod: &Meta, field: &str) -> Result<Vec<PodVolume>, Invalid> {
        let convert = |(index, volume): (usize, &Volume)| match (&volume.persistent_volume_claim, &volume.ephemeral) {
            (Some(source), _) => Some(Ok(PodVolume::Claim(source.claim_name.clone()))),
            (_, Some(source)) => {
                let template = &source.volume_claim_template;
                let field = format!("{field}.volumes[{index}].ephemeral.volumeClaimTemplate");
                Some(template.spec.to_model(&template.metadata, &field).map(|spec| PodVolume::Generated {
                    claim: format!("{}-{}", pod.name, volume.name).into(),
                    spec: Arc::new(spec),
                    owner_uid: pod.uid.clone(),
                }))
            }
            _ => volume.in_tree.disk().map(PodVolume::Inline).map(Ok),
        };
        self.volumes.iter().enumerate().filter_map(convert).collect()
    }
}
