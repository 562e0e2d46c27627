//! Calls to the API server. Each has a deadline, and each reply goes into the state at once.

use std::sync::Arc;
use std::time::Duration;

use kube::api::{
    DeleteParams, GetParams, ListParams, ObjectList, ObjectMeta, Patch, PatchParams, PostParams, Preconditions,
};
use kube::core::Request;
use kube::{Client, Resource};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::api::builtin::{NodeRecord, PodRecord};
use crate::api::custom::NodeClaim;
use crate::api::{Invalid, Raw, from_json, key_of};
use crate::model::ObjectKey;
use crate::state::{Feed, Indexed, Store};

pub const CALL_DEADLINE: Duration = Duration::from_secs(30);
const EDIT_ATTEMPTS: usize = 4;
const PAGE: u32 = 500;

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    /// The object has changed since it was read. Its watch will bring the new version.
    #[error("the object has changed")]
    Conflict,
    #[error("the object is gone")]
    NotFound,
    #[error("the object exists already")]
    AlreadyExists,
    /// The server understood the request and said no, so nothing was written.
    #[error("{message}")]
    Refused { code: u16, message: String },
    /// The write may or may not have happened.
    #[error("{0}")]
    Unknown(String),
    #[error("cannot decode the reply: {0}")]
    Undecodable(#[from] Invalid),
}

impl WriteError {
    /// The HTTP status of the reply, with 500 for no clear one.
    pub fn code(&self) -> u16 {
        match self {
            Self::Conflict | Self::AlreadyExists => 409,
            Self::NotFound => 404,
            Self::Refused { code, .. } => *code,
            Self::Unknown(_) | Self::Undecodable(_) => 500,
        }
    }
}

impl From<kube::Error> for WriteError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) if status.is_already_exists() => Self::AlreadyExists,
            kube::Error::Api(status) if status.code == 409 => Self::Conflict,
            kube::Error::Api(status) if status.code == 404 => Self::NotFound,
            kube::Error::Api(status) if status.code < 500 => {
                Self::Refused { code: status.code, message: status.message }
            }
            error => Self::Unknown(error.to_string()),
        }
    }
}

pub async fn within_deadline<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T, WriteError> {
    let late = |_| WriteError::Unknown(format!("the API server did not answer within {CALL_DEADLINE:?}"));
    Ok(tokio::time::timeout(CALL_DEADLINE, call).await.map_err(late)??)
}

/// Treats an object that is gone as a goal that is reached.
pub fn ignore_not_found<T>(result: Result<T, WriteError>) -> Result<(), WriteError> {
    match result {
        Ok(_) | Err(WriteError::NotFound) => Ok(()),
        Err(error) => Err(error),
    }
}

/// The merge patch that turns `old` into `new`, or `None` if they are equal.
pub fn difference(old: &impl Serialize, new: &impl Serialize) -> Option<Value> {
    fn between(old: &Value, new: &Value) -> Option<Value> {
        let (Value::Object(old), Value::Object(new)) = (old, new) else {
            return (old != new).then(|| new.clone());
        };
        let changed = new
            .iter()
            .filter_map(|(key, value)| Some((key.clone(), between(old.get(key).unwrap_or(&Value::Null), value)?)));
        let removed = old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key.clone(), Value::Null));
        Some(changed.chain(removed).collect::<Map<String, Value>>())
            .filter(|fields| !fields.is_empty())
            .map(Value::Object)
    }
    between(&json!(old), &json!(new))
}

/// The version of an object that a write is based on. The write fails if the object has moved on.
#[derive(Clone, Debug)]
pub struct Basis {
    pub key: ObjectKey,
    pub version: String,
}

impl From<&ObjectMeta> for Basis {
    fn from(meta: &ObjectMeta) -> Self {
        let key = key_of(meta);
        Self { key, version: meta.resource_version.clone().unwrap_or_default() }
    }
}

impl From<&NodeClaim> for Basis {
    fn from(claim: &NodeClaim) -> Self {
        (&claim.metadata).into()
    }
}

impl From<&PodRecord> for Basis {
    fn from(pod: &PodRecord) -> Self {
        Self { key: pod.key().clone(), version: pod.resource_version.to_string() }
    }
}

impl From<&NodeRecord> for Basis {
    fn from(node: &NodeRecord) -> Self {
        Self { key: node.key(), version: node.resource_version.to_string() }
    }
}

#[derive(Clone)]
pub struct Writer {
    client: Client,
}

type Built = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

fn requests_for<R: Indexed>(store: &Store<R>, namespace: &str) -> Request {
    Request::new(Raw::url_path(store.resource(), Some(namespace).filter(|namespace| !namespace.is_empty())))
}

impl Writer {
    pub fn new(client: Client) -> Self {
        Self { client }
    }

    async fn send(&self, request: Built) -> Result<String, WriteError> {
        within_deadline(self.client.request_text(request.map_err(kube::Error::BuildRequest)?)).await
    }

    async fn fetch<T: DeserializeOwned>(&self, request: Built) -> Result<T, WriteError> {
        Ok(from_json(&self.send(request).await?)?)
    }

    pub async fn create<R: Indexed>(&self, store: &Store<R>, object: &impl Serialize) -> Result<Arc<R>, WriteError> {
        let request = requests_for(store, "").create(&PostParams::default(), json!(object).to_string().into());
        Ok(store.note(&self.fetch(request).await?)?)
    }

    /// Creates something that Joiner keeps no record of.
    pub async fn post(&self, path: &str, object: &Value) -> Result<(), WriteError> {
        self.send(Request::new(path).create(&PostParams::default(), object.to_string().into())).await.map(drop)
    }

    pub async fn patch<R: Indexed>(&self, store: &Store<R>, basis: Basis, patch: Value) -> Result<Arc<R>, WriteError> {
        self.apply(store, basis, patch, Patch::Merge).await
    }

    /// A strategic patch, which can edit one entry of a list. Only built-in kinds take it.
    pub async fn patch_lists<R: Indexed>(
        &self,
        store: &Store<R>,
        basis: Basis,
        patch: Value,
    ) -> Result<Arc<R>, WriteError> {
        self.apply(store, basis, patch, Patch::Strategic).await
    }

    /// A JSON patch, which can append to a list. It holds for any version of the object that passes its tests.
    pub async fn patch_by_operations<R: Indexed>(
        &self,
        store: &Store<R>,
        key: &ObjectKey,
        operations: &Value,
    ) -> Result<Arc<R>, WriteError> {
        let patch = Patch::<()>::Json(from_json(&operations.to_string())?);
        let request = requests_for(store, &key.namespace).patch(&key.name, &PatchParams::default(), &patch);
        Ok(store.note(&self.fetch(request).await?)?)
    }

    async fn apply<R: Indexed>(
        &self,
        store: &Store<R>,
        Basis { key, version }: Basis,
        mut patch: Value,
        kind: fn(Value) -> Patch<Value>,
    ) -> Result<Arc<R>, WriteError> {
        patch["metadata"]["resourceVersion"] = version.into();
        let request = requests_for(store, &key.namespace).patch(&key.name, &PatchParams::default(), &kind(patch));
        Ok(store.note(&self.fetch(request).await?)?)
    }

    pub async fn patch_status<R: Indexed>(
        &self,
        store: &Store<R>,
        basis: Basis,
        status: Value,
    ) -> Result<Arc<R>, WriteError> {
        let patch = Patch::Merge(json!({"metadata": {"resourceVersion": basis.version}, "status": status}));
        let request = requests_for(store, &basis.key.namespace).patch_subresource(
            "status",
            &basis.key.name,
            &PatchParams::default(),
            &patch,
        );
        Ok(store.note(&self.fetch(request).await?)?)
    }

    /// Patches an object as `edit` says, and asks it again if others have written meanwhile. `None` leaves it as it is.
    pub async fn edit<R: Indexed>(
        &self,
        store: &Store<R>,
        key: &ObjectKey,
        edit: impl Fn(&R) -> Option<Value>,
    ) -> Result<(), WriteError>
    where
        for<'r> &'r R: Into<Basis>,
    {
        for _ in 0..EDIT_ATTEMPTS {
            let Some((patch, record)) = store.get(key).and_then(|record| Some((edit(&record)?, record))) else {
                return Ok(());
            };
            match self.patch(store, record.as_ref().into(), patch).await {
                Err(WriteError::Conflict) => ignore_not_found(self.read(store, key).await)?,
                result => return ignore_not_found(result),
            }
        }
        Err(WriteError::Conflict)
    }

    /// Deletes the object with this UID, and never a successor of the same name.
    pub async fn delete<R: Indexed>(
        &self,
        store: &Store<R>,
        key: &ObjectKey,
        uid: &str,
        grace: Option<u32>,
    ) -> Result<(), WriteError> {
        let preconditions = Preconditions { uid: Some(uid.to_owned()), resource_version: None };
        let params =
            DeleteParams { grace_period_seconds: grace, ..DeleteParams::default() }.preconditions(preconditions);
        let reply: Result<Raw, WriteError> =
            self.fetch(requests_for(store, &key.namespace).delete(&key.name, &params)).await;
        match reply {
            // With finalizers left, the reply is the object. Without, it may be a status or the object's last state.
            Ok(raw) if raw.uid() == uid && raw.has_finalizers() => store.note(&raw).map(drop).map_err(Into::into),
            Err(WriteError::Conflict) => Ok(()),
            other => ignore_not_found(other),
        }
    }

    pub async fn read<R: Indexed>(&self, store: &Store<R>, key: &ObjectKey) -> Result<Arc<R>, WriteError> {
        Ok(store.note(&self.fetch(requests_for(store, &key.namespace).get(&key.name, &GetParams::default())).await?)?)
    }

    /// The whole object as the server has it now. It takes only the right to list.
    pub async fn find<R: Indexed>(&self, store: &Store<R>, key: &ObjectKey) -> Result<Raw, WriteError> {
        let params = ListParams::default().fields(&format!("metadata.name={}", key.name));
        let list: ObjectList<Raw> = self.fetch(requests_for(store, &key.namespace).list(&params)).await?;
        list.items.into_iter().next().ok_or(WriteError::NotFound)
    }

    /// Brings the store up to date with the pods of a node, ahead of the watch.
    pub async fn read_pods_on(&self, pods: &Store<PodRecord>, node: &str) -> Result<(), WriteError> {
        self.list_uncached(pods, &on_node(node)).await?.iter().for_each(|raw| _ = pods.note(raw));
        Ok(())
    }

    pub async fn list_pods_on(&self, pods: &Store<PodRecord>, node: &str) -> Result<Vec<Arc<PodRecord>>, WriteError> {
        let listed = self.list_uncached(pods, &on_node(node)).await?;
        Ok(listed.iter().map(|raw| pods.decode(raw)).collect::<Result<_, _>>()?)
    }

    /// Lists a kind into its store, page by page, for a command that does not watch.
    pub async fn fill<R: Indexed>(&self, store: &Store<R>) -> Result<(), WriteError> {
        let mut params = ListParams::default().limit(PAGE);
        loop {
            let page: ObjectList<Raw> = self.fetch(requests_for(store, "").list(&params)).await?;
            page.items.iter().for_each(|raw| _ = store.note(raw));
            match page.metadata.continue_.filter(|token| !token.is_empty()) {
                Some(token) => params = params.continue_token(&token),
                None => return Ok(()),
            }
        }
    }

    /// Lists from the server, without decoding.
    pub async fn list_uncached<R: Indexed>(
        &self,
        store: &Store<R>,
        params: &ListParams,
    ) -> Result<Vec<Raw>, WriteError> {
        Ok(self.fetch::<ObjectList<Raw>>(requests_for(store, "").list(params)).await?.items)
    }
}

fn on_node(node: &str) -> ListParams {
    ListParams::default().fields(&format!("spec.nodeName={node}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_holds_only_what_changed() {
        let old = json!({"same": 1, "gone": 2, "map": {"a": 1, "b": 2}, "list": [1]});
        assert_eq!(difference(&old, &old), None);
        let new = json!({"same": 1, "map": {"a": 1, "c": 3}, "list": [1, 2]});
        assert_eq!(difference(&old, &new), Some(json!({"gone": null, "map": {"b": null, "c": 3}, "list": [1, 2]})));
    }
}
