//! Finds out whether a claim's node is still what its pool and class would launch.

use std::time::Duration;

use super::Pass;
use crate::api::builtin::NodeRecord;
use crate::api::custom::conditions::{self, Verdict};
use crate::api::custom::{HASH_VERSION, NodeClaim, NodeClass, NodePool, Requirement, template_hash, validate};
use crate::api::names;
use crate::controllers::support::after;
use crate::controllers::support::readiness::{self, UsableClass};
use crate::fit::rules::resources;
use crate::model::{InstanceType, Labels, Resources, keys};
use crate::provider::Catalog;
use crate::state::{Field, State};

/// A catalog can trail the launches that it has to know of.
const CATALOG_LAG: Duration = Duration::from_hours(1);
/// A catalog changes without an event.
const RECHECK: Duration = Duration::from_mins(5);

pub(super) fn run(pass: &mut Pass<'_>, node: Option<&NodeRecord>) {
    let (cx, claim) = (pass.cx, pass.claim.clone());
    let Some(pool) = pass.pool().filter(|_| pass.is(conditions::LAUNCHED)) else { return };
    let usable = readiness::class(&cx.state, &cx.inventory, &claim.spec.node_class_ref).ok();
    let is_old = pass.now > after(claim.created(), CATALOG_LAG);
    let of_provider = |UsableClass { class, instance_types }: &UsableClass| {
        of_catalog(&claim, instance_types).filter(|_| is_old).or_else(|| of_class(&claim, pass.provider, class))
    };
    let drift = of_pool(&claim, &pool).or_else(|| of_provider(usable.as_ref()?));
    // A static pool would only buy the same machine again.
    let drift = drift.or_else(|| of_daemons(&cx.state, node.filter(|_| !pool.is_static())?));

    // Whatever cannot be judged now stays as it was judged last.
    let is_hash_foreign = claim.annotation(names::POOL_HASH_VERSION).is_some_and(|version| version != HASH_VERSION);
    let is_certain = match &drift {
        Some(_) => pass.is(conditions::DRIFTED) || validate(&pool.spec).is_ok(),
        None => usable.is_some() && !is_hash_foreign,
    };
    if is_certain {
        pass.set_or_remove(conditions::DRIFTED, drift);
    }
    pass.wake_in(RECHECK);
}

pub fn of_pool(claim: &NodeClaim, pool: &NodePool) -> Option<Verdict> {
    let hash =
        claim.annotation(names::POOL_HASH).filter(|_| claim.annotation(names::POOL_HASH_VERSION) == Some(HASH_VERSION));
    if hash.is_some_and(|hash| hash != template_hash(pool)) {
        return Some(Verdict::yes("NodePoolDrifted", "the template of its NodePool has changed"));
    }
    let requirements = Requirement::to_model(&pool.spec.template.spec.requirements);
    let label = |key: &str| {
        let alias = keys::ALIASES.iter().find(|(_, current)| *current == key);
        claim.label(key).or_else(|| claim.label(alias?.0))
    };
    let (key, wanted) = requirements.iter().find(|(key, wanted)| !wanted.admits(label(key)))?;
    let found = label(key).unwrap_or("absent");
    Some(Verdict::yes("RequirementsDrifted", format!("its NodePool wants {key} to be {wanted}, and it is {found}")))
}

pub fn of_class(claim: &NodeClaim, catalog: &dyn Catalog, class: &NodeClass) -> Option<Verdict> {
    catalog.has_drifted(claim, class).then(|| Verdict::yes("NodeClassDrifted", "its NodeClass has changed"))
}

fn of_catalog(claim: &NodeClaim, instance_types: &[InstanceType]) -> Option<Verdict> {
    let name = claim.type_name()?;
    let known = instance_types.iter().find(|known| *known.name == *name);
    let is_offered = |labels: &Labels| known.is_some_and(|known| known.offerings_of(labels).next().is_some());
    let mut labels = claim.model_labels();
    if labels.get(keys::CAPACITY_TYPE) == Some(keys::RESERVED) && !is_offered(&labels) {
        // When a reservation ends, its machine runs on at the usual price.
        labels.insert(keys::CAPACITY_TYPE, keys::ON_DEMAND);
    }
    (!is_offered(&labels))
        .then(|| Verdict::yes("InstanceTypeNotFound", format!("the catalog no longer offers this {name}")))
}

fn of_daemons(state: &State, node: &NodeRecord) -> Option<Verdict> {
    let shut_out = state.pods.by(&Field::ShutOutOf(node.name.clone()));
    if shut_out.is_empty() || !node.is_initialized() {
        return None;
    }
    let mut used = Resources::default();
    let pods = state.pods.by(&Field::NodeName(node.name.clone()));
    pods.iter()
        .filter(|pod| !pod.is_finished() && pod.deleted_by.is_none())
        .for_each(|pod| used.add(&pod.pod.requests));
    let daemon =
        shut_out.iter().find(|daemon| resources::check(&daemon.pod.requests, &used, &node.allocatable).is_err())?;
    let (namespace, name) = (&daemon.key().namespace, daemon.pod.daemon_set.as_deref().unwrap_or_default());
    Some(Verdict::yes("DaemonSetDoesNotFit", format!("the DaemonSet {namespace}/{name} has no room on the node")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::custom::NodeClass;
    use crate::provider::Catalog;
    use crate::provider::kwok::KwokCatalog;

    #[test]
    fn a_claim_drifts_when_the_catalog_lacks_its_type_or_its_offering() {
        let catalog = KwokCatalog::builtin().instance_types(&NodeClass::default()).unwrap();
        let has_drifted = |name: &str, zone: &str, capacity_type: &str| {
            let labels = json!({keys::INSTANCE_TYPE: name, keys::ZONE: zone, keys::CAPACITY_TYPE: capacity_type, keys::OS: "linux"});
            let class = json!({"group": "g", "kind": "K", "name": "n"});
            let claim = json!({"metadata": {"labels": labels}, "spec": {"nodeClassRef": class, "requirements": []}});
            of_catalog(&serde_json::from_value(claim).unwrap(), &catalog).is_some()
        };
        assert!(!has_drifted("c-1x-amd64-linux", "test-zone-a", "spot"));
        assert!(!has_drifted("c-1x-amd64-linux", "test-zone-a", "reserved"));
        assert!(has_drifted("c-1x-amd64-linux", "test-zone-z", "spot"));
        assert!(has_drifted("retired", "test-zone-a", "spot"));
    }
}
