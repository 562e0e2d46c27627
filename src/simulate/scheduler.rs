//! kube-scheduler: `fit` filters the nodes, and the default profile chooses among those that are left.

use std::cmp::Reverse;
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rustc_hash::FxHashMap;

use super::scores::{self, Traits};
use super::workloads::Workloads;
use super::world::World;
use crate::api::builtin::{NodeRecord, PodRecord};
use crate::decide::snapshot::{ClaimResolver, Demand};
use crate::fit::{Applicant, Cluster, HostId, Profile, Rulebook, Volumes};
use crate::model::{Effect, Name, NodeStage, PendingPod, Preference, PreferencePolicy, Snapshot, Taint, keys};
use crate::state::Field;

/// The scheduler's cache, which is made anew only when more of a node has changed than its taints.
#[derive(Default)]
struct Cache {
    snapshot: Snapshot,
    index: FxHashMap<Name, usize>,
    /// By node, its `PreferNoSchedule` taints.
    soft_taints: Vec<Vec<Taint>>,
    /// By node, the number of its zone.
    zones: Vec<usize>,
    node_version: u64,
}

pub struct Scheduler {
    cache: Cache,
    /// The world's `room_version` when the refused pods were last tried.
    room_version: u64,
    /// The node at which the next search starts.
    cursor: usize,
    ties: StdRng,
}

/// How many replicas of one workload are on each node and in each zone.
struct Replicas {
    on_node: Vec<usize>,
    in_zone: Vec<usize>,
}

fn soft_taints(node: &NodeRecord) -> Vec<Taint> {
    node.taints.iter().map(|taint| taint.to_model()).filter(|taint| taint.effect == Effect::PreferNoSchedule).collect()
}

impl Cache {
    fn of(world: &World<'_>) -> Self {
        let view = world.decider.view_with(&Mutex::default(), Demand::Refused);
        let mut snapshot = Snapshot { pools: Vec::new(), ..view.snapshot };
        snapshot.nodes.retain(|node| node.stage == NodeStage::Running);
        let soft_taints = snapshot
            .nodes
            .iter()
            .map(|node| world.state.nodes.named(&node.name).map(|record| soft_taints(&record)).unwrap_or_default());
        let zones = snapshot.nodes.iter().map(|node| node.labels.get(keys::ZONE));
        let names = zones.clone().sorted().dedup().collect_vec();
        Self {
            index: snapshot.nodes.iter().enumerate().map(|(at, node)| (node.name.clone(), at)).collect(),
            soft_taints: soft_taints.collect(),
            zones: zones.map(|zone| names.partition_point(|name| *name < zone)).collect(),
            node_version: world.node_version,
            snapshot,
        }
    }

    fn update(&mut self, world: &mut World<'_>) {
        let (departed, retainted) = (std::mem::take(&mut world.departed), std::mem::take(&mut world.retainted));
        // Only a new view knows which devices are free again.
        if self.node_version != world.node_version || departed.iter().any(|pod| pod.links.is_some()) {
            return *self = Self::of(world);
        }
        for pod in departed {
            let node = pod.node_name.as_ref().and_then(|name| self.index.get(name));
            node.into_iter().for_each(|at| self.snapshot.nodes[*at].pods.retain(|other| other.key != pod.pod.key));
        }
        for name in retainted {
            let Some((&at, record)) = self.index.get(&name).zip(world.state.nodes.named(&name)) else { continue };
            (self.snapshot.nodes[at].taints, self.soft_taints[at]) = (record.model_taints(), soft_taints(&record));
        }
    }

    /// `None` for a pod that the default spread does not apply to.
    fn replicas(&self, world: &World<'_>, pod: &PodRecord) -> Option<Replicas> {
        let rules = &pod.pod.rules;
        let has_own =
            !rules.spread.is_empty() || rules.preferences.iter().any(|each| matches!(each, Preference::Spread(_)));
        if has_own || pod.built_in_owner().is_none_or(|(resource, _)| resource == "jobs") {
            return None;
        }
        let zones = self.zones.iter().max().map_or(0, |last| last + 1);
        let mut replicas = Replicas { on_node: vec![0; self.zones.len()], in_zone: vec![0; zones] };
        let pods = world.state.pods.by(&Field::Owner(pod.owner_path.clone()));
        pods.iter().filter_map(|pod| self.index.get(pod.node_name.as_ref()?)).for_each(|at| replicas.add(*at, self));
        Some(replicas)
    }
}

impl Replicas {
    fn add(&mut self, node: usize, cache: &Cache) {
        self.on_node[node] += 1;
        self.in_zone[cache.zones[node]] += 1;
    }
}

impl Scheduler {
    pub fn new(seed: u64) -> Self {
        Self { cache: Cache::default(), room_version: 0, cursor: 0, ties: StdRng::seed_from_u64(seed) }
    }

    /// Tries the new pods, and those that were refused if there may be room for them now.
    pub fn run(&mut self, world: &mut World<'_>, workloads: &mut Workloads) {
        let may_have_room = self.room_version != world.room_version;
        let mut queue = world.state.pods.by(&Field::Waiting);
        let is_known = |pod: &PodRecord| world.decider.policies.devices || !pod.has_resource_claims();
        queue.retain(|pod| !pod.is_gated && is_known(pod) && (may_have_room || pod.unschedulable.is_none()));
        if queue.is_empty() {
            return;
        }
        // A nominee's room is kept for it, which comes to the same as its going first.
        queue.sort_by_key(|pod| (Reverse(pod.pod.priority), pod.nominated_node.is_none(), pod.created));
        self.cache.update(world);
        let mut claims = ClaimResolver::new(world.decider);
        let pending = |pod: &Arc<PodRecord>| PendingPod { may_buy: false, ..claims.waiting(pod).into() };
        self.cache.snapshot.pending = queue.iter().map(pending).collect();
        for (at, (pod, node)) in queue.iter().zip(self.place(world, &queue)).enumerate() {
            let resolved = self.cache.snapshot.pending[at].pod.clone();
            let tried = PodRecord { nominated_node: None, unschedulable: None, ..PodRecord::clone(pod) };
            if let Some(node) = node.map(|at| &mut self.cache.snapshot.nodes[at]) {
                node.pods.push(resolved);
                world.put_pod(PodRecord { node_name: Some(node.name.clone()), started: Some(world.now()), ..tried });
                workloads.start(pod.key(), world.now());
            } else if pod.unschedulable.is_none() || pod.nominated_node.is_some() {
                world.put_pod(PodRecord { unschedulable: Some("no node fits".into()), ..tried });
            }
        }
        self.room_version = world.room_version;
    }

    /// The node of each pod. A pod that is refused is tried again as long as others land, since they can clear a spread's way.
    fn place(&mut self, world: &World<'_>, queue: &[Arc<PodRecord>]) -> Vec<Option<usize>> {
        let Self { cache, cursor, ties, .. } = self;
        let rulebook = Rulebook::new(&cache.snapshot);
        let mut cluster = Cluster::new(&cache.snapshot, &rulebook);
        let mut places = vec![None; queue.len()];
        let mut replicas: FxHashMap<&Name, Option<Replicas>> = FxHashMap::default();
        let mut left = (0..queue.len()).collect_vec();
        loop {
            let before = left.len();
            left.retain(|at| {
                let pod = &queue[*at];
                let Ok(volumes) = Volumes::of(&pod.pod, &cache.snapshot.storage) else { return false };
                let profile = Profile::new(&cache.snapshot.pending[*at].pod, &rulebook, PreferencePolicy::Respect);
                let applicant = Applicant {
                    profile: &profile,
                    requests: &pod.pod.requests,
                    volumes: &volumes,
                    potential_locations: &[],
                };
                let replicas = replicas.entry(&pod.owner_path).or_insert_with(|| cache.replicas(world, pod));
                let nominated = pod.nominated_node.as_ref().and_then(|name| cache.index.get(name)).copied();
                let node = nominated.filter(|node| cluster.check(applicant, HostId(*node)).is_ok()).or_else(|| {
                    let feasible = search(&cluster, applicant, cache.zones.len(), cursor);
                    best(cache, &cluster, applicant, replicas.as_ref(), &feasible).choose(ties).copied()
                });
                places[*at] = node.filter(|node| cluster.place(applicant, HostId(*node)).is_ok());
                replicas.iter_mut().zip(places[*at]).for_each(|(replicas, node)| replicas.add(node, cache));
                places[*at].is_none() && !(profile.spread.is_empty() && profile.affinity.is_empty())
            });
            if left.len() == before || left.is_empty() {
                return places;
            }
        }
    }
}

fn search(cluster: &Cluster<'_>, pod: Applicant<'_>, nodes: usize, cursor: &mut usize) -> Vec<usize> {
    let start = *cursor;
    let in_turn = (0..nodes).map(|step| (start + step) % nodes).inspect(|node| *cursor = node + 1);
    in_turn.filter(|node| cluster.check(pod, HostId(*node)).is_ok()).take(scores::enough(nodes)).collect()
}

/// The nodes that share the highest score.
fn best(
    cache: &Cache,
    cluster: &Cluster<'_>,
    pod: Applicant<'_>,
    replicas: Option<&Replicas>,
    nodes: &[usize],
) -> Vec<usize> {
    let zones = nodes.iter().map(|node| cache.zones[*node]).sorted_unstable().dedup().count();
    let traits = nodes.iter().map(|&node| Traits {
        load: scores::load(cluster.host(HostId(node)), pod.requests),
        taints: cache.soft_taints[node]
            .iter()
            .filter(|taint| !taint.is_tolerated_by(&pod.profile.rules.tolerations))
            .count(),
        crowding: replicas.map_or(0.0, |own| {
            scores::crowding((own.on_node[node], nodes.len()), (own.in_zone[cache.zones[node]], zones))
        }),
        granted: cluster.granted(pod, HostId(node)),
    });
    let traits = traits.collect_vec();
    let best = scores::of(&traits).zip(nodes).max_set_by_key(|(score, _)| *score);
    best.into_iter().map(|(_, node)| *node).collect()
}
