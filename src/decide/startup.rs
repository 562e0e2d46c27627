//! Whether a Node that has joined can run the pods that it was bought for, and how long that takes.

use std::time::Duration;

use itertools::Itertools;

use crate::api::builtin::NodeRecord;
use crate::api::custom::conditions::{self, Verdict};
use crate::api::custom::{NodeClaim, Taint};
use crate::api::names;
use crate::model::between;
use crate::state::State;

fn taints(node: &NodeRecord) -> impl Iterator<Item = &Taint> {
    node.taints.iter().filter(|taint| *taint.key != *names::HOLD_TAINT)
}

pub fn startup_taint<'n>(claim: &NodeClaim, node: &'n NodeRecord) -> Option<&'n Taint> {
    taints(node).find(|taint| claim.startup_taints().iter().any(|own| own.is_like(taint)))
}

/// What the Node still lacks, leaving aside Joiner's own hold.
pub fn obstacle(state: &State, claim: &NodeClaim, node: &NodeRecord) -> Option<Verdict> {
    if !node.is_ready {
        return Some(Verdict::unknown("NodeNotReady", "the Node is not Ready"));
    }
    if let Some(taint) = startup_taint(claim, node) {
        return Some(Verdict::unknown(
            "StartupTaintsExist",
            format!("the Node still has the taint {}", taint.to_model()),
        ));
    }
    if let Some(taint) = taints(node).find(|taint| taint.is_transient()) {
        return Some(Verdict::unknown(
            "KnownEphemeralTaintsExist",
            format!("the Node still has the taint {}", taint.to_model()),
        ));
    }
    let is_published =
        |driver: &str| state.device_pools(&node.name).iter().any(|pool| pool.is_complete && *pool.driver == *driver);
    if let Some(driver) =
        claim.requested_drivers().find(|driver| !state.resource_slices.is_absent() && !is_published(driver))
    {
        return Some(Verdict::unknown(
            "DRADriverPoolsNotPublished",
            format!("the driver {driver} has not published the Node's devices"),
        ));
    }
    let requests = claim.requests();
    let (missing, _) =
        requests.iter().find(|(name, amount)| amount.is_positive() && !node.allocatable.get(name).is_positive())?;
    Some(Verdict::unknown("ResourceNotRegistered", format!("the Node has no allocatable {missing}")))
}

/// The median time from the creation of these claims to their initialization.
pub fn usual_time<'c>(claims: impl Iterator<Item = &'c NodeClaim>) -> Duration {
    let times = claims.filter_map(|claim| Some(between(claim.created(), claim.since(conditions::INITIALIZED)?)));
    let times = times.sorted().collect_vec();
    times.get(times.len() / 2).copied().unwrap_or_default()
}
