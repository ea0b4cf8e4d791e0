//! Getting all the lines of a listing. One that cannot be completed is an error, and never a shorter list.

use std::collections::HashSet;
use std::io::{BufRead, Read};
use std::ops::RangeInclusive;

use serde_json::{Map, Value};
use url::Url;
use warcstore_format::cdx::{Columns, MAX_LINE_BYTES};
use warcstore_format::text::url_text;
use warcstore_format::{Error, Result, Timestamp};

use super::{CdxServer, IsInterrupted};
use crate::answer::{Answer, Wanted};

/// A larger request to the Wayback Machine tends to time out.
const ROWS_IN_REQUEST: &str = "10000";
const NO_LIMIT: &str = "1000000000";
/// A server that has neither pages nor keys may stop here without a word, as pywb does.
const USUAL_CAP: u64 = 100_000;
const MAX_JSON_BYTES: u64 = 256 << 20;

/// How a server gives a long listing, and what it understands.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    /// It has resume keys, and filters. Its pages lack the recent captures.
    InternetArchive,
    /// pywb on a ZipNum, as Common Crawl has it. The meaning of its filters depends on its version.
    Paged,
    /// pywb on other indexes.
    Whole,
    /// OutbackCDX, which takes dates only for one URL.
    WholeWithoutDates,
}

/// The URLs that a listing is of.
#[derive(Clone)]
pub struct Scope {
    /// A URL, or the start of some.
    pub url: String,
    /// `exact`, `prefix`, `host` or `domain`.
    pub matching: &'static str,
}

/// Which captures a server may leave out. It may also give them all.
#[derive(Clone, Default)]
pub struct Narrowing {
    /// The earliest time that is wanted.
    pub from: Option<Timestamp>,
    /// The latest.
    pub to: Option<Timestamp>,
    /// The wanted statuses, each one code or a run of them that differ in their last digits.
    pub statuses: Vec<RangeInclusive<u16>>,
    /// The starts of the wanted MIME types.
    pub mimes: Vec<String>,
    /// Whether revisits are unwanted.
    pub excludes_revisits: bool,
}

impl Narrowing {
    /// Filters in the Internet Archive's dialect. A revisit has no status and no type there, so each lets those through.
    fn filters(&self) -> Vec<String> {
        let mut filters = Vec::new();
        let digits = |range: &RangeInclusive<u16>| -> String {
            let [first, last] = [range.start(), range.end()].map(|status| format!("{status:03}"));
            first.chars().zip(last.chars()).map(|(one, other)| if one == other { one } else { '.' }).collect()
        };
        if !self.statuses.is_empty() {
            let statuses: Vec<String> = self.statuses.iter().map(digits).collect();
            filters.push(format!("statuscode:({}|-)", statuses.join("|")));
        }
        if !self.mimes.is_empty() {
            let starts: Vec<String> = self
                .mimes
                .iter()
                .map(|mime| {
                    mime.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '/', ".")
                })
                .collect();
            filters.push(format!("mimetype:(?i)({}|warc/revisit|unk|-).*", starts.join("|")));
        }
        if self.excludes_revisits {
            filters.push("!mimetype:warc/revisit".to_owned());
        }
        filters
    }
}

type OnLine<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

/// What an answer had besides its rows.
#[derive(Default)]
struct Page {
    rows: u64,
    last_line: Vec<u8>,
    resume_key: Option<String>,
}

struct Listing<'a> {
    server: &'a CdxServer,
    is_interrupted: IsInterrupted<'a>,
    on_line: OnLine<'a>,
}

fn with(url: &Url, parameters: &[(&str, &str)]) -> Url {
    let mut url = url.clone();
    url.query_pairs_mut().extend_pairs(parameters);
    url
}

impl CdxServer {
    /// Passes each line of CDX or CDXJ to `on_line`. Some may come twice.
    pub fn list(
        &self,
        scope: &Scope,
        narrowing: &Narrowing,
        is_interrupted: IsInterrupted<'_>,
        on_line: OnLine<'_>,
    ) -> Result<()> {
        let mut url = with(&self.index, &[("url", &scope.url), ("matchType", scope.matching)]);
        let mut listing = Listing { server: self, is_interrupted, on_line };
        let Some(dialect) = listing.dialect(&url)? else { return Ok(()) };
        if dialect != Dialect::WholeWithoutDates || scope.matching == "exact" {
            for (name, time) in [("from", narrowing.from), ("to", narrowing.to)] {
                url.query_pairs_mut().extend_pairs(time.map(|time| (name, time.to_string())));
            }
        }
        match dialect {
            Dialect::InternetArchive => {
                url.query_pairs_mut()
                    .extend_pairs(narrowing.filters().iter().map(|filter| ("filter", filter)));
                listing.by_keys(&with(&url, &[("limit", ROWS_IN_REQUEST)]), dialect)
            }
            Dialect::Paged => listing.by_pages(&url),
            _ => listing.by_keys(&with(&url, &[("limit", NO_LIMIT)]), dialect),
        }
    }
}

impl Listing<'_> {
    fn failed(&self, reason: impl Into<String>) -> Error {
        Error::remote(self.server, reason)
    }

    fn start_of(answer: &Answer) -> String {
        let mut start = Vec::new();
        let _ = answer.reader().take(4096).read_to_end(&mut start);
        String::from_utf8_lossy(&start).trim().to_owned()
    }

    /// Returns `None` if the server says that it has no captures.
    fn ask(&self, url: Url) -> Result<Option<Answer>> {
        let answer = self.server.ask(url, Wanted::Listing, self.is_interrupted)?;
        let start = Listing::start_of(&answer);
        let first_line = start.lines().next().unwrap_or_default();
        if (answer.status != 200 || first_line.starts_with("org.archive."))
            && start.contains("AccessControlException")
        {
            return Err(self.failed("the archive has blocked this site"));
        }
        match answer.status {
            200 if start.starts_with('<') => Err(self.failed("its answer is a web page, and no listing")),
            200 => Ok(Some(answer)),
            404 if start.contains("No Captures found") => Ok(None),
            status => Err(self.failed(format!("the server answered {status}"))),
        }
    }

    /// Each dialect answers the question for the number of pages in its own way. Returns `None` if there is nothing to list.
    fn dialect(&self, url: &Url) -> Result<Option<Dialect>> {
        if let Some(&known) = self.server.dialect.get() {
            return Ok(Some(known));
        }
        let answer = self.ask(with(url, &[("showNumPages", "true"), ("limit", "1")]))?;
        let start = answer.as_ref().map(Listing::start_of).unwrap_or_default();
        let dialect = match serde_json::from_str(&start) {
            _ if start.is_empty() => return Ok(None),
            Ok(Value::Number(_)) => Dialect::InternetArchive,
            Ok(Value::Object(members)) if members.contains_key("pages") => Dialect::Paged,
            _ if start.contains(" {") => Dialect::Whole,
            _ => Dialect::WholeWithoutDates,
        };
        Ok(Some(*self.server.dialect.get_or_init(|| dialect)))
    }

    /// A page in the middle may be empty, so only the count tells where they end.
    fn by_pages(&mut self, url: &Url) -> Result<()> {
        let Some(answer) = self.ask(with(url, &[("showNumPages", "true")]))? else { return Ok(()) };
        let counts: Value = serde_json::from_str(&Listing::start_of(&answer)).unwrap_or_default();
        let pages = counts["pages"]
            .as_u64()
            .ok_or_else(|| self.failed("the server did not say how many pages it has"))?;
        for number in 0..pages {
            if self.page(with(url, &[("page", &number.to_string())]))?.rows == USUAL_CAP {
                return Err(self.capped());
            }
        }
        Ok(())
    }

    fn by_keys(&mut self, url: &Url, dialect: Dialect) -> Result<()> {
        let first = with(url, &[("showResumeKey", "true")]);
        let mut page = self.page(first.clone())?;
        let mut keys = HashSet::new();
        while let Some(key) = page.resume_key.take() {
            if !keys.insert(key.clone()) {
                return Err(self.failed("the server's listing does not advance"));
            }
            if dialect == Dialect::InternetArchive {
                self.rest_of_second(&page.last_line)?;
            }
            page = self.page(with(&first, &[("resumeKey", &key)]))?;
        }
        if page.rows == USUAL_CAP { Err(self.capped()) } else { Ok(()) }
    }

    fn capped(&self) -> Error {
        self.failed(format!("the listing stops at the server's limit of {USUAL_CAP} rows; ask for a shorter time or a longer prefix"))
    }

    /// The Wayback Machine's key skips any further captures of the last row's URL and second.
    fn rest_of_second(&mut self, last_line: &[u8]) -> Result<()> {
        let Ok(last) = Columns::default().parse(last_line) else { return Ok(()) };
        let time = last.entry.time.to_string();
        let url = url_text(&last.entry.facts.url);
        let parameters = [("url", &*url), ("matchType", "exact"), ("from", &time), ("to", &time)];
        self.page(with(&self.server.index, &parameters)).map(drop)
    }

    fn page(&mut self, url: Url) -> Result<Page> {
        // Only JSON shows by its end that it is whole, and can hold a URL with a space.
        let is_json = self.server.dialect.get() == Some(&Dialect::InternetArchive);
        match self.ask(if is_json { with(&url, &[("output", "json")]) } else { url })? {
            None => Ok(Page::default()),
            Some(answer) if is_json && answer.body.size() > 0 => self.read_json(&answer),
            Some(answer) => self.read_lines(&answer),
        }
    }

    fn add(&mut self, page: &mut Page, line: Vec<u8>) -> Result<()> {
        (self.on_line)(&line)?;
        page.rows += 1;
        page.last_line = line;
        Ok(())
    }

    /// One array: the columns' names, the rows, and perhaps an empty row and a resume key.
    fn read_json(&mut self, answer: &Answer) -> Result<Page> {
        let mut bytes = Vec::new();
        answer.reader().take(MAX_JSON_BYTES).read_to_end(&mut bytes).map_err(Error::temporary)?;
        let table: Vec<Vec<Value>> = serde_json::from_str(&String::from_utf8_lossy(&bytes))
            .map_err(|_| self.failed("its listing is cut short, or is not one"))?;
        let mut rows = table.into_iter();
        let names: Vec<String> = rows
            .next()
            .unwrap_or_default()
            .iter()
            .filter_map(|name| name.as_str().map(str::to_owned))
            .collect();
        let mut page = Page::default();
        if !names.is_empty() {
            for row in rows.by_ref().take_while(|row| !row.is_empty()) {
                let members: Map<String, Value> = names.iter().cloned().zip(row).collect();
                let time = members.get("timestamp").and_then(Value::as_str).unwrap_or("-").to_owned();
                self.add(&mut page, format!("- {time} {}", Value::Object(members)).into_bytes())?;
            }
        }
        page.resume_key = rows.flatten().find_map(|key| key.as_str().map(str::to_owned));
        Ok(page)
    }

    /// Lines, and perhaps an empty one and a resume key.
    fn read_lines(&mut self, answer: &Answer) -> Result<Page> {
        let mut page = Page::default();
        let mut reader = answer.reader();
        let mut is_after_gap = false;
        loop {
            let mut line = Vec::new();
            (&mut reader)
                .take(MAX_LINE_BYTES as u64)
                .read_until(b'\n', &mut line)
                .map_err(Error::temporary)?;
            let text = line.trim_ascii();
            if line.is_empty() {
                return Ok(page);
            } else if !line.ends_with(b"\n") {
                return Err(self.failed("its listing is cut short"));
            } else if text.is_empty() {
                is_after_gap = true;
            } else if is_after_gap && !text.contains(&b' ') {
                page.resume_key = Some(String::from_utf8_lossy(text).into_owned());
            } else {
                self.add(&mut page, text.to_vec())?;
            }
        }
    }
}
