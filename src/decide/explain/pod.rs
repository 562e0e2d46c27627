//! Why one pod gets a node, or does not.

use std::time::Duration;

use itertools::Itertools;

use crate::api::builtin::{NodeRecord, PodRecord};
use crate::capacity::PoolProblem;
use crate::decide::decider::Decider;
use crate::decide::departures;
use crate::decide::snapshot::ClaimResolver;
use crate::model::{Name, Snapshot, keys};
use crate::planner::advice::{self, Remedy};
use crate::planner::{Cause, Launch, Target};
use crate::state::Field;

pub enum Fate {
    Running(Name),
    /// It is not planned for, and why not.
    Excused(String),
    /// It fits on a node that runs or is on its way.
    Fits(Name),
    Bought(Box<Launch>),
    Waits(String),
}

pub enum PoolVerdict {
    /// The pool accepts the pod, and would buy this for it alone.
    Accepts(Box<Launch>),
    Refuses {
        cause: Cause,
        sold_out: usize,
        remedies: Vec<Remedy>,
    },
    Unusable(PoolProblem),
}

pub struct PodStory {
    pub fate: Fate,
    /// The longest that the operator may let the pod wait for room before it buys.
    pub wait_for_room: Option<Duration>,
    pub pools: Vec<(Name, PoolVerdict)>,
}

impl Decider<'_> {
    pub fn explain_pod(self, record: &PodRecord) -> PodStory {
        let mut view = self.view();
        let (plan, key) = (self.purchase(&mut view).plan, record.key());
        let target =
            plan.placements.iter().find(|placement| placement.pod.key == *key).map(|placement| &placement.target);
        let obstacle = plan.unschedulable.iter().find(|left| left.pod.key == *key).map(|left| &left.obstacle);
        let excuse = view.excused.iter().find(|(pod, _)| pod.key() == key).map(|(_, excuse)| excuse);
        let fate = match (target, obstacle, excuse, &record.node_name) {
            (Some(Target::Existing(node)), ..) => Fate::Fits(node.clone()),
            (Some(Target::New(launch)), ..) => Fate::Bought(plan.launches[*launch].clone().into()),
            (_, Some(obstacle), ..) => Fate::Waits(view.reason(obstacle)),
            (_, _, Some(excuse), _) => Fate::Excused(excuse.to_string()),
            _ if record.is_finished() => Fate::Excused("it has finished".to_owned()),
            (.., Some(node)) => Fate::Running(node.clone()),
            _ if record.is_node_bound() => Fate::Excused("it belongs to one node, and no other would do".to_owned()),
            _ => Fate::Excused("it is being deleted".to_owned()),
        };
        if record.is_node_bound() || matches!(fate, Fate::Excused(_)) {
            return PodStory { fate, wait_for_room: None, pools: Vec::new() };
        }
        let may_wait = view.snapshot.pending.iter().any(|own| own.pod.key == *key && departures::may_wait(own, record));
        let is_delayed = matches!(&fate, Fate::Bought(launch) if may_wait && self.shows_churn(&launch.pool));
        let wait_for_room = Some(self.policies.max_wait_for_room).filter(|longest| is_delayed && !longest.is_zero());
        let mut claims = ClaimResolver::new(self);
        let pod =
            if record.node_name.is_some() { claims.successor(record, &record.pod) } else { claims.waiting(record) };
        let alone = advice::isolate(&view.snapshot, &plan, &pod);
        let usable = alone
            .pools
            .iter()
            .map(|pool| (pool.name.clone(), self.verdict(Snapshot { pools: vec![pool.clone()], ..alone.clone() })));
        let unusable = view.unusable_pools.into_iter().map(|(pool, problem)| (pool, PoolVerdict::Unusable(problem)));
        PodStory { fate, wait_for_room, pools: usable.chain(unusable).sorted_by(|a, b| a.0.cmp(&b.0)).collect() }
    }

    /// Only the operator has seen pods come and go, and a shed node of the pool is the sign of that.
    fn shows_churn(self, pool: &Name) -> bool {
        let is_sign = |node: &NodeRecord| node.shed_level() > 0 && node.labels.value(keys::NODE_POOL) == Some(pool);
        self.state.nodes.by(&Field::Marked).iter().any(|node| is_sign(node))
    }

    fn verdict(self, mut alone: Snapshot) -> PoolVerdict {
        match self.plan(&mut alone).plan.launches.pop().map_or_else(|| advice::outcome(&alone), Ok) {
            Ok(launch) => PoolVerdict::Accepts(launch.into()),
            Err(cause) => {
                let offerings =
                    alone.pools.iter().flat_map(|pool| &*pool.instance_types).flat_map(|known| &known.offerings);
                let sold_out = offerings.filter(|offering| !offering.available).count();
                PoolVerdict::Refuses { remedies: advice::remedies(&alone, &cause), cause, sold_out }
            }
        }
    }
}
