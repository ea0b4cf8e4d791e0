//! What the store of a pull has already, and what it must not get.

use std::path::Path;

use warcstore_common::is_store;
use warcstore_format::digest::Digest;
use warcstore_format::{Fingerprint, RecordId};
use warcstore_input::cdx_server::CdxServer;
use warcstore_query::parts::SourceParts;
use warcstore_query::{CaptureRecords, StoreSource};
use warcstore_store::{FolderTakedowns, Withheld};

use crate::{Capture, CaptureType, Match, Query, Result, Source};

pub(super) struct Holdings {
    pub store: Source,
    withheld: Withheld,
    /// The server that is pulled from, if it is one.
    pub server: Option<CdxServer>,
}

fn is_rebuilt(capture: &Capture) -> bool {
    capture.stored().entry.facts.id.is_some_and(RecordId::is_rebuilt)
}

impl Holdings {
    pub fn of(path: &Path, source: &Source) -> Result<Holdings> {
        let store = if is_store(path) { Source::open(path)? } else { Source::of_stores(Vec::new()) };
        let of_folder =
            FolderTakedowns::around(path).all()?.into_iter().flat_map(|takedown| takedown.marks).map(Ok);
        let withheld = Withheld::of(store.stores().iter().flat_map(|shard| shard.marks()).chain(of_folder))?;
        // Damage in what the store has is for `verify` to report.
        Ok(Holdings { store: store.on_warning(|_| {}), withheld, server: source.cdx_server().cloned() })
    }

    pub fn is_replayed(&self) -> bool {
        self.server.as_ref().is_some_and(CdxServer::replays)
    }

    /// Whether a capture of this URL and second was taken down. Its digest may differ, since replay can change an encoding.
    pub fn bars(&self, capture: &Capture) -> bool {
        let entry = &capture.stored().entry;
        self.withheld.barred.contains(&Fingerprint::for_bare_lines(entry))
            || !self.withheld.marks_on_capture(entry, &|| None).is_empty()
    }

    fn of_url(capture: &Capture) -> Query {
        Query::url(&capture.stored().entry.facts.url).matching(Match::Exact).to(capture.time())
    }

    /// The store's copy of a listed capture, unless the source has a sounder one.
    pub fn copy_of(&self, listed: &Capture) -> Result<Option<Capture>> {
        let url = listed.url().replace(' ', "%20");
        let algorithm =
            |capture: &Capture| capture.stored().entry.facts.digest.as_ref().and_then(Digest::algorithm);
        for held in self.store.query(&Holdings::of_url(listed).from(listed.time()))? {
            let held = held?;
            let may_have_same_payload =
                held.digest() == listed.digest() || algorithm(&held) != algorithm(listed);
            // Replay gives one capture for a URL and a second.
            let is_enough =
                self.is_replayed() || (may_have_same_payload && (!is_rebuilt(&held) || is_rebuilt(listed)));
            if held.url().replace(' ', "%20") == url && is_enough {
                return Ok(Some(held));
            }
        }
        Ok(None)
    }

    /// An earlier success of the same URL that holds the payload of a listed capture.
    pub fn original_for(&self, listed: &Capture) -> Result<Option<Capture>> {
        let Some(digest) = listed.digest() else { return Ok(None) };
        let query = Holdings::of_url(listed).status("2xx").no_revisits().having(crate::Field::Digest, digest);
        // A record that cannot be read is of no use as an original.
        let is_sound = |held: &Capture| held.capture_type() == CaptureType::Response && held.record().is_ok();
        Ok(self.store.first(&query)?.filter(is_sound))
    }
}
