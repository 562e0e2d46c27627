//! Clients for the API server, which share one connection pool and have separate request budgets.

use std::num::NonZeroU32;
use std::sync::Arc;

use anyhow::Context;
use governor::{Quota, RateLimiter};
use kube::client::Body;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

/// A client without a budget, from `KUBECONFIG` or the pod's credentials.
pub async fn connect() -> anyhow::Result<Client> {
    build(Config::infer().await.context("found neither a kubeconfig nor in-cluster credentials")?)
}

pub async fn connect_by_file(path: &str) -> anyhow::Result<Client> {
    let read =
        async { Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &KubeConfigOptions::default()).await };
    build(read.await.with_context(|| format!("cannot use the kubeconfig {path}"))?)
}

fn build(mut config: Config) -> anyhow::Result<Client> {
    // A refused eviction is a 429, which must reach the drain and not be retried behind its back.
    config.default_retry = false;
    let agent = http::HeaderValue::from_static(concat!("joiner/", env!("CARGO_PKG_VERSION")));
    config.headers.push((http::header::USER_AGENT, agent));
    Client::try_from(config).context("cannot set up a client for the API server")
}

pub fn throttled(client: &Client, per_second: NonZeroU32, burst: NonZeroU32) -> Client {
    let limiter = Arc::new(RateLimiter::direct(Quota::per_second(per_second).allow_burst(burst)));
    let inner = client.clone();
    let send = move |request: http::Request<Body>| {
        let (limiter, inner) = (limiter.clone(), inner.clone());
        async move {
            limiter.until_ready().await;
            inner.send(request).await
        }
    };
    Client::new(tower::service_fn(send), client.default_namespace())
}
