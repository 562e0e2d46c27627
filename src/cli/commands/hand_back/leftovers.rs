//! Takes Joiner's taints, deletion costs, surges, conditions and finalizers off.

use std::sync::Arc;

use anyhow::Context;
use futures::StreamExt;
use serde::Serialize;
use serde_json::{Value, json};

use crate::api::builtin::{NodeRecord, PodRecord};
use crate::api::custom::{NodeClaim, NodeClass};
use crate::api::names;
use crate::decide::hand_back;
use crate::decide::shedding::CostChange;
use crate::decide::surge;
use crate::model::ObjectKey;
use crate::provider::registry;
use crate::runtime::{WriteError, Writer, finalizers, ignore_not_found};
use crate::state::{Feed, Indexed, State, Store};

const CONCURRENT_WRITES: usize = 16;
const ATTEMPTS: usize = 5;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Cleaned {
    pub nodes: Vec<String>,
    pub pods: Vec<String>,
    pub node_claims: Vec<String>,
    pub node_classes: Vec<String>,
}

struct Cleaner<'a> {
    writer: &'a Writer,
    is_dry_run: bool,
    errors: &'a mut Vec<String>,
}

/// An object that cannot be patched is named in `errors`, and keeps no other from being cleaned.
pub async fn clean(writer: &Writer, is_dry_run: bool, errors: &mut Vec<String>) -> anyhow::Result<Cleaned> {
    let (state, mut cleaner) = (&State::new(registry::class_kinds()), Cleaner { writer, is_dry_run, errors });
    // A claim is judged by its Node's taints.
    writer.fill(&state.nodes).await.context("cannot list nodes")?;
    let write = async |claim: Arc<NodeClaim>, patch| writer.patch_status(&state.claims, (&*claim).into(), patch).await;
    let node_claims = cleaner.all(&state.claims, |claim| hand_back::of_claim(state, claim), write).await?;
    let write = async |node: Arc<NodeRecord>, patch| writer.patch(&state.nodes, (&*node).into(), patch).await;
    let nodes = cleaner.all(&state.nodes, |node| hand_back::of_node(state, node), write).await?;
    let write = async |pod: Arc<PodRecord>, patch| writer.patch_lists(&state.pods, (&*pod).into(), patch).await;
    let pods = cleaner.all(&state.pods, of_pod, write).await?;
    let mut node_classes = Vec::new();
    for store in &state.classes {
        let write = async |class: Arc<NodeClass>, patch| writer.patch(store, (&class.metadata).into(), patch).await;
        node_classes.extend(cleaner.all(store, of_class, write).await?);
    }
    Ok(Cleaned { nodes, pods, node_claims, node_classes })
}

/// A pod with a surge and a deletion cost takes two patches.
fn of_pod(pod: &Arc<PodRecord>) -> Option<Value> {
    let cost =
        || if pod.deletion_cost.is_noted() { CostChange { pod: pod.clone(), cost: None }.patch(pod) } else { None };
    pod.deleted_by.is_none().then(|| pod.surge.as_deref().map(surge::ended).or_else(cost))?
}

fn of_class(class: &Arc<NodeClass>) -> Option<Value> {
    let others = finalizers::set(class.metadata.finalizers.as_deref()?, names::IN_USE_FINALIZER, false)?;
    Some(json!({"metadata": {"finalizers": others}}))
}

impl Cleaner<'_> {
    /// Patches each object of a kind until it needs no patch. Returns those that needed one.
    async fn all<R: Indexed>(
        &mut self,
        store: &Store<R>,
        patch: impl Fn(&Arc<R>) -> Option<Value>,
        write: impl AsyncFn(Arc<R>, Value) -> Result<Arc<R>, WriteError>,
    ) -> anyhow::Result<Vec<String>> {
        let (writer, kind) = (self.writer, store.resource());
        ignore_not_found(writer.fill(store).await).with_context(|| format!("cannot list {}", kind.plural))?;
        let keys: Vec<ObjectKey> =
            store.all_keyed().into_iter().filter(|(_, record)| patch(record).is_some()).map(|(key, _)| key).collect();
        if self.is_dry_run {
            return Ok(keys.iter().map(ToString::to_string).collect());
        }
        let clean = async |key: &ObjectKey| {
            for _ in 0..ATTEMPTS {
                let Some((patch, record)) = store.get(key).and_then(|record| Some((patch(&record)?, record))) else {
                    return Ok(());
                };
                match write(record, patch).await {
                    Err(WriteError::Conflict) => writer.read(store, key).await?,
                    written => written?,
                };
            }
            Err(WriteError::Conflict)
        };
        let results: Vec<_> = futures::stream::iter(&keys).map(clean).buffered(CONCURRENT_WRITES).collect().await;
        let mut cleaned = Vec::new();
        for (key, result) in keys.iter().zip(results) {
            match ignore_not_found(result) {
                Ok(()) => cleaned.push(key.to_string()),
                Err(error) => self.errors.push(format!("cannot clean the {} {key}: {error}", kind.kind)),
            }
        }
        Ok(cleaned)
    }
}
