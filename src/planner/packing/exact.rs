//! The best packing there is of a few items, by dynamic programming over their sub-multisets.

use super::load::Load;
use super::problem::{Headroom, Problem};

/// The most pairs of a sub-multiset and a part of it that are worth visiting.
const MOST_STEPS: u64 = 200_000;

/// Costs this close count as equal.
pub const TIE: f64 = 1e-9;

#[derive(Clone, Copy)]
struct Best {
    cost: f64,
    /// The sum of the squared item counts of its bins. Among equal costs, the lower loses less with one bin.
    exposure: u64,
    /// The sub-multiset in one of its bins.
    first: usize,
}

/// `None` if there are too many items, or if the best packing leaves one out or exceeds the headroom.
pub fn solve(problem: &Problem, counts: &[(usize, u32)], headroom: &Headroom) -> Option<Vec<Load>> {
    let pairs = |count: u32| (u64::from(count) + 1) * (u64::from(count) + 2) / 2;
    counts.iter().try_fold(1_u64, |steps, (_, count)| steps.checked_mul(pairs(*count)).filter(|s| *s <= MOST_STEPS))?;

    // A sub-multiset is a number whose digits, in mixed radix, are its counts.
    let mut strides = vec![1];
    counts.iter().for_each(|(_, count)| strides.push(strides[strides.len() - 1] * (*count as usize + 1)));
    let digit = |state: usize, place: usize| state % strides[place + 1] / strides[place];
    let states = strides[counts.len()];

    let mut single: Vec<Option<Load>> = vec![Some(Load::empty(0, &problem.bins))];
    let mut best = vec![Best { cost: 0.0, exposure: 0, first: 0 }];
    let mut price: Vec<(f64, u64)> = vec![(0.0, 0)];
    for state in 1..states {
        let digits: Vec<usize> = (0..counts.len()).map(|place| digit(state, place)).collect();
        let lowest = digits.iter().position(|digit| *digit > 0)?;
        let load =
            single[state - strides[lowest]].as_ref().and_then(|less| grown(problem, less, counts[lowest].0, headroom));
        let size = digits.iter().sum::<usize>() as u64;
        price.push((load.as_ref().map_or(f64::INFINITY, |load| problem.bins[load.bin].cost), size * size));
        single.push(load);

        // Some bin holds a copy of the lowest item, so only parts with one need be tried.
        let mut winner = Best { cost: f64::INFINITY, exposure: 0, first: 0 };
        let mut part = vec![0; counts.len()];
        part[lowest] = 1;
        let mut first = strides[lowest];
        'parts: loop {
            let rest = best[state - first];
            let (cost, exposure) = (price[first].0 + rest.cost, price[first].1 + rest.exposure);
            if cost < winner.cost - TIE || (cost < winner.cost + TIE && exposure < winner.exposure) {
                winner = Best { cost, exposure, first };
            }
            for place in lowest..counts.len() {
                if part[place] < digits[place] {
                    part[place] += 1;
                    first += strides[place];
                    continue 'parts;
                }
                let least = usize::from(place == lowest);
                first -= (part[place] - least) * strides[place];
                part[place] = least;
            }
            break;
        }
        best.push(winner);
    }

    let (mut loads, mut state, mut headroom) = (Vec::new(), states - 1, headroom.clone());
    while state > 0 {
        let Best { cost, first, .. } = best[state];
        let load = single[first].clone()?;
        let usage = &problem.bins[load.bin].usage;
        if cost.is_infinite() || !headroom.allows(usage) {
            return None;
        }
        headroom.take(usage);
        loads.push(load);
        state -= first;
    }
    Some(loads)
}

/// `load` with one more item, in the cheapest bin. That is no cheaper than the bin of `load`.
fn grown(problem: &Problem, load: &Load, item: usize, headroom: &Headroom) -> Option<Load> {
    if load.tolerates(item, &problem.items) == 0 {
        return None;
    }
    let mut grown = load.clone();
    grown.add(item, 1, &problem.items);
    let mut bins = problem.bins[load.bin..].iter();
    grown.bin += bins.position(|bin| grown.suits(bin, &problem.items) && headroom.allows(&bin.usage))?;
    Some(grown)
}
