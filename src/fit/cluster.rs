//! A simulated cluster that judges placements and remembers them.

use std::borrow::Cow;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::daemons::{self, Daemon};
use super::devices::DeviceState;
use super::rules::volume_binding::Bindings;
use super::rules::{
    attach_limits, cordon, declared_features, host_ports, node_affinity, on_demand_share, read_write_once_pod,
    resource_claims, resources, taints, volume_binding, volume_topology,
};
use super::{Applicant, CounterId, Granted, Host, Refusal, Rulebook, Topology, volumes};
use crate::model::{InstanceType, Node, NodeStage, ObjectKey, Resources, Snapshot};

/// A node's place in a [`Cluster`]. The snapshot's nodes come first, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostId(pub usize);

#[derive(Clone, Debug)]
pub struct Cluster<'a> {
    rulebook: &'a Rulebook<'a>,
    daemons: Arc<[Daemon]>,
    hosts: Vec<Host<'a>>,
    topology: Topology<'a>,
    /// The `ReadWriteOncePod` claims that a pod on some node mounts.
    claims_in_use: FxHashSet<ObjectKey>,
    bindings: Bindings,
    devices: DeviceState<'a>,
}

impl<'a> Cluster<'a> {
    /// The snapshot's nodes with their pods, and with the daemons that are still to come and have room.
    pub fn new(snapshot: &'a Snapshot, rulebook: &'a Rulebook<'a>) -> Self {
        let mut cluster = Self {
            rulebook,
            daemons: Daemon::all(snapshot, rulebook),
            hosts: Vec::with_capacity(snapshot.nodes.len()),
            topology: Topology::new(rulebook),
            claims_in_use: FxHashSet::default(),
            bindings: Bindings::default(),
            devices: DeviceState::new(&snapshot.devices),
        };
        let mut counted_in: FxHashMap<_, Vec<CounterId>> = FxHashMap::default();
        for node in &snapshot.nodes {
            let mut host = Host::empty(Cow::Borrowed(node), rulebook.locate(node));
            cluster.topology.add_node(&host.location);
            for pod in &node.pods {
                host.add_pod(&pod.requests, &pod.rules, &volumes::disks_of(pod, &snapshot.storage));
                cluster.claims_in_use.extend(volumes::read_write_once_pod_claims(pod, &snapshot.storage));
                let replica_key =
                    (Arc::as_ptr(&pod.rules), Arc::as_ptr(&pod.labels), &pod.key.namespace, pod.terminating);
                let counters = counted_in.entry(replica_key).or_insert_with(|| rulebook.counted_in(pod));
                cluster.topology.record(counters, &host.location);
            }
            let expected = cluster.daemons.iter().filter(|daemon| daemons::runs_on(&daemon.pod, node));
            for daemon in expected.filter(|daemon| node.stage != NodeStage::Leaving && !daemon.is_on(node)) {
                if resources::check(&daemon.pod.requests, &host.requested, &node.allocatable).is_ok() {
                    host.add_pod(&daemon.pod.requests, &daemon.pod.rules, &daemon.disks);
                    cluster.topology.record(&daemon.counted_in, &host.location);
                }
            }
            for allocation in &node.allocations {
                cluster.devices.add_real(&node.devices, &mut host.holdings, allocation);
            }
            cluster.hosts.push(host);
        }
        (0..cluster.hosts.len()).for_each(|at| cluster.allocate_all(HostId(at)));
        cluster
    }

    pub fn host(&self, id: HostId) -> &Host<'a> {
        &self.hosts[id.0]
    }

    pub fn bindings(&self) -> &Bindings {
        &self.bindings
    }

    pub fn devices(&self) -> &DeviceState<'a> {
        &self.devices
    }

    /// A pod whose claims find no devices has none, as a daemon that stays pending.
    fn allocate_all(&mut self, id: HostId) {
        let Host { node, claimants, holdings, .. } = &mut self.hosts[id.0];
        claimants.iter().for_each(|rules| _ = self.devices.put((&**node).into(), holdings, &rules.devices));
    }

    fn free_all(&mut self, id: HostId) {
        let Host { node, claimants, holdings, .. } = &mut self.hosts[id.0];
        claimants.iter().rev().for_each(|rules| self.devices.lift(&node.devices, holdings, &rules.devices));
        *holdings = Default::default();
    }

    pub fn topology(&self) -> &Topology<'a> {
        &self.topology
    }

    /// A node that does not exist yet, as it would be with only its daemons, and the counters that those raise.
    pub fn preview(&self, node: Node) -> (Host<'a>, Vec<CounterId>) {
        let expected: Vec<&Daemon> = self.daemons.iter().filter(|d| daemons::runs_on(&d.pod, &node)).collect();
        let location = self.rulebook.locate(&node);
        let mut host = Host::empty(Cow::Owned(node), location);
        let mut counters = Vec::new();
        for daemon in expected {
            host.add_pod(&daemon.pod.requests, &daemon.pod.rules, &daemon.disks);
            counters.extend_from_slice(&daemon.counted_in);
        }
        (host, counters)
    }

    /// Adds a new node with its daemons.
    pub fn open(&mut self, node: Node) -> HostId {
        let (host, counters) = self.preview(node);
        self.topology.add_node(&host.location);
        self.topology.record(&counters, &host.location);
        self.hosts.push(host);
        self.allocate_all(HostId(self.hosts.len() - 1));
        HostId(self.hosts.len() - 1)
    }

    /// Takes back the last [`open`](Self::open). Only its daemons may be left on that node.
    pub fn close_last(&mut self) {
        self.hosts.len().checked_sub(1).into_iter().for_each(|last| self.free_all(HostId(last)));
        if let Some(host) = self.hosts.pop() {
            let (host, counters) = self.preview(host.node.into_owned());
            self.topology.erase(&counters, &host.location);
            self.topology.remove_node(&host.location);
        }
    }

    /// Makes a node that is only planned larger or smaller.
    pub fn resize(&mut self, id: HostId, allocatable: &Resources, to: &InstanceType) {
        self.free_all(id);
        let node = self.hosts[id.0].node.to_mut();
        node.allocatable.clone_from(allocatable);
        node.attach_limits.clone_from(&to.attach_limits);
        node.devices.clone_from(&to.devices);
        self.allocate_all(id);
    }

    /// The scheduler's verdict on this pod and this node.
    pub fn check(&self, pod: Applicant<'_>, id: HostId) -> Result<(), Refusal> {
        let host = self.host(id);
        resources::check(pod.requests, &host.requested, &host.node.allocatable)?;
        let verdict = self.check_any_size(pod, id).and_then(|()| attach_limits::check(&pod.volumes.disks, host));
        let claims = &pod.profile.rules.devices;
        // The scheduler searches even a node that an allocated claim rules out, and can fail there.
        if claims.is_empty() || !matches!(verdict, Ok(()) | Err(Refusal::DevicesElsewhere(_))) {
            return verdict;
        }
        match self.devices.allocate((&*host.node).into(), &host.holdings, claims.iter()) {
            Err(refusal) if verdict.is_ok() || refusal.problem.is_error() => Err(refusal.into()),
            _ => verdict,
        }
    }

    /// The scheduler's verdict if the node were large enough.
    pub fn check_any_size(&self, pod: Applicant<'_>, id: HostId) -> Result<(), Refusal> {
        let host = self.host(id);
        self.check_node(pod, host)?;
        self.topology.check(pod, &host.location)
    }

    /// Checks the rules that depend on neither the node's size nor the labels of other pods.
    pub fn check_node(&self, pod: Applicant<'_>, host: &Host<'_>) -> Result<(), Refusal> {
        let (rules, node) = (&*pod.profile.rules, &*host.node);
        cordon::check(&rules.tolerations, node)?;
        taints::check(&rules.tolerations, &node.taints)?;
        node_affinity::check(&rules.nodes, node)?;
        on_demand_share::check(&rules.on_demand_in, node)?;
        declared_features::check(&rules.features, node)?;
        host_ports::check(&rules.host_ports, &host.ports)?;
        read_write_once_pod::check(pod.volumes, &self.claims_in_use)?;
        resource_claims::check(&rules.devices, &self.devices, node)?;
        volume_topology::check(pod.volumes, node)?;
        volume_binding::choose(pod.volumes, node, &self.bindings).map(drop)
    }

    /// The verdict for a [`preview`](Self::preview) of any size, and which of the pod's wishes it would grant.
    pub fn check_preview(
        &mut self,
        pod: Applicant<'_>,
        host: &Host<'_>,
        counters: &[CounterId],
    ) -> Result<Granted, Refusal> {
        self.check_node(pod, host)?;
        self.topology.supposing(counters, &host.location, |topology| topology.assess(pod, host))
    }

    pub fn granted(&self, pod: Applicant<'_>, id: HostId) -> Granted {
        self.topology.granted(pod, self.host(id))
    }

    /// Places the pod if it fits.
    pub fn place(&mut self, pod: Applicant<'_>, id: HostId) -> Result<(), Refusal> {
        self.check(pod, id)?;
        let chosen = volume_binding::choose(pod.volumes, &self.host(id).node, &self.bindings)?;
        self.bindings.extend(chosen);
        self.put(pod, id);
        Ok(())
    }

    /// Puts a pod on a node without checking any rule.
    pub fn put(&mut self, pod: Applicant<'_>, id: HostId) {
        let host = &mut self.hosts[id.0];
        self.claims_in_use.extend(pod.volumes.read_write_once_pod.iter().cloned());
        host.add_pod(pod.requests, &pod.profile.rules, &pod.volumes.disks);
        _ = self.devices.put((&*host.node).into(), &mut host.holdings, &pod.profile.rules.devices);
        self.topology.record(&pod.profile.counted_in, &host.location);
    }

    /// Takes a pod off the node that it is on.
    pub fn lift(&mut self, pod: Applicant<'_>, id: HostId) {
        let host = &mut self.hosts[id.0];
        for claim in &pod.volumes.read_write_once_pod {
            self.claims_in_use.remove(claim);
        }
        host.remove_pod(pod.requests, &pod.profile.rules, &pod.volumes.disks);
        self.devices.lift(&host.node.devices, &mut host.holdings, &pod.profile.rules.devices);
        self.topology.erase(&pod.profile.counted_in, &host.location);
    }
}
