//! Column generation: the cheapest way to cover the rows if bins could be bought in fractions.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::knapsack::{Filling, Knapsack, Prices};
use super::load::Load;
use super::problem::{Bin, Headroom, Item};
use super::simplex::{Column, Simplex};
use crate::planner::vector::Vector;

/// A pattern must be worth this much more than it costs to be added.
const GAIN: f64 = 1.0005;

/// An item of the highest rank that is left counts for this many others, which is more than share a bin.
const TOP_RANK: f64 = 1e4;

/// Leaving out an item that has an alternative costs this many times as much as packing it with its like.
const ALTERNATIVE: f64 = 1.25;

/// How hard to search.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    pub rounds: usize,
    /// How many of the most promising bins get a thorough search in each round.
    pub bins: usize,
    pub seeds: usize,
}

impl Effort {
    pub fn times(self, factor: usize) -> Self {
        Self { rounds: self.rounds * factor, bins: self.bins * factor, seeds: self.seeds * factor }
    }
}

pub struct Relaxation {
    /// The patterns in use, with their fractional counts.
    pub used: Vec<(Load, f64)>,
    /// Patterns that are close to worth their cost, the used ones included.
    pub promising: Vec<Load>,
    /// What one item of each row costs at the margin.
    pub values: Vec<f64>,
}

struct Master<'p> {
    rows: &'p [Item],
    bins: &'p [Bin],
    headroom: &'p Headroom,
    simplex: Simplex,
    patterns: Vec<Load>,
    known: FxHashSet<(usize, Vec<(usize, u32)>)>,
}

impl Master<'_> {
    /// A bin's entries in the rows of the limits, which follow those of the items and are scaled to -1.
    fn limit_entries(&self, bin: usize) -> impl Iterator<Item = (usize, f64)> {
        let usage = self.bins[bin].usage.iter();
        usage.map(|(limit, amount)| (self.rows.len() + limit, -(*amount as f64) / self.headroom.0[*limit] as f64))
    }

    /// A bin's cost, plus the value of the headroom that it takes.
    fn full_cost(&self, bin: usize) -> f64 {
        self.bins[bin].cost - self.limit_entries(bin).map(|(row, entry)| self.simplex.duals()[row] * entry).sum::<f64>()
    }

    fn add(&mut self, mut pattern: Load) -> bool {
        pattern.items.sort_unstable();
        if pattern.items.is_empty() || !self.known.insert((pattern.bin, pattern.items.clone())) {
            return false;
        }
        let entries = pattern.items.iter().map(|(row, count)| (*row, f64::from(*count)));
        let entries = entries.chain(self.limit_entries(pattern.bin)).collect();
        self.simplex.add(Column { cost: self.bins[pattern.bin].cost, entries });
        self.patterns.push(pattern);
        true
    }
}

/// The cheapest pattern that holds one row alone.
fn plain_pattern(row: usize, rows: &[Item], bins: &[Bin], usable: &[usize]) -> Option<Load> {
    let item = &rows[row];
    let most = item.count.min(Load::empty(0, bins).tolerates(row, rows));
    let zero = Vector::zeros(item.need.0.len());
    let in_class = usable.iter().filter(|bin| item.classes.contains(bins[**bin].class) && !bins[**bin].is_covered);
    let counts = in_class.map(|bin| (*bin, bins[*bin].room.copies(&zero, &item.need).min(most)));
    let each = |(bin, count): &(usize, u32)| bins[*bin].cost / f64::from(*count);
    let (bin, count) = counts.filter(|(_, count)| *count > 0).min_by(|a, b| each(a).total_cmp(&each(b)))?;
    let mut pattern = Load::empty(bin, bins);
    pattern.add(row, count, rows);
    Some(pattern)
}

/// Groups the bins that differ only in their commitment. They hold the same, so only the cheapest of each is worth a search.
fn twins(bins: &[Bin], usable: &[usize]) -> Vec<Vec<usize>> {
    if !usable.iter().any(|bin| bins[*bin].is_covered) {
        return usable.iter().map(|bin| vec![*bin]).collect();
    }
    let groups = usable.iter().copied().into_group_map_by(|bin| (bins[*bin].class, &bins[*bin].room));
    groups.into_values().sorted().collect()
}

/// `start` holds valid patterns from an earlier, similar problem.
pub fn solve(rows: &[Item], bins: &[Bin], headroom: &Headroom, start: Vec<Load>, effort: Effort) -> Relaxation {
    let usable = bins.iter().positions(|bin| headroom.allows(&bin.usage)).collect_vec();
    let limits = if bins.iter().all(|bin| bin.usage.is_empty()) { 0 } else { headroom.0.len() };
    let demands = rows.iter().map(|row| f64::from(row.count)).chain(std::iter::repeat_n(-1.0, limits)).collect_vec();
    // Leaving an item out must cost more than any bin, so that limits are spent on placing the most.
    let penalty = 10.0 * bins.iter().map(|bin| bin.cost).fold(0.0, f64::max);
    let top =
        rows.iter().map(|row| row.rank).minmax().into_option().filter(|(least, top)| least < top).map(|(_, top)| top);
    let plain = (0..rows.len()).map(|row| plain_pattern(row, rows, bins, &usable)).collect_vec();
    let simplex = Simplex::new(&demands, |row| match &plain[row] {
        Some(alone) if rows[row].rank == Item::HAS_ALTERNATIVE => {
            ALTERNATIVE * bins[alone.bin].cost / f64::from(alone.count())
        }
        _ if top == Some(rows[row].rank) => penalty * TOP_RANK,
        _ => penalty,
    });
    let mut master = Master { rows, bins, headroom, simplex, patterns: Vec::new(), known: FxHashSet::default() };
    for pattern in plain.into_iter().flatten().chain(start).filter(|pattern| headroom.allows(&bins[pattern.bin].usage))
    {
        master.add(pattern);
    }

    let most_pivots = 50 + 10 * demands.len();
    let knapsack = |bin: &usize| Some((*bin, Knapsack::new(*bin, rows, bins))).filter(|(_, k)| !k.is_empty());
    let mut knapsacks =
        twins(bins, &usable).iter().map(|twins| twins.iter().filter_map(knapsack).collect_vec()).collect_vec();
    master.simplex.solve(most_pivots);
    let mut objectives = vec![master.simplex.objective()];
    for round in 0..effort.rounds {
        let values = master.simplex.duals()[..rows.len()].to_vec();
        let prices = Prices { items: rows, bins, values: &values };
        let worth = |filling: &Filling| filling.value / master.full_cost(filling.load.bin);
        let cheapest = (knapsacks.iter_mut()).filter_map(|twins| {
            twins.iter_mut().min_by(|a, b| master.full_cost(a.0).total_cmp(&master.full_cost(b.0)))
        });
        let mut fillings = cheapest.map(|(_, k)| (k.quick(prices), k)).map(|(f, k)| (worth(&f), f, k)).collect_vec();
        fillings.sort_by(|a, b| b.0.total_cmp(&a.0));
        let improved = fillings.into_iter().take(2 * effort.bins).enumerate().map(|(rank, (_, filling, knapsack))| {
            if rank < effort.bins { knapsack.thorough(filling, effort.seeds, round, prices) } else { filling }
        });
        let gains = improved.filter(|filling| worth(filling) > GAIN).collect_vec();
        let added = gains.into_iter().filter(|filling| master.add(filling.load.clone())).count();
        master.simplex.solve(most_pivots);
        objectives.push(master.simplex.objective());
        let has_stalled = objectives.iter().nth_back(5).is_some_and(|earlier| *earlier < objectives[round + 1] * GAIN);
        if added == 0 || has_stalled {
            break;
        }
    }

    let Master { simplex, patterns, .. } = master;
    let promising =
        (0..patterns.len()).map(|column| (simplex.worth(column), column)).sorted_by(|a, b| b.0.total_cmp(&a.0));
    Relaxation {
        used: simplex.solution().map(|(column, count)| (patterns[column].clone(), count)).collect(),
        promising: promising.take(3 * rows.len()).map(|(_, column)| patterns[column].clone()).collect(),
        values: simplex.duals()[..rows.len()].to_vec(),
    }
}
