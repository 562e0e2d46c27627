//! Splits a saving by its causes. The parts add up to the whole.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use crate::cli::commands::parts::tidy;
use crate::decide::{Decider, Projection};
use crate::model::{Labels, Name, Reason, keys};

/// Each is an amount an hour.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Causes {
    empty_nodes: f64,
    /// By moves that buy nothing, or only types that the fleet has today.
    packing: f64,
    other_types: f64,
    /// What the moves gain by paying spot prices where today's fleet pays on-demand ones.
    spot: f64,
    /// What commitments cover that they do not today.
    commitments: f64,
    /// By replacing drifted nodes, which can cost money.
    drift: f64,
}

/// What a node costs, and how much more it would on demand.
#[derive(Clone, Copy, Default)]
struct Prices {
    full: f64,
    spot_discount: f64,
}

impl Causes {
    pub fn of(decider: Decider<'_>, projection: &Projection) -> Self {
        let on_demand = on_demand_prices(decider);
        let prices = |labels: &Labels, list: f64, full: f64| {
            let listed = labels.type_name().and_then(|name| on_demand.get(name));
            let is_spot = labels.get(keys::CAPACITY_TYPE) == Some(keys::SPOT);
            let dearer = if is_spot { listed.map_or(0.0, |price| price - list) } else { 0.0 };
            Prices { full, spot_discount: dearer * (1.0 - decider.inventory.pricing.discount) }
        };
        let today = projection.before.iter().filter_map(|node| {
            Some((&node.name, prices(&node.labels, node.price?.as_f64(), node.charge.as_ref()?.full())))
        });
        let bought = projection.steps.iter().flat_map(|step| &step.bought).map(|(name, launch)| {
            (name, prices(&launch.node.labels, launch.offering.price.as_f64(), launch.offering.charge().full()))
        });
        let nodes: HashMap<&Name, Prices> = today.chain(bought).collect();
        let types: HashSet<&Name> = projection.before.iter().filter_map(|node| node.labels.type_name()).collect();

        let mut causes = Self::default();
        for step in &projection.steps {
            let change = |part: fn(&Prices) -> f64| {
                let removed: f64 = step.removed.iter().filter_map(|name| nodes.get(name)).map(part).sum();
                step.bought.iter().filter_map(|(name, _)| nodes.get(name)).map(part).sum::<f64>() - removed
            };
            let (at_full_price, saving) = (-change(|node| node.full), step.marginal_saving.unwrap_or(0.0));
            let commitments = (saving - at_full_price).clamp(0.0, saving.max(0.0));
            let spot = change(|node| node.spot_discount).clamp(0.0, (saving - commitments).max(0.0));
            *match step.reason {
                Reason::Empty => &mut causes.empty_nodes,
                Reason::Drifted => &mut causes.drift,
                _ if step.bought.iter().all(|(_, launch)| types.contains(&launch.instance_type)) => &mut causes.packing,
                Reason::Underutilized => &mut causes.other_types,
            } += saving - commitments - spot;
            causes.spot += spot;
            causes.commitments += commitments;
        }
        let Self { empty_nodes, packing, other_types, spot, commitments, drift } = &mut causes;
        [empty_nodes, packing, other_types, spot, commitments, drift]
            .into_iter()
            .for_each(|amount| *amount = tidy(*amount));
        causes
    }

    /// Those that count for anything.
    pub fn named(&self) -> impl Iterator<Item = (&'static str, f64)> {
        let Self { empty_nodes, packing, other_types, spot, commitments, drift } = *self;
        let all = [
            ("Empty nodes", empty_nodes),
            ("Packing", packing),
            ("Other types", other_types),
            ("Spot", spot),
            ("Commitments", commitments),
            ("Drifted nodes", drift),
        ];
        all.into_iter().filter(|(_, amount)| *amount != 0.0)
    }
}

fn on_demand_prices(decider: Decider<'_>) -> HashMap<Name, f64> {
    let mut prices = HashMap::new();
    for pool in decider.state.pools.all().iter().filter_map(|pool| decider.capacity().pool(pool).ok()) {
        for known in &*pool.instance_types {
            let on_demand =
                known.offerings.iter().filter(|each| each.capacity_type() == keys::ON_DEMAND && each.has_price());
            prices.extend(on_demand.map(|each| each.price).min().map(|price| (known.name.clone(), price.as_f64())));
        }
    }
    prices
}
