//! Drives the stand-in kubelet from the shared watches.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use parking_lot::Mutex;

use super::support::queue::{Again, Outcome, Queue};
use super::support::writer::{WriteError, unless_gone, within_deadline};
use super::support::{after, between};
use super::{Context, Task};
use crate::api::builtin::{NodeRecord, PodRecord};
use crate::model::ObjectKey;
use crate::provider::kwok::Kubelet;
use crate::state::Field;

/// When each node's lease was last renewed.
type Heartbeats = Mutex<HashMap<ObjectKey, Instant>>;

pub fn start(cx: &Arc<Context>, kubelet: Kubelet) -> [Task; 2] {
    let (for_nodes, heartbeats) = (kubelet.clone(), Arc::new(Heartbeats::default()));
    let (nodes, node_loop) =
        Queue::serve("kwok.node", 16, cx, move |cx, key| tend_node(cx, for_nodes.clone(), heartbeats.clone(), key));
    let (pods, pod_loop) = Queue::serve("kwok.pod", 32, cx, move |cx, key| tend_pod(cx, kubelet.clone(), key));

    let (state, pods_of_nodes) = (cx.state.clone(), pods.clone());
    let on_node = move |key: &ObjectKey, is_new: bool| {
        nodes.add(key.clone());
        if is_new {
            state.pods.keys_by(&Field::NodeName(key.name.clone())).into_iter().for_each(|pod| pods_of_nodes.add(pod));
        }
    };
    let listener = on_node.clone();
    cx.state.nodes.on_change(move |change| listener(&change.key, change.old.is_none()));
    cx.state.pods.on_change(move |change| {
        if change.new.as_deref().is_some_and(needs_tending) {
            pods.add(change.key.clone());
        }
    });
    cx.state.nodes.all_keyed().iter().for_each(|(key, _)| on_node(key, true));
    [("kwok.node", node_loop), ("kwok.pod", pod_loop)]
}

fn needs_tending(pod: &PodRecord) -> bool {
    pod.node_name.is_some() && (pod.deleted_by.is_some() || !(pod.is_ready || pod.is_finished()))
}

fn simulated(cx: &Context, name: &str) -> Option<Arc<NodeRecord>> {
    cx.state.nodes.named(name).filter(|node| Kubelet::serves(node))
}

async fn tend_node(cx: Arc<Context>, kubelet: Kubelet, heartbeats: Arc<Heartbeats>, key: ObjectKey) -> Outcome {
    let Some(node) = simulated(&cx, &key.name) else {
        heartbeats.lock().remove(&key);
        return Ok(Again::ON_CHANGE);
    };
    if !node.is_ready {
        cx.state.nodes.note(&within_deadline(kubelet.report_ready(&node)).await?).map_err(WriteError::from)?;
    }
    let since = heartbeats.lock().get(&key).map(Instant::elapsed);
    if let Some(wait) = since.and_then(|since| Kubelet::HEARTBEAT.checked_sub(since)) {
        return Ok(Again::after(wait));
    }
    within_deadline(kubelet.renew_lease(&node)).await?;
    heartbeats.lock().insert(key, Instant::now());
    Ok(Again::after(Kubelet::HEARTBEAT))
}

async fn tend_pod(cx: Arc<Context>, kubelet: Kubelet, key: ObjectKey) -> Outcome {
    let is_ours = |pod: &Arc<PodRecord>| pod.node_name.as_ref().is_some_and(|node| simulated(&cx, node).is_some());
    let Some(pod) = cx.state.pods.get(&key).filter(|pod| needs_tending(pod)).filter(is_ours) else {
        return Ok(Again::ON_CHANGE);
    };
    let Some(deleted_by) = pod.deleted_by else {
        cx.state.pods.note(&within_deadline(kubelet.run_pod(&pod)).await?).map_err(WriteError::from)?;
        return Ok(Again::ON_CHANGE);
    };
    if let Some(stopping) = pod.simulated_stop {
        let asked = deleted_by.saturating_sub(pod.grace_period).unwrap_or(deleted_by);
        let wait = between(Timestamp::now(), after(asked, stopping).min(deleted_by));
        if !wait.is_zero() {
            return Ok(Again::after(wait));
        }
    }
    unless_gone(within_deadline(kubelet.remove_pod(&pod)).await)?;
    Ok(Again::ON_CHANGE)
}
