//! Cutting a query into partitions that different machines can run.

use warcstore_format::{Place, Result};
use warcstore_store::{Direction, Location, PieceKind, Store};

use crate::select::{Partition, Query, SurtRange};

/// The more keys are sampled for each partition, the more even the partitions are.
const SAMPLES_PER_PARTITION: u64 = 8;
/// A capture is looked for among this many pieces, since requests and metadata lie between captures.
const PIECES_TRIED: usize = 4;

pub(super) fn partitions(stores: &[Store], query: &Query, bytes: u64) -> Result<Vec<Partition>> {
    let surt_range = query.surt_range()?;
    let step = (bytes / SAMPLES_PER_PARTITION).max(1);
    let mut keys = Vec::new();
    if !matches!(surt_range, SurtRange::Key(_)) {
        for store in stores {
            keys.extend(sampled_keys(store, step)?.into_iter().filter(|key| surt_range.contains(key)));
        }
    }
    keys.sort();
    let mut bounds: Vec<String> = keys.into_iter().step_by(SAMPLES_PER_PARTITION as usize).skip(1).collect();
    bounds.dedup();
    let firsts = [String::new()].into_iter().chain(bounds.clone());
    let ends = bounds.into_iter().map(Some).chain([None]);
    Ok(firsts.zip(ends).map(|(first, end)| Partition { first, end }).collect())
}

/// The SURT key of one capture for every `step` bytes of the store's files. Each sample costs one seek.
fn sampled_keys(store: &Store, step: u64) -> Result<Vec<String>> {
    let mut keys = Vec::new();
    let mut offset = 0;
    let mut listed_bytes = 0;
    for file in store.files() {
        let file = file?;
        listed_bytes += file.listing().map_or(0, |_| file.input.size);
        while offset < file.stored.length {
            let location = Location { file: file.id, place: Place::at(offset) };
            let pieces = store.pieces_beside(location, Direction::Forward, PIECES_TRIED)?;
            keys.extend(pieces.into_iter().find_map(|(_, layout)| {
                if let PieceKind::Capture(key, _) = layout.kind { Some(key) } else { None }
            }));
            offset += step;
        }
        offset -= file.stored.length;
    }
    if listed_bytes >= step {
        keys.extend(store.sample_of_listed((listed_bytes / step) as usize)?);
    }
    Ok(keys)
}
