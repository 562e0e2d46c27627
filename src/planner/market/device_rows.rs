//! Devices as linear amounts, which the packer can count.
//!
//! Whatever can be allocated also fits these rows, but not the other way round. So they give true lower bounds, and
//! `fit` has the last word on each node.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use crate::fit::{Holdings, PoolId};
use crate::model::{
    Amounts, DeviceClaim, DeviceNeed, DevicePool, DeviceRequest, Name, NodeDevices, PooledDevice, Snapshot,
};
use crate::planner::packing::regions;

/// The steps in which one device is counted.
const WHOLE: i64 = 10_000;
/// Each row slows the packer down. Those that are left out only make it guess worse.
const MOST_ROWS: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Measure {
    Devices,
    /// No two shares of over a half fit on one device, whatever their sum.
    LargeShares,
    Capacity(Name),
    Counter(Name),
}

/// An amount of the devices that any of some asks can use.
#[derive(Debug)]
struct Row {
    measure: Measure,
    /// By ask, the least that it takes. `None` for one that can also use other devices.
    needs: Vec<Option<i64>>,
}

#[derive(Debug, Default)]
pub struct DeviceRows {
    /// The distinct requests of the pending pods, each with its alternatives.
    asks: IndexSet<Vec<DeviceRequest>, FxBuildHasher>,
    rows: Vec<Row>,
}

/// A shared claim takes devices for only one of its pods, and an extended resource has a row of its own.
fn asks_of(claims: &[DeviceClaim]) -> impl Iterator<Item = &Vec<DeviceRequest>> {
    let own = claims.iter().filter_map(|claim| if let DeviceNeed::Own(spec) = &claim.need { Some(spec) } else { None });
    own.flat_map(|spec| &spec.requests).filter(|ask| ask.iter().all(|request| !request.is_admin))
}

/// What the request would take of the device, if it can use it.
fn amounts(request: &DeviceRequest, entry: &PooledDevice) -> Option<Amounts> {
    request.first_unmet(&entry.device).map_or_else(|| entry.device.amounts_for(&request.capacity), |_| None)
}

fn serves(entry: &PooledDevice, ask: &[DeviceRequest]) -> bool {
    ask.iter().any(|request| amounts(request, entry).is_some())
}

impl Measure {
    /// `share` is `None` for the whole device.
    fn of(&self, pool: &DevicePool, entry: &PooledDevice, share: Option<&Amounts>) -> i64 {
        let capacity = &entry.device.capacity;
        let fraction = |share: &Amounts| {
            let fractions = share.iter().zip(capacity.values()).map(|(own, all)| own.as_f64() / all.value.as_f64());
            fractions.reduce(f64::min).unwrap_or(0.0).min(1.0)
        };
        let steps = match self {
            Self::Devices => return (share.map_or(1.0, fraction) * WHOLE as f64) as i64,
            Self::LargeShares => return (share.map_or(1.0, fraction) > 0.5).into(),
            Self::Capacity(name) => (capacity.iter().enumerate().find(|(_, (own, _))| *own == name))
                .map_or(0, |(at, (_, all))| share.map_or(all.value, |share| share[at]).milli()),
            Self::Counter(_) if share.is_some() => 0,
            Self::Counter(name) => {
                entry.draws.iter().filter(|(at, _)| pool.counters[*at].name == *name).map(|(_, own)| own.milli()).sum()
            }
        };
        steps.min(1 << 52) as i64
    }

    fn least_for(&self, request: &DeviceRequest, pool: &DevicePool) -> Option<i64> {
        let usable = pool.devices.iter().filter_map(|entry| Some((entry, amounts(request, entry)?)));
        let each = usable
            .map(|(entry, share)| self.of(pool, entry, entry.device.is_shareable.then_some(&share)))
            .collect_vec();
        Some(each.iter().min()?.saturating_mul(request.count.map_or(each.len() as i64, i64::from)))
    }

    /// Those that say more than the number of these devices does.
    fn further<'d>(devices: impl Iterator<Item = &'d PooledDevice> + Clone) -> Vec<Self> {
        let shareable = devices.clone().map(|entry| &entry.device).filter(|device| device.is_shareable);
        let capacities = shareable.clone().flat_map(|device| &device.capacity);
        let are_alike = capacities.clone().map(|(name, capacity)| (name, capacity.value)).all_equal();
        let by_capacity =
            if are_alike { Vec::new() } else { capacities.map(|(name, _)| Self::Capacity(name.clone())).collect() };
        let by_counter = devices.flat_map(|entry| &entry.device.counters).map(|own| Self::Counter(own.name.clone()));
        shareable.take(1).map(|_| Self::LargeShares).chain(by_capacity).chain(by_counter).unique().collect()
    }
}

impl DeviceRows {
    pub fn new(snapshot: &Snapshot) -> Self {
        let rules = snapshot.pending.iter().map(|pending| &pending.pod.rules).filter(|rules| !rules.devices.is_empty());
        let asks = rules.unique_by(|rules| Arc::as_ptr(rules)).flat_map(|rules| asks_of(&rules.devices)).unique();
        let shared = || snapshot.devices.pools.iter().flat_map(|pool| &pool.devices);
        let asks: IndexSet<_, _> = asks.filter(|ask| !shared().any(|entry| serves(entry, ask))).cloned().collect();
        if asks.is_empty() {
            return Self::default();
        }
        let types = snapshot.pools.iter().flat_map(|pool| &*pool.instance_types);
        let pools = types.flat_map(|known| &known.devices.pools).unique_by(|pool| Arc::as_ptr(pool)).collect_vec();
        let devices = pools.iter().flat_map(|pool| &pool.devices).collect_vec();
        let usable = asks.iter().map(|ask: &Vec<_>| {
            let mut usable = FixedBitSet::with_capacity(devices.len());
            usable.extend(devices.iter().positions(|entry| serves(entry, ask)));
            usable
        });
        let usable = usable.collect_vec();
        let distinct = || usable.iter().filter(|set| !set.is_clear()).unique();

        let row = |set: &FixedBitSet, measure: Measure| {
            let least = |ask: &Vec<DeviceRequest>| {
                ask.iter()
                    .cartesian_product(&pools)
                    .filter_map(|(request, pool)| measure.least_for(request, pool))
                    .min()
            };
            let needs = asks.iter().zip(&usable).map(|(ask, own)| own.is_subset(set).then(|| least(ask)).flatten());
            Row { needs: needs.collect(), measure }
        };
        let unions = regions(distinct());
        let is_new = |set: &&FixedBitSet| !unions.iter().any(|union| union.is_subset(set) && set.is_subset(union));
        let further = unions.iter().flat_map(|set| {
            Measure::further(set.ones().map(|at| devices[at]).collect_vec().into_iter())
                .into_iter()
                .map(move |each| (set, each))
        });
        let all = (unions.iter().map(|set| (set, Measure::Devices)))
            .chain(further)
            .chain(distinct().filter(is_new).map(|set| (set, Measure::Devices)));
        let rows =
            all.map(|(set, measure)| row(set, measure)).filter(|row| row.needs.iter().any(|need| *need > Some(0)));
        Self { rows: rows.take(MOST_ROWS).collect(), asks }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn need(&self, claims: &[DeviceClaim]) -> impl Iterator<Item = i64> {
        let asks = asks_of(claims).filter_map(|ask| self.asks.get_index_of(ask)).collect_vec();
        self.rows.iter().map(move |row| asks.iter().filter_map(|ask| row.needs[*ask]).fold(0, i64::saturating_add))
    }

    /// What is left of these devices beside the holdings.
    pub fn room(&self, devices: &NodeDevices, holdings: &Holdings) -> impl Iterator<Item = i64> {
        let of_pool = move |Row { measure, needs }: &Row, (index, pool): (usize, &Arc<DevicePool>)| {
            let counts = |entry: &PooledDevice| {
                self.asks.iter().zip(needs).any(|(ask, need)| need.is_some() && serves(entry, ask))
            };
            let counted = pool.devices.iter().filter(|entry| counts(entry));
            let all = match measure {
                Measure::Counter(name) if counted.clone().next().is_some() => {
                    let own = pool.counters.iter().filter(|counter| counter.name == *name);
                    own.map(|counter| counter.amount.milli().min(1 << 52) as i64).fold(0, i64::saturating_add)
                }
                _ => counted.map(|entry| measure.of(pool, entry, None)).fold(0, i64::saturating_add),
            };
            let held = holdings
                .grants()
                .filter(|grant| grant.pool == PoolId::Local(index) && counts(&pool.devices[grant.device]));
            held.map(|grant| measure.of(pool, &pool.devices[grant.device], grant.share.as_ref()))
                .fold(all, i64::saturating_sub)
                .max(0)
        };
        self.rows.iter().map(move |row| {
            devices.pools.iter().enumerate().map(|pool| of_pool(row, pool)).fold(0, i64::saturating_add)
        })
    }
}
