//! Makes the scheduler follow the plan: new nodes are held shut, their pods are let in or nominated, and then they open.
//!
//! Nothing here binds a pod, and no failure here keeps a node shut. `docs/planner.md` gives the reasons.

use std::time::{Duration, Instant};

use futures::StreamExt;
use indexmap::IndexSet;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::Notify;

use super::Nominator;
use super::planning::Planning;
use crate::api::builtin::{NodeRecord, PodRecord};
use crate::api::names;
use crate::decide::steering::countdown::Countdown;
use crate::decide::steering::daemons::AwaitedDaemons;
use crate::decide::steering::rivals::{self, Scheduler};
use crate::decide::steering::wave::{Progress, Wave};
use crate::decide::steering::{hold, nomination, toleration};
use crate::decide::{Decider, PodAssignments};
use crate::model::{Name, ObjectKey};
use crate::runtime::{Action, Instruments, Outcome, Queue, Task, Writer, compute, leak, task};
use crate::state::{Change, Field, State};

const POLL: Duration = Duration::from_millis(100);
const LONGEST_CATCH_UP: Duration = Duration::from_secs(10);
/// The scheduler has more to do for each change than Joiner, so it gets this multiple of the lag on top.
const CATCH_UP_MARGIN: f64 = 1.5;
const CONCURRENT_WRITES: usize = 64;
/// The scheduler tries a pod as soon as it has its toleration, and one that overtakes others must be tried again.
const CONCURRENT_TOLERATIONS: usize = 8;
/// While some displaced nominees land, the scheduler may clear the nominations of others.
const RESCUE_ROUNDS: usize = 3;

type Choice = fn(Decider<'static>, &Mutex<PodAssignments>, &[Name]) -> Vec<(ObjectKey, Name)>;

pub struct SteeringController {
    pub decider: Decider<'static>,
    pub state: &'static State,
    pub planning: &'static Planning,
    pub nominator: &'static Nominator,
    /// It has a request budget of its own, because nodes must open quickly once their pods are nominated.
    pub writer: &'static Writer,
    pub is_enabled: bool,
    /// When the scheduler was last seen to try a waiting pod, or given cause to.
    pub stirred: Mutex<Timestamp>,
}

impl SteeringController {
    pub fn start(&'static self, instruments: &'static Instruments) -> [Task; 2] {
        let (queue, held): (&Queue, _) = (leak(Queue::default()), leak(Notify::new()));
        self.state.pods.on_change(|change| self.on_pod(change, queue));
        self.state.nodes.on_change(move |change| {
            let Some(new) = &change.new else { return };
            if new.has_taint(names::HOLD_TAINT) {
                held.notify_one();
            } else if self.is_enabled && change.old.as_ref().is_some_and(|old| nomination::is_opening_unheld(old, new))
            {
                let plans = self.state.claims_of(new).into_iter().filter_map(|claim| claim.planned());
                plans.for_each(|planned| queue.add_all(planned.pod_keys()));
            }
        });
        [task("steering", self.run(held)), queue.serve("nomination", 32, instruments, |key| self.nominate_late(key))]
    }

    fn on_pod(&self, change: &Change<PodRecord>, queue: &Queue) {
        self.nominator.count_outcome(change);
        if rivals::stirs_scheduler(change.old.as_deref(), change.new.as_deref()) {
            *self.stirred.lock() = Timestamp::now();
        }
        // This also repeats a nomination that lost the race with a write of the scheduler's.
        let is_unnominated =
            change.new.as_ref().is_some_and(|pod| pod.is_unschedulable() && pod.nominated_node.is_none());
        if is_unnominated && self.planning.assignments.lock().nominations(&change.key) > 0 {
            queue.add(change.key.clone());
        }
    }

    async fn nominate(&self, key: &ObjectKey, node: &Name) {
        self.planning.assignments.lock().note_nomination(key);
        self.nominator.nominate(key, node).await;
    }

    async fn run(&'static self, held: &Notify) {
        loop {
            match self.gather().await {
                wave if wave.is_empty() => held.notified().await,
                wave => {
                    self.await_daemons(&wave).await;
                    if !self.let_in(&wave).await {
                        self.open(wave).await;
                    }
                }
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// The held nodes that could take pods, once their fellows have joined them.
    async fn gather(&self) -> Vec<Name> {
        let mut wave = Wave::new(Timestamp::now());
        loop {
            let is_buying = self.planning.turn.try_lock().is_err();
            let held = self.state.nodes.by(&Field::Held).into_iter();
            let ready: Vec<Name> =
                held.filter(|node| hold::is_all_that_is_left(self.state, node)).map(|node| node.name.clone()).collect();
            let pods = self.planning.assignments.lock().len();
            let progress = Progress::of(self.state, &ready, pods, is_buying);
            if ready.is_empty() || wave.closes(progress, Timestamp::now()) {
                return ready;
            }
            tokio::time::sleep(POLL).await;
        }
    }

    async fn await_daemons(&self, wave: &[Name]) {
        let daemons = AwaitedDaemons::on(self.state, wave);
        self.change_holds(daemons.nodes_to_cordon(self.state), hold::by_cordon).await;
        let mut countdown = Countdown::of_daemons(daemons.missing(self.state), Timestamp::now());
        while !countdown.is_over(daemons.missing(self.state), Timestamp::now()) {
            tokio::time::sleep(POLL).await;
        }
    }

    /// After a failure, the pods that the change was for land when the node opens.
    async fn change_holds(&self, nodes: Vec<Name>, patch: fn(&NodeRecord) -> Option<Value>) {
        let change = async |node: Name| {
            if let Err(error) = self.writer.edit(&self.state.nodes, &ObjectKey::global(node.clone()), patch).await {
                tracing::warn!(node = &*node, %error, "cannot change a hold");
            }
        };
        futures::stream::iter(nodes).for_each_concurrent(CONCURRENT_WRITES, change).await;
    }

    async fn choose(&'static self, wave: &[Name], choice: Choice) -> Vec<(ObjectKey, Name)> {
        let (_turn, nodes) = (self.planning.turn.lock().await, wave.to_vec());
        let decide = move || choice(self.decider.at(Timestamp::now()), &self.planning.assignments, &nodes);
        compute(tracing::info_span!("steering", nodes = wave.len(), first = &*wave[0]), decide)
            .await
            .unwrap_or_default()
    }

    /// Returns whether a pod has landed, which makes another round worth while.
    async fn let_in(&'static self, wave: &[Name]) -> bool {
        let pods = self.choose(wave, Decider::tolerations).await;
        !pods.is_empty() && self.land(&pods, Countdown::of_replicas).await
    }

    /// Gives pods their tolerations, and returns whether one has landed before the countdown is over.
    async fn land(&self, pods: &[(ObjectKey, Name)], countdown: fn(usize, Timestamp) -> Countdown) -> bool {
        let nodes: IndexSet<Name> = pods.iter().map(|(_, node)| node.clone()).collect();
        self.change_holds(nodes.iter().cloned().collect(), hold::made_unique).await;
        futures::stream::iter(0..pods.len())
            .for_each_concurrent(CONCURRENT_TOLERATIONS, |at| self.nominator.let_in(&pods[at].0, &pods[at].1))
            .await;
        let mut countdown = countdown(toleration::awaited(self.state, pods), Timestamp::now());
        while !countdown.is_over(toleration::awaited(self.state, pods), Timestamp::now()) {
            tokio::time::sleep(POLL).await;
        }
        let landed = pods.iter().filter_map(|(pod, _)| self.state.pods.get(pod)?.node_name.clone()).count();
        tracing::info!(nodes = nodes.len(), pods = pods.len(), landed, "let pods onto held nodes");
        landed > 0
    }

    async fn open(&'static self, wave: Vec<Name>) {
        let start = Instant::now();
        let has_rivals = rivals::exist(self.state, &self.planning.assignments, &wave);
        let scheduler = if has_rivals { Some(self.await_lull().await) } else { None };
        let nominations = self.choose(&wave, Decider::nominations).await;
        let nominate = async |(pod, node): &(ObjectKey, Name)| self.nominate(pod, node).await;
        futures::stream::iter(0..nominations.len())
            .for_each_concurrent(CONCURRENT_WRITES, |at| nominate(&nominations[at]))
            .await;

        self.let_watches_catch_up(&nominations).await;
        if let Some(scheduler) = scheduler {
            self.rescue(&nominations, scheduler).await;
        }
        // The first node to open wakes every pod, so nodes open in the order in which their pods will be tried.
        let nodes: IndexSet<Name> = nominations.iter().map(|(_, node)| node.clone()).chain(wave).collect();

        let opened = nodes.len();
        self.lift(nodes.into_iter().collect()).await;
        tracing::info!(
            nodes = opened,
            pods = nominations.len(),
            seconds = start.elapsed().as_secs_f64(),
            "opened nodes"
        );
    }

    async fn await_lull(&self) -> Scheduler {
        let start = Timestamp::now();
        loop {
            tokio::time::sleep(POLL).await;
            if let Some(scheduler) = rivals::outcome_of_wait(start..Timestamp::now(), *self.stirred.lock()) {
                return scheduler;
            }
        }
    }

    /// Lets in the pods whose nominations do not hold, before a rival can take their room.
    async fn rescue(&self, nominations: &[(ObjectKey, Name)], scheduler: Scheduler) {
        if scheduler == Scheduler::Busy {
            tokio::time::sleep(rivals::LULL).await;
        }
        for _ in 0..RESCUE_ROUNDS {
            let pods = rivals::displaced(self.state, &self.planning.assignments, nominations);
            if pods.is_empty() || !self.land(&pods, Countdown::of_displaced).await {
                return;
            }
        }
    }

    /// After a burst of writes, the watch on pods trails the one on nodes. A scheduler that sees a node open before it has
    /// seen all nominations gives their room away. Joiner's own watch shows how far behind the scheduler's is likely to be.
    async fn let_watches_catch_up(&self, nominations: &[(ObjectKey, Name)]) {
        let start = Instant::now();
        let last =
            nominations.iter().filter_map(|(pod, _)| self.state.pods.get(pod)?.resource_version.parse().ok()).max();
        while last.is_some_and(|last| !self.state.pods.has_watched(last)) && start.elapsed() < LONGEST_CATCH_UP {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        tokio::time::sleep(start.elapsed().mul_f64(CATCH_UP_MARGIN)).await;
    }

    async fn lift(&self, nodes: Vec<Name>) {
        let lift = async |node: Name| {
            let lifted = |node: &NodeRecord| hold::lifted(self.state, node);
            if let Err(error) = self.writer.edit(&self.state.nodes, &ObjectKey::global(node.clone()), lifted).await {
                tracing::warn!(node = &*node, %error, "cannot lift a hold, and will try again");
                tokio::time::sleep(10 * POLL).await;
            }
        };
        futures::stream::iter(nodes).for_each_concurrent(CONCURRENT_WRITES, lift).await;
    }

    /// Leaves no node shut behind a Joiner that is stopping.
    pub async fn lift_all(&self) {
        self.lift(self.state.nodes.keys_by(&Field::Held).into_iter().map(|key| key.name).collect()).await;
    }

    async fn nominate_late(&self, key: ObjectKey) -> Outcome {
        if let Some(node) = nomination::late(self.state, &self.planning.assignments, &key) {
            self.nominate(&key, &node).await;
        }
        Ok(Action::AWAIT_CHANGE)
    }
}
