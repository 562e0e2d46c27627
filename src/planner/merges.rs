//! Puts small loads together where that lowers the invoice.
//!
//! The packer fills each commitment with whole machines, and so makes small ones of what is left. One larger machine
//! that is only partly covered can cost less.

use std::cmp::Ordering;
use std::sync::Arc;

use itertools::Itertools;

use super::draft::Draft;
use super::market::SizeId;
use super::packing::{Load, Problem};
use crate::model::{Charge, Ledger};

/// In a larger plan the small loads are too small a share of the price.
const MOST_LOADS: usize = 100;
const MOST_CANDIDATES: usize = 10;
const MOST_AT_ONCE: usize = 3;
const MOST_MERGES: usize = 8;
const LEAST_GAIN: f64 = 1e-6;

struct Merger<'m> {
    problem: &'m Problem,
    /// By bin.
    charge: &'m dyn Fn(usize) -> Arc<Charge>,
    ledger: Ledger,
}

struct Merge {
    parts: Vec<usize>,
    load: Load,
    gain: f64,
}

/// `sizes` has the size of each of the problem's bins. A merged load can take more of a commitment than is left.
pub fn merge(draft: &Draft<'_>, problem: &Problem, sizes: &[SizeId], loads: &mut Vec<Load>) {
    if loads.len() > MOST_LOADS || !loads.iter().any(|load| problem.bins[load.bin].is_covered) {
        return;
    }
    let of_size = |size: SizeId| draft.market.offering(size.class, draft.market.size(size).choice).charge();
    let charge = |bin: usize| of_size(sizes[bin]);
    let mut merger = Merger { problem, charge: &charge, ledger: draft.batch.snapshot.ledger.clone() };
    draft.nodes.iter().for_each(|node| merger.ledger.add(&of_size(node.size)));
    loads.iter().for_each(|load| merger.ledger.add(&charge(load.bin)));
    for _ in 0..MOST_MERGES {
        let smallest =
            (0..loads.len()).k_smallest_by(MOST_CANDIDATES, |a, b| merger.cheaper(loads[*a].bin, loads[*b].bin));
        let smallest = smallest.sorted().collect_vec();
        let subsets = (2..=MOST_AT_ONCE).flat_map(|count| smallest.iter().copied().combinations(count));
        let best = subsets.filter_map(|parts| merger.try_merge(loads, parts)).max_by(|a, b| a.gain.total_cmp(&b.gain));
        let Some(Merge { parts, load, .. }) = best.filter(|best| best.gain > LEAST_GAIN) else { return };
        parts.into_iter().rev().for_each(|at| merger.ledger.remove(&charge(loads.remove(at).bin)));
        merger.ledger.add(&charge(load.bin));
        loads.push(load);
    }
}

impl Merger<'_> {
    /// By the price without commitments.
    fn cheaper(&self, a: usize, b: usize) -> Ordering {
        (self.charge)(a).full().total_cmp(&(self.charge)(b).full())
    }

    fn try_merge(&self, loads: &[Load], parts: Vec<usize>) -> Option<Merge> {
        let Problem { items, bins, headroom, .. } = self.problem;
        let mut load = Load::empty(0, bins);
        for &(item, count) in parts.iter().flat_map(|at| &loads[*at].items) {
            (load.tolerates(item, items) >= count).then(|| load.add(item, count, items))?;
        }
        let mut headroom = headroom.clone();
        (0..loads.len()).filter(|at| !parts.contains(at)).for_each(|at| headroom.take(&bins[loads[at].bin].usage));
        let row = |bin: usize| bins[bin].cover().map(|(row, _)| row);
        let cheapest_on = |own: Option<usize>| {
            let is_allowed = |bin: usize| headroom.exceeded_by(&bins[bin].usage).is_none_or(|limit| Some(limit) == own);
            let suited =
                (0..bins.len()).filter(|bin| row(*bin) == own && load.suits(&bins[*bin], items) && is_allowed(*bin));
            suited.min_by(|a, b| self.cheaper(*a, *b))
        };
        let choices = parts.iter().map(|at| row(loads[*at].bin)).chain([None]).unique().filter_map(cheapest_on);

        let (mut without, old) = (self.ledger.clone(), parts.iter().map(|at| (self.charge)(loads[*at].bin)));
        old.clone().for_each(|charge| without.remove(&charge));
        let before = self.ledger.settle().beyond + old.map(|charge| charge.risk).sum::<f64>();
        let gain = |bin: usize| {
            let (mut with, charge) = (without.clone(), (self.charge)(bin));
            with.add(&charge);
            (bin, before - with.settle().beyond - charge.risk)
        };
        let (bin, gain) = choices.map(gain).max_by(|a, b| a.1.total_cmp(&b.1))?;
        Some(Merge { parts, load: Load { bin, ..load }, gain })
    }
}
