//! Replaces a node that has been unhealthy for too long, whatever protects its pods.

use std::time::Duration;

use jiff::Timestamp;

use super::{Flow, Pass, delete};
use crate::api::builtin::NodeRecord;
use crate::controllers::support::after;
use crate::controllers::support::writer::WriteError;
use crate::provider::Provider;
use crate::state::Field;

/// With more unhealthy nodes than this, the cause is unlikely to be the nodes, and new ones would not help.
const MOST_UNHEALTHY_PERCENT: usize = 20;
const RETRY_BRAKE: Duration = Duration::from_secs(20);

/// When the node's first fault has lasted long enough, and what that fault is.
fn fault(provider: &dyn Provider, node: &NodeRecord) -> Option<(Timestamp, String)> {
    let faults = provider.repair_policies().iter().filter_map(|policy| {
        let found =
            node.conditions.iter().find(|own| *own.kind == *policy.condition && *own.status == *policy.status)?;
        Some((
            after(found.since, policy.patience),
            format!("{} has been {} since {}", found.kind, found.status, found.since),
        ))
    });
    faults.min()
}

/// The fault for which the node is to be removed now.
pub fn due(pass: &mut Pass<'_>, node: &NodeRecord) -> Option<String> {
    let (cx, provider) = (pass.cx, pass.provider);
    let (time, why) = fault(provider, node).filter(|_| cx.settings.policies.gates.node_repair)?;
    if !pass.has_come(time) {
        return None;
    }
    let peers = match pass.claim.pool_name() {
        Some(pool) => {
            cx.state.claims.by(&Field::Pool(pool.into())).iter().flat_map(|claim| cx.state.nodes_of(claim)).collect()
        }
        None => cx.state.nodes.all(),
    };
    let unhealthy = peers.iter().filter(|peer| fault(provider, peer).is_some()).count();
    let is_braked = unhealthy > (peers.len() * MOST_UNHEALTHY_PERCENT).div_ceil(100);
    if is_braked {
        let message =
            format!("{unhealthy} of {} nodes are unhealthy, which is over {MOST_UNHEALTHY_PERCENT}%", peers.len());
        cx.events.warning(node, "NodeRepairBlocked", message);
    }
    if is_braked || !cx.state.is_synced() {
        pass.wake_in(RETRY_BRAKE);
        return None;
    }
    Some(why)
}

/// The claim's termination finds the same fault, and so waits for no pod.
pub async fn run(pass: &mut Pass<'_>, node: &NodeRecord) -> Result<Flow, WriteError> {
    let Some(why) = due(pass, node) else { return Ok(Flow::Continue) };
    delete(pass.cx, &pass.claim, "unhealthy", &why).await?;
    pass.cx.events.warning(node, "DisruptionTerminating", format_args!("Repairing the node: {why}"));
    Ok(Flow::Stop)
}
