//! The failures of every layer, in one type so that they reach the user unchanged.

use std::path::PathBuf;
use std::{fmt, io};

use crate::problem::Problem;

/// The result of an operation that can fail with an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed. Each displays as one sentence for the user.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A time, field, filter or other argument is not valid.
    #[error("{0}")]
    InvalidArgument(String),

    /// No file matches a path or pattern.
    #[error("{} does not exist", .0.display())]
    NotFound(PathBuf),

    /// A path exists, but is not what the operation needs.
    #[error("{} is not {expected}", .path.display())]
    #[non_exhaustive]
    WrongKind {
        /// The path.
        path: PathBuf,
        /// What it should be.
        expected: &'static str,
    },

    /// Another process is writing to the store.
    #[error("the store {} is being written by another process; try again when that has finished", .0.display())]
    Locked(PathBuf),

    /// Removed bytes cannot be erased yet, because a reader that opened the store before the removal needs them.
    #[error(
        "nothing was erased from {}: a program that opened it before the last removal is still reading it; try again when that has ended",
        .0.display()
    )]
    OlderReader(PathBuf),

    /// The store was written by a later version.
    #[error("the store {} has format {found}, which needs a newer warcstore", .path.display())]
    #[non_exhaustive]
    NewerFormat {
        /// The store.
        path: PathBuf,
        /// Its format version.
        found: u32,
    },

    /// An output exists already.
    #[error("{} exists already; choose another name, or overwrite it with --force", .0.display())]
    AlreadyExists(PathBuf),

    /// A record or an index line cannot be read.
    #[error("{0}")]
    Damaged(Problem),

    /// An access rule blocks the content of a capture.
    #[error("an access rule blocks this capture of {0}")]
    Blocked(String),

    /// The store's files cannot be read or written, or contradict each other.
    #[error("the store {} failed: {message}", .path.display())]
    #[non_exhaustive]
    Storage {
        /// The store.
        path: PathBuf,
        /// What went wrong.
        message: String,
    },

    /// Reading or writing a file failed.
    #[error("{subject}: {source}")]
    #[non_exhaustive]
    Io {
        /// The file or stream.
        subject: String,
        /// The system's error.
        source: io::Error,
    },

    /// A remote file could not be fetched.
    #[error("{location}: {reason}")]
    #[non_exhaustive]
    Remote {
        /// The file, without any credentials.
        location: String,
        /// What went wrong.
        reason: String,
    },
    /// A callback that the caller supplied returned an error.
    #[error("{0}")]
    Custom(Box<dyn std::error::Error + Send + Sync>),
    /// The caller asked for the work to stop.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// An [`Error::Io`] about `subject`. If `source` only wraps an [`Error`], that error is returned unchanged.
    pub fn io(subject: impl fmt::Display, source: io::Error) -> Error {
        source.downcast().unwrap_or_else(|source| Error::Io { subject: subject.to_string(), source })
    }

    /// An [`Error::Io`] about a temporary file.
    pub fn temporary(source: io::Error) -> Error {
        Error::io("a temporary file", source)
    }

    /// An [`Error::Remote`].
    pub fn remote(location: impl fmt::Display, reason: impl Into<String>) -> Error {
        Error::Remote { location: location.to_string(), reason: reason.into() }
    }

    /// An [`Error::WrongKind`].
    pub fn wrong_kind(path: impl Into<PathBuf>, expected: &'static str) -> Error {
        Error::WrongKind { path: path.into(), expected }
    }

    /// An [`Error::NewerFormat`].
    pub fn newer_format(path: impl Into<PathBuf>, found: u32) -> Error {
        Error::NewerFormat { path: path.into(), found }
    }

    /// An [`Error::Storage`].
    pub fn storage(path: impl Into<PathBuf>, message: impl fmt::Display) -> Error {
        Error::Storage { path: path.into(), message: message.to_string() }
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> io::Error {
        io::Error::other(error)
    }
}

/// The error for a failure to write results.
pub fn output_failed(error: io::Error) -> Error {
    Error::io("the output", error)
}

/// Looks `name` up in `choices`. The error lists the valid names, and `what` says what kind of thing they name.
pub fn choice_named<T: Copy>(what: &str, name: &str, choices: &[(&str, T)]) -> Result<T> {
    choices.iter().find(|(known, _)| *known == name).map(|(_, choice)| *choice).ok_or_else(|| {
        let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
        Error::InvalidArgument(format!("there is no {what} {name:?}: use {}", names.join(", ")))
    })
}
