//! Turns a draft into a plan: each node gets its final offering, and every placement passes `fit` once more on it.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::batch::Member;
use super::draft::{Draft, until_stable};
use super::market::{ClassSet, FallbackTypes, Market, OfferingId, SizeId};
use super::obstacles::{self, Obstacle};
use super::plan::{Launch, Placement, Plan, Target, Unschedulable};
use crate::fit::{Cluster, HostId, PoolId, Refusal};
use crate::model::{Node, keys};

/// A node of the draft with its offering chosen.
struct Purchase {
    index: usize,
    choice: OfferingId,
    node: Node,
    /// Whether cheaper types would hold its pods.
    is_for_later_pods: bool,
}

/// The placements that stand once exactly the purchased nodes exist.
struct Verified<'a> {
    cluster: Cluster<'a>,
    placements: Vec<(Member, HostId)>,
}

pub fn finish(mut draft: Draft<'_>) -> Plan {
    let mut purchases = choose_offerings(&mut draft);
    let mut refusals = FxHashMap::default();
    let first_new = draft.batch.snapshot.nodes.len();
    let (verified, pods) = loop {
        let verified = verify(&draft, &purchases, &mut refusals);
        let mut pods: Vec<Vec<Member>> = vec![Vec::new(); purchases.len()];
        for (member, host) in &verified.placements {
            host.0.checked_sub(first_new).into_iter().for_each(|new| pods[new].push(*member));
        }
        if pods.iter().all(|pods| !pods.is_empty()) {
            break (verified, pods);
        }
        let mut is_used = pods.iter().map(|pods| !pods.is_empty());
        purchases.retain(|_| is_used.next() == Some(true));
    };

    let snapshot = draft.batch.snapshot;
    let placement = |((_, pod), host): &(Member, HostId)| Placement {
        pod: snapshot.pending[*pod].pod.clone(),
        target: match host.0.checked_sub(first_new) {
            Some(new) => Target::New(new),
            None => Target::Existing(snapshot.nodes[host.0].name.clone()),
        },
    };
    let mut counts = vec![0; draft.batch.groups.len()];
    pods.iter().flatten().for_each(|(group, _)| counts[*group] += 1);
    Plan {
        lower_bound: super::lower_bound::of(draft.batch, draft.market, &counts),
        launches: launches(&draft, purchases, &pods, &verified.cluster),
        without_preferences: 0,
        placements: verified.placements.iter().map(placement).collect(),
        unschedulable: unschedulable(&mut draft, &verified.placements, refusals),
    }
}

fn choose_offerings(draft: &mut Draft<'_>) -> Vec<Purchase> {
    let market = draft.market;
    let mut bought_in_zone: FxHashMap<&str, usize> = FxHashMap::default();
    for node in &draft.batch.snapshot.nodes {
        *bought_in_zone.entry(node.labels.get(keys::ZONE).unwrap_or_default()).or_default() += 1;
    }
    let (mut purchases, used) = (Vec::new(), draft.nodes.iter().positions(|node| !node.pods.is_empty()).collect_vec());
    super::remainders::shrink_and_spend(draft, &used);
    let resized: FxHashSet<usize> = super::later_pods::resize_for(draft, &used).into_iter().collect();
    for index in used {
        let size = draft.nodes[index].size;
        // Equal offerings take turns by zone, so that a lost zone costs less.
        let zone = |choice: OfferingId| market.offering(size.class, choice).zone();
        let ties = market.size(size).ties.iter().copied();
        let choice = ties.min_by_key(|tie| bought_in_zone.get(zone(*tie))).unwrap_or(market.size(size).choice);
        *bought_in_zone.entry(zone(choice)).or_default() += 1;
        let node = market.node(size.class, choice, draft.name_of(index));
        purchases.push(Purchase { index, choice, node, is_for_later_pods: resized.contains(&index) });
    }
    purchases
}

/// Places every pod again, since a node that was bought late can add a spread domain, and so undo a placement that was made before it.
fn verify<'a>(draft: &Draft<'a>, purchases: &[Purchase], refusals: &mut FxHashMap<usize, Refusal>) -> Verified<'a> {
    let mut cluster = draft.start.clone();
    let first_new = draft.batch.snapshot.nodes.len();
    let mut hosts = vec![None; draft.nodes.len()];
    for purchase in purchases {
        hosts[purchase.index] = Some(cluster.open(purchase.node.clone()));
    }
    let attempts = draft.placements.iter().filter_map(|&(member, host)| {
        Some((member, host.0.checked_sub(first_new).map_or(Some(host), |new| hosts[new])?))
    });
    let mut placements = Vec::with_capacity(draft.placements.len());
    until_stable(attempts.collect(), |(member, host)| {
        let verdict = cluster.place(draft.batch.applicant(member), host);
        match &verdict {
            Ok(()) => placements.push((member, host)),
            Err(refusal) => drop(refusals.insert(member.1, refusal.clone())),
        }
        verdict
    });
    Verified { cluster, placements }
}

fn launches(draft: &Draft<'_>, purchases: Vec<Purchase>, pods: &[Vec<Member>], cluster: &Cluster<'_>) -> Vec<Launch> {
    let (market, snapshot) = (draft.market, draft.batch.snapshot);
    let mut shared_fallbacks: FxHashMap<_, Arc<FallbackTypes>> = FxHashMap::default();
    let launch = |(number, (purchase, pods)): (usize, (Purchase, &Vec<Member>))| {
        let new = &draft.nodes[purchase.index];
        let class = &market.classes[new.size.class];
        let offering = market.offering(new.size.class, purchase.choice);
        let classes = draft.equivalent_classes(new.size.class, pods.iter().map(|(group, _)| *group).dedup());
        let min_values_relaxed = market.unmet_min_values(&classes, &new.load).is_some();
        // A launch takes the lowest price that it is offered, and knows of neither commitments nor caps.
        let size = market.size(new.size);
        let is_capped = class.pool.spot_pool_cap.is_some() && offering.capacity_type() == keys::SPOT;
        let fallbacks = match (size.bin.is_covered, is_capped) {
            (true, _) => Arc::new(FallbackTypes::none(class.pool, size, &size.offerings)),
            (_, true) => Arc::new(FallbackTypes::none(class.pool, size, &[purchase.choice])),
            _ => shared_fallbacks
                .entry((classes.clone(), &offering.labels))
                .or_insert_with_key(|(classes, labels)| Arc::new(FallbackTypes::new(market, classes, labels)))
                .clone(),
        };
        let mut fallbacks = with_devices_for(draft, purchase.index, fallbacks);
        if purchase.is_for_later_pods {
            fallbacks = without_passed_over(market, new.size, &classes, &fallbacks).into();
        }
        let host = cluster.host(HostId(snapshot.nodes.len() + number));
        let devices = &host.node.devices;
        let drivers = host.holdings.grants().filter_map(|grant| match grant.pool {
            PoolId::Local(at) => Some(devices.pools[at].driver.clone()),
            PoolId::Shared(_) => None,
        });
        // No Node will report a resource that devices stand for.
        let requests = host.requested.iter().filter(|(name, _)| !devices.backed.contains(name));
        let is_group = purchase.node.labels.contains(keys::MACHINE_GROUP);
        Launch {
            pool: class.pool.name.clone(),
            instance_type: market.instance_type(new.size.class, purchase.choice).name.clone(),
            type_key: if is_group { keys::MACHINE_GROUP } else { keys::INSTANCE_TYPE },
            offering: offering.clone(),
            labels: class.labels.clone(),
            node: Node {
                pods: pods.iter().map(|(_, pod)| snapshot.pending[*pod].pod.clone()).collect(),
                ..purchase.node
            },
            requests: requests.map(|(name, amount)| (name.clone(), amount)).collect(),
            drivers: drivers.sorted().dedup().collect(),
            min_values_relaxed,
            ceiling: None,
            is_pinned: size.bin.is_covered || is_capped,
            fallbacks,
            load: new.load.clone(),
        }
    };
    purchases.into_iter().zip(pods).enumerate().map(launch).collect()
}

/// Leaves out the types that lack the devices for the node's pods.
fn with_devices_for(draft: &Draft<'_>, node: usize, fallbacks: Arc<FallbackTypes>) -> Arc<FallbackTypes> {
    let (claims, market, new) = (draft.claims_on(node), draft.market, &draft.nodes[node]);
    if claims.is_empty() {
        return fallbacks;
    }
    let sizes = market.classes[new.size.class].sizes.iter();
    let suited = sizes.filter(|size| size.bin.room.holds(&new.load) && market.check_devices(size, &claims).is_ok());
    let names: FxHashSet<_> = suited.map(|size| &market.instance_type(new.size.class, size.choice).name).collect();
    Arc::new(fallbacks.filtered(|name| names.contains(name)))
}

/// Leaves out the cheaper types that suit the pool's later pods less, since a launch would take one of them.
fn without_passed_over(
    market: &Market<'_>,
    planned: SizeId,
    classes: &ClassSet,
    fallbacks: &FallbackTypes,
) -> FallbackTypes {
    let pool = market.classes[planned.class].pool;
    let (own, offering) = market.size(planned).choice.resolve(pool);
    let others = classes.ones().flat_map(|class| &market.classes[class].sizes).map(|size| size.choice.resolve(pool));
    let cheaper = others.filter(|(_, other)| other.capacity_type() != keys::RESERVED && other.cost() < offering.cost());
    let names: FxHashSet<_> = cheaper.map(|(known, _)| &known.name).collect();
    fallbacks.filtered(|name| *name == own.name || !names.contains(name))
}

fn unschedulable(
    draft: &mut Draft<'_>,
    placements: &[(Member, HostId)],
    mut refusals: FxHashMap<usize, Refusal>,
) -> Vec<Unschedulable> {
    let batch = draft.batch;
    let mut is_left = vec![true; batch.snapshot.pending.len()];
    placements.iter().for_each(|((_, pod), _)| is_left[*pod] = false);
    let mut by_group: FxHashMap<usize, Arc<Obstacle>> = FxHashMap::default();
    let explain = |pod: usize| {
        let pending = &batch.snapshot.pending[pod];
        let obstacle = match (batch.group_of(pod), refusals.remove(&pod)) {
            (None, _) => Arc::new(Obstacle::Anywhere(batch.volume_refusal(pod)?.clone())),
            (_, Some(refusal)) => Arc::new(Obstacle::Displaced(refusal)),
            _ if !pending.may_buy => Arc::new(Obstacle::Withheld),
            (Some(group), _) if batch.has_volumes(pod) => Arc::new(obstacles::find(draft, (group, pod))),
            (Some(group), _) => {
                by_group.entry(group).or_insert_with(|| Arc::new(obstacles::find(draft, (group, pod)))).clone()
            }
        };
        Some(Unschedulable { pod: pending.pod.clone(), obstacle })
    };
    is_left.iter().positions(|left| *left).filter_map(explain).collect()
}
