//! `joiner explain node`.

use std::process::ExitCode;

use anyhow::ensure;
use jiff::Timestamp;
use serde::Serialize;

use super::parts::{FleetNode, some_of};
use crate::cli::Globals;
use crate::cli::input::Inputs;
use crate::cli::output::{Page, bar, money};
use crate::decide::Decider;
use crate::decide::explain::BudgetView;
use crate::model::Name;

#[derive(clap::Args)]
pub struct Options {
    /// The name of a Node or of a NodeClaim, with or without its kind before a slash
    name: String,
    #[command(flatten)]
    inputs: Inputs,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    name: Name,
    /// `None` for a claim whose machine is not known yet.
    node: Option<FleetNode>,
    why_bought: String,
    bought_for: Vec<String>,
    why_here: String,
    drift: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    shedding: Vec<String>,
    blockers: Vec<String>,
    budgets: Vec<PoolBudgetReport>,
    expires_at: Option<Timestamp>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PoolBudgetReport {
    reason: &'static str,
    /// `None` without a limit.
    limit: Option<usize>,
    in_use: usize,
    is_open: bool,
    /// `None` if it is open, or never opens.
    opens_at: Option<Timestamp>,
}

pub fn run(options: &Options, globals: &Globals) -> anyhow::Result<ExitCode> {
    let name = options.name.split_once('/').map_or(&*options.name, |(_kind, name)| name);
    options.inputs.load(globals)?.report(|decider| report(decider, name), for_people)
}

fn report(decider: Decider<'_>, name: &str) -> anyhow::Result<Report> {
    let state = decider.state;
    let node = state.nodes.named(name).or_else(|| state.node_of(&*state.claims.named(name)?).ok());
    let claim = node.as_ref().map_or_else(|| state.claims.named(name), |node| state.claims_of(node).pop());
    ensure!(node.is_some() || claim.is_some(), "there is no Node or NodeClaim {name}");
    let story = decider.explain_node(node.as_deref(), claim.as_deref());
    let fleet = decider.fleet(&decider.view());
    let view = fleet
        .iter()
        .find(|view| node.as_ref().map_or(view.claim.as_deref() == Some(name), |node| node.name == view.name));
    let budget = |BudgetView { reason, allowance, opens }: BudgetView| PoolBudgetReport {
        reason: reason.as_str(),
        limit: Some(allowance.limit(reason)).filter(|limit| *limit < usize::MAX),
        in_use: allowance.in_use,
        is_open: opens == Some(decider.now),
        opens_at: opens.filter(|time| *time > decider.now),
    };
    Ok(Report {
        name: node.map_or(name.into(), |node| node.name.clone()),
        node: view.map(Into::into),
        why_bought: story.origin,
        bought_for: story.planned_pods.iter().map(ToString::to_string).collect(),
        why_here: story.standing,
        drift: story.drift,
        shedding: story.shedding,
        blockers: story.blockers,
        budgets: story.budgets.into_iter().map(budget).collect(),
        expires_at: story.expires,
    })
}

fn for_people(report: &Report, page: &mut Page) {
    let row = |node: &FleetNode| {
        [
            node.name.to_string(),
            node.node_pool.as_deref().unwrap_or("-").to_owned(),
            node.instance_type.clone(),
            node.zone.clone(),
            node.capacity_type.clone(),
            node.pods.to_string(),
            bar(node.utilization.cpu),
            bar(node.utilization.memory),
            money(node.price_per_hour),
        ]
    };
    page.table(
        ["NODE", "NODEPOOL", "TYPE", "ZONE", "CAPACITY", "PODS", "CPU", "MEMORY", "PRICE/H"],
        report.node.iter().map(row),
    );
    page.heading("Why it was bought");
    page.line(format_args!("  {}", report.why_bought));
    if !report.bought_for.is_empty() {
        page.line(format_args!("  Planned for: {}", some_of(&report.bought_for)));
    }
    page.heading("Why it is still there");
    report.drift.iter().for_each(|drift| page.bad(format_args!("  It has drifted: {drift}.")));
    page.line(format_args!("  {}", report.why_here));
    report.shedding.iter().for_each(|line| page.line(format_args!("  {line}")));
    report.expires_at.iter().for_each(|time| page.line(format_args!("  It expires at {time:.0}.")));
    if report.budgets.is_empty() && report.blockers.is_empty() {
        return;
    }
    page.heading("What blocks its removal");
    report.blockers.iter().for_each(|blocker| page.bad(format_args!("  {blocker}")));
    if report.blockers.is_empty() {
        page.good("  No protection does.");
    }
    let row = |budget: &PoolBudgetReport| {
        let window = if budget.is_open {
            "open".to_owned()
        } else {
            budget.opens_at.map_or("never opens".to_owned(), |time| format!("opens at {time:.0}"))
        };
        [
            budget.reason.to_owned(),
            budget.limit.map_or("none".to_owned(), |limit| limit.to_string()),
            budget.in_use.to_string(),
            window,
        ]
    };
    page.table(["BUDGET FOR", "LIMIT", "IN USE", "WINDOW"], report.budgets.iter().map(row));
}
