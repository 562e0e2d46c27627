//! A plan in the making. Every pod in it has passed `fit`.

use std::rc::Rc;

use fixedbitset::FixedBitSet;
use itertools::Itertools;

use super::batch::{Batch, Member, PodId};
use super::market::{ClassSet, Market, SizeId};
use super::packing::Headroom;
use super::vector::Vector;
use crate::fit::rules::node_affinity;
use crate::fit::{Applicant, Cluster, Granted, HostId, Location, Refusal, Wish};
use crate::model::{DeviceClaim, Name, Node};

/// A node to buy. Its class is fixed, but its size may change until the plan is finished.
#[derive(Clone, Debug)]
pub struct NewNode {
    pub host: HostId,
    pub size: SizeId,
    /// The size whose daemons the host was given.
    first_size: SizeId,
    /// What its pods need, without the daemons.
    pub load: Vector,
    pub pods: Vec<Member>,
}

/// The priorities of the pods that are left waiting, the highest first. Of two plans, the one with the lesser is better.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shortfall(Vec<i32>);

impl FromIterator<i32> for Shortfall {
    fn from_iter<I: IntoIterator<Item = i32>>(priorities: I) -> Self {
        Self(priorities.into_iter().sorted_unstable().rev().collect())
    }
}

#[derive(Clone)]
pub struct Draft<'a> {
    pub batch: &'a Batch<'a>,
    pub market: &'a Market<'a>,
    /// The cluster before the plan.
    pub start: &'a Cluster<'a>,
    pub cluster: Cluster<'a>,
    pub nodes: Vec<NewNode>,
    pub headroom: Headroom,
    /// The placements are in the order in which they were made.
    pub placements: Vec<(Member, HostId)>,
    /// For each group, the new nodes that have its pods.
    pub nodes_of: Vec<Vec<usize>>,
    /// Pods that no step places for now.
    pub deferred: FixedBitSet,
    /// The pods above this priority are known to fit together, and no other pod may take their place.
    pub contested_priority: i32,
    /// A further node in one of these classes would undo the spread of pods that have their place.
    pub closed: ClassSet,
    /// For each group, where nodes could still be bought. These count as spread domains before they have a node.
    pub potential_locations: Vec<Rc<[Location]>>,
    /// Whether a node was added after a pod was placed. Its domain may have undone that pod's spread.
    is_unverified: bool,
    placed: FixedBitSet,
}

impl<'a> Draft<'a> {
    pub fn new(batch: &'a Batch<'a>, market: &'a Market<'a>, start: &'a Cluster<'a>) -> Self {
        let none = FixedBitSet::with_capacity(batch.snapshot.pending.len());
        Self {
            batch,
            market,
            start,
            cluster: start.clone(),
            nodes: Vec::new(),
            headroom: market.headroom.clone(),
            placements: Vec::new(),
            nodes_of: vec![Vec::new(); batch.groups.len()],
            deferred: none.clone(),
            contested_priority: i32::MAX,
            closed: ClassSet::with_capacity(market.classes.len()),
            potential_locations: batch.groups.iter().map(|group| group.potential_locations.clone()).collect(),
            is_unverified: false,
            placed: none,
        }
    }

    pub fn is_placed(&self, pod: PodId) -> bool {
        self.placed[pod]
    }

    pub fn is_required(&self, group: usize) -> bool {
        self.batch.groups[group].priority > self.contested_priority
    }

    /// The pods of a group that have no node yet and are not deferred.
    pub fn waiting(&self, group: usize) -> impl Iterator<Item = Member> {
        let members = self.batch.groups[group].members.iter();
        members.filter(|pod| !self.placed[**pod] && !self.deferred[**pod]).map(move |pod| (group, *pod))
    }

    pub fn waiting_groups(&self) -> impl Iterator<Item = usize> {
        (0..self.batch.groups.len()).filter(|group| self.waiting(*group).next().is_some())
    }

    pub fn shortfall(&self) -> Shortfall {
        self.placed.zeroes().map(|pod| self.batch.snapshot.pending[pod].pod.priority).collect()
    }

    /// Becomes `other` if that serves the pods better, and returns whether it did.
    pub fn improve(&mut self, other: Self) -> bool {
        let is_better = other.shortfall() < self.shortfall();
        if is_better {
            *self = other;
        }
        is_better
    }

    pub fn applicant(&self, member: Member) -> Applicant<'_> {
        Applicant { potential_locations: &self.potential_locations[member.0], ..self.batch.applicant(member) }
    }

    /// The verdict for a further node of the class, if it were large enough.
    pub fn check_new_node(&mut self, member: Member, class: usize) -> Result<Granted, Refusal> {
        let pod =
            Applicant { potential_locations: &self.potential_locations[member.0], ..self.batch.applicant(member) };
        let class = &self.market.classes[class];
        self.cluster.check_preview(pod, &class.host, &class.daemon_counters)
    }

    /// The classes in which the limits still allow a node for one of the group's pods.
    pub fn affordable_classes(&self, group: usize) -> impl Iterator<Item = usize> {
        let (group, market) = (&self.batch.groups[group], self.market);
        let is_affordable = move |class: &usize| {
            market.cheapest_holding(&market.classes[*class], (&group.need, &[group.claims()]), &self.headroom).is_some()
        };
        group.potential_classes.difference(&self.closed).filter(is_affordable)
    }

    /// Whether nodes could be bought for the group before the plan, and the limits allow no more.
    pub fn is_cut_short(&self, group: usize) -> bool {
        !self.batch.groups[group].classes.is_clear() && self.affordable_classes(group).next().is_none()
    }

    /// Drops the nodes that have no pod, and the placements that later nodes have undone.
    pub fn prune(&mut self) {
        let has_spreads = self.batch.groups.iter().any(|group| !group.profile.spread.is_empty());
        while (self.is_unverified && has_spreads) || self.nodes.iter().any(|node| node.pods.is_empty()) {
            let mut fresh = Self::new(self.batch, self.market, self.start);
            let old = std::mem::take(&mut self.nodes).into_iter();
            let kept = old.map(|node| (!node.pods.is_empty()).then(|| fresh.open(node.size))).collect_vec();
            let first_new = self.batch.snapshot.nodes.len();
            let renumbered = self.placements.iter().filter_map(|&(member, host)| {
                Some((
                    member,
                    host.0.checked_sub(first_new).map_or(Some(host), |new| Some(fresh.nodes[kept[new]?].host))?,
                ))
            });
            let placements = renumbered.collect();
            fresh.potential_locations.fill(Rc::default());
            until_stable(placements, |(member, host)| fresh.place(member, host));
            fresh.potential_locations = std::mem::take(&mut self.potential_locations);
            *self = Self {
                deferred: std::mem::take(&mut self.deferred),
                contested_priority: self.contested_priority,
                closed: std::mem::take(&mut self.closed),
                ..fresh
            };
        }
    }

    /// The same nodes and placements, with the pods grouped as in `fresh`, which has none yet.
    pub fn regrouped<'b>(&self, mut fresh: Draft<'b>) -> Draft<'b> {
        let batch = fresh.batch;
        self.nodes.iter().for_each(|node| _ = fresh.open(node.size));
        let placements =
            self.placements.iter().filter_map(|&((_, pod), host)| Some(((batch.group_of(pod)?, pod), host))).collect();
        let potential_locations = fresh.potential_locations.clone();
        fresh.potential_locations.fill(Rc::default());
        until_stable(placements, |(member, host)| fresh.place(member, host));
        Draft { potential_locations, closed: self.closed.clone(), ..fresh }
    }

    /// The claims on devices of each pod of a new node that has any.
    pub fn claims_on(&self, node: usize) -> Vec<&'a [DeviceClaim]> {
        let (groups, pods) =
            (&self.batch.groups, if self.market.has_claims { &self.nodes[node].pods[..] } else { &[] });
        pods.iter().map(|(group, _)| groups[*group].claims()).filter(|claims| !claims.is_empty()).collect()
    }

    /// Gives a node the cheapest size that holds its pods.
    pub fn shrink(&mut self, node: usize) {
        let NewNode { size, load, .. } = &self.nodes[node];
        let cheapest = self.market.cheapest_holding(
            &self.market.classes[size.class],
            (load, &self.claims_on(node)),
            &self.headroom_without(node),
        );
        self.resize(node, cheapest.unwrap_or(*size));
    }

    /// A new node's name differs from those of an earlier plan's nodes in the snapshot, or they would count as one host.
    pub fn name_of(&self, node: usize) -> Name {
        super::market::placeholder_name(format_args!("{}.{node}", self.batch.snapshot.nodes.len()))
    }

    /// Adds a node and returns its index in `nodes`.
    pub fn open(&mut self, size: SizeId) -> usize {
        let name = self.name_of(self.nodes.len());
        let node: Node = self.market.node(size.class, self.market.size(size).choice, name);
        self.headroom.take(&self.market.size(size).bin.usage);
        let load = Vector::zeros(self.market.dimensions.len());
        self.nodes.push(NewNode { host: self.cluster.open(node), size, first_size: size, load, pods: Vec::new() });
        self.is_unverified |= !self.placements.is_empty();
        self.nodes.len() - 1
    }

    /// The headroom if `node` were not bought.
    pub fn headroom_without(&self, node: usize) -> Headroom {
        let mut headroom = self.headroom.clone();
        headroom.give_back(&self.market.size(self.nodes[node].size).bin.usage);
        headroom
    }

    pub fn resize(&mut self, node: usize, size: SizeId) {
        if self.nodes[node].size != size {
            self.headroom = self.headroom_without(node);
            self.headroom.take(&self.market.size(size).bin.usage);
            let instance_type = self.market.instance_type(size.class, self.market.size(size).choice);
            // The host keeps its first daemons, so the difference to those of this size goes into its room.
            let mut allocatable = instance_type.allocatable.clone();
            allocatable.add(&self.market.size(self.nodes[node].first_size).daemons);
            allocatable.subtract(&self.market.size(size).daemons);
            self.cluster.resize(self.nodes[node].host, &allocatable, instance_type);
            self.nodes[node].size = size;
        }
    }

    /// What `node` would carry with the pod on it.
    pub fn load_with(&self, node: usize, member: Member) -> Vector {
        let (node, pod) = (&self.nodes[node], self.batch.applicant(member));
        if pod.volumes.disks.is_empty() {
            return node.load.plus(&self.batch.groups[member.0].need);
        }
        let attached = &self.cluster.host(node.host).disks;
        let new_disks = pod.volumes.disks.iter().filter(|disk| !attached.contains_key(disk));
        node.load.plus(&self.market.dimensions.need(pod.requests, &pod.profile.rules.devices, new_disks))
    }

    pub fn place(&mut self, member: Member, host: HostId) -> Result<(), Refusal> {
        let new = host.0.checked_sub(self.batch.snapshot.nodes.len()).map(|node| (node, self.load_with(node, member)));
        let pod =
            Applicant { potential_locations: &self.potential_locations[member.0], ..self.batch.applicant(member) };
        self.cluster.place(pod, host)?;
        if let Some((node, load)) = new {
            self.nodes[node].load = load;
            self.nodes[node].pods.push(member);
            if self.nodes_of[member.0].last() != Some(&node) {
                self.nodes_of[member.0].push(node);
            }
        }
        self.placed.insert(member.1);
        self.placements.push((member, host));
        Ok(())
    }

    /// The classes that suit all of `groups` as well as `class` does.
    pub fn equivalent_classes(&self, class: usize, groups: impl Iterator<Item = usize>) -> ClassSet {
        let market = self.market;
        let mut classes = market.classes[class].siblings.clone();
        for group in groups.map(|group| &self.batch.groups[group]) {
            classes.intersect_with(&group.classes);
            let is_as_preferred = |other: usize| {
                group.profile.wishes.iter().all(|wish| {
                    let Wish::Nodes(selector) = wish else { return true };
                    let admits = |class: usize| node_affinity::admits(selector, &market.classes[class].host.node);
                    admits(other) || !admits(class)
                })
            };
            for other in group.classes.ones() {
                if classes.contains(other)
                    && !(market.share_domains(class, other, &group.domain_keys) && is_as_preferred(other))
                {
                    classes.remove(other);
                }
            }
        }
        classes
    }
}

/// Tries each attempt, and again those refused for a reason that the others may have removed since.
pub fn until_stable<T: Copy>(mut attempts: Vec<T>, mut attempt: impl FnMut(T) -> Result<(), Refusal>) {
    loop {
        let mut progressed = false;
        attempts.retain(|each| match attempt(*each) {
            Ok(()) => {
                progressed = true;
                false
            }
            Err(refusal) => refusal.may_pass_later(),
        });
        if !progressed || attempts.is_empty() {
            return;
        }
    }
}
