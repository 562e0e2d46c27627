//! Gives the only pod of a Deployment a Ready successor before it is evicted.
//!
//! The pod loses the label that ties it to its ReplicaSet, which then makes another. It keeps its other labels, and so
//! its traffic. The Deployment is never written to, so there is nothing to restore on it and no HPA to fight.

pub mod eligibility;

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::json;

use self::eligibility::Eligible;
use super::Context;
use super::support::after;
use super::support::queue::{Again, Outcome};
use super::support::writer::{WriteError, unless_gone};
use crate::api::builtin::{PodRecord, Surge};
use crate::api::custom::conditions::whole_seconds;
use crate::api::names;
use crate::model::ObjectKey;
use crate::state::{Field, State};

const POLL: Duration = Duration::from_secs(1);
/// A drain that must go on evicts the pod within this time of a failed surge, and without another.
const FAILURE_MEMORY: Duration = Duration::from_mins(10);

/// Starts a surge if one is called for. Returns what the pod's eviction has to wait for.
pub async fn prepare(cx: &Context, pod: &PodRecord) -> Result<Option<String>, WriteError> {
    let waiting = || Some(format!("pod {} waits for its successor to be Ready", pod.key()));
    if pod.surge.is_some() {
        return Ok(is_waiting(&cx.state, pod).then(waiting).flatten());
    }
    match eligibility::of(&cx.state, pod).filter(|_| !has_failed(cx, pod)) {
        Some(Ok(eligible)) => start(cx, pod, eligible).await.map(|()| waiting()),
        Some(Err(why)) => {
            cx.events.warning(pod, "SurgeUnavailable", format_args!("It is evicted without a surge, since {why}"));
            Ok(None)
        }
        None => Ok(None),
    }
}

/// Whether the pod is in a surge and its successor is not Ready yet.
pub fn is_waiting(state: &State, pod: &PodRecord) -> bool {
    pod.surge.as_ref().is_some_and(|surge| {
        let replicas = state.pods.by(&Field::Owner(surge.replica_set.clone()));
        !replicas.iter().any(|other| other.is_ready && other.is_movable() && other.surge.is_none())
    })
}

pub fn has_failed(cx: &Context, pod: &PodRecord) -> bool {
    cx.failed_surges.lock().waiting(&pod.uid, Instant::now()).is_some()
}

/// One write does it all, so that no crash can leave a pod that does not say how to put it back.
async fn start(cx: &Context, pod: &PodRecord, eligible: Eligible) -> Result<(), WriteError> {
    let Eligible { deployment, template_hash, patience } = eligible;
    let deadline = whole_seconds(after(Timestamp::now(), patience));
    let surge =
        Surge { template_hash, replica_set: pod.owner_path.clone(), deployment_uid: deployment.uid.clone(), deadline };
    // With this owner, the pod goes if its Deployment is deleted meanwhile.
    let owner =
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": deployment.key.name, "uid": deployment.uid});
    let metadata = json!({
        "labels": {names::POD_TEMPLATE_HASH: null},
        "annotations": {names::SURGE: json!(surge).to_string()},
        "ownerReferences": [owner],
    });
    cx.writer.patch_lists(&cx.state.pods, pod.into(), json!({"metadata": metadata})).await?;
    cx.events.normal(
        pod,
        "Surging",
        format_args!("It is evicted once its successor is Ready, which may take until {deadline}"),
    );
    Ok(())
}

/// Puts a pod back into its ReplicaSet if its deadline has passed, or its node is no longer being drained.
pub async fn reconcile(cx: Arc<Context>, key: ObjectKey) -> Outcome {
    let pod = cx.state.pods.get(&key).filter(|pod| pod.deleted_by.is_none());
    let Some((pod, surge)) = pod.as_deref().and_then(|pod| Some((pod, pod.surge.as_deref()?))) else {
        return Ok(Again::ON_CHANGE);
    };
    let node = pod.node_name.as_ref().and_then(|name| cx.state.nodes.named(name));
    let is_late = Timestamp::now() >= surge.deadline;
    if !is_late && node.is_some_and(|node| node.has_taint(names::DISRUPTED_TAINT)) {
        return Ok(Again::after(POLL));
    }
    if is_late {
        cx.failed_surges.lock().start(pod.uid.clone(), (), FAILURE_MEMORY..=FAILURE_MEMORY, Instant::now());
        cx.events.warning(
            pod,
            "SurgeFailed",
            format_args!("It could not make way for a Ready successor by {}", surge.deadline),
        );
    }
    let metadata = json!({
        "labels": {names::POD_TEMPLATE_HASH: surge.template_hash},
        "annotations": {names::SURGE: null},
        "ownerReferences": [{"$patch": "delete", "uid": surge.deployment_uid}],
    });
    unless_gone(cx.writer.patch_lists(&cx.state.pods, pod.into(), json!({"metadata": metadata})).await)?;
    Ok(Again::ON_CHANGE)
}
