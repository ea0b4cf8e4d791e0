//! The README of a corpus, which is also its card for `datasets`.

use warcstore_format::new_record::SOFTWARE;
use warcstore_query::Explanation;
use warcstore_query::parts::QueryParts;
use warcstore_table::Heading;

use crate::job::Job;

/// Words by which a later run knows the README for ours.
pub(super) const SIGNATURE: &str = "# A corpus from a web archive";
const CARD: &str =
    "---\nconfigs:\n- config_name: default\n  data_files:\n  - split: train\n    path: data/*.parquet\n---\n";

pub(super) struct Counts<'a> {
    /// The captures that pass the conditions on their index entries.
    pub selected: u64,
    /// Those of them that `latest` keeps.
    pub latest: Option<u64>,
    pub kept: u64,
    /// The query's own counts, if it ran over all of them in this run.
    pub details: Option<&'a Explanation>,
}

/// Text as inline code within a table.
fn as_code(text: &str) -> String {
    format!(
        "`{}`",
        text.replace(|letter: char| letter.is_control() || letter == '`', " ").replace('|', "\\|")
    )
}

/// Each step, with the number of captures that are left after it.
fn steps(job: &Job<'_, '_>, counts: &Counts<'_>) -> Vec<(String, u64)> {
    let mut steps = Vec::from_iter(counts.latest.map(|left| ("`latest`".to_owned(), left)));
    let mut left = counts.latest.unwrap_or(counts.selected);
    let later = counts.details.map(Explanation::steps).unwrap_or_default();
    let has_limit = job.query.given_limit().is_some_and(|limit| limit == counts.kept);
    // A limit ends the reading, unless a step has to see all captures first.
    let has_read_all = !has_limit || later.iter().any(|(name, _)| *name != "collapse");
    // `latest` tests a URL's captures until one passes, so there the filters' counts are not those of captures dropped.
    if let Some(details) = counts.details.filter(|_| counts.latest.is_none() && has_read_all) {
        for (expression, dropped) in details.dropped_by_filters() {
            left = left.saturating_sub(dropped);
            steps.push((
                if expression == "word_count>0" { "No text".to_owned() } else { as_code(&expression) },
                left,
            ));
        }
    }
    if !has_read_all {
        steps.push(("No text, other conditions, and `limit`".to_owned(), counts.kept));
        return steps;
    }
    let passed = later.first().map_or(counts.kept, |(_, count)| *count);
    if passed != left {
        let is_alone = steps.len() == usize::from(counts.latest.is_some());
        steps.push((
            if is_alone { "No text, or other conditions" } else { "Other conditions" }.to_owned(),
            passed,
        ));
    }
    for (number, (name, _)) in later.iter().enumerate() {
        let next = later.get(number + 1);
        let limit = if has_limit && next.is_none() { " and `limit`" } else { "" };
        steps.push((format!("`{name}`{limit}"), next.map_or(counts.kept, |(_, count)| *count)));
    }
    steps
}

pub(super) fn text(job: &Job<'_, '_>, headings: &[Heading], counts: &Counts<'_>) -> String {
    let columns: Vec<String> = headings.iter().map(|heading| as_code(&heading.name)).collect();
    let mut text = format!(
        "{CARD}\n{SIGNATURE}\n\nIt has {} texts, and was made by {SOFTWARE} at {}.\n\nThe columns are {}. `text` is a page or a document without its menus, headers and footers.\n\n",
        counts.kept,
        job.settings.date().to_iso(),
        columns.join(", "),
    );
    if !job.settings.selection.is_empty() {
        text += &format!(
            "The selection was:\n\n    {}\n\n",
            job.settings.selection.replace(char::is_control, " ")
        );
    }
    text += &format!(
        "| Step | Dropped | Left |\n|---|---:|---:|\n| Selected by URL, time, type and status | | {} |\n",
        counts.selected
    );
    let mut before = counts.selected;
    for (name, left) in steps(job, counts) {
        text += &format!("| {name} | {} | {left} |\n", before.saturating_sub(left));
        before = left;
    }
    text
}
