//! The running process: wires state, providers and controllers together, leads, and shuts down.

mod clients;
mod election;
mod endpoints;
mod logging;
mod options;
pub mod wiring;

use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use kube::Client;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;

pub use self::clients::{Connection, read_only};
use self::election::{Election, Tenure};
use self::logging::Outputs;
pub use self::options::{ClusterApiOptions, Options, PlanningOptions, Tuning};

use crate::controllers::{self, Context, Task};
use crate::provider::kwok::Kubelet;

use crate::state::{self, State};

/// Lifting taints and releasing the Lease together stay well inside a pod's default grace period.
const LIFT_DEADLINE: Duration = Duration::from_secs(8);

pub fn run(options: &Options, connection: &Connection) -> anyhow::Result<ExitCode> {
    let mut errors = Outputs::open("log-error-output-paths", &options.log_error_output_paths)?;
    logging::start(options.log_level, Outputs::open("log-output-paths", &options.log_output_paths)?);
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(operate(options, connection));
    // A plan that is being computed is not worth waiting for.
    runtime.shutdown_background();
    let Err(error) = outcome else { return Ok(ExitCode::SUCCESS) };
    tracing::error!(error = format!("{error:#}"), "stopped");
    writeln!(errors, "error: {error:#}")?;
    Ok(ExitCode::FAILURE)
}

async fn operate(options: &Options, connection: &Connection) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "starting");

    let client = connection.open().await?;
    let namespace = options::given(&options.leader_election_namespace).unwrap_or(client.default_namespace());
    let mut election = (!options.disable_leader_election && !options.shadow)
        .then(|| Election::new(client.clone(), namespace, options.leader_election_name.clone()));
    let (tenure, is_shadow) = (election.as_ref().map(Election::tenure), options.shadow);
    let may_write = move || !is_shadow && tenure.as_ref().is_none_or(Tenure::holds);
    let client = clients::fenced(&client, may_write.clone());
    let management = wiring::management_client(&options.planning.cluster_api).await?;
    let management = management.map(|own| clients::fenced(&own, may_write));
    let cx = wiring::wire(options, &client, management.as_ref())?;
    let mut services = Loops::default();
    services.spawn(endpoints::start(&cx, options).await?);
    services.spawn([("watches", watch(cx.state.clone(), client.clone()).boxed())]);
    services.spawn((!is_shadow).then(|| ("connections", clients::keep_warm(client.clone()).boxed())));
    services.spawn(
        cx.providers().iter().cloned().map(|provider| (provider.name(), async move { provider.watch().await }.boxed())),
    );

    let mut controllers = Loops::default();
    let kubelet = (!options.kwok_external_kubelet).then(|| Kubelet::new(client.clone()));
    let start = || if options.shadow { controllers::shadow::start(&cx) } else { controllers::start(&cx, kubelet) };
    let outcome = tokio::select! {
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
        failure = services.failure() => Err(failure),
        failure = lead(&cx, election.as_mut(), &mut controllers, start) => Err(failure),
    };

    let has_led = !controllers.0.is_empty() && !options.shadow;
    controllers.0.shutdown().await;
    // After a failure another process may lead already, and the taints are then its own.
    if outcome.is_ok() {
        if has_led {
            tokio::time::timeout(LIFT_DEADLINE, controllers::stop(&cx)).await.ok();
        }
        if let Some(election) = election {
            election.resign().await;
        }
        tracing::info!("stopped");
    }
    outcome
}

async fn watch(state: Arc<State>, client: Client) {
    // Unlike a join, this polls only the watch that has news.
    let watches: FuturesUnordered<_> = state.feeds().map(|feed| state::follow(client.clone(), feed)).collect();
    watches.collect::<()>().await;
}

/// Waits for the state and the Lease, then runs the controllers until one fails or the Lease is lost.
async fn lead(
    cx: &Arc<Context>,
    election: Option<&mut Election>,
    loops: &mut Loops,
    start: impl FnOnce() -> Vec<Task>,
) -> anyhow::Error {
    while !cx.state.is_synced() || !cx.providers().iter().all(|provider| provider.has_started()) {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    let Some(election) = election else {
        loops.spawn(start());
        return loops.failure().await;
    };
    let report = |lease: &str, is_leader| *cx.metrics.leadership.lock() = Some((lease.to_owned(), is_leader));
    report(&election.name, false);
    election.win().await;
    report(&election.name, true);
    loops.spawn(start());
    tokio::select! {
        deposed = election.keep() => deposed.into(),
        failure = loops.failure() => failure,
    }
}

/// Tasks that must never end.
#[derive(Default)]
struct Loops(JoinSet<&'static str>);

impl Loops {
    fn spawn(&mut self, tasks: impl IntoIterator<Item = Task>) {
        for (name, work) in tasks {
            self.0.spawn(work.map(move |()| name));
        }
    }

    async fn failure(&mut self) -> anyhow::Error {
        match self.0.join_next().await {
            Some(Ok(name)) => anyhow!("the {name} loop ended"),
            Some(Err(error)) => error.into(),
            None => std::future::pending().await,
        }
    }
}
