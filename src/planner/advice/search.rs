//! Tries changes, the fewest first.

use itertools::Itertools;

use super::change::Change;
use super::isolation::outcome;
use crate::fit::Refusal;
use crate::model::{Name, Pod, Pool, Quantity, ResourceName, Snapshot, keys};
use crate::planner::market::Limit;
use crate::planner::{Cause, Launch};

const MOST_CHANGES: usize = 4;
/// How many half-mended cases are followed up at each depth.
const BREADTH: usize = 12;
const MOST_REMEDIES: usize = 3;

/// Changes that are needed together.
pub struct Remedy {
    pub changes: Vec<String>,
    /// What the pool would then buy.
    pub launch: Launch,
}

/// The smallest sets of changes that help. `alone` has one pending pod and one pool, which refuses it for `cause`.
pub fn remedies(alone: &Snapshot, cause: &Cause) -> Vec<Remedy> {
    let Some(pool) = alone.pools.first() else { return Vec::new() };
    let mut cases = vec![(Vec::new(), alone.clone(), cause.clone())];
    for _ in 0..MOST_CHANGES {
        let (mut found, mut next) = (Vec::new(), Vec::new());
        for (made, case, cause) in &cases {
            for change in candidates(case, cause) {
                let changed = change.applied_to(case);
                let changes: Vec<Change> = made.iter().cloned().chain([change]).collect();
                match outcome(&changed) {
                    Ok(launch) => found.push((changes, launch)),
                    Err(other) => next.push((other == *cause, (changes, changed, other))),
                }
            }
        }
        if !found.is_empty() {
            // A change to a pool leaves the workload as its owner wants it.
            found.sort_by_key(|(changes, _)| changes.iter().filter(|change| !change.is_to_pool()).count());
            let remedy = |(changes, launch): (Vec<Change>, Launch)| Remedy {
                changes: changes.iter().map(|change| change.describe(pool, &launch)).collect(),
                launch,
            };
            let distinct =
                found.into_iter().map(remedy).unique_by(|each| each.changes.iter().cloned().sorted().collect_vec());
            return distinct.take(MOST_REMEDIES).collect();
        }
        next.sort_by_key(|(is_unmoved, _)| *is_unmoved);
        cases = next.into_iter().map(|(_, case)| case).take(BREADTH).collect();
    }
    Vec::new()
}

fn is_of_machines(pool: &Pool, key: &str) -> bool {
    pool.instance_types.iter().any(|known| known.sets_label(key))
}

fn candidates(case: &Snapshot, cause: &Cause) -> Vec<Change> {
    let (Some(pool), Some(pending)) = (case.pools.first(), case.pending.first()) else { return Vec::new() };
    let wider = pool.requirements.keys().filter(|key| is_of_machines(pool, key)).cloned().map(Change::Allow);
    let own = match cause {
        Cause::Node(refusal) | Cause::Neighbours(refusal) => against(refusal, pool),
        Cause::TooLarge { resource, most, .. } => vec![Change::Request(resource.clone(), Quantity::ZERO.max(*most))],
        Cause::Shape(_) => smaller(case, &pending.pod),
        Cause::Limit(Limit::OfPool(resource)) => vec![Change::RaiseLimit(resource.clone())],
        Cause::MinValues(rule) => {
            let lowered = |count: i64| Change::MinValues(rule.key.clone(), count as usize);
            let passes = |count| !matches!(outcome(&lowered(count).applied_to(case)), Err(Cause::MinValues(_)));
            greatest(1, rule.count as i64, passes).map(lowered).into_iter().collect()
        }
        Cause::NoOfferings
        | Cause::Daemons(_)
        | Cause::Devices(_)
        | Cause::Policy(_)
        | Cause::Limit(Limit::Stock(_))
        | Cause::Outranked
        | Cause::BlocksSpread => Vec::new(),
    };
    own.into_iter().chain(wider).collect()
}

fn against(refusal: &Refusal, pool: &Pool) -> Vec<Change> {
    let label = |key: &Name, value: Option<Name>| {
        let is_free =
            !is_of_machines(pool, keys::canonical(key)) && !key.contains("karpenter.") && **key != *keys::HOSTNAME;
        if is_free { value.map(|value| Change::Label(key.clone(), value)) } else { None }
    };
    match refusal {
        Refusal::Taint(taint) => vec![Change::Tolerate(taint.clone())],
        Refusal::NodeLabel { key, wanted, .. } => {
            label(key, wanted.example()).into_iter().chain([Change::StopSelecting(key.clone())]).collect()
        }
        Refusal::HostPort(port) => vec![Change::GiveUpPort(port.clone())],
        Refusal::PodAffinity(key) => vec![Change::SoftenAffinity(key.clone())],
        Refusal::PodAntiAffinity(key) | Refusal::AvoidedByPod(key) => vec![Change::SoftenAntiAffinity(key.clone())],
        Refusal::SpreadLabelMissing(key) => vec![Change::SoftenSpread(key.clone())],
        Refusal::Spread { key, skew, .. } => vec![Change::MaxSkew(key.clone(), *skew)],
        _ => Vec::new(),
    }
}

/// For each resource, the largest request with which some type holds the pod.
fn smaller(case: &Snapshot, pod: &Pod) -> Vec<Change> {
    let requests = pod.requests.iter().filter(|(resource, _)| **resource != ResourceName::Pods);
    let lowered = requests.filter_map(|(resource, requested)| {
        let step: i64 = match resource {
            ResourceName::Cpu => 1,
            ResourceName::Other(_) => 1000,
            _ => 1000 << 20,
        };
        let request = |steps: i64| Change::Request(resource.clone(), Quantity::from_milli(steps.saturating_mul(step)));
        let fits = |steps| !matches!(outcome(&request(steps).applied_to(case)), Err(Cause::Shape(_)));
        greatest(0, i64::try_from(requested.milli() / i128::from(step)).ok()?, fits).map(request)
    });
    lowered.collect()
}

/// The greatest number from `least` to `most` that passes, if all below it pass too.
fn greatest(mut least: i64, mut most: i64, passes: impl Fn(i64) -> bool) -> Option<i64> {
    passes(least).then(|| {
        while least < most {
            let middle = most - (most - least) / 2;
            (least, most) = if passes(middle) { (middle, most) } else { (least, middle - 1) };
        }
        least
    })
}
