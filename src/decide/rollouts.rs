//! Lets the surge of a rollout wait for the room that its old pods are about to leave.

use std::collections::HashMap;
use std::time::Duration;

use itertools::Itertools;
use parking_lot::Mutex;

use super::churn::Churn;
use super::decider::Decider;
use super::snapshot::ClusterView;
use crate::api::builtin::PodRecord;
use crate::model::{Name, after};
use crate::state::Field;

/// A pod of a rollout waits at most this long for the room of an old one.
const SURGE_PATIENCE: Duration = Duration::from_mins(2);
/// The time that a rollout's controllers take to follow the removal of an old pod.
const NEXT_STEP: Duration = Duration::from_secs(3);

impl Decider<'_> {
    /// Nothing is bought for the surge of a rollout that is getting on without it.
    pub(super) fn let_rollouts_pass(self, churn: &Mutex<Churn>, view: &mut ClusterView) {
        let mut surges: HashMap<&Name, usize> = HashMap::new();
        let refused = view.snapshot.pending.iter().filter_map(|pending| view.pods.get(&pending.pod.key));
        let refused = refused.filter(|pod| pod.is_waiting()).counts_by(|pod| &pod.owner_path);
        for pending in view.snapshot.pending.iter_mut().rev().filter(|pending| pending.may_buy) {
            let Some(pod) = view.pods.get(&pending.pod.key).filter(|pod| pod.is_waiting()) else { continue };
            let surge = || self.passing_surge(churn, pod, refused.get(&pod.owner_path).copied().unwrap_or(0));
            let left = surges.entry(&pod.owner_path).or_insert_with(surge);
            if *left > 0 && self.now < after(pod.created, SURGE_PATIENCE) {
                (*left, pending.may_buy) = (*left - 1, false);
            }
        }
    }

    /// A rollout gets on if a new pod is starting or gets a node, since an old one goes when that is Ready.
    fn passing_surge(self, churn: &Mutex<Churn>, pod: &PodRecord, refused: usize) -> usize {
        let Some(deployment) = pod.deployment().and_then(|key| self.state.deployments.get(&key)) else { return 0 };
        let is_rolling = |pause| churn.lock().is_rolling(self.state, pod, pause, self.now);
        let (surge, _) = deployment.rollout_bounds();
        let is_one_coming = || {
            let replicas = self.state.pods.by(&Field::Owner(pod.owner_path.clone()));
            refused > surge || replicas.iter().any(|pod| pod.is_movable() && !pod.is_ready)
        };
        if is_rolling(NEXT_STEP) || (is_rolling(SURGE_PATIENCE) && is_one_coming()) { surge } else { 0 }
    }
}
