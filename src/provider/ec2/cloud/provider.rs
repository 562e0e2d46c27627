//! The provider's answers to the operator.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use kube::api::ApiResource;
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc, oneshot};

use super::account::Account;
use super::catalogs::{ResolvedClass, Unresolved};
use super::class::{Problem, verdict};
use super::errors::provider_error;
use super::identity::ClusterName;
use super::metrics::CallHooks;
use super::objects::{class_ref, instance_of};
use super::settings::{CloudOptions, CommitmentSource};
use super::upkeep::interruptions::Delivery;
use super::{catalog_metrics, drift};
use crate::api::Invalid;
use crate::api::custom::conditions::{DRIFTED, Verdict};
use crate::api::custom::{NodeClaim, NodeClass};
use crate::model::{InstanceType, ProviderLabels};
use crate::provider::ec2::class::{self, Class, conditions};
use crate::provider::ec2::instance_types::{Settings, surcharges};
use crate::provider::ec2::keys;
use crate::provider::{
    Catalog, ClassReport, Discovery, Drift, Handles, LaunchOutcome, MachineRef, Order, Provider, ProviderError,
    ProviderEvent, RepairPolicy, Surcharges, given,
};
use crate::runtime::{Action, Instruments, Task, task};

const TICK: Duration = Duration::from_millis(500);
/// An AWS that cannot be reached holds drains and other providers up for no longer than this.
const START_PATIENCE: Duration = Duration::from_secs(15);
const DRIFT_PERIOD: Duration = Duration::from_secs(30);
const RECONNECT: Duration = Duration::from_secs(10);

const fn repair(condition: &'static str, status: &'static str, minutes: u64) -> RepairPolicy {
    RepairPolicy { condition, status, patience: Duration::from_mins(minutes) }
}

/// All but `Ready` are conditions of EKS's node monitoring agent.
const REPAIR_POLICIES: [RepairPolicy; 7] = [
    repair("Ready", "False", 30),
    repair("Ready", "Unknown", 30),
    repair("StorageReady", "False", 30),
    repair("NetworkingReady", "False", 30),
    repair("KernelReady", "False", 30),
    repair("ContainerRuntimeReady", "False", 30),
    repair("AcceleratedHardwareReady", "False", 10),
];

pub struct Ec2 {
    options: CloudOptions,
    settings: Settings,
    handles: Handles,
    created: Instant,
    /// It is set once the cluster has an EC2NodeClass. Until then nothing is asked of AWS, or of instance metadata.
    account: OnceLock<Account>,
    /// Why there is no account, if the reason lies in the flags or the environment.
    misconfiguration: Mutex<Option<String>>,
    catalog_changed: Notify,
    deliveries: (mpsc::UnboundedSender<Delivery>, tokio::sync::Mutex<mpsc::UnboundedReceiver<Delivery>>),
    /// Dropping it tells the sender of the last event that the operator has acted.
    last_delivery: Mutex<Option<oneshot::Sender<()>>>,
}

impl Ec2 {
    pub fn new(options: CloudOptions, settings: Settings, handles: Handles) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self {
            options,
            settings,
            handles,
            created: Instant::now(),
            account: OnceLock::new(),
            misconfiguration: Mutex::default(),
            catalog_changed: Notify::new(),
            deliveries: (sender, receiver.into()),
            last_delivery: Mutex::default(),
        }
    }

    fn account(&self) -> Result<&Account, ProviderError> {
        let why = || self.misconfiguration.lock().clone().unwrap_or("Joiner has not connected to AWS yet".into());
        self.account.get().ok_or_else(|| ProviderError::Pending(why()))
    }

    fn resolve(&self, class: &NodeClass) -> Result<Arc<ResolvedClass>, Unresolved> {
        self.account().map_err(|why| Unresolved::Unread(why.to_string()))?.resolve(class)
    }

    /// A claim counts too, since its instance must be terminated even if its class is gone.
    fn is_needed(&self) -> bool {
        let state = &self.handles.state;
        state.class_store(&class_ref("")).is_some_and(|store| !store.all().is_empty())
            || state
                .claims
                .all()
                .iter()
                .any(|claim| claim.provider_id().is_some() && self.serves(&claim.spec.node_class_ref))
    }

    async fn connect(&self) -> &Account {
        let wanted = Arc::new(Notify::new());
        let listener = wanted.clone();
        self.handles.state.on_class_change(move |_| listener.notify_one());
        while !self.is_needed() {
            tokio::time::timeout(RECONNECT, wanted.notified()).await.ok();
        }
        let hooks = Arc::new(CallHooks::new(self.handles.fence.clone(), &self.handles.instruments));
        loop {
            let connected = match given(&self.options.cluster_name) {
                Some(name) => {
                    joiner_aws::connect(None, hooks.clone()).await.map(|aws| (aws, name)).map_err(|e| e.to_string())
                }
                None => Err("--cluster-name is not set".to_owned()),
            };
            match connected {
                Ok((aws, name)) => {
                    tracing::info!(region = aws.region(), cluster = name, "serving EC2NodeClasses");
                    let (name, options) = (ClusterName(name.to_owned()), self.options.clone());
                    let account = Account::new(
                        aws,
                        name,
                        options,
                        self.settings.clone(),
                        &self.handles,
                        self.deliveries.0.clone(),
                    );
                    return self.account.get_or_init(|| account);
                }
                Err(why) if self.misconfiguration.lock().replace(why.clone()).is_none() => {
                    tracing::error!("cannot serve EC2NodeClasses: {why}");
                }
                Err(_) => {}
            }
            tokio::time::sleep(RECONNECT).await;
        }
    }

    /// An instance can change in EC2 with no event in the cluster, so its claim must be woken.
    async fn announce_drift(&self) {
        let state = &self.handles.state;
        let has_new_drift = |claim: &Arc<NodeClaim>| {
            !claim.is_deleting()
                && !claim.is(DRIFTED)
                && state.class(&claim.spec.node_class_ref).is_some_and(|class| self.drift(claim, &class).is_some())
        };
        loop {
            tokio::time::sleep(DRIFT_PERIOD).await;
            if self.account.get().is_some_and(|account| account.machines.objects.claims().iter().any(has_new_drift)) {
                self.catalog_changed.notify_one();
            }
        }
    }

    /// Catalogs change with time too, as quotas reopen, so they are compared and not told about each cause.
    async fn announce_changes(&self, account: &Account) {
        let published = catalog_metrics::register(&self.handles.instruments);
        loop {
            let now = account.all_resolved();
            let before = std::mem::replace(&mut *published.lock(), now.clone());
            if now.len() != before.len() || !now.iter().all(|class| before.iter().any(|old| Arc::ptr_eq(old, class))) {
                self.catalog_changed.notify_one();
            }
            tokio::time::sleep(TICK).await;
        }
    }
}

impl Catalog for Ec2 {
    fn class_kind(&self) -> Option<ApiResource> {
        Some(class::kind())
    }

    fn instance_types(&self, class: &NodeClass) -> Result<Arc<[InstanceType]>, Invalid> {
        match self.resolve(class) {
            Ok(resolved) => Ok(resolved.instance_types.clone()),
            Err(Unresolved::Invalid(invalid)) => Err(invalid),
            Err(Unresolved::Unread(_)) => Class::parse(class).map(|_| Arc::default()),
        }
    }

    fn awaited(&self, class: &NodeClass) -> Option<String> {
        match self.resolve(class) {
            Err(Unresolved::Unread(what)) => Some(what),
            _ => None,
        }
    }

    fn chooses_among_offers(&self) -> bool {
        true
    }

    /// An offering is missing for as long as AWS gives no price for it. `SubnetDrift` covers a zone that is given up.
    fn is_exhaustive(&self) -> bool {
        false
    }

    fn currency(&self) -> Option<&'static str> {
        self.account.get().map(Account::currency)
    }

    fn surcharges(&self, class: &NodeClass) -> Surcharges {
        surcharges::of(class)
    }

    fn discovery(&self) -> Option<Discovery> {
        let is_on = self.options.commitments == CommitmentSource::Discover;
        if is_on { Some(self.account.get()?.commitments.discovery()) } else { None }
    }

    fn labels(&self) -> ProviderLabels {
        keys::LABELS
    }

    fn readiness_conditions(&self) -> &'static [&'static str] {
        &conditions::READY_INPUTS
    }

    fn drift(&self, claim: &NodeClaim, class: &NodeClass) -> Option<Drift> {
        let instance = self.account.get()?.machines.instances.last_listed(instance_of(claim)?.id);
        drift::of(claim, &*self.resolve(class).ok()?, instance.as_deref())
    }
}

#[async_trait]
impl Provider for Ec2 {
    fn name(&self) -> &'static str {
        "aws"
    }

    async fn watch(&self) {
        let account = self.connect().await;
        tokio::join!(account.watch(), self.announce_changes(account));
    }

    fn has_started(&self) -> bool {
        self.account.get().is_some_and(Account::is_informed)
            || self.created.elapsed() > START_PATIENCE
            || self.misconfiguration.lock().is_some()
            || !self.is_needed()
    }

    fn leader_tasks(&'static self, _: &'static Instruments) -> Vec<Task> {
        let lead = async {
            loop {
                match self.account.get() {
                    Some(account) => account.lead().await,
                    None => tokio::time::sleep(TICK).await,
                }
            }
        };
        vec![task("EC2 upkeep", lead), task("EC2 drift", self.announce_drift())]
    }

    async fn next_event(&self) -> ProviderEvent {
        self.last_delivery.lock().take();
        let mut deliveries = self.deliveries.1.lock().await;
        tokio::select! {
            biased;
            Some((event, acted)) = deliveries.recv() => {
                *self.last_delivery.lock() = Some(acted);
                event
            }
            () = self.catalog_changed.notified() => ProviderEvent::CatalogChanged,
        }
    }

    async fn reconcile_class(&self, class: &NodeClass) -> Result<ClassReport, ProviderError> {
        let unchanged = ClassReport { fields: class.status.fields.clone(), ..ClassReport::default() };
        let parsed = match Class::parse(class) {
            Ok(parsed) => parsed,
            Err(invalid) if invalid.field.starts_with("spec.tags") => {
                let verdict = Verdict::no(conditions::TAG_VALIDATION_FAILED, invalid);
                return Ok(ClassReport { conditions: vec![(conditions::VALIDATION_SUCCEEDED, verdict)], ..unchanged });
            }
            Err(_) => return Ok(unchanged),
        };
        if let Some(account) = self.account.get() {
            return Ok(account.classes.reconcile(class, parsed).await);
        }
        let (outcome, retry) = match self.misconfiguration.lock().clone() {
            Some(why) => (Problem::Found("ProviderNotConfigured", why), RECONNECT),
            None => (Problem::Unanswered("Joiner has not connected to AWS yet".to_owned()), TICK),
        };
        // A condition that is left out would be taken to hold for this generation too.
        let verdicts = conditions::READY_INPUTS.map(|kind| (kind, verdict(class, kind, Err(outcome.clone()))));
        Ok(ClassReport { conditions: verdicts.into(), action: Action::requeue(retry), ..unchanged })
    }

    fn class_finalizer(&self) -> Option<&'static str> {
        Some(keys::FINALIZER)
    }

    async fn finalize_class(&self, class: &NodeClass) -> Result<(), ProviderError> {
        // Nothing can have been made for a class that was never resolved.
        if self.account.get().is_none() && class.status.fields.is_empty() {
            return Ok(());
        }
        self.account()?.classes.finalize(class).await.map_err(provider_error)
    }

    fn repair_policies(&self) -> &'static [RepairPolicy] {
        &REPAIR_POLICIES
    }

    async fn launch(&self, order: Order<'_>) -> LaunchOutcome {
        let inputs = self.account().and_then(|account| {
            let class = account.resolve(order.class).map_err(|why| ProviderError::Pending(why.to_string()))?;
            let unread = || ProviderError::Pending("the cluster's settings have not been read yet".into());
            Ok((account, class, account.cluster.get().ok_or_else(unread)?))
        });
        match inputs {
            Ok((account, class, cluster)) => account.launcher.launch(order, &class, &cluster).await,
            Err(error) => LaunchOutcome { machine: Err(error), unavailable: Vec::new(), reason: None },
        }
    }

    async fn exists(&self, machine: &MachineRef) -> Result<bool, ProviderError> {
        self.account()?.machines.exists(machine).await
    }

    async fn delete(&self, machine: &MachineRef) -> Result<(), ProviderError> {
        if self.account.get().is_none() && machine.provider_id.is_none() && !self.is_needed() {
            return Err(ProviderError::NotFound);
        }
        self.account()?.machines.delete(machine).await
    }

    async fn list(&self) -> Result<Vec<MachineRef>, ProviderError> {
        match self.account.get() {
            Some(account) => account.machines.list().await,
            None if self.is_needed() && self.misconfiguration.lock().is_none() => self.account().map(|_| Vec::new()),
            None => Ok(Vec::new()),
        }
    }
}
