//! Splits a problem into parts that share no site, and drops the bins that a part has no use for.

use fixedbitset::FixedBitSet;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::load::Load;
use super::problem::{Bin, Headroom, Problem};

/// Free bins still cost this much, so that no more of them are used than needed.
const LEAST_COST: f64 = 1e-6;

/// Indexes into the whole problem. The bins are sorted by cost.
pub struct Part {
    items: Vec<usize>,
    bins: Vec<usize>,
}

impl Part {
    pub fn problem(&self, whole: &Problem, headroom: Headroom) -> Problem {
        let bin = |index: &usize| Bin { cost: whole.bins[*index].cost.max(LEAST_COST), ..whole.bins[*index].clone() };
        Problem {
            items: self.items.iter().map(|index| whole.items[*index].clone()).collect(),
            bins: self.bins.iter().map(bin).collect(),
            headroom,
        }
    }

    pub fn in_whole(&self, load: Load) -> Load {
        let items = load.items.iter().map(|(item, count)| (self.items[*item], *count)).collect();
        Load { bin: self.bins[load.bin], items, used: load.used }
    }
}

/// The unions of the sets that overlap.
pub fn regions<'s>(site_sets: impl Iterator<Item = &'s FixedBitSet>) -> Vec<FixedBitSet> {
    let mut regions: Vec<FixedBitSet> = Vec::new();
    for sites in site_sets {
        let mut region = sites.clone();
        regions.extract_if(.., |other| !other.is_disjoint(sites)).for_each(|other| region.union_with(&other));
        regions.push(region);
    }
    regions
}

pub fn split(problem: &Problem) -> Vec<Part> {
    let site_sets = problem.items.iter().map(|item| &item.sites).unique().collect_vec();

    let part = |region: FixedBitSet| Part {
        items: problem.items.iter().positions(|item| !item.sites.is_disjoint(&region)).collect(),
        bins: useful_bins(problem, &region, &site_sets),
    };
    regions(site_sets.iter().copied())
        .into_iter()
        .map(part)
        .filter(|part| !part.items.is_empty() && !part.bins.is_empty())
        .collect()
}

/// A bin is of no use if one that is as good stands at a site that takes all the same items.
fn useful_bins(problem: &Problem, region: &FixedBitSet, site_sets: &[&FixedBitSet]) -> Vec<usize> {
    let takers = |site: usize| site_sets.iter().positions(|sites| sites.contains(site)).collect::<FixedBitSet>();
    let takers: FxHashMap<usize, FixedBitSet> = region.ones().map(|site| (site, takers(site))).collect();
    let bins = &problem.bins;
    let in_region = bins.iter().positions(|bin| region.contains(bin.site) && problem.headroom.allows(&bin.usage));
    let mut kept: Vec<usize> = Vec::new();
    for index in in_region.sorted_by(|a, b| bins[*a].cost.total_cmp(&bins[*b].cost)) {
        let bin = &bins[index];
        let replaces = |other: &Bin| other.dominates(bin) && takers[&bin.site].is_subset(&takers[&other.site]);
        if !kept.iter().rev().any(|other| replaces(&bins[*other])) {
            kept.push(index);
        }
    }
    kept
}
