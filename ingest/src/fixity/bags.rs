//! Finding the manifests of the BagIt folders (RFC 8493) that a delivery holds or lies in.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use encoding_rs::Encoding;
use percent_encoding::percent_decode_str;
use warcstore_format::{Error, Result};
use warcstore_input::{Input, Inputs};

use super::hashing::algorithm_named;
use super::list::{self, Line};

const DECLARATION: &str = "bagit.txt";
pub(super) const PAYLOAD: &str = "data";

/// The manifests of each bag, by the path of the bag's folder.
pub(super) fn find(arguments: &[PathBuf], inputs: &Inputs) -> BTreeMap<Vec<String>, Vec<Arc<Input>>> {
    let folder_of =
        |input: &Input| input.segments().split_last().map(|(_, folder)| folder.to_vec()).unwrap_or_default();
    let around = files_of_bags_around(arguments);
    let files = || inputs.files.iter().chain(&around);
    let declarations = files().filter(|input| input.name.eq_ignore_ascii_case(DECLARATION));
    let mut bags: BTreeMap<_, Vec<Arc<Input>>> =
        declarations.map(|input| (folder_of(input), Vec::new())).collect();
    for manifest in files().filter(|input| algorithm_of(&input.name).is_some()) {
        if let Some(known) = bags.get_mut(&folder_of(manifest))
            && !known.iter().any(|other| other.name == manifest.name)
        {
            known.push(Arc::clone(manifest));
        }
    }
    bags
}

/// The algorithm in the name of a manifest, such as `manifest-sha256.txt`.
fn algorithm_of(name: &str) -> Option<String> {
    Some(name.to_ascii_lowercase().strip_prefix("manifest-")?.strip_suffix(".txt")?.to_owned())
}

/// The files at the top of each local bag whose payload an argument points into.
fn files_of_bags_around(arguments: &[PathBuf]) -> Vec<Arc<Input>> {
    let paths: Vec<PathBuf> = arguments.iter().flat_map(std::path::absolute).collect();
    let payloads = paths.iter().flat_map(|path| path.ancestors()).filter(|folder| folder.ends_with(PAYLOAD));
    let mut roots: Vec<_> = payloads.filter_map(|payload| payload.parent()).collect();
    roots.sort();
    roots.dedup();
    let bags = roots.into_iter().filter(|root| root.join(DECLARATION).is_file());
    let entries = bags.flat_map(fs::read_dir).flatten().flatten();
    entries.map(|entry| Arc::new(Input::local(&entry.path()))).collect()
}

/// What a bag's `bagit.txt` says of its manifests.
struct Declaration {
    encoding: &'static Encoding,
    /// Whether `%` in a path is written as `%25`, as it is from version 1.0.
    escapes_percent: bool,
}

impl Declaration {
    fn read(input: &Input) -> Result<Declaration> {
        let file = input.text(encoding_rs::UTF_8)?;
        let mut declaration = Declaration { encoding: encoding_rs::UTF_8, escapes_percent: true };
        for line in file.lines() {
            let line = line?;
            let (label, value) = line.text.split_once(':').unwrap_or_default();
            let value = value.trim();
            if label.trim().eq_ignore_ascii_case("BagIt-Version") {
                declaration.escapes_percent = !value.starts_with("0.");
            } else if label.trim().eq_ignore_ascii_case("Tag-File-Character-Encoding") {
                let unknown =
                    || file.fault_in(line.number, "its encoding is unknown, so the bag is not checked");
                declaration.encoding = Encoding::for_label(value.as_bytes()).ok_or_else(unknown)?;
            }
        }
        Ok(declaration)
    }

    /// The paths that a manifest's line may mean, the one that the standard prescribes first. Many tools escape less than
    /// their version asks for, or more.
    fn readings_of(&self, written: &str) -> [String; 4] {
        let line_ends = [("%0A", "\n"), ("%0a", "\n"), ("%0D", "\r"), ("%0d", "\r")];
        let as_before_1_0 =
            line_ends.iter().fold(written.to_owned(), |path, (escape, end)| path.replace(escape, end));
        let as_from_1_0 = as_before_1_0.replace("%25", "%");
        let as_url = percent_decode_str(written).decode_utf8_lossy().into_owned();
        if self.escapes_percent {
            [as_from_1_0, as_before_1_0, written.to_owned(), as_url]
        } else {
            [as_before_1_0, as_from_1_0, written.to_owned(), as_url]
        }
    }
}

/// Reads a list of checksums. If it is a bag's manifest, its paths are read as that bag declares, and `is_there` says
/// whether a path from the bag's folder leads to a file.
pub(super) fn read_list(list: &Input, is_there: impl Fn(&str) -> bool) -> Result<Vec<Line>> {
    let Some(algorithm) = algorithm_of(&list.name) else { return list::read(list, encoding_rs::UTF_8) };
    let declaration = match list.beside(DECLARATION).filter(|input| input.open().is_ok()) {
        Some(_) if algorithm_named(&algorithm).is_none() => {
            let reason =
                format!("its checksums were not checked: they are {algorithm}, and not MD5, SHA-1 or SHA-2");
            return Err(Error::Damaged(list.problem(reason)));
        }
        Some(input) => Declaration::read(&input)?,
        None => Declaration { encoding: encoding_rs::UTF_8, escapes_percent: true },
    };
    let mut lines = list::read(list, declaration.encoding)?;
    for line in lines.iter_mut().filter(|line| line.path.contains('%')) {
        let readings = declaration.readings_of(&line.path);
        line.path = readings.iter().find(|path| is_there(path)).unwrap_or(&readings[0]).clone();
    }
    Ok(lines)
}
