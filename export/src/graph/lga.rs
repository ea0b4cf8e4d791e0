//! The Internet Archive's Longitudinal Graph Analysis files: a number for each URL, and each capture's links by number.

use std::collections::{BTreeSet, HashMap};
use std::io::Write;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use warcstore_common::{Sorter, output_failed};
use warcstore_content::may_be_html;
use warcstore_format::surt::surt;
use warcstore_format::{Error, Result};
use warcstore_input::output::OutputFolder;
use warcstore_query::{Capture, CaptureResponse, Field};

use super::ids::Ids;
use super::pages::web_links;
use crate::job::{Job, skip_repeats, words};
use crate::output::write_file;

const FILES: [&str; 2] = ["id.map.gz", "id.graph.gz"];

/// A key's host, unless it is an IP address or has no dot. The format leaves those out.
fn host_of(key: &str) -> Option<&str> {
    key.split_once(')')
        .map(|(host, _)| host)
        .filter(|host| host.contains(',') && !host.starts_with(|c: char| c.is_ascii_digit()))
}

/// The key and the URL of a page, and then those of its links.
fn urls_of(page: &Capture) -> Result<Vec<(String, String)>> {
    if host_of(page.urlkey()).is_none() || page.response()?.status().is_some_and(|status| status != 200) {
        return Ok(Vec::new());
    }
    let links = page.field(&Field::Links)?;
    let targets =
        web_links(&links).filter(|(_, is_link)| *is_link).filter_map(|(url, _)| url.split('#').next());
    let targets =
        targets.map(|url| (surt(url.as_bytes()), url.to_owned())).filter(|(key, _)| host_of(key).is_some());
    Ok([(page.urlkey().to_owned(), page.url().into_owned())].into_iter().chain(targets).collect())
}

fn write_lines(path: &Path, mut next: impl FnMut() -> Result<Option<Value>>) -> Result<()> {
    write_file(path, |file| {
        let mut file = GzEncoder::new(file, Compression::default());
        while let Some(line) = next()? {
            file.write_all(format!("{line}\n").as_bytes()).map_err(output_failed)?;
        }
        file.finish().map(drop).map_err(output_failed)
    })
}

pub(crate) fn write(job: &mut Job<'_, '_>, output: &Path) -> Result<()> {
    let staged =
        OutputFolder::create(output, job.settings.overwrites, FILES[0], &|name| FILES.contains(&name))?;
    let (mut mentions, mut links, mut hosts) =
        (Sorter::default(), Sorter::default(), HashMap::<String, u64>::new());
    let pages = job
        .source
        .query(job.query)?
        .filter(|page| page.as_ref().map_or(true, |page| may_be_html(page.mime())));
    job.map(pages, urls_of, |page, urls| {
        for (index, (key, url)) in urls.iter().enumerate().filter(|_| urls.len() > 1) {
            *hosts.entry(host_of(key).unwrap_or_default().to_owned()).or_default() += 1;
            // The shortest spelling sorts first.
            mentions.push(format!("{key}\0{:08}\0\0{url}", url.len())).map_err(Error::temporary)?;
            if index > 0 {
                links.push(format!("{}\0{}\0{key}", page.urlkey(), page.time())).map_err(Error::temporary)?;
            }
        }
        Ok(())
    })?;
    let mut mentions = mentions.finish().map_err(Error::temporary)?.peekable();
    let mut ranked = Sorter::default();
    while let Some(item) = mentions.next().transpose().map_err(Error::temporary)? {
        let [key, _, _, url] = words(&item);
        let host = host_of(key).unwrap_or_default();
        let count = 1 + skip_repeats(&mut mentions, &[key]);
        // Frequent hosts come first, and within each its frequent URLs.
        ranked
            .push(format!("{:016x}{host}\0{:016x}\0{key}\0{url}", !hosts[host], !count))
            .map_err(Error::temporary)?;
    }
    let mut ranked = ranked.finish().map_err(Error::temporary)?;
    let mut ids = Ids::default();
    write_lines(&staged.draft().join(FILES[0]), || {
        Ok(ranked.next().transpose().map_err(Error::temporary)?.map(|item| {
            let [_, _, key, url] = words(&item);
            json!({"surt_url": key, "url": url, "id": ids.add(key).0})
        }))
    })?;
    let mut links = links.finish().map_err(Error::temporary)?.peekable();
    write_lines(&staged.draft().join(FILES[1]), || {
        let Some(first) = links.next().transpose().map_err(Error::temporary)? else { return Ok(None) };
        let [key, time, target, _] = words(&first);
        let mut targets = BTreeSet::from([ids.get(target)]);
        while let Some(Ok(more)) =
            links.next_if(|more| more.as_ref().is_ok_and(|more| words(more).starts_with(&[key, time])))
        {
            targets.insert(ids.get(words(&more)[2]));
        }
        Ok(Some(json!({"id": ids.get(key), "timestamp": time, "outlink_ids": targets})))
    })?;
    staged.publish()
}
