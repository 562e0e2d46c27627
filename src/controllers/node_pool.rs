//! Keeps a NodePool's conditions, size and hash annotations up to date.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;
use kube::ResourceExt;
use parking_lot::Mutex;
use serde_json::json;

use super::Context;
use super::support::queue::{Again, Outcome};
use super::support::writer::{WriteError, difference, unless_gone};
use super::support::{readiness, usage};
use crate::api::custom::conditions::{self, Verdict};
use crate::api::custom::{HASH_VERSION, NodeClaim, NodePool, NodePoolStatus, template_hash};
use crate::api::names;
use crate::model::{Name, ObjectKey, ResourceName, Resources};
use crate::state::Field;

const OUTCOMES_KEPT: usize = 4;
const FAILURES_FOR_UNHEALTHY: usize = 2;

/// By pool, how its last claims ended: registered, or with the verdict that says why not.
#[derive(Default)]
pub struct RegistrationHistory(Mutex<HashMap<Name, VecDeque<Verdict>>>);

impl RegistrationHistory {
    pub fn record(&self, pool: &str, outcome: Verdict) {
        let mut pools = self.0.lock();
        let outcomes = pools.entry(pool.into()).or_default();
        outcomes.push_front(outcome);
        outcomes.truncate(OUTCOMES_KEPT);
    }

    fn verdict(&self, pool: &str) -> Option<Verdict> {
        let pools = self.0.lock();
        let outcomes = pools.get(pool)?;
        let mut failures = outcomes.iter().filter(|outcome| **outcome != Verdict::True);
        if failures.clone().count() >= FAILURES_FOR_UNHEALTHY {
            return failures.next().cloned();
        }
        outcomes.contains(&Verdict::True).then_some(Verdict::True)
    }

    fn forget(&self, pool: &str) {
        self.0.lock().remove(pool);
    }
}

pub async fn reconcile(cx: Arc<Context>, key: ObjectKey) -> Outcome {
    let Some(pool) = cx.state.pools.get(&key).filter(|pool| cx.provider(pool.class_ref()).is_some()) else {
        cx.registrations.forget(&key.name);
        return Ok(Again::ON_CHANGE);
    };
    let old = pool.status.clone().unwrap_or_default();
    let new = status(&cx, &pool, old.clone());
    let pool = match difference(&pool.status, &new) {
        Some(patch) => cx.writer.patch_status(&cx.state.pools, (&pool.metadata).into(), patch).await?,
        None => pool,
    };
    cx.events.transitions(&pool.as_ref().into(), &old.conditions, &new.conditions);
    cx.metrics.pool_conditions.count(&old.conditions, &new.conditions);
    stamp_hash(&cx, &pool).await?;
    Ok(Again::ON_CHANGE)
}

fn status(cx: &Context, pool: &NodePool, mut status: NodePoolStatus) -> NodePoolStatus {
    let (meta, now) = (&pool.metadata, Timestamp::now());
    let class = readiness::class(&cx.state, &cx.inventory, pool.class_ref());
    let instance_types = class.as_ref().map(|usable| usable.instance_types.clone()).unwrap_or_default();
    let used = usage::of_pool(&cx.state, pool.name(), &instance_types, None);
    status.nodes = ResourceName::nodes().steps(used.get(&ResourceName::nodes()));
    status.resources = (&used).into();

    let validation = pool.to_model(instance_types, &Resources::default()).err();
    let validation = validation.map_or(Verdict::True, |invalid| Verdict::no("NodePoolValidationFailed", invalid));
    status.conditions.set(conditions::VALIDATION_SUCCEEDED, validation, meta, now);
    status.conditions.set(
        conditions::NODE_CLASS_READY,
        class.as_ref().err().map_or(Verdict::True, |p| p.verdict()),
        meta,
        now,
    );
    status.conditions.summarize(&[conditions::VALIDATION_SUCCEEDED, conditions::NODE_CLASS_READY], meta, now);

    let settings = pool.disruption_rules().err();
    let settings = settings.map_or(Verdict::True, |invalid| Verdict::no("DisruptionStopped", invalid));
    status.conditions.set(conditions::DISRUPTION_SETTINGS_VALID, settings, meta, now);

    let class_generation = class.ok().and_then(|usable| usable.class.metadata.generation);
    let judged = status.conditions.get(conditions::NODE_REGISTRATION_HEALTHY).map(|health| health.observed_generation);
    let is_outdated = judged != Some(meta.generation) || status.node_class_observed_generation != class_generation;
    if is_outdated && judged.is_some() {
        cx.registrations.forget(pool.name());
    }
    if let Some(health) = cx.registrations.verdict(pool.name()).or(is_outdated.then(Verdict::awaiting)) {
        status.conditions.set(conditions::NODE_REGISTRATION_HEALTHY, health, meta, now);
    }
    status.node_class_observed_generation = class_generation;
    status
}

/// `None` unless the claim has another controller's hash. One that was behind its pool stays so.
pub fn hash_after_take_over(claim: &NodeClaim, pool: &NodePool) -> Option<String> {
    let stored = |key: &str| pool.annotations().get(key).map(String::as_str);
    let version = claim.annotation(names::POOL_HASH_VERSION);
    let own = claim.annotation(names::POOL_HASH).filter(|_| version != Some(HASH_VERSION))?;
    let was_behind = version == stored(names::POOL_HASH_VERSION) && Some(own) != stored(names::POOL_HASH);
    Some(if was_behind || claim.is(conditions::DRIFTED) { own.to_owned() } else { template_hash(pool) })
}

/// After a take-over the claims get the new kind of hash first, so that a crash halfway makes none look drifted.
async fn stamp_hash(cx: &Context, pool: &NodePool) -> Result<(), WriteError> {
    let hash = template_hash(pool);
    let stamp = |hash: &str| json!({"metadata": {"annotations": {names::POOL_HASH: hash, names::POOL_HASH_VERSION: HASH_VERSION}}});
    let stored = |key: &str| pool.annotations().get(key).map(String::as_str);
    if stored(names::POOL_HASH_VERSION) != Some(HASH_VERSION) {
        for claim in cx.state.claims.by(&Field::Pool(pool.name().into())) {
            let Some(own) = hash_after_take_over(&claim, pool) else { continue };
            unless_gone(cx.writer.patch(&cx.state.claims, (&claim.metadata).into(), stamp(&own)).await)?;
        }
    } else if stored(names::POOL_HASH) == Some(&hash) {
        return Ok(());
    }
    cx.writer.patch(&cx.state.pools, (&pool.metadata).into(), stamp(&hash)).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_failures_among_the_last_four_make_a_pool_unhealthy() {
        let history = RegistrationHistory::default();
        let failed = Verdict::no("RegistrationFailed", "");
        let verdicts = [false, true, false, true, true].map(|registered| {
            history.record("p", if registered { Verdict::True } else { failed.clone() });
            history.verdict("p").map(|verdict| verdict == Verdict::True)
        });
        assert_eq!(verdicts, [None, Some(true), Some(false), Some(false), Some(true)]);
    }
}
