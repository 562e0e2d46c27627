//! A snapshot, with the records that it was made from.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::buffers::{self, Buffer};
use super::demand::{self, Demand, Excuse};
use super::requests::{self, Request};
use super::successors::Successors;
use super::{allocations, charges, daemons, devices, gangs, nodes, storage, storage_capacity, zone_labels};
use crate::api::Invalid;
use crate::api::builtin::PodRecord;
use crate::capacity::PoolProblem;
use crate::decide::assignments::PodAssignments;
use crate::decide::decider::Decider;
use crate::model::{Name, ObjectKey, SharedDevices, Snapshot};

pub struct ClusterView {
    pub snapshot: Snapshot,
    /// The record behind each of the snapshot's pending pods that is real.
    pub pods: HashMap<ObjectKey, Arc<PodRecord>>,
    /// For each claim that is capacity, the index of its node in the snapshot.
    pub claims: FxHashMap<Name, usize>,
    /// For each of the snapshot's nodes, the records of the pods that are bound to it.
    pub residents: Vec<Vec<Arc<PodRecord>>>,
    /// Pods that wait for a node and are not planned for.
    pub excused: Vec<(Arc<PodRecord>, Excuse)>,
    /// Pending pods for which nothing is bought until this time, since others are likely to leave room for them.
    pub awaiting_room: HashMap<ObjectKey, Timestamp>,
    pub unusable_pools: Vec<(Name, PoolProblem)>,
    pub broken_daemon_sets: Vec<(ObjectKey, Invalid)>,
    pub buffers: Vec<Buffer>,
    pub requests: Vec<Request>,
}

impl Decider<'_> {
    /// The cluster as an operator sees it that has just started.
    pub fn view(self) -> ClusterView {
        self.view_with(&Mutex::new(PodAssignments::recover(&self.state.claims.all())), Demand::Waiting)
    }

    /// The assignments are locked only for a moment, since the watch on pods waits for them.
    pub fn view_with(self, assignments: &Mutex<PodAssignments>, demand: Demand) -> ClusterView {
        let Self { state, policies, now, .. } = self;
        // One reading of all pods, so that a pod that is being bound counts exactly once.
        let pods = state.pods.all();
        let mut storage = storage::of(state);
        storage_capacity::add(state, &mut storage);
        let nodes::Fleet { mut nodes, claims, shared_devices } = nodes::fleet(self, &storage);
        let mut successors = Successors::new(self);
        let sorted = demand::sort_pods(self, &mut successors.claims, pods, &mut nodes, demand);
        let mut pending: Vec<_> =
            sorted.pending.iter().map(|record| demand::pending(record, &mut successors)).collect();
        gangs::add(state, &sorted.pending, &mut pending);
        let resolver = &mut successors.claims;
        let (buffers, requests) = (buffers::all(self, resolver), requests::all(self, resolver));
        pending.extend(requests.iter().flat_map(|request| &request.pods).flatten().cloned());
        pending.extend(
            buffers.iter().flat_map(|buffer| &buffer.spare).flat_map(|spare| &spare.pods).cloned().map(Into::into),
        );
        let (daemons, broken_daemon_sets) = daemons::records(state);

        let (mut pools, mut unusable_pools) = (Vec::new(), Vec::new());
        for pool in state.pools.all() {
            match self.capacity().growable_pool(&pool) {
                Ok(usable) => pools.push(usable),
                Err(problem) => unusable_pools.push((pool.name().into(), problem)),
            }
        }
        let namespaces = state.namespaces.all_keyed().into_iter();
        let mut snapshot = Snapshot {
            pools,
            nodes,
            pending,
            daemons: daemons.iter().map(|daemon| resolver.waiting(daemon)).collect(),
            devices: SharedDevices { pools: shared_devices, allocations: Vec::new() },
            namespaces: namespaces.map(|(key, namespace)| (key.name, namespace.labels.clone())).collect(),
            storage,
            preference_policy: policies.preferences,
            min_values_policy: policies.min_values,
            ledger: Default::default(),
            is_trial: false,
        };
        if policies.devices {
            allocations::add(state, resolver, &sorted.residents, &mut snapshot);
            devices::complete(state, resolver, &mut snapshot);
        }
        charges::add(self.capacity(), &mut snapshot, &claims);
        zone_labels::add(state, &mut snapshot, now);
        let pods = sorted.pending.into_iter().map(|record| (record.key().clone(), record)).collect();
        assignments.lock().recall(&mut snapshot, &claims, now);
        ClusterView {
            snapshot,
            pods,
            claims,
            residents: sorted.residents,
            excused: sorted.excused,
            awaiting_room: HashMap::new(),
            unusable_pools,
            broken_daemon_sets,
            buffers,
            requests,
        }
    }
}

impl ClusterView {
    /// Why no node is bought for a pod: the planner's obstacle, and then the pools that it could not use.
    pub fn reason(&self, obstacle: &crate::planner::Obstacle) -> String {
        let is_about_pools = matches!(obstacle, crate::planner::Obstacle::Pools(_));
        let unusable = if is_about_pools { &self.unusable_pools[..] } else { &[] };
        unusable
            .iter()
            .fold(obstacle.to_string(), |reason, (pool, problem)| format!("{reason}; NodePool {pool}: {problem}"))
    }
}
