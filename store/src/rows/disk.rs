//! How the parser's own types are written inside a row, for `#[serde(with = "disk")]`.
//!
//! Each becomes plain numbers and text here, so that a change to the parser cannot change the disk format.

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use warcstore_format::scan::Damage;
use warcstore_format::{CaptureType, Fingerprint, Framing, RecordId, Reference, Segment, Timestamp};
use warcstore_input::Address;

pub(crate) trait OnDisk: Sized {
    type Form: Serialize + DeserializeOwned;
    fn to_disk(&self) -> Self::Form;
    /// Returns `None` for a form that only corruption can have made.
    fn from_disk(form: Self::Form) -> Option<Self>;
}

pub(crate) fn serialize<S: Serializer>(value: &impl OnDisk, serializer: S) -> Result<S::Ok, S::Error> {
    value.to_disk().serialize(serializer)
}

pub(crate) fn deserialize<'a, T: OnDisk, D: Deserializer<'a>>(deserializer: D) -> Result<T, D::Error> {
    T::from_disk(T::Form::deserialize(deserializer)?).ok_or_else(|| Error::custom("an impossible value"))
}

macro_rules! on_disk {
    ($($type:ty as $form:ty: |$value:ident| $write:expr, |$written:pat_param| $read:expr;)*) => {$(
        impl OnDisk for $type {
            type Form = $form;
            fn to_disk(&self) -> $form { let $value = self; $write }
            fn from_disk($written: $form) -> Option<Self> { $read }
        }
    )*};
}

/// These enums are written as their positions here. A variant that is not listed is written as an unreadable number.
const FRAMINGS: [Framing; 3] = [Framing::Plain, Framing::Gzip, Framing::Zstd];
const CAPTURE_TYPES: [CaptureType; 3] = [CaptureType::Response, CaptureType::Resource, CaptureType::Revisit];

fn position<T: PartialEq>(value: &T, all: &[T]) -> usize {
    all.iter().take_while(|known| *known != value).count()
}

on_disk! {
    Framing as usize: |framing| position(framing, &FRAMINGS), |number| FRAMINGS.get(number).copied();
    CaptureType as usize: |kind| position(kind, &CAPTURE_TYPES), |number| CAPTURE_TYPES.get(number).copied();
    Address as Vec<u8>: |address| address.as_bytes().to_vec(), |bytes| Some(Address::from_bytes(&bytes));
    Fingerprint as [u8; 16]: |fingerprint| fingerprint.0, |bytes| Some(Fingerprint(bytes));
    Timestamp as (i64, u32):
        |time| (time.unix_seconds(), time.subsec_nanos()),
        |(seconds, nanos)| Timestamp::from_unix(seconds, nanos);
    Segment as ([u8; 16], u64):
        |segment| (segment.origin.0, segment.number),
        |(origin, number)| Some(Segment { origin: RecordId(origin), number });
    Damage as (String, bool):
        |damage| (damage.reason.clone(), damage.is_cut_off),
        |(reason, is_cut_off)| Some(Damage { reason, is_cut_off });
    Reference as (Option<[u8; 16]>, Option<String>, Option<(i64, u32)>, bool):
        |named| (named.id.map(|id| id.0), named.urlkey.clone(), named.time.to_disk(), named.not_modified),
        |(id, urlkey, time, not_modified)|
            Some(Reference { id: id.map(RecordId), urlkey, time: OnDisk::from_disk(time)?, not_modified });
}

impl<T: OnDisk> OnDisk for Option<T> {
    type Form = Option<T::Form>;
    fn to_disk(&self) -> Self::Form {
        self.as_ref().map(T::to_disk)
    }
    fn from_disk(form: Self::Form) -> Option<Self> {
        form.map_or(Some(None), |form| T::from_disk(form).map(Some))
    }
}

impl<T: OnDisk> OnDisk for Vec<T> {
    type Form = Vec<T::Form>;
    fn to_disk(&self) -> Self::Form {
        self.iter().map(T::to_disk).collect()
    }
    fn from_disk(form: Self::Form) -> Option<Self> {
        form.into_iter().map(T::from_disk).collect()
    }
}
