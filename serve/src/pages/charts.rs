//! Bars and columns, each of which opens the captures that it counts.

use maud::{Markup, html};

use super::{counted, grouped};

/// The style that fills a bar to `count` of `most`.
fn share(count: u64, most: u64) -> String {
    format!("--share:{}%", (count * 100).div_ceil(most.max(1)))
}

/// Names with their counts, the largest first. An empty name shows as "none".
pub(super) fn bars(counts: &[(String, u64)], path_of: impl Fn(&str) -> String) -> Markup {
    html! { @for (name, count) in counts {
        a.bar href=(path_of(name)) style=(share(*count, counts[0].1)) {
            bdi { @if name.is_empty() { "none" } @else { (name) } }
            span.number.muted { (grouped(*count)) }
        }
    } }
}

/// A column for each period.
pub(super) fn columns<'a>(
    periods: impl Iterator<Item = (&'a String, &'a u64)> + Clone,
    path_of: impl Fn(&str) -> String,
) -> Markup {
    let most = periods.clone().map(|(_, count)| *count).max().unwrap_or(0);
    html! { div.columns { @for (period, &count) in periods {
        @let label = format!("{period}: {}", counted(count, "capture"));
        @if count == 0 { span title=(label) {} } @else {
            a href=(path_of(period)) title=(label) aria-label=(label) style=(share(count, most)) {}
        }
    } } }
}

/// As many of the columns' names as fit. A narrow screen shows every fourth of those.
pub(super) fn ticks(periods: &[&String]) -> Markup {
    const CHARACTERS: usize = 96;
    let fitting = CHARACTERS / periods.first().map_or(1, |period| period.len());
    let step = periods.len().div_ceil(fitting).max(1);
    let narrow_step = if periods.len() * 4 > fitting { step * 4 } else { 1 };
    html! { div.ticks aria-hidden="true" { @for (index, period) in periods.iter().enumerate() {
        span { @if index % step == 0 { span.minor[index % narrow_step != 0] { (period) } } }
    } } }
}
