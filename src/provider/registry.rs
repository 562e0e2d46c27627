//! The providers that Joiner has.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use kube::api::ApiResource;

use super::catalog::Catalog;
use super::factory::{CatalogSources, Factory, Handles, given};
use super::finding::Finding;
use super::interface::Provider;
use super::price_list::PriceList;
use super::recorded::RecordedCatalog;
use super::{cluster_api, ec2, kwok};
use crate::api::Invalid;
use crate::api::custom::NodeClassRef;
use crate::model::ObjectKey;
use crate::state::State;

/// Each line has a provider's folder, its flags, its NodeClass, and the key under which snapshots store its catalog.
macro_rules! registry {
    ($($folder:ident: $flags:ident, $class:ident, $key:literal;)*) => {
        #[derive(clap::Args, Default)]
        pub struct ProviderOptions {
            /// A catalog in the format of --instance-types-file-path, for pools whose machines Joiner cannot buy
            #[arg(long, env, value_name = "FILE")]
            price_list: Option<String>,
            $(#[command(flatten)] $folder: $folder::$flags,)*
        }

        impl ProviderOptions {
            fn factories(&self) -> Vec<(&'static str, &dyn Factory)> {
                vec![$(($key, &self.$folder)),*]
            }
        }

        pub fn class_kinds() -> Vec<ApiResource> {
            vec![$($folder::$class::api_resource()),*]
        }

        /// It leaves an object of any other kind as it is.
        pub fn redact(kind: &str, spec: &mut serde_json::Map<String, serde_json::Value>) {
            $(if kind == stringify!($class) { $folder::$flags::redact(spec) })*
        }

        /// Calls `on_unknown` for each field that the class does not have. Other faults show when its provider reads it.
        pub fn find_unknown_fields(kind: &str, class: &serde_json::Value, on_unknown: &mut dyn FnMut(serde_ignored::Path<'_>)) {
            $(if kind == stringify!($class) {
                drop(serde_ignored::deserialize::<_, _, $folder::$class>(class, &mut *on_unknown));
            })*
        }

        pub fn class_definitions() -> Vec<CustomResourceDefinition> {
            vec![$($folder::$class::crd()),*]
        }
    };
}

registry! {
    kwok: KwokOptions, KWOKNodeClass, "kwok";
    cluster_api: ClusterApiOptions, ClusterAPINodeClass, "clusterApi";
    ec2: Ec2Options, EC2NodeClass, "ec2";
}

/// The domains in which Joiner's and Karpenter's providers keep annotations.
pub const RESERVED_DOMAINS: &[&str] =
    &["karpenter.k8s.aws", "karpenter.azure.com", "karpenter.kwok.sh", "karpenter.cluster.x-k8s.io", "kwok.x-k8s.io"];
const PRICE_LIST: &str = "priceList";

impl ProviderOptions {
    /// The kinds of NodeClass that `joiner run` serves.
    pub async fn enabled_kinds(&self, client: &kube::Client, lease: Option<&ObjectKey>) -> Vec<ApiResource> {
        let mut enabled = Vec::new();
        for (kind, (_, factory)) in class_kinds().into_iter().zip(self.factories()) {
            if factory.is_enabled(client, lease).await {
                enabled.push(kind);
            }
        }
        enabled
    }

    /// One provider for each kind that the state has a store for.
    pub async fn providers(&self, handles: &Handles) -> anyhow::Result<Vec<Arc<dyn Provider>>> {
        let all = class_kinds().into_iter().zip(self.factories());
        let enabled = all.filter(|(kind, _)| handles.state.class_store(&NodeClassRef::of(kind, "")).is_some());
        let providers = enabled.map(|(_, (_, factory))| factory.provider(handles, given(&self.price_list)));
        futures::future::try_join_all(providers).await
    }

    pub fn without_effect(&self) -> Vec<String> {
        self.factories().into_iter().flat_map(|(_, factory)| factory.without_effect()).collect()
    }

    /// The providers of which the cluster has a class.
    fn in_use(&self, state: &State) -> Vec<&dyn Factory> {
        let has_class = |kind: &ApiResource| {
            state.class_store(&NodeClassRef::of(kind, "")).is_some_and(|store| !store.all().is_empty())
        };
        class_kinds()
            .iter()
            .zip(self.factories())
            .filter(|(kind, _)| has_class(kind))
            .map(|(_, (_, factory))| factory)
            .collect()
    }

    /// The manifests of the roles that the providers in use need.
    pub fn roles(&self, state: &State) -> Vec<&'static str> {
        self.in_use(state).into_iter().map(Factory::roles).collect()
    }

    pub async fn check(&self, state: &State) -> Vec<Finding> {
        futures::future::join_all(self.in_use(state).into_iter().map(|factory| factory.check(state))).await.concat()
    }

    pub fn has_price_list(&self) -> bool {
        given(&self.price_list).is_some()
    }

    pub fn price_list(&self) -> Result<Option<Arc<dyn Catalog>>, Invalid> {
        given(&self.price_list).map(|path| Ok(Arc::new(PriceList::read(path)?) as Arc<dyn Catalog>)).transpose()
    }

    /// The catalogs for a command, each with its key: from the flags, or else from a snapshot, or else built in.
    pub async fn catalogs(
        &self,
        recorded: &BTreeMap<String, RecordedCatalog>,
        state: &Arc<State>,
        live: Option<&Handles>,
    ) -> anyhow::Result<Vec<(&'static str, Arc<dyn Catalog>)>> {
        let stored = recorded.get(PRICE_LIST).and_then(|stored| stored.shared.clone());
        let stored = stored.map(|listed| Arc::new(PriceList::new(listed, Vec::new())) as Arc<dyn Catalog>);
        let (price_list, has_price_list) = (given(&self.price_list), self.has_price_list() || stored.is_some());
        let mut catalogs = Vec::new();
        for (key, factory) in self.factories() {
            let sources = CatalogSources { price_list, has_price_list, state, recorded: recorded.get(key), live };
            catalogs.push((key, factory.catalog(sources).await?));
        }
        catalogs.extend(self.price_list()?.or(stored).map(|catalog| (PRICE_LIST, catalog)));
        Ok(catalogs)
    }
}
