//! What all controllers share.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use kube::Client;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::disruption::Notices;
use super::inventory::Inventory;
use super::metrics::Metrics;
use super::node_pool::RegistrationHistory;
use super::permission::{Asker, Desk};
use super::provisioning::{Batcher, Ledger};
use super::support::cooldown::Cooldowns;
use super::support::events::Events;
use super::support::writer::{CALL_DEADLINE, Writer};
use super::survey::Policies;
use crate::api::custom::{NodeClaim, NodeClassRef};
use crate::model::{Name, ObjectKey};
use crate::policy::Engine;
use crate::provider::{Catalog, Provider, ProviderError};
use crate::state::State;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub batch_idle: Duration,
    pub batch_max: Duration,
    pub policies: Policies,
    pub steering: bool,
    pub is_shadow: bool,
}

/// Steering has a request budget of its own, because nodes must open quickly once their pods are nominated.
pub struct Clients {
    pub main: Client,
    pub steering: Client,
}

/// Where machines come from, and who must agree.
pub struct Sources {
    pub providers: Vec<Arc<dyn Provider>>,
    /// For the classes that no provider serves. Only shadow mode can use one.
    pub price_list: Option<Arc<dyn Catalog>>,
    pub engine: Option<Engine>,
}

pub struct Context {
    pub state: Arc<State>,
    pub metrics: Arc<Metrics>,
    pub(super) settings: Settings,
    pub(super) writer: Writer,
    pub(super) steering_writer: Writer,
    pub(super) events: Events,
    pub(super) providers: Vec<Arc<dyn Provider>>,
    pub(super) inventory: Inventory,
    /// `None` without a policy engine.
    pub(super) desk: Option<Desk>,
    pub(super) batcher: Batcher,
    pub(super) ledger: Mutex<Ledger>,
    /// Held from taking a snapshot until its plan is on record, so that no two plans spend the same room.
    pub(super) planning: tokio::sync::Mutex<()>,
    /// Held during a launch that takes a reserved machine, or that a pool's limits have not yet been charged for.
    pub(super) unplanned_launch: tokio::sync::Mutex<()>,
    /// By pool, with the reason for which the API server refused its claim.
    pub(super) benched_pools: Mutex<Cooldowns<Name, String>>,
    pub(super) steering_wanted: Notify,
    pub(super) sweep_wanted: Notify,
    pub(super) registrations: RegistrationHistory,
    /// By pod UID, with the reason if the last eviction was refused.
    pub(super) evictions: Mutex<Cooldowns<Name, Option<String>>>,
    /// By claim: when a pod last came or left, until that is in its status.
    pub(super) pod_events: Mutex<HashMap<ObjectKey, Timestamp>>,
    /// Since when this process has seen those events.
    pub(super) leading_since: OnceLock<Timestamp>,
    pub(super) notices: Mutex<Notices>,
    pub(super) decision_wanted: AtomicBool,
    /// By pod UID, surges that missed their deadline.
    pub(super) failed_surges: Mutex<Cooldowns<Name>>,
}

impl Context {
    pub fn new(
        state: Arc<State>,
        Sources { providers, price_list, engine }: Sources,
        clients: Clients,
        metrics: Arc<Metrics>,
        settings: Settings,
    ) -> Self {
        Self {
            state,
            metrics,
            settings,
            writer: Writer::new(clients.main),
            steering_writer: Writer::new(clients.steering),
            events: Events::default(),
            inventory: Inventory::new(
                providers.iter().map(|provider| provider.clone() as Arc<dyn Catalog>).chain(price_list).collect(),
                settings.policies.gates,
            ),
            providers,
            desk: engine.map(Desk::new),
            batcher: Batcher::default(),
            ledger: Mutex::default(),
            planning: Default::default(),
            unplanned_launch: Default::default(),
            benched_pools: Mutex::default(),
            steering_wanted: Notify::new(),
            sweep_wanted: Notify::new(),
            registrations: RegistrationHistory::default(),
            evictions: Mutex::default(),
            pod_events: Mutex::default(),
            leading_since: OnceLock::new(),
            notices: Mutex::default(),
            decision_wanted: AtomicBool::default(),
            failed_surges: Mutex::default(),
        }
    }

    pub fn providers(&self) -> &[Arc<dyn Provider>] {
        &self.providers
    }

    pub(super) fn asker(&self) -> Option<Asker<'_>> {
        let engine = &self.desk.as_ref()?.engine;
        Some(Asker { engine, state: &self.state, inventory: &self.inventory, is_dry_run: self.settings.is_shadow })
    }

    pub fn tell_claim_and_node(&self, claim: &NodeClaim, reason: &str, message: &str) {
        self.events.normal(claim, reason, message);
        self.state.nodes_of(claim).iter().for_each(|node| self.events.normal(&**node, reason, message));
    }

    /// Why the claim's machine cannot be removed now.
    pub(super) fn removal_obstacle(&self, claim: &NodeClaim) -> Option<String> {
        let limit = self.provider(&claim.spec.node_class_ref)?.removal_limit(&claim.into())?;
        (limit.count == 0).then_some(limit.why)
    }

    /// `None` for a kind of NodeClass that is somebody else's.
    pub(super) fn provider(&self, class: &NodeClassRef) -> Option<&dyn Provider> {
        self.providers.iter().map(|provider| &**provider).find(|provider| provider.serves(class))
    }

    /// Calls a provider with a deadline, and measures the call.
    pub(super) async fn call<T>(
        &self,
        provider: &dyn Provider,
        method: &'static str,
        call: impl Future<Output = Result<T, ProviderError>>,
    ) -> Result<T, ProviderError> {
        let start = Instant::now();
        let late = |_| Err(ProviderError::Retry(format!("{method} took over {CALL_DEADLINE:?}")));
        let result = tokio::time::timeout(CALL_DEADLINE, call).await.unwrap_or_else(late);
        self.metrics.provider_called(
            provider.name(),
            method,
            start.elapsed(),
            result.as_ref().err().filter(|error| !matches!(error, ProviderError::Pending(_))),
        );
        result
    }
}
