//! A ZipNum's `.loc` file, which says where each shard is.

use std::path::Path;

use crate::Input;

/// The lines of the `.loc` file. There are none if it is missing or cannot be read.
pub(super) fn locations_beside(summary: &Input) -> Vec<String> {
    let read = |extension: &str| {
        let name = Path::new(&summary.name).with_extension(extension);
        let file = summary.beside(name.to_str()?)?.text(encoding_rs::UTF_8).ok()?;
        Some(file.lines().flatten().map(|line| line.text.to_owned()).collect())
    };
    ["loc", "LOC"].into_iter().find_map(read).unwrap_or_default()
}

/// The names that a shard may have: those that the `.loc` file lists for it, and then its own.
pub(super) fn names_of(shard: &str, locations: &[String]) -> Vec<String> {
    let listed = locations.iter().filter_map(|line| line.strip_prefix(shard)?.strip_prefix('\t'));
    let names = listed.flat_map(|paths| paths.split('\t')).map(|path| path.trim().to_owned());
    names.chain([shard.to_owned(), format!("{shard}.gz")]).collect()
}
