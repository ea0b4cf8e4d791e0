//! What outputs need of S3. A build without the feature `remote` refuses all of it.

#[cfg(feature = "remote")]
pub use crate::remote::abort_uploads;
#[cfg(feature = "remote")]
pub(super) use crate::remote::{Upload, delete, list};
#[cfg(not(feature = "remote"))]
pub use without_remote::abort_uploads;
#[cfg(not(feature = "remote"))]
pub(super) use without_remote::{Upload, delete, list};

#[cfg(not(feature = "remote"))]
mod without_remote {
    use std::path::Path;

    use warcstore_format::Result;

    use crate::path::lacks_remote;

    pub enum Upload {}

    impl Upload {
        pub fn start(_: &Path, _: bool) -> Result<Upload> {
            Err(lacks_remote())
        }

        pub fn add(&mut self, _: &[u8]) -> Result<()> {
            match *self {}
        }

        pub fn finish(self) -> Result<()> {
            match self {}
        }
    }

    pub fn delete(_: &Path) -> Result<()> {
        Err(lacks_remote())
    }

    pub fn list(_: &Path) -> Result<Vec<(String, u64)>> {
        Err(lacks_remote())
    }

    /// There are none to abort.
    pub fn abort_uploads() {}
}
