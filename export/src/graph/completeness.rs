//! Which of the URLs that pages link to or embed were never captured.

use std::path::Path;

use warcstore_common::Sorter;
use warcstore_format::surt::surt;
use warcstore_format::{Error, Result};
use warcstore_query::{Capture, CaptureResponse};

use crate::job::{skip_repeats, words};
use crate::output::write_table;

pub(super) const FILE: &str = "missing.csv";

/// How many distinct URLs the pages link to (or embed), and how many of those the source lacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Completeness {
    /// The URLs.
    pub urls: u64,
    /// Those with no capture at any time, selected or not.
    pub missing: u64,
    /// Those that were captured, but only ever with a status of 400 or above.
    pub failed: u64,
}

#[derive(Default)]
pub(super) struct Targets {
    sorter: Sorter,
    /// Any one page. URLs are looked up through it, so that the source need not be opened again.
    pub page: Option<Capture>,
}

impl Targets {
    pub fn item(url: &str, kind: &str, page: &str) -> String {
        format!("{}\0{kind}\0{}\0{page}", surt(url.as_bytes()), url.split('#').next().unwrap_or_default())
    }

    pub fn add(&mut self, page: Capture, items: Vec<String>) -> Result<()> {
        self.page.get_or_insert(page);
        items.into_iter().try_for_each(|item| self.sorter.push(item)).map_err(Error::temporary)
    }

    /// Lists the missing URLs, and gives the counts for links and for embeds.
    pub fn write(self, folder: &Path) -> Result<(Completeness, Completeness)> {
        let (mut links, mut embeds) = <(Completeness, Completeness)>::default();
        let mut items = self.sorter.finish().map_err(Error::temporary)?.peekable();
        write_table(&folder.join(FILE), "url,kind,references,example_page", |rows| {
            while let (Some(item), Some(any_page)) = (items.next(), &self.page) {
                let item = item.map_err(Error::temporary)?;
                let [urlkey, kind, url, page] = words(&item);
                let references = 1 + skip_repeats(&mut items, &[urlkey, kind]);
                let counts = if kind == "link" { &mut links } else { &mut embeds };
                counts.urls += 1;
                let has_success = any_page.source_has_success(urlkey)?;
                counts.failed += u64::from(has_success == Some(false));
                if has_success.is_none() {
                    counts.missing += 1;
                    rows.write(&[url.into(), kind.into(), references.into(), page.into()])?;
                }
            }
            Ok(())
        })?;
        Ok((links, embeds))
    }
}
