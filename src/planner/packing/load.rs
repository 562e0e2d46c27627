//! One bin and what is in it.

use super::problem::{Bin, Headroom, Item};
use crate::planner::vector::Vector;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Load {
    pub bin: usize,
    /// Each item once, with its count.
    pub items: Vec<(usize, u32)>,
    pub used: Vector,
}

/// How many items the loads hold between them.
pub fn placed(loads: &[Load]) -> u32 {
    loads.iter().map(Load::count).sum()
}

pub fn cost(loads: &[Load], bins: &[Bin]) -> f64 {
    loads.iter().map(|load| bins[load.bin].cost).sum()
}

impl Load {
    pub fn empty(bin: usize, bins: &[Bin]) -> Self {
        Self { bin, items: Vec::new(), used: Vector::zeros(bins[bin].room.0.len()) }
    }

    pub fn count(&self) -> u32 {
        self.items.iter().map(|(_, count)| count).sum()
    }

    pub fn count_of(&self, item: usize) -> u32 {
        self.items.iter().find(|(known, _)| *known == item).map_or(0, |(_, count)| *count)
    }

    /// How many more copies of an item the others in the bin put up with.
    pub fn tolerates(&self, index: usize, items: &[Item]) -> u32 {
        let colocation = &items[index].colocation;
        let alike = colocation.most_alike.map_or(u32::MAX, |most| most.saturating_sub(self.count_of(index)));
        let others = self.items.iter().filter_map(|(other, n)| Some((items[*other].colocation.shared.as_deref()?, *n)));
        colocation.shared.as_ref().map_or(alike, |shared| alike.min(shared.copies(others)))
    }

    /// How many more copies of an item may go in.
    pub fn takes(&self, index: usize, items: &[Item], bins: &[Bin]) -> u32 {
        let (item, bin) = (&items[index], &bins[self.bin]);
        match bin.room.copies(&self.used, &item.need) {
            copies if copies > 0 && item.classes.contains(bin.class) => copies.min(self.tolerates(index, items)),
            _ => 0,
        }
    }

    pub fn add(&mut self, index: usize, count: u32, items: &[Item]) {
        if count == 0 {
            return;
        }
        self.used.add(&items[index].need, count);
        match self.items.iter_mut().find(|(known, _)| *known == index) {
            Some((_, known)) => *known += count,
            None => self.items.push((index, count)),
        }
    }

    pub fn suits(&self, bin: &Bin, items: &[Item]) -> bool {
        bin.room.holds(&self.used) && self.items.iter().all(|(item, _)| items[*item].classes.contains(bin.class))
    }

    /// Moves to the cheapest bin that suits. `bins` is sorted by cost, and `headroom` has this load's bin taken off.
    pub fn shrink(&mut self, items: &[Item], bins: &[Bin], headroom: &mut Headroom) {
        headroom.give_back(&bins[self.bin].usage);
        // What is left of another commitment is meant for the loads that use it best.
        let commitment = |bin: &Bin| bin.cover().map(|(limit, _)| limit);
        let cheaper = bins[..self.bin].iter().position(|bin| {
            commitment(bin) == commitment(&bins[self.bin]) && self.suits(bin, items) && headroom.allows(&bin.usage)
        });
        self.bin = cheaper.unwrap_or(self.bin);
        headroom.take(&bins[self.bin].usage);
    }
}
