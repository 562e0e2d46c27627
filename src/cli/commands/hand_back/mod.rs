//! `joiner hand-back`: stops Joiner, takes off what it has left on the cluster, and starts Karpenter.

mod leftovers;
mod stopping;

use std::process::ExitCode;

use anyhow::Context;
use k8s_openapi::api::apps::v1::Deployment;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client};
use serde::Serialize;
use serde_json::json;

use self::leftovers::Cleaned;
use super::parts;
use crate::api::installation::{Installation, LEASE_NAME, Product};
use crate::cli::Globals;
use crate::cli::output::{self, Page, Progress, count};
use crate::runtime::{Writer, within_deadline};

#[derive(clap::Args)]
pub struct Options {
    /// Only say what would be done
    #[arg(long)]
    dry_run: bool,
    /// The replicas to start, of a Karpenter that has none
    #[arg(long, default_value_t = 2, value_name = "COUNT")]
    karpenter_replicas: u16,
    /// The name of the Lease, for a Joiner that runs outside the cluster
    #[arg(long, env, default_value = LEASE_NAME)]
    leader_election_name: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    dry_run: bool,
    /// The Deployments of Joiner that were scaled to zero.
    stopped: Vec<String>,
    cleaned: Cleaned,
    /// The Deployments of Karpenter that were scaled up.
    started: Vec<String>,
    /// Whether a Karpenter is to run afterwards.
    has_successor: bool,
}

pub fn run(options: &Options, globals: &Globals) -> anyhow::Result<ExitCode> {
    let (progress, mut errors) = (Progress::start(), Vec::new());
    let work = async { hand_back(options, &globals.connection.open().await?, &progress, &mut errors).await };
    let report = tokio::runtime::Runtime::new()?.block_on(work);
    progress.finish();
    output::show(&report?, globals.output, for_people)?;
    Ok(output::exit_code(&errors))
}

/// Every step can be repeated, so a run that was cut short is finished by another.
async fn hand_back(
    options: &Options,
    client: &Client,
    progress: &Progress,
    errors: &mut Vec<String>,
) -> anyhow::Result<Report> {
    let all = parts::installations(client).await.context("cannot list deployments")?;
    let of = |product: Product| all.iter().filter(move |each| each.product == product);
    let running: Vec<&Installation> = of(Product::Joiner).filter(|each| each.replicas > 0).collect();
    let karpenter_runs = of(Product::Karpenter).any(|each| each.replicas > 0);
    if !options.dry_run {
        progress.say("Waiting for Joiner to stop");
        for joiner in &running {
            scale(client, joiner, 0).await?;
        }
        let joiners: Vec<&Installation> = of(Product::Joiner).collect();
        stopping::until_stopped(client, &joiners, &options.leader_election_name).await?;
    }

    progress.say("Taking off what Joiner has left");
    let cleaned = leftovers::clean(&Writer::new(client.clone()), options.dry_run, errors).await?;
    // Of several that are stopped, only their owner knows which one is meant.
    let stopped: Vec<&Installation> = of(Product::Karpenter).collect();
    let started = match stopped[..] {
        [only] if !karpenter_runs && options.karpenter_replicas > 0 => Some(only),
        _ => None,
    };
    if !options.dry_run
        && let Some(karpenter) = started
    {
        scale(client, karpenter, options.karpenter_replicas).await?;
    }
    Ok(Report {
        dry_run: options.dry_run,
        stopped: running.iter().map(|each| each.key.to_string()).collect(),
        cleaned,
        started: started.iter().map(|each| each.key.to_string()).collect(),
        has_successor: karpenter_runs || started.is_some(),
    })
}

async fn scale(client: &Client, Installation { key, .. }: &Installation, replicas: u16) -> anyhow::Result<()> {
    let (api, patch) =
        (Api::<Deployment>::namespaced(client.clone(), &key.namespace), json!({"spec": {"replicas": replicas}}));
    let scaled = within_deadline(api.patch_scale(&key.name, &PatchParams::default(), &Patch::Merge(patch))).await;
    scaled.map(drop).with_context(|| format!("cannot scale the Deployment {key} to {replicas}"))
}

fn for_people(report: &Report, page: &mut Page) {
    let verb = |done: &'static str, planned: &'static str| if report.dry_run { planned } else { done };
    report
        .stopped
        .iter()
        .for_each(|name| page.line(format_args!("{} Joiner ({name}).", verb("Stopped", "Would stop"))));
    let Cleaned { nodes, pods, node_claims, node_classes } = &report.cleaned;
    for (what, names, noun) in [
        ("taints", nodes, "Node"),
        ("deletion costs and surges", pods, "Pod"),
        ("conditions", node_claims, "NodeClaim"),
        ("finalizer", node_classes, "NodeClass object"),
    ] {
        if !names.is_empty() {
            let (took, objects) = (verb("Took", "Would take"), count(names.len(), noun));
            page.line(format_args!("{took} Joiner's {what} off {objects}: {}.", parts::some_of(names)));
        }
    }
    if [nodes, pods, node_claims, node_classes].iter().all(|names| names.is_empty()) {
        page.line("Joiner has left nothing to take off.");
    }
    report
        .started
        .iter()
        .for_each(|name| page.good(format_args!("{} Karpenter ({name}).", verb("Started", "Would start"))));
    if !report.has_successor {
        page.bad("No Karpenter runs, so no node is bought or removed until you start one.");
    }
}
