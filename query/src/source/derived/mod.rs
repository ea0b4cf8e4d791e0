//! Captures that are known only from WAT, WET or DAT files.
//!
//! What the files say of one capture is joined into a stand-in record, which has the capture's headers, and its title, text and
//! links as JSON in place of a body. A temporary store holds those records.

mod dat;
mod description;
mod wat;

use std::collections::HashMap;
use std::io;

use warcstore_common::Sorter;
use warcstore_format::scan::{Archive, Content, Piece};
use warcstore_format::{Codec, Data, Entry, Error, Framing, Place, Problem, Record, Result};
use warcstore_input::{Input, Inputs};
use warcstore_store::{FileRecord, InputRecord, Prepared, Writer};

use super::stores::Stores;
use description::Description;
use wat::Extractor;

const MAX_PROBLEMS: usize = 1000;

pub(crate) struct Derivatives {
    pub stores: std::sync::Arc<Stores>,
    pub inputs: Inputs,
    /// What could not be read. Each query reports it.
    pub problems: Vec<Problem>,
    /// Says so if the files describe no capture at all.
    pub remark: Option<Problem>,
}

/// What has been read so far.
#[derive(Default)]
struct Gathered {
    sorter: Sorter,
    problems: Vec<Problem>,
}

impl Gathered {
    fn add(&mut self, description: &Description) -> io::Result<()> {
        self.sorter.push(description.sortable()?)
    }

    fn problem(&mut self, file: &Input, place: Option<Place>, reason: impl std::fmt::Display) {
        if self.problems.len() < MAX_PROBLEMS {
            self.problems.push(Problem::new(&file.origin, place, reason));
        }
    }

    fn read(&mut self, file: &Input) -> io::Result<()> {
        let source = file.open()?.source;
        if dat::read(file, &source, self)? {
            return Ok(());
        }
        let Some(archive) = Archive::open(source, &file.name)? else {
            self.problem(file, None, "not a WAT, WET or DAT file");
            return Ok(());
        };
        let mut outcome = Ok(());
        let mut is_archive = false;
        let mut extractor = Extractor::default();
        archive.all_pieces(&mut |piece| {
            is_archive = piece.capture().is_some();
            match description_in(piece, &mut extractor) {
                Ok(found) => outcome = found.map_or(Ok(()), |description| self.add(&description)),
                Err(reason) => self.problem(file, Some(piece.place), reason),
            }
            outcome.is_ok() && !is_archive
        })?;
        if is_archive {
            self.problem(file, None, "it is an archive and no derivative; query it without --derivatives");
        }
        outcome
    }
}

fn description_in(piece: &Piece, extractor: &mut Extractor) -> io::Result<Option<Description>> {
    if let Some(damage) = piece.content.problem() {
        return Err(io::Error::other(damage.reason.clone()));
    } else if !matches!(piece.content, Content::Record(_)) {
        return Ok(None);
    }
    let bytes = piece.bytes.clone().ok_or_else(|| io::Error::other("this record is larger than 8 MiB"))?;
    let record =
        Record::read(Codec { framing: piece.framing, dictionary: None }.decode(Data::Whole(bytes.into()))?)?;
    wat::description_of(record, extractor)
}

impl Derivatives {
    pub fn read(mut inputs: Inputs) -> Result<Derivatives> {
        let is_named_as_one = |name: &str| {
            name.to_ascii_lowercase().split('.').skip(1).any(|part| ["wat", "wet", "dat"].contains(&part))
        };
        inputs
            .files
            .retain(|file| !file.is_found || (is_named_as_one(&file.name) && !file.name.contains(".paths")));
        if inputs.files.is_empty() {
            return Err(Error::InvalidArgument(
                "there is no file there whose name has .wat, .wet or .dat".to_owned(),
            ));
        }
        let mut gathered = Gathered { problems: inputs.problems.clone(), ..Gathered::default() };
        for file in &inputs.files {
            gathered.read(file).map_err(|error| Error::io(&file.origin, error))?;
        }
        let mut writer = Writer::scratch()?;
        let mut files = HashMap::new();
        for (number, description) in (0..).zip(description::joined(gathered.sorter)?) {
            put(&mut writer, &mut files, &description.map_err(Error::temporary)?, number)?;
        }
        files.values().try_for_each(|file| writer.save(file))?;
        writer.commit().and_then(|()| writer.refresh())?;
        let reason = "no capture is described there, as happens if a WAT has only requests";
        Ok(Derivatives {
            remark: files.is_empty().then(|| Problem::new(&inputs.files[0].origin, None, reason)),
            stores: Stores::of_stand_ins(writer.store().clone()).into(),
            inputs,
            problems: gathered.problems,
        })
    }
}

/// Stores a stand-in under the name and the offset of the real record. One whose place is unknown goes into a file with no name.
fn put(
    writer: &mut Writer,
    files: &mut HashMap<String, FileRecord>,
    description: &Description,
    number: u64,
) -> Result<()> {
    let bytes = description.stand_in();
    let record = Record::read(Data::Whole(bytes.clone().into())).ok();
    let Some(mut entry) =
        record.and_then(|record| Entry::from_heads(&record.head, record.http.as_ref()).ok()?)
    else {
        return Ok(());
    };
    entry.facts.length = description.length;
    let (name, offset) = description.place.clone().unwrap_or((String::new(), number));
    let mut file = match files.remove(&name) {
        Some(file) => file,
        None => FileRecord::new(
            writer.new_file_id()?,
            InputRecord { name: name.clone(), ..InputRecord::default() },
        ),
    };
    // A temporary store keeps the bytes of just those records that lie within others.
    let place = Place { offset, inner: Some(0) };
    let prepared = Prepared::new(&bytes, Framing::Plain, false);
    let content = Content::Capture(entry.into());
    let piece =
        Piece { place, span: bytes.len() as u64, framing: Framing::Plain, content, bytes: Some(bytes) };
    writer.put(&mut file, piece, prepared, &mut io::empty())?;
    files.insert(name, file);
    if writer.is_batch_full() { writer.commit() } else { Ok(()) }
}
