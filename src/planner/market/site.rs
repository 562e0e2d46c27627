//! Sites: the offerings of one pool that no selector, taint or topology key of this batch can tell apart.

use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::{Dimensions, SiteSet, placeholder_name};
use crate::fit::rules::resources;
use crate::fit::{Cluster, CounterId, Host, Location, Rulebook};
use crate::model::{
    InstanceType, Labels, Name, Node, NodeSelector, NodeStage, ObjectKey, Offering, Pool, Preference, Snapshot, Taint,
    keys,
};
use crate::planner::batch::PodVolumes;
use crate::planner::packing::Bin;

/// An offering, by its place in a pool's instance types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Choice {
    pub instance_type: usize,
    offering: usize,
}

impl Choice {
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

/// An instance type at a site.
#[derive(Debug)]
pub struct Size {
    pub bin: Bin,
    /// Its cheapest offering there.
    pub choice: Choice,
    /// Its offerings there that are just as cheap, `choice` included.
    pub ties: SmallVec<[Choice; 1]>,
    pub offerings: SmallVec<[Choice; 1]>,
}

#[derive(Debug)]
pub struct Site<'a> {
    pub pool: &'a Pool,
    /// The labels that come from the pool and not from the machine.
    pub labels: Labels,
    /// One of its nodes, with the daemons that all of them get.
    pub host: Host<'a>,
    /// The location of its nodes, without a hostname.
    pub anywhere: Location,
    pub daemon_counters: Vec<CounterId>,
    /// The types that have room for the daemons, the cheapest first.
    pub sizes: Vec<Size>,
    /// Indexes of the sizes that no cheaper one matches in everything.
    pub frontier: Vec<usize>,
    /// The sites that one NodeClaim can cover together with this one.
    pub siblings: SiteSet,
    /// Whether the policy denies its offerings. It is kept so that a pod can be told so.
    pub is_denied: bool,
}

impl Site<'_> {
    pub fn frontier(&self) -> impl Iterator<Item = &Size> {
        self.frontier.iter().map(|index| &self.sizes[*index])
    }

    /// Why the policy does not let this size be bought for the pod.
    pub fn veto(&self, size: &Size, pod: &ObjectKey) -> Option<&Name> {
        denial(self.pool, &self.labels, size.choice).or(self.pool.vetoes.pods.get(pod))
    }
}

fn denial<'p>(pool: &'p Pool, labels: &Labels, choice: Choice) -> Option<&'p Name> {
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
pub fn node(pool: &Pool, pool_labels: &Labels, choice: Choice, name: Name) -> Node {
    let (instance_type, offering) = choice.resolve(pool);
    let mut labels = instance_type.node_labels(offering);
    labels.extend(pool_labels);
    Node {
        labels: labels.of_initialized_node(&name),
        name,
        stage: NodeStage::Launching,
        taints: [&*pool.taints, &instance_type.taints].concat(),
        allocatable: instance_type.allocatable.clone(),
        attach_limits: instance_type.attach_limits.clone(),
        ..Node::default()
    }
}

/// Everything about a node's labels that the batch or a daemon asks about.
#[derive(Debug)]
pub struct Interests<'a> {
    pub selectors: Vec<&'a NodeSelector>,
    pub topology_keys: Vec<Name>,
    keys: Vec<Name>,
}

impl<'a> Interests<'a> {
    pub fn new(snapshot: &'a Snapshot, rulebook: &Rulebook<'_>, volumes: &'a PodVolumes) -> Self {
        let pods = snapshot.pending.iter().map(|pending| &pending.pod).chain(&snapshot.daemons);
        let rules = pods.map(|pod| &pod.rules).dedup_by(|a, b| Arc::ptr_eq(a, b)).unique_by(|rules| Arc::as_ptr(rules));
        let of_pods = rules.flat_map(|rules| {
            let preferred = rules.preferences.iter().filter_map(|preference| match preference {
                Preference::Nodes(selector) => Some(selector),
                _ => None,
            });
            preferred.chain([&rules.nodes])
        });
        let of_volumes = volumes.iter().flatten().flatten().flat_map(|volumes| volumes.selectors());
        let selectors = of_pods.chain(of_volumes).unique().collect_vec();
        let topology_keys = rulebook.topology_keys().filter(|key| ***key != *keys::HOSTNAME).cloned().collect_vec();
        let asked = selectors.iter().flat_map(|selector| selector.keys()).chain(&topology_keys);
        let keys = asked.map(|key| keys::canonical(key)).unique().map(Name::from).collect();
        Self { selectors, topology_keys, keys }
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

pub struct SiteBuilder<'b, 'a> {
    pub pool: &'a Pool,
    pub cluster: &'b Cluster<'a>,
    pub interests: &'b Interests<'b>,
    pub dimensions: &'b Dimensions,
    pub stocks: &'b IndexMap<&'b Name, u32, FxBuildHasher>,
    /// Where the pool's limits start in the market's headroom.
    pub first_limit: usize,
}

impl<'a> SiteBuilder<'_, 'a> {
    /// The sites of the pool's nodes that have `labels`, numbered from `first`.
    pub fn sites(&self, labels: &Labels, first: usize) -> Vec<Site<'a>> {
        let pool = self.pool;
        let mut by_answers: IndexMap<_, Vec<Choice>, FxBuildHasher> = IndexMap::default();
        type Values<'v> = SmallVec<[Option<&'v Name>; 4]>;
        let mut by_values: FxHashMap<(Values<'_>, &[Taint], bool), usize> = FxHashMap::default();
        for choice in Choice::all(pool) {
            let (instance_type, offering) = choice.resolve(pool);
            let value = |key: &str| instance_type.label(offering, key).or_else(|| labels.value(key));
            let is_allowed =
                |(key, allowed): (&Name, &crate::model::ValueSet)| allowed.admits(value(key).map(|v| &**v));
            if !offering.available || !pool.requirements.iter().all(is_allowed) {
                continue;
            }
            let (taints, is_denied) = (instance_type.taints.as_slice(), denial(pool, labels, choice).is_some());
            let site = *by_values
                .entry((self.interests.keys.iter().map(|key| value(key)).collect(), taints, is_denied))
                .or_insert_with(|| {
                    let entry = by_answers.entry((
                        self.interests.answers(&node(pool, labels, choice, placeholder_name(""))),
                        taints,
                        is_denied,
                    ));
                    let site = entry.index();
                    entry.or_default();
                    site
                });
            by_answers[site].push(choice);
        }
        (first..).zip(by_answers.values()).map(|(index, choices)| self.site(index, labels, choices)).collect()
    }

    fn site(&self, index: usize, labels: &Labels, choices: &[Choice]) -> Site<'a> {
        let (host, daemon_counters) = self.cluster.preview(node(self.pool, labels, choices[0], placeholder_name("")));
        let kind = |choice: &Choice| (choice.instance_type, self.stock(*choice));
        let choices = choices.iter().copied().sorted_by_key(kind).collect_vec();
        let by_type = choices.chunk_by(|a, b| kind(a) == kind(b));
        let mut sizes = by_type.filter_map(|choices| self.size(index, &host, choices)).collect_vec();
        sizes.sort_by(|a, b| a.bin.cost.total_cmp(&b.bin.cost).then_with(|| b.bin.room.cmp(&a.bin.room)));
        Site {
            pool: self.pool,
            labels: labels.clone(),
            anywhere: host.location.without_host(),
            host,
            daemon_counters,
            frontier: frontier(&sizes, 0..sizes.len()),
            sizes,
            siblings: SiteSet::new(),
            is_denied: denial(self.pool, labels, choices[0]).is_some(),
        }
    }

    fn stock(&self, choice: Choice) -> Option<usize> {
        self.stocks.get_index_of(&choice.resolve(self.pool).1.stock.as_ref()?.id)
    }

    fn size(&self, site: usize, host: &Host<'_>, choices: &[Choice]) -> Option<Size> {
        let pool = self.pool;
        let price = |choice: &Choice| choice.resolve(pool).1.price;
        let choice = choices.iter().copied().min_by_key(price)?;
        let (instance_type, offering) = choice.resolve(pool);
        resources::check(&host.requested, &Default::default(), &instance_type.allocatable).ok()?;
        let usage = (self.first_limit..)
            .zip(pool.headroom.iter())
            .map(|(limit, (resource, _))| (limit, resource.steps(instance_type.usage(resource))));
        let bin = Bin {
            site,
            room: self.dimensions.room(pool, instance_type, host),
            cost: (offering.price + pool.node_cost).as_f64(),
            usage: self
                .stock(choice)
                .map(|limit| (limit, 1))
                .into_iter()
                .chain(usage.filter(|(_, used)| *used > 0))
                .collect(),
        };
        let ties = choices.iter().copied().filter(|tie| price(tie) == offering.price).collect();
        Some(Size { bin, choice, ties, offerings: choices.into() })
    }
}
