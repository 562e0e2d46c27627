//! Turns the state into the snapshot that the planner works on. The operator and `joiner plan` share it.

mod daemons;
mod demand;
mod nodes;
mod storage;

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;

pub use self::daemons::{admission, daemons};
pub use self::demand::{Demand, Excuse};
use super::Gates;
use crate::api::Invalid;
use crate::api::builtin::PodRecord;
use crate::controllers::inventory::Inventory;
use crate::controllers::support::readiness::{self, PoolProblem};
use crate::model::{MinValuesPolicy, Name, ObjectKey, PreferencePolicy, Snapshot};
use crate::state::State;

#[derive(Clone, Copy, Debug, Default)]
pub struct Policies {
    pub gates: Gates,
    /// What a consolidation must save for each pod that it evicts, as a share of what an average pod of the pool costs.
    pub consolidation_threshold: f64,
    pub preferences: PreferencePolicy,
    pub min_values: MinValuesPolicy,
}

pub struct Survey {
    pub snapshot: Snapshot,
    /// The record behind each of the snapshot's pending pods.
    pub pods: HashMap<ObjectKey, Arc<PodRecord>>,
    /// For each claim that is capacity, the index of its node in the snapshot.
    pub claims: HashMap<Name, usize>,
    /// For each of the snapshot's nodes, the records of the pods that are bound to it.
    pub residents: Vec<Vec<Arc<PodRecord>>>,
    /// Pods that wait for a node and are not planned for.
    pub excused: Vec<(Arc<PodRecord>, Excuse)>,
    pub unusable_pools: Vec<(Name, PoolProblem)>,
    pub broken_daemon_sets: Vec<(ObjectKey, Invalid)>,
}

impl Survey {
    pub fn take(state: &State, inventory: &Inventory, policies: Policies, demand: Demand, now: Timestamp) -> Self {
        // One reading of all pods, so that a pod that is being bound counts exactly once.
        let pods = state.pods.all();
        let storage = storage::of(state);
        let nodes::Fleet { mut nodes, claims } = nodes::fleet(state, inventory, &storage, now);
        let sorted = demand::sort_pods(state, pods, &mut nodes, demand, now);
        let (daemons, broken_daemon_sets) = daemons(state);

        let (mut pools, mut unusable_pools) = (Vec::new(), Vec::new());
        for pool in state.pools.all() {
            match readiness::growable_pool(state, inventory, &pool) {
                Ok(usable) => pools.push(usable),
                Err(problem) => unusable_pools.push((pool.name().into(), problem)),
            }
        }
        let namespaces = state.namespaces.all_keyed().into_iter();
        let snapshot = Snapshot {
            pools,
            nodes,
            pending: sorted.pending.iter().map(|record| demand::pending(record)).collect(),
            daemons,
            namespaces: namespaces.map(|(key, namespace)| (key.name, namespace.labels.clone())).collect(),
            storage,
            preference_policy: policies.preferences,
            min_values_policy: policies.min_values,
        };
        let pods = sorted.pending.into_iter().map(|record| (record.key().clone(), record)).collect();
        Self {
            snapshot,
            pods,
            claims,
            residents: sorted.residents,
            excused: sorted.excused,
            unusable_pools,
            broken_daemon_sets,
        }
    }

    /// Why no node is bought for a pod: the planner's obstacle, and then the pools that it could not use.
    pub fn reason(&self, obstacle: &crate::planner::Obstacle) -> String {
        let is_about_pools = matches!(obstacle, crate::planner::Obstacle::Pools(_));
        let unusable = self.unusable_pools.iter().filter(|_| is_about_pools);
        unusable.fold(obstacle.to_string(), |reason, (pool, problem)| format!("{reason}; NodePool {pool}: {problem}"))
    }
}
