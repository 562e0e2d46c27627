//! Gives a claim that was applied by hand what a planned one is created with.

use kube::ResourceExt;
use serde_json::{Map, Value, json};

use super::Pass;
use crate::api::owners;
use crate::api::{label_syntax, names};
use crate::controllers::support::writer::WriteError;

pub async fn run(pass: &mut Pass<'_>) -> Result<(), WriteError> {
    let claim = &pass.claim;
    let mut metadata = Map::new();
    if !claim.finalizers().iter().any(|finalizer| finalizer == names::TERMINATION_FINALIZER) {
        let finalizers = claim.finalizers().iter().map(String::as_str).chain([names::TERMINATION_FINALIZER]);
        metadata.insert("finalizers".into(), finalizers.collect());
    }
    let class = &claim.spec.node_class_ref;
    if claim.label(&class.label_key()).is_none() && label_syntax::is_value(&class.name) {
        metadata.insert("labels".into(), json!({class.label_key(): class.name}));
    }
    let pool = claim.pool_name().and_then(|name| pass.cx.state.pools.named(name));
    if let Some(pool) = pool.filter(|pool| pool.metadata.deletion_timestamp.is_none()) {
        let wanted = owners::reference_to(&*pool);
        // A reference to an earlier pool of that name stays, since that pool's deletion is meant to remove the claim.
        let is_doomed = claim
            .owner_references()
            .iter()
            .any(|owner| owners::are_namesakes(owner, &wanted) && owner.uid != wanted.uid);
        if let Some(owners) = owners::with_exactly_one(claim.owner_references(), wanted).filter(|_| !is_doomed) {
            metadata.insert("ownerReferences".into(), json!(owners));
        }
    }
    if metadata.is_empty() { Ok(()) } else { pass.patch_metadata(Value::Object(metadata)).await }
}
