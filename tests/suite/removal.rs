//! `remove` and `compact`: what goes, what stays out, what is erased, and who may be reading meanwhile.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::time::Duration;

use serde_json::json;
use warcstore::Source;

use crate::archives::{
    DATE, Record, arc_record, gzip, gzip_at, gzip_warc, noise, pages, plain_warc, sha1, zip,
};
use crate::harness::{Scratch, bodies, copy_folder, files_in, holds, is_blob};

fn stored(bytes: Vec<u8>) -> Vec<u8> {
    gzip_at(bytes, flate2::Compression::none())
}

/// The records in each framing, with no real compression, so that their bytes can be found on disk.
fn in_each_framing(records: &[Record], quoted: &str) -> [(&'static str, Vec<u8>); 4] {
    let members: Vec<u8> = records.iter().flat_map(|record| stored(record.plain())).collect();
    let entries = [("pages/pages.jsonl", quoted.as_bytes()), ("archive/a.warc.gz", &members)];
    let wacz = zip(&entries, zip::CompressionMethod::STORE);
    [
        ("a.warc.gz", members),
        ("a.warc", plain_warc(records)),
        ("whole.warc.gz", stored(plain_warc(records))),
        ("a.wacz", wacz),
    ]
}

const PRIVATE: &str = "http://a.example/zq7xk2wv9";

/// Two pages, and a private capture with its request and a revisit of it.
fn with_secret(secret: &[u8]) -> Vec<Record> {
    let private = Record::typed(PRIVATE, DATE, "image/png", secret);
    let revisit = Record::revisit("http://example.org/copy", DATE).with("WARC-Payload-Digest", sha1(secret));
    [pages(2), vec![Record::request_for(&private), private, revisit]].concat()
}

#[test]
fn a_takedown_erases_the_bytes_in_any_framing() {
    let secret = noise(7, 5000);
    for (name, bytes) in in_each_framing(&with_secret(&secret), PRIVATE) {
        let other = Record::page("http://example.net/", DATE, "").gzip();
        let scratch = Scratch::with_store(&[(name, bytes), ("other.warc.gz", other)]);
        let is_on_disk = |bytes: &[u8]| scratch.is_on_disk("store", bytes);
        let preview = scratch
            .run("remove store *.a.example")
            .exits(1)
            .says("example.org/copy at 20200304050607 loses its original");
        assert!(
            preview.text().contains(PRIVATE) && scratch.bodies().len() == 5 && is_on_disk(&secret[999..1031])
        );
        scratch.run("backup store -o earlier").quietly();
        scratch.run_with_input("remove store *.a.example", b"y\n").exits(0);
        scratch.run("ingest store in").quietly();
        scratch.run("compact store").quietly();
        assert!(!is_on_disk(&secret[999..1031]) && !is_on_disk(b"zq7xk2wv9"), "{name}");
        assert!(scratch.is_on_disk("earlier", &secret[999..1031]));
        assert_eq!(
            scratch.bodies().iter().map(|(_, body)| body.is_some()).collect::<Vec<_>>(),
            [true, true, true, false]
        );
        scratch.run("verify store").quietly();
        let warnings =
            scratch.run("restore store -o left").exits(3).says(&format!("{name} is not whole")).stderr;
        scratch.run("ingest again left").quietly();
        assert_eq!((warnings.lines().count(), scratch.run("query again --count").text()), (1, "4\n".into()));
    }
}

#[test]
fn a_removed_capture_stays_out_whatever_file_brings_it_until_it_is_readmitted() {
    let secret = noise(8, 5000);
    let [first, others @ ..] = in_each_framing(&with_secret(&secret), PRIVATE);
    let scratch = Scratch::with_store(&[first]);
    scratch.run("remove store *.a.example --yes").exits(0);
    scratch.run("remove store --file a.warc.gz --yes").exits(0);
    scratch.run("compact store").quietly();
    others.iter().for_each(|(name, bytes)| scratch.write(&format!("in/{name}"), bytes));
    assert!(scratch.run("ingest store in").quietly().text().contains("Left out 4 captures"));
    assert!(!scratch.is_on_disk("store", &secret[999..1031]) && !scratch.is_on_disk("store", b"zq7xk2wv9"));
    assert_eq!(
        (scratch.rows("*.a.example", "url").len(), scratch.rows("--every-copy", "url").len()),
        (0, 12)
    );
    scratch.run("verify store").quietly();

    scratch.run("ingest store in --readmit").exits(0).says("has lifted the removal");
    scratch.assert_restores(&["a.warc.gz", "a.warc", "whole.warc.gz", "a.wacz"]);
    let last = scratch.run("files store --removals --format jsonl --fields kind,captures").json().pop();
    assert_eq!(last, Some(json!({"kind": "readmission", "captures": 4})));
    scratch.run("remove store --file a.warc --yes").exits(0);
    scratch.run("ingest store in").quietly();
    assert_eq!(scratch.rows("*.a.example --every-copy", "url").len(), 4);
}

#[test]
fn a_takedown_survives_shorter_and_longer_copies_of_its_file() {
    let records = pages(5);
    let scratch = Scratch::with_store(&[
        ("monday.warc.gz", gzip_warc(&records[..2])),
        ("tuesday.warc.gz", gzip_warc(&records[..3])),
    ]);
    scratch.run("remove store example.org/0 --yes").quietly();
    scratch.write("in/sunday.warc.gz", records[0].gzip());
    scratch.write("in/wednesday.warc.gz", gzip_warc(&records));
    scratch.run("ingest store in").quietly();
    assert_eq!(scratch.rows("", "url"), [1, 2, 3, 4].map(|n| format!("http://example.org/{n}")));
    scratch.run("restore store -o left").exits(3);
    assert_eq!(scratch.read("left/sunday.warc.gz")[..2], *b"\x1f\x8b");
}

#[test]
fn a_file_that_is_cut_off_where_another_lost_a_record_is_its_copy_only_if_it_is_that_record() {
    let page = |url, seed| Record::typed(url, DATE, "image/png", noise(seed, 3000)).plain();
    let [first, removed, other] =
        [("http://example.org/a", 1), ("http://example.org/b", 2), ("http://example.org/c", 3)]
            .map(|(url, seed)| page(url, seed));
    let as_it_is: fn(Vec<u8>) -> Vec<u8> = |bytes| bytes;
    for (extension, compress) in [("warc", as_it_is), ("warc.gz", stored)] {
        let [whole, same, another] = ["whole", "same", "other"].map(|name| format!("{name}.{extension}"));
        let after_first = |record: &[u8]| compress([&first[..], record].concat());
        let scratch = Scratch::with_store(&[(&whole, after_first(&removed))]);
        scratch.run("remove store example.org/b --yes").quietly();
        scratch.write(&same, &after_first(&removed)[..first.len() + 600]);
        scratch.write(&another, &after_first(&other)[..first.len() + 600]);
        scratch.run(&format!("ingest store {same} {another}")).exits(3);
        assert_eq!(scratch.rows("--every-copy", "filename"), [another.clone(), whole]);
        scratch.run(&format!("restore store --file {another} -o back")).exits(0);
        assert!(scratch.read(&format!("back/{another}")) == scratch.read(&another));
    }
}

#[test]
fn to_remove_the_file_of_one_copy_is_no_takedown() {
    let records = pages(2);
    let scratch =
        Scratch::with_store(&[("a.warc", plain_warc(&records)), ("b.warc.gz", gzip_warc(&records))]);
    scratch.run("remove store --file a.warc --yes").quietly();
    assert_eq!(scratch.rows("--every-copy", "filename"), ["b.warc.gz"; 2]);
    scratch.run("ingest store in").quietly();
    assert_eq!(scratch.rows("", "copy_count"), ["2"; 2]);
    // A selection is a takedown, even if it names only one of the copies.
    scratch.run("remove store --filter filename=b.warc.gz --yes").quietly();
    assert!(scratch.rows("--every-copy", "filename").is_empty());
}

#[test]
fn a_restored_wacz_is_a_wacz_that_passes_its_own_checksums() {
    let scratch = Scratch::new();
    scratch.write("a.warc.gz", gzip_warc(&pages(3)));
    scratch.run("export a.warc.gz --format wacz -o site.wacz").exits(0);
    scratch.run("ingest store site.wacz").quietly();
    for (url, left) in [("example.org/1", "2\n"), ("example.org/*", "0\n")] {
        scratch.run(&format!("remove store {url} --yes")).quietly();
        scratch.run("restore store -o out --force").exits(3);
        let package = zip::ZipArchive::new(std::io::Cursor::new(scratch.read("out/site.wacz"))).unwrap();
        assert!(
            package.index_for_name("datapackage.json").is_some()
                && !scratch.is_on_disk("out", b"example.org/1")
        );
        scratch.run(&format!("ingest again-{} out", left.trim())).quietly();
        assert_eq!(scratch.run("query out --count").text(), left);
    }
}

#[test]
fn a_removed_file_is_gone_and_can_come_back() {
    let records = pages(6);
    let scratch = Scratch::with_store(&[
        ("a.warc.gz", gzip(plain_warc(&records[..4]))),
        ("b.warc.gz", gzip_warc(&records[4..])),
    ]);
    scratch.run("remove store --yes").exits(2);
    scratch.run("remove store --file c.warc.gz --yes").exits(1).says("warcstore files");
    assert!(scratch.run("remove store --file a.warc.gz --dry-run").quietly().text().contains("4 captures"));
    scratch.run("remove store --file a.warc.gz --yes").quietly();
    scratch.run("verify store").quietly();
    assert_eq!(scratch.rows("--from 2020 --to 2020", "filename"), ["b.warc.gz"; 2]);
    scratch.assert_restores(&["b.warc.gz"]);
    scratch.run("ingest store in").quietly();
    scratch.assert_restores(&["a.warc.gz", "b.warc.gz"]);
}

#[test]
fn a_file_takes_its_copies_with_it_and_a_copy_goes_alone() {
    let records = pages(3);
    let scratch = Scratch::with_store(
        &[1, 2, 3].map(|n| (["a.warc.gz", "b.warc.gz", "c.warc.gz"][n - 1], gzip_warc(&records[..n]))),
    );
    let said = scratch.run("remove store --file a.warc.gz --yes").quietly().text();
    assert!(said.contains("The captures of a.warc.gz stay, because c.warc.gz holds them too"), "{said}");
    scratch.assert_restores(&["b.warc.gz", "c.warc.gz"]);
    assert!(
        scratch
            .run("remove store --file c.warc.gz --yes")
            .quietly()
            .text()
            .contains("2 files: c.warc.gz, b.warc.gz")
    );
    scratch.assert_restores(&[]);
}

/// After a second's wait the commit starts a flush of its own, which the writer must not take for finished.
#[test]
fn a_removal_that_is_confirmed_late_is_atomic_and_leaves_a_store_that_opens() {
    let records = pages(3);
    let scratch =
        Scratch::with_store(&[0, 1, 2].map(|n| (["a.warc", "b.warc", "c.warc"][n], records[n].plain())));
    let before = scratch.read("store/COMMITTED");
    let start = |number: usize| {
        copy_folder(&scratch.path("store"), &scratch.path(&format!("s{number}")));
        let mut child =
            scratch.command(&format!("remove s{number} --file a.warc --file b.warc")).spawn().unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        child
    };
    let removals: Vec<_> = (0..18).map(start).collect();
    std::thread::sleep(Duration::from_millis(1200));
    for (number, mut child) in removals.into_iter().enumerate() {
        child.stdin.take().unwrap().write_all(b"y\n").unwrap();
        match number % 3 {
            0 => assert!(child.wait().unwrap().success()),
            1 => std::thread::sleep(Duration::from_millis(number as u64 * 2)),
            _ => {
                while child.try_wait().unwrap().is_none()
                    && scratch.read(&format!("s{number}/COMMITTED")) == before
                {}
            }
        }
        child.kill().unwrap();
        child.wait().unwrap();
        scratch.run(&format!("verify s{number}")).quietly();
        let count = scratch.run(&format!("query s{number} --count")).quietly().text();
        assert!(count == "1\n" || (count == "3\n" && number % 3 == 1), "{number}: {count}");
    }
}

#[test]
fn what_a_killed_ingest_left_on_disk_is_erased_too() {
    let (scratch, secret) = (Scratch::new(), noise(1, 4000));
    let film = |url: &str, body: Vec<u8>| Record::typed(url, DATE, "video/mp4", body);
    let others = (0..8).map(|n| film(&format!("http://example.org/{n}"), noise(n + 2, 4 << 20)));
    // The second copy of the secret is in a later chunk of its record, which is written before the first.
    let private =
        film(PRIVATE, [secret.clone(), noise(0, 9 << 20), secret.clone(), noise(0, 9 << 20)].concat());
    scratch.write("in/a.warc", plain_warc(&[private].into_iter().chain(others).collect::<Vec<_>>()));
    let mut child = scratch.command("ingest store in").spawn().unwrap();
    while child.try_wait().unwrap().is_none() && scratch.blob_bytes("store") < 8 << 20 {}
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(scratch.is_on_disk("store", &secret[..40]));
    scratch.run("backup store -o early").quietly();
    assert_eq!(scratch.is_on_disk("early", &secret[..40]), scratch.blob_bytes("early") > 0);

    scratch.run("ingest store in").quietly();
    scratch.run("remove store *.a.example --yes").quietly();
    scratch.run("compact store").quietly();
    assert!(!scratch.is_on_disk("store", &secret[..40]) && scratch.blob_bytes("store") < 33 << 20);
}

#[test]
fn an_open_reader_keeps_its_state_and_compact_waits_for_it() {
    let (secret, records) = (noise(3, 3000), pages(2));
    let page = |body: &[u8]| stored(Record::typed(PRIVATE, DATE, "image/png", body).plain());
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(&records)), ("b.warc.gz", page(&secret))]);
    let (expected, older) = (scratch.bodies(), Source::open(scratch.path("store")).unwrap());
    scratch.run("remove store example.org/0 --yes").quietly();
    scratch.run("remove store --file b.warc.gz --yes").quietly();
    // This capture has the URL, the time and the offset of the one that has gone.
    scratch.write("in/b.warc.gz", page(&noise(4, 3000)));
    scratch.run("ingest store in").quietly();
    let newer = Source::open(scratch.path("store")).unwrap();
    scratch.run("compact store").exits(3).says("nothing was erased from store");
    assert!(bodies(&older) == expected);
    drop(older);
    scratch.run("compact store").quietly();
    assert!(!scratch.is_on_disk("store", &secret[..40]) && bodies(&newer) == scratch.bodies());
}

#[test]
fn the_log_keeps_what_was_asked_and_why_but_no_content() {
    let scratch =
        Scratch::with_store(&[("a.warc.gz", gzip_warc(&pages(3))), ("b.warc", plain_warc(&pages(1)))]);
    scratch
        .run("remove store example.org/* --contains of␣page␣2|wq8zj3 --reason court␣order␣7 --yes")
        .quietly();
    scratch.run("remove store --file b.warc --yes").quietly();
    scratch.run("remove store example.org/1 --dry-run").quietly();
    scratch.run("compact store").quietly();
    let log = scratch
        .run("files store --removals --format jsonl --fields url,files,captures,reason,kind")
        .quietly()
        .json();
    let first = json!({"url": "example.org/*", "files": ["a.warc.gz"], "captures": 1, "reason": "court order 7", "kind": "captures"});
    assert_eq!(
        log,
        [first, json!({"url": null, "files": ["b.warc"], "captures": 1, "reason": null, "kind": "files"})]
    );
    let time = scratch.run("files store --removals --format jsonl").json()[0]["time"]
        .as_str()
        .unwrap()
        .parse::<warcstore::Period>();
    assert!(time.unwrap().start().unix_seconds().abs_diff(warcstore::Timestamp::now().unix_seconds()) < 600);
    let ledger = zstd::decode_all(&scratch.read("store/LEDGER")[..]).unwrap();
    assert!(holds(&ledger, b"court order 7") && !holds(&ledger, b"wq8zj3"));
}

#[test]
fn remove_names_the_close_relatives_that_it_leaves() {
    let urls = [
        "example.com/",
        "example.com/private/",
        "example.com/private/?page=2",
        "example.com/private/a",
        "blog.example.com/",
    ];
    let records = urls.map(|url| Record::page(&format!("http://{url}"), DATE, url));
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(&records))]);
    for (url, expected) in [
        ("example.com/private/*", &[(1, "example.com/private/"), (1, "example.com/private/?*")][..]),
        ("example.com", &[(3, "example.com/*"), (1, "*.example.com")]),
        (
            "https://www.example.com/private",
            &[(1, "https://www.example.com/private/*"), (1, "https://www.example.com/private?*")],
        ),
        ("example.com --match host", &[(1, "*.example.com")]),
        ("*.example.com", &[]),
    ] {
        let said = scratch.run(&format!("remove store {url} --dry-run")).quietly().text();
        let left: Vec<&str> = said.lines().filter(|line| line.starts_with("It leaves")).collect();
        assert_eq!(left.len(), expected.len(), "{said}");
        for (line, (count, pattern)) in left.iter().zip(expected) {
            assert!(
                line.starts_with(&format!("It leaves {count} ")) && line.contains(&format!("'{pattern}'")),
                "{said}"
            );
        }
    }
}

#[test]
fn a_conversion_in_another_file_goes_with_its_capture() {
    let page = pages(1).remove(0);
    let text =
        Record::new("conversion", "http://example.org/0", DATE, "the text").with("WARC-Refers-To", page.id());
    let scratch = Scratch::with_store(&[("a.warc.gz", page.gzip()), ("a.wet", text.plain())]);
    scratch.run("remove store example.org/0 --yes").quietly();
    scratch.run("restore store --file a.wet -o out").exits(3).says("a.wet is not whole");
    assert!(!scratch.is_on_disk("out", b"the text"));
}

#[test]
fn compact_puts_bodies_in_key_order() {
    let record =
        |n: u64| Record::typed(&format!("http://example.org/{n:02}"), DATE, "image/png", noise(n, 2000));
    let scratch = Scratch::new();
    for file in 0..3 {
        scratch.write(
            &format!("in/{file}.warc"),
            plain_warc(&(0..10).map(|n| record((9 - n) * 3 + file)).collect::<Vec<_>>()),
        );
        scratch.run("ingest store in").quietly();
    }
    scratch.run("compact store").quietly();
    let blobs: Vec<_> = files_in(&scratch.path("store")).into_iter().filter(|path| is_blob(path)).collect();
    let blob = fs::read(&blobs[0]).unwrap();
    let positions: Vec<_> = (0..30)
        .map(|n| blob.windows(16).position(|window| window == &noise(n, 2000)[1000..1016]).unwrap())
        .collect();
    assert!(blobs.len() == 1 && positions.is_sorted());
}

#[test]
fn a_damaged_copy_goes_with_its_capture_and_other_damage_is_named() {
    let secret = noise(9, 5000);
    let private = Record::typed(PRIVATE, DATE, "image/png", &secret);
    let (scratch, other) =
        (Scratch::new(), private.clone().with("WARC-Date", "2021").with("WARC-Record-ID", "<urn:x>"));
    scratch.write("in/sound.warc", plain_warc(&[pages(1).remove(0), private.clone()]));
    scratch.write("in/short.warc", [private.misdeclared(10), pages(1)[0].plain()].concat());
    scratch.write("in/other.warc", &other.plain()[..600]);
    scratch.run("ingest store in").exits(3);
    scratch
        .run("remove store *.a.example --yes")
        .exits(0)
        .says("other.warc, offset 0: a damaged record of http://a.example/");
    scratch.write("in/cut.warc.gz", &stored(private.plain())[..3000]);
    scratch.run("ingest store in").exits(3);
    scratch.run("compact store").quietly();
    assert!(!scratch.is_on_disk("store", &secret[999..1031]));
}

#[test]
fn a_removed_arc_record_does_not_come_back_as_warc() {
    let scratch = Scratch::with_store(&[("a.arc", arc_record("http://example.org/", "page", 0))]);
    scratch.run("export store --format warc -o converted.warc.gz").exits(0);
    scratch.run("remove store example.org --yes").quietly();
    scratch.run("ingest store converted.warc.gz").quietly();
    assert!(scratch.bodies().is_empty());
}

#[test]
fn a_cut_off_file_is_no_copy_of_one_that_has_another_record_there_and_has_lost_its_compression() {
    let [first, one, other] = [1, 2, 3].map(|n| {
        Record::typed(&format!("http://example.org/{n}"), DATE, "image/png", noise(n, 3000)).plain()
    });
    let after_first = |record: &[u8]| stored([&first[..], record].concat());
    let scratch = Scratch::with_store(&[("whole.warc.gz", after_first(&one))]);
    scratch.run("remove store example.org/1 --yes").quietly();
    scratch.write("same.warc.gz", &after_first(&one)[..first.len() + 600]);
    scratch.write("other.warc.gz", &after_first(&other)[..first.len() + 600]);
    scratch.run("ingest store same.warc.gz other.warc.gz");
    let listing = scratch.run("files store --format csv --fields filename,copy_of").text();
    assert!(
        listing.contains("same.warc.gz,whole.warc.gz") && !listing.contains("other.warc.gz,whole"),
        "{listing}"
    );
}
