//! Carries an order out.

use std::sync::Arc;

use futures::future::try_join_all;
use joiner_aws::{self as aws, FleetFailure, Instance};
use serde_json::json;

use super::fleets::{Fleets, Outcome, Recovery};
use super::note::Note;
use super::rendered::Rendered;
use super::request::{LaunchSettings, Prepared, RequestBuilder};
use super::setback::Setback;
use super::templates::Templates;
use super::{failures, machine, shortages};
use crate::model::Name;
use crate::provider::ec2::cloud::catalogs::ResolvedClass;
use crate::provider::ec2::cloud::cluster::ClusterFacts;
use crate::provider::ec2::cloud::objects::Objects;
use crate::provider::ec2::cloud::supply::{AddressHold, Supply};
use crate::provider::{LaunchOutcome, Order, ProviderError};

pub struct Launcher {
    fleets: Arc<Fleets>,
    templates: Arc<Templates>,
    supply: Arc<Supply>,
    objects: Arc<Objects>,
    settings: LaunchSettings,
    rendered: Rendered,
}

impl Launcher {
    pub fn new(
        fleets: Arc<Fleets>,
        templates: Arc<Templates>,
        supply: Arc<Supply>,
        objects: Arc<Objects>,
        settings: LaunchSettings,
    ) -> Self {
        Self { fleets, templates, supply, objects, settings, rendered: Rendered::default() }
    }

    pub async fn launch(
        &self,
        order: Order<'_>,
        class: &Arc<ResolvedClass>,
        cluster: &Arc<ClusterFacts>,
    ) -> LaunchOutcome {
        match self.try_launch(order, class, cluster).await {
            Ok(outcome) => outcome,
            Err(Setback { error, reason, unavailable }) => LaunchOutcome { machine: Err(error), unavailable, reason },
        }
    }

    async fn try_launch(
        &self,
        order: Order<'_>,
        class: &Arc<ResolvedClass>,
        cluster: &Arc<ClusterFacts>,
    ) -> Result<LaunchOutcome, Setback> {
        let Order { claim, offers, .. } = order;
        let uid: Name = claim.metadata.uid.as_deref().unwrap_or_default().into();
        let (supply, rendered, settings) = (&*self.supply, &self.rendered, self.settings);
        let prepared = self.prepare(RequestBuilder { claim, offers, class, cluster, supply, rendered, settings }).await;
        let launched = |instance: &Instance, note: &Note, holds: Vec<AddressHold<'_>>, unavailable| {
            holds
                .into_iter()
                .filter(|hold| Some(&hold.subnet_id) == instance.subnet_id.as_ref())
                .for_each(AddressHold::keep);
            Ok(LaunchOutcome {
                machine: Ok(machine::of(instance, note, claim, offers, class)),
                unavailable,
                reason: None,
            })
        };

        // Whatever stands against a new request counts only once the last one is known to have launched nothing.
        if let Some(note) = Note::of(claim) {
            let recovery = Recovery::MayLaunch(prepared.as_ref().ok().map(|prepared| &prepared.request));
            match self.fleets.outcome(&uid, &note.token, recovery).await {
                Outcome::Launched(instance) => {
                    return launched(
                        &instance,
                        &note,
                        prepared.map(|prepared| prepared.holds).unwrap_or_default(),
                        Vec::new(),
                    );
                }
                Outcome::Unknown(why) => return Err(ProviderError::Pending(why).into()),
                // These offers were widened to find an instance, so a new call needs a new order.
                Outcome::Nothing | Outcome::Refused(_) => {
                    return Err(ProviderError::SoldOut("an earlier call has launched nothing".to_owned()).into());
                }
            }
        }

        let prepared = prepared?;
        let instance_profile = class.status.instance_profile.clone().unwrap_or_default();
        let note = Note { token: String::new(), class_hash: class.hash.clone(), instance_profile };
        let record = |token| order.record(json!(Note { token, ..note.clone() }).to_string());
        let (outcome, failures) =
            self.fleets.launch(&uid, prepared.request.clone(), record).await.map_err(ProviderError::from)?;
        let learn = |failures: &[FleetFailure]| {
            shortages::learn(failures, &prepared, class, supply, |id| self.objects.claims_in_reservation(id))
        };
        let error = match (outcome, learn(&failures), failures.first()) {
            (Outcome::Launched(instance), shortage, _) => {
                return launched(
                    &instance,
                    &note,
                    prepared.holds,
                    shortage.map(|each| each.unavailable).unwrap_or_default(),
                );
            }
            (Outcome::Unknown(why), ..) => return Err(ProviderError::Pending(why).into()),
            (Outcome::Nothing, Some(shortage), _) => return Err(shortage),
            (Outcome::Nothing, None, Some(failure)) => {
                aws::Error::answered("ec2:CreateFleet", &failure.code, &failure.message)
            }
            (Outcome::Nothing, None, None) => {
                aws::Error::answered("ec2:CreateFleet", "NoInstance", "EC2 gave no reason")
            }
            (Outcome::Refused(error), ..) => error,
        };
        if failures::is_template_missing(&error.code) {
            prepared.templates.iter().for_each(|template| self.templates.forget(&template.name));
        }
        let (code, message) = (error.code.clone(), error.message.clone());
        let of_all_pools = FleetFailure { code, message, instance_type: None, subnet_id: None, zone: None };
        Err(learn(&[of_all_pools]).unwrap_or_else(|| error.into()))
    }

    async fn prepare<'a>(&self, builder: RequestBuilder<'a>) -> Result<Prepared<'a>, Setback> {
        let prepared = builder.build()?;
        try_join_all(prepared.templates.iter().map(|template| self.templates.ensure(template))).await?;
        Ok(prepared)
    }
}
