//! The nodes that exist, and those that have been bought as they are expected to be.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::devices;
use crate::api::builtin::{NodeRecord, split_attach_limits};
use crate::api::custom::{NodeClaim, NodeClass, NodeClassRef, Taint};
use crate::capacity::prediction;
use crate::decide::decider::Decider;
use crate::model::{AttachLimits, DevicePool, Disk, Name, Node, NodeStage, Overlay, Storage, after};
use crate::state::{Field, State};

/// A Node that is still not initialized at this age is judged as it is, so that its pods get another.
const INITIALIZATION_PATIENCE: Duration = Duration::from_mins(15);

#[derive(Default)]
pub struct Fleet {
    /// The nodes, still without their pods.
    pub nodes: Vec<Node>,
    pub claims: FxHashMap<Name, usize>,
    pub shared_devices: Vec<Arc<DevicePool>>,
}

/// Tells the inventory how large the nodes of each class really are.
fn learn<'a>(
    Decider { inventory, now, .. }: Decider<'_>,
    classes: &[(&NodeClassRef, Arc<NodeClass>)],
    witnesses: impl Iterator<Item = (&'a NodeClaim, &'a NodeRecord, &'a Node)>,
) {
    let by_class = witnesses.into_group_map_by(|(claim, ..)| &claim.spec.node_class_ref);
    for (name, class) in classes {
        // A node from before an edit of its class does not show what the class makes now.
        let is_current =
            |claim: &NodeClaim| inventory.catalog(name).is_some_and(|catalog| catalog.drift(claim, class).is_none());
        let current = by_class.get(*name).into_iter().flatten().filter(|(claim, ..)| is_current(claim));
        inventory.learn(name, class, current.map(|(_, record, node)| (*record, *node)), now);
    }
}

pub fn fleet(decider @ Decider { state, inventory, now, .. }: Decider<'_>, storage: &Storage) -> Fleet {
    let records = state.nodes.all();
    let claims = state.claims.all();
    let by_id: FxHashMap<&Name, &NodeClaim> =
        claims.iter().filter_map(|claim| Some((claim.provider_id()?, &**claim))).collect();
    let claim_of = |record: &NodeRecord| by_id.get(record.provider_id.as_ref()?).copied();
    let mut fleet = Fleet { nodes: records.iter().map(|r| as_it_is(state, storage, r)).collect(), ..Fleet::default() };

    if decider.policies.devices {
        fleet.shared_devices = devices::publish(state, &mut fleet.nodes);
    }

    let names = claims.iter().map(|claim| &claim.spec.node_class_ref).dedup().unique();
    let classes = names.filter_map(|name| Some((name, inventory.class(state, name)?))).collect_vec();
    if !state.is_fork {
        let initialized = records.iter().zip(&fleet.nodes).filter(|(record, _)| record.is_initialized());
        learn(decider, &classes, initialized.filter_map(|(record, node)| Some((claim_of(record)?, &**record, node))));
    }
    let types_of = |(name, class): &(&NodeClassRef, Arc<NodeClass>)| inventory.instance_types(name, class, now);
    let catalogs: HashMap<_, _> = classes.iter().filter_map(|each| Some((each.0, types_of(each).ok()?))).collect();
    let overlays = decider.capacity().overlays();
    let expected = |claim: &NodeClaim| {
        let types = catalogs.get(&claim.spec.node_class_ref).map_or(&[][..], |types| types);
        if overlays.in_force.is_empty() {
            return prediction::node_for_claim(claim, types);
        }
        let labels = prediction::node_for_claim(claim, types)?.labels;
        let own = types.iter().filter(|known| Some(&known.name) == labels.type_name()).cloned().collect();
        prediction::node_for_claim(claim, &Overlay::apply_all(&overlays.in_force, &labels, own))
    };

    for (at, (record, node)) in records.iter().zip(&mut fleet.nodes).enumerate() {
        let claim = claim_of(record);
        fleet.claims.extend(claim.map(|claim| (claim.name().into(), at)));
        if record.deleted.is_some() || claim.is_some_and(NodeClaim::is_deleting) {
            node.stage = NodeStage::Leaving;
        } else if let Some(claim) = claim
            && !record.is_initialized()
            && now < after(record.created, INITIALIZATION_PATIENCE)
        {
            anticipate(node, record, claim, expected(claim));
        }
    }
    for claim in claims.iter().filter(|claim| !claim.is_deleting()) {
        let had_node = claim.status.as_ref().is_some_and(|status| status.node_name.is_some());
        if !had_node
            && !fleet.claims.contains_key(claim.name())
            && let Some(node) = expected(claim)
        {
            fleet.claims.insert(claim.name().into(), fleet.nodes.len());
            fleet.nodes.push(node);
        }
    }
    fleet
}

fn as_it_is(state: &State, storage: &Storage, record: &NodeRecord) -> Node {
    let reported: AttachLimits = state.csi_nodes.get(&record.key()).map(|csi| csi.limits.clone()).unwrap_or_default();
    let attachments = state.attachments.by(&Field::NodeName(record.name.clone()));
    // The scheduler counts an attachment under its attacher's name, and only if its volume is a CSI volume.
    let attached = attachments.iter().filter_map(|attachment| {
        let volume = storage.volumes.get(attachment.volume_name.as_ref()?).filter(|volume| !volume.is_in_tree)?;
        Some(Disk { driver: attachment.attacher.clone(), ..volume.disk.clone()? })
    });
    Node {
        name: record.name.clone(),
        stage: NodeStage::Running,
        labels: record.labels.clone(),
        taints: record.model_taints(),
        cordoned: record.cordoned,
        features: record.features.clone(),
        allocatable: record.allocatable.clone(),
        attach_limits: reported.or(&split_attach_limits(&record.allocatable)),
        attached: attached.sorted().dedup().collect(),
        ..Node::default()
    }
}

/// Makes a Node that is still joining look as it will once it has.
fn anticipate(node: &mut Node, record: &NodeRecord, claim: &NodeClaim, expected: Option<Node>) {
    let will_go = |taint: &Taint| {
        taint.is_transient()
            || (taint.is_left_out_of_templates() && !claim.spec.taints.iter().any(|own| own.is_like(taint)))
            || claim.startup_taints().iter().any(|t| t.is_like(taint))
    };
    let to_come = if record.is_registered() { &[][..] } else { &claim.spec.taints };
    node.stage = NodeStage::Launching;
    node.taints = record
        .taints
        .iter()
        .filter(|taint| !will_go(taint))
        .chain(to_come)
        .filter(|taint| !taint.is_startup_by_prefix())
        .map(Taint::to_model)
        .collect();
    node.labels.extend(&claim.model_labels());
    node.labels = std::mem::take(&mut node.labels).of_initialized_node(&node.name);
    if let Some(expected) = expected {
        node.allocatable.merge(&expected.allocatable, |real, hoped| real.filter(|r| r.is_positive()).unwrap_or(hoped));
        node.attach_limits = std::mem::take(&mut node.attach_limits).or(&expected.attach_limits);
        node.devices.pools.retain(|pool| pool.is_complete);
        node.devices = std::mem::take(&mut node.devices).or(&expected.devices);
    }
}
