//! A device that a claim has, and the node from which devices are looked for.

use std::sync::Arc;

use crate::model::{AllocatedDevice, Amounts, DevicePool, Node, NodeDevices, PooledDevice};

/// An index into the pools of the node, or into those that nodes share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolId {
    Local(usize),
    Shared(usize),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    pub pool: PoolId,
    pub device: usize,
    /// `None` for the whole device.
    pub share: Option<Amounts>,
}

/// A node, with the devices that it has or would have at another size.
#[derive(Clone, Copy)]
pub struct DeviceHost<'a> {
    pub node: &'a Node,
    pub devices: &'a NodeDevices,
}

impl<'a> From<&'a Node> for DeviceHost<'a> {
    fn from(node: &'a Node) -> Self {
        Self { node, devices: &node.devices }
    }
}

impl DeviceHost<'_> {
    pub fn reaches(self, device: &PooledDevice) -> bool {
        device.nodes.as_ref().is_none_or(|nodes| nodes.matches(&self.node.name, &self.node.labels))
    }
}

pub fn pools<'p>(
    local: &'p [Arc<DevicePool>],
    shared: &'p [Arc<DevicePool>],
) -> impl Iterator<Item = (PoolId, &'p DevicePool)> {
    let local = local.iter().enumerate().map(|(at, pool)| (PoolId::Local(at), &**pool));
    local.chain(shared.iter().enumerate().map(|(at, pool)| (PoolId::Shared(at), &**pool)))
}

impl Grant {
    /// `None` if the device is no longer published.
    pub fn of(allocated: &AllocatedDevice, local: &[Arc<DevicePool>], shared: &[Arc<DevicePool>]) -> Option<Self> {
        let (id, pool) =
            pools(local, shared).find(|(_, pool)| pool.driver == allocated.driver && pool.name == allocated.pool)?;
        let device = pool.devices.iter().position(|each| each.device.name == allocated.device)?;
        let share = allocated.consumed.as_ref().map(|consumed| {
            let amount = |name| consumed.iter().find(|(own, _)| own == name).map(|(_, amount)| *amount);
            pool.devices[device].device.capacity.keys().map(|name| amount(name).unwrap_or_default()).collect()
        });
        Some(Self { pool: id, device, share })
    }
}
