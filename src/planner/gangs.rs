//! Plans for each gang as a whole or not at all, and in one domain if it asks for that.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;

use super::obstacles::{GangObstacle, Obstacle};
use super::plan::{Plan, Unschedulable};
use crate::model::{Gang, Name, NodeStage, ObjectKey, PendingPod, Pod, PodRules, Requirements, Snapshot, ValueSet};

/// How many plans are made for single gangs. Those that are left when they run out wait for the next time.
const MOST_TRIALS: usize = 256;
const MOST_DOMAINS: usize = 16;
/// How often gangs that lose to other pods are left out one at a time. After that they go together.
const MOST_SINGLE_DROPS: usize = 4;

type Planner<'p> = &'p dyn Fn(&Snapshot) -> Plan;

#[derive(Clone)]
struct Members {
    gang: Arc<Gang>,
    pods: Vec<PendingPod>,
}

type Waiting<'p> = HashMap<&'p ObjectKey, &'p Arc<Obstacle>>;

fn waiting(plan: &Plan) -> Waiting<'_> {
    plan.unschedulable.iter().map(|left| (&left.pod.key, &left.obstacle)).collect()
}

impl Members {
    /// The most urgent gang comes first.
    fn all(snapshot: &Snapshot) -> Vec<Self> {
        let members = snapshot.pending.iter().filter_map(|pending| Some((pending.gang.as_ref()?, pending)));
        let by_gang = members.into_group_map_by(|(gang, _)| &gang.name).into_values().map(|members| {
            let gang = members[0].0.clone();
            let may_buy = |pending: &PendingPod| pending.may_buy && gang.paused_until.is_none();
            let pods = members.iter().map(|(_, each)| PendingPod { may_buy: may_buy(each), ..PendingPod::clone(each) });
            Self { pods: pods.collect(), gang }
        });
        let rank = |own: &Self| {
            (Reverse(own.pods.iter().map(|each| each.pod.priority).max()), own.gang.created, own.gang.name.clone())
        };
        by_gang.sorted_by_cached_key(rank).collect()
    }

    /// Why the plan is of no use to the gang.
    fn lack(&self, waiting: &Waiting<'_>) -> Option<GangObstacle> {
        let causes = self.pods.iter().filter_map(|pending| waiting.get(&pending.pod.key)).collect_vec();
        let (needed, possible) = (self.gang.needed, self.pods.len() - causes.len());
        if possible >= needed {
            return None;
        }
        let cause = Arc::clone(causes.first()?);
        Some(self.gang.paused_until.map_or(GangObstacle::TooFew { needed, possible, cause }, GangObstacle::Paused))
    }

    /// Whether it lacks nodes for reasons that no other pod has a part in.
    fn is_hopeless(&self, waiting: &Waiting<'_>, snapshot: &Snapshot) -> bool {
        let is_lost = |pending: &&PendingPod| {
            let is_too_large = || {
                !snapshot.nodes.iter().any(|node| {
                    crate::fit::rules::resources::check(&pending.pod.requests, &Default::default(), &node.allocatable)
                        .is_ok()
                })
            };
            waiting.get(&pending.pod.key).is_some_and(|obstacle| !obstacle.is_contention() && is_too_large())
        };
        self.pods.iter().filter(is_lost).take(self.pods.len() - self.gang.needed + 1).count()
            > self.pods.len() - self.gang.needed
    }

    fn within(&self, key: &Name, domain: Name) -> Self {
        let there = Requirements::from_iter([(key.clone(), ValueSet::one_of([domain]))]);
        let mut narrowed: HashMap<*const PodRules, Arc<PodRules>> = HashMap::new();
        let narrow = |pending: &PendingPod| {
            let old = &pending.pod.rules;
            let new = || Arc::new(PodRules { nodes: old.nodes.clone().and(&there), ..PodRules::clone(old) });
            let rules = narrowed.entry(Arc::as_ptr(old)).or_insert_with(new).clone();
            PendingPod { pod: Arc::new(Pod { rules, ..Pod::clone(&pending.pod) }), ..pending.clone() }
        };
        Self { gang: self.gang.clone(), pods: self.pods.iter().map(narrow).collect() }
    }

    /// The gang once for each domain that it could be in, those first for which its pods were planned before.
    fn choices(&self, snapshot: &Snapshot) -> Vec<Self> {
        let Some(key) = &self.gang.topology_key else { return vec![self.clone()] };
        let nodes = snapshot.nodes.iter().filter(|node| node.stage != NodeStage::Leaving);
        let earlier = self.pods.iter().filter_map(|pending| pending.planned_for.as_ref()).counts();
        let planned = nodes.clone().filter(|node| earlier.contains_key(&node.name));
        let offered = snapshot.pools.iter().flat_map(|pool| {
            let of_types = pool.instance_types.iter().flat_map(move |known| {
                known.offerings.iter().filter(|each| each.available).filter_map(move |each| known.label(each, key))
            });
            let listed = pool.requirements.get(key).and_then(ValueSet::listed).into_iter().flatten();
            pool.labels.value(key).into_iter().chain(listed).chain(of_types)
        });
        let [planned, running] = [planned.collect_vec(), nodes.collect_vec()]
            .map(|all| all.into_iter().filter_map(|node| node.labels.value(key)));
        let domains = match &self.gang.domain {
            Some(fixed) => vec![fixed],
            None => planned.chain(offered).chain(running).unique().take(MOST_DOMAINS).collect(),
        };
        domains.into_iter().map(|domain| self.within(key, domain.clone())).collect()
    }

    fn leave(self, obstacle: GangObstacle, left: &mut Vec<Unschedulable>) {
        let obstacle = Arc::new(Obstacle::Gang(self.gang.name.clone(), obstacle));
        left.extend(
            self.pods.into_iter().map(|pending| Unschedulable { pod: pending.pod, obstacle: obstacle.clone() }),
        );
    }
}

pub fn whole_or_not(snapshot: &Snapshot, plan: Planner<'_>) -> Plan {
    let mut gangs = Members::all(snapshot);
    if gangs.is_empty() {
        return plan(snapshot);
    }
    let mut left = Vec::new();
    for own in gangs.extract_if(.., |own| own.pods.len() < own.gang.needed) {
        let obstacle = GangObstacle::Incomplete { needed: own.gang.needed, pending: own.pods.len() };
        own.leave(obstacle, &mut left);
    }
    let mut work = snapshot.clone();
    let mut with = |gangs: &[Members]| {
        let others = snapshot.pending.iter().filter(|pending| pending.gang.is_none());
        work.pending = others.chain(gangs.iter().flat_map(|own| &own.pods)).cloned().collect();
        plan(&work)
    };

    let mut best = with(&gangs);
    let first = waiting(&best);
    if gangs.iter().any(|own| own.gang.topology_key.is_some() || own.lack(&first).is_some()) {
        for own in gangs.extract_if(.., |own| own.is_hopeless(&first, snapshot)) {
            own.lack(&first).into_iter().for_each(|obstacle| own.clone().leave(obstacle, &mut left));
        }
        gangs = admit(snapshot, gangs, plan, &mut left);
        best = with(&gangs);
    }
    for round in 0.. {
        let waiting = waiting(&best);
        let lacking = gangs.iter().enumerate().rev().filter_map(|(at, own)| Some((at, own.lack(&waiting)?)));
        let lacking = lacking.take(if round < MOST_SINGLE_DROPS { 1 } else { usize::MAX }).collect_vec();
        if lacking.is_empty() {
            break;
        }
        lacking.into_iter().for_each(|(at, obstacle)| gangs.remove(at).leave(obstacle, &mut left));
        best = with(&gangs);
    }
    best.unschedulable.extend(left);
    best
}

/// The gangs that fit one after another, each in its cheapest domain.
fn admit(snapshot: &Snapshot, gangs: Vec<Members>, plan: Planner<'_>, left: &mut Vec<Unschedulable>) -> Vec<Members> {
    let (mut rest, mut admitted, mut trials) = (snapshot.clone(), Vec::new(), 0);
    for own in gangs {
        if trials >= MOST_TRIALS {
            own.leave(GangObstacle::Queued, left);
            continue;
        }
        let tried = own.choices(&rest).into_iter().map(|choice| {
            trials += 1;
            rest.pending.clone_from(&choice.pods);
            (plan(&rest), choice)
        });
        let Some((trial, choice)) = tried.min_by_key(|(trial, _)| (trial.unschedulable.len(), trial.cost())) else {
            let obstacle = GangObstacle::NoDomain(own.gang.topology_key.clone().unwrap_or_default());
            own.leave(obstacle, left);
            continue;
        };
        match choice.lack(&waiting(&trial)) {
            Some(obstacle) => own.leave(obstacle, left),
            None => {
                trial.apply_to(&mut rest);
                admitted.push(choice);
            }
        }
    }
    admitted
}
