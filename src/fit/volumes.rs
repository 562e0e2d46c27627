//! Follows a pod's volumes through claims to what they demand of a node.

use std::sync::Arc;

use itertools::Itertools;

use super::free_volumes::{Candidates, FreeVolumes};
use super::{Refusal, VolumeProblem};
use crate::model::{
    Binding, ClaimSpec, ClaimState, Disk, Name, NodeSelector, ObjectKey, Pod, PodVolume, Quantity, Requirements,
    Storage, StorageClass, ValueSet, Volume, VolumeClaim, keys,
};

/// A claim that the scheduler binds when it places the pod.
#[derive(Clone, Debug)]
pub struct UnboundClaim {
    pub claim: ObjectKey,
    pub candidates: Arc<Candidates>,
    pub class: Arc<StorageClass>,
    pub size: Quantity,
    pub selected_node: Option<Name>,
    pub is_for_many_nodes: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Volumes {
    /// For each bound claim, the nodes that can reach its volume.
    pub bound: Vec<(Name, NodeSelector)>,
    /// The unbound claims choose their volumes in this order, the smallest first.
    pub unbound: Vec<UnboundClaim>,
    pub disks: Vec<Disk>,
    /// The claims with the access mode `ReadWriteOncePod`.
    pub read_write_once_pod: Vec<ObjectKey>,
}

impl Volumes {
    /// Fails if a claim keeps the pod off every node.
    pub fn of(pod: &Pod, storage: &Storage) -> Result<Self, Refusal> {
        Self::among(pod, &mut FreeVolumes::new(storage))
    }

    /// Like [`of`](Self::of), for many pods that share an index.
    pub fn among(pod: &Pod, free: &mut FreeVolumes<'_>) -> Result<Self, Refusal> {
        let (mut volumes, storage) = (Self::default(), free.storage);
        if pod.volumes.is_empty() {
            return Ok(volumes);
        }
        for (key, found) in pod.volumes.iter().filter_map(|volume| claim_to_mount(pod, volume, storage)) {
            let refuse = |problem| Refusal::Volume { claim: key.name.clone(), problem };
            let PodClaim { claim, is_template } = found.map_err(refuse)?;
            match &claim.state {
                _ if claim.deleting => return Err(refuse(VolumeProblem::Deleting)),
                ClaimState::Lost => return Err(refuse(VolumeProblem::Lost)),
                ClaimState::Binding(name) => return Err(refuse(VolumeProblem::StillBinding(name.clone()))),
                ClaimState::Bound(name) => {
                    let volume =
                        storage.volumes.get(name).ok_or_else(|| refuse(VolumeProblem::VolumeMissing(name.clone())))?;
                    volumes.bound.extend(node_selectors_of(volume).map(|nodes| (key.name.clone(), nodes)));
                }
                ClaimState::Unbound | ClaimState::Provisioning(_) => {
                    volumes.unbound.push(unbound_claim(&key, &claim, is_template, free).map_err(refuse)?);
                }
            }
        }
        volumes.unbound.sort_by_key(|claim| claim.size);
        volumes.disks = disks_of(pod, storage);
        volumes.read_write_once_pod = read_write_once_pod_claims(pod, storage);
        Ok(volumes)
    }

    /// Every node selector that has a say in where pods with these volumes can go.
    pub fn selectors<'v>(all: impl Iterator<Item = &'v Self> + Clone) -> impl Iterator<Item = &'v NodeSelector> {
        let unbound = all.clone().flat_map(|volumes| &volumes.unbound);
        let distinct = unbound.unique_by(|claim| (Arc::as_ptr(&claim.candidates), Arc::as_ptr(&claim.class)));
        let of_unbound = distinct.flat_map(|claim| {
            let with_capacity =
                claim.class.capacity.iter().flat_map(|capacity| &capacity.shared).map(|(nodes, _)| nodes);
            claim.candidates.selectors().chain([&claim.class.topology]).chain(with_capacity)
        });
        all.flat_map(|volumes| &volumes.bound).map(|(_, nodes)| nodes).chain(of_unbound)
    }

    pub fn is_empty(&self) -> bool {
        self.bound.is_empty() && self.unbound.is_empty() && self.disks.is_empty() && self.read_write_once_pod.is_empty()
    }
}

struct PodClaim {
    claim: Arc<VolumeClaim>,
    /// The claim does not exist yet, because the pod itself does not.
    is_template: bool,
}

type Lookup = (ObjectKey, Result<PodClaim, VolumeProblem>);

impl PodClaim {
    fn from_template(spec: &Arc<ClaimSpec>) -> Self {
        let claim =
            VolumeClaim { spec: spec.clone(), state: ClaimState::Unbound, deleting: false, controller_uid: None };
        Self { claim: Arc::new(claim), is_template: true }
    }
}

/// A recreated volume is the old claim here, so that lifting a successor off a node frees what its predecessor took.
fn claim_of(pod: &Pod, volume: &PodVolume, storage: &Storage) -> Option<Lookup> {
    let key = ObjectKey::new(pod.key.namespace.clone(), volume.claim()?.clone());
    let found = match (volume, storage.claims.get(&key)) {
        (PodVolume::Generated { owner_uid: Some(uid), .. }, Some(claim))
            if claim.controller_uid.as_ref() != Some(uid) =>
        {
            Err(VolumeProblem::NotOwned)
        }
        (_, Some(claim)) => Ok(PodClaim { claim: claim.clone(), is_template: false }),
        (PodVolume::Generated { spec, owner_uid: None, .. } | PodVolume::Recreated { spec, .. }, None) => {
            Ok(PodClaim::from_template(spec))
        }
        (_, None) => Err(VolumeProblem::Missing),
    };
    Some((key, found))
}

fn claim_to_mount(pod: &Pod, volume: &PodVolume, storage: &Storage) -> Option<Lookup> {
    let PodVolume::Recreated { claim, spec } = volume else { return claim_of(pod, volume, storage) };
    // No real claim can have this name, so no volume is reserved for it.
    Some((ObjectKey::new(pod.key.namespace.clone(), format!("<new {claim}>")), Ok(PodClaim::from_template(spec))))
}

fn claims_of(pod: &Pod, storage: &Storage) -> impl Iterator<Item = Lookup> {
    pod.volumes.iter().filter_map(|volume| claim_of(pod, volume, storage))
}

fn class_name<'a>(spec: &'a ClaimSpec, storage: &'a Storage) -> Option<&'a Name> {
    spec.class.as_ref().or(storage.default_class.as_ref()).filter(|name| !name.is_empty())
}

fn unbound_claim(
    key: &ObjectKey,
    claim: &VolumeClaim,
    is_template: bool,
    free: &mut FreeVolumes<'_>,
) -> Result<UnboundClaim, VolumeProblem> {
    let storage = free.storage;
    let name = class_name(&claim.spec, storage).ok_or(VolumeProblem::NoClass)?;
    let class = storage.classes.get(name).ok_or_else(|| VolumeProblem::ClassMissing(name.clone()))?;
    if class.binding == Binding::Immediate && !is_template {
        return Err(VolumeProblem::BindsImmediately(name.clone()));
    }
    let (selected_node, candidates) = match &claim.state {
        ClaimState::Provisioning(node) => (Some(node.clone()), Arc::default()),
        _ => (None, free.candidates(key, &claim.spec, name)),
    };
    if candidates.is_empty() && class.provisioner.is_none() {
        return Err(VolumeProblem::NoProvisioner(name.clone()));
    }
    let is_for_many_nodes = claim.spec.access_modes.is_for_many_nodes();
    Ok(UnboundClaim {
        claim: key.clone(),
        candidates,
        class: class.clone(),
        size: claim.spec.size,
        selected_node,
        is_for_many_nodes,
    })
}

/// The distinct disks that a pod needs attached. A claim without a volume stands for the disk that it will get.
pub fn disks_of(pod: &Pod, storage: &Storage) -> Vec<Disk> {
    // Most pods have no volume, and each snapshot asks this of every pod.
    if pod.volumes.is_empty() {
        return Vec::new();
    }
    let claimed = claims_of(pod, storage).filter_map(|(key, found)| {
        let claim = found.ok()?.claim;
        if let ClaimState::Bound(name) | ClaimState::Binding(name) = &claim.state
            && let Some(volume) = storage.volumes.get(name)
        {
            return volume.disk.clone();
        }
        let driver = storage.classes.get(class_name(&claim.spec, storage)?)?.provisioner.clone()?;
        Some(Disk { driver, handle: format!("claim {key}").into() })
    });
    let inline = pod.volumes.iter().filter_map(|volume| match volume {
        PodVolume::Inline(disk) => Some(disk.clone()),
        _ => None,
    });
    claimed.chain(inline).sorted().dedup().collect()
}

pub fn read_write_once_pod_claims(pod: &Pod, storage: &Storage) -> Vec<ObjectKey> {
    claims_of(pod, storage)
        .filter(|(_, found)| found.as_ref().is_ok_and(|found| found.claim.spec.access_modes.is_single_pod()))
        .map(|(key, _)| key)
        .collect()
}

const ZONE_KEYS: [&str; 4] = [keys::ZONE, keys::REGION, keys::BETA_ZONE, keys::BETA_REGION];

/// The selectors that a node must match to use `volume`: its node affinity, and those of its zone and region labels.
fn node_selectors_of(volume: &Volume) -> impl Iterator<Item = NodeSelector> {
    let by_label = ZONE_KEYS.into_iter().filter_map(|key| zone_selector(key, volume.labels.get(key)?));
    (volume.nodes != NodeSelector::default()).then(|| volume.nodes.clone()).into_iter().chain(by_label)
}

/// `value` lists zones with two underscores between them. A malformed list is ignored.
fn zone_selector(key: &str, value: &str) -> Option<NodeSelector> {
    let zones = value.split("__").map(str::trim);
    if zones.clone().any(str::is_empty) {
        return None;
    }
    let zones = ValueSet::one_of(zones);
    let in_no_zone = Requirements::from_iter(ZONE_KEYS.map(|key| (key.into(), ValueSet::absent())));
    let mut terms = vec![in_no_zone, Requirements::from_iter([(key.into(), zones.clone())])];
    if keys::canonical(key) != key {
        terms.push(Requirements::from_iter([(key.into(), ValueSet::absent()), (keys::canonical(key).into(), zones)]));
    }
    Some(NodeSelector(terms.into_iter().map(Into::into).collect()))
}
