//! Merges items into few enough rows for the linear program, and turns patterns of rows back into items.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use super::load::Load;
use super::problem::{Company, Item, Problem};
use crate::planner::vector::Vector;

/// The simplex method's work grows with the cube of this.
const MOST_ROWS: usize = 192;

/// With more items than this that limit their own copies, those of one size share a row.
const MOST_CAPPED_ROWS: usize = 32;

/// Widths of the size classes to try, as differences of logarithms. Zero keeps every size apart.
const CLASS_WIDTHS: [f64; 10] = [0.0, 0.02, 0.04, 0.08, 0.13, 0.2, 0.3, 0.45, 0.7, 1.2];

pub struct Rows {
    /// A row is an item as large as its largest member.
    pub items: Vec<Item>,
    /// Whether some row's members differ in size, so that its patterns leave gaps.
    pub is_rounded: bool,
    /// The members of each row, with how many of each are left. The most numerous go first.
    members: Vec<BinaryHeap<(u32, Reverse<usize>)>>,
}

impl Rows {
    /// If even the widest size classes give too many rows, the surplus waits for a later call.
    pub fn new(items: &[Item], left: &[(usize, u32)]) -> Self {
        let keep_capped_apart =
            left.iter().filter(|(item, _)| items[*item].company.most_alike.is_some()).count() <= MOST_CAPPED_ROWS;
        let classify = |width: f64, most: usize| {
            let mut classes: IndexMap<_, Vec<(usize, u32)>, FxBuildHasher> = IndexMap::default();
            for &(index, count) in left {
                let Item { need, sites, company, .. } = &items[index];
                let class =
                    |amount: &i64| if width > 0.0 { ((*amount as f64).ln_1p() / width).ceil() as i64 } else { *amount };
                let capped =
                    company.most_alike.filter(|most| *most < count).map(|_| keep_capped_apart.then_some(index));
                let key = (need.0.iter().map(class).collect::<Vector>(), sites, &company.shared, capped);
                classes.entry(key).or_default().push((index, count));
                if classes.len() > most {
                    return None;
                }
            }
            Some(classes.into_values().collect_vec())
        };
        let classes = CLASS_WIDTHS.into_iter().find_map(|width| classify(width, MOST_ROWS));
        let mut classes = classes.or_else(|| classify(0.0, usize::MAX)).unwrap_or_default();
        classes.truncate(MOST_ROWS);
        let differ = |members: &Vec<(usize, u32)>| !members.iter().map(|(item, _)| &items[*item].need).all_equal();
        Self {
            items: classes.iter().map(|members| merged(items, members)).collect(),
            is_rounded: classes.iter().any(differ),
            members: classes
                .into_iter()
                .map(|members| members.into_iter().map(|(i, n)| (n, Reverse(i))).collect())
                .collect(),
        }
    }

    pub fn members(&self, row: usize) -> impl Iterator<Item = usize> {
        self.members[row].iter().map(|(_, Reverse(item))| *item)
    }

    /// Whether enough is left of every row in `pattern`.
    pub fn can_fill(&self, pattern: &Load) -> bool {
        pattern.items.iter().all(|(row, count)| self.items[*row].count >= *count)
    }

    /// Moves up to `wanted` members of a row into `load`, as many different ones as possible.
    pub fn take(&mut self, row: usize, wanted: u32, load: &mut Load, problem: &Problem) -> u32 {
        let heap = &mut self.members[row];
        let (mut taken, mut passed) = (0, Vec::new());
        let mut served: Vec<(u32, Reverse<usize>)> = Vec::new();
        while taken < wanted {
            let Some((left, Reverse(item))) = heap.pop() else {
                if served.is_empty() {
                    break;
                }
                heap.extend(served.drain(..));
                continue;
            };
            let fits = load.takes(item, &problem.items, &problem.bins).min(left);
            let count = fits.min(if heap.is_empty() && served.is_empty() { wanted - taken } else { 1 });
            load.add(item, count, &problem.items);
            taken += count;
            if left > count {
                (if count == fits { &mut passed } else { &mut served }).push((left - count, Reverse(item)));
            }
        }
        heap.extend(served.into_iter().chain(passed));
        self.items[row].count -= taken;
        taken
    }
}

fn merged(items: &[Item], members: &[(usize, u32)]) -> Item {
    let first = &items[members[0].0];
    let mut need = first.need.clone();
    members.iter().for_each(|(item, _)| need.combine(&items[*item].need, i64::max));
    let count: u32 = members.iter().map(|(_, count)| count).sum();
    // With this few in each bin, there are enough bins to keep the copies of every member apart.
    let bins_needed =
        |(item, count): &(usize, u32)| count.div_ceil(items[*item].company.most_alike.unwrap_or(*count).max(1));
    let most_alike = match members {
        [_] => first.company.most_alike,
        _ => members.iter().map(bins_needed).max().filter(|bins| *bins > 1).map(|bins| count / bins),
    };
    Item {
        need,
        count,
        sites: first.sites.clone(),
        company: Company { most_alike, shared: first.company.shared.clone() },
    }
}
