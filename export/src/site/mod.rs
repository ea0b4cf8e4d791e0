//! One capture of each URL, as a folder that a browser opens from a disk or from any static host.
//!
//! First each URL's capture is chosen and given a path. Then the files are written, with replay's rewriter.

mod choosing;
mod map;
mod names;
mod pages;

use std::io::{self, Cursor, Read, Write};
use std::path::Path;
use std::sync::Arc;

use warcstore_common::output_failed;
use warcstore_content::encoding_of;
use warcstore_content::markup::Role;
use warcstore_format::text::header_text;
use warcstore_format::{Result, browser_url};
use warcstore_input::output::{OutputFolder, delete_file};
use warcstore_query::{Capture, CaptureRecords, CaptureResponse};

use crate::job::Job;
use crate::output::{Sink, close, create, write_file};
use crate::rewrite::{Addresses, Place, Rewriting, with_end_tags};
use map::{InSite, Kind, SiteMap};

/// A style sheet is rewritten in memory, and so is cut off here.
const MAX_HELD_BYTES: u64 = 32 << 20;

pub(crate) fn write(job: &mut Job<'_, '_>, output: &Path) -> Result<()> {
    let is_ours = |path: &str| {
        [pages::INDEX, pages::NOT_HELD].contains(&path) || (path.contains('/') && !path.starts_with('.'))
    };
    let folder = OutputFolder::create(output, job.settings.overwrites, pages::NOT_HELD, &is_ours)?;
    let root = folder.draft();
    let (map, chosen) = choosing::choose(job)?;
    let map = Arc::new(map);
    write_file(&root.join(pages::NOT_HELD), |file| {
        file.write_all(pages::not_held().as_bytes()).map_err(output_failed)
    })?;
    let mut index = create(&root.join(pages::INDEX))?;
    index.write_all(pages::start_of_index().as_bytes()).map_err(output_failed)?;
    let captures = chosen.finish()?.map(|item| item.map(|(_, capture)| capture));
    let save = move |capture: &Capture| save(capture, &map, &root);
    job.map(captures, save, |_, line| {
        index.write_all(line.unwrap_or_default().as_bytes()).map_err(output_failed)
    })?;
    close(index)?;
    folder.publish()
}

/// Writes a capture's file. If that is a page or a document, it gives its line for the index.
fn save(capture: &Capture, map: &Arc<SiteMap>, root: &Path) -> Result<Option<String>> {
    let Some(url) = browser_url(&capture.url()) else { return Ok(None) };
    let Some(entry) = map.entry_of(&url) else { return Ok(None) };
    let place = InSite { map: Arc::clone(map), own_path: entry.path.clone() };
    let path = root.join(&entry.path);
    let write_text = |path: &Path, text: String| {
        write_file(path, |file| file.write_all(text.as_bytes()).map_err(output_failed))
    };
    if let Some(target) = entry.target.as_ref().filter(|_| !map.shows_itself(&url)) {
        if entry.path.ends_with(".html") {
            write_text(&path, pages::redirect(&place.path_of(target, Role::Link), target.as_str()))?;
        }
        return Ok(None);
    }
    let mut file = create(&path)?;
    let was_copied =
        capture.tolerating_damage(|| write_body(capture, entry.kind, place, &mut file).map(|()| true))?;
    close(file)?;
    if !was_copied {
        // A part of a file must not pass for the whole.
        delete_file(&path)?;
        return Ok(None);
    } else if entry.kind == Kind::Drawing {
        write_text(&root.join(format!("{}.html", entry.path)), pages::around_drawing(&entry.path))?;
    }
    let is_success = capture.response()?.status().is_none_or(|status| status < 300);
    let is_listed = is_success && (entry.kind == Kind::Page || entry.path.ends_with(".pdf"));
    Ok(is_listed.then(|| pages::line_of_index(&entry.path, capture)))
}

fn body_of(capture: &Capture) -> Result<Box<dyn Read>> {
    if capture.is_range()?
        && let Some(file) = capture.joined_file()?
    {
        return Ok(Box::new(file));
    }
    Ok(capture.body_stream()?.unwrap_or_else(|| Box::new(io::empty())))
}

fn write_body(capture: &Capture, kind: Kind, place: InSite, output: Sink<'_>) -> Result<()> {
    let mut body = body_of(capture)?;
    if !matches!(kind, Kind::Page | Kind::Style) {
        return io::copy(&mut body, output).map(drop).map_err(output_failed);
    }
    let mut start = Vec::new();
    (&mut body).take(MAX_HELD_BYTES).read_to_end(&mut start).map_err(output_failed)?;
    let encoding = encoding_of(
        &start,
        kind == Kind::Page,
        capture.content_type()?.as_deref(),
        capture.host().as_deref(),
    );
    if kind == Kind::Style {
        let css = Addresses::new(Box::new(place), &capture.url(), encoding_rs::UTF_8)
            .in_css(&encoding.decode(&start).0);
        // The mark overrules a `@charset`.
        return write!(output, "\u{feff}{css}").map_err(output_failed);
    }
    if capture.mime() == Some("application/xhtml+xml") {
        start = with_end_tags(&start).into_owned();
    }
    let refresh =
        capture.http_headers()?.and_then(|headers| Some(header_text(headers.get("refresh")?).into_owned()));
    let rewriting =
        Rewriting::new(Addresses::new(Box::new(place), &capture.url(), encoding), None, refresh.as_deref());
    let opening = pages::opening_for(&encoding.decode(&start[..start.len().min(4096)]).0);
    output
        .write_all(opening.as_bytes())
        .and_then(|()| rewriting.run(&mut Cursor::new(start).chain(body), output))
        .map_err(output_failed)
}
