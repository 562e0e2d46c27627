//! Creates the claims of a plan.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;

use super::Seat;
use crate::api::custom::NodeClaim;
use crate::controllers::context::Context;
use crate::controllers::support::claims;
use crate::controllers::support::writer::WriteError;
use crate::model::ObjectKey;
use crate::planner::Launch;

const CONCURRENT_CREATES: usize = 16;
const ATTEMPTS: u32 = 3;
/// How long a pool is passed over once the API server has refused one of its claims.
const BENCHED_FOR: std::ops::RangeInclusive<Duration> = Duration::from_secs(20)..=Duration::from_mins(5);

pub async fn carry_out(cx: &Context, launches: &[Launch]) {
    futures::stream::iter(launches).for_each_concurrent(CONCURRENT_CREATES, |launch| buy(cx, launch)).await;
}

async fn buy(cx: &Context, launch: &Launch) {
    let is_benched = cx.benched_pools.lock().waiting(&launch.pool, Instant::now()).is_some();
    let pool = cx.state.pools.named(&launch.pool).filter(|pool| pool.metadata.deletion_timestamp.is_none());
    let Some(pool) = pool.filter(|_| !is_benched) else { return };
    match create(cx, &claims::for_launch(launch, &pool), "provisioned").await {
        Ok(claim) => {
            tracing::debug!(nodeclaim = claim.name(), pods = launch.node.pods.len(), "created a NodeClaim");

            for pod in &launch.node.pods {
                cx.ledger.lock().seat(&pod.key, Seat::Bought(claim.name().into()), Instant::now());
                if let Some(record) = cx.state.pods.get(&pod.key) {
                    cx.events.normal(&*record, "Nominated", format_args!("Planned for the NodeClaim {}", claim.name()));
                }
            }
        }
        Err(error) => {
            tracing::warn!(nodepool = &*launch.pool, %error, "cannot create a NodeClaim");
            cx.events.warning(&*pool, "FailedCreate", format!("Cannot create a NodeClaim: {error}"));
            let mut benched = cx.benched_pools.lock();
            if matches!(error, WriteError::Refused { code, .. } if code != 429)
                && benched.waiting(&launch.pool, Instant::now()).is_none()
            {
                benched.start(launch.pool.clone(), error.to_string(), BENCHED_FOR, Instant::now());
            }
            cx.batcher.request();
        }
    }
}

/// `reason` is the label of the metric.
pub async fn create(cx: &Context, claim: &NodeClaim, reason: &str) -> Result<Arc<NodeClaim>, WriteError> {
    create_once(cx, claim).await.inspect(|claim| cx.metrics.claim_created(claim, reason))
}

async fn create_once(cx: &Context, claim: &NodeClaim) -> Result<Arc<NodeClaim>, WriteError> {
    let mut attempt = 1;
    loop {
        match cx.writer.create(&cx.state.claims, claim).await {
            Err(WriteError::Unknown(_)) if attempt < ATTEMPTS => attempt += 1,
            Err(WriteError::Exists) if attempt > 1 => {
                return cx.writer.read(&cx.state.claims, &ObjectKey::global(claim.name())).await;
            }
            result => return result,
        }
    }
}
