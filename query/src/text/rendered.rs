//! The texts that a crawler's browser saw on a page, after its scripts had run. A search takes them for a part of that page.

use std::sync::Arc;

use once_cell::sync::OnceCell;
use quick_cache::sync::Cache;
use warcstore_content::may_be_html;
use warcstore_format::Result;
use warcstore_format::attachments::{self, SECONDS_FROM_PAGE, SNAPSHOT_KEY};
use warcstore_format::surt::{SECONDS_AROUND_PAGE, page_within, surt};
use warcstore_store::{Direction, KeyRange, Store};

use crate::capture::{Capture, CaptureRecords};
use crate::source::{Catalog, Identity, Row, Rows};

/// What Browsertrix puts before a page's URL, for its text at first and at the end.
const NAME_STARTS: [&str; 2] = ["urn:text:", "urn:textFinal:"];
const KEY_START: &str = "urn:text";
const CACHED_PAGES: usize = 8192;

fn ranges() -> [KeyRange; 2] {
    [SNAPSHOT_KEY, KEY_START].map(|start| KeyRange::with_prefix(start.as_bytes()))
}

/// Whether a store has any such text.
pub(super) fn are_in(store: &Store) -> Result<bool> {
    for range in ranges() {
        if !store.captures(&range, None, Direction::Forward, 1, None)?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The SURT key of the page that the key of such a text names.
pub(super) fn page_in_key(urlkey: &str) -> Option<String> {
    if urlkey.starts_with(KEY_START) { page_within(urlkey.as_bytes()).map(surt) } else { None }
}

pub(super) struct Rendered {
    /// Whether the source has any snapshot, and any text that is named after its page.
    exist: OnceCell<[bool; 2]>,
    /// The page of each text that has been asked about. The snapshots of a busy crawler come up for page after page.
    pages: Cache<Identity, Option<Identity>>,
}

impl Rendered {
    pub fn new() -> Rendered {
        Rendered { exist: OnceCell::new(), pages: Cache::new(CACHED_PAGES) }
    }

    /// Whether a capture is such a text, and the source has its page.
    pub fn belongs_to_page(&self, capture: &Capture) -> Result<bool> {
        let urlkey = capture.urlkey();
        Ok((urlkey == SNAPSHOT_KEY || urlkey.starts_with(KEY_START)) && self.page_of(capture)?.is_some())
    }

    /// The texts that belong to a capture, as far as the reader may see them.
    pub fn of(&self, page: &Capture) -> Result<Vec<Capture>> {
        let catalog = page.catalog();
        let has_any = |range| {
            Rows::within(&catalog.aside(), vec![range], Direction::Forward)
                .next()
                .transpose()
                .map(|row| row.is_some())
        };
        let [has_snapshots, has_named] = *self.exist.get_or_try_init(|| -> Result<_> {
            let [snapshots, named] = ranges();
            Ok([has_any(snapshots)?, has_any(named)?])
        })?;
        let mut candidates = Vec::new();
        if has_snapshots {
            candidates.extend(rows_around(catalog, SNAPSHOT_KEY, &page.row, SECONDS_FROM_PAGE)?);
        }
        if has_named {
            for start in NAME_STARTS {
                let urlkey = surt(&[start.as_bytes(), &page.row.facts.url].concat());
                candidates.extend(rows_around(catalog, &urlkey, &page.row, SECONDS_AROUND_PAGE)?);
            }
        }
        let mut texts = Vec::new();
        for text in candidates.into_iter().map(|row| Capture::new(row, &page.context)) {
            let owner = self.page_of(&text)?;
            if page.row.with_copies().any(|copy| Some(copy.identity()) == owner) && !text.is_blocked() {
                texts.push(text);
            }
        }
        Ok(texts)
    }

    /// The capture of its page that is nearest in time. That is chosen without the rules, so that they cannot make a text
    /// pass to another capture.
    fn page_of(&self, text: &Capture) -> Result<Option<Identity>> {
        self.pages.get_or_insert_with(&text.row.identity(), || {
            let catalog = text.catalog().without_rules().unwrap_or_else(|| Arc::clone(text.catalog()));
            let is_snapshot = text.urlkey() == SNAPSHOT_KEY;
            let url = if is_snapshot && !text.is_blocked() {
                text.tolerating_damage(|| Ok(attachments::page_of(&text.record()?.head).map(<[u8]>::to_vec)))?
            } else {
                page_within(&text.row.facts.url).map(<[u8]>::to_vec)
            };
            let Some(url) = url else { return Ok(None) };
            let reach = if is_snapshot { SECONDS_FROM_PAGE } else { SECONDS_AROUND_PAGE };
            let mut pages = rows_around(&catalog, &surt(&url), &text.row, reach)?;
            // A page looks for its named texts under its own spelling, so no other can have them.
            let name_of = |url: &[u8]| surt(&[NAME_STARTS[0].as_bytes(), url].concat());
            pages.retain(|page| is_snapshot || name_of(&page.facts.url) == name_of(&url));
            let unfitness = |page: &&Row| {
                (
                    page.facts.redirect.is_some(),
                    !may_be_html(page.facts.mime.as_deref()),
                    page.time.unix_seconds().abs_diff(text.time().unix_seconds()),
                )
            };
            Ok(pages.iter().min_by_key(unfitness).map(Row::identity))
        })
    }
}

fn rows_around(catalog: &Arc<Catalog>, urlkey: &str, row: &Row, reach: i64) -> Result<Vec<Row>> {
    let second = row.time.unix_seconds();
    Rows::of_key(catalog, urlkey, second - reach..=second + reach, Direction::Forward).collect()
}
