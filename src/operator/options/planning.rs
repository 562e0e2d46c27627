//! What `joiner run` and the other commands all need to reach the same decision.

use std::sync::Arc;
use std::time::Duration;

use clap::{ArgAction, Args, ValueEnum};
use serde::{Deserialize, Serialize};

use super::policy::PolicyOptions;
use super::pricing::PricingOptions;
use crate::api::custom::parse_threshold;
use crate::api::{DurationText, parse_duration};
use crate::capacity::{Gates, Inventory};
use crate::decide::Policies;
use crate::model::{MinValuesPolicy, PreferencePolicy};
use crate::provider::Catalog;
use crate::provider::registry::ProviderOptions;

const DEFAULT_THRESHOLD: f64 = 0.1;
const DEFAULT_WAIT_FOR_ROOM: Duration = Duration::from_secs(30);

#[derive(Args)]
#[command(next_help_heading = "Planning")]
pub struct PlanningOptions {
    #[command(flatten)]
    pub tuning: Tuning,
    #[command(flatten)]
    pub providers: ProviderOptions,
    #[command(flatten)]
    pub policy: PolicyOptions,
}

fn is_not_set(switch: &Option<bool>) -> bool {
    *switch != Some(true)
}

fn is_not_cleared(switch: &Option<bool>) -> bool {
    *switch != Some(false)
}

/// Snapshots store it: fields may be added, but none may change.
#[derive(Args, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tuning {
    /// Whether preferred affinities and ScheduleAnyway spreads shape the plan [default: Respect]
    #[arg(long, env)]
    preference_policy: Option<Preferences>,
    /// Whether minValues may be given up for a pod that would otherwise wait [default: Strict]
    #[arg(long, env)]
    min_values_policy: Option<MinValues>,
    /// What a consolidation must save for each pod that it evicts, as a share of what an average pod of the pool costs [default: 0.1]
    #[arg(long, env, value_parser = threshold)]
    consolidation_threshold: Option<f64>,
    /// Do not taint the nodes that the fleet can do without while pods come and go [default: false]
    #[arg(long, env, num_args = 0..=1, default_missing_value = "true", action = ArgAction::Set)]
    #[serde(skip_serializing_if = "is_not_set")]
    disable_shedding: Option<bool>,
    /// Do not write pod-deletion-cost to make scale-downs empty those nodes [default: false]
    #[arg(long, env, num_args = 0..=1, default_missing_value = "true", action = ArgAction::Set)]
    #[serde(skip_serializing_if = "is_not_set")]
    disable_deletion_cost: Option<bool>,
    /// How long a job's pod may wait for the room of jobs that end, before a node is bought for it [default: 30s]
    #[arg(long, env, value_parser = duration, value_name = "DURATION")]
    #[serde(skip_serializing_if = "Option::is_none")]
    max_wait_for_room: Option<DurationText>,
    /// Buy nothing for pods with resource claims, and leave their nodes alone [default: true]
    #[arg(long, env, num_args = 0..=1, default_missing_value = "true", action = ArgAction::Set)]
    #[serde(skip_serializing_if = "is_not_cleared")]
    ignore_dra_requests: Option<bool>,
    /// Karpenter's gates, as Name=true or Name=false with commas between them
    #[arg(long, env, value_parser = gate_list)]
    feature_gates: Option<GateList>,
    #[command(flatten)]
    #[serde(flatten)]
    pricing: PricingOptions,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
struct GateList {
    gates: Gates,
    #[serde(skip)]
    warnings: Vec<String>,
}

fn gate_list(text: &str) -> Result<GateList, String> {
    Ok(GateList { gates: text.parse()?, warnings: Gates::unknown_in(text) })
}

#[derive(Clone, Copy, Default, ValueEnum, Serialize, Deserialize)]
#[value(rename_all = "verbatim")]
enum Preferences {
    #[default]
    Respect,
    Ignore,
}

#[derive(Clone, Copy, Default, ValueEnum, Serialize, Deserialize)]
#[value(rename_all = "verbatim")]
enum MinValues {
    #[default]
    Strict,
    BestEffort,
}

fn threshold(text: &str) -> Result<f64, &'static str> {
    parse_threshold(text).ok_or("it is not a number from 0 up")
}

fn duration(text: &str) -> Result<DurationText, String> {
    parse_duration(text).map(|_| DurationText::new(text))
}

impl Tuning {
    /// With each field from here, or else from `stored`. The released ones get their default, since snapshots always have them.
    pub fn completed(&self, stored: &Self) -> Self {
        Self {
            preference_policy: Some(self.preference_policy.or(stored.preference_policy).unwrap_or_default()),
            min_values_policy: Some(self.min_values_policy.or(stored.min_values_policy).unwrap_or_default()),
            consolidation_threshold: Some(
                self.consolidation_threshold.or(stored.consolidation_threshold).unwrap_or(DEFAULT_THRESHOLD),
            ),
            disable_shedding: Some(self.disable_shedding.or(stored.disable_shedding).unwrap_or(false)),
            disable_deletion_cost: Some(self.disable_deletion_cost.or(stored.disable_deletion_cost).unwrap_or(false)),
            max_wait_for_room: self.max_wait_for_room.as_ref().or(stored.max_wait_for_room.as_ref()).cloned(),
            ignore_dra_requests: Some(self.ignore_dra_requests.or(stored.ignore_dra_requests).unwrap_or(true)),
            feature_gates: Some(
                self.feature_gates.as_ref().or(stored.feature_gates.as_ref()).cloned().unwrap_or_default(),
            ),
            pricing: self.pricing.or(&stored.pricing),
        }
    }

    /// A warning for each name in `--feature-gates` that is ignored.
    pub fn unknown_gates(&self) -> Vec<String> {
        self.feature_gates.iter().flat_map(|list| list.warnings.clone()).collect()
    }

    pub fn inventory(&self, catalogs: Vec<Arc<dyn Catalog>>) -> Inventory {
        Inventory::new(catalogs, self.policies().gates).with_pricing(self.pricing.pricing())
    }

    pub fn policies(&self) -> Policies {
        Policies {
            gates: self.feature_gates.as_ref().map(|list| list.gates).unwrap_or_default(),
            consolidation_threshold: self.consolidation_threshold.unwrap_or(DEFAULT_THRESHOLD).max(0.0),
            shedding: self.disable_shedding != Some(true),
            deletion_costs: self.disable_deletion_cost != Some(true),
            max_wait_for_room: (self.max_wait_for_room.as_ref().and_then(|text| text.parse().ok()?))
                .unwrap_or(DEFAULT_WAIT_FOR_ROOM),
            devices: self.ignore_dra_requests == Some(false),
            preferences: match self.preference_policy.unwrap_or_default() {
                Preferences::Respect => PreferencePolicy::Respect,
                Preferences::Ignore => PreferencePolicy::Ignore,
            },
            min_values: match self.min_values_policy.unwrap_or_default() {
                MinValues::Strict => MinValuesPolicy::Strict,
                MinValues::BestEffort => MinValuesPolicy::BestEffort,
            },
        }
    }
}
