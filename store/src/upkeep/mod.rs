//! Work on a whole store: checking, copying, compacting, packing and mending it.

mod audit;
pub(crate) mod backup;
pub(crate) mod compact;
pub(crate) mod pack;
pub(crate) mod salvage;
mod sweep;
