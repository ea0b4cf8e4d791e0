//! Summarising each body during a scan, while its record is in memory, so that the query need not read it again.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use warcstore_format::body::OnCutShort;
use warcstore_format::digest::sha1_hex;
use warcstore_format::{CaptureType, Data, Entry, Record};

use super::query::Query;
use super::surt_range::SurtRange;
use crate::capture::KEPT_BODY_BYTES;
use crate::field::Field;
use crate::source::BodySummary;

pub(crate) struct BodySummariser {
    query: Query,
    surt_range: SurtRange,
    wants_sha1: bool,
}

impl BodySummariser {
    /// Returns `None` if the query will ask for nothing that a summary holds.
    pub fn new(query: &Query, surt_range: &SurtRange) -> Option<BodySummariser> {
        let wants = |field: Field| query.prefetched.contains(&field) || query.filters_on(&field);
        let wants_sha1 = wants(Field::BodySha1);
        let is_needed = wants_sha1 || wants(Field::BodyLength) || !query.patterns.is_empty();
        is_needed.then(|| BodySummariser { query: query.clone(), surt_range: surt_range.clone(), wants_sha1 })
    }

    /// A damaged or truncated body gets no summary, so that the query reads it again and reports the problem.
    pub fn summarise(&self, entry: &Entry, record: &[u8]) -> Option<BodySummary> {
        let conditions = &self.query.conditions;
        let facts = &entry.facts;
        let may_be_selected = self.surt_range.contains(&entry.urlkey)
            && conditions.admits_time(entry.time)
            && conditions.admits_status(facts.status)
            && conditions.admits_mime(facts.mime.as_deref());
        if !may_be_selected || facts.capture_type == CaptureType::Revisit || facts.is_segmented {
            return None;
        }
        if let Some(body) = Record::plain_body(record) {
            return Some(self.summary_of(body));
        }
        let is_cut_short = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&is_cut_short);
        let on_cut_short: OnCutShort = Arc::new(move || flag.store(true, Ordering::Relaxed));
        let body = Record::read(Data::Whole(record.to_vec().into()))
            .and_then(|record| record.into_body(&on_cut_short)?.load(KEPT_BODY_BYTES));
        match body {
            Ok(Data::Whole(body)) if !is_cut_short.load(Ordering::Relaxed) => Some(self.summary_of(&body)),
            _ => None,
        }
    }

    fn summary_of(&self, body: &[u8]) -> BodySummary {
        let has_patterns = self.query.patterns.iter().all(|pattern| pattern.is_in(body));
        BodySummary {
            length: body.len() as u64,
            sha1: (self.wants_sha1 && has_patterns).then(|| sha1_hex(body).into()),
            has_patterns,
        }
    }
}
