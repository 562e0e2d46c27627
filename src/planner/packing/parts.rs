//! Splits a problem into parts that share no class and no limit, and drops the bins that a part has no use for.

use fixedbitset::FixedBitSet;
use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::load::Load;
use super::problem::{Bin, Headroom, Item, Problem};

/// Free bins still cost this much, so that no more of them are used than needed.
const LEAST_COST: f64 = 1e-6;

/// Indexes into the whole problem. The bins are sorted by cost.
pub struct Part {
    items: Vec<usize>,
    bins: Vec<usize>,
}

impl Part {
    /// The part as a problem of its own, with only the limits that its bins touch.
    pub fn problem(&self, whole: &Problem) -> Problem {
        let mut limits: IndexSet<usize, FxBuildHasher> = IndexSet::default();
        let bins = self.bins.iter().map(|index| &whole.bins[*index]).map(|bin| Bin {
            cost: bin.cost.max(LEAST_COST),
            usage: bin.usage.iter().map(|(limit, used)| (limits.insert_full(*limit).0, *used)).collect(),
            ..bin.clone()
        });
        let (bins, mut items): (Vec<Bin>, _) =
            (bins.collect(), self.items.iter().map(|index| whole.items[*index].clone()).collect_vec());
        if !bins.iter().any(Bin::is_limited) {
            items.iter_mut().for_each(|item| item.rank = Item::ORDINARY);
        }
        let headroom = Headroom(limits.iter().map(|limit| whole.headroom.0[*limit]).collect());
        Problem { items, bins, headroom, care: whole.care }
    }

    pub fn in_whole(&self, load: Load) -> Load {
        let items = load.items.iter().map(|(item, count)| (self.items[*item], *count)).collect();
        Load { bin: self.bins[load.bin], items, used: load.used }
    }
}

/// The unions of the sets that overlap.
pub fn regions<'s>(class_sets: impl Iterator<Item = &'s FixedBitSet>) -> Vec<FixedBitSet> {
    let mut regions: Vec<FixedBitSet> = Vec::new();
    for classes in class_sets {
        let mut region = classes.clone();
        regions.extract_if(.., |other| !other.is_disjoint(classes)).for_each(|other| region.union_with(&other));
        regions.push(region);
    }
    regions
}

pub fn split(problem: &Problem) -> Vec<Part> {
    let class_sets = problem.items.iter().map(|item| &item.classes).unique().collect_vec();
    let wanted = class_sets.iter().fold(FixedBitSet::new(), |all, classes| &all | classes);
    let mut by_limit = vec![FixedBitSet::with_capacity(wanted.len()); problem.headroom.0.len()];
    for bin in problem.bins.iter().filter(|bin| wanted.contains(bin.class)) {
        bin.usage.iter().for_each(|(limit, _)| by_limit[*limit].insert(bin.class));
    }
    let part = |region: FixedBitSet| Part {
        items: problem.items.iter().positions(|item| !item.classes.is_disjoint(&region)).collect(),
        bins: useful_bins(problem, &region, &class_sets),
    };
    let regions = regions(class_sets.iter().copied().chain(by_limit.iter().filter(|classes| !classes.is_clear())));
    regions.into_iter().map(part).filter(|part| !part.items.is_empty() && !part.bins.is_empty()).collect()
}

/// A bin is of no use if one that is as good is in a class that takes all the same items.
fn useful_bins(problem: &Problem, region: &FixedBitSet, class_sets: &[&FixedBitSet]) -> Vec<usize> {
    let takers = |class: usize| class_sets.iter().positions(|classes| classes.contains(class)).collect::<FixedBitSet>();
    let takers: FxHashMap<usize, FixedBitSet> = region.ones().map(|class| (class, takers(class))).collect();
    let bins = &problem.bins;
    let in_region = bins.iter().positions(|bin| region.contains(bin.class) && problem.headroom.allows(&bin.usage));
    // A bin can replace only those that touch all of its limits, so the kept ones are filed under their first limit.
    let mut kept: FxHashMap<Option<usize>, Vec<usize>> = FxHashMap::default();
    let is_useful = |index: &usize| {
        let bin = &bins[*index];
        let limits = || bin.usage.iter().map(|(limit, _)| Some(*limit)).chain([None]);
        let replaces = |other: &Bin| other.dominates(bin) && takers[&bin.class].is_subset(&takers[&other.class]);
        let is_replaced =
            limits().filter_map(|limit| kept.get(&limit)).flatten().rev().any(|other| replaces(&bins[*other]));
        if !is_replaced {
            kept.entry(limits().next().flatten()).or_default().push(*index);
        }
        !is_replaced
    };
    in_region.sorted_by(|a, b| bins[*a].cost.total_cmp(&bins[*b].cost)).filter(is_useful).collect()
}
