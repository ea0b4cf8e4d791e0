//! The Wayback protocols and a web page, over stores.
//!
//! This crate is an internal part of `warcstore`, which is the one to depend on.

mod access;
mod cdx;
mod collection;
mod connections;
mod files;
mod limits;
mod memento;
mod pages;
mod pass;
mod replay;
mod reply;
mod request;
mod routes;
mod server;
mod shortcut;
mod socket;
mod worker;
mod xml;

pub use server::Server;
