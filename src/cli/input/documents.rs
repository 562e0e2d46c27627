//! Splits files into Kubernetes objects.

use std::fmt::Display;

use anyhow::{anyhow, ensure};
use serde_json::Value;

use super::snapshot::{Header, Snapshot};
use crate::api::label_syntax;
use crate::model::ObjectKey;

/// Of the kinds that planning reads, those that live in no namespace.
const GLOBAL_KINDS: [&str; 12] = [
    "ClusterAPINodeClass",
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

const NAMESPACED_KINDS: [&str; 11] = [
    "PodDisruptionBudget",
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

/// JSON's reader has the same limit.
const MOST_NESTING: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// An API server has stored it, and its controllers have acted on it.
    Cluster,
    File,
}

pub struct Document {
    /// Where it stands.
    pub source: String,
    pub origin: Origin,
    pub api_version: String,
    pub kind: String,
    pub key: ObjectKey,
    /// With its name and namespace filled in, and without nulls.
    pub body: Value,
}

impl Document {
    /// `number` stands in for the random part of a generated name.
    pub fn new(
        source: String,
        origin: Origin,
        mut body: Value,
        namespace: &str,
        number: usize,
    ) -> Result<Self, String> {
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
            _ => namespace.to_owned(),
        };
        if let Some(metadata) = body.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.extend([
                ("name".to_owned(), name.as_str().into()),
                ("namespace".to_owned(), namespace.as_str().into()),
            ]);
        }
        Ok(Self { source, origin, api_version, kind, key: ObjectKey::new(namespace, name), body })
    }

    pub fn group(&self) -> &str {
        self.api_version.rsplit_once('/').map_or("", |(group, _)| group)
    }

    pub fn error(&self, problem: impl Display) -> String {
        format!("{}: {} {}: {problem}", self.source, self.kind, self.key)
    }
}

pub struct Reader<'n> {
    /// For the objects that name none.
    namespace: &'n str,
    pub documents: Vec<Document>,
    pub snapshot: Option<Header>,
    pub errors: Vec<String>,
}

impl<'n> Reader<'n> {
    pub fn new(namespace: &'n str) -> Self {
        Self { namespace, documents: Vec::new(), snapshot: None, errors: Vec::new() }
    }

    pub fn read(&mut self, name: &str, text: &str, may_be_other_data: bool) -> anyhow::Result<()> {
        let values = parse(text).map_err(|problem| anyhow!("{name}: {problem}"))?;
        for (number, (line, value)) in (1..).zip(values) {
            let source = format!("{name}: document {number} (line {line})");
            if Snapshot::is_one(&value) {
                ensure!(self.snapshot.is_none(), "{source}: it is a second snapshot");
                let (header, objects, manifests) =
                    Snapshot::open(value).map_err(|invalid| anyhow!("{source}: Snapshot: {invalid}"))?;
                // Files lie on top of it, in whichever order they were named.
                let earlier = std::mem::take(&mut self.documents);
                objects.into_iter().for_each(|object| self.add(name.to_owned(), Origin::Cluster, object, false));
                manifests.into_iter().for_each(|object| self.add(name.to_owned(), Origin::File, object, false));
                self.documents.extend(earlier);
                self.snapshot = Some(header);
            } else {
                self.add(source, Origin::File, value, may_be_other_data);
            }
        }
        Ok(())
    }

    fn add(&mut self, source: String, origin: Origin, mut value: Value, may_be_other_data: bool) {
        let item_kind = value["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).map(str::to_owned);
        match (item_kind, value.get_mut("items").map(Value::take)) {
            (Some(kind), Some(Value::Array(items))) => {
                for (number, mut item) in (1..).zip(items) {
                    // The API server leaves the kind out of the items of a typed list.
                    if let Some(fields) = item.as_object_mut().filter(|_| !kind.is_empty()) {
                        fields.entry("kind").or_insert_with(|| kind.as_str().into());
                        fields.entry("apiVersion").or_insert_with(|| value["apiVersion"].clone());
                    }
                    self.add(format!("{source}, item {number}"), origin, item, may_be_other_data);
                }
            }
            (Some(_), Some(Value::Null)) => {}
            _ if value.is_null() || (may_be_other_data && value.get("apiVersion").or(value.get("kind")).is_none()) => {}
            _ => match Document::new(source.clone(), origin, value, self.namespace, self.documents.len()) {
                Ok(document) => self.documents.push(document),
                Err(problem) => self.errors.push(format!("{source}: {problem}")),
            },
        }
    }
}

/// A document and its first line.
type Located = (u64, Value);

fn parse_json(text: &str) -> serde_json::Result<Vec<Located>> {
    let (mut stream, mut values) = (serde_json::Deserializer::from_str(text).into_iter(), Vec::new());
    let (mut line, mut counted) = (1, 0);
    loop {
        let start = text.len() - text[stream.byte_offset()..].trim_start().len();
        let Some(value) = stream.next() else { return Ok(values) };
        line += text[counted..start].matches('\n').count() as u64;
        counted = start;
        values.push((line, value?));
    }
}

fn parse(text: &str) -> Result<Vec<Located>, String> {
    if let Ok(values) = parse_json(text) {
        return Ok(values);
    }
    // The budgets grow with the text, since a dump of a large cluster exceeds the default ones. The limit on what
    // aliases expand to stays.
    let options = serde_saphyr::options! {
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_documents: usize::MAX,
            max_depth: MOST_NESTING,
            max_aliases: usize::MAX,
            max_merge_keys: usize::MAX,
            max_total_comment_bytes: usize::MAX,
            enforce_alias_anchor_ratio: false,
            max_nodes: text.len().max(1_000_000),
            max_events: (2 * text.len()).max(2_000_000),
            max_total_scalar_bytes: (2 * text.len()).max(64 << 20),
        },
    };
    let values: Vec<serde_saphyr::Spanned<Value>> =
        serde_saphyr::from_multiple_with_options(text, options).map_err(|error| error.to_string())?;
    Ok(values.into_iter().map(|each| (each.referenced.line(), each.value)).collect())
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
