//! Splits files into Kubernetes objects.

use std::fmt::Display;

use anyhow::anyhow;
use indexmap::IndexMap;
use serde_json::Value;

use super::files::File;
use crate::api::label_syntax;
use crate::model::ObjectKey;

/// Of the kinds that planning reads, those that live in no namespace.
const GLOBAL_KINDS: [&str; 11] = [
    "Node",
    "Namespace",
    "NodePool",
    "NodeClaim",
    "KWOKNodeClass",
    "NodeOverlay",
    "RuntimeClass",
    "PersistentVolume",
    "StorageClass",
    "CSINode",
    "VolumeAttachment",
];

const NAMESPACED_KINDS: [&str; 10] = [
    "Pod",
    "Deployment",
    "ReplicaSet",
    "ReplicationController",
    "StatefulSet",
    "DaemonSet",
    "Job",
    "CronJob",
    "LimitRange",
    "PersistentVolumeClaim",
];

pub struct Document {
    source: String,
    pub api_version: String,
    pub kind: String,
    pub key: ObjectKey,
    /// With its name and namespace filled in, and without nulls.
    pub body: Value,
}

impl Document {
    pub fn group(&self) -> &str {
        self.api_version.rsplit_once('/').map_or("", |(group, _)| group)
    }

    pub fn error(&self, problem: impl Display) -> String {
        format!("{}: {} {}: {problem}", self.source, self.kind, self.key)
    }
}

/// As with `kubectl apply`, a later object replaces an earlier one of the same name.
pub fn read(files: &[File], errors: &mut Vec<String>) -> anyhow::Result<Vec<Document>> {
    let mut documents = IndexMap::new();
    for file in files {
        let mut objects = Vec::new();
        let values = parse(&file.text).map_err(|problem| anyhow!("{}: {problem}", file.name))?;
        values.into_iter().for_each(|value| unwrap_lists(value, &mut objects));
        for (index, body) in objects.into_iter().enumerate() {
            let is_other_data = file.is_found && body.get("apiVersion").or(body.get("kind")).is_none();
            match document(&file.name, body, documents.len()) {
                Ok(new) => drop(documents.insert((new.group().to_owned(), new.kind.clone(), new.key.clone()), new)),
                Err(_) if is_other_data => {}
                Err(problem) => errors.push(format!("{}: object {}: {problem}", file.name, index + 1)),
            }
        }
    }
    anyhow::ensure!(!documents.is_empty() || !errors.is_empty(), "the input holds no Kubernetes object");
    Ok(documents.into_values().collect())
}

fn parse(text: &str) -> Result<Vec<Value>, String> {
    if let Ok(values) = serde_json::Deserializer::from_str(text).into_iter().collect() {
        return Ok(values);
    }
    // A dump of a large cluster exceeds the default budgets. The limits on depth and on aliases stay.
    let options = serde_saphyr::options! {
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_documents: usize::MAX,
            max_nodes: text.len().max(250_000),
            max_events: (2 * text.len()).max(1_000_000),
            max_total_scalar_bytes: (2 * text.len()).max(64 << 20),
        },
    };
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| error.to_string())
}

fn unwrap_lists(mut value: Value, objects: &mut Vec<Value>) {
    let item_kind = value["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).map(str::to_owned);
    match (item_kind, value.get_mut("items").map(Value::take)) {
        (Some(kind), Some(Value::Array(items))) => {
            for mut item in items {
                // The API server leaves the kind out of the items of a typed list.
                if let Some(fields) = item.as_object_mut().filter(|_| !kind.is_empty()) {
                    fields.entry("kind").or_insert_with(|| kind.as_str().into());
                    fields.entry("apiVersion").or_insert_with(|| value["apiVersion"].clone());
                }
                unwrap_lists(item, objects);
            }
        }
        (Some(_), Some(Value::Null)) => {}
        _ => objects.extend(Some(value).filter(|value| !value.is_null())),
    }
}

/// `number` stands in for the random part of a generated name.
fn document(source: &str, mut body: Value, number: usize) -> Result<Document, String> {
    drop_nulls(&mut body);
    let text = |pointer: &str| match body.pointer(pointer) {
        Some(Value::String(text)) if !text.is_empty() => Ok(text.clone()),
        _ => Err(format!("{}: is missing, or is not text", pointer[1..].replace('/', "."))),
    };
    let (api_version, kind) = (text("/apiVersion")?, text("/kind")?);
    check_type(&api_version, &kind)?;
    let generated = text("/metadata/generateName").map(|stem| format!("{stem}{number}"));
    let name = match text("/metadata/name").or_else(|missing| generated.map_err(|_| missing)) {
        Err(_) if api_version.starts_with("kustomize.config.k8s.io/") => String::new(),
        name => name.map_err(|problem| format!("{kind}: {problem}"))?,
    };
    let namespace = match body.pointer("/metadata/namespace") {
        _ if GLOBAL_KINDS.contains(&kind.as_str()) => String::new(),
        Some(given) if given != "" => {
            text("/metadata/namespace").map_err(|problem| format!("{kind} {name}: {problem}"))?
        }
        _ => "default".to_owned(),
    };
    if let Some(metadata) = body.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata
            .extend([("name".to_owned(), name.as_str().into()), ("namespace".to_owned(), namespace.as_str().into())]);
    }
    Ok(Document { source: source.to_owned(), api_version, kind, key: ObjectKey::new(namespace, name), body })
}

/// Unknown kinds are passed over, so a misspelt one would vanish from the plan without a word.
fn check_type(api_version: &str, kind: &str) -> Result<(), String> {
    let known = GLOBAL_KINDS.iter().chain(&NAMESPACED_KINDS).find(|known| known.eq_ignore_ascii_case(kind));
    if known.is_some_and(|known| *known != kind)
        || !kind.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    {
        return Err(format!("kind: {kind:?} is misspelt"));
    }
    let is_removed = known.is_some() && api_version.starts_with("extensions/");
    if is_removed || !label_syntax::is_key(api_version) || api_version != api_version.to_lowercase() {
        return Err(format!("{kind}: apiVersion: no server has {api_version:?}"));
    }
    Ok(())
}

/// To the API server, a null is a field that is not set.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
