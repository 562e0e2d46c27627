//! The parts that several reports have.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use crate::api::ResourceList;
use crate::cli::output::{Page, count, money};
use crate::controllers::preview::{NodeView, Step, total_price};
use crate::model::{Name, ResourceName, Resources, keys};
use crate::planner::Launch;

/// How many rows a long list shows in the terminal.
pub const MOST_ROWS: usize = 20;

/// The share of each resource that is requested.
#[derive(Clone, Copy, Serialize)]
pub struct Utilization {
    pub cpu: Option<f64>,
    pub memory: Option<f64>,
}

impl Utilization {
    /// Each node is given as its requests and its allocatable.
    pub fn of<'r>(nodes: impl IntoIterator<Item = (&'r Resources, &'r Resources)>) -> Self {
        let (mut requested, mut allocatable) = <(Resources, Resources)>::default();
        for (requests, room) in nodes {
            requested.add(requests);
            allocatable.add(room);
        }
        let share = |name: ResourceName| {
            allocatable
                .get(&name)
                .is_positive()
                .then(|| (requested.get(&name).as_f64() / allocatable.get(&name).as_f64() * 1e4).round() / 1e4)
        };
        Self { cpu: share(ResourceName::Cpu), memory: share(ResourceName::Memory) }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NewNode {
    pub node_pool: Name,
    pub instance_type: Name,
    pub zone: String,
    pub capacity_type: String,
    pub price_per_hour: f64,
    pub pods: Vec<String>,
    labels: BTreeMap<Name, Name>,
    /// From the policy.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    requests: ResourceList,
    allocatable: ResourceList,
    pub utilization: Utilization,
}

impl From<&Launch> for NewNode {
    fn from(launch: &Launch) -> Self {
        // The made-up hostname of a planned node means nothing to a reader.
        let labels = launch.node.labels.iter().filter(|(_, value)| **value != launch.node.name);
        Self {
            node_pool: launch.pool.clone(),
            instance_type: launch.instance_type.clone(),
            zone: launch.node.labels.get(keys::ZONE).unwrap_or_default().to_owned(),
            capacity_type: launch.offering.capacity_type().to_owned(),
            price_per_hour: launch.offering.price.as_f64(),
            pods: launch.node.pods.iter().map(|pod| pod.key.to_string()).collect(),
            labels: labels.map(|(key, value)| (key.clone(), value.clone())).collect(),
            annotations: BTreeMap::new(),
            requests: (&launch.requests).into(),
            allocatable: (&launch.node.allocatable).into(),
            utilization: Utilization::of([(&launch.requests, &launch.node.allocatable)]),
        }
    }
}

impl std::fmt::Display for NewNode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let place = [&self.zone, &self.capacity_type].into_iter().filter(|part| !part.is_empty()).join(", ");
        write!(f, "{} ({place}) at {:.4} an hour", self.instance_type, self.price_per_hour)
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FleetNode {
    pub name: Name,
    pub node_claim: Option<Name>,
    pub node_pool: Option<Name>,
    pub instance_type: String,
    pub zone: String,
    pub capacity_type: String,
    pub price_per_hour: Option<f64>,
    pub pods: usize,
    pub utilization: Utilization,
}

impl From<&NodeView> for FleetNode {
    fn from(node: &NodeView) -> Self {
        let label = |key: &str| node.labels.get(key).unwrap_or_default().to_owned();
        Self {
            name: node.name.clone(),
            node_claim: node.claim.clone(),
            node_pool: node.pool().cloned(),
            instance_type: node.labels.type_name().map(Name::to_string).unwrap_or_default(),
            zone: label(keys::ZONE),
            capacity_type: label(keys::CAPACITY_TYPE),
            price_per_hour: node.price.map(|price| price.as_f64()),
            pods: node.pods,
            utilization: Utilization::of([(&node.requested, &node.allocatable)]),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    pub node_count: usize,
    /// The price leaves these out.
    pub unpriced_nodes: usize,
    pub price_per_hour: f64,
    pub pods: usize,
    pub utilization: Utilization,
}

impl Totals {
    pub fn of<'n>(nodes: impl IntoIterator<Item = &'n NodeView>) -> Self {
        let nodes = nodes.into_iter().collect_vec();
        Self {
            node_count: nodes.len(),
            unpriced_nodes: nodes.iter().filter(|node| node.price.is_none()).count(),
            price_per_hour: total_price(nodes.iter().copied()),
            pods: nodes.iter().map(|node| node.pods).sum(),
            utilization: Utilization::of(nodes.iter().map(|node| (&node.requested, &node.allocatable))),
        }
    }

    pub fn price(&self) -> String {
        match self.unpriced_nodes {
            0 => money(Some(self.price_per_hour)),
            all if all == self.node_count => money(None),
            _ => format!("over {}", money(Some(self.price_per_hour))),
        }
    }
}

/// A move of a projection.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ProjectedMove {
    pub reason: &'static str,
    pub nodes: Vec<Name>,
    pub node_claims: Vec<NamedNode>,
    pub evictions: usize,
    pub saving_per_hour: Option<f64>,
}

#[derive(Serialize)]
pub struct NamedNode {
    /// By which a later move may remove it.
    name: Name,
    #[serde(flatten)]
    node: NewNode,
}

pub const MOVE_COLUMNS: [&str; 5] = ["REASON", "SAVING/H", "EVICTIONS", "REMOVES", "BUYS"];

pub fn move_row<'n>(
    reason: &str,
    nodes: &[Name],
    bought: impl Iterator<Item = &'n NewNode>,
    evictions: usize,
    saving: Option<f64>,
) -> [String; 5] {
    let types = bought.map(|node| &node.instance_type).counts().into_iter().sorted();
    let types = types.map(|(name, times)| if times > 1 { format!("{times} x {name}") } else { name.to_string() });
    [reason.to_owned(), money(saving), evictions.to_string(), some_of(nodes), some_of(&types.collect_vec())]
}

impl ProjectedMove {
    pub fn row(&self) -> [String; 5] {
        move_row(
            self.reason,
            &self.nodes,
            self.node_claims.iter().map(|each| &each.node),
            self.evictions,
            self.saving_per_hour,
        )
    }
}

impl From<&Step> for ProjectedMove {
    fn from(step: &Step) -> Self {
        let named = |(name, launch): &(Name, Launch)| NamedNode { name: name.clone(), node: launch.into() };
        Self {
            reason: step.reason.as_str(),
            nodes: step.removed.clone(),
            node_claims: step.bought.iter().map(named).collect(),
            evictions: step.evictions,
            saving_per_hour: step.saving.map(tidy),
        }
    }
}

/// Prices are whole billionths, so anything finer is an error of rounding.
pub fn tidy(amount: f64) -> f64 {
    (amount * 1e9).round() / 1e9 + 0.0
}

#[derive(Serialize)]
pub struct Kept {
    pub node: Name,
    pub reason: String,
}

impl Kept {
    pub fn all(kept: Vec<(Name, String)>) -> Vec<Self> {
        kept.into_iter().map(|(node, reason)| Self { node, reason }).collect()
    }
}

/// The first name, those after it that fit a narrow column, and how many more there are.
pub fn some_of(names: &[impl std::fmt::Display]) -> String {
    const WIDTH: usize = 48;
    let ends = names.iter().scan(0, |end, name| {
        *end += name.to_string().len() + 2;
        Some(*end)
    });
    let shown = ends.take_while(|end| *end <= WIDTH).count().max(1);
    let more = (names.len() > shown).then(|| format!(" and {} more", names.len() - shown));
    names.iter().take(shown).join(", ") + &more.unwrap_or_default()
}

/// One line for each reason, the commonest first.
pub fn by_reason<'r>(page: &mut Page, subjects: impl Iterator<Item = (&'r str, &'r str)>) {
    let groups = subjects.map(|(subject, reason)| (reason, subject)).into_group_map();
    let groups = groups
        .into_iter()
        .sorted_by_key(|(reason, subjects)| (std::cmp::Reverse(subjects.len()), *reason))
        .collect_vec();
    groups
        .iter()
        .take(MOST_ROWS)
        .for_each(|(reason, subjects)| page.bad(format_args!("  {}: {reason}", some_of(subjects))));
    rest(page, groups.len(), "reason");
}

pub fn rest(page: &mut Page, all: usize, noun: &str) {
    if all > MOST_ROWS {
        page.line(format_args!("-o json also has the other {}.", count(all - MOST_ROWS, noun)));
    }
}
