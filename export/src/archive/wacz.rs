//! WACZ 1.1.1: the selected records in a ZIP, with an index, a list of pages and a manifest.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::Path;

use serde_json::{Map, Value, json};
use warcstore_common::{Compression, output_failed};
use warcstore_format::digest::{Algorithm, Hasher};
use warcstore_format::{Result, Timestamp};
use warcstore_input::output::{OutputFile, write_output};
use warcstore_query::{Field, Query, Source};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::index::{Index, IndexFormat};
use crate::job::Job;
use crate::output::{Sink, write_file};
use warcstore_format::new_record::SOFTWARE;

const ARCHIVE: &str = "archive/data.warc.gz";
const INDEX: &str = "indexes/index.cdx";
const PAGES: &str = "pages/pages.jsonl";

pub(crate) fn write(job: &mut Job<'_, '_>, output: &Path) -> Result<()> {
    let mut file = OutputFile::create(output, job.settings.overwrites)?;
    let work = file.work_folder()?;
    let overwrites = job.settings.overwrites;
    let mut write_zip = |zip: &File| {
        write_wacz(work.path(), zip, job.settings.about.clone(), |archive| {
            super::warc::write_named(job, name_of(ARCHIVE), archive)
        })
    };
    if Compression::of(output).is_none() {
        return file.write_seeking(write_zip).and_then(|_| file.publish());
    }
    // A ZIP is not written from start to end, so it is compressed afterwards.
    let mut zip = tempfile::tempfile_in(work.path()).map_err(output_failed)?;
    write_zip(&zip)?;
    write_output(output, overwrites, |file| {
        zip.rewind().and_then(|()| io::copy(&mut zip, file)).map(drop).map_err(output_failed)
    })
}

/// Writes a WACZ around the gzipped WARC that `write_archive` makes. The entries are first made
/// in the empty folder `work`, because the index has to be made from the new archive.
pub fn write_wacz(
    work: &Path,
    output: &File,
    about: Map<String, Value>,
    write_archive: impl FnOnce(Sink<'_>) -> Result<()>,
) -> Result<()> {
    write_file(&work.join(ARCHIVE), write_archive)?;
    let copied = Source::open_archives([work.join(ARCHIVE)])?.on_warning(|_| {});
    // Without their methods and bodies, ReplayWeb.page finds no answer to a POST.
    let index = Index::new(IndexFormat::Cdxj).post_keys(true);
    write_file(&work.join(INDEX), |file| index.write_to(&copied, file))?;
    write_file(&work.join(PAGES), |pages| write_pages(&copied, pages))?;
    pack(work, output, about).map_err(output_failed)
}

fn name_of(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn write_pages(source: &Source, output: &mut dyn Write) -> Result<()> {
    let mut write = |line: Value| writeln!(output, "{line}").map_err(output_failed);
    write(json!({"format": "json-pages-1.0", "id": "pages", "title": "All Pages"}))?;
    let pages =
        Query::all().mime("text/html,application/xhtml+xml").filter("status!~^[^2]").prefetch([Field::Title]);
    for (number, page) in source.query(&pages)?.enumerate() {
        let page = page?;
        let title = page.field(&Field::Title)?;
        let title = title.as_str().map_or(page.url(), Into::into);
        let id = (number + 1).to_string();
        write(json!({"id": id, "url": page.url(), "ts": page.time().to_iso(), "title": title}))?;
    }
    Ok(())
}

fn sha256(bytes: &mut dyn io::Read) -> io::Result<String> {
    let mut hasher = Hasher::new(Algorithm::Sha256);
    io::copy(bytes, &mut hasher)?;
    Ok(format!("sha256:{}", hasher.finish_hex()))
}

fn pack(work: &Path, output: &File, about: Map<String, Value>) -> io::Result<()> {
    let mut zip = ZipWriter::new(io::BufWriter::new(output));
    let mut resources = Vec::new();
    // The ZIP entries are not compressed, because replay tools read the archive by offset.
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for path in [ARCHIVE, INDEX, PAGES] {
        let open = || File::open(work.join(path));
        zip.start_file(path, stored.large_file(open()?.metadata()?.len() >= u64::from(u32::MAX)))?;
        let bytes = io::copy(&mut open()?, &mut zip)?;
        let hash = sha256(&mut open()?)?;
        resources.push(json!({"name": name_of(path), "path": path, "hash": hash, "bytes": bytes}));
    }
    let mut package = json!({
        "profile": "data-package",
        "wacz_version": "1.1.1",
        "software": SOFTWARE,
        "created": Timestamp::now().to_iso(),
        "resources": resources,
    });
    about.into_iter().for_each(|(name, text)| package[name] = text);
    let package = package.to_string();
    let digest = json!({"path": "datapackage.json", "hash": sha256(&mut package.as_bytes())?}).to_string();
    for (path, text) in [("datapackage.json", package), ("datapackage-digest.json", digest)] {
        zip.start_file(path, stored)?;
        zip.write_all(text.as_bytes())?;
    }
    zip.finish()?.flush()
}
