//! Whose files they are: the labels that an operator gives them, and what they say of themselves.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use warcstore_format::{Record, Warcinfo};
use warcstore_query::StoreSource;
use warcstore_store::{Lock, PieceKind, Writer};

use super::{Store, StoredFile, stores_at};
use crate::{Error, Label, Result, Source};

impl Store {
    /// Sets labels on the named input files, or with no names on all, and gives their number. A copy shares the labels of
    /// the file that holds it.
    pub fn set_labels(path: impl AsRef<Path>, names: &[String], labels: &[Label]) -> Result<u64> {
        let locks = stores_at(path.as_ref())?
            .iter()
            .map(|path| Lock::take(path).map(Arc::new))
            .collect::<Result<Vec<_>>>()?;
        let store = Store::of(
            path.as_ref(),
            Source::of_stores(locks.iter().map(|lock| lock.read()).collect::<Result<_>>()?),
        );
        let mut chosen = store.inputs().take_while(|_| names.is_empty()).collect::<Result<Vec<_>>>()?;
        for name in names {
            chosen.extend(store.inputs_named(name)?);
        }
        let mut by_shard = BTreeMap::<usize, BTreeMap<_, _>>::new();
        for mut held in chosen {
            labels.iter().for_each(|label| label.apply_to(&mut held.file.labels));
            by_shard.entry(held.shard_id).or_default().insert(held.file.id, held.file);
        }
        for (&shard_id, files) in &by_shard {
            let mut writer = Writer::open(&locks[shard_id])?;
            files.values().try_for_each(|file| writer.save(file))?;
            writer.commit()?;
            writer.finish()?;
        }
        Ok(by_shard.values().map(|files| files.len() as u64).sum())
    }

    /// A field of the warcinfo record with which a file starts, such as `software`.
    pub fn warcinfo(&self, file: &StoredFile, name: &str) -> Result<Option<String>> {
        let Some(shard) = self.shards().get(file.shard_id) else { return Ok(None) };
        for piece in shard.pieces(file.id, 0) {
            let (location, layout) = piece?;
            match layout.kind {
                PieceKind::Filler | PieceKind::Shared(_) => {}
                PieceKind::Record(_) => {
                    let info = Record::read(shard.record(location, &layout)?).and_then(Warcinfo::read);
                    return Ok(info
                        .map_err(|error| Error::io(&file.name, error))?
                        .get(name)
                        .map(str::to_owned));
                }
                _ => break,
            }
        }
        Ok(None)
    }
}
