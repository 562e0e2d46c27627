//! `joiner explain pod`.

use std::process::ExitCode;

use anyhow::anyhow;
use serde::Serialize;

use super::parts::NewNode;
use crate::api::ResourceList;
use crate::api::builtin::{DeletionCost, PodRecord};
use crate::cli::Globals;
use crate::cli::input::Inputs;
use crate::cli::output::{Page, count};
use crate::decide::Decider;
use crate::decide::explain::{Fate, PodStory, PoolVerdict};
use crate::model::{Name, ObjectKey, ResourceName, Resources};
use crate::planner::advice::Remedy;

#[derive(clap::Args)]
pub struct Options {
    /// NAME or NAMESPACE/NAME. The pods of a workload in a file are WORKLOAD-0 and so on
    name: String,
    #[command(flatten)]
    inputs: Inputs,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    pod: String,
    requests: ResourceList,
    #[serde(skip)]
    size: Resources,
    /// `Running`, `Fits`, `Bought`, `Waiting` or `NotPlanned`.
    outcome: &'static str,
    node: Option<Name>,
    node_claim: Option<NewNode>,
    reason: Option<String>,
    scheduler_says: Option<Name>,
    /// The `pod-deletion-cost` that Joiner has written.
    #[serde(skip_serializing_if = "Option::is_none")]
    deletion_cost: Option<i32>,
    /// Whether Joiner has given it a toleration for the hold of one node.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    hold_toleration: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    may_wait_for_room_seconds: Option<u64>,
    node_pools: Vec<Answer>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    name: Name,
    accepts: bool,
    /// What the pool would buy for this pod alone.
    node_claim: Option<NewNode>,
    rule: Option<&'static str>,
    reason: Option<String>,
    sold_out_offerings: usize,
    remedies: Vec<Advice>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Advice {
    changes: Vec<String>,
    node_claim: NewNode,
}

pub fn run(options: &Options, globals: &Globals) -> anyhow::Result<ExitCode> {
    let loaded = options.inputs.load(globals)?;
    let (namespace, name) = options.name.split_once('/').unwrap_or((&loaded.namespace, &options.name));
    let key = ObjectKey::new(namespace, name);
    let explain = |decider: Decider<'_>| {
        let pod = decider.state.pods.get(&key).ok_or_else(|| {
            let namesake = decider.state.pods.all().into_iter().find(|pod| pod.key().name.starts_with(name));
            anyhow!(
                "there is no pod {key}{}",
                namesake.map(|pod| format!(", but there is {}", pod.key())).unwrap_or_default()
            )
        })?;
        Ok(report(decider, &pod))
    };
    loaded.report(explain, for_people)
}

fn report(decider: Decider<'_>, pod: &PodRecord) -> Report {
    let PodStory { fate, wait_for_room, pools } = decider.explain_pod(pod);
    let (outcome, node, node_claim, reason) = match fate {
        Fate::Running(node) => ("Running", Some(node), None, None),
        Fate::Fits(node) => ("Fits", Some(node), None, None),
        Fate::Bought(launch) => ("Bought", None, Some(launch.as_ref().into()), None),
        Fate::Waits(reason) => ("Waiting", None, None, Some(reason)),
        Fate::Excused(reason) => ("NotPlanned", None, None, Some(reason)),
    };
    let advice = |Remedy { changes, launch }: Remedy| Advice { changes, node_claim: (&launch).into() };
    let answer = |(name, verdict): (Name, PoolVerdict)| match verdict {
        PoolVerdict::Accepts(launch) => {
            Answer { name, accepts: true, node_claim: Some(launch.as_ref().into()), ..Answer::default() }
        }
        PoolVerdict::Unusable(problem) => {
            Answer { name, rule: Some("NodePool"), reason: Some(problem.to_string()), ..Answer::default() }
        }
        PoolVerdict::Refuses { cause, sold_out, remedies } => Answer {
            name,
            rule: Some(cause.rule()),
            reason: Some(cause.to_string()),
            sold_out_offerings: sold_out,
            remedies: remedies.into_iter().map(advice).collect(),
            ..Answer::default()
        },
    };
    let size = pod.pod.requests.iter().filter(|(name, _)| **name != ResourceName::Pods);
    let size: Resources = size.map(|(name, amount)| (name.clone(), amount)).collect();
    Report {
        pod: pod.key().to_string(),
        requests: (&size).into(),
        size,
        outcome,
        node,
        node_claim,
        reason,
        scheduler_says: pod.unschedulable.clone(),
        deletion_cost: matches!(pod.deletion_cost, DeletionCost::Own(_)).then(|| pod.deletion_cost.value()),
        hold_toleration: pod.is_let_in,
        may_wait_for_room_seconds: wait_for_room.map(|longest| longest.as_secs()),
        node_pools: pools.into_iter().map(answer).collect(),
    }
}

fn for_people(report: &Report, page: &mut Page) {
    let size = if report.size.is_empty() { "nothing".to_owned() } else { report.size.to_string() };
    page.heading(format_args!("Pod {} requests {size}.", report.pod));
    match (&report.node, &report.node_claim, &report.reason) {
        (Some(node), ..) if report.outcome == "Running" => {
            page.good(format_args!("It is on {node}. If it needed a new node:"))
        }
        (Some(node), ..) => page.good(format_args!("It fits on {node}, so nothing is bought for it.")),
        (_, Some(new), _) => page.good(format_args!(
            "The NodePool {} buys {new}, for {} in all.",
            new.node_pool,
            count(new.pods.len(), "pod")
        )),
        (.., Some(reason)) if report.node_pools.iter().all(|pool| pool.accepts) => {
            page.bad(format_args!("Nothing is bought for it: {reason}."))
        }
        _ => page.bad("Nothing is bought for it."),
    }
    if let Some(seconds) = report.may_wait_for_room_seconds {
        page.line(format_args!(
            "It may first wait up to {seconds} s for the room of jobs that end (--max-wait-for-room)."
        ));
    }
    if let Some(objection) = report.scheduler_says.as_ref().filter(|text| !text.is_empty()) {
        page.line(format_args!("The scheduler says: {objection}"));
    }
    if let Some(cost) = report.deletion_cost {
        page.line(format_args!(
            "Joiner has set its pod-deletion-cost to {cost}, so that a scale-down helps to empty its node."
        ));
    }
    if report.hold_toleration {
        page.line("Joiner has given it a toleration, so that it could land on its new node ahead of other pods.");
    }
    for pool in &report.node_pools {
        page.heading(format_args!("NodePool {}", pool.name));
        pool.node_claim.iter().for_each(|new| page.good(format_args!("  For this pod alone, it would buy {new}.")));
        let Some((rule, reason)) = pool.rule.zip(pool.reason.as_ref()) else { continue };
        page.bad(format_args!("  Refused ({rule}): {reason}."));
        if pool.sold_out_offerings > 0 {
            page.line(format_args!("  Sold out: {}.", count(pool.sold_out_offerings, "offering")));
        }
        for (number, advice) in pool.remedies.iter().enumerate() {
            let lead = if number == 0 { "To fix it," } else { "Or" };
            page.line(format_args!("  {lead} {}. It then gets {}.", advice.changes.join(", and "), advice.node_claim));
        }
        if pool.remedies.is_empty() && rule != "NodePool" {
            page.line("  No small change to the pod or to this pool helps.");
        }
    }
}
