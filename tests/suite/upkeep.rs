//! `verify`, `remove`, `compact`, `backup` and `restore`, and stores of earlier versions.

use std::fs;

use crate::archives::{DATE, Record, gzip, gzip_at, gzip_warc, noise, pages, plain_warc, sha1, zip};
use crate::harness::{Scratch, copy_folder, files_in, test_data};

const LISTING: &str =
    "query store --format jsonl --fields url,timestamp,status,mime,type,filename,offset,body_sha1";

#[test]
fn a_store_of_format_1_still_opens_whole() {
    let scratch = Scratch::new();
    copy_folder(&test_data("format-1/store"), &scratch.path("store"));
    assert_eq!(
        scratch.run(LISTING).exits(0).text(),
        fs::read_to_string(test_data("format-1/captures.jsonl")).unwrap()
    );
    assert!(scratch.run("verify store").exits(3).text().contains("the store is sound"));
    scratch.run("restore store -o restored").quietly();
    let originals = files_in(&test_data("wild")).into_iter().filter(|path| !path.ends_with("expected.json"));
    for original in originals {
        assert!(
            fs::read(scratch.path("restored").join(original.file_name().unwrap())).unwrap()
                == fs::read(original).unwrap()
        );
    }
    scratch.write("new.warc.gz", gzip_warc(&pages(1)));
    let summary = scratch.run("ingest store restored new.warc.gz --json").exits(3).json().remove(0);
    assert_eq!((&summary["files"], &summary["captures"]), (&1.into(), &1.into()));
}

#[test]
fn a_flipped_byte_in_the_store_never_gives_wrong_data() {
    let large: Vec<_> = (0..20)
        .map(|n| Record::typed(&format!("http://example.org/i{n}"), DATE, "image/png", noise(n, 3000)))
        .collect();
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(&[pages(20), large].concat()))]);
    let (expected, mut rng, mut noticed) = (scratch.run(LISTING).text(), fastrand::Rng::with_seed(3), 0);
    for path in files_in(&scratch.path("store")) {
        let original = fs::read(&path).unwrap();
        let tries = if path.to_string_lossy().contains("MANIFEST") { 60 } else { 6 };
        for _ in 0..tries.min(original.len()) {
            let mut flipped = original.clone();
            flipped[rng.usize(..original.len())] ^= 1 << rng.u8(..8);
            fs::write(&path, flipped).unwrap();
            let listing = scratch.run(LISTING);
            if listing.status == 0 {
                assert_eq!(listing.text(), expected, "{path:?}");
            } else {
                assert!(expected.starts_with(&listing.exits(1).says("error: ").text()));
                scratch.run("verify store").exits(1);
                noticed += 1;
            }
        }
        fs::write(&path, original).unwrap();
    }
    assert!(noticed > 40);
}

#[test]
fn verify_checks_the_digests_that_ingest_does_not() {
    let chunked = Record::http(
        "http://example.org/c",
        DATE,
        "200 OK\r\nTransfer-Encoding: chunked",
        "2\r\nab\r\n0\r\n\r\n",
    );
    let records = [
        pages(1).remove(0).with("WARC-Block-Digest", sha1("x")),
        pages(1).remove(0).with("WARC-Payload-Digest", "md5:00000000000000000000000000000000"),
        chunked.clone().with("WARC-Payload-Digest", sha1("ab")),
        chunked,
    ];
    let report =
        Scratch::with_store(&[("a.warc.gz", gzip_warc(&records))]).run("verify store").exits(3).text();
    assert!(report.contains("offset 0: the record does not match its WARC-Block-Digest"));
    assert!(
        report.contains("its WARC-Payload-Digest") && report.contains("sound, 2 problems in the input"),
        "{report}"
    );
}

fn is_on_disk(scratch: &Scratch, secret: &[u8]) -> bool {
    files_in(&scratch.path("store"))
        .iter()
        .any(|path| fs::read(path).unwrap().windows(secret.len()).any(|window| window == secret))
}

#[test]
fn a_takedown_erases_the_bytes_in_any_framing() {
    let (url, secret) = ("http://a.example/zq7xk2wv9", noise(7, 5000));
    let private = Record::typed(url, DATE, "image/png", &secret);
    let revisit = Record::revisit("http://example.org/copy", DATE).with("WARC-Payload-Digest", sha1(&secret));
    let records = [pages(2), vec![Record::request_for(&private), private, revisit]].concat();
    let stored = |bytes| gzip_at(bytes, flate2::Compression::none());
    let members: Vec<u8> = records.iter().flat_map(|record| stored(record.plain())).collect();
    let wacz = zip(
        &[("archive/a.warc.gz", &members), ("pages/pages.jsonl", url.as_bytes())],
        zip::CompressionMethod::STORE,
    );
    for (name, bytes) in [
        ("a.warc.gz", members),
        ("a.warc", plain_warc(&records)),
        ("whole.warc.gz", stored(plain_warc(&records))),
        ("a.wacz", wacz),
    ] {
        let scratch = Scratch::with_store(&[
            (name, bytes),
            ("other.warc.gz", Record::page("http://example.net/", DATE, "").gzip()),
        ]);
        let preview = scratch
            .run("remove store *.a.example")
            .exits(1)
            .says("example.org/copy at 20200304050607 loses its original");
        assert!(
            preview.text().contains(url)
                && scratch.bodies().len() == 5
                && is_on_disk(&scratch, &secret[999..1031])
        );
        scratch.run_with_input("remove store *.a.example", b"y\n").exits(0);
        scratch.run("ingest store in").quietly();
        scratch.run("compact store").quietly();
        assert!(!is_on_disk(&scratch, &secret[999..1031]) && !is_on_disk(&scratch, b"zq7xk2wv9"), "{name}");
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
    scratch.assert_restores(&["b.warc.gz"]);
    scratch.run("ingest store in").quietly();
    scratch.assert_restores(&["a.warc.gz", "b.warc.gz"]);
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
    let blobs: Vec<_> = files_in(&scratch.path("store"))
        .into_iter()
        .filter(|path| path.extension().is_some_and(|kind| kind == "blob"))
        .collect();
    let blob = fs::read(&blobs[0]).unwrap();
    let positions: Vec<_> = (0..30)
        .map(|n| blob.windows(16).position(|window| window == &noise(n, 2000)[1000..1016]).unwrap())
        .collect();
    assert!(blobs.len() == 1 && positions.is_sorted());
}

#[test]
fn a_backup_stands_alone_and_nothing_is_overwritten() {
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(&pages(3)))]);
    scratch.run("backup store -o copy").quietly();
    scratch.run("backup store in").exits(1).says("empty folder");
    scratch.run("restore store -o in").exits(1).says("--force");
    scratch.run("restore store -o in --force").quietly();
    fs::remove_dir_all(scratch.path("store")).unwrap();
    fs::rename(scratch.path("copy"), scratch.path("store")).unwrap();
    scratch.write("in/b.warc.gz", gzip_warc(&pages(1)));
    scratch.run("ingest store in").quietly();
    scratch.assert_restores(&["a.warc.gz", "b.warc.gz"]);
}
