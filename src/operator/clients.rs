//! Clients for the API server, which share one connection pool and have separate request budgets.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use governor::{Quota, RateLimiter};
use kube::client::Body;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

/// Which cluster is meant, in kubectl's words.
#[derive(clap::Args, Default)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// The kubeconfig file [default: KUBECONFIG, ~/.kube/config, or the pod's credentials]
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The context in the kubeconfig [default: the current one]
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
}

impl Connection {
    /// A client without a budget.
    pub async fn open(&self) -> anyhow::Result<Client> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        build(match &self.kubeconfig {
            Some(path) => {
                let read = async { Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await };
                read.await.with_context(|| format!("cannot use the kubeconfig {}", path.display()))?
            }
            None if self.context.is_some() => {
                Config::from_kubeconfig(&options).await.context("cannot use the kubeconfig")?
            }
            None => Config::infer()
                .await
                .map_err(|error| anyhow!("found neither a kubeconfig nor in-cluster credentials: {error}"))?,
        })
    }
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

/// A client that sends nothing but reads, whatever its role allows.
pub fn read_only(client: &Client) -> Client {
    fenced(client, || false)
}

/// A client that sends a write only if `may_write` holds at that moment.
pub fn fenced(client: &Client, may_write: impl Fn() -> bool + Clone + Send + 'static) -> Client {
    let inner = client.clone();
    let send = move |request: http::Request<Body>| {
        let (inner, may_write) = (inner.clone(), may_write.clone());
        async move {
            match request.method() == http::Method::GET || may_write() {
                true => inner.send(request).await,
                false => Err(kube::Error::Service("this process may not write".into())),
            }
        }
    };
    Client::new(tower::service_fn(send), client.default_namespace())
}
