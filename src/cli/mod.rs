//! The command line.

mod crds;
mod disruption;
mod fit;
mod manifests;
mod output;
mod plan;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

use crate::operator;

/// Buys the cheapest nodes for pods that cannot be scheduled.
#[derive(Parser)]
#[command(name = "joiner", version)]
enum Command {
    /// Run the operator, against the cluster of KUBECONFIG or the one that it runs in
    Run(Box<operator::Options>),
    /// Show the nodes that Joiner would buy for the pods in some manifests, and those that it would remove
    Plan(plan::Options),
    /// Show which Nodes in some manifests would take each waiting pod, and why the others would not
    Fit(fit::Options),
    /// Print the CustomResourceDefinitions
    Crds(crds::Options),
}

/// Runs the `joiner` command with the arguments of this process.
pub fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Run(options) => operator::run(&options),
        Command::Plan(options) => plan::run(&options),
        Command::Fit(options) => fit::run(&options),
        Command::Crds(options) => crds::run(&options),
    };
    outcome.unwrap_or_else(|error| {
        writeln!(io::stderr(), "error: {}", output::printable(&format!("{error:#}"))).ok();
        ExitCode::FAILURE
    })
}
