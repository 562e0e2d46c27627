//! Finds the cheapest offering that the policy allows for one claim.

use std::sync::Arc;

use futures::StreamExt;
use itertools::Itertools;

use super::question::Question;
use super::{Asker, CONCURRENT_QUESTIONS};
use crate::api::custom::NodeClaim;
use crate::controllers::support::offers::{self, Offer};
use crate::model::{InstanceType, Name, Offering, Resources};
use crate::policy::{Consent, Objection};

pub struct Request {
    pub claim: Arc<NodeClaim>,
    pub instance_types: Arc<[InstanceType]>,
    /// What the limits of the claim's pool leave for it.
    pub headroom: Resources,
}

#[derive(Clone)]
pub struct Permit {
    pub instance_type: Name,
    pub offering: Offering,
    pub consent: Consent,
    /// Why the first choice is not the one that is allowed.
    pub passed_over: Option<Objection>,
}

impl Permit {
    pub fn is_for(&self, offer: &Offer<'_>) -> bool {
        self.instance_type == offer.instance_type.name
            && self.offering.labels == offer.offering.labels
            && self.offering.price == offer.offering.price
    }
}

impl Asker<'_> {
    /// A denial of a planned claim is entered in the inventory, so that the next plan differs.
    /// `None` if the claim has no offering to ask about.
    pub async fn inquire(
        self,
        Request { claim, instance_types, headroom }: &Request,
    ) -> Option<Result<Permit, Objection>> {
        let offers = offers::ranked(claim, instance_types, headroom).ok()?;
        let (&first, others) = offers.split_first()?;
        let question = Question::new(claim, instance_types, self.is_dry_run);
        let permit = |offer: Offer<'_>, consent, passed_over| Permit {
            instance_type: offer.instance_type.name.clone(),
            offering: offer.offering.clone(),
            consent,
            passed_over,
        };
        let denial = match self.engine.ask(&question.about(first)).await {
            Err(denial @ Objection::Denied(_)) => denial,
            answer => return Some(answer.map(|consent| permit(first, consent, None))),
        };

        let known = self.screen(claim, first).await;
        let is_news = |offer: &Offer<'_>| known.get(&offer.instance_type.name, &offer.offering.labels).is_none();
        let others = others.iter().copied().filter(is_news).collect_vec();
        let ask = async |at: usize| (at, self.engine.ask(&question.about(others[at])).await);
        let mut answers = futures::stream::iter(0..others.len()).map(ask).buffered(CONCURRENT_QUESTIONS);
        while let Some((at, answer)) = answers.next().await {
            if !matches!(answer, Err(Objection::Denied(_))) {
                return Some(answer.map(|consent| permit(others[at], consent, Some(denial))));
            }
        }
        if let Some((planned, pool)) = claim.planned().zip(claim.pool_name()).filter(|_| is_news(&first)) {
            self.inventory.vetoes.bar(&pool.into(), planned.pod_keys(), &denial.to_string().into());
        }
        Some(Err(denial))
    }
}
