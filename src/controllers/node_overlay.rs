//! Says on each NodeOverlay whether it is in force.

use std::sync::Arc;

use jiff::Timestamp;

use super::Context;
use super::support::overlays::{self, Rejection};
use super::support::queue::{Again, Outcome};
use super::support::writer::{difference, unless_gone};
use crate::api::custom::conditions::{self, Verdict};
use crate::model::ObjectKey;

pub async fn reconcile(cx: Arc<Context>, key: ObjectKey) -> Outcome {
    let Some(overlay) = cx.state.overlays.get(&key) else { return Ok(Again::ON_CHANGE) };
    let verdict = match overlays::ruling(&cx.state, &cx.inventory).rejected.get(&key.name) {
        _ if !cx.settings.policies.gates.node_overlay => {
            Verdict::no("FeatureGateOff", "the feature gate NodeOverlay is off")
        }
        Some(rejection @ Rejection::Conflict { .. }) => Verdict::no("Conflict", rejection),
        Some(rejection @ Rejection::Invalid(_)) => Verdict::no("RuntimeValidation", rejection),
        None => Verdict::True,
    };
    let (mut status, now) = (overlay.status.clone().unwrap_or_default(), Timestamp::now());
    status.conditions.set(conditions::VALIDATION_SUCCEEDED, verdict, &overlay.metadata, now);
    status.conditions.summarize(&[conditions::VALIDATION_SUCCEEDED], &overlay.metadata, now);
    if let Some(patch) = difference(&overlay.status, &status) {
        unless_gone(cx.writer.patch_status(&cx.state.overlays, (&overlay.metadata).into(), patch).await)?;
    }
    Ok(Again::ON_CHANGE)
}
