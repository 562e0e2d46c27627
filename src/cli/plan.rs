//! `joiner plan`: the operator's decision, made for files.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::Itertools;
use serde::Serialize;

use super::disruption::Disruption;
use super::manifests::Inputs;
use super::output::{self, Format};
use crate::api::ResourceList;
use crate::controllers::survey::Survey;
use crate::model::{Name, Pod};
use crate::operator::PlanningOptions;
use crate::planner::{self, Launch, Plan, Target};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    planning: PlanningOptions,
    /// The form of the result
    #[arg(short, long, default_value = "table")]
    output: Format,
}

/// Scripts read this: fields may be added, but none may change.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    price_per_hour: f64,
    lower_bound_per_hour: f64,
    solve_seconds: f64,
    node_claims: Vec<NewNode>,
    /// In an order in which the scheduler accepts them.
    placements: Vec<Placement>,
    unschedulable: Vec<Left>,
    disruption: Disruption,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NewNode {
    node_pool: Name,
    pub instance_type: Name,
    zone: String,
    capacity_type: String,
    price_per_hour: f64,
    pods: Vec<String>,
    labels: BTreeMap<Name, Name>,
    requests: ResourceList,
    allocatable: ResourceList,
}

#[derive(Serialize)]
pub struct Placement {
    pod: String,
    #[serde(flatten)]
    place: Place,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Place {
    Node(Name),
    /// An index into `nodeClaims`.
    NodeClaim(usize),
}

impl Placement {
    pub fn new(pod: &Pod, target: &Target) -> Self {
        let place = match target {
            Target::Existing(node) => Place::Node(node.clone()),
            Target::New(index) => Place::NodeClaim(*index),
        };
        Self { pod: pod.key.to_string(), place }
    }
}

#[derive(Serialize)]
struct Left {
    pod: String,
    reason: String,
}

pub fn run(options: &Options) -> anyhow::Result<ExitCode> {
    let catalog = options.planning.catalog();
    if let Some(failure) = catalog.failure() {
        anyhow::bail!("{failure}");
    }
    let policies = options.planning.policies();
    let mut loaded = options.inputs.load(Arc::new(catalog), policies)?;
    let start = Instant::now();
    let plan = planner::plan(&loaded.survey.snapshot);
    let took = start.elapsed();
    let disruption = Disruption::decide(&mut loaded, policies);
    output::show(&report(&loaded.survey, &plan, took, disruption), options.output, for_people)?;
    Ok(output::exit_code(&loaded.errors))
}

fn report(survey: &Survey, plan: &Plan, took: Duration, disruption: Disruption) -> Report {
    let placements = plan.placements.iter().map(|placement| Placement::new(&placement.pod, &placement.target));
    let left = plan
        .unschedulable
        .iter()
        .map(|left| Left { pod: left.pod.key.to_string(), reason: survey.reason(&left.obstacle) });
    let excused =
        survey.excused.iter().map(|(pod, excuse)| Left { pod: pod.key().to_string(), reason: excuse.to_string() });
    Report {
        price_per_hour: plan.price().as_f64(),
        lower_bound_per_hour: plan.lower_bound.as_f64(),
        solve_seconds: took.as_secs_f64(),
        node_claims: plan.launches.iter().map(new_node).collect(),
        placements: placements.collect(),
        unschedulable: left.chain(excused).collect(),
        disruption,
    }
}

pub fn new_node(launch: &Launch) -> NewNode {
    // The made-up hostname of a planned node means nothing to a reader.
    let labels = launch.node.labels.iter().filter(|(_, value)| **value != launch.node.name);
    NewNode {
        node_pool: launch.pool.clone(),
        instance_type: launch.instance_type.clone(),
        zone: launch.offering.zone().to_owned(),
        capacity_type: launch.offering.capacity_type().to_owned(),
        price_per_hour: launch.offering.price.as_f64(),
        pods: launch.node.pods.iter().map(|pod| pod.key.to_string()).collect(),
        labels: labels.map(|(key, value)| (key.clone(), value.clone())).collect(),
        requests: (&launch.requests).into(),
        allocatable: (&launch.node.allocatable).into(),
    }
}

fn for_people(report: &Report) -> String {
    let mut text = String::new();
    let kinds = report
        .node_claims
        .iter()
        .into_group_map_by(|node| (&node.node_pool, &node.instance_type, &node.zone, &node.capacity_type));
    let rows = kinds.into_iter().sorted_by_key(|(kind, _)| *kind).map(
        |((pool, instance_type, zone, capacity_type), nodes)| {
            let pods: usize = nodes.iter().map(|node| node.pods.len()).sum();
            let price: f64 = nodes.iter().map(|node| node.price_per_hour).sum();
            [
                pool.to_string(),
                instance_type.to_string(),
                zone.clone(),
                capacity_type.clone(),
                nodes.len().to_string(),
                pods.to_string(),
                format!("{price:.4}"),
            ]
        },
    );
    if !report.node_claims.is_empty() {
        text += &output::table(["NODEPOOL", "TYPE", "ZONE", "CAPACITY", "NODES", "PODS", "PRICE/H"], rows);
        text += "\n";
    }
    let on_existing = report.placements.iter().filter(|placement| matches!(placement.place, Place::Node(_))).count();
    text += &format!(
        "New nodes: {}, at {:.4} an hour (lower bound {:.4}).\nPods: {} on new nodes, {on_existing} on existing nodes, {} left waiting.\n",
        report.node_claims.len(),
        report.price_per_hour,
        report.lower_bound_per_hour,
        report.placements.len() - on_existing,
        report.unschedulable.len(),
    );
    let by_reason = report.unschedulable.iter().into_group_map_by(|left| &left.reason);
    for (reason, pods) in by_reason.into_iter().sorted_by_key(|(reason, _)| *reason) {
        let others = if pods.len() > 1 { format!(" and {} more", pods.len() - 1) } else { String::new() };
        text += &format!("\n{}{others}: {reason}\n", pods[0].pod);
    }
    text + &report.disruption.for_people()
}
