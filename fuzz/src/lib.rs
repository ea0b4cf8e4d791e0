//! The checks that the fuzz targets run.

#[path = "../../format/tests/invariants/mod.rs"]
pub mod invariants;
#[path = "../../tests/suite/parsers/invariants.rs"]
pub mod users_files;
