//! Gives a claim to each machine that a provider has found running without one.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use kube::ResourceExt;
use serde_json::json;

use super::Context;
use super::provisioning::purchase;
use super::support::offers;
use super::support::writer::WriteError;
use super::support::{claims, readiness};
use crate::api::custom::{NodeClaim, NodePool, Requirement, fingerprint};
use crate::api::names;
use crate::model::{Effect, Pool, keys};
use crate::provider::{Provider, Stray};
use crate::state::Field;

const PERIOD: Duration = Duration::from_secs(2);

pub async fn run(cx: Arc<Context>) {
    loop {
        tokio::time::sleep(PERIOD).await;
        for provider in cx.providers.iter().filter(|_| cx.state.is_synced()) {
            adopt_all(&cx, &**provider).await;
        }
    }
}

async fn adopt_all(cx: &Context, provider: &dyn Provider) {
    let mut strays = provider.strays();
    let starting = cx.state.claims.by(&Field::Starting);
    strays.retain(|stray| {
        let id = Field::ProviderId(stray.provider_id.clone());
        // Without a Node here, the machine may be another cluster's, and its claim would time out and remove it.
        cx.state.nodes.has(&id)
            && !cx.state.claims.has(&id)
            && starting.iter().all(|claim| claim.annotation(names::ADOPTS) != Some(&stray.provider_id))
    });
    if strays.is_empty() {
        return;
    }
    // A static pool would answer an extra node by deleting one.
    let pools = cx.state.pools.all().into_iter().filter(|pool| provider.serves(pool.class_ref()));
    let pools = pools.filter_map(|pool| Some((readiness::pool(&cx.state, &cx.inventory, &pool).ok()?, pool)));
    let pools = pools
        .sorted_by_key(|(model, pool)| (pool.is_static(), Reverse((model.weight, model.name.clone()))))
        .collect_vec();
    for stray in strays {
        let Some(claim) = pools.iter().find_map(|(model, pool)| claim_for(cx, &stray, pool, model)) else { continue };
        match purchase::create(cx, &claim, "adopted").await {
            Ok(_) => tracing::info!(nodeclaim = claim.name(), provider_id = &*stray.provider_id, "adopted a machine"),
            Err(WriteError::Exists) => {}
            Err(error) => tracing::warn!(provider_id = &*stray.provider_id, %error, "cannot adopt a machine"),
        }
    }
}

/// `None` if the pool would not have bought such a machine, or would evict its pods.
fn claim_for(cx: &Context, stray: &Stray, pool: &NodePool, model: &Pool) -> Option<NodeClaim> {
    let known = model.instance_types.iter().find(|known| known.name == stray.instance_type)?;
    let mut claim = claims::from_template(pool);
    let mut labels = offers::made_up_labels(&claim, &model.instance_types);
    labels.extend(&model.labels);
    labels.extend(&known.node_labels(known.offerings.first()?));
    let nodes = cx.state.nodes.by(&Field::ProviderId(stray.provider_id.clone()));
    let in_service = nodes.iter().find(|node| !node.has_taint(names::UNREGISTERED_TAINT));
    let would_evict = in_service.is_some_and(|node| {
        let mut evicting = claim.spec.taints.iter().filter(|taint| taint.effect == Effect::NoExecute);
        evicting.any(|taint| !node.taints.iter().any(|own| own.is_like(taint)))
    });
    if would_evict || !model.requirements.matches(&labels) {
        return None;
    }
    if in_service.is_some() {
        claim.spec.startup_taints.clear();
    }
    // The same machine always gives the same name, so that a retry cannot adopt it twice.
    claim.metadata.name = Some(claims::name_in(pool.name(), &fingerprint(&json!(stray.provider_id))));
    claim.annotations_mut().insert(names::ADOPTS.to_owned(), stray.provider_id.to_string());
    claim.labels_mut().insert(keys::MACHINE_GROUP.to_owned(), known.name.to_string());
    claim.spec.requirements.push(Requirement::one_of(keys::MACHINE_GROUP, [known.name.clone()]));
    Some(claim)
}
