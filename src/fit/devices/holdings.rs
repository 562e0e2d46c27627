//! Which claims have which devices, as pods are placed and lifted.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::allocator::Allocator;
use super::grant::{DeviceHost, Grant, PoolId};
use super::problem::DeviceRefusal;
use crate::model::{
    Allocation, DeviceClaim, DeviceClaimSpec, DeviceNeed, DevicePool, NodeDevices, NodeSelector, ObjectKey,
    SharedDevices,
};

/// An allocated claim.
#[derive(Clone, Debug)]
struct Holding {
    /// `None` if no pod of the node can free it.
    spec: Option<Arc<DeviceClaimSpec>>,
    shared_as: Option<ObjectKey>,
    /// A real one stays known without users, so that a pod that is put back gets the devices that it had.
    users: u32,
    is_real: bool,
    grants: Vec<Grant>,
}

/// The claims that were allocated for the pods of one node.
#[derive(Clone, Debug, Default)]
pub struct Holdings(Vec<Holding>);

impl Holdings {
    pub fn grants(&self) -> impl Iterator<Item = &Grant> {
        self.0.iter().filter(|holding| holding.users > 0).flat_map(|holding| &holding.grants)
    }
}

/// What is not one node's own.
#[derive(Clone, Debug)]
pub struct DeviceState<'a> {
    pools: &'a [Arc<DevicePool>],
    /// Those on `pools`.
    grants: Vec<Grant>,
    /// The shared claims that placements have allocated, with the nodes that reach them and the number of their pods.
    shared: FxHashMap<ObjectKey, (NodeSelector, u32)>,
}

fn is_shared(grant: &&Grant) -> bool {
    matches!(grant.pool, PoolId::Shared(_))
}

/// The spec of a claim that takes devices on a node with these.
fn spec_on<'c>(claim: &'c DeviceClaim, devices: &NodeDevices) -> Option<&'c Arc<DeviceClaimSpec>> {
    match &claim.need {
        DeviceNeed::Backing(resource, _) if !devices.backed.contains(resource) => None,
        need => need.spec(),
    }
}

impl<'a> DeviceState<'a> {
    pub fn new(SharedDevices { pools, allocations }: &'a SharedDevices) -> Self {
        let allocated = allocations.iter().flat_map(|allocation| &*allocation.devices);
        let grants = allocated.filter_map(|device| Grant::of(device, &[], pools)).collect();
        Self { pools, grants, shared: FxHashMap::default() }
    }

    pub fn add_real(&mut self, devices: &NodeDevices, holdings: &mut Holdings, allocation: &Allocation) {
        let grants =
            allocation.devices.iter().filter_map(|device| Grant::of(device, &devices.pools, self.pools)).collect_vec();
        let (spec, users) = allocation.freed_by.clone().map_or((None, 1), |(spec, users)| (Some(spec), users));
        self.take(&grants);
        holdings.0.push(Holding { spec, shared_as: None, users, is_real: true, grants });
    }

    fn take(&mut self, grants: &[Grant]) {
        self.grants.extend(grants.iter().filter(is_shared).cloned());
    }

    fn give_back(&mut self, grants: &[Grant]) {
        for grant in grants.iter().filter(is_shared) {
            self.grants
                .iter()
                .rposition(|known| known == grant)
                .into_iter()
                .for_each(|at| _ = self.grants.swap_remove(at));
        }
    }

    /// The nodes that reach the claim's devices, if it has any yet.
    pub fn reach<'s>(&'s self, claim: &'s DeviceClaim) -> Option<&'s NodeSelector> {
        match &claim.need {
            DeviceNeed::Allocated(nodes) => Some(nodes),
            need => self.shared.get(need.shared_as()?).map(|(nodes, _)| nodes),
        }
    }

    /// The devices that each claim would get which has none yet.
    pub fn allocate<'c>(
        &self,
        device_host: DeviceHost<'_>,
        holdings: &Holdings,
        claims: impl Iterator<Item = &'c DeviceClaim>,
    ) -> Result<Vec<(&'c DeviceClaim, Vec<Grant>)>, Box<DeviceRefusal>> {
        let open = claims.filter(|claim| self.reach(claim).is_none());
        let (open, specs): (Vec<_>, Vec<_>) =
            open.filter_map(|claim| Some((claim, &**spec_on(claim, device_host.devices)?))).unzip();
        if open.is_empty() {
            return Ok(Vec::new());
        }
        let in_use = holdings.grants().filter(|grant| !is_shared(grant)).chain(&self.grants);
        let grants =
            Allocator::new(device_host, self.pools, in_use).allocate(specs).map_err(|failure| DeviceRefusal {
                claim: open[failure.claim].name.clone(),
                request: failure.request.name.clone(),
                problem: failure.problem,
            })?;
        Ok(open.into_iter().zip(grants).collect())
    }

    /// Gives a pod's claims their devices. Those that need new ones get none if not all of them can.
    pub fn put(
        &mut self,
        device_host: DeviceHost<'_>,
        holdings: &mut Holdings,
        claims: &[DeviceClaim],
    ) -> Result<(), Box<DeviceRefusal>> {
        let new = claims.iter().filter(|claim| !self.rejoin(device_host, holdings, claim)).collect_vec();
        for (claim, grants) in self.allocate(device_host, holdings, new.into_iter())? {
            let shared_as = claim.need.shared_as().cloned();
            self.shared.extend(shared_as.clone().map(|key| (key, (self.nodes_reaching(device_host, &grants), 1))));
            self.take(&grants);
            holdings.0.push(Holding { spec: claim.need.spec().cloned(), shared_as, users: 1, is_real: false, grants });
        }
        Ok(())
    }

    /// Returns whether the claim needs no new devices: it has been lifted off this node, or another pod has had it allocated.
    fn rejoin(&mut self, device_host: DeviceHost<'_>, holdings: &mut Holdings, claim: &DeviceClaim) -> bool {
        let Some(spec) = spec_on(claim, device_host.devices) else { return true };
        let lifted = holdings.0.iter_mut().find(|own| {
            own.is_real
                && own.spec.as_ref() == Some(spec)
                && own.shared_as.as_ref() == claim.need.shared_as()
                && (own.users == 0 || own.shared_as.is_some())
        });
        if let Some(holding) = lifted {
            holding.users += 1;
            if holding.users == 1 {
                self.take(&holding.grants);
            }
            return true;
        }
        claim.need.shared_as().and_then(|key| self.shared.get_mut(key)).map(|(_, users)| *users += 1).is_some()
    }

    fn nodes_reaching(&self, device_host: DeviceHost<'_>, grants: &[Grant]) -> NodeSelector {
        let here = NodeSelector::of_node(device_host.node.name.clone());
        grants.iter().fold(NodeSelector::default(), |all, grant| {
            let entry =
                if let PoolId::Shared(at) = grant.pool { Some(&self.pools[at].devices[grant.device]) } else { None };
            match entry.filter(|entry| !entry.device.binds_to_node) {
                Some(entry) => entry.nodes.as_ref().map_or(all.clone(), |nodes| all.narrowed_by(nodes)),
                None => all.narrowed_by(&here),
            }
        })
    }

    /// Frees what a pod with these claims has on the node.
    pub fn lift(&mut self, devices: &NodeDevices, holdings: &mut Holdings, claims: &[DeviceClaim]) {
        for claim in claims {
            let Some(spec) = spec_on(claim, devices) else { continue };
            let key = claim.need.shared_as();
            let is_alike = |own: &Holding| own.users > 0 && own.spec.as_ref() == Some(spec);
            let named = holdings.0.iter().rposition(|own| is_alike(own) && own.shared_as.as_ref() == key);
            // A real claim does not know the name under which the successors of its pods will share theirs.
            let at = named.or_else(|| holdings.0.iter().rposition(|own| is_alike(own) && own.is_real && own.users > 1));
            if let Some(holding) = at.map(|at| &mut holdings.0[at]).filter(|holding| holding.is_real) {
                (holding.users, holding.shared_as) = (holding.users - 1, key.cloned());
                if holding.users == 0 {
                    self.give_back(&holding.grants);
                }
            } else if key.is_none_or(|key| self.leave(key))
                && let Some(at) = at
            {
                self.give_back(&holdings.0.remove(at).grants);
            }
        }
    }

    /// Returns whether that was the last pod of the shared claim.
    fn leave(&mut self, key: &ObjectKey) -> bool {
        let is_last = self.shared.get_mut(key).is_none_or(|(_, users)| {
            *users -= 1;
            *users == 0
        });
        if is_last {
            self.shared.remove(key);
        }
        is_last
    }
}
