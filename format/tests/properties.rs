//! The parsers on seeded random input: sound records, then spliced, cut and overwritten.

mod invariants;

use std::io::Write;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

const INDEXES: [&str; 3] = [
    " CDX N b a m s k r V g\norg,a)/%20 20200101000000 http://a.org/%20 text/html 301 AB - 12 a.warc",
    r#"org,a)/ 20200101000000 {"url": "http://a.org/", "status": 200, "offset": "1", "filename": "a"}"#,
    "org,a)/ 20200101000000\tshard\t0\t275\t1",
];

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("memory can always be written")
}

fn response() -> impl Strategy<Value = Vec<u8>> {
    let encodings = select(&["identity", "gzip", "deflate", "br", "zstd", "gzip, gzip"][..]);
    ("(?s-u)[ -~\r\n]{0,200}", encodings, any::<[bool; 3]>()).prop_map(
        |(text, encoding, [is_packed, is_chunked, says_chunked])| {
            let mut payload = if is_packed { gzip(text.as_bytes()) } else { text.into_bytes() };
            if is_chunked {
                payload =
                    [format!("{:x}\r\n", payload.len()).as_bytes(), &payload, b"\r\n0\r\n\r\n"].concat();
            }
            let transfer = if says_chunked { "Transfer-Encoding: chunked\r\n" } else { "" };
            [
                format!("HTTP/1.1 200 OK\r\n{transfer}Content-Encoding: {encoding}\r\n\r\n").into_bytes(),
                payload,
            ]
            .concat()
        },
    )
}

fn archive() -> impl Strategy<Value = Vec<u8>> {
    (prop::collection::vec(response(), 0..6), any::<bool>(), 0..4).prop_map(|(blocks, is_arc, framing)| {
        let records = blocks.iter().map(|block| {
            let (url, length) = ("http://example.org/", block.len());
            let warc =
                format!("WARC/1.0\r\nWARC-Type: response\r\nWARC-Target-URI: {url}\r\nWARC-Date: 2020\r\n");
            match is_arc {
                true => {
                    [format!("{url} 192.0.2.1 19990102030405 text/html {length}\n").as_bytes(), block, b"\n"]
                        .concat()
                }
                false => [format!("{warc}Content-Length: {length}\r\n\r\n").as_bytes(), block, b"\r\n\r\n"]
                    .concat(),
            }
        });
        match framing {
            0 => records.flatten().collect(),
            1 => records.flat_map(|record| gzip(&record)).collect(),
            2 => gzip(&records.flatten().collect::<Vec<_>>()),
            _ => records.flat_map(|record| zstd::encode_all(&record[..], 1).unwrap_or_default()).collect(),
        }
    })
}

fn damaged(sound: impl Strategy<Value = Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    let edits = prop::collection::vec((any::<[Index; 2]>(), 0..4, any::<u8>()), 0..4);
    (sound, edits).prop_map(|(mut bytes, edits)| {
        for ([at, other], kind, byte) in edits {
            let (at, other) = (at.index(bytes.len() + 1), other.index(bytes.len() + 1));
            let (removed, added) = match kind {
                0 => (1, vec![byte]),
                1 => (usize::from(byte), Vec::new()),
                2 => (0, bytes[other..].iter().take(byte.into()).copied().collect()),
                _ => (0, vec![0; usize::from(byte % 16)]),
            };
            bytes.splice(at..bytes.len().min(at + removed), added);
        }
        bytes
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn archives(bytes in damaged(archive())) {
        invariants::archive(&bytes);
    }

    #[test]
    fn responses(bytes in damaged(response())) {
        invariants::response(&bytes);
    }

    #[test]
    fn urls(bytes in damaged("(https?://|dns:)?[a-zé0-9.%@:\\[\\]]{0,12}[/?#&=%.a-fA-F0-9 ]{0,20}".prop_map(String::into_bytes))) {
        invariants::url(&bytes);
    }

    #[test]
    fn index_lines(bytes in damaged(select(&INDEXES[..]).prop_map(Vec::from))) {
        invariants::cdx(&bytes);
    }

    #[test]
    fn times(text in "[0-9]{4}(-?[01][0-9](-?[0-3][0-9](T?[0-2][0-9](:?[0-6][0-9]){0,2}(\\.[0-9]{0,12})?)?)?)?(Z|[+-][0-2][0-9]:?[0-6]0)?") {
        invariants::time(text.as_bytes());
    }
}
