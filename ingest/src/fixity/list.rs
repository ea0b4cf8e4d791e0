//! Reading a list of checksums, as `md5sum`, `sha256sum`, OpenSSL, a spreadsheet or a BagIt tool writes it.

use std::sync::LazyLock;

use encoding_rs::Encoding;
use regex::Regex;
use warcstore_format::lines::cells_of;
use warcstore_format::scan::is_archive_name;
use warcstore_format::{Error, Result};
use warcstore_input::{Input, path_in};

use super::hashing::{algorithm_named, algorithm_with_digits};

/// The forms of a line: `SHA256 (name) = hash`, then `hash  name` or a hash alone, then `name hash`.
static FORMS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let forms = [
        r"^(?<label>[[:alnum:]/-]+) ?\((?<name>.*)\) ?= ?(?<hash>[[:xdigit:]]{16,})(?:\s+#.*)?$",
        r"^(?<hash>[[:xdigit:]]{16,})(?:[ \t]+\*?(?<name>.*))?$",
        r"^(?<name>.+?)[ :]+(?<hash>[[:xdigit:]]{32,})(?:\s+#.*)?$",
    ];
    forms.into_iter().flat_map(Regex::new).collect()
});

/// One file's checksum.
pub(super) struct Line {
    /// The file's path, with `/` between its parts.
    pub path: String,
    pub algorithm: &'static str,
    /// In lower-case hex.
    pub hash: String,
}

pub(super) fn read(list: &Input, encoding: &'static Encoding) -> Result<Vec<Line>> {
    let file = list.text(encoding).map_err(|error| match error {
        Error::Damaged(_) => error,
        Error::Io { source, .. } => Error::Damaged(list.unreadable(&source)),
        other => Error::Damaged(list.unreadable(&other.into())),
    })?;
    // A hash with no name is for the file that the list is named after: `a.warc.gz.md5` is for `a.warc.gz`.
    let own_file = list.name.rsplit_once('.').map_or("", |(stem, _)| stem);
    let mut lines = Vec::new();
    for line in file.lines() {
        let line = line?;
        let row = of_spreadsheet(line.text);
        let parsed = parse(row.as_deref().unwrap_or(line.text), own_file);
        lines.extend(parsed.map_err(|reason| file.fault_in(line.number, reason))?);
    }
    Ok(lines)
}

/// Turns a CSV or TSV row into `hash  name`, from its first hash and the cell most like an archive's name.
fn of_spreadsheet(line: &str) -> Option<String> {
    let is_hash = |cell: &String| cell.len() >= 32 && cell.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_used = |&separator: &u8| line.contains(char::from(separator));
    [b',', b';', b'\t', b'|'].into_iter().filter(is_used).find_map(|separator| {
        let (hashes, others): (Vec<_>, Vec<_>) = cells_of(line, separator).into_iter().partition(is_hash);
        let archive = others.iter().find(|cell| is_archive_name(path_in(cell)));
        let name = archive.or(others.iter().find(|cell| cell.contains(char::is_alphabetic)))?;
        Some(format!("{}  {name}", hashes.first()?))
    })
}

/// Returns `None` for a line with no checksum, such as a title.
fn parse(line: &str, own_file: &str) -> Result<Option<Line>, String> {
    let escaped = line.strip_prefix('\\');
    let found = FORMS.iter().find_map(|form| form.captures(escaped.unwrap_or(line)));
    let Some(found) = found.filter(|_| !line.starts_with(';')) else { return Ok(None) };
    let hash = found["hash"].to_ascii_lowercase();
    let algorithm = algorithm_with_digits(hash.len())
        .ok_or_else(|| format!("no MD5, SHA-1 or SHA-2 checksum has {} digits", hash.len()))?;
    let label = found.name("label").map(|label| label.as_str());
    if let Some(label) = label.filter(|label| algorithm_named(label) != Some(algorithm)) {
        return Err(format!("only MD5, SHA-1 and SHA-2 can be checked, and this is {label}"));
    }
    let name = found.name("name").map(|name| path_in(name.as_str())).filter(|name| !name.is_empty());
    let name = name.unwrap_or(own_file);
    let path = match escaped {
        Some(_) => {
            let parts: Vec<_> =
                name.split(r"\\").map(|part| part.replace(r"\n", "\n").replace(r"\r", "\r")).collect();
            parts.join(r"\")
        }
        // GNU's tools escape a backslash in a name, so a bare one is Windows' separator.
        None => name.replace('\\', "/"),
    };
    Ok(Some(Line { path, algorithm, hash }))
}
