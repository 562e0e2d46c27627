//! From fractions to whole bins: solve the relaxation, buy what it is surest of, and solve again for the rest.

use std::cmp::Reverse;

use itertools::Itertools;

use super::exact;
use super::limited;
use super::load::{self, Load};
use super::problem::{Care, Headroom, Problem};
use super::relaxation::{self, Effort, Relaxation};
use super::rows::Rows;

const FIRST: Effort = Effort { rounds: 60, bins: 12, seeds: 6 };
const LATER: Effort = Effort { rounds: 6, bins: 8, seeds: 4 };
/// How many times those efforts [`Care::Thorough`] makes.
const THOROUGH: usize = 3;

/// The problem's bins are sorted by cost.
pub fn solve(problem: &Problem) -> Vec<Load> {
    let quick = dive(problem, Care::Quick);
    let items: u32 = problem.items.iter().map(|item| item.count).sum();
    let is_complete = |dive: &Dive<'_>| load::placed(&dive.loads) == items;
    if problem.care == Care::Quick || !quick.has_rounded || !is_complete(&quick) {
        return quick.loads;
    }
    // Either can be unlucky in its rounding.
    let thorough = dive(problem, Care::Thorough);
    let cost = |dive: &Dive<'_>| load::cost(&dive.loads, &problem.bins);
    if is_complete(&thorough) && cost(&thorough) < cost(&quick) - exact::TIE { thorough.loads } else { quick.loads }
}

fn dive(problem: &Problem, care: Care) -> Dive<'_> {
    let mut dive = Dive {
        problem,
        care,
        has_rounded: false,
        left: problem.items.iter().map(|item| item.count).enumerate().filter(|(_, count)| *count > 0).collect(),
        headroom: problem.headroom.clone(),
        loads: Vec::new(),
        hints: Vec::new(),
    };
    let factor = if care == Care::Thorough { THOROUGH } else { 1 };
    let mut effort = FIRST.times(factor);
    while !dive.left.is_empty() {
        let best = exact::solve(problem, &dive.left, &dive.headroom);
        if let Some(rest) = best.or_else(|| limited::solve(problem, &dive.left, &dive.headroom)) {
            dive.loads.extend(rest);
            break;
        }
        let top = dive.left.iter().map(|(item, _)| problem.items[*item].rank).max().unwrap_or_default();
        if !dive.step(effort, top) {
            dive.left.retain(|(item, _)| problem.items[*item].rank < top);
        }
        (effort, dive.has_rounded) = (LATER.times(factor), true);
    }
    dive
}

struct Dive<'p> {
    problem: &'p Problem,
    care: Care,
    /// False if an exact search has packed everything.
    has_rounded: bool,
    left: Vec<(usize, u32)>,
    headroom: Headroom,
    loads: Vec<Load>,
    /// The last relaxation's best patterns, with each row given as a member that is still left.
    hints: Vec<(usize, Vec<(usize, u32)>)>,
}

impl Dive<'_> {
    /// Returns false if nothing more can be bought for the items of the rank `top`.
    fn step(&mut self, effort: Effort, top: u8) -> bool {
        let Problem { items, bins, .. } = self.problem;
        let mut rows = Rows::new(items, &self.left, self.problem.is_limited());
        let start = self.patterns_from_hints(&rows);
        let relaxation = relaxation::solve(&rows.items[..rows.active], bins, &self.headroom, start, effort);

        let mut bought = self.buy(&mut rows, &relaxation, top);
        let by_value = (0..rows.active).sorted_by(|a, b| relaxation.values[*b].total_cmp(&relaxation.values[*a]));
        let others = (rows.active..rows.items.len()).sorted_by(|a, b| rows.least[*b].cmp(&rows.least[*a]));
        let by_value = by_value.chain(others).sorted_by_key(|row| Reverse(rows.items[*row].rank)).collect_vec();
        for load in &mut bought {
            for &row in &by_value {
                let room = &bins[load.bin].room;
                if rows.items[row].count > 0 && rows.items[row].classes.contains(bins[load.bin].class) {
                    let copies = room.copies(&load.used, &rows.least[row]);
                    if copies > 0 {
                        rows.take(row, copies, load, self.problem);
                    }
                }
            }
            load.shrink(items, bins, &mut self.headroom);
        }

        let mut taken = vec![0; items.len()];
        bought.iter().flat_map(|load| &load.items).for_each(|(item, count)| taken[*item] += count);
        self.left.retain_mut(|(item, count)| {
            *count -= taken[*item];
            *count > 0
        });
        let hint = |pattern: &Load| {
            let members = pattern.items.iter().filter_map(|(row, count)| Some((rows.members(*row).next()?, *count)));
            (pattern.bin, members.collect())
        };
        self.hints = relaxation.promising.iter().map(hint).collect();
        let progressed = !bought.is_empty();
        self.loads.extend(bought);
        progressed
    }

    fn patterns_from_hints(&self, rows: &Rows) -> Vec<Load> {
        let mut row_of = vec![None; self.problem.items.len()];
        (0..rows.active).for_each(|row| rows.members(row).for_each(|item| row_of[item] = Some(row)));
        let pattern = |(bin, members): &(usize, Vec<(usize, u32)>)| {
            let mut load = Load::empty(*bin, &self.problem.bins);
            for (row, count) in members.iter().filter_map(|(item, count)| Some((row_of[*item]?, *count))) {
                let count = count.min(rows.items[row].count).min(load.takes(row, &rows.items, &self.problem.bins));
                load.add(row, count, &rows.items);
            }
            load
        };
        self.hints.iter().map(pattern).collect()
    }

    /// Buys the whole part of each pattern's count, or failing that, the patterns that come closest to one.
    fn buy(&mut self, rows: &mut Rows, relaxation: &Relaxation, top: u8) -> Vec<Load> {
        // Lower ranks wait, or rounding could leave no headroom for the last items of the highest.
        let has_top = |pattern: &Load| pattern.items.iter().any(|(row, _)| rows.items[*row].rank == top);
        let used = relaxation
            .used
            .iter()
            .filter(|(pattern, _)| has_top(pattern))
            .sorted_by(|a, b| b.1.total_cmp(&a.1))
            .collect_vec();

        let mut bought = Vec::new();
        for (pattern, count) in &used {
            for _ in 0..(count + 1e-4) as usize {
                bought.extend(self.fill(pattern, rows));
            }
        }
        let least = if self.care == Care::Thorough { 1 } else { (used.len() / 5).max(1) };
        for (pattern, _) in &used {
            if bought.len() < least && (bought.is_empty() || rows.can_fill(pattern)) {
                bought.extend(self.fill(pattern, rows));
            }
        }
        bought
    }

    fn fill(&mut self, pattern: &Load, rows: &mut Rows) -> Option<Load> {
        let usage = Some(&self.problem.bins[pattern.bin].usage).filter(|usage| self.headroom.allows(usage))?;
        let mut load = Load::empty(pattern.bin, &self.problem.bins);
        for &(row, count) in &pattern.items {
            rows.take(row, count, &mut load, self.problem);
        }
        (!load.items.is_empty()).then(|| {
            self.headroom.take(usage);
            load
        })
    }
}
