//! Checks for whether a path is a URL, a local path or a store.

use std::path::Path;

use crate::error::{Error, Result};

/// Whether a path starts with a scheme and `://`.
pub fn is_remote(path: &Path) -> bool {
    let scheme = path.to_str().and_then(|text| text.split_once("://")).map(|(scheme, _)| scheme);
    let is_in_scheme = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'+';
    scheme.is_some_and(|scheme| !scheme.is_empty() && scheme.bytes().all(is_in_scheme))
}

/// Refuses `-` and URLs. The message names `what` and leaves the URL out, because a URL may hold credentials.
pub fn check_local(path: &Path, what: &str) -> Result<()> {
    if is_remote(path) {
        Err(Error::InvalidArgument(format!("{what} must be a local path, not a URL")))
    } else if path == Path::new("-") {
        let message =
            format!("{what} of this kind cannot be a stream: give a path, or ./- for that very name");
        Err(Error::InvalidArgument(message))
    } else {
        Ok(())
    }
}

/// Whether `path` is a store of any version. One that has lost its marker file counts, so that it is not skipped.
pub fn is_store(path: &Path) -> bool {
    path.join("WARCSTORE").is_file() || (path.join("COMMITTED").is_file() && path.join("db").is_dir())
}
