//! Where an input is: on this machine, or with the feature `remote`, on a server.

use std::path::{Component, Path, PathBuf};

use warcstore_format::Result;
pub use warcstore_format::staged::is_remote;
#[cfg(feature = "remote")]
use warcstore_remote::Location;

#[derive(Clone)]
pub(crate) enum Place {
    Local(PathBuf),
    #[cfg(feature = "remote")]
    Remote(Location),
}

/// An argument without any credentials, for messages.
pub fn shown(argument: &Path) -> String {
    Place::of(argument).map(|place| place.shown()).unwrap_or_default()
}

/// Whether a name from an index or a list stays below the folder that it is joined to.
pub(crate) fn stays_inside(name: &str) -> bool {
    !name.is_empty()
        && Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

impl Place {
    pub fn of(argument: &Path) -> Result<Place> {
        if !is_remote(argument) {
            return Ok(Place::Local(argument.to_owned()));
        }
        #[cfg(feature = "remote")]
        return Location::parse(&argument.to_string_lossy()).map(Place::Remote);
        #[cfg(not(feature = "remote"))]
        Err(warcstore_format::Error::InvalidArgument(
            "this build reads no remote archives: it lacks the feature `remote`".to_owned(),
        ))
    }

    /// The place without any credentials.
    pub fn shown(&self) -> String {
        match self {
            Place::Local(path) => path.display().to_string(),
            #[cfg(feature = "remote")]
            Place::Remote(location) => location.to_string(),
        }
    }

    /// The argument that names the place from anywhere.
    pub fn argument(&self) -> PathBuf {
        match self {
            Place::Local(path) => std::path::absolute(path).unwrap_or_else(|_| path.clone()),
            #[cfg(feature = "remote")]
            Place::Remote(location) => location.with_secrets().into(),
        }
    }

    /// The names of the folders above it, and its own.
    pub fn segments(&self) -> Vec<String> {
        match self {
            Place::Local(_) => {
                self.argument().iter().map(|name| name.to_string_lossy().into_owned()).collect()
            }
            #[cfg(feature = "remote")]
            Place::Remote(location) => location.segments(),
        }
    }

    pub fn name(&self) -> String {
        self.segments().pop().unwrap_or_default()
    }

    /// The place of a path that starts `up` levels above this one.
    pub fn join(&self, up: usize, path: &str) -> Place {
        match self {
            Place::Local(own) if up == 0 => Place::Local(own.join(path)),
            Place::Local(_) => {
                Place::Local(self.argument().ancestors().nth(up).unwrap_or(Path::new("/")).join(path))
            }
            #[cfg(feature = "remote")]
            Place::Remote(location) => Place::Remote(location.join(up, path)),
        }
    }

    /// A server that cannot be asked may have the file, and reading it will say what is wrong.
    pub fn may_be_file(&self) -> bool {
        match self {
            Place::Local(path) => path.is_file(),
            #[cfg(feature = "remote")]
            Place::Remote(location) => {
                !matches!(location.status(), Err(warcstore_format::Error::NotFound(_)))
            }
        }
    }
}
