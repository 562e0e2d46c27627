//! Where not all pods can be placed, gives what there is to those of the highest priority.

use itertools::Itertools;

use super::draft::Draft;
use super::{existing, placement};

/// After this many plans, the pods of the priorities that remain only fill what is left.
const MOST_PLANS: usize = 12;

/// Priorities are admitted from the top. Each time, the pods that have had a place are packed anew with the next.
pub fn place(start: Draft<'_>) -> Draft<'_> {
    let groups = &start.batch.groups;
    let priorities = groups.iter().map(|group| group.priority).sorted().rev().dedup().collect_vec();
    if priorities.len() < 2 {
        return placement::place(start);
    }
    let mut best = placement::place(start.clone());
    let hosts = existing::hosts(&start);
    let could_run = |draft: &Draft<'_>, group: usize| {
        !groups[group].classes.is_clear()
            || draft.waiting(group).any(|member| hosts.iter().any(|host| existing::suits(draft, member, *host)))
    };
    let lowest = priorities[priorities.len() - 1];
    if !best.waiting_groups().any(|group| groups[group].priority > lowest && could_run(&best, group)) {
        return best;
    }

    let (mut settled, mut rest) = (start.clone(), priorities.as_slice());
    let mut step = rest.len() / 2;
    for _ in 0..MOST_PLANS {
        let Some((next @ &[highest, ..], later)) = rest.split_at_checked(step) else { break };
        let mut trial = start.clone();
        for group in groups {
            let is_admitted = (next[step - 1]..=highest).contains(&group.priority);
            trial.deferred.extend(group.members.iter().copied().filter(|pod| !is_admitted && !settled.is_placed(*pod)));
        }
        trial.contested_priority = highest;
        let mut trial = placement::place(trial);
        let is_complete = !trial.waiting_groups().any(|group| could_run(&trial, group));
        if !is_complete && step > 1 {
            step /= 2;
            continue;
        }
        if !is_complete {
            // The packer may have lost a pod that had a place, which adding to the last plan cannot.
            settled.deferred.clone_from(&trial.deferred);
            extend(&mut settled);
            trial.improve(settled);
        }
        (settled, rest) = (trial, later);
        step = rest.len().div_ceil(2);
    }
    settled.deferred.clear();
    extend(&mut settled);
    best.improve(settled);
    best
}

/// Adds pods to a plan. If their nodes give a spread a domain that it cannot fill, they are tried again in the other domains.
pub fn extend(draft: &mut Draft<'_>) {
    let (mut start, groups) = (draft.clone(), &draft.batch.groups);
    loop {
        let mut trial = start.clone();
        placement::extend(&mut trial);
        let added = trial.placements.iter().filter(|((_, pod), _)| !start.is_placed(*pod));
        let lowest = added.map(|((group, _), _)| groups[*group].priority).min().unwrap_or(i32::MIN);
        let is_worse = trial.shortfall() > draft.shortfall();
        let displaced = start.placements.iter().filter(|((_, pod), _)| !trial.is_placed(*pod));
        let displaced =
            displaced.map(|((group, _), _)| &groups[*group]).filter(|group| is_worse || group.priority > lowest);
        let spreads = displaced.flat_map(|group| &group.profile.spread).map(|rule| rule.counter).unique().collect_vec();
        let harmful = start.market.classes_where(|class| {
            spreads.iter().any(|spread| start.cluster.topology().would_add_domain(*spread, &class.host.location))
        });
        if !is_worse {
            *draft = trial;
        }
        if harmful.is_subset(&start.closed) {
            return;
        }
        start.closed.union_with(&harmful);
    }
}
