//! Outputs are compressed as their names say.

use std::io::Read;

use crate::archives::{gzip_warc, pages};
use crate::harness::Scratch;

fn store() -> Scratch {
    Scratch::with_store(&[("a.warc.gz", gzip_warc(&pages(3)))])
}

fn decompressed(scratch: &Scratch, name: &str) -> Vec<u8> {
    let bytes = scratch.read(name);
    if name.ends_with(".zst") {
        return zstd::decode_all(&bytes[..]).unwrap();
    }
    let mut plain = Vec::new();
    flate2::read::MultiGzDecoder::new(&bytes[..]).read_to_end(&mut plain).unwrap();
    plain
}

#[test]
fn a_compressed_output_holds_what_a_plain_one_does() {
    let scratch = store();
    scratch.run("rules store add block example.com/a").exits(0);
    let exports = ["csv", "jsonl", "links", "lineage", "parquet"]
        .map(|format| format!("export store --format {format} -o"));
    let others = ["index in -o", "index in --format cdx -o", "rules store export"];
    for command in exports.iter().map(String::as_str).chain(others) {
        scratch.run(&format!("{command} out --force")).exits(0);
        for name in ["out.gz", "out.zst", "OUT.GZ"] {
            scratch.run(&format!("{command} {name} --force")).exits(0);
            assert_eq!(decompressed(&scratch, name), scratch.read("out"), "{command} {name}");
        }
    }
}

#[test]
fn a_compressed_archive_or_index_is_a_source_again() {
    let scratch = store();
    let listing = |source: &str| scratch.run(&format!("query {source} --fields url,text")).quietly().text();
    for ending in ["gz", "zst"] {
        for (format, start) in [("warc", "WARC/"), ("wat", "WARC/"), ("wet", "WARC/"), ("wacz", "PK")] {
            scratch.run(&format!("export store --format {format} -o a.{format}.{ending}")).exits(0);
            assert!(decompressed(&scratch, &format!("a.{format}.{ending}")).starts_with(start.as_bytes()));
        }
        // An index needs each record to be compressed by itself.
        scratch.run(&format!("index a.warc.{ending} -o a.cdxj.{ending}")).exits(0);
        assert_eq!(listing(&format!("a.cdxj.{ending}")), listing("store"));
    }
}

#[test]
fn a_folder_cannot_be_named_as_a_compressed_file() {
    let scratch = store();
    for command in [
        "export store --format files",
        "export store --format dataset",
        "graph store",
        "index in --format zipnum",
    ] {
        scratch.run(&format!("{command} -o out.gz")).exits(2).says("named as a compressed file");
        assert!(!scratch.path("out.gz").exists());
    }
}
