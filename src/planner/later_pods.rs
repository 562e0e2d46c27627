//! Gives a new node a dearer type if the pods that come later gain more from it than it adds to the price.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::draft::Draft;
use super::market::SizeId;
use super::vector::Vector;
use crate::model::{LaterPods, Name, keys};

/// Room for less than this share of an average pod is as good as none.
const CRUMB: f64 = 0.25;

/// The nodes in `used` have their final loads, and the cheapest sizes that hold them. Returns those that got another.
pub fn resize_for(draft: &mut Draft<'_>, used: &[usize]) -> Vec<usize> {
    let (market, settlement) = (draft.market, draft.batch.snapshot.ledger.settle());
    let mut expected: FxHashMap<&Name, f64> = FxHashMap::default();
    let is_resized = |node: &usize| {
        let own = draft.nodes[*node].size;
        let (pool, offering) = (market.classes[own.class].pool, market.offering(own.class, market.size(own).choice));
        let Some(later) = &pool.later_pods else { return false };
        // Such a type was chosen for more than its price.
        if !is_at_list_price(draft, own)
            || offering.charge().draws.iter().any(|draw| settlement.room_for(draw) > 0.0)
            || (pool.spot_pool_cap.is_some() && offering.capacity_type() == keys::SPOT)
        {
            return false;
        }
        // The nodes of one plan cannot all count on the same pods.
        let expected = expected.entry(&pool.name).or_insert(later.most_joining);
        let Some((size, joining)) = best_size(draft, *node, later, *expected).filter(|(size, _)| *size != own) else {
            return false;
        };
        *expected -= joining;
        draft.resize(*node, size);
        true
    };
    used.iter().copied().filter(is_resized).collect()
}

fn is_at_list_price(draft: &Draft<'_>, id: SizeId) -> bool {
    let size = draft.market.size(id);
    !size.bin.is_covered && draft.market.offering(id.class, size.choice).capacity_type() != keys::RESERVED
}

/// The size comes with how many of the `expected` pods it has room for beside the node's own.
fn best_size(draft: &Draft<'_>, node: usize, later: &LaterPods, expected: f64) -> Option<(SizeId, f64)> {
    let (market, own, load) = (draft.market, draft.nodes[node].size, &draft.nodes[node].load);
    let need = market.dimensions.need(&later.requests, &[], std::iter::empty());
    let copies = |room: &Vector| 1.0 / room.share(&need);
    let price = |size: SizeId| market.offering(size.class, market.size(size).choice).cost().as_f64();
    let sizes = market.packable(own.class).into_iter().filter(|size| is_at_list_price(draft, *size)).collect_vec();
    let rates = sizes.iter().map(|size| price(*size) / copies(&market.size(*size).bin.room));
    let price_of_room = rates.filter(|rate| rate.is_normal()).min_by(f64::total_cmp)?;

    let joining = |size: SizeId| {
        let mut left = market.size(size).bin.room.clone();
        left.combine(load, i64::saturating_sub);
        (copies(&left) - CRUMB).min(expected).max(0.0)
    };
    let net_price = |size: SizeId| {
        let unusable = (price(size) - price_of_room * copies(&market.size(size).bin.room)).max(0.0);
        price(size) - later.joining_weight * price_of_room * joining(size) + later.succeeding_weight * unusable
    };
    let (headroom, claims) = (draft.headroom_without(node), draft.claims_on(node));
    let suited = sizes.into_iter().filter(|size| {
        let size = market.size(*size);
        size.bin.room.holds(load) && headroom.allows(&size.bin.usage) && market.check_devices(size, &claims).is_ok()
    });
    let best = std::iter::once(own).chain(suited).min_by(|a, b| net_price(*a).total_cmp(&net_price(*b)))?;
    Some((best, joining(best)))
}
