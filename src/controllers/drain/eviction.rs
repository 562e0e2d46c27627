//! Removes one pod.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::api::builtin::PodRecord;
use crate::controllers::support::writer::WriteError;
use crate::controllers::{Context, surge};
use crate::model::ObjectKey;

const RETRIES: std::ops::RangeInclusive<Duration> = Duration::from_millis(500)..=Duration::from_secs(10);
const SURGE_POLL: Duration = Duration::from_secs(1);

pub struct Attempt {
    /// What keeps the pod from going.
    pub obstacle: Option<String>,
    pub retry_in: Duration,
}

/// Evicts a pod, after a surge if it asks for one. With a grace period, deletes it instead.
pub async fn remove(cx: &Context, pod: &PodRecord, grace: Option<u32>) -> Attempt {
    let result = match grace {
        Some(_) => cx.writer.delete(&cx.state.pods, pod.key(), &pod.uid, grace).await,
        None => {
            if let Some((retry_in, obstacle)) = cx.evictions.lock().waiting(&pod.uid, Instant::now()) {
                return Attempt { obstacle, retry_in };
            }
            match surge::prepare(cx, pod).await {
                Ok(None) => evict(cx, pod).await,
                Ok(obstacle) => return Attempt { obstacle, retry_in: SURGE_POLL },
                Err(error) => Err(error),
            }
        }
    };
    let obstacle = match result {
        Ok(()) if grace.is_some() => {
            cx.events.normal(pod, "Disrupted", "Deleted, since its node's terminationGracePeriod leaves no more time");
            None
        }
        Ok(()) => {
            cx.events.normal(pod, "Evicted", "Evicted, since its node is being removed");
            None
        }
        Err(WriteError::Gone | WriteError::Stale) => None,
        Err(error) => Some(format!("cannot evict pod {}: {error}", pod.key())),
    };
    let retry_in = cx.evictions.lock().start(pod.uid.clone(), obstacle.clone(), RETRIES, Instant::now());
    Attempt { obstacle, retry_in }
}

async fn evict(cx: &Context, pod: &PodRecord) -> Result<(), WriteError> {
    let ObjectKey { namespace, name } = pod.key();
    let eviction = json!({
           "apiVersion": "policy/v1",
           "kind": "Eviction",
           "metadata": {"name": name, "namespace": namespace},
           // With the version, a pod that has just asked for protection is not evicted on the strength of an old look.
    "deleteOptions": {"preconditions": {"uid": pod.uid, "resourceVersion": pod.resource_version}},
       });
    cx.writer.post(&format!("/api/v1/namespaces/{namespace}/pods/{name}/eviction"), &eviction).await
}
