//! Buys nodes for most of the batch at once, through the packer, pool weight by pool weight.

use std::cmp::Reverse;
use std::rc::Rc;

use itertools::Itertools;

use super::batch::{Group, Member, PodId};
use super::domains::{self, PinnedPods};
use super::draft::{Draft, until_stable};
use super::market::SizeId;
use super::packing::{Care, Item, Problem};
use super::{colocation, existing, merges, replicas_apart};
use crate::fit::HostId;

/// Up to this many pods, rounding to whole nodes is much of the waste, and a thorough search takes little time.
const MOST_FOR_CARE: usize = 400;

/// How the packer is to spend the limits.
#[derive(Clone, Copy)]
pub struct Tactics {
    /// How many times its `maxSkew` a spread over nodes may have on each.
    pub layers: u32,
    /// Whether lighter pools are trusted to take what a heavier one leaves, even if they have limits too.
    pub trusts_lighter_pools: bool,
}

/// If limits have left a spread lopsided, returns the pods without which a second try would be even.
pub fn buy(draft: &mut Draft<'_>, tactics: Tactics) -> Vec<PodId> {
    let (batch, market) = (draft.batch, draft.market);
    let mut pinned = domains::assign(draft);
    let limits = colocation::limits(batch, tactics.layers);
    let mut placements = existing::reserve(draft, &mut pinned);
    let is_worth_care = !batch.snapshot.is_trial && batch.snapshot.pending.len() <= MOST_FOR_CARE;
    let trusted = market
        .classes_where(|class| tactics.trusts_lighter_pools || class.frontier().any(|size| size.bin.usage.is_empty()));

    for weight in market.classes.iter().map(|class| class.pool.weight).sorted_by_key(|weight| Reverse(*weight)).dedup()
    {
        let tier = market.classes_where(|class| class.pool.weight == weight);
        let mut takers: Vec<&mut PinnedPods> =
            pinned.iter_mut().filter(|pinned| !pinned.pods.is_empty() && !pinned.classes.is_disjoint(&tier)).collect();
        if takers.is_empty() {
            continue;
        }
        let later = market.classes_where(|class| class.pool.weight < weight);
        // A pool's limits go first to the pods that no lighter pool can take.
        let rank = |pinned: &PinnedPods| match &pinned.classes & &later {
            others if !others.is_disjoint(&trusted) => Item::HAS_ALTERNATIVE,
            others => Item::ORDINARY + u8::from(others.is_clear()) + 2 * u8::from(draft.is_required(pinned.group)),
        };
        let item = |pinned: &&mut PinnedPods| Item {
            rank: rank(pinned),
            need: batch.groups[pinned.group].need.clone(),
            count: pinned.pods.len() as u32,
            classes: &pinned.classes & &tier,
            colocation: limits[pinned.group].clone(),
        };
        let sizes: Vec<SizeId> = tier.ones().flat_map(|class| market.packable(class)).collect();
        let problem = Problem {
            items: takers.iter().map(item).collect(),
            bins: sizes.iter().map(|size| market.size(*size).bin.clone()).collect(),
            headroom: draft.headroom.clone(),
            care: if is_worth_care { Care::Thorough } else { Care::Quick },
        };
        // Where limits leave some pods out, those with the earliest turns must be the ones that stay in.
        takers.iter_mut().for_each(|pinned| pinned.pods.sort_unstable_by_key(|pod| Reverse(*pod)));
        let is_spread =
            |pinned: &&mut PinnedPods| batch.groups[pinned.group].profile.spread.iter().any(|rule| rule.matches_self);
        let mut loads = replicas_apart::pack(&problem, &takers.iter().map(is_spread).collect_vec());
        merges::merge(draft, &problem, &sizes, &mut loads);
        for load in loads {
            let node = draft.open(sizes[load.bin]);
            for (item, count) in load.items {
                let pods = &mut takers[item].pods;
                let taken = pods.drain(pods.len().saturating_sub(count as usize)..);
                placements.extend(taken.map(|(turn, member)| (turn, member, draft.nodes[node].host)));
            }
        }
    }

    placements.sort_unstable();
    let left = pinned.into_iter().flat_map(|pinned| pinned.pods).collect_vec();
    let excess = excess(draft, &placements, &left);
    until_stable(placements, |(_, member, host)| draft.place(member, host));
    excess
}

/// The packer leaves out pods of any domain, but a spread can do only without those of its last turns.
fn excess(draft: &Draft<'_>, packed: &[(usize, Member, HostId)], left: &[(usize, Member)]) -> Vec<PodId> {
    let workload = |(group, _): Member| {
        let Group { profile, domain_keys, priority, .. } = &draft.batch.groups[group];
        (!profile.spread.is_empty() && !domain_keys.is_empty()).then_some((Rc::as_ptr(profile), *priority))
    };
    let mut counts = left.iter().filter_map(|(_, member)| workload(*member)).counts();
    if counts.is_empty() {
        return Vec::new();
    }
    let all = packed.iter().map(|(turn, member, _)| (*turn, *member)).chain(left.iter().copied());
    let last_turns = all.sorted_unstable().rev().map(|(_, member)| member).filter(|member| {
        let count = workload(*member).and_then(|workload| counts.get_mut(&workload));
        count.is_some_and(|count| std::mem::replace(count, count.saturating_sub(1)) > 0)
    });
    let others = left.iter().map(|(_, member)| *member).filter(|member| workload(*member).is_none());
    last_turns.chain(others).filter(|(group, _)| !draft.is_required(*group)).map(|(_, pod)| pod).collect()
}
