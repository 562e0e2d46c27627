//! How fast pods come and go, which tells how long a move's saving is likely to last.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use jiff::Timestamp;

use crate::api::builtin::{Deployment, Phase, PodRecord};
use crate::api::names;
use crate::model::{Name, ObjectKey, Quantity, Resources, after, between, keys};
use crate::state::State;

const SLOT_SECONDS: i64 = 5;
/// Load changes steadily if it has changed in each quarter of one of these spans. A single burst fills none of them.
const SPANS: [Duration; 4] =
    [Duration::from_mins(2), Duration::from_mins(6), Duration::from_mins(20), Duration::from_hours(1)];
/// A workload that has not scaled or finished a pod for this long is forgotten.
const MEMORY: Duration = Duration::from_hours(25);
/// A rollout that has removed no pod for this long is stuck.
const ROLLOUT_PAUSE: Duration = Duration::from_mins(2);
/// A Job's pod that is likely to finish within this time is left to finish.
const LAST_STRETCH: Duration = Duration::from_mins(10);
/// The jobs that ended in this time tell how many end next.
const RECENT: Duration = Duration::from_mins(1);
/// If fewer jobs end for each that starts, the load is rising, and the newcomers need new nodes anyway.
const ENDS_PER_START: f64 = 2.0 / 3.0;

#[derive(Default)]
struct Changes {
    arrived: u32,
    left: u32,
    /// The successors of these arrive, and are no change of load.
    evicted: u32,
    jobs_started: u32,
    jobs_ended: u32,
    /// What the jobs that ended had requested.
    freed: Resources,
}

/// What the recent past of one pool says about its near future.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Trend {
    /// How many pods come or go in an hour. It is zero unless they do so steadily.
    pub changes_per_hour: f64,
    /// Whether more pods have come than gone in three of the four quarters.
    pub is_rising: bool,
}

impl Trend {
    pub fn is_steady(self) -> bool {
        self.changes_per_hour == 0.0
    }

    /// The inverse of the hours in which as many pods come or go as the pool has.
    pub fn turnover(self, pods: usize) -> f64 {
        self.changes_per_hour / pods.max(1) as f64
    }
}

#[derive(Clone, Copy, Default)]
struct History {
    scaled: Option<Timestamp>,
    /// When a pod last left that Joiner had not evicted.
    left: Option<Timestamp>,
    /// The moving average of how long its pods took to succeed.
    run_time: Option<Duration>,
}

#[derive(Default)]
pub struct Churn {
    /// By pool and by slot of time.
    slots: HashMap<Name, BTreeMap<i64, Changes>>,
    /// By Deployment, Job or CronJob.
    workloads: HashMap<ObjectKey, History>,
}

fn slot(time: Timestamp) -> i64 {
    time.as_second().div_euclid(SLOT_SECONDS)
}

/// When the next of the slots begins in which changes are counted.
pub fn next_slot(time: Timestamp) -> Timestamp {
    Timestamp::from_second((slot(time) + 1) * SLOT_SECONDS).unwrap_or(time)
}

/// A CronJob names each Job after itself and the minute.
fn job_of(pod: &PodRecord) -> Option<ObjectKey> {
    let ("jobs", name) = pod.built_in_owner()? else { return None };
    let cron_job = name.rsplit_once('-').filter(|(_, minute)| minute.len() >= 8 && minute.parse::<u64>().is_ok());
    let stem = cron_job.map_or(name, |(stem, _)| stem);
    Some(ObjectKey::new(pod.key().namespace.clone(), format!("job/{stem}")))
}

impl Churn {
    pub fn note_pod(&mut self, state: &State, old: Option<&PodRecord>, new: Option<&PodRecord>, now: Timestamp) {
        let [was, is] = [old, new].map(|pod| pod.filter(|pod| pod.is_movable()));
        let (Some(pod), true) = (was.or(is), was.is_some() != is.is_some()) else { return };
        let Some(node) = pod.node_name.as_ref().and_then(|name| state.nodes.named(name)) else { return };
        let Some(pool) = node.labels.value(keys::NODE_POOL) else { return };
        let changes = self.slots.entry(pool.clone()).or_default().entry(slot(now)).or_default();
        let has_succeeded = new.is_some_and(|pod| pod.phase == Phase::Succeeded);
        if is.is_some() {
            changes.arrived += 1;
            changes.jobs_started += u32::from(pod.is_job());
        } else if node.has_taint(names::DISRUPTED_TAINT) {
            changes.evicted += 1;
        } else {
            changes.left += 1;
            if pod.is_job() {
                changes.jobs_ended += 1;
                changes.freed.add(&pod.pod.requests);
            }
            let Some(workload) = pod.deployment().or_else(|| job_of(pod)) else { return };
            let history = self.workloads.entry(workload).or_default();
            history.left = Some(now);
            if let (true, Some(started)) = (has_succeeded, pod.started) {
                let took = between(started, now);
                history.run_time = Some(history.run_time.map_or(took, |usual| (usual * 3 + took) / 4));
            }
        }
    }

    pub fn note_deployment(&mut self, old: &Deployment, new: &Deployment, now: Timestamp) {
        if old.replicas != new.replicas {
            self.workloads.entry(new.key.clone()).or_default().scaled = Some(now);
        }
    }

    pub fn forget_old(&mut self, now: Timestamp) {
        let oldest = slot(now) - SPANS[SPANS.len() - 1].as_secs() as i64 / SLOT_SECONDS;
        self.slots.retain(|_, slots| {
            *slots = slots.split_off(&oldest);
            !slots.is_empty()
        });
        self.workloads.retain(|_, each| each.scaled.max(each.left).is_some_and(|last| now < after(last, MEMORY)));
    }

    pub fn trend(&self, pool: &str, now: Timestamp) -> Trend {
        let (Some(slots), mut trend) = (self.slots.get(pool), Trend::default()) else { return Trend::default() };
        // The shortest span with steady changes is the most recent news of the direction.
        for span in SPANS.into_iter().rev() {
            let length = span.as_secs() as i64 / SLOT_SECONDS / 4;
            let quarters = [0, 1, 2, 3].map(|back| {
                let end = slot(now) - back * length;
                let quarter = slots.range(end - length + 1..=end).map(|(_, changes)| changes);
                let (arrived, left) = quarter.fold((0, 0), |(arrived, left), changes| {
                    (arrived + i64::from(changes.arrived) - i64::from(changes.evicted), left + i64::from(changes.left))
                });
                (arrived.max(0), left)
            });
            let mut sizes = quarters.map(|(arrived, left)| arrived + left);
            sizes.sort_unstable();
            if sizes[0] > 0 {
                let per_hour = sizes[1] as f64 * 4.0 * 3600.0 / span.as_secs_f64();
                trend.changes_per_hour = trend.changes_per_hour.max(per_hour);
                trend.is_rising = quarters.iter().filter(|(arrived, left)| arrived > left).count() >= 3;
            }
        }
        trend
    }

    pub fn is_in_any_pool(&self, now: Timestamp) -> bool {
        self.slots.keys().any(|pool| !self.trend(pool, now).is_steady())
    }

    /// The changes in the recent slots before the slot `end`.
    fn recent(&self, pool: &str, end: i64) -> impl Iterator<Item = &Changes> {
        let start = end - RECENT.as_secs() as i64 / SLOT_SECONDS;
        self.slots.get(pool).into_iter().flat_map(move |slots| slots.range(start..end)).map(|(_, changes)| changes)
    }

    /// Whether jobs ended about as often as they started, just before `time`. Later changes do not alter the answer.
    pub fn were_jobs_level(&self, pool: &str, time: Timestamp) -> bool {
        let (started, ended) = (self.recent(pool, slot(time)))
            .fold((0, 0), |(started, ended), changes| (started + changes.jobs_started, ended + changes.jobs_ended));
        ended > 0 && f64::from(ended) >= ENDS_PER_START * f64::from(started)
    }

    /// The room that jobs are likely to leave within `time`. `None` unless they end steadily.
    pub fn room_from_jobs(&self, pool: &str, time: Duration, now: Timestamp) -> Option<Resources> {
        let mut freed = Resources::default();
        self.recent(pool, slot(now) + 1).for_each(|changes| freed.add(&changes.freed));
        let share = time.div_duration_f64(RECENT);
        let part = |amount: Quantity| Quantity::from_milli((amount.milli() as f64 * share) as i64);
        (!freed.is_empty() && !self.trend(pool, now).is_steady())
            .then(|| freed.iter().map(|(name, amount)| (name.clone(), part(amount))).collect())
    }

    pub fn has_scaled(&self, deployment: &ObjectKey, now: Timestamp) -> bool {
        self.workloads.get(deployment).and_then(|history| history.scaled).is_some_and(|last| now < after(last, MEMORY))
    }

    /// Whether the pod's Deployment is replacing its pods, and has removed one within `pause`.
    pub fn is_rolling(&self, state: &State, pod: &PodRecord, pause: Duration, now: Timestamp) -> bool {
        pod.deployment().is_some_and(|key| {
            self.workloads.get(&key).and_then(|history| history.left).is_some_and(|left| now < after(left, pause))
                && state.deployments.get(&key).is_some_and(|deployment| deployment.is_rolling_out)
        })
    }

    /// Whether a rollout or the end of its Job is about to remove the pod. One that is long overdue is not waited for.
    pub fn is_about_to_end(&self, state: &State, pod: &PodRecord, now: Timestamp) -> bool {
        let usual = job_of(pod).and_then(|job| self.workloads.get(&job)?.run_time).zip(pod.started);
        let is_finishing = usual.is_some_and(|(usual, started)| {
            (usual.saturating_sub(LAST_STRETCH)..usual + usual.min(LAST_STRETCH)).contains(&between(started, now))
        });
        is_finishing || self.is_rolling(state, pod, ROLLOUT_PAUSE, now)
    }
}
