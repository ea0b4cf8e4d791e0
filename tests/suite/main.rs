//! Tests of the built program and the public library. They share one binary, since each would link RocksDB.
#![allow(clippy::unwrap_used)]

mod advice;
mod archives;
mod client;
mod command_line;
mod content;
mod crashes;
mod damage;
mod exports;
mod files;
mod fixity;
mod folders;
mod format_1;
mod harness;
mod histories;
mod in_place;
mod indexes;
mod irregular;
mod library;
mod limits;
mod loaded;
mod model;
mod packing;
mod plans;
mod quirks;
mod recipes;
mod recovery;
mod removal;
mod replay;
mod resources;
mod revisits;
mod server;
mod server_safety;
mod sources;
mod summaries;
