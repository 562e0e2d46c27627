//! Adds what nodes and offerings put on the invoice, and how much of each capped pool is in each spot pool.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::capacity::Capacity;
use crate::model::{Ledger, Name, NodeStage, Snapshot, keys};

/// `claims` has the index of each claim's node.
pub fn add(capacity: Capacity<'_>, snapshot: &mut Snapshot, claims: &FxHashMap<Name, usize>) {
    let Snapshot { pools, nodes, ledger, .. } = snapshot;
    for pool in pools.iter_mut() {
        let Some(cap) = &mut pool.spot_pool_cap else { continue };
        let own = nodes.iter().filter(|node| node.labels.value(keys::NODE_POOL) == Some(&pool.name));
        own.filter(|node| node.stage != NodeStage::Leaving).for_each(|node| cap.count(node));
    }
    let pricer = capacity.pricer();
    if pricer.is_list_price() {
        return;
    }
    for pool in pools {
        capacity.state.pools.named(&pool.name).into_iter().for_each(|own| pricer.charge_pool(own.class_ref(), pool));
    }
    for (claim, charge) in capacity.charges(&pricer) {
        claims.get(&claim).into_iter().for_each(|at| nodes[*at].charge = Some(charge.clone()));
    }
    let staying =
        nodes.iter().filter(|node| node.stage != NodeStage::Leaving).flat_map(|node| &node.charge).collect_vec();
    *ledger = Ledger::new(pricer.commitments, staying);
}
