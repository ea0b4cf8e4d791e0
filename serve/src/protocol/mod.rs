//! The protocols of Wayback clients.

pub(crate) mod cdx;
pub(crate) mod files;
pub(crate) mod memento;
mod ranges;
pub(crate) mod xml;
