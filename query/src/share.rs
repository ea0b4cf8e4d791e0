//! Cutting a query into shares that different machines can run.

use warcstore_format::Result;
use warcstore_format::scan::Place;
use warcstore_store::{Direction, Holding, Location, Store};

use crate::scope::Scope;
use crate::{Query, Source};

/// The more keys are sampled for each share, the more even the shares are.
const SAMPLES_PER_SHARE: u64 = 8;
/// A capture is looked for among this many pieces, since requests and metadata lie between captures.
const PIECES_TRIED: usize = 4;

/// The captures of one store within a range of URL keys. Revisits still find originals anywhere.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Share {
    /// Which of the source's stores.
    pub part: usize,
    /// The first key.
    pub first: String,
    /// The key after the last, if there is a limit.
    pub end: Option<String>,
}

impl Source {
    /// Shares that together cover a query, each with about `bytes` of records.
    #[doc(hidden)]
    pub fn shares(&self, query: &Query, bytes: u64) -> Result<Vec<Share>> {
        let (scope, mut shares) = (query.scope()?, Vec::new());
        for (part, store) in self.stores().iter().enumerate() {
            let mut keys = if let Scope::Key(_) = scope {
                Vec::new()
            } else {
                sampled_keys(store, (bytes / SAMPLES_PER_SHARE).max(1))?
            };
            keys.retain(|key| scope.contains(key));
            keys.sort();
            let mut bounds: Vec<String> =
                keys.into_iter().step_by(SAMPLES_PER_SHARE as usize).skip(1).collect();
            bounds.dedup();
            let firsts = [String::new()].into_iter().chain(bounds.clone());
            shares.extend(firsts.zip(bounds.into_iter().map(Some).chain([None])).map(|(first, end)| Share {
                part,
                first,
                end,
            }));
        }
        Ok(shares)
    }
}

/// The key of a capture at every `step` bytes of the input, which takes one seek each.
fn sampled_keys(store: &Store, step: u64) -> Result<Vec<String>> {
    let (mut keys, mut offset) = (Vec::new(), 0);
    for file in store.files() {
        let file = file?;
        while offset < file.stored.length {
            let pieces = store.pieces_beside(
                Location { file: file.id, place: Place::at(offset) },
                Direction::Forward,
                PIECES_TRIED,
            )?;
            keys.extend(pieces.into_iter().find_map(|(_, layout)| {
                if let Holding::Capture(key, _) = layout.holding { Some(key) } else { None }
            }));
            offset += step;
        }
        offset -= file.stored.length;
    }
    Ok(keys)
}
