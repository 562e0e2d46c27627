//! Which devices are taken. Only the claims say so.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::resource_claims::ClaimResolver;
use crate::api::builtin::PodRecord;
use crate::model::{AllocatedDevice, Allocation, DeviceNeed, ObjectKey, Snapshot};
use crate::state::State;

/// `residents` has the records of each node's pods.
pub fn add(
    state: &State,
    resolver: &mut ClaimResolver<'_>,
    residents: &[Vec<Arc<PodRecord>>],
    snapshot: &mut Snapshot,
) {
    let claims = state.resource_claims.all_keyed().into_iter();
    let mut left: BTreeMap<ObjectKey, Arc<[AllocatedDevice]>> =
        claims.filter_map(|(key, claim)| Some((key, claim.allocation.as_ref()?.devices.clone()))).collect();
    for (node, pods) in snapshot.nodes.iter_mut().zip(residents) {
        node.allocations.extend(pods.iter().flat_map(|pod| of_pod(resolver, pod, &mut left)));
    }
    let pools =
        snapshot.nodes.iter().enumerate().flat_map(|(at, node)| node.devices.pools.iter().map(move |pool| (at, pool)));
    let homes: HashMap<_, usize> = pools.map(|(at, pool)| ((pool.driver.clone(), pool.name.clone()), at)).collect();
    for devices in left.into_values() {
        let list = match devices.iter().find_map(|device| homes.get(&(device.driver.clone(), device.pool.clone()))) {
            Some(at) => &mut snapshot.nodes[*at].allocations,
            None => &mut snapshot.devices.allocations,
        };
        list.push(Allocation { devices, freed_by: None });
    }
}

/// Takes the pod's claims out of `left`. Each is freed by what the pod's successor asks for in its place.
fn of_pod(
    resolver: &mut ClaimResolver<'_>,
    pod: &PodRecord,
    left: &mut BTreeMap<ObjectKey, Arc<[AllocatedDevice]>>,
) -> Vec<Allocation> {
    let mut allocations = Vec::new();
    for entry in pod.resource_claims() {
        let Some((key, devices)) = resolver.claim_of(pod, entry).and_then(|(key, _)| left.remove_entry(&key)) else {
            continue;
        };
        let freed_by = match resolver.need_of_successor(pod, entry) {
            _ if !pod.is_movable() => None,
            DeviceNeed::Own(spec) => Some((spec, 1)),
            DeviceNeed::Shared(_, spec) => {
                Some((spec, resolver.users(&key).iter().filter(|user| user.node_name.is_some()).count() as u32))
            }
            _ => None,
        };
        allocations.push(Allocation { devices, freed_by });
    }
    let extended = pod.links.as_ref().and_then(|links| left.remove(&pod.sibling(links.extended_claim.as_ref()?)));
    if let Some(devices) = extended {
        let spec = resolver.backing(&pod.pod).first().and_then(|claim| claim.need.spec().cloned());
        let freed_by = if pod.is_movable() { spec.map(|spec| (spec, 1)) } else { None };
        allocations.push(Allocation { devices, freed_by });
    }
    allocations
}
