//! The taint that keeps pods off a new node until its own have been nominated.

use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::api::builtin::NodeRecord;
use crate::api::custom::{NodeClaim, Taint};
use crate::api::names;
use crate::controllers::context::Context;
use crate::controllers::support::startup;
use crate::controllers::support::writer::{WriteError, Writer};
use crate::controllers::support::{after, between};
use crate::controllers::survey::daemons;
use crate::fit::runs_on;
use crate::model::{Effect, Labels, Name, Node, Pod, keys};
use crate::state::{Field, State};

/// A node that is not ready by then may be waiting for something that the hold keeps out.
const WHILE_STARTING: Duration = Duration::from_mins(1);
/// Steering opens a ready node well before this. It is for when steering cannot.
const AT_MOST: Duration = Duration::from_mins(2);

/// The hold for a Node that is registering, unless it would be of no use or could keep the node from starting.
pub fn for_node(cx: &Context, claim: &NodeClaim, name: &Name, labels: &Labels, now: Timestamp) -> Option<Taint> {
    claim.annotation(names::PLAN).filter(|_| cx.settings.steering && claim.annotation(names::REPLACES).is_none())?;
    let hold = Taint::new(names::HOLD_TAINT, Effect::NoSchedule);
    let node = Node {
        name: name.clone(),
        labels: labels.clone(),
        taints: claim.spec.taints.iter().map(Taint::to_model).collect(),
        ..Node::default()
    };
    let is_shut_out = |daemon: &Pod| !hold.to_model().is_tolerated_by(&daemon.rules.tolerations);
    let deadlocks = |daemon: &Pod| is_shut_out(daemon) && runs_on(daemon, &node) && may_be_needed(daemon, claim);
    (!daemons(&cx.state).0.iter().any(|daemon| deadlocks(daemon))).then(|| hold.added(now))
}

/// A daemon that starts a node tolerates the taints of one that is starting. A device plugin need not.
fn may_be_needed(daemon: &Pod, claim: &NodeClaim) -> bool {
    let needs_device = claim.requests().iter().any(|(name, _)| name.is_device());
    let not_ready = Taint::new(names::NOT_READY_TAINT, Effect::NoSchedule);
    let mut starting = claim.spec.startup_taints.iter().chain([&not_ready]);
    needs_device || starting.any(|taint| taint.to_model().is_tolerated_by(&daemon.rules.tolerations))
}

/// `None` if the node is not held.
pub fn time_left(node: &NodeRecord, is_otherwise_ready: bool, now: Timestamp) -> Option<Duration> {
    let hold = node.taints.iter().find(|taint| *taint.key == *names::HOLD_TAINT)?;
    let longest = if is_otherwise_ready { AT_MOST } else { WHILE_STARTING };
    Some(between(now, after(hold.time_added.unwrap_or(node.created), longest)))
}

/// Whether only the hold keeps the node from being initialized.
pub fn is_all_that_is_left(state: &State, node: &NodeRecord) -> bool {
    state.claims_of(node).iter().all(|claim| startup::obstacle(claim, node).is_none())
}

pub async fn lift(state: &State, writer: &Writer, name: &str) -> Result<(), WriteError> {
    let open = |node: &NodeRecord| {
        let others = node.taints.iter().filter(|taint| *taint.key != *names::HOLD_TAINT);
        let mut patch = json!({"spec": {"taints": others.map(|taint| json!(taint)).collect::<Value>()}});
        if is_all_that_is_left(state, node) {
            patch["metadata"] = json!({"labels": {keys::INITIALIZED: "true"}});
        }
        node.has_taint(names::HOLD_TAINT).then_some(patch)
    };
    writer.edit_node(&state.nodes, name, open).await
}

/// Leaves no node shut behind a Joiner that is stopping.
pub async fn lift_all(cx: &Context) {
    let lift = async |node: std::sync::Arc<NodeRecord>| {
        if let Err(error) = lift(&cx.state, &cx.steering_writer, &node.name).await {
            tracing::warn!(node = &*node.name, %error, "cannot lift a hold");
        }
    };
    futures::stream::iter(cx.state.nodes.by(&Field::Held)).for_each_concurrent(32, lift).await;
}
