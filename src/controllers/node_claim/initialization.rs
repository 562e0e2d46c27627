//! Waits until the Node can run the pods that it was bought for.

use serde_json::json;

use super::Pass;
use crate::api::builtin::NodeRecord;
use crate::api::custom::conditions::{self, Verdict};
use crate::api::names;
use crate::controllers::steering::hold;
use crate::controllers::support::startup::obstacle;
use crate::controllers::support::writer::WriteError;
use crate::model::keys;

/// A Node with less than this share of its expected capacity is reported.
const CONSISTENT_SHARE: f64 = 0.9;

pub async fn run(pass: &mut Pass<'_>, node: &NodeRecord) -> Result<(), WriteError> {
    let cx = pass.cx;
    let obstacle =
        if pass.is(conditions::INITIALIZED) || node.is_initialized() { None } else { obstacle(&pass.claim, node) };
    match hold::time_left(node, obstacle.is_none(), pass.now).filter(|_| cx.settings.steering) {
        Some(left) if !left.is_zero() => {
            pass.wake_in(left);
            // Telling each step of a usual start would cost a write for each. If the node is stuck, the hold ends and it is told.
            pass.set(
                conditions::INITIALIZED,
                Verdict::unknown("NodeHeld", "it opens once it is ready and its pods are nominated"),
            );
            return Ok(());
        }
        _ if node.has_taint(names::HOLD_TAINT) => return hold::lift(&cx.state, &cx.writer, &node.name).await,
        _ => {}
    }
    if let Some(verdict) = obstacle {
        pass.set(conditions::INITIALIZED, verdict);
        return Ok(());
    }
    if !node.is_initialized() {
        cx.writer
            .patch(&cx.state.nodes, node.into(), json!({"metadata": {"labels": {keys::INITIALIZED: "true"}}}))
            .await?;
    }
    pass.set(conditions::INITIALIZED, Verdict::True);
    check_consistency(pass, node);
    Ok(())
}

fn check_consistency(pass: &mut Pass<'_>, node: &NodeRecord) {
    let expected = pass.status.capacity.parse("status.capacity").unwrap_or_default();
    let requests = pass.claim.requests();
    let mut requested = requests.iter().map(|(name, _)| (name, expected.get(name), node.capacity.get(name)));
    let verdict = match requested.find(|(_, expected, found)| found.as_f64() < CONSISTENT_SHARE * expected.as_f64()) {
        Some((name, expected, found)) => {
            let message = format!("expected {expected} of {name}, and the Node has {found}");
            pass.cx.events.warning(&*pass.claim, "FailedConsistencyCheck", &message);
            Verdict::no("ConsistencyCheckFailed", message)
        }
        None => Verdict::True,
    };
    pass.set(conditions::CONSISTENT_STATE_FOUND, verdict);
}
