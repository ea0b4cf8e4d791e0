//! One file to read, wherever it is.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs::Encoding;
use parking_lot::Mutex;
use warcstore_format::lines::{MAX_LIST_BYTES, TextFile};
use warcstore_format::scan::Archive;
use warcstore_format::text::without_gz;
use warcstore_format::{Error, LocalFile, Problem, RangeReader, ReadAt, Result};
use xxhash_rust::xxh3::xxh3_128;

use crate::open_files::{PooledFile, serial_number};
use crate::path::{InputPath, stays_inside};

#[cfg(feature = "remote")]
use crate::remote::{Reading, RemoteFile, RemoteUrl};

/// One file to read.
pub struct Input {
    /// A number that no other input has. `origin` is not enough: two URLs that differ only in their query share one.
    pub number: u64,
    /// Where it is, for messages.
    pub origin: String,
    /// Its name, without folders.
    pub name: String,
    /// Its size when it was found, or 0 if that is unknown.
    pub size: u64,
    /// Whether it was found in a folder or by a pattern, rather than named by the user.
    pub is_found: bool,
    /// The name of each algorithm and the hash in hex, if the listing that named the file gave any.
    pub checksums: Vec<(String, String)>,
    /// Absent for standard input.
    pub(crate) location: Option<InputPath>,
    /// A pipe can be read only once, so its bytes are kept in a temporary file.
    pub(crate) spooled: Mutex<Option<Arc<dyn ReadAt>>>,
}

/// One state of a file. It changes whenever the file does, so a file with a known version need not be read again.
#[derive(Clone, Copy, Debug)]
pub struct Version {
    /// The file's size.
    pub size: u64,
    /// A hash of the file's identity, and of its ETag or the times of its last changes.
    pub hash: u128,
}

/// An input that is ready to be read.
pub struct Opened {
    /// Its bytes.
    pub source: Arc<dyn ReadAt>,
    /// What identifies this version of it, if anything does.
    pub version: Option<Version>,
}

impl Input {
    pub(crate) fn new(location: InputPath, is_found: bool) -> Input {
        let size = match &location {
            InputPath::Local(path) => path.metadata().map_or(0, |metadata| metadata.len()),
            #[cfg(feature = "remote")]
            InputPath::Remote(_) => 0,
        };
        Input {
            number: serial_number(),
            origin: location.shown(),
            name: location.name(),
            size,
            is_found,
            checksums: Vec::new(),
            location: Some(location),
            spooled: Mutex::default(),
        }
    }

    /// The file that a user named, on this machine or on a server.
    pub fn named(argument: &Path) -> Result<Input> {
        InputPath::of(argument).map(|location| Input::new(location, false))
    }

    /// A file on this machine.
    pub fn local(path: &Path) -> Input {
        Input::new(InputPath::Local(path.to_owned()), false)
    }

    /// Bytes that are in no file of their own.
    pub fn of_bytes(origin: String, name: String, bytes: Arc<dyn ReadAt>) -> Input {
        let size = bytes.size();
        let spooled = Mutex::new(Some(bytes));
        Input {
            number: serial_number(),
            origin,
            name,
            size,
            is_found: false,
            checksums: Vec::new(),
            location: None,
            spooled,
        }
    }

    /// Finds the file that an index calls `name`: `root` itself if its path ends in `name`, or else a file below
    /// `root`. A name that would lead out of `root` finds nothing.
    pub fn under(root: &Path, name: &str) -> Option<Input> {
        let root = InputPath::of(root).ok().filter(|root| stays_inside(name) && !root.is_list())?;
        let parts: Vec<String> = name.split('/').map(str::to_owned).collect();
        let itself = root.segments().ends_with(&parts).then(|| root.clone());
        let location = itself.into_iter().chain([root.join(0, name)]).find(InputPath::may_be_file)?;
        Some(Input::new(location, true))
    }

    /// The argument that names this file from another process, with any credentials.
    pub fn argument(&self) -> PathBuf {
        self.location.as_ref().map_or_else(|| "-".into(), InputPath::argument)
    }

    /// The names of the folders above it, and its own.
    pub fn segments(&self) -> Vec<String> {
        self.location.as_ref().map_or_else(|| vec![self.name.clone()], InputPath::segments)
    }

    /// Opens the file to read single records. From a server, only the bytes that are read are fetched.
    pub fn open_for_ranges(&self) -> io::Result<Opened> {
        #[cfg(feature = "remote")]
        if let Some(InputPath::Remote(location)) = &self.location {
            return open_remote(location, Reading::Ranges);
        }
        self.open()
    }

    /// Opens the file to read it from start to end. Bytes that are appended after this call are not seen.
    pub fn open(&self) -> io::Result<Opened> {
        let mut spooled = self.spooled.lock();
        let mut stream: Box<dyn Read> = match (&*spooled, &self.location) {
            (Some(source), _) => return Ok(Opened { source: Arc::clone(source), version: None }),
            (None, None) => Box::new(io::stdin()),
            #[cfg(feature = "remote")]
            (None, Some(InputPath::Remote(location))) => return open_remote(location, Reading::Through),
            (None, Some(InputPath::Local(path))) => {
                let file = File::open(path)?;
                let metadata = file.metadata()?;
                if metadata.is_file() {
                    let version = Some(version_of(&metadata));
                    return Ok(Opened { source: Arc::new(PooledFile::new(path, file, metadata)?), version });
                }
                Box::new(file)
            }
        };
        let mut copy = tempfile::tempfile()?;
        io::copy(&mut stream, &mut copy)?;
        Ok(Opened { source: Arc::clone(spooled.insert(Arc::new(LocalFile::new(copy)?))), version: None })
    }

    /// Reads it as a list, such as of paths or checksums.
    pub fn text(&self, encoding: &'static Encoding) -> Result<TextFile> {
        let source = self.open().map_err(|error| Error::io(&self.origin, error))?.source;
        TextFile::read(
            &self.origin,
            Box::new(RangeReader::new(source, 0..u64::MAX)),
            encoding,
            MAX_LIST_BYTES,
        )
    }

    /// The file with this name in the same folder.
    pub fn beside(&self, name: &str) -> Option<Input> {
        Some(Input::new(self.location.as_ref()?.join(1, name), true))
    }

    /// Opens the bytes as an archive. A file that is not an archive gives `None` if it was only found in a folder
    /// or by a pattern, and a problem if the user named it or it may have archives packed inside.
    pub fn recognise(&self, opened: &Opened) -> Result<Option<Archive>, Problem> {
        let is_empty_stream = opened.source.size() == 0 && self.location.is_none();
        let archive =
            Archive::open(Arc::clone(&opened.source), &self.name).map_err(|error| self.unreadable(&error))?;
        let extension = without_gz(&self.name).rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
        if archive.is_some() || is_empty_stream {
            Ok(archive)
        } else if ["tar", "tgz", "zip", "7z", "rar", "bz2", "xz"].contains(&&*extension) {
            Err(self.problem("not a WARC, ARC or WACZ file; if it holds some, unpack it first"))
        } else if self.is_found {
            Ok(None)
        } else if ["cdx", "cdxj", "idx"].contains(&&*extension) {
            Err(self.problem(
                "not a WARC, ARC or WACZ file; to load an index, say where its archives are with --archives",
            ))
        } else {
            Err(self.problem("not a WARC, ARC or WACZ file"))
        }
    }

    /// Whether its content is that of an archive. One that cannot be opened counts, so that reading it reports why.
    pub fn may_be_archive(&self) -> bool {
        let opened = self.open_for_ranges().or_else(|_| self.open());
        opened.map_or(true, |opened| matches!(self.recognise(&opened), Ok(Some(_))))
    }

    /// Whether it is on a server that can only send it whole.
    pub fn ignores_ranges(&self) -> bool {
        #[cfg(feature = "remote")]
        if let Some(InputPath::Remote(location)) = &self.location {
            return location.status().is_ok_and(|status| !status.serves_ranges);
        }
        false
    }

    /// Whether it is on a server.
    pub fn is_remote(&self) -> bool {
        self.location.as_ref().is_some_and(|location| !matches!(location, InputPath::Local(_)))
    }

    /// A problem with this input as a whole, rather than at an offset in it.
    pub fn problem(&self, reason: impl std::fmt::Display) -> Problem {
        Problem::new(&self.origin, None, reason)
    }

    /// The problem to report when reading this input has failed.
    pub fn unreadable(&self, error: &io::Error) -> Problem {
        let reason = match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(Error::Remote { reason, .. }) => reason.clone(),
            Some(Error::NotFound(_)) => "it does not exist".to_owned(),
            _ => error.to_string(),
        };
        self.problem(format!("cannot be read: {reason}"))
    }
}

#[cfg(feature = "remote")]
fn open_remote(location: &RemoteUrl, reading: Reading) -> io::Result<Opened> {
    let (source, status) = RemoteFile::open(location, reading)?;
    let identity = status.version.map(|version| format!("{location}?{} {version}", location.query()));
    let version = identity.map(|text| Version { size: source.size(), hash: xxh3_128(text.as_bytes()) });
    Ok(Opened { source, version })
}

fn version_of(metadata: &Metadata) -> Version {
    let times = [metadata.mtime(), metadata.mtime_nsec(), metadata.ctime(), metadata.ctime_nsec()]
        .map(i64::to_le_bytes);
    let identity = [metadata.dev(), metadata.ino()].map(u64::to_le_bytes);
    let hash = xxh3_128(&[times.as_flattened(), identity.as_flattened()].concat());
    Version { size: metadata.len(), hash }
}
