//! A line on standard error that says what is being done. It shows only in a terminal, and only while there is work.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub struct Progress(ProgressBar);

impl Progress {
    pub fn start() -> Self {
        let style = ProgressStyle::with_template("{spinner} {msg} ({elapsed})")
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let spinner = ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
        spinner.enable_steady_tick(Duration::from_millis(120));
        Self(spinner)
    }

    pub fn say(&self, what: impl std::fmt::Display) {
        self.0.set_message(super::printable(what));
    }

    pub fn finish(&self) {
        self.0.finish_and_clear();
    }
}
