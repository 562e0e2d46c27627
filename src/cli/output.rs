//! Writes results to the terminal or a pipe.

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use comfy_table::{Table, presets};
use serde::Serialize;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
    Yaml,
}

/// A reader that stops early, as `head` does, is no error.
pub fn print(text: &str) -> io::Result<()> {
    io::stdout()
        .write_all(text.as_bytes())
        .or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

pub fn show<T: Serialize>(report: &T, format: Format, for_people: fn(&T) -> String) -> anyhow::Result<()> {
    Ok(print(&match format {
        Format::Table => printable(&for_people(report)),
        Format::Json => serde_json::to_string_pretty(report)? + "\n",
        Format::Yaml => serde_saphyr::to_string(report)?,
    })?)
}

/// Names from files must not be able to control the terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 3)));
    table.trim_fmt() + "\n"
}

/// Reports the inputs that were left out. A result that lacks some of its input is a failure.
pub fn exit_code(errors: &[String]) -> ExitCode {
    errors.iter().for_each(|error| _ = writeln!(io::stderr(), "error: {}", printable(error)));
    if errors.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
