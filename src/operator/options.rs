//! The operator's flags and variables. Those that Karpenter has keep its names and defaults.

use std::net::IpAddr;
use std::num::NonZeroU32;
use std::time::Duration;

use clap::{ArgAction, Args, ValueEnum};

use crate::api::custom::parse_threshold;
use crate::api::parse_duration;
use crate::controllers::Gates;
use crate::controllers::survey::Policies;
use crate::model::{MinValuesPolicy, ObjectKey, PreferencePolicy};
use crate::provider::cluster_api;
use crate::provider::kwok::KwokCatalog;

const LONGEST_BATCH: Duration = Duration::from_hours(1);

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    pub planning: PlanningOptions,

    /// Plan once no new pod has been refused for this long
    #[arg(long, env, default_value = "1s", value_parser = batch_duration)]
    pub batch_idle_duration: Duration,
    /// Plan after this long even if pods keep coming
    #[arg(long, env, default_value = "10s", value_parser = batch_duration)]
    pub batch_max_duration: Duration,
    /// Leave the placing of pods on new nodes to the scheduler alone
    #[arg(long, env, num_args = 0..=1, default_value = "false", default_missing_value = "true", action = ArgAction::Set)]
    pub disable_steering: bool,
    /// Something else plays the kubelet of simulated nodes
    #[arg(long, env, num_args = 0..=1, default_value = "false", default_missing_value = "true", action = ArgAction::Set)]
    pub kwok_external_kubelet: bool,

    /// The kubeconfig of Cluster API's management cluster [default: the cluster that Joiner scales]
    #[arg(long, env, value_name = "FILE")]
    pub cluster_api_kubeconfig: Option<String>,
    /// The Cluster whose groups are scaled, as NAME or NAMESPACE/NAME [default: the only one]
    #[arg(long, env)]
    cluster_api_cluster: Option<String>,
    /// How long a Machine may take to appear, and then to get its providerID, before it is given back
    #[arg(long, env, default_value = "15m", value_parser = parse_duration)]
    cluster_api_provision_timeout: Duration,

    /// Requests a second to the API server
    #[arg(long, env, default_value = "200")]
    pub kube_client_qps: NonZeroU32,
    /// Requests that may be sent at once above that rate
    #[arg(long, env, default_value = "300")]
    pub kube_client_burst: NonZeroU32,
    /// Requests a second for steering, which has a budget of its own
    #[arg(long, env, default_value = "1000")]
    pub steering_qps: NonZeroU32,

    /// Act without holding the Lease
    #[arg(long, env, num_args = 0..=1, default_value = "false", default_missing_value = "true", action = ArgAction::Set)]
    pub disable_leader_election: bool,
    /// The name of the Lease
    #[arg(long, env, default_value = "karpenter-leader-election")]
    pub leader_election_name: String,
    /// The namespace of the Lease [default: Joiner's own]
    #[arg(long, env)]
    pub leader_election_namespace: Option<String>,

    /// The address for metrics and probes [default: all]
    #[arg(long, env)]
    pub bind_address: Option<IpAddr>,
    /// The port of /metrics
    #[arg(long, env, default_value_t = 8080)]
    pub metrics_port: u16,
    /// The port of /healthz and /readyz
    #[arg(long, env, default_value_t = 8081)]
    pub health_probe_port: u16,
    /// Leave out the metrics of single claims, nodes and pods
    #[arg(long, env, num_args = 0..=1, default_value = "false", default_missing_value = "true", action = ArgAction::Set)]
    pub disable_cluster_state_observability: bool,

    /// How much to log
    #[arg(long, env, default_value = "info", ignore_case = true)]
    pub log_level: LogLevel,
    /// Where logs go: stdout, stderr or files
    #[arg(long, env, default_value = "stdout", value_delimiter = ',')]
    pub log_output_paths: Vec<String>,
    /// Where the error that ends the process goes
    #[arg(long, env, default_value = "stderr", value_delimiter = ',')]
    pub log_error_output_paths: Vec<String>,

    #[command(flatten)]
    _inert: InertOptions,
}

/// What `joiner run` and `joiner plan` both need to reach the same decision.
#[derive(Args)]
pub struct PlanningOptions {
    /// The catalog of simulated machines, in the format of Karpenter's KWOK provider [default: a built-in one]
    #[arg(long, env, value_name = "FILE")]
    instance_types_file_path: Option<String>,
    /// Whether preferred affinities and ScheduleAnyway spreads shape the plan
    #[arg(long, env, default_value = "Respect")]
    preference_policy: Preferences,
    /// Whether minValues may be given up for a pod that would otherwise wait
    #[arg(long, env, default_value = "Strict")]
    min_values_policy: MinValues,
    /// What a consolidation must save for each pod that it evicts, as a share of what an average pod of the pool costs
    #[arg(long, env, default_value = "0.1", value_parser = threshold)]
    consolidation_threshold: f64,
    /// Karpenter's gates, as Name=true or Name=false with commas between them
    #[arg(long, env, default_value = "", hide_default_value = true)]
    feature_gates: Gates,
}

/// Accepted so that Karpenter's Deployment starts unchanged.
#[derive(Args)]
struct InertOptions {
    #[arg(long, env, hide = true, num_args = 0..=1, default_missing_value = "true")]
    ignore_dra_requests: Option<bool>,
    #[arg(long, env, hide = true, num_args = 0..=1, default_missing_value = "true")]
    disable_controller_warmup: Option<bool>,
    #[arg(long, env, hide = true, num_args = 0..=1, default_missing_value = "true")]
    enable_profiling: Option<bool>,
    #[arg(long, env, hide = true, allow_negative_numbers = true)]
    memory_limit: Option<String>,
    #[arg(long, env, hide = true)]
    cpu_requests: Option<String>,
    #[arg(long, env, hide = true)]
    karpenter_service: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogLevel {
    Debug,
    #[value(alias = "")]
    Info,
    Error,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "verbatim")]
enum Preferences {
    Respect,
    Ignore,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "verbatim")]
enum MinValues {
    Strict,
    BestEffort,
}

fn threshold(text: &str) -> Result<f64, &'static str> {
    parse_threshold(text).ok_or("it is not a number from 0 up")
}

fn batch_duration(text: &str) -> Result<Duration, String> {
    Some(parse_duration(text)?).filter(|span| *span <= LONGEST_BATCH).ok_or_else(|| "it is over an hour".to_owned())
}

impl Options {
    pub fn cluster_api(&self) -> cluster_api::Settings {
        let key = |text: &str| {
            text.split_once('/').map_or(ObjectKey::global(text), |(namespace, name)| ObjectKey::new(namespace, name))
        };
        let cluster = self.cluster_api_cluster.as_deref().filter(|text| !text.is_empty()).map(key);
        cluster_api::Settings { cluster, provision_timeout: self.cluster_api_provision_timeout }
    }
}

impl PlanningOptions {
    pub fn policies(&self) -> Policies {
        Policies {
            gates: self.feature_gates,
            consolidation_threshold: self.consolidation_threshold,
            preferences: match self.preference_policy {
                Preferences::Respect => PreferencePolicy::Respect,
                Preferences::Ignore => PreferencePolicy::Ignore,
            },
            min_values: match self.min_values_policy {
                MinValues::Strict => MinValuesPolicy::Strict,
                MinValues::BestEffort => MinValuesPolicy::BestEffort,
            },
        }
    }

    pub fn catalog(&self) -> KwokCatalog {
        let Some(path) = self.instance_types_file_path.as_deref().filter(|path| !path.is_empty()) else {
            return KwokCatalog::builtin();
        };
        let bytes = std::fs::read(path).map_err(|error| error.to_string());
        KwokCatalog::from_file(path, bytes.and_then(crate::api::text_of_file))
    }
}
