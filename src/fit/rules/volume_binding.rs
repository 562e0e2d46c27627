//! Each claim that waits for its first consumer needs a free volume at the node, or a class that can make one there.

use rustc_hash::FxHashMap;

use super::node_affinity;
use crate::fit::{Refusal, Volumes};
use crate::model::{Name, Node, ObjectKey, Volume};

/// The volumes that placements have given to claims.
pub type Bindings = FxHashMap<Name, ObjectKey>;

/// The volumes that the pod's claims would take on `node`.
pub fn choose(volumes: &Volumes, node: &Node, bindings: &Bindings) -> Result<Vec<(Name, ObjectKey)>, Refusal> {
    let mut chosen: Vec<(Name, ObjectKey)> = Vec::new();
    for unbound in &volumes.unbound {
        let reachable = |volume: &Volume| node_affinity::admits(&volume.nodes, node);
        let is_free = |volume: &Volume| {
            !bindings.contains_key(&volume.name) && chosen.iter().all(|(taken, _)| *taken != volume.name)
        };
        let mut candidates = unbound.candidates.iter();
        let served = if let Some(own) = candidates.clone().find(|v| bindings.get(&v.name) == Some(&unbound.claim)) {
            reachable(own)
        } else if let Some(volume) = candidates.find(|volume| is_free(volume) && reachable(volume)) {
            chosen.push((volume.name.clone(), unbound.claim.clone()));
            true
        } else {
            unbound.class.provisioner.is_some()
                && unbound.selected_node.as_ref().is_none_or(|selected| *selected == node.name)
                && node_affinity::admits(&unbound.class.topology, node)
        };
        if !served {
            return Err(Refusal::VolumeBinding(unbound.claim.name.clone()));
        }
    }
    Ok(chosen)
}
