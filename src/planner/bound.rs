//! A price that no plan for the same pods can beat.
//!
//! Split each machine's price among its resources in any way. A pod then costs at least its share of the machine where
//! that share is smallest, and no machine can be charged more than its price by the pods that fit on it. So the sum of
//! those shares is a bound for every split. A small linear program finds a good one.

use itertools::Itertools;

use super::batch::{Batch, Group};
use super::market::{Market, SiteSet};
use super::packing::{regions, resource_prices};
use super::vector::Vector;
use crate::model::Price;

struct Machine<'m> {
    site: usize,
    room: &'m Vector,
    price: f64,
}

/// `counts` has, for each group, how many of its pods need a new node.
pub fn of(batch: &Batch<'_>, market: &Market<'_>, counts: &[u32]) -> Price {
    let demand = batch.groups.iter().zip(counts).filter(|(_, count)| **count > 0).collect_vec();
    let regions = regions(demand.iter().map(|(group, _)| &group.sites).unique());
    let in_region = |region: &SiteSet| {
        let sizes = region.ones().flat_map(|site| market.sites[site].frontier().map(move |size| (site, size)));
        let machines = sizes.map(|(site, size)| Machine {
            site,
            room: &size.bin.room,
            price: market.offering(site, size.choice).price.as_f64(),
        });
        let groups =
            demand.iter().filter(|(group, _)| !group.sites.is_disjoint(region)).map(|(group, count)| (*group, **count));
        shares(&groups.collect_vec(), &machines.collect_vec(), market.dimensions.len())
    };
    // The margin keeps rounding from lifting the bound over a plan that meets it.
    Price::per_hour((regions.iter().map(in_region).sum::<f64>() * (1.0 - 1e-9)).min(1e6)).unwrap_or_default()
}

fn shares(groups: &[(&Group, u32)], machines: &[Machine<'_>], dimensions: usize) -> f64 {
    let mut total = Vector::zeros(dimensions);
    groups.iter().for_each(|(group, count)| total.add(&group.need, *count));
    // Room beyond what all pods together need is worth nothing.
    let useful = |machine: &Machine<'_>| {
        let mut room = machine.room.clone();
        room.combine(&total, i64::min);
        (room, machine.price)
    };
    let rooms = machines.iter().map(useful).collect_vec();
    let prices = resource_prices(&total, &rooms);
    let worth =
        |amounts: &Vector| amounts.0.iter().zip(&prices).map(|(amount, price)| *amount as f64 * price).sum::<f64>();
    let markups = rooms.iter().map(|(room, price)| price / worth(room).max(f64::MIN_POSITIVE));
    let by_markup = machines.iter().zip(markups).sorted_by(|a, b| a.1.total_cmp(&b.1)).collect_vec();
    let by_price = machines.iter().sorted_by(|a, b| a.price.total_cmp(&b.price)).collect_vec();

    let (mut sum, mut dearest_alone) = (0.0, 0.0_f64);
    for (group, count) in groups {
        let holds = |machine: &Machine<'_>| group.sites.contains(machine.site) && machine.room.holds(&group.need);
        let markup = by_markup.iter().find(|(machine, _)| holds(machine)).map_or(0.0, |(_, markup)| *markup);
        sum += f64::from(*count) * (worth(&group.need) * markup);
        dearest_alone =
            dearest_alone.max(by_price.iter().find(|machine| holds(machine)).map_or(0.0, |machine| machine.price));
    }
    sum.max(dearest_alone)
}
