//! Turning the paths and patterns that a user gave into files to read.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use walkdir::WalkDir;
use warcstore_format::scan::Archive;
use warcstore_format::{Error, LocalFile, Problem, ReadAt, Result};
use warcstore_store::Stamp;
use xxhash_rust::xxh3::xxh3_128;

/// One file to read.
pub struct Input {
    /// Where it is, for messages.
    pub origin: String,
    /// Its name, without folders.
    pub name: String,
    /// Its size when it was found, or 0 if that is unknown.
    pub size: u64,
    /// It was found in a folder or by a pattern, rather than named.
    is_found: bool,
    /// Absent for standard input.
    path: Option<PathBuf>,
    /// A pipe can be read only once, so its bytes are kept in a temporary file.
    spooled: Mutex<Option<Arc<dyn ReadAt>>>,
}

/// An input that is ready to be read.
pub struct Opened {
    /// Its bytes.
    pub source: Arc<dyn ReadAt>,
    /// What identifies this version of it, if anything does.
    pub stamp: Option<Stamp>,
}

impl Input {
    fn new(path: PathBuf, is_found: bool) -> Input {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let size = path.metadata().map_or(0, |metadata| metadata.len());
        Input {
            origin: path.display().to_string(),
            name,
            size,
            is_found,
            path: Some(path),
            spooled: Mutex::default(),
        }
    }

    /// The file that an index calls `name`, if `root` is that file or has it. No name leads out of the root.
    pub fn under(root: &Path, name: &str) -> Option<Input> {
        let is_inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        let path = if root.is_file() && root.ends_with(name) { root.to_owned() } else { root.join(name) };
        (is_inside && !name.is_empty() && path.is_file()).then(|| Input::new(path, true))
    }

    /// Opens the file at its present size.
    pub fn open(&self) -> io::Result<Opened> {
        let mut spooled = self.spooled.lock().unwrap_or_else(PoisonError::into_inner);
        let mut stream: Box<dyn Read> = match (&*spooled, &self.path) {
            (Some(source), _) => return Ok(Opened { source: Arc::clone(source), stamp: None }),
            (None, None) => Box::new(io::stdin()),
            (None, Some(path)) => {
                let file = File::open(path)?;
                let metadata = file.metadata()?;
                if metadata.is_file() {
                    return Ok(Opened {
                        stamp: Some(stamp(&metadata)),
                        source: Arc::new(LocalFile::new(file)?),
                    });
                }
                Box::new(file)
            }
        };
        let mut copy = tempfile::tempfile()?;
        io::copy(&mut stream, &mut copy)?;
        Ok(Opened { source: Arc::clone(spooled.insert(Arc::new(LocalFile::new(copy)?))), stamp: None })
    }

    /// Recognises the opened file. One that is no archive gives nothing if it merely lay among the
    /// archives, and a problem if the user must have meant it.
    pub fn recognise(&self, opened: &Opened) -> Result<Option<Archive>, Problem> {
        let is_empty_stream = opened.source.size() == 0 && self.path.is_none();
        let archive =
            Archive::open(Arc::clone(&opened.source), &self.name).map_err(|error| self.unreadable(&error))?;
        let extension =
            self.name.trim_end_matches(".gz").rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
        if archive.is_some() || is_empty_stream {
            Ok(archive)
        } else if ["tar", "tgz", "zip", "7z", "rar", "bz2", "xz"].contains(&&*extension) {
            Err(Problem::new(
                &self.origin,
                None,
                "not a WARC, ARC or WACZ file; if it holds some, unpack it first",
            ))
        } else if self.is_found {
            Ok(None)
        } else {
            Err(Problem::new(&self.origin, None, "not a WARC, ARC or WACZ file"))
        }
    }

    /// The problem that reading this input failed.
    pub fn unreadable(&self, error: &io::Error) -> Problem {
        Problem::new(&self.origin, None, format!("cannot be read: {error}"))
    }
}

/// What changes whenever a file does.
pub fn stamp(metadata: &Metadata) -> Stamp {
    let times = [metadata.mtime(), metadata.mtime_nsec(), metadata.ctime(), metadata.ctime_nsec()]
        .map(i64::to_le_bytes);
    let identity = [metadata.dev(), metadata.ino()].map(u64::to_le_bytes);
    Stamp {
        size: metadata.len(),
        version: xxh3_128(&[times.as_flattened(), identity.as_flattened()].concat()),
    }
}

/// The files that some arguments name, in the order given, and each folder's in name order.
#[derive(Default)]
pub struct Inputs {
    /// The files.
    pub files: Vec<Arc<Input>>,
    /// The folders and links that could not be read.
    pub problems: Vec<Problem>,
}

impl Inputs {
    /// Finds files, folders, glob patterns, and `-` for standard input. Fails if one names nothing.
    pub fn find(arguments: &[PathBuf]) -> Result<Inputs> {
        let mut inputs = Inputs::default();
        for argument in arguments {
            if argument == Path::new("-") {
                let stdin = Input {
                    origin: "standard input".to_owned(),
                    path: None,
                    ..Input::new("stdin".into(), false)
                };
                inputs.files.push(Arc::new(Input { size: 0, ..stdin }));
            } else if argument.try_exists().map_err(|error| Error::io(argument.display(), error))? {
                inputs.add(argument, false)?;
            } else {
                inputs.add_matches(argument)?;
            }
        }
        Ok(inputs)
    }

    /// Fails if an argument names nothing, but does not list a folder.
    pub fn check(argument: &Path) -> Result<()> {
        if argument.exists() { Ok(()) } else { Inputs::default().add_matches(argument) }
    }

    fn add_matches(&mut self, pattern: &Path) -> Result<()> {
        let matches = pattern.to_str().and_then(|pattern| glob::glob(pattern).ok());
        let mut matches = matches.into_iter().flatten().peekable();
        matches.peek().ok_or_else(|| Error::NotFound(pattern.to_owned()))?;
        for found in matches {
            match found {
                Ok(path) => self.add(&path, true)?,
                Err(error) => self.add_unreadable(error.path(), error.error()),
            }
        }
        Ok(())
    }

    fn add(&mut self, path: &Path, is_found: bool) -> Result<()> {
        if !path.is_dir() {
            self.files.push(Arc::new(Input::new(path.to_owned(), is_found)));
            return Ok(());
        }
        if warcstore_store::is_store(path) && !is_found {
            return Err(Error::wrong_kind(path, "an archive, but a store; restore its files to ingest them"));
        }
        // A store may lie in the folder that it is made from. macOS leaves a "._" twin beside each file.
        let is_wanted = |entry: &walkdir::DirEntry| {
            let is_store = entry.file_type().is_dir() && warcstore_store::is_store(entry.path());
            !is_store && !entry.file_name().as_encoded_bytes().starts_with(b"._")
        };
        for entry in
            WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted)
        {
            match entry {
                Ok(entry) if entry.file_type().is_file() => {
                    self.files.push(Arc::new(Input::new(entry.into_path(), true)))
                }
                Ok(_) => {}
                Err(error) if error.loop_ancestor().is_some() => {}
                Err(error) => self.add_unreadable(error.path().unwrap_or(path), &error),
            }
        }
        Ok(())
    }

    fn add_unreadable(&mut self, path: &Path, error: &dyn std::fmt::Display) {
        self.problems.push(Problem::new(
            path.display().to_string(),
            None,
            format!("cannot be read: {error}"),
        ));
    }

    /// The size of all the files together.
    pub fn total_bytes(&self) -> u64 {
        self.files.iter().map(|file| file.size).sum()
    }
}
