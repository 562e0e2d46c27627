//! Whether a launch has as many alternatives as its pool asks for.

use itertools::Itertools;

use crate::model::{InstanceType, MinValues, Pool};

/// A type counts with every value that it is on offer with, even if the pods are tied to one zone.
pub fn meets_min_values<'p>(rule: &MinValues, pool: &'p Pool, types: impl Iterator<Item = &'p InstanceType>) -> bool {
    let allowed = pool.requirements.get(&rule.key);
    let values = types.flat_map(|instance_type| {
        let offerings = instance_type.offerings.iter().filter(|offering| offering.available);
        offerings.filter_map(|offering| instance_type.label(offering, &rule.key).or(pool.labels.value(&rule.key)))
    });
    let mut distinct = values.filter(|value| allowed.is_none_or(|allowed| allowed.admits(Some(value)))).unique();
    distinct.nth(rule.count.saturating_sub(1)).is_some()
}
