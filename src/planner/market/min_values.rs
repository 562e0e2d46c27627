//! Whether a launch has as many alternatives as its pool asks for.

use itertools::Itertools;

use super::Choice;
use crate::model::{MinValues, Pool};

/// A type counts with every value that it is on offer with, even if the pods are tied to one zone.
pub fn is_met(rule: &MinValues, pool: &Pool, choices: impl Iterator<Item = Choice>) -> bool {
    let allowed = pool.requirements.get(&rule.key);
    let values = choices.flat_map(|choice| {
        let (instance_type, _) = choice.resolve(pool);
        let offerings = instance_type.offerings.iter().filter(|offering| offering.available);
        offerings.filter_map(|offering| instance_type.label(offering, &rule.key).or(pool.labels.value(&rule.key)))
    });
    let mut distinct = values.filter(|value| allowed.is_none_or(|allowed| allowed.admits(Some(value)))).unique();
    distinct.nth(rule.count.saturating_sub(1)).is_some()
}
