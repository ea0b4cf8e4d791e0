//! Bodies as ordinary files, with a manifest.

use std::fs;
use std::io;
use std::path::Path;

use serde_json::{Map, Value};
use warcstore_common::output_failed;
use warcstore_format::digest::{Algorithm, Digest};
use warcstore_format::text::url_text;
use warcstore_format::{Error, Result, with_scheme};
use warcstore_input::output::{OutputFile, OutputFolder};
use warcstore_query::{Capture, CaptureRecords, download_name};

use crate::job::Job;
use crate::output::write_file;

const MANIFEST: &str = "manifest.jsonl";

/// The usual extension of common types, for URLs that have another or none.
const EXTENSIONS: [(&str, &[&str]); 24] = [
    ("html", &["html", "htm"]),
    ("css", &["css"]),
    ("javascript", &["js"]),
    ("json", &["json"]),
    ("plain", &["txt"]),
    ("pdf", &["pdf"]),
    ("png", &["png"]),
    ("jpeg", &["jpg", "jpeg"]),
    ("gif", &["gif"]),
    ("webp", &["webp"]),
    ("svg+xml", &["svg"]),
    ("xml", &["xml"]),
    ("avif", &["avif"]),
    ("bmp", &["bmp"]),
    ("tiff", &["tif", "tiff"]),
    ("icon", &["ico"]),
    ("woff", &["woff"]),
    ("woff2", &["woff2"]),
    ("ttf", &["ttf"]),
    ("otf", &["otf"]),
    ("mp4", &["mp4", "m4a", "m4v"]),
    ("webm", &["webm"]),
    ("csv", &["csv"]),
    ("msword", &["doc"]),
];

/// The extensions that files of a type have, the usual one first.
pub(crate) fn extensions_of(mime: &str) -> Option<&'static [&'static str]> {
    let subtype = mime.rsplit(['/', '-']).next()?;
    EXTENSIONS.iter().find(|(known, _)| *known == subtype).map(|(_, extensions)| *extensions)
}

pub(crate) fn write(job: &mut Job<'_, '_>, output: &Path) -> Result<()> {
    let is_ours = |path: &str| path == MANIFEST || path.starts_with("bodies/");
    let staged = OutputFolder::create(output, job.settings.overwrites, MANIFEST, &is_ours)?;
    let captures = job.source.query(job.query)?;
    let root = staged.draft();
    let fields = job.settings.columns();
    let save = move |capture: &Capture| {
        let path = capture.tolerating_damage(|| save_body(capture, &root))?;
        let mut row = Map::from_iter([("path".to_owned(), path.into())]);
        for field in &fields {
            row.insert(field.to_string(), capture.field(field)?);
        }
        Ok(Value::from(row))
    };
    write_file(&staged.draft().join(MANIFEST), |manifest| {
        job.map(captures, save, |_, row| writeln!(manifest, "{row}").map_err(output_failed))
    })?;
    staged.publish()
}

fn save_body(capture: &Capture, root: &Path) -> Result<Option<String>> {
    capture.check_has_record()?;
    let Some(mut body) = capture.body_reader()? else { return Ok(None) };
    let folder = format!("bodies/{}", safe_name(&capture.host().unwrap_or_default()));
    let position = format!("{} {} {}", capture.urlkey(), capture.filename(), capture.offset());
    let tag = Digest::of(Algorithm::Sha1, position.as_bytes()).bare()[..8].to_ascii_lowercase();
    let name = file_name(capture)?;
    let mut twins = String::new();
    loop {
        let path = format!("{folder}/{}-{tag}{twins}-{name}", capture.time());
        match OutputFile::in_draft(&root.join(&path)) {
            Err(Error::AlreadyExists(_)) => twins.push('x'),
            file => {
                let mut file = file?;
                let copied =
                    io::copy(&mut body, &mut file).inspect_err(|_| drop(fs::remove_file(root.join(&path))));
                copied.map_err(|error| Error::io(&path, error))?;
                return file.publish().map(|()| Some(path));
            }
        }
    }
}

fn file_name(capture: &Capture) -> Result<String> {
    let url = url_text(&with_scheme(capture.url().as_bytes())).into_owned();
    let path = url.split(['?', '#']).next().unwrap_or_default().splitn(4, '/').nth(3).unwrap_or_default();
    let given = download_name(capture)?;
    let last = given.as_deref().unwrap_or(path).rsplit(['/', '\\']).next();
    let name = safe_name(last.filter(|name| !name.is_empty()).unwrap_or("index"));
    if given.is_some() && name.contains('.') {
        return Ok(name);
    }
    let has = |extension: &&str| name.to_ascii_lowercase().ends_with(&format!(".{extension}"));
    match capture.mime().and_then(extensions_of) {
        Some(extensions) if !extensions.iter().any(has) => Ok(format!("{name}.{}", extensions[0])),
        _ => Ok(name),
    }
}

/// Turns text into one short path component, with no character that is special to a file system or a shell.
pub(crate) fn safe_name(text: &str) -> String {
    const MAX_CHARACTERS: usize = 150;
    let is_safe = |c: &char| c.is_ascii_alphanumeric() || "._-~".contains(*c);
    let name: Vec<char> = text.chars().map(|c| Some(c).filter(is_safe).unwrap_or('_')).collect();
    let name: String = name[name.len().saturating_sub(MAX_CHARACTERS)..].iter().collect();
    if name.starts_with(|c: char| c.is_ascii_alphanumeric()) { name } else { format!("_{name}") }
}
