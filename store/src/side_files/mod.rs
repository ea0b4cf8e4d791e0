//! The small files that lie beside a database, or beside the stores of a folder.

pub(crate) mod checksummed;
pub(crate) mod ledger;
pub(crate) mod lock;
pub(crate) mod shards;
pub(crate) mod takedowns;
