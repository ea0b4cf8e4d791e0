//! Remembering that a version of an index has passed its check, which takes a pass over all of it.

use std::path::PathBuf;
use std::{env, fs};

use warcstore_format::digest::sha1_hex;
use warcstore_input::IndexFile;

/// Where the verdict on one version of an index is kept. An index whose version is unknown is checked each time.
pub(super) struct Verdict(Option<PathBuf>);

impl Verdict {
    pub fn on(file: &IndexFile) -> Verdict {
        Verdict(verdict_path(file))
    }

    /// What was noted when it passed, if it has.
    pub fn recall(&self) -> Option<String> {
        let note = fs::read_to_string(self.0.as_ref()?).ok()?;
        note.strip_suffix('\n').map(str::to_owned)
    }

    /// A failure to save it is harmless: the file is just checked again next time.
    pub fn remember(&self, note: &str) {
        if let Some(path) = &self.0 {
            let _ = fs::create_dir_all(path.with_file_name(""))
                .and_then(|()| fs::write(path, format!("{note}\n")));
        }
    }
}

/// The cache file that records that this version of an index passed the check. Its name depends on our release too,
/// because a later release may make different SURT keys.
fn verdict_path(file: &IndexFile) -> Option<PathBuf> {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))?;
    let identity = format!("{} {:?}", env!("CARGO_PKG_VERSION"), file.versions.as_ref()?);
    Some(cache.join("warcstore/sorted-indexes").join(sha1_hex(identity.as_bytes())))
}
