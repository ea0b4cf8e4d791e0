//! Facts about a whole store, which a reader needs without a look at every file.

/// A row of `files` with no value. Only a mending unsets one. Its number is disk format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flag {
    /// Every revisit has its keys in `lookup`. A store of format 1 gains this by its migration.
    IndexesRevisits = 0,
    /// A file has been left where it was.
    HasOutsideFiles = 1,
    /// Such a file has been on a server.
    HasRemoteFiles = 2,
    /// Rows have been loaded from index lines.
    HasListedRows = 3,
    /// Some of those rows have been lost to corruption. Their files say whether they are still missing.
    HasLostRows = 4,
    /// Records have been packed.
    HasBlocks = 5,
    /// Every record that belongs to a capture has its keys in `lookup`. A store of format 2 gains this by its migration.
    IndexesBelongings = 6,
    /// Some removed URL must not be named in the lines of other URLs in crawl logs.
    HidesLinks = 7,
}
