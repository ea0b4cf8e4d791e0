//! The Wayback protocols and a web page, over stores.
//!
//! Each folder uses only those before it: `http`, `monitor`, `access`, `collection`, `timeline`, `pages`, `protocol`, `replay`.
//!
//! This crate is an internal part of `warcstore`, which is the one to depend on.

mod access;
mod collection;
mod front;
mod http;
mod monitor;
mod pages;
mod protocol;
mod replay;
mod routes;
mod server;
mod sign_in;
mod timeline;

pub use access::Downloads;
pub use server::Server;
