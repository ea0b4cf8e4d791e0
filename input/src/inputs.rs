//! Turning the paths and patterns that a user gave into files to read.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::WalkDir;
use warcstore_common::is_store;
use warcstore_format::{Error, Problem, Result};

use crate::path::InputPath;
use crate::{Input, list};

#[cfg(feature = "remote")]
use crate::remote::{RemoteUrl, wasapi};

/// The files that some arguments name, in the order given, and each folder's in name order.
#[derive(Default)]
pub struct Inputs {
    /// The files.
    pub files: Vec<Arc<Input>>,
    /// The folders and links that could not be read.
    pub problems: Vec<Problem>,
}

impl Inputs {
    /// Finds files, folders, glob patterns, remote files and prefixes, lists of paths, and `-` for standard
    /// input. Fails if one names nothing.
    pub fn find(arguments: &[PathBuf]) -> Result<Inputs> {
        let mut inputs = Inputs::default();
        for argument in arguments {
            #[cfg(feature = "remote")]
            if let Some(address) = argument.to_str().and_then(|text| text.strip_prefix(wasapi::PREFIX)) {
                for wasapi::ListedFile { location, name, size, checksums } in wasapi::list(address)? {
                    let input = Input::new(InputPath::Remote(location), true);
                    inputs.files.push(Arc::new(Input { name, size, checksums, ..input }));
                }
                continue;
            }
            match InputPath::of(argument)? {
                location if argument == Path::new("-") => {
                    let origin = "standard input".to_owned();
                    let name = "stdin".to_owned();
                    let input =
                        Input { origin, name, size: 0, location: None, ..Input::new(location, false) };
                    inputs.files.push(Arc::new(input));
                }
                location if location.is_list() && location.may_be_file() => {
                    let listed = list::read(&location)?.into_iter();
                    inputs.files.extend(listed.map(|location| Arc::new(Input::new(location, false))));
                }
                #[cfg(feature = "remote")]
                InputPath::Remote(location) => inputs.add_remote(location)?,
                _ if argument.try_exists().map_err(|error| Error::io(argument.display(), error))? => {
                    inputs.add(argument, false)?
                }
                _ => inputs.add_matches(argument)?,
            }
        }
        Ok(inputs)
    }

    /// Fails if an argument names nothing, but does not list a folder or ask a server.
    pub fn check(argument: &Path) -> Result<()> {
        match InputPath::of(argument)? {
            InputPath::Local(path) if !path.exists() => Inputs::default().add_matches(argument),
            _ => Ok(()),
        }
    }

    #[cfg(feature = "remote")]
    fn add_remote(&mut self, location: RemoteUrl) -> Result<()> {
        let (files, is_found) = match location.status() {
            Ok(status) => (vec![(location, status.size.unwrap_or(0))], false),
            Err(missing @ Error::NotFound(_)) => {
                (Some(location.list()?).filter(|files| !files.is_empty()).ok_or(missing)?, true)
            }
            Err(error) => return Err(error),
        };
        let has = |file: &RemoteUrl, name: &str| {
            file.to_string().strip_suffix(name).is_some_and(|folder| folder.ends_with('/'))
        };
        for (file, _) in files.iter().filter(|(file, _)| is_found && has(file, crate::output::UNFINISHED)) {
            let reason = "the output in this folder was never finished, so files may be missing";
            self.problems.push(Problem::new(file.to_string(), None, reason));
        }
        for (file, size) in files {
            self.files.push(Arc::new(Input { size, ..Input::new(InputPath::Remote(file), is_found) }));
        }
        Ok(())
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
            self.files.push(Arc::new(Input::new(InputPath::Local(path.to_owned()), is_found)));
            return Ok(());
        }
        if is_store(path) && !is_found {
            return Err(Error::wrong_kind(path, "an archive, but a store; restore its files to ingest them"));
        }
        // Skip stores, since one may lie in the folder that it is made from, and the "._" files that macOS adds.
        let is_wanted = |entry: &walkdir::DirEntry| {
            let is_store = entry.file_type().is_dir() && is_store(entry.path());
            !is_store && !entry.file_name().as_encoded_bytes().starts_with(b"._")
        };
        let walk = WalkDir::new(path).follow_links(true).sort_by_file_name();
        for entry in walk.into_iter().filter_entry(is_wanted) {
            match entry {
                Ok(entry) if entry.file_type().is_file() => {
                    self.files.push(Arc::new(Input::new(InputPath::Local(entry.into_path()), true)))
                }
                Ok(_) => {}
                Err(error) if error.loop_ancestor().is_some() => {}
                Err(error) => self.add_unreadable(error.path().unwrap_or(path), &error),
            }
        }
        Ok(())
    }

    fn add_unreadable(&mut self, path: &Path, error: &dyn std::fmt::Display) {
        let reason = format!("cannot be read: {error}");
        self.problems.push(Problem::new(path.display().to_string(), None, reason));
    }

    /// The size of all the files together.
    pub fn total_bytes(&self) -> u64 {
        self.files.iter().map(|file| file.size).sum()
    }
}
