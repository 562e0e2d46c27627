//! Which offering a claim is launched with.

use std::sync::Arc;

use crate::api::custom::{NodeClaim, Requirement};
use crate::fit::rules::resources;
use crate::model::{InstanceType, Labels, Name, Offering, Price, Requirements, Resources, keys};

#[derive(Clone, Copy, Debug)]
pub struct Offer<'t> {
    pub instance_type: &'t InstanceType,
    pub offering: &'t Offering,
    pub is_planned: bool,
}

/// Why there is no offer.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Shortage {
    #[error("no instance type meets spec.requirements and holds spec.resources.requests")]
    NoMatch,
    #[error("every offering that meets its requirements is sold out")]
    SoldOut,
    #[error("every offering that meets its requirements would exceed a limit of its NodePool")]
    Limits,
    #[error("no machine is left in {0}")]
    Stock(Name),
}

/// The labels that the claim's requirements call for and that no machine decides.
pub fn made_up_labels(claim: &NodeClaim, instance_types: &[InstanceType]) -> Labels {
    let requirements = Requirement::to_model(&claim.spec.requirements);
    let open = requirements.iter().filter(|(key, allowed)| {
        claim.label(key).is_none() && !allowed.admits(None) && !instance_types.iter().any(|known| known.sets_label(key))
    });
    open.filter_map(|(key, allowed)| Some((key.clone(), allowed.example()?))).collect()
}

/// The first of [`ranked`].
pub fn for_claim<'t>(
    claim: &NodeClaim,
    instance_types: &'t [InstanceType],
    headroom: &Resources,
) -> Result<Offer<'t>, Shortage> {
    ranked(claim, instance_types, headroom)?.first().copied().ok_or(Shortage::NoMatch)
}

/// The cheapest offering first, and among equals the planned one. `headroom` is what the pool's limits leave for this claim.
pub fn ranked<'t>(
    claim: &NodeClaim,
    instance_types: &'t [InstanceType],
    headroom: &Resources,
) -> Result<Vec<Offer<'t>>, Shortage> {
    let mut labels = made_up_labels(claim, instance_types);
    labels.extend(&claim.model_labels());
    // The claim's labels end up on the Node, so the machine must agree with them.
    let own = labels.iter().map(|(key, value)| (keys::canonical(key), value.clone())).collect::<Labels>();
    let requirements = Requirement::to_model(&claim.spec.requirements).and(&Requirements::exactly(&own));
    let requests = claim.requests();
    let planned = &claim.planned().unwrap_or_default();
    let planned_labels = &planned.offering_labels();

    let large_enough = instance_types
        .iter()
        .filter(|known| resources::check(&requests, &Resources::default(), &known.allocatable).is_ok());
    let offers = large_enough.flat_map(|instance_type| {
        let is_planned = move |offering: &Offering| {
            instance_type.name == planned.instance_type && offering.labels == *planned_labels
        };
        instance_type.offerings.iter().map(move |offering| Offer {
            instance_type,
            offering,
            is_planned: is_planned(offering),
        })
    });
    let meets = |offer: &Offer<'_>| {
        let value = |key: &str| offer.instance_type.label(offer.offering, key).or_else(|| own.value(key));
        requirements.iter().all(|(key, allowed)| allowed.admits(value(key).map(|value| &**value)))
    };
    let is_within_limits = |offer: &Offer<'_>| {
        headroom.iter().all(|(name, left)| {
            let used = offer.instance_type.usage(name);
            !used.is_positive() || used <= left
        })
    };
    let mut matching = offers.filter(meets).peekable();
    matching.peek().ok_or(Shortage::NoMatch)?;
    let ceiling = planned.max_price.and_then(Price::per_hour);
    let is_affordable = |offer: &Offer<'_>| ceiling.is_none_or(|ceiling| offer.offering.price <= ceiling);
    let mut available = matching.filter(|offer| offer.offering.available && is_affordable(offer)).peekable();
    available.peek().ok_or(Shortage::SoldOut)?;
    let available: Vec<Offer<'_>> = available.collect();
    let is_in_stock = |offer: &&Offer<'_>| offer.offering.stock.as_ref().is_none_or(|stock| stock.count > 0);
    if let (None, Some(stock)) =
        (available.iter().find(is_in_stock), available.iter().find_map(|offer| offer.offering.stock.as_ref()))
    {
        return Err(Shortage::Stock(stock.id.clone()));
    }
    let mut offers: Vec<Offer<'_>> = available.iter().filter(is_in_stock).copied().filter(is_within_limits).collect();
    offers.sort_by_key(|offer| (offer.offering.price, !offer.is_planned));
    if offers.is_empty() { Err(Shortage::Limits) } else { Ok(offers) }
}

/// A machine that runs already is adopted whatever the limits say.
pub fn for_adoption<'t>(claim: &NodeClaim, instance_types: &'t [InstanceType]) -> Result<Offer<'t>, Shortage> {
    let instance_type =
        instance_types.iter().find(|known| Some(&*known.name) == claim.type_name()).ok_or(Shortage::NoMatch)?;
    Ok(Offer { instance_type, offering: instance_type.offerings.first().ok_or(Shortage::NoMatch)?, is_planned: true })
}

pub fn as_if_plentiful(instance_types: &[InstanceType]) -> Arc<[InstanceType]> {
    let mut instance_types = instance_types.to_vec();
    for offering in instance_types.iter_mut().flat_map(|known| &mut known.offerings) {
        (offering.available, offering.stock) = (true, None);
    }
    instance_types.into()
}
