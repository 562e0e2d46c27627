//! Asks about all offerings of a pool once one of them is denied.
//!
//! Otherwise a price cap would be found size by size, with a round of claims for each.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use kube::ResourceExt;
use serde_json::json;

use super::question::Question;
use super::{Asker, CONCURRENT_QUESTIONS};
use crate::api::custom::{NodeClaim, NodePool, Planned};
use crate::api::names;
use crate::controllers::Context;
use crate::controllers::support::offers::{self, Offer};
use crate::controllers::support::readiness;
use crate::controllers::support::vetoes::Screening;
use crate::model::{Denials, Pool, Resources};
use crate::policy::Objection;

const TICK: Duration = Duration::from_secs(1);

/// The claim without what is particular to its pods.
fn probe(claim: &NodeClaim, pool: &NodePool) -> NodeClaim {
    let mut probe = claim.clone();
    probe.annotations_mut().remove(names::REPLACES);
    probe.annotations_mut().insert(names::PLAN.to_owned(), json!(Planned::default()).to_string());
    probe.spec.requirements.clone_from(&pool.spec.template.spec.requirements);
    probe.spec.resources = Default::default();
    probe
}

impl Asker<'_> {
    fn pool(self, name: &str) -> Option<(Arc<NodePool>, Pool)> {
        let pool = self.state.pools.named(name)?;
        readiness::pool(self.state, self.inventory, &pool).ok().map(|model| (pool, model))
    }

    /// What the policy denies to every claim like this one, whose offer `denied` it has just denied.
    /// A claim that was not planned says nothing about its pool.
    pub(super) async fn screen(self, claim: &NodeClaim, denied: Offer<'_>) -> Arc<Denials> {
        let Some(name) = claim.pool_name().filter(|_| claim.annotation(names::PLAN).is_some()) else {
            return Arc::default();
        };
        let _turn = self.inventory.vetoes.turn.lock().await;
        let Some((pool, model)) = self.pool(name) else { return Arc::default() };
        let labels =
            claim.model_labels().filtered(|key| model.labels.contains(key) || model.requirements.get(key).is_some());
        let known = Arc::new(model.vetoes.denials(&labels).cloned().unwrap_or_default());
        if known.get(&denied.instance_type.name, &denied.offering.labels).is_some() {
            return known;
        }
        let probe = Arc::new(probe(claim, &pool));
        let question = Question::new(&probe, &model.instance_types, true);
        let Err(denial @ Objection::Denied(_)) = self.engine.ask(&question.about(denied)).await else { return known };
        let mut denials = Arc::unwrap_or_clone(known);
        denials.set(&denied.instance_type.name, &denied.offering.labels, Some(denial.to_string().into()));
        self.ask_about_all(&probe, &model, &mut denials, false).await;
        let screening = Screening::new(&pool, probe, denials);
        tracing::info!(nodepool = name, denied = screening.denials.count(), "asked the policy about every offering");
        self.inventory.vetoes.enter((model.name, labels), screening.clone());
        screening.denials
    }

    /// It asks about the offerings that are on record as denied, or about the others. A failure leaves the rest as it is.
    async fn ask_about_all(self, probe: &NodeClaim, pool: &Pool, denials: &mut Denials, of_denied: bool) {
        let instance_types = offers::as_if_plentiful(&pool.instance_types);
        let mut offers = offers::ranked(probe, &instance_types, &Resources::default()).unwrap_or_default();
        offers.retain(|offer| denials.get(&offer.instance_type.name, &offer.offering.labels).is_some() == of_denied);
        let question = Question::new(probe, &instance_types, true);
        let ask = async |at: usize| (at, self.engine.ask(&question.about(offers[at])).await);
        let mut answers = futures::stream::iter(0..offers.len()).map(ask).buffered(CONCURRENT_QUESTIONS);
        while let Some((at, answer @ (Ok(_) | Err(Objection::Denied(_))))) = answers.next().await {
            let reason = answer.err().map(|denial| denial.to_string().into());
            denials.set(&offers[at].instance_type.name, &offers[at].offering.labels, reason);
        }
    }
}

/// Asks again about what was denied, with a backoff.
pub async fn keep_current(cx: Arc<Context>) {
    let Some(asker) = cx.asker() else { return std::future::pending().await };
    loop {
        tokio::time::sleep(TICK).await;
        let _turn = cx.inventory.vetoes.turn.lock().await;
        for (scope, screening) in cx.inventory.vetoes.due(|name| cx.state.pools.named(name), Instant::now()) {
            let Some((_, pool)) = asker.pool(&scope.0) else { continue };
            let mut denials = Denials::clone(&screening.denials);
            asker.ask_about_all(&screening.probe, &pool, &mut denials, true).await;
            let has_eased = denials.count() < screening.denials.count();
            cx.inventory.vetoes.enter(scope, screening.renewed(denials));
            if has_eased {
                cx.batcher.request();
            }
        }
    }
}
