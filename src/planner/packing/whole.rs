//! Packs a whole problem, part by part.

use itertools::Itertools;

use super::load::Load;
use super::problem::{Bin, Problem};
use super::{dive, parts};

/// Items that fit no bin, or for which the headroom runs out, are left out: those of the lowest rank first.
pub fn pack(problem: &Problem) -> Vec<Load> {
    let mut loads = Vec::new();
    for part in parts::split(problem) {
        let own = part.problem(problem);
        let found = if own.is_limited() && own.may_hold_all() { as_if_unlimited(&own) } else { None };
        loads.extend(found.unwrap_or_else(|| dive::solve(&own)).into_iter().map(|load| part.in_whole(load)));
    }
    loads
}

/// Most limits are far from reached, and without them a problem has smaller parts and far fewer bins.
fn as_if_unlimited(problem: &Problem) -> Option<Vec<Load>> {
    let Problem { items, bins, headroom, care } = problem;
    let mut loads = pack(&Problem {
        items: items.clone(),
        bins: bins.iter().map(|bin| Bin { usage: bin.cover().into_iter().collect(), ..bin.clone() }).collect(),
        headroom: headroom.clone(),
        care: *care,
    });
    let mut headroom = headroom.clone();
    for load in loads.iter_mut().sorted_by(|a, b| b.bin.cmp(&a.bin)) {
        let cost = bins[load.bin].cost;
        let mut as_cheap =
            (bins.partition_point(|bin| bin.cost < cost)..bins.len()).take_while(|at| bins[*at].cost <= cost);
        load.bin = as_cheap.find(|at| headroom.allows(&bins[*at].usage) && load.suits(&bins[*at], items))?;
        headroom.take(&bins[load.bin].usage);
    }
    Some(loads)
}
