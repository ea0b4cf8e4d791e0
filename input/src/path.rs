//! Where an input is: on this machine, or with the feature `remote`, on a server.

use std::path::{Component, Path, PathBuf};

use warcstore_common::is_remote;
use warcstore_format::Result;
use warcstore_format::text::{has_extension, without_gz};

#[cfg(feature = "remote")]
use crate::remote::RemoteUrl;

#[derive(Clone)]
pub(crate) enum InputPath {
    Local(PathBuf),
    #[cfg(feature = "remote")]
    Remote(RemoteUrl),
}

/// An argument without any credentials, for messages.
pub fn shown(argument: &Path) -> String {
    InputPath::of(argument).map(|location| location.shown()).unwrap_or_default()
}

/// Whether a name from an index or a list stays below the folder that it is joined to.
pub(crate) fn stays_inside(name: &str) -> bool {
    !name.is_empty()
        && Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

#[cfg(not(feature = "remote"))]
pub(crate) fn lacks_remote() -> warcstore_format::Error {
    warcstore_format::Error::InvalidArgument(
        "this build reaches no server: it lacks the feature `remote`".to_owned(),
    )
}

impl InputPath {
    pub fn of(argument: &Path) -> Result<InputPath> {
        if !is_remote(argument) {
            return Ok(InputPath::Local(argument.to_owned()));
        }
        #[cfg(feature = "remote")]
        return RemoteUrl::parse(&argument.to_string_lossy()).map(InputPath::Remote);
        #[cfg(not(feature = "remote"))]
        Err(lacks_remote())
    }

    /// The path or URL without any credentials, for messages.
    pub fn shown(&self) -> String {
        match self {
            InputPath::Local(path) => path.display().to_string(),
            #[cfg(feature = "remote")]
            InputPath::Remote(location) => location.to_string(),
        }
    }

    /// The absolute path, or the URL with its credentials, for another process to read.
    pub fn argument(&self) -> PathBuf {
        match self {
            InputPath::Local(path) => std::path::absolute(path).unwrap_or_else(|_| path.clone()),
            #[cfg(feature = "remote")]
            InputPath::Remote(location) => location.with_secrets().into(),
        }
    }

    /// The names of the folders above it, and its own.
    pub fn segments(&self) -> Vec<String> {
        match self {
            InputPath::Local(_) => {
                self.argument().iter().map(|name| name.to_string_lossy().into_owned()).collect()
            }
            #[cfg(feature = "remote")]
            InputPath::Remote(location) => location.segments(),
        }
    }

    pub fn is_list(&self) -> bool {
        has_extension(without_gz(&self.name()), ".paths")
    }

    pub fn name(&self) -> String {
        self.segments().pop().unwrap_or_default()
    }

    /// Goes `up` levels above this path, and then appends `path`.
    pub fn join(&self, up: usize, path: &str) -> InputPath {
        match self {
            InputPath::Local(own) if up == 0 => InputPath::Local(own.join(path)),
            InputPath::Local(_) => {
                InputPath::Local(self.argument().ancestors().nth(up).unwrap_or(Path::new("/")).join(path))
            }
            #[cfg(feature = "remote")]
            InputPath::Remote(location) => InputPath::Remote(location.join(up, path)),
        }
    }

    /// A server that fails to answer counts as having the file, so that reading it reports what is wrong.
    pub fn may_be_file(&self) -> bool {
        match self {
            InputPath::Local(path) => path.is_file(),
            #[cfg(feature = "remote")]
            InputPath::Remote(location) => {
                !matches!(location.status(), Err(warcstore_format::Error::NotFound(_)))
            }
        }
    }
}
