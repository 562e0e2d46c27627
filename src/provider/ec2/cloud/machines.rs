//! Answers for the instances of claims: whether one exists, its deletion, and the listing for garbage collection.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use joiner_aws::{Instance, InstanceState};

use super::errors::provider_error;
use super::identity::InstanceRef;
use super::instances::{Instances, LONGEST_LAG, Lookup, TerminateError, has_ended};
use super::launch::Note;
use super::launch::fleets::{Fleets, Outcome, Recovery, token_of};
use super::metrics::Metrics;
use super::objects::{Objects, instance_of};
use super::supply::Supply;
use crate::api::custom::{NodeClaim, conditions};
use crate::model::{Name, between};
use crate::provider::{MachineRef, ProviderError};
use crate::runtime::instruments::label_set;

/// Karpenter, which may have led until a moment ago, marks no instance as being launched.
const YOUNGEST_COLLECTED: Duration = Duration::from_secs(30);

enum Presence {
    Found(Arc<Instance>),
    NotFound,
    /// With why nothing can be said.
    Unclear(String),
}

pub struct Machines {
    pub instances: Arc<Instances>,
    pub fleets: Arc<Fleets>,
    pub supply: Arc<Supply>,
    pub objects: Arc<Objects>,
    pub metrics: Arc<Metrics>,
}

impl Machines {
    pub async fn exists(&self, machine: &MachineRef) -> Result<bool, ProviderError> {
        Ok(match self.presence(machine).await? {
            Presence::Found(instance) => !has_ended(&instance),
            Presence::NotFound => false,
            Presence::Unclear(_) => true,
        })
    }

    pub async fn delete(&self, machine: &MachineRef) -> Result<(), ProviderError> {
        let instance = match self.presence(machine).await? {
            Presence::Found(instance) if instance.state == InstanceState::ShuttingDown => return Ok(()),
            Presence::Found(instance) if instance.state != InstanceState::Terminated => instance,
            Presence::Found(_) | Presence::NotFound => return Err(ProviderError::NotFound),
            Presence::Unclear(why) => return Err(ProviderError::Pending(why)),
        };
        self.instances.terminate(&instance).await.map_err(|error| {
            let zone_id = self.supply.zone_id(&instance.zone).unwrap_or_default();
            let labels = label_set([("zone", &*instance.zone), ("zone_id", &zone_id)]);
            self.metrics.termination_failures.get_or_create(&labels).inc();
            match error {
                TerminateError::Aws(error) => provider_error(error),
                foreign => ProviderError::Refused(foreign.to_string()),
            }
        })
    }

    async fn presence(&self, machine: &MachineRef) -> Result<Presence, ProviderError> {
        let claim = self.objects.state.claims.named(&machine.claim_name);
        let claim = claim.filter(|claim| claim.metadata.uid.as_deref() == Some(&machine.claim_uid));
        let provider_id: Name = match (&machine.provider_id, claim.as_deref().and_then(Note::of)) {
            (Some(id), _) => id.clone(),
            (None, None) => return Ok(Presence::NotFound),
            (None, Some(note)) => {
                match self.fleets.outcome(&machine.claim_uid, &note.token, Recovery::ListOnly).await {
                    Outcome::Launched(instance) => InstanceRef::of(&instance).provider_id(),
                    Outcome::Nothing | Outcome::Refused(_) => return Ok(Presence::NotFound),
                    Outcome::Unknown(why) => return Ok(Presence::Unclear(why)),
                }
            }
        };
        let Some(InstanceRef { zone, id }) = InstanceRef::parse(&provider_id) else {
            return Err(ProviderError::Refused(format!("status.providerID: {provider_id:?} names no EC2 instance")));
        };
        if self.supply.is_shifted(zone, claim.as_deref()) {
            return Ok(Presence::Unclear(format!(
                "the cluster is shifted away from {zone}, so its instances are left alone"
            )));
        }
        let may_lag = match machine.provider_id {
            Some(_) => claim.as_deref().is_some_and(is_new),
            None => self.fleets.assigned_within(id, LONGEST_LAG),
        };
        if may_lag {
            let found = self.instances.find(id).await.map_err(provider_error)?;
            return Ok(found.map_or_else(|| Presence::Unclear(format!("EC2 does not list {id} yet")), Presence::Found));
        }
        Ok(match self.instances.look_up(id).await.map_err(provider_error)? {
            Lookup::Found(instance) => Presence::Found(instance),
            Lookup::NotFound => Presence::NotFound,
            Lookup::Unclear => Presence::Unclear(format!("EC2 neither lists {id} nor says that it is gone")),
        })
    }

    /// An instance that a claim may still be about to record is left out, so it is never taken for a leak.
    pub async fn list(&self) -> Result<Vec<MachineRef>, ProviderError> {
        let instances = self.instances.list().await.map_err(provider_error)?;
        let claims = self.objects.claims();
        let launching = claims.iter().filter(|claim| claim.provider_id().is_none());
        let awaited: HashSet<String> = launching.filter_map(|claim| Some(Note::of(claim)?.token)).collect();
        // The ID alone tells whose an instance is, whatever the answer says of its zone.
        let on_record: HashMap<&str, &str> =
            claims.iter().filter_map(|claim| Some((instance_of(claim)?.id, &**claim.provider_id()?))).collect();
        let settled = instances.iter().filter(|instance| {
            between(instance.launched, Timestamp::now()) >= YOUNGEST_COLLECTED
                && token_of(instance).is_none_or(|token| !awaited.contains(token))
        });
        let machine = |instance: &Arc<Instance>| MachineRef {
            provider_id: Some(
                on_record.get(&*instance.id).map_or_else(|| InstanceRef::of(instance).provider_id(), |id| (*id).into()),
            ),
            ..MachineRef::default()
        };
        Ok(settled.map(machine).collect())
    }
}

fn is_new(claim: &NodeClaim) -> bool {
    let launched = claim.since(conditions::LAUNCHED).unwrap_or(claim.created());
    between(launched, Timestamp::now()) < LONGEST_LAG
}
