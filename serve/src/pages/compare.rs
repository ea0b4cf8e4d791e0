//! How a URL's text changed from one capture to another, side by side.

use maud::{Markup, html};
use similar::{ChangeTag, TextDiff};
use warcstore_query::{Capture, Edit, edits_between};

use super::{blocked, counted, empty, page, readable};
use crate::collection::View;
use crate::http::{HttpError, HttpResult, Request, form_encoded, period_of};
use crate::timeline::{ReplayTarget, exact_path, route_to};

const EDITS_SHOWN: usize = 500;
const LINES_SHOWN: usize = 200;
const LINE_BYTES: usize = 5000;
/// Finding changed words takes time by the square of their number. So it is done for this many bytes of one edit, and of a page.
const MARKED_BYTES_OF_EDIT: usize = 30_000;
const MARKED_BYTES: usize = 300_000;

pub(super) fn path_between(view: &View, before: &Capture, after: &Capture) -> HttpResult<String> {
    let url = form_encoded(&after.url());
    let before = route_to(view, before, "")?;
    let after = route_to(view, after, "")?;
    Ok(format!("{}/compare?url={url}&before={before}&after={after}", view.collection.root))
}

pub(crate) fn compare(view: &View, request: &Request) -> HttpResult {
    let incomplete = || HttpError::bad("url, before and after must be given");
    let url = request.get("url").ok_or_else(incomplete)?;
    let find = |name: &str| {
        let typed = request.get(name).unwrap_or_default().trim();
        let target = match ReplayTarget::parse(typed)? {
            Some(target) => target,
            None if typed.is_empty() => return Err(incomplete()),
            None => ReplayTarget { time: period_of(typed)?.end(), pick: None, modifier: "" },
        };
        target
            .find(view, url)?
            .ok_or_else(|| HttpError::not_found(format!("there is no such capture of {url}")))
    };
    let mut both = [find("before")?, find("after")?];
    both.sort_by_key(Capture::time);
    view.note_capture(&both[1]);
    if let Some(capture) = both.iter().find(|capture| capture.is_blocked()) {
        return Ok(blocked(view, capture));
    }
    let mut body_bytes = 0;
    for capture in &both {
        body_bytes += capture.field(&warcstore_query::Field::BodyLength)?.as_u64().unwrap_or(0);
    }
    // Each body is also held as text, as lines, and as the edits.
    view.reserve(8 * body_bytes)?;
    let edits = edits_between(Some(&both[0]), Some(&both[1]))?;
    let mut allowance = MARKED_BYTES;
    let content = html! {
        h1 { bdi { (url) } }
        div.row { p.muted { (counted(edits.len() as u64, "change")) " to the text" } a.button.quiet href=(view.path_of("*", url)) { "History" } }
        form.card action={ (view.collection.root) "/compare" } {
            input type="hidden" name="url" value=(url);
            @for ((name, label), capture) in [("before", "From"), ("after", "To")].into_iter().zip(&both) {
                label { (label) input name=(name) value=(route_to(view, capture, "")?) required; }
            }
            button.button.quiet { "Compare other times" }
        }
        div.card { table.sides {
            thead { tr { @for capture in &both { th {
                a href=(exact_path(view, capture, "")?) { (readable(capture.time())) }
                @if let Some(status) = capture.status() { ", status " (status) }
                @if let Some(target) = capture.redirect() { ", leads to " bdi { (target) } }
            } } } }
            tbody { @for edit in edits.iter().take(EDITS_SHOWN) { (row_of(edit, &mut allowance)) } }
        } }
        @if exact_path(view, &both[0], "")? == exact_path(view, &both[1], "")? {
            (empty("Both times lead to the same capture", html! { "The history lists the others, if there are any." }))
        } @else if edits.is_empty() { (empty("The text is the same", html! { "Any difference is in markup, a status, a target, or content that is not text." })) }
        @if edits.len() > EDITS_SHOWN { p.muted { "These are the first " (EDITS_SHOWN) ". " code { "warcstore diff --lines" } " gives them all." } }
    };
    Ok(page(view, url, content))
}

/// The part of some lines that is shown.
fn shown_of(lines: &[String]) -> String {
    let mut text = String::new();
    for line in lines.iter().take(LINES_SHOWN) {
        text.push_str(&line[..line.floor_char_boundary(LINE_BYTES)]);
        text.push_str(if line.len() > LINE_BYTES { "…\n" } else { "\n" });
    }
    if lines.len() > LINES_SHOWN {
        text.push('…');
    }
    text
}

/// Both sides of an edit. Where lines have taken the place of others, the words that differ are marked.
fn row_of(edit: &Edit, allowance: &mut usize) -> Markup {
    let removed = shown_of(&edit.removed);
    let added = shown_of(&edit.added);
    let bytes = removed.len() + added.len();
    if removed.is_empty() || added.is_empty() || bytes > MARKED_BYTES_OF_EDIT.min(*allowance) {
        return html! { tr { td.removed { (paragraphs([(&*removed, false)])) } td.added { (paragraphs([(&*added, false)])) } } };
    }
    *allowance -= bytes;
    let diff = TextDiff::from_words(&removed, &added);
    let side = |own: ChangeTag| {
        let words = diff.iter_all_changes().filter(move |word| [ChangeTag::Equal, own].contains(&word.tag()));
        paragraphs(words.map(move |word| (word.value(), word.tag() == own)))
    };
    html! { tr { td.removed { (side(ChangeTag::Delete)) } td.added { (side(ChangeTag::Insert)) } } }
}

/// A paragraph for each line of some stretches of text, each of which says whether it is marked.
fn paragraphs<'a>(stretches: impl IntoIterator<Item = (&'a str, bool)>) -> Markup {
    let mut lines: Vec<Vec<(&str, bool)>> = vec![Vec::new()];
    for (text, is_marked) in stretches {
        for (number, part) in text.split('\n').enumerate() {
            if number > 0 {
                lines.push(Vec::new());
            }
            if let Some(line) = lines.last_mut().filter(|_| !part.is_empty()) {
                line.push((part, is_marked));
            }
        }
    }
    html! { @for line in lines.iter().filter(|line| !line.is_empty()) { p dir="auto" {
        @for alike in line.chunk_by(|one, next| one.1 == next.1) {
            @let text: String = alike.iter().map(|(part, _)| *part).collect();
            @if alike[0].1 { mark { (text) } } @else { (text) }
        }
    } } }
}
