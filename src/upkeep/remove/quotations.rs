//! Finding what no index leads to: a recorder's list of pages, and what the takedowns of an older release have left.

use std::collections::BTreeSet;

use warcstore_format::surt::{page_within, surt};
use warcstore_format::{OtherRecord, Record};
use warcstore_store::{PieceKind, Store as Shard};

use super::Removal;
use super::belongings::{Indexes, Strays};
use crate::{Query, Result};

/// No more of a warcinfo record is searched.
const WARCINFO_BYTES: usize = 16 << 20;

impl Removal {
    /// Adds the warcinfo records in which Webrecorder lists one of these pages with its title. They start an archive.
    pub(super) fn add_page_lists(&mut self, urlkeys: &BTreeSet<String>) -> Result<()> {
        for (shard_id, shard) in self.store.shards().to_vec().iter().enumerate() {
            for file in self.plans[shard_id].pieces.keys().copied().collect::<Vec<_>>() {
                let (mut starts_archive, mut is_container) = (true, false);
                for piece in shard.pieces(file, 0) {
                    let (location, layout) = piece?;
                    match layout.kind {
                        // In a WACZ, filler lies before each archive.
                        PieceKind::Filler => (starts_archive, is_container) = (true, true),
                        PieceKind::Record(_) if starts_archive => {
                            let Some(record) = shard.other_record(location)? else { continue };
                            let head = record.head.clone();
                            starts_archive = head.is("warcinfo");
                            if starts_archive && lists_any_of(record, urlkeys) {
                                let marks = self.add_record(shard_id, location, &head)?;
                                self.barred.extend(marks);
                            }
                        }
                        PieceKind::Removed => {}
                        _ => starts_archive = false,
                    }
                    if !starts_archive && !is_container {
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    /// A takedown of format 2 took no belongings from other files. To repeat it takes those, although it selects no capture.
    pub(super) fn add_leftovers(&mut self, indexes: &Indexes, query: &Query) -> Result<()> {
        let is_old = |shard: &Shard| shard.marks().flatten().any(|mark| mark.removal.is_none());
        if !query.is_by_url_alone() || !self.store.shards().iter().any(is_old) {
            return Ok(());
        }
        let covers = query.url_test()?;
        let mut urlkeys = BTreeSet::new();
        for shard in self.store.shards() {
            each_described_page(shard, &mut |url| urlkeys.extend(Some(surt(url)).filter(|key| covers(key))))?;
        }
        urlkeys.iter().try_for_each(|urlkey| self.add_namesakes(indexes, urlkey, Strays::Go))
    }
}

fn lists_any_of(record: Record, urlkeys: &BTreeSet<String>) -> bool {
    let Ok((fields, _)) = record.into_block().sample(WARCINFO_BYTES) else { return false };
    let lists = fields.split(|&byte| byte == b'\n').filter(|line| line.starts_with(b"json-metadata:"));
    let strings = lists.flat_map(|json| json.split(|&byte| byte == b'"'));
    strings.filter(|text| text.starts_with(b"http")).any(|url| urlkeys.contains(&surt(url)))
}

/// Shows the URL of each page of which a store has a text, a picture or a description. It reads the store through.
fn each_described_page(shard: &Shard, visit: &mut dyn FnMut(&[u8])) -> Result<()> {
    for capture in shard.all_captures() {
        page_within(&capture?.entry.facts.url).into_iter().for_each(&mut *visit);
    }
    for file in shard.files() {
        let file = file?;
        let _through = shard.reading_through(&file);
        for piece in shard.pieces(file.id, 0) {
            let (location, layout) = piece?;
            if matches!(layout.kind, PieceKind::Record(_))
                && let Some(Record { head, .. }) = shard.other_record(location)?
                && OtherRecord::of(&head).page.is_some()
                && let Some(url) = head.uri("warc-target-uri")
            {
                visit(page_within(url).unwrap_or(url));
            }
        }
    }
    Ok(())
}
