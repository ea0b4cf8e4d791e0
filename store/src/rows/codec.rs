//! The encoding of values. bincode is no longer maintained, so nothing else names it, and the tests
//! here pin its bytes for whatever replaces it.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Keeps a corrupt length from becoming a huge allocation.
const MAX_VALUE_BYTES: usize = 256 << 20;

/// Appends the encoding of `value` to `bytes`.
pub fn encode(value: &impl Serialize, bytes: &mut Vec<u8>) {
    let written = bincode::serde::encode_into_std_write(value, bytes, bincode::config::standard());
    debug_assert!(written.is_ok(), "writing to memory cannot fail");
}

pub(crate) fn encoded(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode(value, &mut bytes);
    bytes
}

/// Decodes a value that takes up all of `bytes`.
pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    let config = bincode::config::standard().with_limit::<MAX_VALUE_BYTES>();
    let (value, length) = bincode::serde::borrow_decode_from_slice(bytes, config).ok()?;
    (length == bytes.len()).then_some(value)
}

/// Decodes the value that `bytes` start with.
pub(crate) fn decode_start<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    let config = bincode::config::standard().with_limit::<MAX_VALUE_BYTES>();
    bincode::serde::borrow_decode_from_slice(bytes, config).ok().map(|(value, _)| value)
}

/// Decodes the next value of a stream.
pub(crate) fn decode_next<T: DeserializeOwned>(input: &mut impl std::io::Read) -> Option<T> {
    let config = bincode::config::standard().with_limit::<MAX_VALUE_BYTES>();
    bincode::serde::decode_from_std_read(input, config).ok()
}

#[cfg(test)]
mod tests {
    use warcstore_format::digest::Digest;
    use warcstore_format::scan::Damage;
    use warcstore_format::{CaptureType, Entry, Facts, Framing, Place, Reference, Timestamp};

    use super::*;
    use crate::rows::recipes::{BlockId, Check, Member, Part, Recipe, Stretch};
    use crate::{Family, Layout, Location, PieceKind, StoredCapture, StoredPiece};

    fn assert_golden<T: Serialize + DeserializeOwned + PartialEq + std::fmt::Debug>(value: T, golden: &[u8]) {
        assert_eq!(encoded(&value), golden);
        assert_eq!(decode(golden), Some(value));
    }

    #[test]
    fn a_capture_keeps_its_bytes() {
        let reference = Reference {
            id: None,
            urlkey: Some("k".into()),
            time: Timestamp::from_unix(-1, 2),
            not_modified: true,
        };
        let facts = Facts {
            url: b"u\xff".to_vec(),
            capture_type: CaptureType::Revisit,
            status: Some(304),
            mime: Some("m".into()),
            digest: Digest::parse(b"x:y"),
            redirect: None,
            length: 70_000,
            id: None,
            reference: Some(Box::new(reference)),
            is_segmented: false,
        };
        let piece = StoredPiece { family: Family::Image, framing: Framing::Gzip, span: 9 };
        let format_1 = b"\x02u\xff\x02\x01\xfb\x30\x01\x01\x01m\x01\x03x:y\0\xfc\x70\x11\x01\0\0\
                       \x01\0\x01\x01k\x01\x01\x02\x01\0\x08\x01\x09";
        let entry = Entry { urlkey: "k".into(), time: Timestamp::MIN, facts };
        let capture =
            StoredCapture { entry, location: Location { file: 0, place: Place::at(0) }, piece, line: None };
        let golden = b"\xff\x02\x01\xfb\x30\x01\x01\x01m\0\0\x08\x01\xfd\x99\xee\xfe\xff\xff\xff\xff\xff\0\
                       \x01\0\x01\x01k\x01\x01\x02\x01\0\x01\x02u\xff\x02\x03x:y\0\xfc\x70\x11\x01\0";
        assert_eq!(StoredCapture::parse(&capture.key(), format_1).as_ref(), Some(&capture));
        assert_eq!(capture.value(), golden);
        assert_eq!(StoredCapture::parse(&capture.key(), golden), Some(capture));
    }

    #[test]
    fn a_recipe_keeps_its_bytes() {
        let check = Check::of(b"123456789");
        let parts = vec![Part { block: BlockId { family: Family::Html, number: 300 }, slot: 2, check }];
        let stretches = vec![Stretch { length: 5, corrections: b"c".to_vec(), check }];
        let member = Some(Member::Preflate076 { header: b"h".to_vec(), stretches, trailer: *b"crc size" });
        assert_golden(
            Recipe { length: 5, parts, ending: b"\r\n".to_vec(), member },
            b"\x05\x01\x06\xfb\x2c\x01\x02\xe3\x06\x92\x83\x02\r\n\x01\0\x01h\x01\x05\x01c\xe3\x06\x92\x83crc size",
        );
    }

    #[test]
    fn a_layout_keeps_its_bytes() {
        let piece = StoredPiece { family: Family::Records, framing: Framing::Zstd, span: 1 };
        let kind = PieceKind::Damage(Damage { reason: "r".into(), is_cut_off: true });
        assert_golden(Layout { piece, kind }, b"\x05\x02\x01\x03\x01r\x01");
    }
}
