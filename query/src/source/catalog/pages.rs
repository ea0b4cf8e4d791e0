//! Which page a crawler's text or picture shows, where its own name does not say.

use warcstore_format::attachments::{self, SECONDS_FROM_PAGE};
use warcstore_format::limits::MAX_REDIRECTS;
use warcstore_format::surt::{page_within, surt};
use warcstore_format::text::url_text;
use warcstore_format::{Record, Result, browser_url};
use warcstore_rules::{Access, Gate};
use warcstore_store::{Direction, range_of};

use super::Catalog;
use crate::source::{Row, RowRequest};

const MAX_ROWS_AROUND: usize = 64;

impl Catalog {
    /// What the rules say of the pages that a capture shows under another name.
    pub(super) fn access_by_page(&self, row: &Row) -> Access {
        let Some(gate) = &self.visibility.gate else { return Access::Allow };
        // What cannot be looked up may be restricted.
        let Ok(pages) = self.pages_shown_by(row) else { return Access::Block };
        // The rules have been asked about the page in its name already.
        let others = pages.iter().filter(|page| Some(&page[..]) != page_within(&row.facts.url));
        others.map(|page| access_to_picture_of(gate, page, row)).max().unwrap_or(Access::Allow)
    }

    /// The URLs of the pages that a text or a picture may show, whatever the rules say: the one that its name or its record
    /// gives, and all that this redirected to at the time. Any other capture shows none.
    pub fn pages_shown_by(&self, row: &Row) -> Result<Vec<Vec<u8>>> {
        let mut pages = Vec::new();
        if attachments::may_be_attachment(&row.urlkey) {
            let record = Record::read(self.records.record(row, &self.counters)?)
                .map_err(|error| row.failure(error))?;
            pages.extend(attachments::page_of(&record.head).map(<[u8]>::to_vec));
        } else {
            pages.extend(page_within(&row.facts.url).map(<[u8]>::to_vec));
        }
        let mut followed = 0;
        while followed < pages.len().min(MAX_REDIRECTS) {
            for target in self.redirects_of(&pages[followed], row.time.unix_seconds())? {
                if !pages.contains(&target) {
                    pages.push(target);
                }
            }
            followed += 1;
        }
        Ok(pages)
    }

    /// Where a URL redirected to at about a Unix second.
    fn redirects_of(&self, url: &[u8], second: i64) -> Result<Vec<Vec<u8>>> {
        let range = range_of(&surt(url), second - SECONDS_FROM_PAGE..=second + SECONDS_FROM_PAGE);
        let mut targets = Vec::new();
        for shard in 0..self.shards() {
            let request = RowRequest {
                shard,
                among: None,
                range: &range,
                direction: Direction::Forward,
                limit: MAX_ROWS_AROUND,
                test: None,
            };
            for mut row in self.index.rows(&request, &self.counters)? {
                if row.is_partial && matches!(row.facts.status, None | Some(300..=399)) {
                    row = self.complete(row.clone())?.unwrap_or(row);
                }
                let target =
                    || browser_url(&url_text(&row.facts.url))?.join(row.facts.redirect.as_ref()?).ok();
                targets.extend(target().map(|target| String::from(target).into_bytes()));
            }
        }
        Ok(targets)
    }
}

/// The rules know what is due to a page's picture by a name of this form.
fn access_to_picture_of(gate: &Gate, page: &[u8], picture: &Row) -> Access {
    let name = [b"screenshot:", page].concat();
    gate.decide(&name, &surt(&name), picture.time).access
}
