//! Builds what the controllers share, and hands each of them the part that it uses.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use governor::Quota;
use jiff::Timestamp;
use kube::Client;
use parking_lot::Mutex;

use super::options::Options;
use crate::capacity::policy::Asker;
use crate::controllers::Nominator;
use crate::controllers::disruption::DisruptionController;
use crate::controllers::drain::Drainer;
use crate::controllers::node_claim::{NodeClaimController, PolicyDecisionCache};
use crate::controllers::shadow::{self, AccountFile, Shadow};
use crate::controllers::{
    ClaimWriter, CommitmentController, GarbageCollector, NodeClassController, NodeController, NodeOverlayController,
    NodePoolController, Planning, Provisioner, RegistrationHistory, StaticPoolController, SteeringController, adoption,
    provider_events, spot_history, stalls,
};
use crate::decide::disruption::quiet::PodEvents;
use crate::decide::drain::Evictions;
use crate::decide::{Decider, PodAssignments};
use crate::metrics::Metrics;
use crate::policy::Engine;
use crate::provider::{Catalog, Handles, ProviderClient, Providers};
use crate::runtime::{Batcher, Fence, Instruments, Queue, Task, Writer, clients, leak, task};
use crate::state::State;

/// What every replica has, whether it leads or not.
#[derive(Clone, Copy)]
pub struct Parts {
    pub decider: Decider<'static>,
    pub metrics: &'static Metrics,
    pub providers: &'static Providers,
    handles: &'static Handles,
    engine: Option<&'static Engine>,
    account: Option<&'static Mutex<AccountFile>>,
}

impl Parts {
    pub async fn new(
        options: &Options,
        client: &Client,
        fence: Fence,
        instruments: Instruments,
    ) -> anyhow::Result<Self> {
        let (planning, unthrottled) = (&options.planning, fence.guard(client));
        let quota = Quota::per_second(options.kube_client_qps).allow_burst(options.kube_client_burst);
        let lease = options.lease(client.default_namespace());
        let kinds = planning.providers.enabled_kinds(client, lease.as_ref()).await;
        let (state, client) = (Arc::new(State::new(kinds)), clients::throttled(&unthrottled, quota));
        let policies = planning.tuning.policies();
        let handles = leak(Handles {
            state,
            client,
            unthrottled,
            quota: Some(quota),
            fence,
            is_read_only: options.shadow,
            may_reserve: policies.gates.reserved_capacity,
            instruments,
            events: Arc::default(),
        });
        let (providers, price_list) = (planning.providers.providers(handles).await?, planning.providers.price_list()?);
        anyhow::ensure!(
            options.shadow || price_list.is_none(),
            "--price-list needs --shadow, since nothing on it can be bought"
        );
        anyhow::ensure!(options.shadow || options.account_file.is_none(), "--account-file needs --shadow");
        let account = options.account_file.as_deref().map(AccountFile::open).transpose()?;
        let catalogs = providers.iter().map(|provider| provider.clone() as Arc<dyn Catalog>).chain(price_list);
        for problem in planning.tuning.unknown_gates() {
            tracing::warn!(problem, "a feature gate is not known");
        }
        options.without_effect().iter().for_each(|problem| tracing::warn!(problem, "a setting has no effect"));
        let inventory = leak(planning.tuning.inventory(catalogs.collect()));
        Ok(Self {
            decider: Decider { state: &handles.state, inventory, policies, now: Timestamp::now(), policy: None },
            metrics: leak(Metrics::new(
                handles.instruments.clone(),
                &handles.state,
                !options.disable_cluster_state_observability,
            )),
            providers: leak(Providers::new(providers, handles.fence.clone(), &handles.instruments)),
            handles,
            engine: planning.policy.engine()?.map(leak),
            account: account.map(|account| leak(Mutex::new(account))),
        })
    }

    /// Starts listening to the state. Returns the loops, and what is to be done when they stop. It may be called only once.
    pub fn start(self, options: &Options) -> (Vec<Task>, BoxFuture<'static, ()>) {
        let Self { decider, metrics, providers, handles, engine, account } = self;
        let (state, capacity, instruments) = (decider.state, decider.capacity(), &metrics.instruments);
        let batcher = leak(Batcher::new(options.batch_idle_duration, options.batch_max_duration));
        let asker = engine.map(|engine| Asker { engine, capacity, is_dry_run: options.shadow });
        let mut tasks =
            Vec::from_iter(asker.map(|asker| task("policy filter", asker.keep_current(|| batcher.request()))));
        if options.shadow {
            tasks.extend(shadow::start(Shadow { decider, batcher, metrics, asker, account }));
            return (tasks, async move { account.into_iter().for_each(|account| account.lock().flush()) }.boxed());
        }

        let (writer, events) = (leak(Writer::new(handles.client.clone())), &*handles.events);
        let (claims, inventory) = (ClaimWriter { state, writer, metrics }, decider.inventory);
        let drainer = leak(Drainer { state, writer, events, metrics, evictions: Evictions::default() });
        let planning =
            leak(Planning { assignments: PodAssignments::recover(&state.claims.all()).into(), ..Planning::default() });
        let pod_events = leak(PodEvents { since: Some(Timestamp::now()), ..PodEvents::default() });
        let (notices, registrations) = (leak(Mutex::default()), leak(RegistrationHistory::default()));
        let (queue, is_steering) = (leak(Queue::default()), !options.disable_steering);

        let (policy, (charging, failed_launches)) = (asker.map(PolicyDecisionCache::new), Default::default());
        let node_claims = leak(NodeClaimController {
            decider,
            state,
            writer,
            events,
            metrics,
            providers,
            claims,
            drainer,
            pod_events,
            notices,
            registrations,
            queue,
            policy,
            is_steering,
            charging,
            failed_launches,
            advisory_writes: Mutex::default(),
            announced_blockers: Mutex::default(),
        });
        let fast = leak(Writer::new(clients::throttled(&handles.unthrottled, Quota::per_second(options.steering_qps))));
        let disruption = leak(DisruptionController {
            cost_writer: fast,
            decider,
            state,
            writer,
            events,
            metrics,
            claims,
            drainer,
            planning,
            pod_events,
            notices,
            shedding: Mutex::default(),
            claim_queue: queue,
        });
        let nominator = leak(Nominator { state, writer: fast, events, metrics, made: Mutex::default() });
        let (is_enabled, stirred) = (is_steering, Mutex::default());
        let steering =
            leak(SteeringController { decider, state, planning, nominator, writer: fast, is_enabled, stirred });
        let size_writes = Mutex::default();
        metrics.observe(state);
        tasks.extend(node_claims.start(instruments).into_iter().chain(steering.start(instruments)));
        tasks.extend([
            drainer.start(instruments),
            leak(NodeController { state, providers, drainer }).start(instruments),
            leak(NodePoolController { state, writer, events, capacity, registrations, size_writes }).start(instruments),
            leak(NodeClassController { state, writer, events, inventory, providers }).start(instruments),
            leak(NodeOverlayController { state, writer, capacity }).start(instruments),
            leak(CommitmentController { state, writer, capacity }).start(instruments),
            task("spot history", spot_history::run(capacity, writer)),
            leak(StaticPoolController { capacity, claims, events, notices }).start(instruments),
            task(
                "provisioning",
                leak(Provisioner {
                    decider,
                    state,
                    planning,
                    churn: &pod_events.churn,
                    batcher,
                    claims,
                    nominator,
                    events,
                    metrics,
                })
                .run(),
            ),
            task("disruption", disruption.run()),
            task("adoption", adoption::run(decider, providers, claims)),
            task("garbage", leak(GarbageCollector { state, writer, events, providers, claims }).run()),
            task("events", events.send(writer)),
            task("stalls", stalls::run(decider, metrics)),
        ]);
        for ProviderClient { provider, .. } in providers.iter() {
            tasks.extend(provider.leader_tasks(instruments));
            tasks.push(task("provider events", provider_events::run(provider, capacity, claims, events)));
        }
        (tasks, async { _ = tokio::join!(steering.lift_all(), disruption.undo_all()) }.boxed())
    }
}
