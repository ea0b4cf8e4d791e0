//! The lasting address of a file that a store leaves where it is.

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use warcstore_common::is_remote;
use warcstore_format::{Error, Result};

use crate::Input;
use crate::credentials::has_credentials;
use crate::path::{InputPath, shown};

/// An absolute path, or a URL without credentials. It displays without its query string.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address(PathBuf);

impl Address {
    /// The address of a file or folder, which need not exist. Links stay, since they are often the stabler name.
    pub fn of(argument: &Path) -> Result<Address> {
        let whole = InputPath::of(argument)?.argument();
        if !is_remote(&whole) {
            return Ok(Address(without_parents(&whole)));
        } else if has_credentials(&whole.to_string_lossy()) {
            let reason =
                "has a password, token or signature in it, which a store would have to keep in plain text";
            let advice = "use an s3:// location, a URL without one, or an ingest that copies the file";
            return Err(Error::InvalidArgument(format!("the URL of {} {reason}; {advice}", shown(argument))));
        }
        Ok(Address(whole))
    }

    /// Rebuilds an address from [`Address::as_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Address {
        Address(OsStr::from_bytes(bytes).into())
    }

    /// The form in which it is stored.
    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_os_str().as_bytes()
    }

    /// The file there.
    pub fn input(&self) -> Result<Input> {
        Input::named(&self.0)
    }

    /// Its path, unless it is on a server.
    pub fn local(&self) -> Option<&Path> {
        Some(&*self.0).filter(|path| !is_remote(path))
    }

    /// Whether this is the file at a canonical path, or lies below it.
    pub fn is_within(&self, target: &Path) -> bool {
        self.local().and_then(|path| path.canonicalize().ok()).is_some_and(|path| path.starts_with(target))
    }

    /// Where this file is once `old`, which is the file or a folder above it, has become `new`.
    pub fn moved(&self, old: &Address, new: &Address) -> Option<Address> {
        if self == old {
            return Some(new.clone());
        }
        let below: PathBuf = match (self.local(), old.local()) {
            (Some(own), Some(old)) => own.strip_prefix(old).ok()?.to_owned(),
            (None, None) => {
                self.to_string().strip_prefix(old.to_string().trim_end_matches('/'))?.strip_prefix('/')?;
                let own = InputPath::of(&self.0).ok()?;
                let old = InputPath::of(&old.0).ok()?;
                own.segments().get(old.segments().len()..)?.iter().collect()
            }
            _ => return None,
        };
        Some(Address(match new.local() {
            Some(folder) => folder.join(below),
            None => {
                let mut url =
                    InputPath::of(&new.0).ok()?.join(0, below.to_str()?).argument().into_os_string();
                // The query string may be all that tells two files apart.
                let query =
                    self.0.to_str().filter(|own| own.starts_with("http")).and_then(|own| own.split_once('?'));
                if let Some((_, query)) =
                    query.filter(|_| url.as_bytes().starts_with(b"http") && !url.as_bytes().contains(&b'?'))
                {
                    url.push(format!("?{query}"));
                }
                url.into()
            }
        }))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&shown(&self.0))
    }
}

/// Resolves each `..` as the system does, following links, so that the folder it leads out of may go.
fn without_parents(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            resolved = resolved.canonicalize().unwrap_or(resolved);
            resolved.pop();
        } else {
            resolved.push(part);
        }
    }
    resolved
}

impl Input {
    /// Where the file can be found again. Standard input and pipes have no address.
    pub fn address(&self) -> Result<Option<Address>> {
        let argument = self.argument();
        let is_descriptor =
            ["/dev/stdin", "/dev/fd", "/proc"].iter().any(|folder| argument.starts_with(folder));
        let is_stream =
            self.location.is_none() || is_descriptor || !(is_remote(&argument) || argument.is_file());
        (!is_stream).then(|| Address::of(&argument)).transpose()
    }
}

#[cfg(test)]
#[cfg(feature = "remote")]
mod tests {
    use super::*;

    fn address(text: &str) -> Address {
        Address::of(Path::new(text)).unwrap()
    }

    #[test]
    fn a_move_goes_by_whole_names() {
        for (file, old, new, expected) in [
            ("/a/b/c.warc", "/a/b/", "/x", Some("/x/c.warc")),
            ("/a/bb/c.warc", "/a/b", "/x", None),
            ("/a/b/c.warc", "/a/b/c.warc", "/x/d.warc", Some("/x/d.warc")),
            ("/a/b c/d%.warc", "/a", "http://h/p/", Some("http://h/p/b%20c/d%25.warc")),
            ("http://h/p/b%20c/d.warc", "http://h/p", "/x", Some("/x/b c/d.warc")),
            ("http://h/p/get?id=3", "http://h/", "https://g", Some("https://g/p/get?id=3")),
            ("http://host/p/d.warc", "http://h", "/x", None),
            ("s3://one/p/d.warc", "s3://one/p", "s3://two/", Some("s3://two/d.warc")),
        ] {
            assert_eq!(address(file).moved(&address(old), &address(new)), expected.map(address), "{file}");
        }
    }

    #[test]
    fn an_address_holds_no_credentials() {
        for url in ["http://u:word@h/a", "https://h/a?X-Amz-Signature=word", "webhdfs://h/a?delegation=word"]
        {
            assert!(!Address::of(Path::new(url)).unwrap_err().to_string().contains("=word"));
        }
        assert_eq!(address("webhdfs://h/a?user.name=x").as_bytes(), b"webhdfs://h/a?user.name=x");
    }
}
