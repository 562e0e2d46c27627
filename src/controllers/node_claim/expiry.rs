//! Deletes a claim that has lived as long as it may. No budget holds that up.

use super::{Flow, Pass, delete};
use crate::controllers::support::after;
use crate::controllers::support::writer::WriteError;

const RETRY: std::time::Duration = std::time::Duration::from_mins(1);

pub async fn run(pass: &mut Pass<'_>) -> Result<Flow, WriteError> {
    let lifetime = pass.claim.spec.expire_after.parse().ok().flatten();
    if !lifetime.is_some_and(|lifetime| pass.has_come(after(pass.claim.created(), lifetime))) {
        return Ok(Flow::Continue);
    }
    if let Some(obstacle) = pass.cx.removal_obstacle(&pass.claim) {
        pass.cx.events.normal(&*pass.claim, "DisruptionBlocked", format_args!("It has expired, but {obstacle}"));
        pass.wake_in(RETRY);
        return Ok(Flow::Continue);
    }
    let why = format!("it is older than its expireAfter of {}", pass.claim.spec.expire_after);
    delete(pass.cx, &pass.claim, "expired", &why).await?;
    pass.cx.events.normal(&*pass.claim, "DisruptionTerminating", format_args!("Deleted, since {why}"));
    Ok(Flow::Stop)
}
