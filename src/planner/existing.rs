//! Uses the room on nodes that are running or launching, before anything is bought.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::VecDeque;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::batch::Member;
use super::domains::PinnedPods;
use super::draft::{Draft, until_stable};
use crate::fit::rules::{resources, spread};
use crate::fit::{Applicant, Cluster, Granted, HostId, Refusal};
use crate::model::{NodeStage, StandIn, keys};

/// A pod that suits this many nodes counts as free to go anywhere.
const MOST_CHOICE: usize = 32;

/// The nodes of the snapshot that take pods, the running ones first.
pub fn hosts(draft: &Draft<'_>) -> Vec<HostId> {
    let nodes = &draft.batch.snapshot.nodes;
    let open = nodes.iter().positions(|node| node.stage != NodeStage::Leaving);
    open.sorted_by_key(|index| nodes[*index].stage).map(HostId).collect()
}

fn has_room(cluster: &Cluster<'_>, pod: Applicant<'_>, id: HostId) -> bool {
    let host = cluster.host(id);
    resources::check(pod.requests, &host.requested, &host.node.allocatable).is_ok()
}

/// Whether a node of the snapshot could take the pod if no other pending pod were placed, its neighbours aside.
pub fn suits(draft: &Draft<'_>, member: Member, host: HostId) -> bool {
    let pod = draft.batch.applicant(member);
    has_room(draft.start, pod, host) && draft.start.check_node(pod, draft.start.host(host)).is_ok()
}

/// The order in which groups are given the room that exists.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Tier {
    Required,
    Ordinary,
    Spare,
}

impl Tier {
    fn of(draft: &Draft<'_>, group: usize) -> Self {
        match draft.batch.groups[group].priority {
            priority if priority == StandIn::BOOKED_PRIORITY || draft.is_required(group) => Self::Required,
            StandIn::SPARE_PRIORITY => Self::Spare,
            _ => Self::Ordinary,
        }
    }
}

pub fn fill(draft: &mut Draft<'_>) {
    let hosts = hosts(draft);
    if hosts.is_empty() {
        return;
    }
    for tier in [Tier::Required, Tier::Ordinary, Tier::Spare] {
        keep_earlier_plans(draft, &hosts, tier);
        let groups = draft.waiting_groups().filter(|group| Tier::of(draft, *group) == tier);
        let mut groups = groups.sorted_by_cached_key(|group| turn(draft, *group, &hosts)).collect_vec();
        loop {
            let placed = draft.placements.len();
            groups.retain(|group| fill_group(draft, *group, &hosts));
            if draft.placements.len() == placed {
                break;
            }
        }
    }
}

/// Pods for which nothing can be bought go first, and of those the ones with the least choice.
fn turn(draft: &Draft<'_>, index: usize, hosts: &[HostId]) -> impl Ord + use<> {
    let group = &draft.batch.groups[index];
    if !group.classes.is_clear() {
        return (true, Reverse(0), 0);
    }
    let pod = draft.batch.applicant((index, group.members[0]));
    let choice = hosts.iter().filter(|host| draft.start.check_node(pod, draft.start.host(**host)).is_ok());
    (false, Reverse(group.priority), choice.take(MOST_CHOICE).count())
}

/// Takes from `pinned` the pods that have room on a node of their domain, once new nodes have evened out their spread.
/// Each comes with its turn and that node.
pub fn reserve(draft: &Draft<'_>, pinned: &mut [PinnedPods]) -> Vec<(usize, Member, HostId)> {
    let (hosts, mut reserved) = (hosts(draft), Vec::new());
    let mut cluster = Cow::Borrowed(&draft.cluster);
    for PinnedPods { group, classes, pods } in pinned {
        let keys = &draft.batch.groups[*group].domain_keys;
        let (Some(class), false) = (classes.minimum(), keys.is_empty()) else { continue };
        let place = &draft.market.classes[class].anywhere;
        let is_there = |host: &&HostId| {
            keys.iter().all(|key| draft.cluster.host(**host).location.domain(*key) == place.domain(*key))
        };
        let mut there = hosts.iter().filter(is_there).peekable();
        pods.retain(|&(turn, member)| {
            let pod = draft.applicant(member);
            while there.next_if(|host| !takes_in_turn(&cluster, pod, **host)).is_some() {}
            let Some(&&host) = there.peek() else { return true };
            cluster.to_mut().put(pod, host);
            reserved.push((turn, member, host));
            false
        });
    }
    reserved
}

/// Whether the node takes the pod, apart from the spreads and affinities that reach beyond it.
fn takes_in_turn(cluster: &Cluster<'_>, pod: Applicant<'_>, host: HostId) -> bool {
    let (topology, at) = (cluster.topology(), &cluster.host(host).location);
    let mut on_host =
        pod.profile.spread.iter().filter(|rule| topology.key_name(rule.counter).as_ref() == keys::HOSTNAME);
    has_room(cluster, pod, host)
        && match cluster.check(pod, host) {
            Err(Refusal::Spread { key, .. } | Refusal::PodAffinity(key)) => *key != *keys::HOSTNAME,
            verdict => verdict.is_ok(),
        }
        && on_host.all(|rule| spread::check(rule, pod.potential_locations, topology, at).is_ok())
}

fn keep_earlier_plans(draft: &mut Draft<'_>, hosts: &[HostId], tier: Tier) {
    let snapshot = draft.batch.snapshot;
    if !draft.waiting_groups().any(|group| Tier::of(draft, group) == tier) {
        return;
    }
    let by_name: FxHashMap<_, _> = hosts.iter().map(|host| (&snapshot.nodes[host.0].name, *host)).collect();
    let planned = snapshot.pending.iter().enumerate().filter_map(|(pod, pending)| {
        let (group, host) = (draft.batch.group_of(pod)?, *by_name.get(pending.planned_for.as_ref()?)?);
        let is_due = Tier::of(draft, group) == tier && !draft.deferred[pod] && !draft.is_placed(pod);
        (is_due && draft.batch.groups[group].hint_allows(&draft.cluster.host(host).location))
            .then_some(((group, pod), host))
    });
    // Domains take turns in a fixed order, so that a spread holds from whichever pod the scheduler starts.
    let mut taken: FxHashMap<_, usize> = FxHashMap::default();
    let turn = |((group, _), host): &(Member, HostId)| {
        let domains = draft.batch.groups[*group].domains_at(&draft.cluster.host(*host).location);
        let round = taken.entry((*group, domains.clone())).or_default();
        *round += 1;
        (*round, domains)
    };
    let in_turns = planned.sorted_by_cached_key(turn).collect();
    until_stable(in_turns, |(member, host)| draft.place(member, host));
}

/// Places what fits of a group, and returns whether the group is worth another try once other pods have been placed.
pub fn fill_group(draft: &mut Draft<'_>, group: usize, hosts: &[HostId]) -> bool {
    let waiting = draft.waiting(group).collect_vec();
    let Some(&first) = waiting.first() else { return false };
    let is_candidate = |host: &HostId| {
        has_room(&draft.cluster, draft.batch.applicant(first), *host)
            && draft.batch.groups[group].hint_allows(&draft.cluster.host(*host).location)
    };
    let mut candidates: VecDeque<HostId> = hosts.iter().copied().filter(is_candidate).collect();
    let mut may_pass_later = false;
    for member in waiting {
        match best_host(draft, member, &mut candidates, &mut may_pass_later) {
            Some(host) => drop(draft.place(member, host)),
            // Without volumes, the next pod of the group would get the same answers.
            None if !draft.batch.has_volumes(member.1) => break,
            None => {}
        }
    }
    may_pass_later
}

/// The first node that grants the most. Nodes that can never take a pod of this group leave `candidates`.
fn best_host(
    draft: &Draft<'_>,
    member: Member,
    candidates: &mut VecDeque<HostId>,
    may_pass_later: &mut bool,
) -> Option<HostId> {
    let pod = draft.applicant(member);
    let mut best: Option<(Granted, Reverse<HostId>)> = None;
    let mut next = 0;
    while let Some(&host) = candidates.get(next) {
        match draft.cluster.check(pod, host) {
            Ok(()) => match draft.cluster.granted(pod, host) {
                Granted::ALL => return Some(host),
                granted => best = best.max(Some((granted, Reverse(host)))),
            },
            Err(refusal) if refusal.may_pass_later() => *may_pass_later = true,
            Err(_) if !draft.batch.has_volumes(member.1) => {
                candidates.remove(next);
                continue;
            }
            Err(_) => {}
        }
        next += 1;
    }
    best.map(|(_, Reverse(host))| host)
}
