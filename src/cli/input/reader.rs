//! Splits files into Kubernetes objects.

use anyhow::{anyhow, ensure};
use serde_json::Value;

use super::documents::{Document, Origin};
use super::snapshot::{Header, Snapshot};
use super::syntax;

pub struct Reader<'n> {
    /// The namespace of the objects that name none.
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
        let values = syntax::parse(text).map_err(|problem| anyhow!("{name}: {problem}"))?;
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
                    if !kind.is_empty()
                        && let Some(fields) = item.as_object_mut()
                    {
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
