//! Turns files into the state that the operator would have if they were applied.

mod documents;
mod files;
mod workloads;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use kube::runtime::watcher::Event;
use serde_json::json;

use self::documents::Document;
use crate::api::custom::{NodeClaim, NodeOverlay, NodePool};
use crate::api::{Invalid, Raw, from_json};
use crate::controllers::inventory::Inventory;
use crate::controllers::survey::{Demand, Policies, Survey};
use crate::controllers::{PoolProblem, overlays};
use crate::model::ObjectKey;
use crate::provider::Catalog;
use crate::state::{Feed, State};

#[derive(clap::Args)]
pub struct Inputs {
    /// YAML or JSON files, folders of them, or - for standard input
    #[arg(short = 'f', long = "filename", value_name = "PATH", required = true, num_args = 1..)]
    paths: Vec<PathBuf>,
}

pub struct Loaded {
    pub state: State,
    pub inventory: Inventory,
    pub survey: Survey,
    /// What is wrong with each object that is left out.
    pub errors: Vec<String>,
}

impl Inputs {
    /// It fails if a file cannot be read at all.
    pub fn load(&self, catalog: Arc<dyn Catalog>, policies: Policies) -> anyhow::Result<Loaded> {
        let mut errors: Vec<String> = catalog.skipped().iter().map(Invalid::to_string).collect();
        let documents = documents::read(&files::read(&self.paths)?, &mut errors)?;
        let state = State::new([catalog.class_kind()]);
        for namespace in documents
            .iter()
            .map(|document| &document.key.namespace)
            .filter(|name| !name.is_empty())
            .collect::<BTreeSet<_>>()
        {
            state.namespaces.handle(Event::Apply(from_json(&json!({"metadata": {"name": namespace}}).to_string())?));
        }
        for document in documents.iter().filter(|document| !workloads::is_template_only(document)) {
            errors.extend(store(&state, document).err().map(|invalid| document.error(invalid)));
        }
        // What is wrong with a Deployment is reported when its pods are made.
        documents
            .iter()
            .filter(|document| document.kind == "Deployment")
            .for_each(|document| drop(store(&state, document)));
        workloads::add_pods(&state, &documents, &mut errors);

        let inventory = Inventory::new(vec![catalog], policies.gates);
        let survey = Survey::take(&state, &inventory, policies, Demand::Waiting, Timestamp::now());
        let find = |kind: &str, key: &ObjectKey| {
            documents.iter().find(|document| document.kind == kind && document.key == *key)
        };
        for (pool, problem) in
            survey.unusable_pools.iter().filter(|(_, p)| matches!(p, PoolProblem::Invalid(_) | PoolProblem::Class(_)))
        {
            errors.extend(find("NodePool", &ObjectKey::global(pool.clone())).map(|document| document.error(problem)));
        }
        for pool in state.pools.all() {
            let document = find("NodePool", &ObjectKey::global(pool.name()));
            errors
                .extend(pool.disruption_rules().err().zip(document).map(|(invalid, document)| document.error(invalid)));
        }
        let ruling = overlays::ruling(&state, &inventory);
        for (name, rejection) in ruling.rejected.iter().sorted_by_key(|(name, _)| *name) {
            errors.extend(
                find("NodeOverlay", &ObjectKey::global(name.clone())).map(|document| document.error(rejection)),
            );
        }
        for (key, problem) in &survey.broken_daemon_sets {
            errors.extend(find("DaemonSet", key).map(|document| document.error(problem)));
        }
        Ok(Loaded { state, inventory, survey, errors })
    }
}

/// Kinds that have no say in planning are passed over.
fn store(state: &State, document: &Document) -> Result<(), Invalid> {
    let mut feeds = state.feeds();
    let Some(feed) =
        feeds.find(|feed| feed.resource().kind == document.kind && feed.resource().group == document.group())
    else {
        return Ok(());
    };
    if document.group() == "karpenter.sh" {
        check_custom(document, &feed.resource().api_version)?;
    }
    feed.load(&from_json::<Raw>(&document.body.to_string())?)
}

/// A misspelt field would silently widen a pool, so it is refused, as `kubectl apply` refuses it.
fn check_custom(document: &Document, api_version: &str) -> Result<(), Invalid> {
    if document.api_version != api_version {
        return Err(Invalid::new("apiVersion", format!("only {api_version} is served")));
    }
    let mut unknown = Vec::new();
    let note = |path: serde_ignored::Path<'_>| unknown.push(path.to_string().replace(".?", ""));
    // Other faults are reported when the object is decoded.
    match document.kind.as_str() {
        "NodePool" => drop(serde_ignored::deserialize::<_, _, NodePool>(&document.body, note)),
        "NodeOverlay" => drop(serde_ignored::deserialize::<_, _, NodeOverlay>(&document.body, note)),
        _ => drop(serde_ignored::deserialize::<_, _, NodeClaim>(&document.body, note)),
    }
    unknown
        .iter()
        .find(|path| path.starts_with("spec."))
        .map_or(Ok(()), |path| Err(Invalid::new(path, "is not a known field")))
}
