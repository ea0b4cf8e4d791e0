//! The plan of a removal for one shard.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use warcstore_format::Place;
use warcstore_format::text::has_extension;
use warcstore_input::finished_name;
use warcstore_store::{FileId, FileRecord, Gap, Location, PieceKind, RemovalRecord, StoredCapture, Writer};

use crate::Result;
use crate::upkeep::Shard;

/// The files, copies and pieces that one shard loses.
#[derive(Default)]
pub(in crate::upkeep) struct ShardRemoval {
    pub whole_files: BTreeMap<FileId, FileRecord>,
    /// Each file that stays but loses some of its copies, with the names of those copies.
    pub copies: BTreeMap<FileId, (FileRecord, BTreeSet<String>)>,
    /// Single pieces of other files.
    pub pieces: BTreeMap<FileId, BTreeMap<Place, Gap>>,
    /// The captures among them that were loaded from index lines, and so have no piece in the layout.
    listed: BTreeMap<Location, Vec<StoredCapture>>,
    pub captures: u64,
}

impl ShardRemoval {
    /// Plans to remove a piece. If it shares a gzip member with other records, that member holds its bytes too, and so
    /// is removed as well. The same goes for any other shared compression.
    pub fn add(&mut self, location: Location, gap: Gap) {
        let outer = (Place::at(location.place.offset), Gap::Container);
        self.pieces.entry(location.file).or_default().extend([outer, (location.place, gap)]);
    }

    /// A line may give another digest than its record, so whatever is at its place stays out.
    pub fn add_listed(&mut self, capture: StoredCapture) {
        self.add(capture.location, Gap::Unknown);
        let rows = self.listed.entry(capture.location).or_default();
        if !rows.contains(&capture) {
            rows.push(capture);
        }
    }

    pub fn takes(&self, location: Location) -> bool {
        self.whole_files.contains_key(&location.file)
            || self.pieces.get(&location.file).is_some_and(|places| places.contains_key(&location.place))
    }

    /// [`ShardRemoval::takes`] as a test that outlives the plan.
    pub fn taken(&self) -> impl Fn(Location) -> bool + use<> {
        let files: BTreeSet<FileId> = self.whole_files.keys().copied().collect();
        let pieces = self.pieces.clone();
        move |at| {
            files.contains(&at.file)
                || pieces.get(&at.file).is_some_and(|places| places.contains_key(&at.place))
        }
    }

    pub fn names(&self, shard: &Shard) -> Result<Vec<String>> {
        let whole = self.whole_files.values().flat_map(FileRecord::inputs).map(|input| input.name.clone());
        let copies = self.copies.values().flat_map(|(_, names)| names.iter().cloned());
        let partial = self.pieces.keys().map(|&id| shard.file(id).map(|file| file.input.name));
        whole.chain(copies).map(Ok).chain(partial).collect()
    }

    /// Also removes the index and page list of each WACZ that loses a record, since they quote its URL and text. In a
    /// truncated WACZ they are stored as damage, so damage goes too.
    pub fn add_wacz_wrapping(&mut self, shard: &Shard) -> Result<()> {
        for (&file, places) in &mut self.pieces {
            let mut magic = [0; 2];
            let is_wacz = match shard.file_range(file, 0..2).read_exact(&mut magic) {
                Ok(()) => magic == *b"PK",
                // A file that was left in place may be out of reach.
                Err(_) => has_extension(&finished_name(&shard.file_name(file)?), ".wacz"),
            };
            if is_wacz {
                for piece in shard.pieces(file, 0) {
                    let (location, layout) = piece?;
                    if matches!(layout.kind, PieceKind::Filler | PieceKind::Damage(_)) {
                        places.insert(location.place, Gap::Container);
                        places.insert(Place::at(location.place.offset), Gap::Container);
                    }
                }
            }
        }
        Ok(())
    }

    /// Adds the plan to the writer's batch. If it takes anything, that is logged as a part of `removal`.
    pub fn write(self, writer: &mut Writer, removal: Option<&RemovalRecord>) -> Result<()> {
        let files = self.names(writer.store())?;
        if let Some(removal) = removal.filter(|_| !files.is_empty()) {
            writer.log(&RemovalRecord { files, captures: self.captures, ..removal.clone() })?;
        }
        self.whole_files.keys().try_for_each(|&id| writer.discard(id))?;
        for (mut file, names) in self.copies.into_values() {
            file.copies.retain(|copy| !names.contains(&copy.input.name));
            writer.save(&file)?;
        }
        for (id, places) in self.pieces {
            let mut file = writer.store().file(id)?;
            for (place, gap) in places {
                let location = Location { file: id, place };
                writer.note_gap(Location { file: file.ancestor, place }, gap)?;
                self.listed
                    .get(&location)
                    .into_iter()
                    .flatten()
                    .try_for_each(|capture| writer.remove_listed(&mut file, capture))?;
                let layout = writer.store().layout(location)?;
                if let Some(layout) = layout.filter(|layout| layout.kind != PieceKind::Removed) {
                    writer.remove(&mut file, location, &layout)?;
                }
            }
            writer.save(&file)?;
        }
        Ok(())
    }
}
