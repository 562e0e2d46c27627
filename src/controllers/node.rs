//! Lets a deleted Node go when no claim's termination will: it has no claim, or it shares its claim with another Node.

use std::sync::Arc;
use std::time::Duration;

use super::support::queue::{Again, Outcome};
use super::{Context, drain};
use crate::model::ObjectKey;
use crate::provider::{MachineRef, ProviderError};
use crate::state::Field;

const POLL: Duration = Duration::from_secs(5);

pub async fn reconcile(cx: Arc<Context>, key: ObjectKey) -> Outcome {
    let Some(node) = cx.state.nodes.get(&key) else { return Ok(Again::ON_CHANGE) };
    let is_held_by_us = node.has_termination_finalizer();
    let provider = cx.state.class_of_node(&node).and_then(|class| cx.provider(&class));
    let (Some(deleted), Some(provider), true) = (node.deleted, provider, is_held_by_us) else {
        return Ok(Again::ON_CHANGE);
    };
    if !cx.state.is_synced() {
        return Ok(Again::after(POLL));
    }
    let claims = cx.state.claims_of(&node);
    let has_twin =
        node.provider_id.as_ref().is_some_and(|id| cx.state.nodes.keys_by(&Field::ProviderId(id.clone())).len() > 1);
    if claims.iter().any(|claim| claim.is_deleting() || !has_twin) {
        return Ok(Again::ON_CHANGE);
    }

    let machine = MachineRef { provider_id: node.provider_id.clone(), ..MachineRef::default() };
    if let drain::Progress::Waiting(_, again) = drain::empty(&cx, provider, &machine, &node, deleted, None).await? {
        return Ok(again);
    }
    // With a twin, the machine still has a Node, and perhaps pods.
    if !has_twin && machine.provider_id.is_some() {
        match cx.call(provider, "Delete", provider.delete(&machine)).await {
            Ok(()) | Err(ProviderError::Pending(_)) => return Ok(Again::after(POLL)),
            Err(ProviderError::NotFound) => {}
            Err(error) => return Err(error.into()),
        }
    }
    drain::release(&cx, &node.name).await?;
    Ok(Again::ON_CHANGE)
}
