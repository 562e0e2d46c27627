//! A pod may not put its domain more than `maxSkew` matching pods ahead of the emptiest one.

use crate::fit::{Location, Refusal, SpreadRule, Topology};

pub fn check(
    rule: &SpreadRule,
    potential_locations: &[Location],
    topology: &Topology<'_>,
    at: &Location,
) -> Result<(), Refusal> {
    let key = topology.key_name(rule.counter);
    let Some(domain) = topology.domain(rule.counter, at) else {
        return Err(Refusal::SpreadLabelMissing(key.clone()));
    };
    let here = topology.count(rule.counter, at).unwrap_or(0) + u32::from(rule.matches_self);
    if here <= rule.max_skew {
        return Ok(());
    }
    let lacks_domains = topology.domain_count(rule.counter) < rule.min_domains as usize
        || potential_locations.iter().any(|location| topology.would_add_domain(rule.counter, location));
    let skew = here.saturating_sub(if lacks_domains { 0 } else { topology.least(rule.counter) });
    if skew > rule.max_skew {
        return Err(Refusal::Spread { key: key.clone(), domain: domain.clone(), skew, max_skew: rule.max_skew });
    }
    Ok(())
}
