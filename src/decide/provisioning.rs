//! Which nodes to buy for the pending pods.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;

use super::assignments::{Assignment, PodAssignments};
use super::churn::Churn;
use super::decider::Decider;
use super::on_demand_share::OnDemandReplicas;
use super::snapshot::{ClusterView, Demand};
use super::vetting::Vetted;
use crate::model::{Name, NodeStage, ObjectKey, Snapshot};
use crate::planner::{Plan, Target};
use crate::policy::Consent;

#[derive(Clone, Copy)]
pub enum Buying<'c> {
    /// For the pods that will go on waiting, as far as the recent past tells.
    Allowed(&'c Mutex<Churn>),
    Forbidden,
}

pub struct Purchase {
    pub plan: Plan,
    /// The policy's consent to each launch.
    pub consents: Vec<Consent>,
}

impl Decider<'_> {
    /// Plans with each pool's on-demand share. A replica for which only spot can be had takes that.
    pub fn purchase(self, view: &mut ClusterView) -> Purchase {
        let (mut replicas, plain) = (OnDemandReplicas::of(view), view.snapshot.pending.clone());
        view.snapshot.pending.iter_mut().for_each(|pending| pending.pod = replicas.mark(pending.pod.clone()));
        let purchase = self.plan(&mut view.snapshot);
        let marked = purchase.plan.unschedulable.iter().filter(|left| !left.pod.rules.on_demand_in.is_empty());
        let left: HashSet<&ObjectKey> = marked.map(|left| &left.pod.key).collect();
        if left.is_empty() {
            return purchase;
        }
        for (pending, plain) in
            view.snapshot.pending.iter_mut().zip(plain).filter(|(_, plain)| left.contains(&plain.pod.key))
        {
            *pending = plain;
        }
        self.plan(&mut view.snapshot)
    }

    /// The snapshot's pools learn what the policy denies.
    pub fn plan(self, snapshot: &mut Snapshot) -> Purchase {
        loop {
            let mut plan = if snapshot.pending.is_empty() { Plan::default() } else { crate::planner::plan(snapshot) };
            if let Vetted::Allowed(consents) = self.vet(plan.launches.iter_mut().collect(), snapshot) {
                return Purchase { plan, consents };
            }
        }
    }

    /// Plans for the pods that the scheduler has refused, and assigns those that need no new node.
    pub fn provision(self, assignments: &Mutex<PodAssignments>, buying: Buying<'_>) -> (ClusterView, Plan) {
        let mut view = self.view_with(assignments, Demand::Refused);
        assignments.lock().advise(&mut view.snapshot, &view.claims, self.now);
        match buying {
            Buying::Allowed(churn) => {
                self.let_rollouts_pass(churn, &mut view);
                self.await_departures(churn, &mut view);
                self.expect_later_pods(churn, &mut view);
            }
            Buying::Forbidden => view.snapshot.pools.clear(),
        }
        let plan = self.purchase(&mut view).plan;
        let left: HashSet<&ObjectKey> = plan.unschedulable.iter().map(|left| &left.pod.key).collect();
        view.awaiting_room.retain(|pod, _| left.contains(pod));
        let (nodes, mut assignments) = (&view.snapshot.nodes, assignments.lock());
        let claims: HashMap<&Name, (&Name, NodeStage)> =
            view.claims.iter().map(|(claim, at)| (&nodes[*at].name, (claim, nodes[*at].stage))).collect();
        for placement in &plan.placements {
            let Target::Existing(node) = &placement.target else { continue };
            let assignment = match claims.get(node) {
                Some((claim, NodeStage::Launching)) => Assignment::Launching(Name::clone(claim)),
                other => Assignment::Running(other.map(|(claim, _)| Name::clone(claim))),
            };
            assignments.assign(&placement.pod.key, assignment, self.now);
        }
        (view, plan)
    }
}
