//! Settles the rules that reach beyond one node, by giving each pod its zone or other domain before packing.

use std::cmp::Reverse;

use itertools::Itertools;

use super::batch::{Group, Member};
use super::draft::Draft;
use super::market::{ClassSet, Market};
use crate::fit::rules::volume_binding::{self, Bindings};
use crate::fit::{Applicant, Granted, Topology};

/// Interchangeable pods and the classes that they may go to.
#[derive(Debug)]
pub struct PinnedPods {
    pub group: usize,
    pub classes: ClassSet,
    /// Each pod with its turn. The scheduler accepts the pods in the order of their turns.
    pub pods: Vec<(usize, Member)>,
}

/// Gives each waiting pod the classes that it may go to. Pods that no class takes are left out.
pub fn assign(draft: &Draft<'_>) -> Vec<PinnedPods> {
    let mut assigner = Assigner {
        draft,
        topology: draft.cluster.topology().clone(),
        opened: vec![false; draft.market.classes.len()],
        bindings: draft.cluster.bindings().clone(),
        turn: 0,
        pinned: Vec::new(),
    };
    let mut queues: Vec<Vec<Member>> = draft.waiting_groups().map(|group| draft.waiting(group).collect()).collect();
    loop {
        let turn = assigner.turn;
        queues.retain_mut(|queue| {
            assigner.assign(queue);
            !queue.is_empty()
        });
        // A pod may have been waiting for one that it follows.
        if assigner.turn == turn {
            return assigner.pinned;
        }
    }
}

struct Assigner<'d, 'a> {
    draft: &'d Draft<'a>,
    /// Each class stands for all the nodes that will be bought there.
    topology: Topology<'a>,
    opened: Vec<bool>,
    bindings: Bindings,
    turn: usize,
    pinned: Vec<PinnedPods>,
}

impl Assigner<'_, '_> {
    /// Takes from `queue` the pods that a class accepts now.
    fn assign(&mut self, queue: &mut Vec<Member>) {
        let (batch, market) = (self.draft.batch, self.draft.market);
        let Some(&first) = queue.first() else { return };
        let (group, pod) = (&batch.groups[first.0], self.draft.applicant(first));
        let needs_free_volume = |member: &Member| {
            batch.applicant(*member).volumes.unbound.iter().any(|claim| claim.class.provisioner.is_none())
        };
        if group.domain_keys.is_empty() && !queue.iter().any(needs_free_volume) {
            let classes = self.best_classes(group, pod, None);
            if !classes.is_clear() {
                let pods = (self.turn..).zip(queue.drain(..)).collect_vec();
                self.turn += pods.len();
                self.pinned.push(PinnedPods { group: first.0, classes, pods });
            }
            return;
        }
        let ranking = ranking(market, group);
        let own = self.pinned.len();
        let mut is_stuck = false;
        queue.retain(|&member| {
            if is_stuck {
                return true;
            }
            let mut classes = self.best_classes(group, pod, needs_free_volume(&member).then_some(member));
            let Some(chosen) = self.choose(&ranking, &classes) else {
                is_stuck = !needs_free_volume(&member);
                return true;
            };
            let volumes = |class: usize| {
                if needs_free_volume(&member) {
                    self.volumes_at(member, class).unwrap_or_default()
                } else {
                    Bindings::default()
                }
            };
            let taken = volumes(chosen);
            for class in group.classes.ones() {
                if classes.contains(class)
                    && !(market.share_domains(class, chosen, &group.domain_keys)
                        && volumes(class).has_same_volumes(&taken))
                {
                    classes.remove(class);
                }
            }
            self.bindings.extend(taken);
            self.record(pod, chosen);
            match self.pinned[own..].iter_mut().find(|pinned| pinned.classes == classes) {
                Some(pinned) => pinned.pods.push((self.turn, member)),
                None => self.pinned.push(PinnedPods { group: first.0, classes, pods: vec![(self.turn, member)] }),
            }
            self.turn += 1;
            false
        });
    }

    /// Among equals, a class that gets a node anyway comes first, so that a few replicas share nodes.
    fn choose(&self, ranking: &[(Rank, usize)], classes: &ClassSet) -> Option<usize> {
        let mut allowed = ranking.iter().filter(|(_, class)| classes.contains(*class)).peekable();
        let &(best, first) = *allowed.peek()?;
        let mut equals = allowed.take_while(|(rank, _)| *rank == best).map(|(_, class)| *class);
        equals.find(|class| self.opened[*class]).or(Some(first))
    }

    /// The volumes that the pod would take in a class. Those that exist are few, and each is in some place.
    fn volumes_at(&self, member: Member, class: usize) -> Option<Bindings> {
        let node = &self.draft.market.classes[class].host.node;
        volume_binding::choose(self.draft.batch.applicant(member).volumes, node, &self.bindings).ok()
    }

    /// Of the classes that accept the pod now, those that grant the most. A `claimant` must also find its volumes there.
    fn best_classes(&mut self, group: &Group, pod: Applicant<'_>, claimant: Option<Member>) -> ClassSet {
        let market = self.draft.market;
        let mut best: (Option<Granted>, ClassSet) = (None, ClassSet::with_capacity(market.classes.len()));
        for index in group.classes.ones() {
            if claimant.is_some_and(|member| self.volumes_at(member, index).is_none()) {
                continue;
            }
            let class = &market.classes[index];
            let assess = |topology: &Topology<'_>| topology.assess(pod, &class.host).ok();
            let granted = self.topology.supposing(&class.daemon_counters, &class.host.location, assess);
            if granted > best.0 {
                best.0 = granted;
                best.1.clear();
            }
            best.1.set(index, granted.is_some() && granted == best.0);
        }
        best.1
    }

    fn record(&mut self, pod: Applicant<'_>, index: usize) {
        let class = &self.draft.market.classes[index];
        if !std::mem::replace(&mut self.opened[index], true) {
            self.topology.add_node(&class.anywhere);
            self.topology.record(&class.daemon_counters, &class.anywhere);
        }
        self.topology.record(&pod.profile.counted_in, &class.anywhere);
    }
}

/// A class's pool weight, and what one pod costs there.
pub type Rank = (Reverse<i32>, u64);

/// The group's classes, the best first.
pub fn ranking(market: &Market<'_>, group: &Group) -> Vec<(Rank, usize)> {
    let rank = |index: usize| {
        let class = &market.classes[index];
        let bins = class.paid_frontier().map(|size| &size.bin).filter(|bin| bin.room.holds(&group.need));
        let cost = bins.map(|bin| bin.cost * bin.room.share(&group.need)).fold(f64::INFINITY, f64::min);
        // The bits of floats that are not negative sort as the floats do.
        (Reverse(class.pool.weight), cost.to_bits())
    };
    group.classes.ones().map(|index| (rank(index), index)).sorted().collect()
}
