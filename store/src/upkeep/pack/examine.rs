//! The slow work on each record, which runs on all threads: learning to rebuild it, and proving that this works.

use std::io::{self, BufRead, BufReader, Read};

use warcstore_format::{Error, Framing, Record, Result};

use crate::Store;
use crate::reader::packed::member::{self, Rebuilt};
use crate::reader::pieces::PieceAddress;
use crate::rows::chunks::Chunk;
use crate::rows::recipes::{Member, Recipe};

/// What can be done with a record.
pub(super) enum Verdict {
    /// An interrupted run has packed it.
    IsPacked,
    /// Its bytes could not be made again from its content.
    Stays,
    /// It can be packed, with this gzip member if it has one.
    Packs(Option<Member>),
}

pub(super) fn examine(store: &Store, address: &PieceAddress) -> Result<Verdict> {
    let first = match store.stored_chunk(address, 0)? {
        Chunk::Packed(_) => return Ok(Verdict::IsPacked),
        first => first,
    };
    let member = match address.piece.framing {
        Framing::Plain => None,
        // zstd's output changes from version to version, and nothing can predict it.
        Framing::Zstd => return Ok(Verdict::Stays),
        Framing::Gzip => {
            let mut raw = store.raw_from(address.clone(), first)?.into_stream();
            match member::analyse(&mut raw, address.piece.span)
                .map_err(|error| store.reading_failed(error))?
            {
                None => return Ok(Verdict::Stays),
                member => member,
            }
        }
    };
    match Record::read(store.record_at(address.clone())?).map_err(io::Error::downcast::<Error>) {
        Ok(_) => Ok(Verdict::Packs(member)),
        Err(Ok(error)) => Err(error),
        // A later version may be stricter about a record's head than the one that ingested it.
        Err(Err(_)) => Ok(Verdict::Stays),
    }
}

/// Whether a recipe, with the blocks as the store now has them, gives the bytes that the piece has.
pub(super) fn gives_back(store: &Store, address: &PieceAddress, recipe: &Recipe) -> Result<bool> {
    let old = store.raw_at(address.clone())?.into_stream();
    let mut record = store.unpacked(address.location, recipe.clone())?.into_stream();
    let compared = match recipe.member.clone() {
        Some(member) => are_equal(old, Rebuilt::new(member, &mut record)),
        None => are_equal(old, &mut record),
    };
    // The member must have used all of the record, or queries would read something other than what was compared.
    match compared.and_then(|is_same| Ok(is_same && record.read(&mut [0])? == 0)) {
        Ok(is_same) => Ok(is_same),
        Err(error) => error.downcast().map_or(Ok(false), Err),
    }
}

fn are_equal(one: impl Read, other: impl Read) -> io::Result<bool> {
    let mut one = BufReader::new(one);
    let mut other = BufReader::new(other);
    loop {
        let ours = one.fill_buf()?;
        let theirs = other.fill_buf()?;
        let count = ours.len().min(theirs.len());
        if count == 0 || ours[..count] != theirs[..count] {
            return Ok(ours.is_empty() && theirs.is_empty());
        }
        one.consume(count);
        other.consume(count);
    }
}
