//! A packed store is smaller, and answers and restores as before.

use std::fs;
use std::io::Read;
use std::ops::ControlFlow;
use std::process::Command;
use std::time::Instant;

use fastrand::Rng;
use flate2::Compression;
use warcstore::{Error, Pack, Source, Value};

use crate::archives::{DATE, Record, arc_record, gzip, gzip_at, noise, plain_warc, sha1, zip};
use crate::client::Served;
use crate::harness::{Scratch, bodies, copy_folder, files_in, holds, is_blob};

const LISTING: &str = "--format jsonl --fields url,timestamp,filename,offset,length,digest,body_sha1";

fn members(records: &[Record]) -> Vec<u8> {
    records.iter().flat_map(|record| gzip_at(record.plain(), Compression::best())).collect()
}

fn prose(seed: u64, words: usize) -> String {
    let mut rng = Rng::with_seed(seed);
    (0..words).map(|_| sha1([rng.u8(..)])[5..5 + rng.usize(2..9)].to_lowercase() + " ").collect()
}

/// A year's crawl of one site. Every other page has a new footer, and no picture has changed.
fn crawl(year: u64, pages: u64) -> Vec<u8> {
    let date = format!("{year}-03-04T05:06:07Z");
    let records = (0..pages).flat_map(|n| {
        let text = format!("{}{}{}", prose(0, 600), prose(n + 1, 600), year * (n % 2));
        let page = Record::page(&format!("http://example.org/{n}"), &date, text);
        let picture =
            Record::typed(&format!("http://example.org/{n}.png"), &date, "image/png", noise(n, 9000));
        [Record::request_for(&page), page, picture]
    });
    members(&records.collect::<Vec<_>>())
}

fn three_crawls(pages: u64) -> (Scratch, [&'static str; 3]) {
    let names = ["2011.warc.gz", "2012.warc.gz", "2013.warc.gz"];
    let files: Vec<_> =
        names.into_iter().zip(2011..).map(|(name, year)| (name, crawl(year, pages))).collect();
    (Scratch::with_store(&files), names)
}

#[track_caller]
fn pack(scratch: &Scratch, arguments: &str) -> Value {
    scratch.run(&format!("pack {arguments} --json")).exits(0).json().remove(0)
}

fn counts(report: &Value) -> [u64; 3] {
    ["packed_records", "duplicate_bodies", "kept_records"].map(|name| report[name].as_u64().unwrap())
}

fn size(scratch: &Scratch, folder: &str) -> u64 {
    files_in(&scratch.path(folder)).iter().map(|file| file.metadata().unwrap().len()).sum()
}

fn listing(scratch: &Scratch, store: &str) -> String {
    scratch.run(&format!("query {store} {LISTING}")).quietly().text()
}

#[test]
fn repeated_crawls_shrink_and_come_back_whole() {
    let (scratch, names) = three_crawls(150);
    let before = (listing(&scratch, "store"), size(&scratch, "store"));
    scratch.run("export store --format warc -o before.warc.gz").exits(0);
    let estimate = pack(&scratch, "store --dry-run")["bytes_after"].as_f64().unwrap();
    assert_eq!(size(&scratch, "store"), before.1);

    let report = scratch.run("pack store --json").exits(0).says("of spare disk").json().remove(0);
    let (after, input) = (size(&scratch, "store"), size(&scratch, "in"));
    assert_eq!(counts(&report), [1350, 2 * (150 + 75), 0]);
    assert_eq!(
        [&report["bytes_before"], &report["bytes_after"], &report["input_bytes"]],
        [before.1, after, input]
    );
    assert!(after < input * 2 / 5, "{after} of {input}");
    assert!((0.75..1.25).contains(&(estimate / after as f64)), "{estimate} for {after}");

    assert!(listing(&scratch, "store") == before.0);
    scratch.assert_restores(&names);
    scratch.run("verify store").quietly();
    scratch.run("export store --format warc -o after.warc.gz").exits(0);
    // Each export starts with a warcinfo record of its own.
    let records = |name| scratch.read(name).into_iter().rev().take(input as usize).collect::<Vec<_>>();
    assert!(records("before.warc.gz") == records("after.warc.gz"));
    assert!(scratch.run("pack store").quietly().text().contains("nothing new"));
}

#[test]
fn sizes_on_disk_are_shown_only_when_asked_for() {
    let (scratch, _) = three_crawls(40);
    let shares = || -> Vec<u64> {
        let rows = scratch.run("files store --format jsonl --fields disk_bytes").quietly().json();
        rows.iter().map(|row| row["disk_bytes"].as_u64().unwrap()).collect()
    };
    assert!(shares().iter().sum::<u64>().abs_diff(size(&scratch, "store")) < 3);
    pack(&scratch, "store");
    let (shares, disk) = (shares(), size(&scratch, "store"));
    assert!(shares.iter().all(|share| share.abs_diff(disk / 3) < disk / 30), "{shares:?} of {disk}");
    let stats: Value =
        serde_json::from_slice(&scratch.run("stats store --disk --format json").stdout).unwrap();
    assert_eq!([&stats["disk"]["disk_bytes"], &stats["disk"]["input_bytes"]], [disk, size(&scratch, "in")]);
    assert!(scratch.run("stats store --disk").quietly().text().contains("of input"));
    for command in ["files store --format jsonl", "stats store --format json", "stats store"] {
        assert!(!scratch.run(command).quietly().text().contains("disk"));
    }
}

#[test]
fn a_later_pack_takes_only_what_is_new_and_shares_with_the_old() {
    let (first, second) = (crawl(2011, 40), crawl(2012, 40));
    let scratch = Scratch::with_store(&[("a.warc.gz", first.clone())]);
    assert_eq!(counts(&pack(&scratch, "store")), [120, 0, 0]);
    let grown = [first, second].concat();
    scratch.write("in/a.warc.gz", &grown[..grown.len() - 100]);
    scratch.run("ingest store in").exits(3);
    assert_eq!(counts(&pack(&scratch, "store")), [119, 59, 0]);
    scratch.write("in/a.warc.gz", grown);
    scratch.run("ingest store in").exits(0);
    assert_eq!(counts(&pack(&scratch, "store")), [1, 1, 0]);
    scratch.assert_restores(&["a.warc.gz"]);
    scratch.run("verify store").quietly();
}

#[test]
fn bodies_are_equal_by_their_bytes_and_not_by_their_digests() {
    let record = |n: u64, mime, seed, declared: &str| {
        Record::typed(&format!("http://example.org/{n}"), DATE, mime, noise(seed, 5000))
            .with("WARC-Payload-Digest", sha1(declared))
    };
    let records =
        [record(0, "text/html", 1, "a"), record(1, "text/html", 2, "a"), record(2, "image/png", 1, "b")];
    let scratch = Scratch::with_store(&[("a.warc.gz", members(&records))]);
    let expected = scratch.bodies();
    assert_eq!(counts(&pack(&scratch, "store")), [3, 1, 0]);
    assert!(scratch.bodies() == expected);
}

#[test]
fn every_kind_of_file_survives_and_what_cannot_be_rebuilt_is_counted() {
    let page = |n: u64| Record::page(&format!("http://example.org/{n}"), DATE, prose(n, 900));
    let two_members = [gzip(&page(5).plain()[..900]), gzip(&page(5).plain()[900..])].concat();
    let files = [
        (
            "plain.warc",
            plain_warc(&[page(1), Record::new("metadata", "http://example.org/1", DATE, prose(9, 500))]),
        ),
        ("whole.warc.gz", gzip(plain_warc(&[page(2), page(3)]))),
        ("frames.warc.zst", zstd::encode_all(&page(4).plain()[..], 3).unwrap()),
        ("split.warc.gz", two_members),
        ("old.arc", arc_record("http://example.org/6", &prose(6, 300), 0)),
        ("site.wacz", zip(&[("archive/a.warc.gz", &members(&[page(7)]))], zip::CompressionMethod::Stored)),
        ("padded.warc.gz", gzip_at([page(8).plain(), b"\r\n".repeat(40)].concat(), Compression::best())),
    ];
    let scratch = Scratch::with_store(&files);
    scratch.write("elsewhere.warc.gz", members(&[page(10)]));
    scratch.run("ingest store elsewhere.warc.gz --in-place").quietly();
    let before = listing(&scratch, "store");
    assert_eq!(counts(&pack(&scratch, "store")), [7, 0, 2]);
    assert!(listing(&scratch, "store") == before);

    fs::rename(scratch.path("elsewhere.warc.gz"), scratch.path("in/elsewhere.warc.gz")).unwrap();
    scratch.run("ingest store in").exits(0);
    assert_eq!(counts(&pack(&scratch, "store")), [1, 0, 0]);
    scratch.run("compact store").quietly();
    scratch.assert_restores(&[&files.map(|(name, _)| name)[..], &["elsewhere.warc.gz"]].concat());
    scratch.run("verify store").quietly();
}

#[test]
fn large_records_are_packed_under_their_readers_and_the_server() {
    let film = |year: &str| Record::typed("http://example.org/film", year, "video/mp4", noise(1, 9 << 20));
    let file =
        members(&[film("2011"), Record::page("http://example.org/", DATE, prose(1, 900)), film("2012")]);
    let scratch = Scratch::with_store(&[("a.warc.gz", file.clone()), ("b.warc", film("2013").plain())]);
    let (expected, source) = (scratch.bodies(), Source::open(scratch.path("store")).unwrap());
    let capture = source.first(&warcstore::Query::url("example.org/film")).unwrap().unwrap();
    let (mut half_read, mut body) = (capture.body_reader().unwrap().unwrap(), vec![0; 1000]);
    half_read.read_exact(&mut body).unwrap();
    let server = Served::start(&scratch, "store");

    assert_eq!(counts(&pack(&scratch, "store")), [4, 2, 0]);
    assert!(size(&scratch, "store") < 10 << 20);
    half_read.read_to_end(&mut body).unwrap();
    assert!(body == noise(1, 9 << 20) && bodies(&source) == expected && scratch.bodies() == expected);
    for range in [5..900, (8 << 20) + 5..(9 << 20) + 9000, file.len() - 70..file.len()] {
        let header = format!("Range: bytes={}-{}", range.start, range.end - 1);
        assert!(server.get_with("/store/warcs/a.warc.gz", &header).body == file[range]);
    }
    scratch.assert_restores(&["a.warc.gz", "b.warc"]);
}

/// All the text in a store's zstd frames, and all its bytes as they are.
fn readable_bytes(scratch: &Scratch) -> Vec<u8> {
    let disk: Vec<u8> =
        files_in(&scratch.path("store")).iter().flat_map(|file| fs::read(file).unwrap()).collect();
    let mut readable = disk.clone();
    for start in memchr::memmem::find_iter(&disk, b"\x28\xb5\x2f\xfd") {
        let mut frame = zstd::Decoder::with_buffer(&disk[start..]).unwrap().single_frame();
        let _ = std::io::copy(&mut frame, &mut readable);
    }
    readable
}

#[test]
fn a_removal_erases_from_blocks_and_a_shared_body_goes_with_its_last_capture() {
    let page = |name: &str, secret: &str| {
        Record::page(&format!("http://example.org/{name}"), DATE, prose(1, 900) + secret).with("X-Note", name)
    };
    let records = [
        page("lone-one", "own secret"),
        page("twin-one", "shared secret"),
        page("twin-two", "shared secret"),
    ];
    let scratch = Scratch::with_store(&[("a.warc.gz", members(&records)), ("b.warc.gz", crawl(2011, 5))]);
    pack(&scratch, "store");
    let is_readable = |texts: [&str; 4]| texts.map(|text| holds(&readable_bytes(&scratch), text.as_bytes()));
    let texts = ["own secret", "lone-one", "shared secret", "twin-one"];
    assert_eq!(is_readable(texts), [true; 4]);
    for (name, left) in [
        ("lone-one", [false, false, true, true]),
        ("twin-one", [false, false, true, false]),
        ("twin-two", [false; 4]),
    ] {
        scratch.run(&format!("remove store example.org/{name} --yes")).exits(0);
        let expected = scratch.bodies();
        scratch.run("compact store").quietly();
        // The log of removals names the URL, so the heads are looked for by their own header.
        let notes = [texts[0], "X-Note: lone-one", texts[2], "X-Note: twin-one"];
        assert_eq!(is_readable(notes), left, "{name}");
        assert!(scratch.bodies() == expected);
    }
    // An erased body must not be shared with a newcomer.
    scratch.write("c.warc.gz", members(&[page("later", "shared secret")]));
    scratch.run("ingest store c.warc.gz").quietly();
    assert_eq!(counts(&pack(&scratch, "store")), [1, 0, 0]);
    scratch.run("verify store").quietly();
}

#[test]
fn a_flipped_byte_names_the_lost_captures_and_an_ingest_mends_it() {
    let (scratch, names) = three_crawls(10);
    let other = [
        Record::page("http://example.org/0b", DATE, prose(77, 900)),
        Record::page("http://b.org/", DATE, "b"),
    ];
    scratch.write("in/other.warc.gz", members(&other));
    scratch.run("ingest store in").quietly();
    let before = listing(&scratch, "store");
    pack(&scratch, "store");
    scratch.corrupt_where("store", &noise(3, 9000)[100..140]);

    scratch.run("get store example.org/3.png").exits(1);
    let report = scratch.run("verify store").exits(1);
    let report = report.text() + &report.stderr;
    let lost: Vec<_> = report.lines().filter(|line| line.contains("the capture of")).collect();
    assert!(
        lost.len() == 3 && lost.iter().all(|line| line.contains("http://example.org/3.png at 201")),
        "{report}"
    );
    scratch.run("ingest store in/2011.warc.gz").exits(1).says("2012.warc.gz");
    scratch.run(&format!("ingest store in/{}", names.join(" in/"))).exits(0);

    scratch.run("verify store").quietly();
    assert!(listing(&scratch, "store") == before);
    assert_eq!(counts(&pack(&scratch, "store")), [90, 30, 0]);
    scratch.assert_restores(&[&names[..], &["other.warc.gz"]].concat());
}

#[test]
fn a_pack_survives_kills_and_a_full_disk_beside_readers() {
    let (scratch, names) = three_crawls(100);
    let whole = listing(&scratch, "store");
    copy_folder(&scratch.path("store"), &scratch.path("unpacked"));
    let started = Instant::now();
    pack(&scratch, "store");
    let (duration, packed_size) = (started.elapsed(), size(&scratch, "store"));
    let (mut rng, mut partial) = (Rng::with_seed(3), 0);
    for round in 0..10 {
        fs::remove_dir_all(scratch.path("store")).unwrap();
        copy_folder(&scratch.path("unpacked"), &scratch.path("store"));
        if let Some(blocks) = [0, 100, 1000].get(round) {
            // A limit on file size makes writes fail as a full disk does, and needs no privileges.
            let script = format!(
                "trap '' XFSZ; ulimit -f {blocks}; exec '{}' pack store",
                env!("CARGO_BIN_EXE_warcstore")
            );
            let output =
                Command::new("sh").args(["-c", &script]).current_dir(scratch.path("")).output().unwrap();
            assert_eq!(output.status.code(), Some(1), "{output:?}");
        } else {
            let mut child = scratch.command("pack store").spawn().unwrap();
            std::thread::sleep(duration.mul_f64(rng.f64()));
            child.kill().and_then(|()| child.wait()).unwrap();
        }
        scratch.run("verify store").quietly();
        let mut child = scratch.command("pack store --json").spawn().unwrap();
        while child.try_wait().unwrap().is_none() {
            assert!(listing(&scratch, "store") == whole);
        }
        let report = serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
        partial += usize::from((1..900).contains(&counts(&report)[0]));
        assert!(size(&scratch, "store") < packed_size * 5 / 4);
        scratch.assert_restores(&names);
    }
    assert!(partial > 0, "no run was left with part of the work");
}

#[test]
fn a_folder_of_stores_is_packed_and_a_stopped_pack_goes_on() {
    let scratch = Scratch::new();
    for year in [2011, 2012] {
        scratch.write(&format!("in/{year}.warc.gz"), crawl(year, 20));
        scratch.run(&format!("ingest store/{year} in/{year}.warc.gz")).quietly();
    }
    let (before, plan) = (listing(&scratch, "store"), Pack::plan(scratch.path("store")).unwrap());
    assert_eq!(plan.bytes(), size(&scratch, "in"));
    let stopped = plan.run(|progress| match progress.bytes_done * 4 > progress.bytes_total * 3 {
        true => ControlFlow::Break(()),
        false => ControlFlow::Continue(()),
    });
    assert!(matches!(stopped, Err(Error::Interrupted)));
    assert!((1..60).contains(&counts(&pack(&scratch, "store"))[0]));
    assert!(listing(&scratch, "store") == before);
    scratch.assert_restores(&["2011.warc.gz", "2012.warc.gz"]);
}

#[test]
fn a_record_that_stays_does_not_keep_its_neighbours_old_bytes() {
    let picture =
        |n: u64| Record::typed(&format!("http://example.org/{n}"), DATE, "image/png", noise(n / 50, 20_000));
    let frames = zstd::encode_all(&picture(100).plain()[..], 3).unwrap();
    let scratch = Scratch::with_store(&[
        ("a.warc.gz", members(&(0..100).map(picture).collect::<Vec<_>>())),
        ("b.warc.zst", frames),
    ]);
    assert_eq!(counts(&pack(&scratch, "store")), [100, 98, 1]);
    let blobs = files_in(&scratch.path("store")).into_iter().filter(|file| is_blob(file));
    assert!(blobs.map(|file| file.metadata().unwrap().len()).sum::<u64>() < 80_000);
    scratch.assert_restores(&["a.warc.gz", "b.warc.zst"]);
}
