//! What is known of a capture apart from its own bytes: its file's labels and warcinfo, or what derivatives say of it.

use std::sync::Arc;

use serde_json::Value;
use warcstore_format::{Result, Warcinfo};

use super::{Capture, CaptureRecords};

/// A shard, a file's name, and the warcinfo that a record names.
pub(super) type WarcinfoKey = (usize, Arc<str>, Option<Vec<u8>>);

impl Capture {
    /// The value of one of the labels of its file in the store.
    pub fn label(&self, key: &str) -> Result<Option<String>> {
        self.catalog().records.label(&self.row, &key.to_lowercase())
    }

    pub(crate) fn warcinfo(&self) -> Result<Arc<Warcinfo>> {
        let named = self.record()?.head.uri("warc-warcinfo-id").map(<[u8]>::to_vec);
        let key = (self.row.shard, Arc::clone(&self.row.filename), named);
        self.context.warcinfos.get_or_init(|| quick_cache::sync::Cache::new(1024)).get_or_insert_with(
            &key,
            || {
                let Some(filed) = self.file_description(0)? else { return Ok(Arc::default()) };
                Warcinfo::read(filed.record).map(Arc::new).map_err(|error| self.row.failure(error))
            },
        )
    }

    /// Whether it is known only from WAT, WET or DAT files.
    pub(crate) fn is_derived(&self) -> bool {
        self.catalog().records.holds_stand_ins()
    }

    /// The fields that those files hold, as an object.
    pub(crate) fn derived_fields(&self) -> Result<Value> {
        let record = self.holder_of_body()?.as_ref().unwrap_or(self).record()?;
        let (json, _) = record.into_payload().sample(usize::MAX).map_err(|error| self.row.failure(error))?;
        Ok(serde_json::from_slice(&json).unwrap_or_default())
    }
}
