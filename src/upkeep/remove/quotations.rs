//! Finding what no index leads to: a recorder's list of pages, and the lines of logs that are no fetches.

use std::collections::BTreeSet;

use warcstore_format::Record;
use warcstore_format::surt::surt;
use warcstore_store::{Gap, PieceKind, Withheld};

use super::Removal;
use crate::Result;

/// No more of a warcinfo record is searched.
const WARCINFO_BYTES: usize = 16 << 20;

impl Removal {
    /// Adds the warcinfo records in which Webrecorder lists one of these pages with its title. They start an archive.
    pub(super) fn add_page_lists(&mut self, urlkeys: &BTreeSet<String>) -> Result<()> {
        for (shard_id, shard) in self.store.shards().to_vec().iter().enumerate() {
            for file in self.plans[shard_id].pieces.keys().copied().collect::<Vec<_>>() {
                let mut starts_archive = true;
                let mut is_container = false;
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

    /// Adds the bad lines of crawl logs, and the lines of logs of errors, that name a removed URL.
    pub(super) fn add_loose_lines(&mut self, withheld: &Withheld) -> Result<()> {
        for (plan, shard) in self.plans.iter_mut().zip(self.store.shards()) {
            for file in shard.files() {
                let file = file?;
                if file.counts.captures > 0 || file.listing().is_some() {
                    continue;
                }
                // A log of errors has no fetches. In any other, the index of problems leads to the bad lines.
                let pieces: Box<dyn Iterator<Item = _>> = match file.counts.other_records {
                    0 => Box::new(shard.pieces(file.id, 0)),
                    _ => Box::new(shard.problems(file.id)),
                };
                let _through = (file.counts.other_records == 0).then(|| shard.reading_through(&file));
                for piece in pieces {
                    let (location, layout) = piece?;
                    let Some(line) = shard.loose_line(location, &layout)? else { continue };
                    if !withheld.marks_on_loose_line(&line).is_empty() {
                        plan.add(location, Gap::Container);
                        self.log_lines += 1;
                    }
                }
            }
        }
        Ok(())
    }
}

fn lists_any_of(record: Record, urlkeys: &BTreeSet<String>) -> bool {
    let Ok((fields, _)) = record.into_block().sample(WARCINFO_BYTES) else { return false };
    let lists = fields.split(|&byte| byte == b'\n').filter(|line| line.starts_with(b"json-metadata:"));
    let strings = lists.flat_map(|json| json.split(|&byte| byte == b'"'));
    strings.filter(|text| text.starts_with(b"http")).any(|url| urlkeys.contains(&surt(url)))
}
