//! A node together with what its pods use.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::Location;
use crate::model::{Disk, HostPort, Node, PodRules, Resources};

#[derive(Clone, Debug)]
pub struct Host<'a> {
    pub node: Cow<'a, Node>,
    pub location: Location,
    pub requested: Resources,
    pub ports: Vec<HostPort>,
    pub disks: BTreeSet<Disk>,
}

impl<'a> Host<'a> {
    pub(super) fn empty(node: Cow<'a, Node>, location: Location) -> Self {
        Self { node, location, requested: Resources::default(), ports: Vec::new(), disks: BTreeSet::new() }
    }

    pub(super) fn charge(&mut self, requests: &Resources, rules: &PodRules, disks: &[Disk]) {
        self.requested.add(requests);
        self.ports.extend_from_slice(&rules.host_ports);
        self.disks.extend(disks.iter().cloned());
    }
}
