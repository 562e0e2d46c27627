//! Cuts long lists short for the terminal.

use itertools::Itertools;

use crate::cli::output::{Page, count};

pub const MOST_ROWS: usize = 20;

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
