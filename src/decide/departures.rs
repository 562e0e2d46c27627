//! Lets a job's pod wait for the room that other jobs are about to leave, since a new node would come later.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

use itertools::Itertools;
use jiff::Timestamp;
use parking_lot::Mutex;

use super::churn::Churn;
use super::decider::Decider;
use super::snapshot::ClusterView;
use super::startup;
use crate::api::builtin::PodRecord;
use crate::fit::rules::resources;
use crate::fit::{Applicant, Cluster, HostId, Profile, Rulebook, Volumes};
use crate::model::{Name, NodeStage, ObjectKey, PendingPod, PreferencePolicy, Resources, after};

/// The room that the jobs of one pool are likely to leave within `patience`.
struct Prospect {
    pool: Name,
    patience: Duration,
    room: Resources,
    /// What the pods request that are waiting for it.
    promised: Resources,
    nodes: Vec<HostId>,
}

impl Prospect {
    fn covers(&self, cluster: &Cluster<'_>, pod: Applicant<'_>) -> bool {
        let lacks_only_room = |id: &HostId| {
            resources::check(pod.requests, &Resources::default(), &cluster.host(*id).node.allocatable).is_ok()
                && cluster.check_any_size(pod, *id).is_ok()
        };
        // A few nodes that suit the pod get too little of what the whole pool leaves.
        let half = self.nodes.len().div_ceil(2);
        resources::check(pod.requests, &self.promised, &self.room).is_ok()
            && self.nodes.iter().filter(|id| lacks_only_room(id)).take(half).count() == half
    }
}

/// Whether the pod is of the sort that waits for room.
pub(super) fn may_wait(pending: &PendingPod, record: &PodRecord) -> bool {
    let is_undecided = pending.may_buy && pending.planned_for.is_none() && record.is_waiting();
    is_undecided && record.is_job() && pending.gang.is_none() && pending.pod.rules.devices.is_empty()
}

impl Decider<'_> {
    /// Nothing is bought for these pods yet. The view notes until when.
    pub(super) fn await_departures(self, churn: &Mutex<Churn>, view: &mut ClusterView) {
        if !view.pods.values().any(|pod| pod.is_job()) {
            return;
        }
        let prospects = self.prospects(churn, view);
        if prospects.is_empty() {
            return;
        }
        view.awaiting_room = self.awaiting_room(churn, view, prospects);
        for pending in &mut view.snapshot.pending {
            pending.may_buy &= !view.awaiting_room.contains_key(&pending.pod.key);
        }
    }

    fn prospects(self, churn: &Mutex<Churn>, view: &ClusterView) -> Vec<Prospect> {
        let of_pool = |pool: &str| {
            let claims = self.state.claims_in(pool);
            let patience =
                self.policies.max_wait_for_room.min(startup::usual_time(claims.iter().map(|claim| &**claim)));
            let room = churn.lock().room_from_jobs(pool, patience, self.now)?;
            let nodes = claims.iter().filter_map(|claim| view.claims.get(claim.name()).copied());
            let nodes =
                nodes.filter(|at| view.snapshot.nodes[*at].stage == NodeStage::Running).map(HostId).collect_vec();
            (!nodes.is_empty()).then(|| Prospect {
                pool: pool.into(),
                patience,
                room,
                promised: Resources::default(),
                nodes,
            })
        };
        self.state.pools.all().iter().filter_map(|pool| of_pool(pool.name())).collect()
    }

    /// The scheduler gives room to the pod of the highest priority, and then to the oldest.
    fn awaiting_room(
        self,
        churn: &Mutex<Churn>,
        view: &ClusterView,
        mut prospects: Vec<Prospect>,
    ) -> HashMap<ObjectKey, Timestamp> {
        let snapshot = &view.snapshot;
        let jobs = (snapshot.pending.iter())
            .filter_map(|pending| Some((pending, view.pods.get(&pending.pod.key)?)))
            .filter(|(pending, record)| may_wait(pending, record))
            .map(|(pending, record)| (&pending.pod, record))
            .sorted_by_key(|(pod, record)| (Reverse(pod.priority), record.created, &pod.key));
        let rulebook = Rulebook::new(snapshot);
        let cluster = Cluster::new(snapshot, &rulebook);
        let awaiting = jobs.filter_map(|(pod, record)| {
            let volumes = Volumes::of(pod, &snapshot.storage).ok()?;
            let profile = Profile::new(pod, &rulebook, PreferencePolicy::Ignore);
            let applicant =
                Applicant { profile: &profile, requests: &pod.requests, volumes: &volumes, potential_locations: &[] };
            let until = |prospect: &Prospect| after(record.created, prospect.patience);
            // A new node starts many jobs at once, which must not pass for a rising load and end the wait of the others.
            let is_level = |prospect: &Prospect| churn.lock().were_jobs_level(&prospect.pool, record.created);
            let prospect = prospects
                .iter_mut()
                .find(|each| self.now < until(each) && is_level(each) && each.covers(&cluster, applicant))?;
            prospect.promised.add(&pod.requests);
            Some((pod.key.clone(), until(prospect)))
        });
        awaiting.collect()
    }
}
