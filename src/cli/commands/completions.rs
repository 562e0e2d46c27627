//! `joiner completions`, and the completions of `kubectl joiner`.

use std::ffi::OsString;
use std::process::ExitCode;

use clap_complete::Shell;

use crate::cli::output;

#[derive(clap::Args)]
pub struct Options {
    shell: Shell,
}

pub fn run(options: &Options, mut command: clap::Command) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(options.shell, &mut command, "joiner", &mut script);
    output::print(&String::from_utf8_lossy(&script))?;
    Ok(ExitCode::SUCCESS)
}

/// kubectl passes the words so far, and wants the candidates for the last one and then a directive.
pub fn for_kubectl(mut command: clap::Command) -> anyhow::Result<ExitCode> {
    let words: Vec<OsString> = std::env::args_os().collect();
    let last = words.len().saturating_sub(1);
    let candidates =
        clap_complete::engine::complete(&mut command, words, last, std::env::current_dir().ok().as_deref());
    let shown = candidates.unwrap_or_default().into_iter().filter(|candidate| !candidate.is_hide_set());
    let lines: String = shown.map(|candidate| format!("{}\n", candidate.get_value().display())).collect();
    output::print(&(lines + ":0\n"))?;
    Ok(ExitCode::SUCCESS)
}
