//! The protocols of Wayback clients.

pub(crate) mod cdx;
pub(crate) mod files;
pub(crate) mod memento;
mod ranges;
mod stored_range;
pub(crate) mod xml;
