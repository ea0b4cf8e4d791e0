//! Checking the archives in a WACZ against its `datapackage.json`.

use std::collections::BTreeSet;
use std::io::{self, BufReader, Read};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use warcstore_format::scan::{MAX_ZIP_DEPTH, is_archive_entry, is_zip};
use warcstore_format::{RangeReader, ReadAt, Slice};
use warcstore_store::Checksum;
use zip::{CompressionMethod, ZipArchive};

use super::hashes;
use super::hashing::{algorithm_named, algorithm_with_digits};

const PACKAGE: &str = "datapackage.json";
const MAX_PACKAGE_BYTES: u64 = 64 << 20;

#[derive(Deserialize)]
struct Package {
    resources: Option<Vec<Value>>,
}

/// Gives the checksums of a WACZ's archives, and what else is wrong with them. Any other file has neither.
/// A ZIP or an entry that is itself damaged is left to the reader of archives, which reports it.
pub fn check_package(source: &Arc<dyn ReadAt>) -> io::Result<(Vec<Checksum>, Vec<String>)> {
    check_at_depth(source, 0)
}

fn check_at_depth(source: &Arc<dyn ReadAt>, depth: u8) -> io::Result<(Vec<Checksum>, Vec<String>)> {
    let mut checksums = Vec::new();
    let mut faults = Vec::new();
    let reader = || BufReader::new(RangeReader::new(Arc::clone(source), 0..u64::MAX));
    let Some(mut zip) = is_zip(&**source)?.then(|| ZipArchive::new(reader()).ok()).flatten() else {
        return Ok((checksums, faults));
    };
    let Ok(package) = zip.by_name(PACKAGE) else { return Ok((checksums, faults)) };
    let resources = match serde_json::from_reader(BufReader::new(package.take(MAX_PACKAGE_BYTES))) {
        Ok(Package { resources: Some(resources) }) => resources,
        Ok(Package { resources: None }) => return Ok((checksums, faults)),
        Err(error) => return Ok((checksums, vec![format!("its {PACKAGE} cannot be read: {error}")])),
    };
    let entries = (0..zip.len()).filter_map(|index| {
        Some(String::from_utf8_lossy(zip.by_index_raw(index).ok()?.name_raw()).into_owned())
    });
    let mut unlisted: BTreeSet<String> =
        entries.filter(|path| is_archive_entry(path) && !path.ends_with('/')).collect();
    for resource in &resources {
        let [path, name] = ["path", "name"]
            .map(|member| resource[member].as_str().map(|path| path.trim_start_matches("./")));
        // In a WACZ of WACZs the path may be the URL that the entry was fetched from.
        let path = path.filter(|path| !path.contains("://")).or(name);
        let Some(path) = path.filter(|path| is_archive_entry(path)) else { continue };
        unlisted.remove(path);
        let Some(index) = zip.index_for_name(path) else {
            faults.push(format!("{path} is listed in its {PACKAGE}, but is missing"));
            continue;
        };
        // WACZ 1.0 keeps `bytes` and `hash` under `stats`.
        let stated =
            |name: &str| if resource[name].is_null() { &resource["stats"][name] } else { &resource[name] };
        let (size, stored_at) = zip.by_index_raw(index).map(|entry| {
            (entry.size(), entry.data_start().filter(|_| entry.compression() == CompressionMethod::STORE))
        })?;
        if let Some(start) = stored_at.filter(|_| depth < MAX_ZIP_DEPTH) {
            let (inner, inner_faults) =
                check_at_depth(&Slice::of(source, start..start.saturating_add(size)), depth + 1)?;
            let below = |checksum: Checksum| Checksum {
                entry: checksum.entry.map(|entry| format!("{path}/{entry}")),
                ..checksum
            };
            checksums.extend(inner.into_iter().map(below));
            faults.extend(inner_faults.into_iter().map(|fault| format!("in {path}, {fault}")));
        }
        if let Some(listed) = stated("bytes").as_u64().filter(|&listed| listed != size) {
            faults.push(format!("{path} has {size} bytes, but its {PACKAGE} gives {listed}"));
        }
        let Some(hash) = stated("hash").as_str().filter(|hash| !hash.is_empty()) else { continue };
        let Some((algorithm, listed)) = parse_hash(hash) else {
            faults.push(format!("{path} was not checked: its hash in {PACKAGE} is not MD5, SHA-1 or SHA-2"));
            continue;
        };
        // An uncompressed entry is read raw, so that its hash is still computed if its CRC is wrong.
        let entry = if stored_at.is_some() { zip.by_index_raw(index) } else { zip.by_index(index) };
        match entry.map_err(io::Error::from).and_then(|mut entry| hashes(&mut entry, [algorithm].into_iter()))
        {
            Ok(found) => checksums.extend(found.into_values().map(|found| Checksum {
                algorithm: algorithm.to_owned(),
                listed: listed.clone(),
                found,
                list: format!("its {PACKAGE}"),
                entry: Some(path.to_owned()),
            })),
            Err(error) if error.raw_os_error().is_some() => return Err(error),
            Err(_) => {}
        }
    }
    faults.extend(unlisted.into_iter().map(|path| format!("{path} is not listed in its {PACKAGE}")));
    Ok((checksums, faults))
}

/// Reads `sha256:hex`, or bare hex.
fn parse_hash(text: &str) -> Option<(&'static str, String)> {
    let (algorithm, hash) = match text.split_once(':') {
        Some((label, hash)) => (algorithm_named(label)?, hash),
        None => (algorithm_with_digits(text.len())?, text),
    };
    Some((algorithm, hash.to_ascii_lowercase()))
}
