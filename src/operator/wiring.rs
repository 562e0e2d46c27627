//! Puts the state, the providers and the controllers' context together.

use std::sync::Arc;

use kube::Client;

use super::options::ClusterApiOptions;
use super::{Connection, Options, clients};
use crate::controllers::metrics::Metrics;
use crate::controllers::{Clients, Context, Settings, Sources};
use crate::model::{Name, keys};
use crate::provider::Catalog;
use crate::provider::cluster_api::{ClusterApi, Surroundings};
use crate::provider::kwok::{Kwok, KwokCatalog};
use crate::provider::price_list::PriceList;
use crate::state::State;

/// `management` is for Cluster API, if that runs in another cluster.
pub fn wire(options: &Options, client: &Client, management: Option<&Client>) -> anyhow::Result<Arc<Context>> {
    let planning = &options.planning;
    let catalog = planning.kwok_catalog().unwrap_or_else(KwokCatalog::builtin);
    for problem in catalog.all().err().iter().chain(catalog.skipped()) {
        tracing::error!(%problem, "the catalog is broken");
    }
    let price_list = planning.price_list().map(|listed| listed.all()).transpose()?;
    anyhow::ensure!(
        options.shadow || price_list.is_none(),
        "--price-list needs --shadow, since nothing on it can be bought"
    );
    let budgeted = |client: &Client| clients::throttled(client, options.kube_client_qps, options.kube_client_burst);
    let (main, state) = (budgeted(client), Arc::new(new_state()));
    let management = management.map_or_else(|| main.clone(), budgeted);
    let watched = state.clone();
    let sources = Sources {
        providers: vec![
            Arc::new(Kwok::new(catalog, main.clone(), Box::new(move || watched.nodes.all()))),
            Arc::new(cluster_api(management, &planning.cluster_api, state.clone())),
        ],
        price_list: price_list.map(|listed| Arc::new(PriceList::new(&listed)) as Arc<dyn Catalog>),
        engine: planning.policy.engine()?,
    };
    let clients = Clients { main, steering: clients::throttled(client, options.steering_qps, options.steering_qps) };
    let settings = Settings {
        batch_idle: options.batch_idle_duration,
        batch_max: options.batch_max_duration,
        policies: planning.tuning.policies(),
        is_shadow: options.shadow,
        steering: !options.disable_steering,
    };
    let metrics = Arc::new(Metrics::new(!options.disable_cluster_state_observability));
    Ok(Arc::new(Context::new(state, sources, clients, metrics, settings)))
}

/// With a store for each provider's kind of class.
pub fn new_state() -> State {
    State::new([KwokCatalog::kind(), ClusterApi::kind()])
}

/// `None` if Cluster API runs in the cluster that is scaled.
pub async fn management_client(options: &ClusterApiOptions) -> anyhow::Result<Option<Client>> {
    let Some(path) = options.kubeconfig() else { return Ok(None) };
    Connection { kubeconfig: Some(path.into()), context: None }.open().await.map(Some)
}

pub fn cluster_api(management: Client, options: &ClusterApiOptions, state: Arc<State>) -> ClusterApi {
    ClusterApi::new(management, options.settings(), Box::new(move || surroundings(&state)))
}

fn surroundings(state: &State) -> Surroundings {
    let nodes = state.nodes.all().into_iter().filter_map(|node| Some((node.provider_id.clone()?, node)));
    let mut surroundings = Surroundings { nodes: nodes.collect(), ..Surroundings::default() };
    for pool in state.pools.all() {
        let template = &pool.spec.template;
        let labels = template
            .metadata
            .labels
            .keys()
            .map(|key| &**key)
            .chain(template.spec.requirements.iter().map(|each| &*each.key));
        let taints = template.spec.taints.iter().chain(&template.spec.startup_taints).map(|taint| &*taint.key);
        surroundings.pool_keys.extend(labels.map(keys::canonical).chain(taints).map(Name::from));
    }
    surroundings
}
