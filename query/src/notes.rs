//! What a scan works out from a body while its record is at hand.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use warcstore_format::body::{Data, OnCutShort};
use warcstore_format::{CaptureType, Entry, Record};

use crate::body::KEPT_BODY_BYTES;
use crate::capture::sha1_hex;
use crate::scope::Scope;
use crate::{Field, Query};

pub(crate) struct Note {
    pub length: u64,
    pub sha1: Option<Box<str>>,
    /// Whether the body matches all the query's patterns.
    pub has_patterns: bool,
}

pub(crate) struct NoteTaker {
    query: Query,
    scope: Scope,
    wants_sha1: bool,
}

impl NoteTaker {
    /// Nothing, if the query will ask for nothing that a note holds.
    pub fn new(query: &Query, scope: Scope) -> Option<NoteTaker> {
        let wants = |wanted: Field| {
            query
                .prefetched
                .iter()
                .chain(query.filters.iter().map(|filter| &filter.field))
                .any(|field| *field == wanted)
        };
        let wants_sha1 = wants(Field::BodySha1);
        (wants_sha1 || wants(Field::BodyLength) || !query.patterns.is_empty()).then(|| NoteTaker {
            query: query.clone(),
            scope,
            wants_sha1,
        })
    }

    /// A body with anything to report gets no note, and is read again in the usual way.
    pub fn note(&self, entry: &Entry, record: &[u8]) -> Option<Note> {
        let (selection, facts) = (&self.query.selection, &entry.facts);
        let may_be_selected = self.scope.contains(&entry.urlkey)
            && selection.admits_time(entry.time)
            && selection.admits_status(facts.status)
            && selection.admits_mime(facts.mime.as_deref());
        if !may_be_selected || facts.capture_type == CaptureType::Revisit || facts.is_segmented {
            return None;
        }
        if let Some(body) = Record::plain_body(record) {
            return Some(self.note_of(body));
        }
        let is_cut_short = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&is_cut_short);
        let on_cut_short: OnCutShort = Arc::new(move || flag.store(true, Ordering::Relaxed));
        let body = Record::read(Data::Whole(record.to_vec().into()))
            .and_then(|record| record.into_body(&on_cut_short)?.load(KEPT_BODY_BYTES));
        match body {
            Ok(Data::Whole(body)) if !is_cut_short.load(Ordering::Relaxed) => Some(self.note_of(&body)),
            _ => None,
        }
    }

    fn note_of(&self, body: &[u8]) -> Note {
        let has_patterns = self.query.patterns.iter().all(|pattern| pattern.is_in(body));
        Note {
            length: body.len() as u64,
            sha1: (self.wants_sha1 && has_patterns).then(|| sha1_hex(body).into()),
            has_patterns,
        }
    }
}
