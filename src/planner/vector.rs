//! Resource amounts as dense vectors, for the planner's inner loops.

use smallvec::SmallVec;

/// One amount for each dimension of a plan, in the scheduler's integer steps.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Vector(pub SmallVec<[i64; 4]>);

impl Vector {
    pub fn zeros(dimensions: usize) -> Self {
        Self(SmallVec::from_elem(0, dimensions))
    }

    pub fn holds(&self, need: &Self) -> bool {
        self.0.iter().zip(&need.0).all(|(room, need)| need <= room)
    }

    /// How many times `need` fits beside `used`.
    pub fn copies(&self, used: &Self, need: &Self) -> u32 {
        let mut most = i64::from(u32::MAX);
        for ((room, used), &need) in self.0.iter().zip(&used.0).zip(&need.0).filter(|(_, need)| **need > 0) {
            let free = room.saturating_sub(*used);
            if free < need {
                return 0;
            }
            most = most.min(free / need);
        }
        most as u32
    }

    pub fn add(&mut self, need: &Self, times: u32) {
        for (sum, need) in self.0.iter_mut().zip(&need.0) {
            *sum = sum.saturating_add(need.saturating_mul(times.into()));
        }
    }

    pub fn plus(&self, need: &Self) -> Self {
        let mut sum = self.clone();
        sum.add(need, 1);
        sum
    }

    /// The largest fraction of `self` that `need` takes in any dimension.
    pub fn share(&self, need: &Self) -> f64 {
        let fractions = self.0.iter().zip(&need.0).filter(|(_, need)| **need > 0);
        fractions.map(|(room, need)| *need as f64 / *room as f64).fold(0.0, f64::max)
    }

    pub fn combine(&mut self, other: &Self, pick: fn(i64, i64) -> i64) {
        for (own, other) in self.0.iter_mut().zip(&other.0) {
            *own = pick(*own, *other);
        }
    }
}

impl FromIterator<i64> for Vector {
    fn from_iter<I: IntoIterator<Item = i64>>(amounts: I) -> Self {
        Self(amounts.into_iter().collect())
    }
}
