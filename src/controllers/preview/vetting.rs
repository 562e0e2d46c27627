//! Asks the policy about planned launches, as the operator would about their claims.

use std::sync::Arc;

use futures::StreamExt;
use itertools::Itertools;

use super::{Consultation, Preview};
use crate::controllers::permission::{Asker, Permit, Request};
use crate::controllers::support::claims;
use crate::model::{Name, Pool, Snapshot};
use crate::planner::Launch;
use crate::policy::{Consent, Objection};

const CONCURRENT_LAUNCHES: usize = 8;

pub enum Vetted {
    /// With a consent for each launch. A launch may have fallen back to another offering.
    Allowed(Vec<Consent>),
    /// The snapshot's pools now keep clear of further offerings.
    Learned,
    /// With the number of each launch that is refused, and why. Their pods are now barred from their pools.
    Refused(Vec<(usize, Name)>),
}

impl Preview<'_> {
    pub(super) fn vet(self, mut launches: Vec<&mut Launch>, snapshot: &mut Snapshot) -> Vetted {
        let Some(policy) = self.policy else { return Vetted::Allowed(vec![Consent::default(); launches.len()]) };
        let answers = policy.runtime.block_on(self.ask_all(policy, &launches, &snapshot.pools));
        if self.learn(&mut snapshot.pools) {
            return Vetted::Learned;
        }
        let (mut consents, mut refusals) = (Vec::new(), Vec::new());
        for (at, (launch, answer)) in launches.iter_mut().zip(answers).enumerate() {
            let Some(pool) = snapshot.pools.iter_mut().find(|pool| pool.name == launch.pool) else { continue };
            match answer {
                Some(Err(objection)) => {
                    let why = Name::from(objection.to_string());
                    let pods = launch.node.pods.iter().map(|pod| (pod.key.clone(), why.clone()));
                    Arc::make_mut(&mut pool.vetoes).pods.extend(pods);
                    refusals.push((at, why));
                }
                Some(Ok(permit)) => {
                    fall_back(launch, pool, &permit);
                    policy.waived.borrow_mut().extend(permit.consent.waived.as_ref().map(Objection::to_string));
                    consents.push(permit.consent);
                }
                None => consents.push(Consent::default()),
            }
        }
        if refusals.is_empty() { Vetted::Allowed(consents) } else { Vetted::Refused(refusals) }
    }

    async fn ask_all(
        self,
        policy: &Consultation<'_>,
        launches: &[&mut Launch],
        pools: &[Pool],
    ) -> Vec<Option<Result<Permit, Objection>>> {
        let asker = Asker { engine: policy.engine, state: self.state, inventory: self.inventory, is_dry_run: true };
        let ask = async |launch: &&mut Launch| {
            if let Some(failure) = policy.failure.borrow().clone() {
                return Some(Err(failure.into()));
            }
            let model = pools.iter().find(|pool| pool.name == launch.pool)?;
            let claim = Arc::new(claims::for_launch(launch, &*self.state.pools.named(&launch.pool)?));
            let request =
                Request { claim, instance_types: model.instance_types.clone(), headroom: model.headroom.clone() };
            let answer = asker.inquire(&request).await;
            if let Some(Err(Objection::Failed(failure))) = &answer {
                policy.failure.replace(Some(failure.clone()));
            }
            answer
        };
        futures::stream::iter(launches).map(ask).buffered(CONCURRENT_LAUNCHES).collect().await
    }

    /// Returns whether more offerings are known to be denied than the pools had.
    fn learn(self, pools: &mut [Pool]) -> bool {
        let count = |pools: &[Pool]| {
            pools.iter().flat_map(|pool| &pool.vetoes.offerings).map(|(_, denials)| denials.count()).sum::<usize>()
        };
        let before = count(pools);
        for (pool, object) in pools
            .iter_mut()
            .filter_map(|pool| self.state.pools.named(&pool.name).map(|object| (pool, object)))
            .collect_vec()
        {
            Arc::make_mut(&mut pool.vetoes).offerings.clone_from(&self.inventory.vetoes.of(&object).offerings);
        }
        count(pools) > before
    }
}

fn fall_back(launch: &mut Launch, pool: &Pool, permit: &Permit) {
    let Some(known) = pool.instance_types.iter().find(|known| known.name == permit.instance_type) else { return };
    launch.node.labels.extend(&known.node_labels(&permit.offering));
    launch.node.allocatable.clone_from(&known.allocatable);
    (launch.instance_type, launch.offering) = (known.name.clone(), permit.offering.clone());
}
