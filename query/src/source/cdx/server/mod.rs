//! The rows of a CDX server, for one query.
//!
//! What the query selects is listed once, as narrowly as the server allows. Whatever else has to be looked up, such as the original of
//! a revisit, takes further listings. Each is sorted into a temporary file by our own keys.

mod records;

use std::collections::HashMap;
use std::sync::Arc;

use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use warcstore_common::Sorter;
use warcstore_format::cdx::{self, Columns};
use warcstore_format::digest::{Algorithm, Digest};
use warcstore_format::surt::url_of_key;
use warcstore_format::text::excerpt;
use warcstore_format::{CaptureType, Error, Place, Problem, RecordId, Result};
use warcstore_input::cdx_server::{CdxServer, Narrowing, Scope};
use warcstore_store::{Direction, KeyRange, key_prefix};
use xxhash_rust::xxh3::xxh3_64;

use super::sorted::{SortedLines, copied_line};
use super::{CdxIndex, KEPT_URLS, on_own_pool, row_of};
use crate::source::counters::Counters;
use crate::source::listeners::Listeners;
use crate::source::row::Row;
use crate::source::{Completion, RowIndex, RowRequest};
use records::KeptRecords;

/// What a query asks a server for.
#[derive(Default)]
pub(crate) struct ServerSelection {
    /// Each scope, after the start of the row keys that it covers. They are in order, and a domain comes once for each of its starts.
    pub scopes: Vec<(String, Scope)>,
    pub narrowing: Narrowing,
    /// Whether the query tests times or facts, so that the listing may lack captures of its URLs.
    pub is_narrowed: bool,
}

/// The first capture of one URL with some digest, a revisit only if there is no other.
struct Payload {
    first: Row,
    /// Whether another with that digest has another status.
    is_ambiguous: bool,
}

type Payloads = Arc<HashMap<Digest, Payload>>;

/// Which listing is looked into.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Depth {
    Selected,
    /// That of the same scope with no filter, and from the earliest time.
    Originals,
}

pub(crate) struct ServerRows {
    server: Arc<CdxServer>,
    listeners: Listeners,
    selection: ServerSelection,
    selected: OnceCell<SortedLines>,
    /// The listings of [`Depth::Originals`], by their scopes' URLs.
    originals: Cache<(String, &'static str), Arc<SortedLines>>,
    /// All the captures of single keys.
    histories: Cache<String, Arc<SortedLines>>,
    payloads: Cache<(String, Depth), Payloads>,
    completion: Mutex<Completion>,
    kept: KeptRecords,
    /// It reads the records that do not come from the web.
    files: CdxIndex,
}

/// The one URL key whose rows a range is within, if there is one.
fn only_key(range: &KeyRange) -> Option<&str> {
    let key = &range.start[..range.start.iter().position(|&byte| byte == 0)?];
    let is_within = range.end.strip_prefix(key).is_some_and(|rest| matches!(rest, [0, ..] | [1]));
    str::from_utf8(key).ok().filter(|_| is_within)
}

fn visit_rows(
    lines: &SortedLines,
    range: &KeyRange,
    direction: Direction,
    mut visit: impl FnMut(Row) -> bool,
) -> Result<()> {
    lines.visit(range, direction, &mut |line| {
        let mut row = row_of(line);
        if row.filename.is_empty() {
            // Rows are told apart by their places, so one that has none gets a number.
            row.capture.location.place = Place::at(xxh3_64(row.id().as_bytes()) >> 16);
        }
        visit(row)
    })
}

impl ServerRows {
    pub fn new(
        server: &Arc<CdxServer>,
        selection: ServerSelection,
        listeners: Listeners,
    ) -> Result<ServerRows> {
        Ok(ServerRows {
            server: Arc::clone(server),
            listeners,
            selection,
            selected: OnceCell::new(),
            originals: Cache::new(KEPT_URLS),
            histories: Cache::new(KEPT_URLS),
            payloads: Cache::new(KEPT_URLS),
            completion: Mutex::new(Completion::Whole),
            kept: KeptRecords::default(),
            files: CdxIndex::new(Vec::new(), server.archives.clone(), true)?,
        })
    }

    fn list(&self, scopes: &[&Scope], narrowing: &Narrowing) -> Result<SortedLines> {
        on_own_pool(|| {
            let columns = Columns::default();
            let mut sorter = Sorter::default();
            let mut add = |line: &[u8]| match columns.parse(line) {
                _ if cdx::is_preamble(line) => Ok(()),
                Ok(parsed) => {
                    let key = parsed.canonical_key(cdx::key_and_time(line).map(|(key, _)| key));
                    sorter
                        .push(copied_line(&key, parsed.entry.time, &columns, line))
                        .map_err(Error::temporary)
                }
                Err(reason) => {
                    let reason = format!("the line {} is left out: {reason}", excerpt(line));
                    self.listeners.damage(Problem::new(self.server.to_string(), None, reason))
                }
            };
            for scope in scopes {
                self.server.list(scope, narrowing, &|| self.listeners.check().is_err(), &mut add)?;
            }
            let mut last = Vec::new();
            let lines = sorter.finish().map_err(Error::temporary)?;
            SortedLines::of_copied(lines.filter(|line| {
                line.as_ref().map_or(true, |line| std::mem::replace(&mut last, line.clone()) != *line)
            }))
        })
    }

    fn selected(&self) -> Result<&SortedLines> {
        self.selected.get_or_try_init(|| {
            let mut scopes: Vec<&Scope> = self.selection.scopes.iter().map(|(_, scope)| scope).collect();
            scopes.sort_by_key(|scope| (&scope.url, scope.matching));
            scopes.dedup_by_key(|scope| (&scope.url, scope.matching));
            self.list(&scopes, &self.selection.narrowing)
        })
    }

    fn history(&self, urlkey: &str) -> Result<Arc<SortedLines>> {
        let scope = self.scope_of(urlkey).filter(|scope| scope.matching == "exact").cloned();
        let scope = scope.unwrap_or_else(|| Scope { url: url_of_key(urlkey), matching: "exact" });
        self.histories
            .get_or_insert_with(urlkey, || self.list(&[&scope], &Narrowing::default()).map(Arc::new))
    }

    fn originals(&self, scope: &Scope) -> Result<Arc<SortedLines>> {
        let narrowing =
            Narrowing { to: self.selection.narrowing.to, excludes_revisits: true, ..Narrowing::default() };
        self.originals.get_or_insert_with(&(scope.url.clone(), scope.matching), || {
            self.list(&[scope], &narrowing).map(Arc::new)
        })
    }

    /// The scope of the selection that covers a key.
    fn scope_of(&self, urlkey: &str) -> Option<&Scope> {
        let key = format!("{urlkey}\0");
        let scopes = &self.selection.scopes;
        let (start, scope) = scopes[..scopes.partition_point(|(start, _)| *start <= key)].last()?;
        key.starts_with(start).then_some(scope)
    }

    fn payloads(&self, urlkey: &str, depth: Depth) -> Result<Payloads> {
        self.payloads.get_or_insert_with(&(urlkey.to_owned(), depth), || {
            let mut payloads = HashMap::<Digest, Payload>::new();
            let add = |row: Row| {
                let Some(digest) = row.facts.digest.clone() else { return true };
                match payloads.get_mut(&digest) {
                    Some(_) if row.is_revisit() => {}
                    Some(known) if !known.first.is_revisit() => {
                        known.is_ambiguous |= known.first.facts.status != row.facts.status
                    }
                    _ => drop(payloads.insert(digest, Payload { first: row, is_ambiguous: false })),
                }
                true
            };
            let range = KeyRange::with_prefix(&key_prefix(urlkey));
            match (self.scope_of(urlkey), depth) {
                (Some(_), Depth::Selected) => visit_rows(self.selected()?, &range, Direction::Forward, add)?,
                (Some(scope), Depth::Originals) => {
                    visit_rows(&*self.originals(scope)?, &range, Direction::Forward, add)?
                }
                (None, _) => visit_rows(&*self.history(urlkey)?, &range, Direction::Forward, add)?,
            }
            Ok(Arc::new(payloads))
        })
    }

    /// The payloads of a URL, from the first listing that has an original with this digest, or else from the selection's.
    fn payloads_with(&self, digest: &Digest, urlkey: &str) -> Result<Payloads> {
        let has_original =
            |payloads: &Payloads| payloads.get(digest).is_some_and(|payload| !payload.first.is_revisit());
        let selected = self.payloads(urlkey, Depth::Selected)?;
        let may_lack_some = self.selection.is_narrowed && self.scope_of(urlkey).is_some();
        // Answers of any status have an empty body, so all of those must be seen.
        let is_settled = has_original(&selected) && *digest != Digest::of(Algorithm::Sha1, b"");
        if is_settled || !may_lack_some || *self.completion.lock() == Completion::Nothing {
            return Ok(selected);
        }
        let originals = self.payloads(urlkey, Depth::Originals)?;
        Ok(if has_original(&originals) { originals } else { selected })
    }

    /// Gives a revisit the status and the type that its line lacks, from the captures of its URL with the same digest.
    fn resolve(&self, revisit: &mut Row) -> Result<()> {
        let Some(digest) = revisit.facts.digest.clone() else { return Ok(()) };
        let is_empty = digest == Digest::of(Algorithm::Sha1, b"");
        if is_empty && *self.completion.lock() == Completion::Nothing {
            return Ok(());
        }
        let payloads = self.payloads_with(&digest, &revisit.urlkey)?;
        if let Some(payload) = payloads.get(&digest).filter(|payload| !payload.is_ambiguous) {
            let facts = &mut revisit.capture.entry.facts;
            facts.status = facts.status.or(payload.first.facts.status);
            facts.mime = facts.mime.take().or(payload.first.facts.mime.clone());
        }
        Ok(())
    }
}

impl RowIndex for ServerRows {
    fn describe(&self) -> String {
        format!("the CDX server at {}", self.server)
    }

    fn rows(&self, request: &RowRequest<'_>, _: &Counters) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        let add = |row| {
            rows.push(row);
            rows.len() < request.limit
        };
        // Only the query's own requests come with its test.
        let is_selected = |urlkey: &&str| {
            self.scope_of(urlkey).is_some() && (request.test.is_some() || !self.selection.is_narrowed)
        };
        match only_key(request.range).filter(|urlkey| !is_selected(urlkey)) {
            Some(urlkey) => visit_rows(&*self.history(urlkey)?, request.range, request.direction, add)?,
            None => visit_rows(self.selected()?, request.range, request.direction, add)?,
        }
        rows.iter_mut().filter(|row| row.is_revisit()).try_for_each(|row| self.resolve(row))?;
        Ok(rows)
    }

    fn by_digest(&self, digest: &Digest, urlkey: Option<&str>) -> Result<Vec<Row>> {
        let Some(urlkey) = urlkey else { return Ok(Vec::new()) };
        let Some(mut row) =
            self.payloads_with(digest, urlkey)?.get(digest).map(|payload| payload.first.clone())
        else {
            return Ok(Vec::new());
        };
        if row.is_revisit() && self.server.replays() {
            // The original is of another URL, and replay gives its body with the revisit.
            row.capture.entry.facts.capture_type = CaptureType::Response;
            row.capture.location.place.offset += 1;
        }
        Ok(if row.is_revisit() { Vec::new() } else { vec![row] })
    }

    fn by_id(&self, _: RecordId, _: &Row, _: &Counters) -> Result<Vec<Row>> {
        Ok(Vec::new())
    }

    fn has_lines(&self) -> bool {
        true
    }

    fn limit_completion(&self, completion: Completion) {
        *self.completion.lock() = completion;
    }

    fn complete(&self, row: Row, counters: &Counters) -> Result<Option<Row>> {
        let facts = &row.facts;
        let lacks_facts = facts.status.is_none() || (row.is_revisit() && facts.mime.is_none());
        let lacks_redirect = matches!(facts.status, Some(300..=399)) && facts.redirect.is_none();
        let is_wanted = match *self.completion.lock() {
            Completion::Whole => !self.server.replays() || lacks_facts || lacks_redirect,
            Completion::Facts => lacks_facts,
            Completion::Nothing => false,
        };
        if facts.id.is_some() || !is_wanted {
            return Ok(Some(Row { is_partial: false, ..row }));
        }
        match self.completed(&row, counters) {
            // Whoever asks for the record is told why it cannot be had.
            Err(Error::Damaged(_) | Error::InvalidArgument(_)) => Ok(Some(row)),
            outcome => outcome,
        }
    }
}
