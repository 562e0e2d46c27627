//! What has been paid ahead: Reserved Instances, Savings Plans, committed use and owned hardware.

use std::collections::BTreeMap;

use super::{Name, Price, Requirements, ResourceName, Resources, keys};

/// Commitments apply in this order, which is AWS's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tier {
    Zonal,
    Regional,
    FamilyPlan,
    ComputePlan,
}

/// What a commitment counts.
#[derive(Clone, Debug, PartialEq)]
pub enum Measure {
    Instances,
    /// The normalization factors by which a reservation applies to any size of its family.
    NormalizedUnits,
    Resource(ResourceName),
    /// Money an hour. A type costs its rate, or else its on-demand price less the discount.
    Spend {
        discount: Option<f64>,
        rates: BTreeMap<Name, f64>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Commitment {
    pub name: Name,
    pub tier: Tier,
    pub instance_type: Option<Name>,
    /// The part of a type's name before the dot.
    pub family: Option<Name>,
    pub requirements: Requirements,
    pub measure: Measure,
    /// How much of the measure is this cluster's to use.
    pub size: f64,
    /// What that much costs, whether it is used or not.
    pub price: Price,
}

/// A machine, as a commitment sees it.
#[derive(Clone, Copy)]
pub struct Usage<'a> {
    pub instance_type: &'a str,
    pub capacity: &'a Resources,
    pub on_demand: Price,
    pub label: &'a dyn Fn(&str) -> Option<&'a str>,
}

/// What covering one whole machine takes of a commitment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Draw {
    /// An index into the ledger's commitments.
    pub commitment: usize,
    /// A fraction of the commitment's size. It is above one for a machine that it can only partly cover.
    pub share: f64,
    /// The lowest is served first.
    pub turn: (Tier, u32, u64),
}

pub fn family_of(instance_type: &str) -> &str {
    instance_type.split_once('.').map_or(instance_type, |(family, _)| family)
}

/// `cpus` decides only for metal, which counts as the largest virtual size of its family.
pub fn normalization_factor(instance_type: &str, cpus: Option<f64>) -> Option<f64> {
    match instance_type.split_once('.')?.1 {
        "nano" => Some(0.25),
        "micro" => Some(0.5),
        "small" => Some(1.0),
        "medium" => Some(2.0),
        "large" => Some(4.0),
        "xlarge" => Some(8.0),
        "metal" if family_of(instance_type) == "i3" => Some(128.0),
        "metal" => cpus.map(|cpus| 2.0 * cpus),
        size => {
            let times = size.strip_suffix("xlarge").or_else(|| size.strip_prefix("metal-")?.strip_suffix("xl"))?;
            times.parse::<u16>().ok().map(|times| 8.0 * f64::from(times))
        }
    }
}

impl Commitment {
    pub fn may_apply_to(&self, instance_type: &str) -> bool {
        self.instance_type.as_ref().is_none_or(|own| **own == *instance_type)
            && self.family.as_ref().is_none_or(|family| **family == *family_of(instance_type))
    }

    /// How much of the measure the machine takes. `None` if the commitment does not apply to it.
    pub fn amount_for(&self, usage: Usage<'_>) -> Option<f64> {
        if !self.may_apply_to(usage.instance_type)
            || (usage.label)(keys::CAPACITY_TYPE) == Some(keys::SPOT)
            || !self.requirements.iter().all(|(key, allowed)| allowed.admits((usage.label)(key)))
        {
            return None;
        }
        let amount = match &self.measure {
            Measure::Instances => 1.0,
            Measure::NormalizedUnits => {
                normalization_factor(usage.instance_type, Some(usage.capacity.get(&ResourceName::Cpu).as_f64()))?
            }
            Measure::Resource(name) => usage.capacity.get(name).as_f64(),
            Measure::Spend { discount, rates } => match rates.get(usage.instance_type) {
                Some(rate) => *rate,
                None => usage.on_demand.as_f64() * (1.0 - (*discount)?),
            },
        };
        // A machine that took nothing would be free without end.
        (amount > 0.0).then_some(amount)
    }

    /// `index` is the commitment's place in the ledger.
    pub fn draw(&self, index: usize, usage: Usage<'_>) -> Option<Draw> {
        let amount = if self.size > 0.0 { self.amount_for(usage)? } else { return None };
        let rank = match self.measure {
            // A capacity reservation is paid for already, so it has no price by which to wait its turn.
            _ if (usage.label)(keys::CAPACITY_TYPE) == Some(keys::RESERVED) => 0,
            Measure::Instances => 1,
            Measure::NormalizedUnits | Measure::Resource(_) => 2,
            // The largest percentage saved goes first.
            Measure::Spend { .. } => (amount / usage.on_demand.as_f64() * 1e4).round() as u32,
        };
        // Among equals the smallest goes first. The bits of positive floats sort as the floats do.
        Some(Draw { commitment: index, share: amount / self.size, turn: (self.tier, rank, amount.to_bits()) })
    }
}
