//! Text for people. Whatever is put on a page stays text: only the page itself adds styles and line breaks.

use std::fmt::{Display, Write};

use anstyle::{AnsiColor, Style};
use comfy_table::{Table, presets};

const BAR_CELLS: usize = 10;

/// Control characters, and those that reorder or break a line.
pub(super) fn steers_terminal(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn printable(text: impl Display) -> String {
    text.to_string().replace(steers_terminal, "\u{fffd}")
}

/// `None` where there is nothing to fill.
pub fn bar(share: Option<f64>) -> String {
    let Some(share) = share else { return "-".to_owned() };
    let full = ((share * BAR_CELLS as f64).round() as usize).min(BAR_CELLS);
    format!("{}{} {:>3.0}%", "█".repeat(full), "░".repeat(BAR_CELLS - full), share * 100.0)
}

pub fn money(amount: Option<f64>) -> String {
    // Adding zero turns a negative zero into a plain one.
    amount.map_or("unknown".to_owned(), |amount| format!("{:.4}", amount + 0.0))
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[derive(Default)]
pub struct Page(String);

impl Page {
    pub(super) fn text(&self) -> &str {
        self.0.strip_suffix('\n').filter(|rest| rest.ends_with('\n')).unwrap_or(&self.0)
    }

    fn styled(&mut self, style: Style, text: impl Display) {
        writeln!(self.0, "{style}{}{style:#}", printable(text)).ok();
    }

    /// An empty line, unless the page is empty or ends with one.
    pub fn gap(&mut self) {
        if !self.0.is_empty() && !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
    }

    pub fn heading(&mut self, text: impl Display) {
        self.gap();
        self.styled(Style::new().bold(), text);
    }

    pub fn line(&mut self, text: impl Display) {
        self.styled(Style::new(), text);
    }

    pub fn good(&mut self, text: impl Display) {
        self.styled(AnsiColor::Green.on_default(), text);
    }

    pub fn bad(&mut self, text: impl Display) {
        self.styled(AnsiColor::Yellow.on_default(), text);
    }

    /// A table without rows is left out.
    pub fn table<const N: usize>(&mut self, header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header(header).add_rows(rows.into_iter().map(|row| row.map(printable)));
        if table.is_empty() {
            return;
        }
        table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 3)));
        for (number, line) in table.trim_fmt().lines().enumerate() {
            if number == 0 { self.heading(line) } else { self.line(line) }
        }
        self.gap();
    }
}
