//! The parsers of users' files on seeded random input: sound files, then spliced, cut and overwritten.

mod invariants;

use fastrand::Rng;

use crate::archives::{DATE, Record, gzip_warc};
use crate::harness::Scratch;

/// Bytes that mean something to one of the parsers.
#[rustfmt::skip]
const PIECES: [&[u8]; 28] = [
    b"\n", b"\r", b" ", b"\t", b",", b";", b"\"", b"{", b"}", b"[", b"(", b")", b"-", b"*", b"~", b":", b"#", b"\\", b"%", b"\0",
    b"\xff\xfe", b"\xc3", "é".as_bytes(), b"0", b"99999999999999999999", b"null", b"http://", b" OR ",
];

fn mutated(rng: &mut Rng, sound: &[u8]) -> Vec<u8> {
    let mut bytes = sound.to_vec();
    for _ in 0..rng.usize(1..5) {
        let start = rng.usize(..=bytes.len());
        let end = bytes.len().min(start + rng.usize(..[1, 2, 20][start % 3]));
        let from = rng.usize(..sound.len());
        let piece = match rng.u8(..4) {
            0 => &sound[from..sound.len().min(from + rng.usize(..40))],
            1 => &[],
            _ => PIECES[rng.usize(..PIECES.len())],
        };
        // Half of the changes keep the length, so that a record that declares its own stays whole.
        let end = if rng.bool() { bytes.len().min(start + piece.len()) } else { end };
        bytes.splice(start..end, piece.iter().copied());
    }
    bytes
}

/// `MUTATIONS` asks for that many times as many tries.
fn try_mutations(check: fn(&[u8]), tries: u64, sound: &[&[u8]]) {
    let factor = std::env::var("MUTATIONS").map_or(1, |factor| factor.parse().unwrap());
    for seed in 0..tries * factor {
        let bytes = mutated(&mut Rng::with_seed(seed), sound[seed as usize % sound.len()]);
        assert!(std::panic::catch_unwind(|| check(&bytes)).is_ok(), "seed {seed}: {}", bytes.escape_ascii());
    }
}

#[test]
fn crawl_logs() {
    let heritrix = "2020-01-02T03:04:05.000Z 200 10 http://a.example/x?y=1 3+LE http://a.example/ text/html #001 20200102030405000+10 sha1:AB - dup\n";
    let browsertrix = r#"{"timestamp":"2024-01-01T00:00:00.000Z","logLevel":"info","context":"pageStatus","message":"Page Finished","details":{"loadState":4,"page":"https://a.example/"}}
"#;
    try_mutations(
        invariants::crawl_log,
        1000,
        &[heritrix.repeat(3).as_bytes(), browsertrix.repeat(2).as_bytes()],
    );
}

#[test]
fn lists() {
    let sound = [
        &b"# seeds\nexample.org\n*.example.com\nhttp://a.example/b/*\n"[..],
        b"Our sites\n\nName;URL\r\n\"A; b\";http://a.example/\r\nC;c.example\r\n",
    ];
    try_mutations(invariants::list, 2000, &sound);
}

#[test]
fn rules() {
    let sound = br#"org,example)/a### - {"access": "block", "url": "http://example.org/a", "user": "staff"}
org,example, - {"access": "exclude", "before": "2010", "newer": {"years": 1}}
*, - {"access": "allow"}
"#;
    try_mutations(invariants::rules, 2000, &[sound]);
}

#[test]
fn searches() {
    let sound = [
        r#"title:(apple OR "red pear"~3) -cider harv* NOT text:e-mail"#,
        "apple AND 東京 OR -ทำ می\u{200c}روم pear*",
    ];
    try_mutations(invariants::search, 5000, &sound.map(str::as_bytes));
}

fn store() -> Scratch {
    let page = |path| {
        Record::page(&format!("http://example.org/{path}"), DATE, "<title>A</title><a href=b>Link</a>")
    };
    Scratch::with_store(&[("a.warc.gz", gzip_warc(&["a", "b"].map(page)))])
}

#[test]
fn subsets() {
    let scratch = store();
    scratch.run("subset store save all").exits(0);
    let older = std::fs::read(
        crate::harness::files_in(&crate::harness::test_data("format-2/store/SUBSETS")).pop().unwrap(),
    )
    .unwrap();
    try_mutations(invariants::subset, 1000, &[&scratch.read("store/SUBSETS/all.jsonl"), &older]);
}

#[test]
fn derivatives() {
    let scratch = store();
    let exported = |format| {
        scratch.run(&format!("export store --format {format} -o {format}.warc")).exits(0);
        scratch.read(&format!("{format}.warc"))
    };
    let dat = b"filedesc://x.dat 0.0.0.0 20020101000000 alexa/dat 5\nhttp://example.org/ 192.0.2.1 20020101000000 alexa/dat 40\nm text/html\ns 200\nt A title\nl a.example/b\nV 12\n\n";
    try_mutations(invariants::derivative, 60, &[&exported("wat"), &exported("wet"), dat]);
}
