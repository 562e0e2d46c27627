//! Removes claims whose machine has vanished, and machines whose claim has. Both are confirmed afresh first.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use kube::api::ListParams;

use super::support::events::Subject;
use super::support::queue::Failure;
use super::{Context, node_claim};
use crate::api::custom::conditions;
use crate::provider::{MachineRef, Provider, ProviderError};
use crate::state::Field;

const PERIOD: Duration = Duration::from_mins(2);
/// Sweeps are asked for in bursts, and each reads every claim.
const LEAST_PAUSE: Duration = Duration::from_secs(3);

pub async fn run(cx: Arc<Context>) {
    loop {
        let mut is_complete = cx.state.is_synced();
        for provider in cx.providers.iter().filter(|_| cx.state.is_synced()) {
            if let Err(error) = sweep(&cx, &**provider).await {
                tracing::warn!(provider = provider.name(), %error, "garbage collection failed and removed nothing more");
                is_complete = false;
            }
        }
        report_undecodable(&cx);
        tokio::time::sleep(LEAST_PAUSE).await;
        tokio::time::timeout(if is_complete { PERIOD } else { 3 * LEAST_PAUSE }, cx.sweep_wanted.notified()).await.ok();
    }
}

async fn sweep(cx: &Context, provider: &dyn Provider) -> Result<(), Failure> {
    let claims = cx.state.claims.all();
    let machines = cx.call(provider, "List", provider.list()).await?;

    let listed: HashSet<_> = machines.iter().filter_map(|machine| machine.provider_id.as_ref()).collect();
    for claim in claims.iter().filter(|claim| provider.serves(&claim.spec.node_class_ref)) {
        let is_missing = claim.is(conditions::REGISTERED) && claim.provider_id().is_some_and(|id| !listed.contains(id));
        let nodes = cx.state.nodes_of(claim);
        if is_missing
            && !claim.is_deleting()
            && nodes.len() <= 1
            && !nodes.iter().any(|node| node.is_ready || node.deleted.is_some())
            && !cx.call(provider, "Get", provider.exists(&claim.as_ref().into())).await?
        {
            node_claim::delete(cx, claim, "garbage_collected", "its machine no longer exists").await?;
        }
    }

    let mut orphans: Vec<MachineRef> = machines.into_iter().filter(|machine| looks_orphaned(cx, machine)).collect();
    if !orphans.is_empty() {
        let claims = cx.writer.list_afresh(&cx.state.claims, &ListParams::default()).await?;
        orphans.retain(|machine| {
            !claims.iter().any(|claim| match claim.provider_id() {
                Some(id) => Some(id) == machine.provider_id.as_ref(),
                None => *claim.name() == *machine.claim_name,
            })
        });
    }
    for machine in orphans {
        remove(cx, provider, &machine).await?;
    }
    Ok(())
}

fn looks_orphaned(cx: &Context, machine: &MachineRef) -> bool {
    let Some(id) = machine.provider_id.clone().map(Field::ProviderId) else { return false };
    let is_launching = cx.state.claims.named(&machine.claim_name).is_some_and(|claim| claim.provider_id().is_none());
    !is_launching && !cx.state.claims.has(&id) && cx.state.nodes.keys_by(&id).len() <= 1
}

/// A Node that has registered is deleted instead, so that it is drained before its machine goes.
async fn remove(cx: &Context, provider: &dyn Provider, machine: &MachineRef) -> Result<(), Failure> {
    tracing::info!(provider_id = machine.provider_id.as_deref(), "removing a machine that has no NodeClaim");
    let nodes = machine.provider_id.clone().map(|id| cx.state.nodes.by(&Field::ProviderId(id))).unwrap_or_default();
    match nodes.iter().find(|node| node.has_termination_finalizer()) {
        Some(node) => Ok(cx.writer.delete(&cx.state.nodes, &node.key(), &node.uid, None).await?),
        None => match cx.call(provider, "Delete", provider.delete(machine)).await {
            Ok(()) | Err(ProviderError::NotFound | ProviderError::Pending(_)) => Ok(()),
            Err(error) => Err(error.into()),
        },
    }
}

fn report_undecodable(cx: &Context) {
    for feed in cx.state.feeds() {
        for (key, broken) in feed.broken() {
            let message =
                format!("Joiner cannot read this {} and ignores it: {}", feed.resource().kind, broken.problem);
            cx.events.warning(Subject::new(feed.resource(), key, broken.uid), "Undecodable", message);
        }
    }
}
