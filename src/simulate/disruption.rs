//! The disruption loop, with the same steps in the same order as the controller's.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use jiff::Timestamp;

use super::machines::{self, Machines};
use super::scheduler::Scheduler;
use super::workloads::Workloads;
use super::world::World;
use crate::api::builtin::{DeletionCost, Owner, PodRecord};
use crate::decide::disruption::commit::Delay;
use crate::decide::disruption::moves::{Blame, Move, Moves, Phase, PodMove};
use crate::decide::disruption::progress::DrainProgress;
use crate::decide::disruption::schedule::{Activity, Schedule};
use crate::decide::drain::Evictions;
use crate::decide::shedding::{CostChange, Shedding};
use crate::decide::snapshot::Demand;
use crate::model::{Name, after};
use crate::state::Field;

/// About as many as the operator gets through in a second.
const STAGES_A_TICK: usize = 8;

/// The parts of the model that the loop acts on.
pub struct Cluster<'c, 'w> {
    pub world: &'c mut World<'w>,
    pub machines: &'c mut Machines,
    pub workloads: &'c mut Workloads,
    pub scheduler: &'c mut Scheduler,
}

pub struct Disruption {
    moves: Moves,
    shedding: Shedding,
    evictions: Evictions,
    schedule: Schedule,
    /// The least time between two decisions.
    resolution: Duration,
    decided: Timestamp,
    decisions: usize,
    /// When the next node becomes consolidatable, which hurries a decision.
    next_quiet: Option<Timestamp>,
    /// The world's version when a stage last found no pod to evict.
    stuck_at: u64,
}

impl Disruption {
    pub fn new(now: Timestamp, resolution: Duration) -> Self {
        Self {
            moves: Moves::default(),
            shedding: Shedding::default(),
            evictions: Evictions::default(),
            schedule: Schedule::new(now),
            resolution,
            decided: now,
            decisions: 0,
            next_quiet: None,
            stuck_at: 0,
        }
    }

    pub fn run(&mut self, cluster: &mut Cluster<'_, '_>) {
        let (state, now, was_moving) = (cluster.world.state, cluster.world.now(), !self.moves.underway.is_empty());
        self.moves.workloads.review(state, now);
        self.prepare(cluster);
        let has_evicted = (0..STAGES_A_TICK).take_while(|_| self.stage(cluster)).count() == STAGES_A_TICK;
        self.drain(cluster);
        if was_moving {
            self.mark(cluster.world);
        }
        let activity = match has_evicted {
            true => Activity::Evicting,
            false if self.moves.underway.is_empty() && !state.claims.has(&Field::Deleting) => Activity::None,
            false => Activity::Removing,
        };
        let is_wanted = self.next_quiet.take_if(|time| *time <= now).is_some();
        if is_wanted && cluster.world.pod_events.churn.lock().is_in_any_pool(now) {
            self.schedule.urge();
        }
        if self.schedule.is_due(activity, is_wanted, now) && now >= after(self.decided, self.resolution) {
            let has_started = cluster.world.decider.could_any_node_go() && self.decide(cluster);
            self.schedule.note_decision(now..now, has_started);
            self.decided = now;
        }
    }

    fn undo(&mut self, world: &mut World<'_>, node: &str, blame: Blame, why: &str) {
        tracing::debug!(node, why, "undid a move");
        world.tally.undone_moves += usize::from(self.moves.undo(node, blame, why, world.now()).is_some());
    }

    fn check(&self, world: &World<'_>, own: &Move) -> Result<Vec<PodMove>, Delay> {
        world.decider.check_move(&self.moves, own)?;
        let sources = own.sources.iter().filter_map(|source| Some((source, world.state.nodes.named(&source.node)?)));
        let newcomers = sources.map(|(source, node)| {
            world.decider.check_source(&self.moves, own.reason, source, &node, &world.state.pods_on(&source.node))
        });
        newcomers.flatten_ok().collect()
    }

    fn prepare(&mut self, Cluster { world, machines, workloads, .. }: &mut Cluster<'_, '_>) {
        self.moves.forget_removed(world.state, world.now());
        let mut undone = Vec::new();
        for index in self.moves.underway.iter().positions(|each| each.phase == Phase::Preparing).collect_vec() {
            let verdict = self.check(world, &self.moves.underway[index]);
            undone.extend(self.moves.note_check(index, verdict, world.now()));
        }
        undone.iter().for_each(|(node, why)| self.undo(world, node, Blame::WholeMove, why));
        for claim in world.decider.unneeded_replacements(&self.moves, &world.pod_events) {
            machines.delete(world, workloads, claim.name());
        }
    }

    /// Returns whether a pod has left.
    fn stage(&mut self, Cluster { world, workloads, scheduler, .. }: &mut Cluster<'_, '_>) -> bool {
        if !self.moves.has_pods_to_evict() || self.stuck_at == world.version {
            self.moves.open = None;
            return false;
        }
        let stage = world.decider.next_stage(self.moves.clone(), &world.assignments, &self.evictions);
        let pods = self.moves.enter_stage(stage, world.now());
        self.mark(world);
        let owners = pods.iter().map(|pod| Field::Owner(pod.owner_path.clone())).unique();
        let elders: HashSet<Name> =
            owners.flat_map(|owner| world.state.pods.by(&owner)).map(|pod| pod.uid.clone()).collect();
        let leaving = pods.iter().filter(|pod| workloads.evict(world, pod)).collect_vec();
        if leaving.is_empty() {
            self.stuck_at = world.version;
            return false;
        }
        self.moves.note_evictions(&leaving, world.now());
        workloads.reconcile(world);
        scheduler.run(world, workloads);
        let expected = leaving.iter().filter(|pod| pod.owner != Owner::Nobody).counts_by(|pod| &pod.owner_path);
        expected.iter().for_each(|(owner, count)| self.moves.workloads.follow(owner, &elders, *count, world.now()));
        true
    }

    fn drain(&mut self, Cluster { world, machines, workloads, .. }: &mut Cluster<'_, '_>) {
        let committed = self.moves.sources().filter(|(own, _)| own.phase != Phase::Preparing);
        let outcomes = committed
            .map(|(own, source)| (source.clone(), world.decider.progress(&self.moves, own, source, &self.evictions)));
        for (source, progress) in outcomes.collect_vec() {
            if matches!(progress, DrainProgress::Done) {
                machines.delete(world, workloads, source.claim.name());
            }
            if let Some(why) = self.moves.note_progress(&source.node, progress, world.now()) {
                self.undo(world, &source.node, Blame::OneNode, &why);
            }
        }
    }

    fn mark(&mut self, world: &mut World<'_>) {
        world.assignments.lock().reserved = self.moves.reservations();
        for (name, marks) in world.decider.marks_to_change(&self.moves, &mut self.shedding) {
            let Some(node) = world.state.nodes.named(&name) else { continue };
            let Some(taints) = world.decider.marked(&node, marks) else { continue };
            world.set_taints(node, taints);
            world.tally.marks += 1;
        }
    }

    /// Returns whether a move has started.
    fn decide(&mut self, Cluster { world, machines, .. }: &mut Cluster<'_, '_>) -> bool {
        let (decider, now) = (world.decider, world.now());
        record_first_use(world);
        let mut view = decider.view_with(&world.assignments, Demand::Waiting);
        let mut candidates = decider.candidates_during(&self.moves, &world.pod_events, &mut view);
        // A static pool's successor has no planned machine.
        candidates.leave_out_static_pools();
        self.decisions += 1;
        candidates.fleet.turn = self.decisions.wrapping_mul(7919);
        self.next_quiet = candidates.quiet_from.values().copied().filter(|time| *time > now).min();
        let decision = decider.decide(&mut view.snapshot, &mut candidates);
        let costs = decider.shed(&mut self.shedding, &world.pod_events.churn, &view, &candidates.ripening);
        let started =
            self.moves.start(decider.state, &candidates, &decision, now, |claim| machines::christen(world, claim));
        for order in &started {
            for (claim, launch) in order.claims.iter().zip(&decision.moves[order.index].launches) {
                machines.launch(world, claim.clone(), launch, &view.snapshot.pools);
            }
        }
        self.mark(world);
        for CostChange { pod, cost } in costs {
            let deletion_cost = cost.map_or(DeletionCost::Unset, DeletionCost::Own);
            world.state.pods.insert(pod.key().clone(), PodRecord { deletion_cost, ..PodRecord::clone(&pod) });
            world.tally.marks += 1;
        }
        !started.is_empty()
    }
}

/// A replacement counts as unused until its status has a pod event.
fn record_first_use(world: &World<'_>) {
    for claim in world.state.claims.all().into_iter().filter(|claim| claim.is_unused_replacement()) {
        let Some((event, _)) = world.pod_events.unwritten(&claim) else { continue };
        let mut claim = Arc::unwrap_or_clone(claim);
        claim.status.get_or_insert_default().last_pod_event_time = Some(event);
        world.state.claims.insert(crate::model::ObjectKey::global(claim.name()), claim);
    }
}
