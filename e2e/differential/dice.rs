//! Seeded choices.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::harness::Value;

pub struct Dice(std::cell::RefCell<StdRng>);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed).into())
    }

    pub fn chance(&self, probability: f64) -> bool {
        self.0.borrow_mut().random_bool(probability)
    }

    pub fn between(&self, least: usize, most: usize) -> usize {
        self.0.borrow_mut().random_range(least..=most)
    }

    pub fn pick<T: Clone>(&self, options: &[T]) -> T {
        options.choose(&mut *self.0.borrow_mut()).unwrap().clone()
    }

    /// One or two different options.
    pub fn some<T: Clone>(&self, options: &[T]) -> Vec<T> {
        let count = self.between(1, 2);
        options.sample(&mut *self.0.borrow_mut(), count).cloned().collect()
    }

    /// Null, which a merge patch leaves out, unless the chance comes up.
    pub fn maybe<T: Into<Value>>(&self, probability: f64, make: impl FnOnce() -> T) -> Value {
        if self.chance(probability) { make().into() } else { Value::Null }
    }

    /// Mostly one item, sometimes two.
    pub fn few(&self, make: impl Fn() -> Value) -> Value {
        (0..1 + usize::from(self.chance(0.3))).map(|_| make()).collect()
    }
}

/// Drops the nulls, at every depth.
pub fn tidy(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            fields.into_iter().filter(|(_, field)| !field.is_null()).map(|(key, field)| (key, tidy(field))).collect()
        }
        Value::Array(all) => all.into_iter().filter(|item| !item.is_null()).map(tidy).collect(),
        other => other,
    }
}
