//! Chooses the nodes to shed. The choice changes slowly, since each change is a write.

use std::collections::HashSet;

use parking_lot::Mutex;

use super::deletion_costs::CostChange;
use super::memory::{Shedding, TURNS};
use crate::api::names;
use crate::decide::churn::Churn;
use crate::decide::disruption::allowance::allowance;
use crate::decide::{ClusterView, Decider};
use crate::model::{Name, Reason};

/// The [cover](super::ranking::Ranked::cover) from which a node gets each further taint, and how far it may fall back.
/// The last taint is for empty nodes, which the scheduler would otherwise choose first.
const TAINT_COVERS: [f64; names::SHED_TAINTS.len() - 1] = [0.75, 1.0];
const TAINT_SLACK: f64 = 0.05;
/// The same for deletion costs, which must be in place before the load falls.
const QUEUE_COVER: f64 = 0.85;
const QUEUE_SLACK: f64 = 0.15;
/// What each taint and a turn in the queue take off a node's worth, so that two alike do not keep trading places.
const TAINT_LEAD: f64 = 0.04;
const QUEUE_LEAD: f64 = 0.1;

impl Decider<'_> {
    /// Decides which nodes are shed now, and returns the deletion costs to write for that. The `ripening` nodes get none.
    pub fn shed(
        self,
        shedding: &mut Shedding,
        churn: &Mutex<Churn>,
        view: &ClusterView,
        ripening: &HashSet<Name>,
    ) -> Vec<CostChange> {
        churn.lock().forget_old(self.now);
        self.review(shedding, churn, view, ripening);
        self.deletion_costs(shedding, churn)
    }

    /// Ranks the nodes of each pool whose pods come and go, and forgets all others.
    fn review(self, shedding: &mut Shedding, churn: &Mutex<Churn>, view: &ClusterView, ripening: &HashSet<Name>) {
        let (levels, mut turns) = (std::mem::take(&mut shedding.levels), std::mem::take(&mut shedding.turns));
        if turns.values().any(|turn| *turn >= TURNS) {
            turns.clear();
        }
        let mut next_turn = turns.values().max().map_or(0, |last| last + 1);
        for pool in self.state.pools.all() {
            let trend = churn.lock().trend(pool.name(), self.now);
            let allowance = allowance(self.state, &pool, self.now);
            let is_allowed =
                [Reason::Empty, Reason::Underutilized].into_iter().any(|reason| allowance.limit(reason) > 0);
            let may_shrink = is_allowed && !pool.is_static() && pool.spec.disruption.quiet_period().is_some();
            let is_on = self.policies.shedding || self.policies.deletion_costs;
            if trend.is_steady() || !may_shrink || !is_on || !self.inventory.serves(pool.class_ref()) {
                continue;
            }
            let level_of = |name: &Name| levels.get(name).copied().unwrap_or(0);
            let lead = |name: &Name| {
                TAINT_LEAD * level_of(name) as f64 + if turns.contains_key(name) { QUEUE_LEAD } else { 0.0 }
            };
            for node in self.rank(&pool, view, lead) {
                let reached = |slack: f64| TAINT_COVERS.iter().filter(|step| node.cover + slack >= **step).count();
                let level = level_of(&node.name).clamp(reached(0.0), reached(TAINT_SLACK));
                if level > 0 && self.policies.shedding {
                    let level = if node.is_empty { names::SHED_TAINTS.len() } else { level };
                    shedding.levels.insert(node.name.clone(), level);
                }
                let turn = match turns.get(&node.name) {
                    // Each pod that left would start its `consolidateAfter` anew.
                    _ if ripening.contains(&node.name) => continue,
                    Some(turn) if node.cover + QUEUE_SLACK >= QUEUE_COVER => *turn,
                    None if node.cover >= QUEUE_COVER && !trend.is_rising => {
                        next_turn += 1;
                        next_turn - 1
                    }
                    _ => continue,
                };
                if self.policies.deletion_costs {
                    shedding.turns.insert(node.name, turn);
                }
            }
        }
        shedding.written_levels.retain(|node| self.state.nodes.named(node).is_some());
    }
}
