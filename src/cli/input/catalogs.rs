//! What can be bought: from the flags, or else from a snapshot, or else what is built in.

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use itertools::Itertools;
use kube::Client;

use super::snapshot::Header;
use crate::api::Invalid;
use crate::model::InstanceType;
use crate::operator::{self, ClusterApiOptions, PlanningOptions, wiring};
use crate::provider::cluster_api::ClusterApi;
use crate::provider::frozen::Frozen;
use crate::provider::kwok::KwokCatalog;
use crate::provider::price_list::PriceList;
use crate::provider::{Catalog, Provider};
use crate::state::{Feed, State};

const CLUSTER_API_PATIENCE: Duration = Duration::from_mins(1);

#[derive(Clone)]
pub struct Catalogs {
    pub kwok: Arc<[InstanceType]>,
    pub price_list: Option<Arc<[InstanceType]>>,
    pub cluster_api: Frozen,
}

impl Catalogs {
    pub fn new(
        options: &PlanningOptions,
        snapshot: Option<&Header>,
        errors: &mut Vec<String>,
    ) -> Result<Self, Invalid> {
        let (kwok, listed, stored) =
            (options.kwok_catalog(), options.price_list(), snapshot.map(|header| &header.catalogs));
        let skipped = kwok.iter().chain(&listed).flat_map(|catalog| catalog.skipped()).map(Invalid::to_string);
        errors.extend(skipped.unique());
        Ok(Self {
            kwok: match (kwok, stored) {
                (None, Some(stored)) => stored.kwok.clone(),
                (given, _) => given.unwrap_or_else(KwokCatalog::builtin).all()?,
            },
            price_list: listed.map(|listed| listed.all()).transpose()?.or_else(|| stored?.price_list.clone()),
            cluster_api: stored.map_or(Frozen::empty(ClusterApi::kind()), |stored| stored.cluster_api.clone()),
        })
    }

    /// Reads the groups with the operator's own provider, if any class uses them.
    pub async fn ask_cluster_api(
        &mut self,
        client: &Client,
        options: &ClusterApiOptions,
        state: &Arc<State>,
    ) -> anyhow::Result<()> {
        let store = state.classes.iter().find(|store| store.resource().kind == self.cluster_api.kind.kind);
        let Some(classes) = store.map(|store| store.all()).filter(|classes| !classes.is_empty()) else { return Ok(()) };
        let management =
            wiring::management_client(options).await?.map_or_else(|| client.clone(), |own| operator::read_only(&own));
        let provider = wiring::cluster_api(management, options, state.clone());
        let started = async {
            while !provider.has_started() {
                provider.changed().await;
            }
        };
        tokio::select! {
            () = provider.watch() => {}
            started = tokio::time::timeout(CLUSTER_API_PATIENCE, started) => started.map_err(|_| anyhow!("Cluster API does not answer"))?,
        }
        self.cluster_api.record(&provider, &classes, &state.claims.all());
        Ok(())
    }

    pub fn all(&self) -> Vec<Arc<dyn Catalog>> {
        let own: [Arc<dyn Catalog>; 2] =
            [Arc::new(KwokCatalog::of(self.kwok.clone())), Arc::new(self.cluster_api.clone())];
        own.into_iter()
            .chain(self.price_list.iter().map(|listed| Arc::new(PriceList::new(listed)) as Arc<dyn Catalog>))
            .collect()
    }
}
