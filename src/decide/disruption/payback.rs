//! What a move must save to pay for itself before the pool's pods have changed.

use std::time::Duration;

use crate::api::custom::NodeClaim;
use crate::decide::churn::Trend;
use crate::decide::startup;

/// The threshold is what a move must save in a pool that takes this many hours or more to turn over.
const CALM_HOURS: f64 = 26.0;
/// A rising load soon fills the room that a move would give up.
const WHILE_RISING: f64 = 4.0;
/// The time from a replacement's start to the end of its source.
const DRAIN: Duration = Duration::from_secs(15);

/// By how much the threshold is multiplied. Where waste comes back at some rate and each repair has a cost, the sum of
/// both is least if the waste is let grow with the square root of that rate.
pub fn factor(trend: Trend, pods: usize) -> f64 {
    (CALM_HOURS * trend.turnover(pods)).sqrt().max(1.0) * if trend.is_rising { WHILE_RISING } else { 1.0 }
}

/// [`Terms::overlap`](crate::model::Terms::overlap), with the median boot time of the pool's claims.
pub fn overlap<'c>(trend: Trend, pods: usize, claims: impl Iterator<Item = &'c NodeClaim>) -> f64 {
    (startup::usual_time(claims) + DRAIN).as_secs_f64() / 3600.0 * trend.turnover(pods)
}
