//! Which nodes would drift if edited pools and classes were applied.

use std::sync::Arc;

use kube::ResourceExt;

use super::Preview;
use crate::api::custom::conditions;
use crate::api::custom::{HASH_VERSION, NodeClaim, NodeClassRef, NodePool, validate};
use crate::api::names;
use crate::controllers::node_claim::drift;
use crate::controllers::node_pool::hash_after_take_over;
use crate::model::{Name, ObjectKey};

/// The state has the edited objects.
#[derive(Default)]
pub struct Edits {
    /// As they were before.
    pub pools: Vec<NodePool>,
    pub classes: Vec<NodeClassRef>,
}

pub struct Drift {
    pub node: Name,
    pub pool: Name,
    pub reason: String,
    pub message: String,
}

impl Preview<'_> {
    /// Sets the condition `Drifted` in the state as the operator would, and returns the nodes that have it then.
    pub fn mark_drift(self, edits: &Edits) -> Vec<Drift> {
        self.state.claims.all().into_iter().filter_map(|claim| self.judge(edits, Arc::unwrap_or_clone(claim))).collect()
    }

    fn judge(self, edits: &Edits, mut claim: NodeClaim) -> Option<Drift> {
        let pool = self.state.pools.named(claim.pool_name()?).filter(|pool| validate(&pool.spec).is_ok())?;
        let (old, class) =
            (edits.pools.iter().find(|old| old.name() == pool.name()), claim.spec.node_class_ref.clone());
        if claim.provider_id().is_none() || claim.is_deleting() || (old.is_none() && !edits.classes.contains(&class)) {
            return None;
        }
        if let Some(hash) = hash_after_take_over(&claim, old.unwrap_or(&pool)) {
            let stamp = [(names::POOL_HASH, hash), (names::POOL_HASH_VERSION, HASH_VERSION.to_owned())];
            claim.annotations_mut().extend(stamp.map(|(key, value)| (key.to_owned(), value)));
        }
        let of_class = || drift::of_class(&claim, self.inventory.catalog(&class)?, &*self.state.class(&class)?);
        let verdict = drift::of_pool(&claim, &pool).or_else(of_class)?;
        let status = claim.status.get_or_insert_default();
        status.conditions.set(conditions::DRIFTED, verdict, &claim.metadata, self.now);
        let condition = status.conditions.get(conditions::DRIFTED)?.clone();
        let node = self.state.node_of(&claim).map_or(claim.name().into(), |node| node.name.clone());
        self.state.claims.insert(ObjectKey::global(claim.name()), claim);
        Some(Drift { node, pool: pool.name().into(), reason: condition.reason, message: condition.message })
    }
}
