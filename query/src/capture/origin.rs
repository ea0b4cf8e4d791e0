//! What is known of a capture apart from its own bytes: its file's labels and warcinfo, or what derivatives say of it.

use std::sync::Arc;

use serde_json::Value;
use warcstore_format::{CaptureType, Headers, Result, Warcinfo};

use super::{Capture, CaptureRecords};

/// A shard, a file's name, and the warcinfo that a record names.
pub(super) type WarcinfoKey = (usize, Arc<str>, Option<Vec<u8>>);

impl Capture {
    /// The value of one of the labels of its file in the store. If several files hold it, the first to have been ingested
    /// that has this label decides, so that a later delivery changes nothing.
    pub fn label(&self, key: &str) -> Result<Option<String>> {
        let key = key.to_lowercase();
        let mut labels = Vec::new();
        for copy in self.row.with_copies() {
            labels.extend(self.catalog().records.label(copy, &key)?);
            if self.row.is_singled_out && !labels.is_empty() {
                break;
            }
        }
        Ok(labels.into_iter().min().map(|label| label.value))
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
    pub(crate) fn is_from_derivative(&self) -> bool {
        self.catalog().records.holds_stand_ins()
    }

    /// The fields that those files hold, as an object. A revisit has its original's.
    pub(crate) fn derived_fields(&self) -> Result<Value> {
        self.owner_of_body()?.as_ref().unwrap_or(self).own_derived_fields()
    }

    /// The record's header as a WAT gives it. A WET or a DAT does not.
    pub(super) fn derived_headers(&self) -> Result<Option<Headers>> {
        let fields = self.own_derived_fields()?;
        let pairs = fields["warc_headers"].as_array();
        Ok(pairs.map(|pairs| {
            pairs.iter().filter_map(|pair| Some((pair[0].as_str()?, pair[1].as_str()?))).collect()
        }))
    }

    /// Whether its headers are known, and not just made up to hold what a WET or a DAT says.
    pub(crate) fn has_real_headers(&self) -> Result<bool> {
        Ok(!self.is_from_derivative() || self.derived_headers()?.is_some())
    }

    /// Whether its type is known. What only a WET describes stands as a resource.
    pub(crate) fn has_real_type(&self) -> Result<bool> {
        Ok(!self.is_from_derivative()
            || self.capture_type() != CaptureType::Resource
            || self.is_blocked()
            || self.has_real_headers()?)
    }

    fn own_derived_fields(&self) -> Result<Value> {
        let record = self.record()?;
        let (json, _) = record.into_payload().sample(usize::MAX).map_err(|error| self.row.failure(error))?;
        Ok(serde_json::from_slice(&json).unwrap_or_default())
    }
}
