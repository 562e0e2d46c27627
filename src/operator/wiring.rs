//! Puts the state, the providers and the controllers' context together.

use std::sync::Arc;

use kube::Client;

use super::{Options, clients};
use crate::controllers::metrics::Metrics;
use crate::controllers::{Clients, Context, Settings};
use crate::model::{Name, keys};
use crate::provider::cluster_api::{ClusterApi, Surroundings};
use crate::provider::kwok::Kwok;
use crate::provider::{Catalog, Provider};
use crate::state::State;

pub async fn wire(options: &Options, client: &Client) -> anyhow::Result<Arc<Context>> {
    let catalog = options.planning.catalog();
    for problem in catalog.failure().into_iter().chain(catalog.skipped()) {
        tracing::error!(%problem, "the catalog is broken");
    }
    let main = clients::throttled(client, options.kube_client_qps, options.kube_client_burst);
    let state = Arc::new(State::new([catalog.class_kind(), ClusterApi::kind()]));
    let management = match options.cluster_api_kubeconfig.as_deref().filter(|path| !path.is_empty()) {
        Some(path) => clients::throttled(
            &clients::connect_by_file(path).await?,
            options.kube_client_qps,
            options.kube_client_burst,
        ),
        None => main.clone(),
    };
    let (watched, seen) = (state.clone(), state.clone());
    let providers: Vec<Arc<dyn Provider>> = vec![
        Arc::new(Kwok::new(catalog, main.clone(), Box::new(move || watched.nodes.all()))),
        Arc::new(ClusterApi::new(management, options.cluster_api(), Box::new(move || surroundings(&seen)))),
    ];
    let clients = Clients { main, steering: clients::throttled(client, options.steering_qps, options.steering_qps) };
    let settings = Settings {
        batch_idle: options.batch_idle_duration,
        batch_max: options.batch_max_duration,
        policies: options.planning.policies(),
        steering: !options.disable_steering,
    };
    let metrics = Arc::new(Metrics::new(!options.disable_cluster_state_observability));
    Ok(Arc::new(Context::new(state, providers, clients, metrics, settings)))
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
