//! A work queue: each key is reconciled by one worker at a time, and failures are retried with a growing pause.

use std::collections::HashSet;
use std::fmt::Display;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use futures::channel::mpsc;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use kube::runtime::scheduler::{ScheduleRequest, scheduler};
use tokio::time::Instant;

use super::cooldown::Cooldowns;
use super::writer::WriteError;
use crate::controllers::Context;
use crate::provider::ProviderError;

const FIRST_RETRY: Duration = Duration::from_millis(200);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error(transparent)]
    Provider(#[from] ProviderError),
}

/// When to reconcile again even if nothing changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Again(Option<Duration>);

impl Again {
    pub const ON_CHANGE: Self = Self(None);

    pub fn after(delay: Duration) -> Self {
        Self(Some(delay))
    }

    pub fn or_sooner(self, other: Self) -> Self {
        Self(self.0.into_iter().chain(other.0).min())
    }
}

pub type Outcome = Result<Again, Failure>;

#[derive(Clone)]
pub struct Queue<K>(mpsc::UnboundedSender<ScheduleRequest<K>>);

impl<K: Clone + Display + Eq + Hash + Send + Sync + 'static> Queue<K> {
    /// The queue, and the loop that works it off.
    pub fn serve<Work: Future<Output = Outcome> + Send + 'static>(
        controller: &'static str,
        workers: usize,
        cx: &Arc<Context>,
        reconcile: impl Fn(Arc<Context>, K) -> Work + Send + 'static,
    ) -> (Self, BoxFuture<'static, ()>) {
        let (sender, requests) = mpsc::unbounded();
        let (queue, cx) = (Self(sender), cx.clone());
        let own = queue.clone();
        let work = async move {
            let mut due = std::pin::pin!(scheduler(requests));
            let mut running = FuturesUnordered::new();
            let mut busy: HashSet<K> = HashSet::new();
            let mut failures = Cooldowns::default();
            loop {
                let mut takeable = due.as_mut().hold_unless(|key| !busy.contains(key));
                tokio::select! {
                    Some(key) = takeable.next(), if busy.len() < workers => {
                        busy.insert(key.clone());
                        let start = Instant::now();
                        running.push(reconcile(cx.clone(), key.clone()).map(move |outcome| (key, start, outcome)));
                    }
                    Some((key, start, outcome)) = running.next() => {
                        busy.remove(&key);
                        cx.metrics.reconciled(controller, start.elapsed(), outcome.is_ok());
                        if let Again(Some(delay)) = settle(controller, &key, outcome, &mut failures) {
                            own.add_after(key, delay);
                        }
                    }
                }
                tokio::task::consume_budget().await;
            }
        };
        (queue, work.boxed())
    }

    pub fn add(&self, key: K) {
        self.add_after(key, Duration::ZERO);
    }

    /// An earlier request for the same key wins.
    pub fn add_after(&self, key: K, delay: Duration) {
        // Timers cannot reach years ahead, and an early reconcile only asks again.
        let run_at = Instant::now() + delay.min(Duration::from_hours(1));
        // This fails only during shutdown, when the loop is gone.
        self.0.unbounded_send(ScheduleRequest { message: key, run_at }).ok();
    }
}

fn settle<K: Clone + Display + Eq + Hash>(
    controller: &str,
    key: &K,
    outcome: Outcome,
    failures: &mut Cooldowns<K>,
) -> Again {
    match outcome {
        Ok(again) => {
            failures.clear(key);
            again
        }
        Err(failure) => {
            match failure {
                Failure::Write(WriteError::Stale | WriteError::Gone) => {
                    tracing::debug!(controller, object = %key, "the object changed meanwhile");
                }
                _ => {
                    tracing::warn!(controller, object = %key, error = %failure, "reconciling failed and will be tried again")
                }
            }
            Again::after(failures.start(key.clone(), (), FIRST_RETRY..=LONGEST_RETRY, Instant::now().into_std()))
        }
    }
}
