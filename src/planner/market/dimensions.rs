//! What each position of a [`Vector`] stands for in one plan.

use std::collections::BTreeSet;

use super::device_rows::DeviceRows;
use crate::fit::{Holdings, Host};
use crate::model::{AttachLimits, DeviceClaim, Disk, InstanceType, Name, Pool, ResourceName, Resources, Snapshot};
use crate::planner::pod_volumes::PodVolumes;
use crate::planner::vector::Vector;

/// The resources that pending and later pods request, then the attach slots of the drivers that they use, then devices.
#[derive(Debug)]
pub struct Dimensions {
    resources: Vec<ResourceName>,
    drivers: Vec<Name>,
    devices: DeviceRows,
}

impl Dimensions {
    pub fn new(snapshot: &Snapshot, volumes: &PodVolumes) -> Self {
        let requests = snapshot.pending.iter().flat_map(|pending| pending.pod.requests.iter());
        let later = snapshot.pools.iter().flat_map(|pool| &pool.later_pods).flat_map(|pods| pods.requests.iter());
        let mut resources = BTreeSet::new();
        resources.extend(requests.chain(later).filter(|(_, amount)| amount.is_positive()).map(|(name, _)| name));
        let disks = volumes.iter().flatten().flatten().flat_map(|volumes| &volumes.disks);
        let drivers: BTreeSet<&Name> = disks.map(|disk| &disk.driver).collect();
        Self {
            resources: resources.into_iter().cloned().collect(),
            drivers: drivers.into_iter().cloned().collect(),
            devices: DeviceRows::new(snapshot),
        }
    }

    pub fn len(&self) -> usize {
        self.resources.len() + self.drivers.len() + self.devices.len()
    }

    pub fn first_extended(&self) -> usize {
        self.resources.partition_point(|name| !matches!(name, ResourceName::Other(_)))
    }

    pub fn need<'d>(
        &self,
        requests: &Resources,
        claims: &[DeviceClaim],
        disks: impl Iterator<Item = &'d Disk> + Clone,
    ) -> Vector {
        let amounts = self.resources.iter().map(|name| name.steps(requests.get(name)).max(0));
        let slots =
            self.drivers.iter().map(|driver| disks.clone().filter(|disk| disk.driver == *driver).count() as i64);
        amounts.chain(slots).chain(self.devices.need(claims)).collect()
    }

    /// What a node of this type has left beside the daemons on `host`, which would have `holdings` there.
    pub fn room(&self, pool: &Pool, instance_type: &InstanceType, host: &Host<'_>, holdings: &Holdings) -> Vector {
        let mut room = self.left(&instance_type.allocatable, &instance_type.attach_limits, pool.max_pods, host);
        room.0.extend(self.devices.room(&instance_type.devices, holdings));
        room
    }

    /// What a node has left beside its pods.
    pub fn free(&self, host: &Host<'_>, max_pods: Option<u32>) -> Vector {
        let mut room = self.left(&host.node.allocatable, &host.node.attach_limits, max_pods, host);
        room.0.extend(self.devices.room(&host.node.devices, &host.holdings));
        room
    }

    fn left(&self, allocatable: &Resources, limits: &AttachLimits, max_pods: Option<u32>, host: &Host<'_>) -> Vector {
        let amounts = self.resources.iter().map(|name| {
            let most = if *name == ResourceName::Pods { max_pods.map_or(i64::MAX, i64::from) } else { i64::MAX };
            name.steps(allocatable.get(name)).min(most)
        });
        let slots = self.drivers.iter().map(|driver| limits.get(driver).unwrap_or(u32::MAX).into());
        let mut room: Vector = amounts.chain(slots).collect();
        room.combine(&self.need(&host.requested, &[], host.disks.keys()), |all, used| all.saturating_sub(used).max(0));
        room
    }
}
