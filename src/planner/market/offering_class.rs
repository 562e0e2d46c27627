//! Offering classes: the offerings of one pool that no selector, taint or topology key of this batch can tell apart.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::covers::{Cover, Covers};
use super::dimensions::Dimensions;
use crate::fit::rules::resources;
use crate::fit::{Cluster, CounterId, DeviceHost, Holdings, Host, Location, Rulebook, Volumes};
use crate::model::{
    DeviceNeed, InstanceType, Labels, Name, Node, NodeSelector, NodeStage, ObjectKey, Offering, Pool, Preference,
    Resources, Snapshot, Taint, keys,
};
use crate::planner::packing::Bin;
use crate::planner::pod_volumes::PodVolumes;

/// Indexes into the market's classes.
pub type ClassSet = FixedBitSet;

/// The name of a node that is only planned. No real node can have it, so no selector can ask for it.
pub fn placeholder_name(number: impl std::fmt::Display) -> Name {
    format!("<new {number}>").into()
}

/// An offering, by its place in a pool's instance types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OfferingId {
    pub instance_type: usize,
    offering: usize,
}

impl OfferingId {
    pub fn resolve(self, pool: &Pool) -> (&InstanceType, &Offering) {
        let instance_type = &pool.instance_types[self.instance_type];
        (instance_type, &instance_type.offerings[self.offering])
    }

    pub fn all(pool: &Pool) -> impl Iterator<Item = Self> {
        pool.instance_types.iter().enumerate().flat_map(|(instance_type, known)| {
            (0..known.offerings.len()).map(move |offering| Self { instance_type, offering })
        })
    }
}

/// An instance type in a class.
#[derive(Debug)]
pub struct Size {
    pub bin: Bin,
    /// The type's cheapest offering in the class.
    pub choice: OfferingId,
    /// The type's offerings in the class that are just as cheap, `choice` included.
    pub ties: SmallVec<[OfferingId; 1]>,
    pub offerings: SmallVec<[OfferingId; 1]>,
    /// What the daemons of such a node request.
    pub daemons: Arc<Resources>,
    /// The devices that they take.
    pub holdings: Holdings,
}

#[derive(Debug)]
pub struct OfferingClass<'a> {
    pub pool: &'a Pool,
    /// The labels that come from the pool and not from the machine.
    pub labels: Labels,
    /// One of the class's nodes, with its daemons. Those of the others differ only in their requests.
    pub host: Host<'a>,
    /// The location of the class's nodes, without a hostname.
    pub anywhere: Location,
    pub daemon_counters: Vec<CounterId>,
    /// The types that have room for the daemons, the cheapest first.
    pub sizes: Vec<Size>,
    /// Indexes of the sizes that no cheaper one matches in everything.
    pub frontier: Vec<usize>,
    /// The classes that one NodeClaim can cover together with this one.
    pub siblings: ClassSet,
    /// Whether the policy denies the class's offerings. Such a class is kept so that a pod can be told so.
    pub is_denied: bool,
}

impl OfferingClass<'_> {
    pub fn frontier(&self) -> impl Iterator<Item = &Size> {
        self.frontier.iter().map(|index| &self.sizes[*index])
    }

    /// The frontier without the sizes that count on a commitment.
    pub fn paid_frontier(&self) -> impl Iterator<Item = &Size> {
        self.frontier().filter(|size| !size.bin.is_covered)
    }

    /// Why the policy does not let this size be bought for the pod.
    pub fn veto(&self, size: &Size, pod: &ObjectKey) -> Option<&Name> {
        denial(self.pool, &self.labels, size.choice).or(self.pool.vetoes.pods.get(pod))
    }
}

fn denial<'p>(pool: &'p Pool, labels: &Labels, choice: OfferingId) -> Option<&'p Name> {
    let (instance_type, offering) = choice.resolve(pool);
    pool.vetoes.denials(labels)?.get(&instance_type.name, &offering.labels)
}

pub fn frontier(sizes: &[Size], among: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut kept: Vec<usize> = Vec::new();
    for index in among {
        if !kept.iter().rev().any(|cheaper| sizes[*cheaper].bin.dominates(&sizes[index].bin)) {
            kept.push(index);
        }
    }
    kept
}

/// The node that buying `choice` gives, once it is initialized.
pub fn node(pool: &Pool, pool_labels: &Labels, choice: OfferingId, name: Name) -> Node {
    let (instance_type, offering) = choice.resolve(pool);
    let mut labels = instance_type.node_labels(offering);
    labels.extend(pool_labels);
    pool.zone_labels.add_to(&mut labels);
    Node {
        labels: labels.of_initialized_node(&name),
        name,
        stage: NodeStage::Launching,
        taints: [&*pool.taints, &instance_type.taints].concat(),
        allocatable: instance_type.allocatable.clone(),
        attach_limits: instance_type.attach_limits.clone(),
        devices: instance_type.devices.clone(),
        ..Node::default()
    }
}

/// Everything about a node's labels that the batch or a daemon asks about.
#[derive(Debug)]
pub struct RelevantLabels<'a> {
    pub selectors: Vec<&'a NodeSelector>,
    /// How many of the first selectors are those of pending pods and their volumes. The rest are only daemons'.
    of_pods: usize,
    pub topology_keys: Vec<Name>,
    keys: Vec<Name>,
}

impl<'a> RelevantLabels<'a> {
    pub fn new(snapshot: &'a Snapshot, rulebook: &Rulebook<'_>, volumes: &'a PodVolumes) -> Self {
        let rules = snapshot.pending.iter().map(|pending| &pending.pod.rules);
        let rules = rules.dedup_by(|a, b| Arc::ptr_eq(a, b)).unique_by(|rules| Arc::as_ptr(rules));
        let of_rules = rules.flat_map(|rules| {
            let preferred = rules.preferences.iter().filter_map(|preference| match preference {
                Preference::Nodes(selector) => Some(selector),
                _ => None,
            });
            let allocated = rules.devices.iter().filter_map(|claim| match &claim.need {
                DeviceNeed::Allocated(nodes) => Some(nodes),
                _ => None,
            });
            preferred.chain([&rules.nodes]).chain(allocated)
        });
        let of_volumes = Volumes::selectors(volumes.iter().flatten().flatten().map(|volumes| &**volumes));
        let has_claims = snapshot.pending.iter().any(|pending| !pending.pod.rules.devices.is_empty());
        let device_pools = if has_claims { &snapshot.devices.pools[..] } else { &[] };
        let devices = device_pools.iter().flat_map(|pool| &pool.devices);
        let of_devices = devices.flat_map(|device| &device.nodes);
        let mut selectors = of_rules.chain(of_volumes).chain(of_devices).unique().collect_vec();
        let of_pods = selectors.len();
        selectors.extend(snapshot.daemons.iter().map(|daemon| &daemon.rules.nodes).unique());
        let mut topology_keys = rulebook.topology_keys().filter(|key| ***key != *keys::HOSTNAME).cloned().collect_vec();
        if snapshot.pending.iter().any(|pending| !pending.pod.rules.on_demand_in.is_empty()) {
            topology_keys.push(keys::CAPACITY_TYPE.into());
        }
        let asked = selectors.iter().flat_map(|selector| selector.keys()).chain(&topology_keys);
        let is_zonal = |key: &Name| snapshot.pools.iter().any(|pool| pool.zone_labels.0.contains_key(key));
        let deciding = asked.flat_map(|key| [Some(keys::canonical(key)), is_zonal(key).then_some(keys::ZONE)]);
        let keys = deciding.flatten().unique().map(Name::from).collect();
        Self { selectors, of_pods, topology_keys, keys }
    }

    fn answers(&self, node: &Node) -> (Vec<bool>, Vec<Option<Name>>) {
        let matches = self.selectors.iter().map(|selector| selector.matches(&node.name, &node.labels));
        (matches.collect(), self.topology_keys.iter().map(|key| node.labels.value(key).cloned()).collect())
    }
}

/// What is left of each stock. They are the first entries of the market's headroom, since pools share them.
pub fn stocks(snapshot: &Snapshot) -> IndexMap<&Name, u32, FxBuildHasher> {
    let offerings = snapshot.pools.iter().flat_map(|pool| &*pool.instance_types).flat_map(|known| &known.offerings);
    let reserved = offerings.filter(|offering| offering.available).filter_map(|offering| offering.stock.as_ref());
    reserved.map(|stock| (&stock.id, stock.count)).collect()
}

pub struct ClassBuilder<'b, 'a> {
    pub pool: &'a Pool,
    pub cluster: &'b Cluster<'a>,
    pub relevant: &'b RelevantLabels<'b>,
    pub dimensions: &'b Dimensions,
    pub stocks: &'b IndexMap<&'b Name, u32, FxBuildHasher>,
    /// Where the pool's limits start in the market's headroom.
    pub first_limit: usize,
    pub covers: &'b Covers,
    /// Where the commitments start in it, which is after every limit.
    pub first_cover: usize,
}

impl<'a> ClassBuilder<'_, 'a> {
    /// The classes of the pool's nodes that have `labels`, numbered from `first`.
    pub fn classes(&self, labels: &Labels, first: usize) -> Vec<OfferingClass<'a>> {
        let pool = self.pool;
        let mut by_answers: IndexMap<_, Vec<OfferingId>, FxBuildHasher> = IndexMap::default();
        type Values<'v> = SmallVec<[Option<&'v Name>; 4]>;
        let mut by_values: FxHashMap<(Values<'_>, &[Taint], bool), usize> = FxHashMap::default();
        for choice in OfferingId::all(pool) {
            let (instance_type, offering) = choice.resolve(pool);
            let value = |key: &str| instance_type.label(offering, key).or_else(|| labels.value(key));
            let is_allowed =
                |(key, allowed): (&Name, &crate::model::ValueSet)| allowed.admits(value(key).map(|v| &**v));
            if !offering.available
                || !pool.type_holds_for(choice.instance_type, labels)
                || !pool.requirements.iter().all(is_allowed)
            {
                continue;
            }
            let (taints, is_denied) = (instance_type.taints.as_slice(), denial(pool, labels, choice).is_some());
            let class = *by_values
                .entry((self.relevant.keys.iter().map(|key| value(key)).collect(), taints, is_denied))
                .or_insert_with(|| {
                    let answers = self.relevant.answers(&node(pool, labels, choice, placeholder_name("")));
                    let entry = by_answers.entry((answers, taints, is_denied));
                    let class = entry.index();
                    entry.or_default();
                    class
                });
            by_answers[class].push(choice);
        }
        // Daemons that select different types would split the classes without end, so their requests go by size.
        let mut merged: IndexMap<_, Vec<(Host<'a>, Vec<OfferingId>)>, FxBuildHasher> = IndexMap::default();
        for (((mut matches, domains), taints, is_denied), choices) in by_answers {
            let (host, counters) = self.cluster.preview(node(pool, labels, choices[0], placeholder_name("")));
            matches.truncate(self.relevant.of_pods);
            let key = (counters, matches, domains, taints, is_denied, host.ports.clone(), host.disks.clone());
            merged.entry(key).or_default().push((host, choices));
        }
        (first..).zip(merged).map(|(index, (key, variants))| self.class(index, labels, key.0, variants)).collect()
    }

    /// Each variant is a node with its daemons, and the offerings that get the same ones.
    fn class(
        &self,
        index: usize,
        labels: &Labels,
        daemon_counters: Vec<CounterId>,
        mut variants: Vec<(Host<'a>, Vec<OfferingId>)>,
    ) -> OfferingClass<'a> {
        let kind = |choice: &OfferingId| (choice.instance_type, self.stock(*choice));
        let mut sizes = Vec::new();
        for (host, choices) in &mut variants {
            choices.sort_by_key(kind);
            let daemons = Arc::new(host.requested.clone());
            let by_type = choices.chunk_by(|a, b| kind(a) == kind(b));
            for size in by_type.filter_map(|choices| self.size(index, host, &daemons, choices)) {
                sizes.extend(self.covered_twins(&size));
                sizes.push(size);
            }
        }
        let (host, choices) = variants.swap_remove(0);
        sizes.sort_by(|a, b| a.bin.cost.total_cmp(&b.bin.cost).then_with(|| b.bin.room.cmp(&a.bin.room)));
        OfferingClass {
            pool: self.pool,
            labels: labels.clone(),
            anywhere: host.location.without_host(),
            host,
            daemon_counters,
            frontier: frontier(&sizes, 0..sizes.len()),
            sizes,
            siblings: ClassSet::new(),
            is_denied: denial(self.pool, labels, choices[0]).is_some(),
        }
    }

    fn stock(&self, choice: OfferingId) -> Option<usize> {
        self.stocks.get_index_of(&choice.resolve(self.pool).1.stock.as_ref()?.id)
    }

    fn size(&self, class: usize, host: &Host<'_>, daemons: &Arc<Resources>, choices: &[OfferingId]) -> Option<Size> {
        let pool = self.pool;
        let price = |choice: &OfferingId| choice.resolve(pool).1.cost();
        let choice = choices.iter().copied().min_by_key(price)?;
        let (instance_type, offering) = choice.resolve(pool);
        resources::check(&host.requested, &Default::default(), &instance_type.allocatable).ok()?;
        let usage = (self.first_limit..)
            .zip(pool.headroom.iter())
            .map(|(limit, (resource, _))| (limit, resource.steps(instance_type.usage(resource))));
        let of_stock = self.stock(choice).map(|limit| (limit, 1));
        let usage = of_stock.into_iter().chain(usage.filter(|(_, used)| *used > 0)).collect();
        let cost = (offering.cost() + pool.node_cost).as_f64();
        let (mut holdings, device_host) =
            (Holdings::default(), DeviceHost { node: &host.node, devices: &instance_type.devices });
        if !host.claimants.is_empty() {
            let mut devices = self.cluster.devices().clone();
            host.claimants.iter().for_each(|rules| _ = devices.put(device_host, &mut holdings, &rules.devices));
        }
        let bin = Bin {
            class,
            room: self.dimensions.room(pool, instance_type, host, &holdings),
            cost,
            usage,
            is_covered: false,
        };
        let ties = choices.iter().copied().filter(|tie| price(tie) == offering.cost()).collect();
        Some(Size { bin, choice, ties, offerings: choices.into(), daemons: daemons.clone(), holdings })
    }

    /// The size once more for each commitment that would pay for it, with only the offerings that it would pay for.
    fn covered_twins(&self, size: &Size) -> Vec<Size> {
        if self.covers.rows == 0 {
            return Vec::new();
        }
        let charged =
            size.offerings.iter().filter_map(|choice| Some((*choice, choice.resolve(self.pool).1.charge.as_ref()?)));
        let covers = charged.flat_map(|(choice, charge)| self.covers.of(charge).map(move |cover| (cover, choice)));
        let covers = covers.sorted_by(|(a, _), (b, _)| a.row.cmp(&b.row).then(a.cost.total_cmp(&b.cost))).collect_vec();
        let twin = |of_row: &[(Cover, OfferingId)]| {
            let (cover, choice) = of_row[0];
            let ties: SmallVec<_> = of_row.iter().filter(|(own, _)| *own == cover).map(|(_, tie)| *tie).collect();
            let mut bin = Bin { cost: cover.cost + self.pool.node_cost.as_f64(), is_covered: true, ..size.bin.clone() };
            bin.usage.push((self.first_cover + cover.row, cover.usage));
            Size {
                bin,
                choice,
                offerings: ties.clone(),
                ties,
                daemons: size.daemons.clone(),
                holdings: size.holdings.clone(),
            }
        };
        covers
            .chunk_by(|(a, _), (b, _)| a.row == b.row)
            .map(twin)
            .filter(|twin| twin.bin.cost < size.bin.cost)
            .collect()
    }
}
