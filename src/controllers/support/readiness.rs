//! Whether a class or a pool can be used. Conditions, launches and plans all ask here, so they cannot disagree.

use std::sync::Arc;

use super::{overlays, stocks, usage};
use crate::api::Invalid;
use crate::api::custom::conditions::Verdict;
use crate::api::custom::{NodeClass, NodeClassRef, NodePool};
use crate::controllers::inventory::Inventory;
use crate::model::{InstanceType, Pool, Resources};
use crate::state::{Feed, State};

#[derive(Clone, Debug, thiserror::Error)]
pub enum ClassProblem {
    #[error("{} {} does not exist", .0.kind, .0.name)]
    NotFound(NodeClassRef),
    #[error("{} {} is being deleted", .0.kind, .0.name)]
    Terminating(NodeClassRef),
    #[error("{} {} is not valid: {}", .0.kind, .0.name, .1)]
    Invalid(NodeClassRef, Invalid),
    #[error("{} {} is not Ready: {}", .0.kind, .0.name, .1)]
    NotReady(NodeClassRef, String),
    #[error("no provider serves the kind {}.{}", .0.kind, .0.group)]
    Foreign(NodeClassRef),
}

impl ClassProblem {
    pub fn reason(&self) -> &'static str {
        match self {
            Self::NotFound(_) | Self::Foreign(_) => "NodeClassNotFound",
            Self::Terminating(_) => "NodeClassTerminating",
            Self::Invalid(..) => "NodeClassValidationFailed",
            Self::NotReady(..) => "NodeClassNotReady",
        }
    }

    pub fn verdict(&self) -> Verdict {
        Verdict::no(self.reason(), self)
    }
}

pub struct UsableClass {
    pub class: Arc<NodeClass>,
    pub instance_types: Arc<[InstanceType]>,
}

pub fn class(state: &State, inventory: &Inventory, name: &NodeClassRef) -> Result<UsableClass, ClassProblem> {
    let Some(class) = inventory.class(state, name) else {
        let store = state.class_store(name).ok_or_else(|| ClassProblem::Foreign(name.clone()))?;
        let broken = store.broken().into_iter().find(|(key, _)| *key.name == *name.name);
        return Err(broken.map_or_else(
            || ClassProblem::NotFound(name.clone()),
            |(_, b)| ClassProblem::Invalid(name.clone(), b.problem),
        ));
    };
    if class.metadata.deletion_timestamp.is_some() {
        return Err(ClassProblem::Terminating(name.clone()));
    }
    let instance_types =
        inventory.instance_types(name, &class).map_err(|invalid| ClassProblem::Invalid(name.clone(), invalid))?;
    if let Some(ready) = class.foreign_objection() {
        return Err(ClassProblem::NotReady(name.clone(), ready.message.clone()));
    }
    Ok(UsableClass { class, instance_types })
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum PoolProblem {
    #[error("{0}")]
    Invalid(Invalid),
    #[error("spec.template.spec.nodeClassRef: {0}")]
    Class(ClassProblem),
    #[error("it is being deleted")]
    Deleting,
    #[error("it is static (spec.replicas), so pods do not grow it")]
    Static,
    #[error("the API server refuses its NodeClaims: {0}")]
    ClaimsRefused(String),
}

/// The pool as the planner sees it, if pending pods may grow it.
pub fn growable_pool(state: &State, inventory: &Inventory, of: &NodePool) -> Result<Pool, PoolProblem> {
    pool(state, inventory, of).and_then(|model| if of.is_static() { Err(PoolProblem::Static) } else { Ok(model) })
}

/// The pool as the planner sees it, if it can launch nodes.
pub fn pool(state: &State, inventory: &Inventory, pool: &NodePool) -> Result<Pool, PoolProblem> {
    let usable = class(state, inventory, pool.class_ref());
    let instance_types = usable.as_ref().map(|usable| usable.instance_types.clone()).unwrap_or_default();
    let instance_types = overlays::apply(state, inventory, &pool.node_labels(), instance_types);
    let instance_types = stocks::deduct(state, pool.class_ref(), instance_types, None);
    let used = if pool.spec.limits.is_empty() {
        Resources::default()
    } else {
        usage::of_pool(state, pool.name(), &instance_types, None)
    };
    let model = pool.to_model(instance_types, &used).map_err(PoolProblem::Invalid)?;
    usable.map_err(PoolProblem::Class)?;
    if pool.metadata.deletion_timestamp.is_some() {
        Err(PoolProblem::Deleting)
    } else {
        Ok(Pool { vetoes: inventory.vetoes.of(pool), ..model })
    }
}
