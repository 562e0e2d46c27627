//! The packer's input.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use smallvec::SmallVec;

use crate::planner::vector::Vector;

/// How much a bin takes of each limit that it touches.
pub type Usage = SmallVec<[(usize, i64); 2]>;

/// What is left of each limit.
#[derive(Clone, Debug, Default)]
pub struct Headroom(pub Vec<i64>);

impl Headroom {
    pub fn exceeded_by(&self, usage: &Usage) -> Option<usize> {
        usage.iter().find(|(limit, amount)| *amount > self.0[*limit]).map(|(limit, _)| *limit)
    }

    pub fn allows(&self, usage: &Usage) -> bool {
        self.exceeded_by(usage).is_none()
    }

    pub fn take(&mut self, usage: &Usage) {
        usage.iter().for_each(|(limit, amount)| self.0[*limit] = self.0[*limit].saturating_sub(*amount));
    }

    pub fn give_back(&mut self, usage: &Usage) {
        usage.iter().for_each(|(limit, amount)| self.0[*limit] = self.0[*limit].saturating_add(*amount));
    }
}

#[derive(Clone, Debug)]
pub struct Bin {
    pub class: usize,
    pub room: Vector,
    pub cost: f64,
    pub usage: Usage,
    /// Whether the last entry of `usage` is a commitment that makes the bin cheap. A dearer twin does without it.
    pub is_covered: bool,
}

impl Bin {
    /// The commitment's entry in `usage`.
    pub fn cover(&self) -> Option<(usize, i64)> {
        if self.is_covered { self.usage.last().copied() } else { None }
    }

    /// Whether it touches a limit that can leave items out.
    pub fn is_limited(&self) -> bool {
        self.usage.len() > usize::from(self.is_covered)
    }

    /// Whether this bin is as good as `other` in everything but its class.
    pub fn dominates(&self, other: &Self) -> bool {
        self.cost <= other.cost && self.room.holds(&other.room) && self.uses_no_more_than(other)
    }

    pub fn uses_no_more_than(&self, other: &Self) -> bool {
        self.usage.iter().all(|(limit, amount)| other.usage.iter().any(|(l, a)| l == limit && a >= amount))
    }
}

/// Tallies that several items raise or limit within one bin.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SharedLimits {
    pub raises: Vec<usize>,
    /// The highest value that this item accepts for a tally, its own copies included.
    pub limits: Vec<(usize, u32)>,
}

impl SharedLimits {
    /// How many more copies may join a bin that holds `others`, each with its count.
    pub fn copies<'s>(&'s self, others: impl Iterator<Item = (&'s Self, u32)> + Clone) -> u32 {
        let tally = |id: usize| others.clone().filter(|(other, _)| other.raises.contains(&id)).map(|(_, n)| n).sum();
        let of_others = others.clone().flat_map(|(other, _)| &other.limits).filter(|(id, _)| self.raises.contains(id));
        let allowed = |&(id, most): &(usize, u32)| match most.checked_sub(tally(id)) {
            None => 0,
            Some(left) if self.raises.contains(&id) => left,
            Some(_) => u32::MAX,
        };
        self.limits.iter().chain(of_others).map(allowed).min().unwrap_or(u32::MAX)
    }
}

/// Whom an item may share a bin with.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Colocation {
    /// The most copies of the item in one bin.
    pub most_alike: Option<u32>,
    pub shared: Option<Arc<SharedLimits>>,
}

#[derive(Clone, Debug)]
pub struct Item {
    pub need: Vector,
    pub count: u32,
    /// The classes whose bins may take it.
    pub classes: FixedBitSet,
    pub colocation: Colocation,
    /// Where limits bind, an item counts for more than any number of those of a lower rank.
    pub rank: u8,
}

impl Item {
    /// The rank of an item that has a place outside the problem. It counts for what it costs, and not as one item.
    pub const HAS_ALTERNATIVE: u8 = 0;
    pub const ORDINARY: u8 = 1;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Care {
    Quick,
    /// Also tries a harder search, which solves again after each bin that it has to round up to.
    Thorough,
}

#[derive(Clone, Debug)]
pub struct Problem {
    pub items: Vec<Item>,
    pub bins: Vec<Bin>,
    pub headroom: Headroom,
    pub care: Care,
}

impl Problem {
    pub fn is_limited(&self) -> bool {
        self.bins.iter().any(Bin::is_limited)
    }

    /// False if, in some dimension, the items need more than the limits can buy.
    pub fn may_hold_all(&self) -> bool {
        let Self { items, bins, headroom, .. } = self;
        (0..items.first().map_or(0, |item| item.need.0.len())).all(|dimension| {
            // Each bin is charged only to the limit that allows the fewest of it.
            let mut most = vec![0.0; headroom.0.len()];
            for bin in bins {
                let copies = bin.usage.iter().map(|(limit, used)| (*limit, headroom.0[*limit] as f64 / *used as f64));
                let Some((limit, copies)) = copies.min_by(|a, b| a.1.total_cmp(&b.1)) else { return true };
                most[limit] = f64::max(most[limit], copies * bin.room.0[dimension] as f64);
            }
            let needed: f64 = items.iter().map(|item| item.need.0[dimension] as f64 * f64::from(item.count)).sum();
            needed <= most.iter().sum()
        })
    }
}
