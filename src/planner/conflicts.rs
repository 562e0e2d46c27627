//! Finds out whether pods wait only because others, which had a choice, took their domain or went to another.

use std::cmp::Reverse;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::batch::{Domains, Group, Hint, Hints, Member};
use super::draft::{Draft, Shortfall};
use super::{domains, existing, one_by_one};
use crate::fit::{Applicant, CounterId, HostId, Location, Rulebook, Topology};

/// How many verdicts one search may ask for: a fixed number, and more for each pod.
const WORK: usize = 20_000;
const WORK_PER_POD: usize = 100;

/// What a second attempt should do differently from `draft`. There are no hints if it would place no more.
pub fn hints(draft: &Draft<'_>) -> Hints {
    let mut hints = Hints::default();
    let waiting = draft.waiting_groups().collect_vec();
    if waiting.is_empty() {
        return hints;
    }
    let (hosts, mut topology) = (existing::hosts(draft), draft.start.topology().clone());
    for groups in entangled(draft, &waiting) {
        let units = units(draft, &groups, &hosts);
        if units.len() < 2 {
            continue;
        }
        let members = || units.iter().flat_map(|unit| &unit.members);
        let priority = |(group, _): &Member| draft.batch.groups[*group].priority;
        let shortfall = members().filter(|(_, pod)| !draft.is_placed(*pod)).map(priority).collect();
        let potential = units.iter().flat_map(|unit| &unit.places).map(|place| place.anywhere.clone()).collect_vec();
        let mut search =
            Search { draft, units: &units, potential: &potential, topology: &mut topology, best: (shortfall, None) };
        // Pods that others avoid do best together, and those that others follow do best apart.
        for prefers_unused in [false, true] {
            search.run(prefers_unused, WORK + WORK_PER_POD * members().count());
        }
        for (unit, taken) in units.iter().zip(search.best.1.into_iter().flatten()) {
            let chosen = unit
                .places
                .iter()
                .zip(taken)
                .flat_map(|(place, count)| std::iter::repeat_n(Hint::In(place.domains.clone()), count));
            hints.extend(unit.members.iter().map(|(_, pod)| *pod).zip(chosen.chain(std::iter::repeat(Hint::Last))));
        }
    }
    // Domains are given out before limits are spent, so pods that could use any wait for those that a limit has shut out.
    let groups = &draft.batch.groups;
    let shut_out = waiting
        .iter()
        .filter(|group| draft.is_cut_short(**group))
        .map(|group| &groups[*group].classes)
        .unique()
        .collect_vec();
    for group in groups.iter().filter(|group| !group.domain_keys.is_empty() && group.profile.spread.is_empty()) {
        if shut_out.iter().any(|classes| !classes.is_disjoint(&group.classes) && !group.classes.is_subset(classes)) {
            group.members.iter().for_each(|pod| _ = hints.entry(*pod).or_insert(Hint::Last));
        }
    }
    let leaders = one_by_one::leaders(draft.batch);
    for group in waiting.into_iter().filter(|group| draft.affordable_classes(*group).next().is_some()) {
        if leaders[group].iter().any(|leader| *leader != group) {
            hints.extend(draft.waiting(group).map(|(_, pod)| (pod, Hint::WithLeader)));
        }
    }
    hints
}

/// For the groups in `waiting`, the sets of groups that count one another in domains larger than a node.
fn entangled(draft: &Draft<'_>, waiting: &[usize]) -> Vec<Vec<usize>> {
    let counters = |group: usize| {
        let all = draft.batch.groups[group].profile.counters();
        all.filter(|counter| draft.batch.rulebook.key_of(*counter) != Rulebook::HOST)
    };
    let mut users: FxHashMap<CounterId, Vec<usize>> = FxHashMap::default();
    for group in 0..draft.batch.groups.len() {
        counters(group).for_each(|counter| users.entry(counter).or_default().push(group));
    }
    let mut seen = FxHashSet::default();
    let around = |first: &usize| {
        let (mut found, mut next) = (Vec::new(), vec![*first]);
        while let Some(group) = next.pop() {
            if seen.insert(group) {
                found.push(group);
                next.extend(counters(group).filter_map(|counter| users.remove(&counter)).flatten());
            }
        }
        found
    };
    waiting.iter().map(around).filter(|groups| groups.len() > 1).collect()
}

/// Pods that can go to the same places.
struct Unit<'a> {
    members: Vec<Member>,
    places: Vec<Place<'a>>,
}

/// One node, which exists or can be bought, stands for its domains.
struct Place<'a> {
    domains: Domains,
    node: &'a Location,
    anywhere: Location,
    daemon_counters: &'a [CounterId],
}

/// The units of the highest priority come first, and of those the ones with the least choice.
fn units<'a>(draft: &Draft<'a>, groups: &[usize], hosts: &[HostId]) -> Vec<Unit<'a>> {
    let mut units = Vec::new();
    for &index in groups {
        let group: &Group = &draft.batch.groups[index];
        let members = group.members.iter().map(|pod| (index, *pod)).collect_vec();
        // Pods for which nothing can be bought are one group, though their volumes may be on different nodes.
        let size = if group.classes.is_clear() && draft.batch.has_volumes(members[0].1) { 1 } else { members.len() };
        for members in members.chunks(size) {
            let suitable = hosts.iter().filter(|host| existing::suits(draft, members[0], **host));
            let old = suitable.map(|host| (&draft.start.host(*host).location, &[][..]));
            let classes =
                domains::ranking(draft.market, group).into_iter().map(|(_, class)| &draft.market.classes[class]);
            let new = classes.map(|class| (&class.host.location, class.daemon_counters.as_slice()));
            let places = new.chain(old).unique_by(|(node, _)| group.domains_at(node)).map(|(node, daemon_counters)| {
                Place { domains: group.domains_at(node), node, anywhere: node.without_host(), daemon_counters }
            });
            units.push(Unit { members: members.to_vec(), places: places.collect() });
        }
    }
    units.retain(|unit| !unit.places.is_empty());
    units.sort_by_key(|unit| {
        (Reverse(draft.batch.groups[unit.members[0].0].priority), unit.places.len(), unit.members[0])
    });
    units
}

/// For each unit, how many of its pods each of its places has.
type Taken = Vec<Vec<usize>>;

struct Search<'s, 'a> {
    draft: &'s Draft<'a>,
    units: &'s [Unit<'a>],
    potential: &'s [Location],
    topology: &'s mut Topology<'a>,
    best: (Shortfall, Option<Taken>),
}

/// A pod of `unit` that is in `place`, and the places that are still to be tried for it, the best last.
struct Choice {
    unit: usize,
    place: usize,
    others: Vec<usize>,
}

impl Search<'_, '_> {
    /// A depth-first search that always places a pod of the first unit that can be placed.
    fn run(&mut self, prefers_unused: bool, mut work: usize) {
        let mut taken: Taken = self.units.iter().map(|unit| vec![0; unit.places.len()]).collect();
        let (mut path, mut seen) = (Vec::<Choice>::new(), FxHashSet::default());
        while work > 0 && self.best.0 != Shortfall::from_iter([]) {
            let left = |unit: usize| self.units[unit].members.len() - taken[unit].iter().sum::<usize>();
            let mut next = None;
            work = work.saturating_sub(self.units.len());
            if seen.insert(taken.concat()) {
                next = (0..self.units.len()).filter(|unit| left(*unit) > 0).find_map(|unit| {
                    work = work.saturating_sub(self.units[unit].places.len());
                    let mut places = self.accepting(unit);
                    if prefers_unused {
                        places.sort_by_key(|place| Reverse(taken[unit][*place]));
                    }
                    Some(Choice { unit, place: places.pop()?, others: places })
                });
                if next.is_none() {
                    let priority = |unit: usize| self.draft.batch.groups[self.units[unit].members[0].0].priority;
                    let shortfall = (0..self.units.len())
                        .flat_map(|unit| std::iter::repeat_n(priority(unit), left(unit)))
                        .collect();
                    if shortfall < self.best.0 {
                        self.best = (shortfall, Some(taken.clone()));
                    }
                }
            }
            while next.is_none()
                && let Some(mut last) = path.pop()
            {
                self.undo(&last, &mut taken);
                next = last.others.pop().map(|place| Choice { place, ..last });
            }
            let Some(choice) = next else { return };
            self.make(&choice, &mut taken);
            path.push(choice);
        }
        path.iter().for_each(|choice| self.undo(choice, &mut taken));
    }

    /// The places that take a pod of the unit now, the best last.
    fn accepting(&mut self, unit: usize) -> Vec<usize> {
        let Unit { members, places } = &self.units[unit];
        let pod = Applicant { potential_locations: self.potential, ..self.draft.batch.applicant(members[0]) };
        let accepts = |place: &Place<'_>| {
            self.topology
                .supposing(place.daemon_counters, place.node, |topology| topology.check(pod, place.node).is_ok())
        };
        places.iter().positions(accepts).rev().collect()
    }

    fn make(&mut self, choice: &Choice, taken: &mut Taken) {
        let Unit { members, places } = &self.units[choice.unit];
        let Place { anywhere, daemon_counters, .. } = &places[choice.place];
        self.topology.add_node(anywhere);
        if taken[choice.unit][choice.place] == 0 {
            self.topology.record(daemon_counters, anywhere);
        }
        self.topology.record(&self.draft.batch.groups[members[0].0].profile.counted_in, anywhere);
        taken[choice.unit][choice.place] += 1;
    }

    fn undo(&mut self, choice: &Choice, taken: &mut Taken) {
        let Unit { members, places } = &self.units[choice.unit];
        let Place { anywhere, daemon_counters, .. } = &places[choice.place];
        taken[choice.unit][choice.place] -= 1;
        self.topology.erase(&self.draft.batch.groups[members[0].0].profile.counted_in, anywhere);
        if taken[choice.unit][choice.place] == 0 {
            self.topology.erase(daemon_counters, anywhere);
        }
        self.topology.remove_node(anywhere);
    }
}
