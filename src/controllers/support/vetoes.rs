//! Remembers what the policy has denied, so that plans keep clear of it and no claim is made only to be denied.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::cooldown::Cooldowns;
use crate::api::custom::{NodeClaim, NodePool};
use crate::model::{Denials, Labels, Name, ObjectKey, Vetoes};

/// How long a denial stands before the question is asked again.
pub const BACKOFF: RangeInclusive<Duration> = Duration::from_secs(10)..=Duration::from_mins(5);
/// After this long, a real claim decides again, and an idle pool is no longer asked about.
const SCREENING_LIFETIME: Duration = Duration::from_hours(1);

/// A pool, and the labels that it gives a node.
pub type Scope = (Name, Labels);

/// The policy's answers for every offering of a pool.
#[derive(Clone)]
pub struct Screening {
    /// A claim of the pool that is for no pod in particular.
    pub probe: Arc<NodeClaim>,
    pub denials: Arc<Denials>,
    edition: (Option<String>, Option<i64>),
    first_taken: Instant,
    last_taken: Instant,
    pause: Duration,
}

fn edition(pool: &NodePool) -> (Option<String>, Option<i64>) {
    (pool.metadata.uid.clone(), pool.metadata.generation)
}

impl Screening {
    pub fn new(pool: &NodePool, probe: Arc<NodeClaim>, denials: Denials) -> Self {
        let now = Instant::now();
        Self {
            probe,
            denials: Arc::new(denials),
            edition: edition(pool),
            first_taken: now,
            last_taken: now,
            pause: *BACKOFF.start(),
        }
    }

    pub fn renewed(self, denials: Denials) -> Self {
        Self {
            denials: Arc::new(denials),
            last_taken: Instant::now(),
            pause: (self.pause * 2).min(*BACKOFF.end()),
            ..self
        }
    }
}

#[derive(Default)]
pub struct VetoBook {
    screenings: Mutex<HashMap<Scope, Screening>>,
    /// By pool and pod, where the policy denies what it allows for other pods.
    bars: Mutex<Cooldowns<(Name, ObjectKey), Name>>,
    /// Held during a screening, so that the claims of one plan share it.
    pub turn: tokio::sync::Mutex<()>,
}

impl VetoBook {
    pub fn of(&self, pool: &NodePool) -> Arc<Vetoes> {
        let (screenings, bars) = (self.screenings.lock(), self.bars.lock());
        let own = screenings.iter().filter(|((name, _), each)| **name == *pool.name() && each.edition == edition(pool));
        let pods = bars.active(Instant::now()).filter(|((name, _), _)| **name == *pool.name());
        Arc::new(Vetoes {
            offerings: own.map(|((_, labels), screening)| (labels.clone(), screening.denials.clone())).collect(),
            pods: pods.map(|((_, pod), reason)| (pod.clone(), reason.clone())).collect(),
        })
    }

    pub fn enter(&self, scope: Scope, screening: Screening) {
        self.screenings.lock().insert(scope, screening);
    }

    pub fn bar(&self, pool: &Name, pods: impl Iterator<Item = ObjectKey>, reason: &Name) {
        let (mut bars, now) = (self.bars.lock(), Instant::now());
        pods.for_each(|pod| _ = bars.start((pool.clone(), pod), reason.clone(), BACKOFF, now));
    }

    /// Forgets the screenings that no longer hold, and returns those that are to be taken again.
    pub fn due(&self, pool: impl Fn(&str) -> Option<Arc<NodePool>>, now: Instant) -> Vec<(Scope, Screening)> {
        let mut screenings = self.screenings.lock();
        screenings.retain(|(name, _), each| {
            each.denials.count() > 0
                && now < each.first_taken + SCREENING_LIFETIME
                && pool(name).is_some_and(|pool| edition(&pool) == each.edition)
        });
        let due = screenings.iter().filter(|(_, each)| now >= each.last_taken + each.pause);
        due.map(|(scope, screening)| (scope.clone(), screening.clone())).collect()
    }
}
