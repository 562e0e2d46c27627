//! A node must be able to reach the volumes that a pod's claims are bound to.

use crate::fit::{Refusal, Volumes};
use crate::model::{Node, NodeSelector, Requirements, ValueSet, Volume, keys};

const ZONE_KEYS: [&str; 4] = [keys::ZONE, keys::REGION, keys::BETA_ZONE, keys::BETA_REGION];

/// The selectors that a node must match to use `volume`: its node affinity, and those of its zone and region labels.
pub fn reach(volume: &Volume) -> impl Iterator<Item = NodeSelector> {
    let by_label = ZONE_KEYS.into_iter().filter_map(|key| zone_selector(key, volume.labels.get(key)?));
    Some(volume.nodes.clone()).filter(|nodes| *nodes != NodeSelector::default()).into_iter().chain(by_label)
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

pub fn check(volumes: &Volumes, node: &Node) -> Result<(), Refusal> {
    let unreachable = volumes.reach.iter().find(|(_, nodes)| !nodes.matches(&node.name, &node.labels));
    unreachable.map_or(Ok(()), |(claim, _)| Err(Refusal::VolumeTopology(claim.clone())))
}
