//! Whether a consolidation saves enough, and what its replacements may cost at most.

use std::sync::Arc;

use itertools::Itertools;

use super::decision::Keep;
use super::search_state::Search;
use crate::model::{Charge, Ledger, Pool, Price, keys};
use crate::planner::Launch;
use crate::planner::market::meets_min_values;

/// With fewer types to choose from, a lone spot node would be chased toward the type that is interrupted most.
const SPOT_TYPES: usize = 15;
/// Prices are sums of floats, so equal fleets can differ by this much.
const NOTHING: f64 = 1e-7;

impl Search<'_> {
    pub(super) fn charge(&self, candidate: usize) -> Option<&Arc<Charge>> {
        self.cluster.node(self.host_of(candidate)).charge.as_ref()
    }

    /// What a node counts for each hour, commitments aside. An unknown price is no saving.
    pub(super) fn cost(&self, index: usize) -> f64 {
        let candidate = &self.fleet.candidates[index];
        let charged = self.charge(index).and_then(|charge| Price::per_hour(charge.cost(0.0)));
        let node_cost = self.fleet.terms[candidate.terms].node_cost;
        candidate.price.map_or(0.0, |price| (charged.unwrap_or(price) + node_cost).as_f64())
    }

    pub(super) fn ledger_after<'l>(
        &self,
        before: &Ledger,
        sources: &[usize],
        launches: impl IntoIterator<Item = &'l Launch>,
    ) -> Ledger {
        let mut after = before.clone();
        sources.iter().filter_map(|source| self.charge(*source)).for_each(|charge| after.remove(charge));
        launches.into_iter().for_each(|launch| after.add(&launch.offering.charge()));
        after
    }

    fn required_saving(&self, candidate: usize) -> f64 {
        let candidate = &self.fleet.candidates[candidate];
        self.fleet.terms[candidate.terms].required_saving(candidate)
    }

    /// What keeping a node costs, given that it spares its pods an eviction.
    pub(super) fn net_cost(&self, candidate: usize) -> f64 {
        self.cost(candidate) - self.sunk_costs[candidate] - self.required_saving(candidate)
    }

    pub(super) fn value_of(&self, candidate: usize) -> f64 {
        self.values.of_pods(&self.cluster, self.pods_of(candidate))
    }

    /// The most that ideal new nodes for the candidate's pods could gain.
    pub(super) fn waste(&self, candidate: usize) -> f64 {
        self.net_cost(candidate) - self.value_of(candidate)
    }

    /// Puts first the candidates that waste most for their disruption cost.
    pub(super) fn sort_by_gain(&self, candidates: &mut [usize]) {
        let gain = |candidate: &usize| self.waste(*candidate) / self.fleet.candidates[*candidate].disruption_cost;
        candidates.sort_by(|a, b| gain(b).total_cmp(&gain(a)));
    }

    pub(super) fn is_spot(&self, candidate: usize) -> bool {
        self.cluster.node(self.host_of(candidate)).labels.get(keys::CAPACITY_TYPE) == Some(keys::SPOT)
    }

    fn pool_of(&self, launch: &Launch) -> Option<&Pool> {
        self.pools.iter().find(|pool| pool.name == launch.pool)
    }

    /// The least saving with which every pool's share of it, by price, covers the saving that the pool requires.
    pub(super) fn required_saving_of_move(&self, sources: &[usize]) -> f64 {
        let cost = |sources: &[usize]| sources.iter().map(|source| self.cost(*source)).sum::<f64>();
        let by_pool = sources.iter().copied().into_group_map_by(|source| self.fleet.candidates[*source].terms);
        let required = by_pool.values().map(|own| {
            own.iter().map(|source| self.required_saving(*source)).sum::<f64>() * cost(sources) / cost(own).max(NOTHING)
        });
        required.fold(NOTHING, f64::max)
    }

    /// Approves a consolidation, gives each launch its ceiling, and enters the move in `ledger`.
    pub(super) fn judge(&self, ledger: &mut Ledger, sources: &[usize], launches: Vec<&mut Launch>) -> Result<(), Keep> {
        if self.fleet.buys_one_at_most && launches.len() > 1 {
            return Err(Keep::NoCheaper);
        }
        let after = self.ledger_after(ledger, sources, launches.iter().map(|launch| &**launch));
        let newly_covered = after.settle().covered - ledger.settle().covered;
        let cost =
            |launch: &Launch| launch.offering.cost() + self.pool_of(launch).map(|p| p.node_cost).unwrap_or_default();
        let bought: f64 = launches.iter().map(|launch| cost(launch).as_f64()).sum();
        let saving = sources.iter().map(|source| self.cost(*source)).sum::<f64>() - bought + newly_covered;
        let overlaps = sources.iter().map(|source| self.fleet.terms[self.fleet.candidates[*source].terms].overlap);
        let required_saving = self.required_saving_of_move(sources) + bought * overlaps.fold(0.0, f64::max);
        if saving < NOTHING {
            return Err(Keep::NoCheaper);
        }
        if saving < required_saving {
            return Err(Keep::NotWorthIt { saving, required_saving });
        }
        let spare =
            Price::per_hour(((saving - required_saving) / launches.len().max(1) as f64).min(1e6)).unwrap_or_default();
        let is_from_spot = sources.iter().all(|source| self.is_spot(*source));
        for launch in launches {
            launch.ceiling = Some(launch.offering.price + spare);
            if is_from_spot && launch.offering.capacity_type() == keys::SPOT {
                self.check_spot(sources, launch)?;
            }
            self.check_min_values(launch)?;
        }
        *ledger = after;
        Ok(())
    }

    fn check_spot(&self, sources: &[usize], launch: &mut Launch) -> Result<(), Keep> {
        if !self.fleet.spot_to_spot {
            return Err(Keep::SpotGate);
        }
        if sources.len() == 1 && !launch.is_pinned {
            let prices = launch.priced_types().map(|(_, price)| price).collect_vec();
            let last =
                prices.get(SPOT_TYPES - 1).ok_or(Keep::SpotVariety { found: prices.len(), needed: SPOT_TYPES })?;
            let wide = launch.ceiling.replace(launch.offering.price.max(*last));
            if self.check_min_values(launch).is_err() {
                launch.ceiling = wide;
            }
        }
        Ok(())
    }

    fn check_min_values(&self, launch: &Launch) -> Result<(), Keep> {
        let (Some(pool), false) = (self.pool_of(launch), launch.min_values_relaxed || launch.is_pinned) else {
            return Ok(());
        };
        let is_affordable = |name| launch.instance_types().contains(name);
        let unmet = pool.min_values.iter().find(|rule| {
            let types = pool.instance_types.iter().filter(|known| is_affordable(&known.name));
            !meets_min_values(rule, pool, types)
        });
        unmet.map_or(Ok(()), |rule| Err(Keep::MinValues(rule.key.clone())))
    }
}
