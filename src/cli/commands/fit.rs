//! `joiner fit`: the verdict for each waiting pod on each Node, with no other waiting pod placed.

use std::process::ExitCode;

use serde::Serialize;

use crate::cli::Globals;
use crate::cli::input::Inputs;
use crate::cli::output::Page;
use crate::fit::{Applicant, Cluster, HostId, Profile, Rulebook, Volumes};
use crate::model::{Name, PreferencePolicy, Snapshot};

#[derive(Serialize)]
struct Report {
    verdicts: Vec<Verdict>,
}

#[derive(Serialize)]
struct Verdict {
    pod: String,
    node: Name,
    fits: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

pub fn run(inputs: &Inputs, globals: &Globals) -> anyhow::Result<ExitCode> {
    inputs.load(globals)?.report(|decider| Ok(Report { verdicts: verdicts(&decider.view().snapshot) }), for_people)
}

fn verdicts(snapshot: &Snapshot) -> Vec<Verdict> {
    let rulebook = Rulebook::new(snapshot);
    let cluster = Cluster::new(snapshot, &rulebook);
    let mut verdicts = Vec::new();
    for pod in snapshot.pending.iter().map(|pending| &pending.pod) {
        let profile = Profile::new(pod, &rulebook, PreferencePolicy::Ignore);
        let volumes = Volumes::of(pod, &snapshot.storage);
        for (index, node) in snapshot.nodes.iter().enumerate() {
            let verdict = volumes.as_ref().map_err(Clone::clone).and_then(|volumes| {
                cluster.check(
                    Applicant { profile: &profile, requests: &pod.requests, volumes, potential_locations: &[] },
                    HostId(index),
                )
            });
            verdicts.push(Verdict {
                pod: pod.key.to_string(),
                node: node.name.clone(),
                fits: verdict.is_ok(),
                rule: verdict.as_ref().err().map(|refusal| refusal.rule()),
                reason: verdict.err().map(|refusal| refusal.to_string()),
            });
        }
    }
    verdicts
}

fn for_people(report: &Report, page: &mut Page) {
    let row = |verdict: &Verdict| {
        let answer = verdict.reason.as_ref().map_or_else(|| "yes".to_owned(), |reason| format!("no: {reason}"));
        [verdict.pod.clone(), verdict.node.to_string(), answer]
    };
    page.table(["POD", "NODE", "FITS"], report.verdicts.iter().map(row));
}
