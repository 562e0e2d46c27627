//! Metrics, under Karpenter's names.

mod disruption;
mod gauges;
mod shadow;
mod summary;

use std::fmt;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use prometheus_client::encoding::text::{encode_eof, encode_registry};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use self::gauges::Gauges;
use self::summary::Summary;
use super::support::between;
use crate::api::builtin::{NodeRecord, PodRecord};
use crate::api::custom::NodeClaim;
use crate::api::custom::conditions::Conditions;
use crate::controllers::Context;
use crate::model::keys;
use crate::provider::ProviderError;

type LabelSet = Vec<(&'static str, String)>;
type Counters = Family<LabelSet, Counter>;
type Histograms = Family<LabelSet, Histogram, fn() -> Histogram>;

/// The metrics library writes label values as they are.
fn escaped(value: &str) -> String {
    value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}

fn label_set<'v>(labels: impl IntoIterator<Item = (&'static str, &'v str)>) -> LabelSet {
    labels.into_iter().map(|(name, value)| (name, escaped(value))).collect()
}

fn counters(registry: &mut Registry, name: &str, help: &str) -> Counters {
    let family = Counters::default();
    registry.register(name, help, family.clone());
    family
}

/// The buckets reach from 5 ms to about an hour and a half.
fn histograms(registry: &mut Registry, name: &str, help: &str) -> Histograms {
    let family = Histograms::new_with_constructor(|| Histogram::new(exponential_buckets(0.005, 2.0, 21)));
    registry.register(name, help, family.clone());
    family
}

/// The metrics of one kind's conditions.
pub struct Transitions {
    count: Counters,
    seconds: Histograms,
}

impl Transitions {
    fn new(registry: &mut Registry, kind: &str) -> Self {
        let stem = format!("operator_{kind}_status_condition");
        Self {
            count: counters(registry, &format!("{stem}_transitions"), "Changes of a condition's status"),
            seconds: histograms(registry, &format!("{stem}_transition_seconds"), "How long a status lasted"),
        }
    }

    pub fn count(&self, old: &Conditions, new: &Conditions) {
        for condition in new.iter() {
            let Some(earlier) = old.get(&condition.kind).filter(|earlier| earlier.status != condition.status) else {
                continue;
            };
            let labels = |status| label_set([("type", condition.kind.as_str()), ("status", &format!("{status:?}"))]);
            let lasted = between(earlier.last_transition_time, condition.last_transition_time);
            self.seconds.get_or_create(&labels(earlier.status)).observe(lasted.as_secs_f64());
            self.count
                .get_or_create(&[labels(condition.status), label_set([("reason", &*condition.reason)])].concat())
                .inc();
        }
    }
}

pub struct Metrics {
    registry: Registry,
    /// Whether each claim, node and pod gets gauges of its own.
    per_object: bool,
    /// The name of the Lease, and whether this process holds it.
    pub leadership: Mutex<Option<(String, bool)>>,
    unsynced_since: Mutex<Option<Instant>>,
    /// How many pods the last plan was for, and how many of them it left.
    last_plan: Mutex<(usize, usize)>,
    claims_created: Counters,
    claims_terminated: Counters,
    claims_disrupted: Counters,
    nodes_created: Counters,
    nodes_terminated: Counters,
    nominations: Counters,
    policy_decisions: Counters,
    policy_seconds: Histograms,
    provider_errors: Counters,
    reconciles: Counters,
    reconcile_errors: Counters,
    reconcile_seconds: Histograms,
    planning_seconds: Histograms,
    provider_seconds: Histograms,
    claim_termination_seconds: Histograms,
    instance_termination_seconds: Histograms,
    node_termination_seconds: Summary,
    pod_startup_seconds: Summary,
    pub(super) claim_conditions: Transitions,
    pub(super) pool_conditions: Transitions,
    pub(super) disruption: disruption::DisruptionMetrics,
    pub(super) shadow: shadow::ShadowMetrics,
}

impl Metrics {
    pub fn new(per_object: bool) -> Self {
        let mut registry = Registry::default();
        let all = &mut registry;
        Self {
            per_object,
            leadership: Mutex::default(),
            unsynced_since: Mutex::new(Some(Instant::now())),
            last_plan: Mutex::default(),
            claims_created: counters(all, "karpenter_nodeclaims_created", "NodeClaims that Joiner created"),
            claims_terminated: counters(all, "karpenter_nodeclaims_terminated", "NodeClaims that are gone"),
            claims_disrupted: counters(all, "karpenter_nodeclaims_disrupted", "NodeClaims that Joiner deleted"),
            nodes_created: counters(all, "karpenter_nodes_created", "Nodes that registered"),
            nodes_terminated: counters(all, "karpenter_nodes_terminated", "Managed Nodes that are gone"),
            nominations: counters(all, "joiner_nominations", "Nominations, by what became of them"),
            policy_decisions: counters(all, "joiner_policy_decisions", "Launches that the policy was asked about"),
            policy_seconds: histograms(all, "joiner_policy_duration_seconds", "Time to get a launch decided"),
            provider_errors: counters(all, "karpenter_cloudprovider_errors", "Calls to a provider that failed"),
            reconciles: counters(all, "controller_runtime_reconcile", "Reconciles, by result"),
            reconcile_errors: counters(all, "controller_runtime_reconcile_errors", "Reconciles that failed"),
            reconcile_seconds: histograms(all, "controller_runtime_reconcile_time_seconds", "Time to reconcile"),
            planning_seconds: histograms(all, "karpenter_scheduler_scheduling_duration_seconds", "Time to plan"),
            provider_seconds: histograms(all, "karpenter_cloudprovider_duration_seconds", "Time in provider calls"),
            claim_termination_seconds: histograms(
                all,
                "karpenter_nodeclaims_termination_duration_seconds",
                "Time from a claim's deletion until it is gone",
            ),
            instance_termination_seconds: histograms(
                all,
                "karpenter_nodeclaims_instance_termination_duration_seconds",
                "Time that a provider takes to remove a machine",
            ),
            node_termination_seconds: Summary::new(
                "karpenter_nodes_termination_duration_seconds",
                "Time from a Node's deletion until it is gone",
            ),
            pod_startup_seconds: Summary::new(
                "karpenter_pods_startup_duration_seconds",
                "Time from a pod's creation until it runs",
            ),
            claim_conditions: Transitions::new(all, "nodeclaim"),
            pool_conditions: Transitions::new(all, "nodepool"),
            disruption: disruption::DisruptionMetrics::new(all),
            shadow: Default::default(),
            registry,
        }
    }

    /// The OpenMetrics text, in pieces.
    pub fn render(&self, Context { state, inventory, .. }: &Context) -> Result<Vec<String>, fmt::Error> {
        let (mut gauges, now, none) = (Gauges::default(), Timestamp::now(), LabelSet::new());
        let build = label_set([("version", env!("CARGO_PKG_VERSION")), ("goarch", std::env::consts::ARCH)]);
        gauges.set("karpenter_build_info", "One, labelled with the build", &build, 1.0);
        let unsynced = {
            let mut since = self.unsynced_since.lock();
            *since = (!state.is_synced()).then(|| since.unwrap_or_else(Instant::now));
            since.map(|since| since.elapsed().as_secs_f64())
        };
        gauges.set("karpenter_cluster_state_synced", "One if every kind is listed", &none, unsynced.is_none().into());
        gauges.set("karpenter_cluster_state_unsynced_time_seconds", "Time out of sync", &none, unsynced.unwrap_or(0.0));
        gauges.set("karpenter_cluster_state_node_count", "Nodes in the state", &none, state.nodes.all().len() as f64);
        let (planned, left) =
            if state.pods.has(&crate::state::Field::Waiting) { *self.last_plan.lock() } else { (0, 0) };
        let provisioner = label_set([("controller", "provisioner")]);
        gauges.set("karpenter_scheduler_queue_depth", "Pods in the last plan", &provisioner, planned as f64);
        gauges.set(
            "karpenter_scheduler_unschedulable_pods_count",
            "Pods that the last plan left",
            &provisioner,
            left as f64,
        );
        if let Some((lease, is_leader)) = &*self.leadership.lock() {
            gauges.set(
                "leader_election_master_status",
                "One in the leader",
                &label_set([("name", &**lease)]),
                (*is_leader).into(),
            );
        }
        gauges.pools(state, inventory, now);
        self.shadow.set_gauges(&mut gauges);
        self.disruption.set_gauges(&mut gauges, state, now);
        if self.per_object {
            gauges.objects(state, now);
        }
        let mut text = String::new();
        encode_registry(&mut text, &self.registry)?;

        self.node_termination_seconds.encode(&mut text)?;
        self.pod_startup_seconds.encode(&mut text)?;
        encode_eof(&mut text)?;
        Ok(gauges.into_texts().chain([text]).collect())
    }

    pub(super) fn provider_called(&self, provider: &str, method: &str, took: Duration, error: Option<&ProviderError>) {
        let mut labels = label_set([("controller", "nodeclaim"), ("method", method), ("provider", provider)]);
        self.provider_seconds.get_or_create(&labels).observe(took.as_secs_f64());
        if let Some(error) = error {
            labels.extend(label_set([("error", error.kind())]));
            self.provider_errors.get_or_create(&labels).inc();
        }
    }

    pub(super) fn reconciled(&self, controller: &str, took: Duration, succeeded: bool) {
        let mut labels = label_set([("controller", controller)]);
        self.reconcile_seconds.get_or_create(&labels).observe(took.as_secs_f64());
        self.reconcile_errors.get_or_create(&labels).inc_by((!succeeded).into());
        labels.extend(label_set([("result", if succeeded { "success" } else { "error" })]));
        self.reconciles.get_or_create(&labels).inc();
    }

    pub(super) fn planned(&self, took: Duration, pods: usize, unschedulable: usize) {
        self.planning_seconds.get_or_create(&label_set([("controller", "provisioner")])).observe(took.as_secs_f64());
        *self.last_plan.lock() = (pods, unschedulable);
    }

    pub(super) fn policy_asked(&self, result: &str, is_enforced: bool, took: Duration) {
        self.policy_decisions
            .get_or_create(&label_set([("result", result), ("enforced", &is_enforced.to_string())]))
            .inc();
        self.policy_seconds.get_or_create(&label_set([("result", result)])).observe(took.as_secs_f64());
    }

    pub(super) fn nomination(&self, event: &str) {
        self.nominations.get_or_create(&label_set([("event", event)])).inc();
    }

    pub(super) fn pod_started(&self, pod: &PodRecord) {
        self.pod_startup_seconds.observe(None, between(pod.created, Timestamp::now()));
    }

    pub(super) fn claim_created(&self, claim: &NodeClaim, reason: &str) {
        let relaxed = claim.annotation(crate::api::names::MIN_VALUES_RELAXED).unwrap_or("false");
        let pool = claim.pool_name().unwrap_or_default();
        let labels = label_set([("reason", reason), ("nodepool", pool), ("min_values_relaxed", relaxed)]);
        self.claims_created.get_or_create(&labels).inc();
    }

    pub(super) fn claim_disrupted(&self, claim: &NodeClaim, reason: &str) {
        let labels = [label_set([("reason", reason)]), of_claim(claim, &[POOL, CAPACITY_TYPE])].concat();
        self.claims_disrupted.get_or_create(&labels).inc();
    }

    pub(super) fn claim_terminated(&self, claim: &NodeClaim, took: Duration, machine_took: Duration) {
        self.claims_terminated.get_or_create(&of_claim(claim, &[POOL, CAPACITY_TYPE, ZONE])).inc();
        let pool = of_claim(claim, &[POOL]);
        self.claim_termination_seconds.get_or_create(&pool).observe(took.as_secs_f64());
        self.instance_termination_seconds.get_or_create(&pool).observe(machine_took.as_secs_f64());
    }

    pub(super) fn node_registered(&self, claim: &NodeClaim) {
        self.nodes_created.get_or_create(&of_claim(claim, &[POOL, ZONE])).inc();
    }

    pub(super) fn node_removed(&self, node: &NodeRecord) {
        let Some(deleted) = node.deleted.filter(|_| node.is_registered()) else { return };
        let label = |key: &str| node.labels.get(key).unwrap_or_default();
        self.nodes_terminated.get_or_create(&label_set([POOL, ZONE].map(|(name, key)| (name, label(key))))).inc();
        self.node_termination_seconds.observe(Some(label(keys::NODE_POOL)), between(deleted, Timestamp::now()));
    }
}

/// A metric label, and the node label that gives its value.
type Source = (&'static str, &'static str);
const POOL: Source = ("nodepool", keys::NODE_POOL);
const ZONE: Source = ("zone", keys::ZONE);
const CAPACITY_TYPE: Source = ("capacity_type", keys::CAPACITY_TYPE);

fn of_claim(claim: &NodeClaim, sources: &[Source]) -> LabelSet {
    label_set(sources.iter().map(|(name, key)| (*name, claim.label(key).unwrap_or_default())))
}
