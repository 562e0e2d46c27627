//! Reports whether a NodeClass is usable, and keeps it while claims use it.

use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use serde_json::json;

use super::Context;
use super::support::events::Subject;
use super::support::queue::{Again, Outcome};
use super::support::writer::{difference, unless_gone};
use crate::api::custom::NodeClassRef;
use crate::api::custom::conditions::{self, Verdict};
use crate::api::names;
use crate::state::{Feed, Field};

pub async fn reconcile(cx: Arc<Context>, name: NodeClassRef) -> Outcome {
    let (Some(store), Some(catalog), Some(mut class)) =
        (cx.state.class_store(&name), cx.inventory.catalog(&name), cx.state.class(&name))
    else {
        cx.inventory.forget(&name);
        return Ok(Again::ON_CHANGE);
    };
    let subject = Subject::custom(store.resource(), &class.metadata);

    let (mut status, now) = (class.status.clone(), Timestamp::now());
    let validation = catalog.instance_types(&class).err();
    let validation = validation.map_or(Verdict::True, |invalid| Verdict::no("NodeClassValidationFailed", invalid));
    status.conditions.set(conditions::VALIDATION_SUCCEEDED, validation, &class.metadata, now);
    if class.foreign_objection().is_none() {
        status.conditions.summarize(&[conditions::VALIDATION_SUCCEEDED], &class.metadata, now);
    }
    let completeness = match catalog.skipped() {
        [] => Verdict::True,
        skipped => Verdict::no("EntriesSkipped", skipped.iter().join("; ")),
    };
    let mut others = catalog.conditions(&class);
    others.extend(
        others
            .iter()
            .all(|(kind, _)| *kind != conditions::CATALOG_COMPLETE)
            .then_some((conditions::CATALOG_COMPLETE, completeness)),
    );
    others.into_iter().for_each(|(kind, verdict)| status.conditions.set(kind, verdict, &class.metadata, now));
    if let Some(patch) = difference(&class.status, &status) {
        let patched = cx.writer.patch_status(store, (&class.metadata).into(), patch).await?;
        let old = std::mem::replace(&mut class, patched);
        cx.events.transitions(&subject, &old.status.conditions, &status.conditions);
    }

    // The finalizer is there only while it is needed, so an unused class can be deleted even if Joiner is gone.
    let is_used = cx.state.claims.has(&Field::Class(name.clone()));
    let is_deleting = class.metadata.deletion_timestamp.is_some();
    let mut finalizers = class.metadata.finalizers.clone().unwrap_or_default();
    match (is_used, finalizers.iter().position(|finalizer| finalizer == names::IN_USE_FINALIZER)) {
        (true, None) if !is_deleting => finalizers.push(names::IN_USE_FINALIZER.to_owned()),
        (false, Some(at)) if cx.state.claims.is_synced() => drop(finalizers.remove(at)),
        (false, Some(_)) => return Ok(Again::after(std::time::Duration::from_secs(1))),
        (true, _) if is_deleting => {
            cx.events.normal(subject, "WaitingOnNodeClaimTermination", "NodeClaims still use this class");
            return Ok(Again::ON_CHANGE);
        }
        _ => return Ok(Again::ON_CHANGE),
    }
    unless_gone(
        cx.writer.patch(store, (&class.metadata).into(), json!({"metadata": {"finalizers": finalizers}})).await,
    )?;
    Ok(Again::ON_CHANGE)
}
