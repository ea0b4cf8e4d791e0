//! Stores that the first release wrote. `tests/data/format-1/history/make.py` says how two of them were made.

use std::fs;
use std::ops::ControlFlow;
use std::time::Instant;

use warcstore::Error;

use crate::archives::{gzip_warc, pages};
use crate::harness::{Scratch, copy_folder, files_in, test_data};

const LISTING: &str = "query store --format jsonl --fields url,timestamp,type,filename,offset,body_sha1";

fn scratch_with(store: &str) -> Scratch {
    let scratch = Scratch::new();
    copy_folder(&test_data(&format!("format-1/{store}")), &scratch.path("store"));
    copy_folder(&test_data("format-1/history/in"), &scratch.path("in"));
    scratch
}

fn expected(name: &str) -> String {
    fs::read_to_string(test_data(&format!("format-1/{name}"))).unwrap()
}

#[test]
fn a_store_of_irregular_archives_opens_whole() {
    let scratch = scratch_with("store");
    let listing =
        "query store --format jsonl --fields url,timestamp,status,mime,type,filename,offset,body_sha1";
    assert_eq!(scratch.run(listing).exits(0).text(), expected("captures.jsonl"));
    assert!(scratch.run("verify store").exits(3).text().contains("the store is sound"));
    scratch.run("restore store -o restored").quietly();
    let originals = files_in(&test_data("wild")).into_iter().filter(|path| !path.ends_with("expected.json"));
    for original in originals {
        let restored = scratch.path("restored").join(original.file_name().unwrap());
        assert!(fs::read(restored).unwrap() == fs::read(original).unwrap());
    }
    scratch.write("new.warc.gz", gzip_warc(&pages(1)));
    let summary = scratch.run("ingest store restored new.warc.gz --json").exits(3).json().remove(0);
    assert_eq!((&summary["files"], &summary["captures"]), (&1.into(), &1.into()));
}

#[test]
fn a_store_with_a_history_is_read_without_being_changed() {
    let scratch = scratch_with("history/store");
    let contents = || {
        // `verify` leaves a note for `status`, which no release needs in order to read the store.
        let files = files_in(&scratch.path("store")).into_iter().filter(|path| !path.ends_with(".VERIFIED"));
        files.map(|path| fs::read(path).unwrap()).collect::<Vec<_>>()
    };
    let before = contents();
    assert_eq!(scratch.run(LISTING).exits(0).text(), expected("history/captures.jsonl"));
    let files = scratch.run("files store --format jsonl").quietly().text();
    let (copy, others): (Vec<_>, Vec<_>) =
        files.lines().partition(|line| line.contains("\"crawl-start.warc.gz\""));
    assert_eq!((copy.len(), others), (1, expected("history/files.jsonl").lines().collect()));
    assert!(
        scratch
            .run("verify store")
            .exits(3)
            .text()
            .contains("sound, 1 problem in the input, 1 revisit with no")
    );
    scratch.run("restore store -o restored").exits(3);
    for name in ["damaged.warc.gz", "site.wacz"] {
        assert!(scratch.read(&format!("restored/{name}")) == scratch.read(&format!("in/{name}")));
    }
    scratch.run("remove store example.org/kept --dry-run").exits(0);
    scratch.run("backup store -o copy").quietly();
    assert_eq!(scratch.run(&LISTING.replace("store", "copy")).text(), expected("history/captures.jsonl"));
    assert!(contents() == before);
}

#[test]
fn the_first_write_migrates_a_store_and_its_removals_hold() {
    let scratch = scratch_with("history/store");
    fs::remove_file(scratch.path("in/gone.warc")).unwrap();
    scratch.run("ingest store in").exits(3);
    assert_eq!(scratch.read("store/WARCSTORE"), b"warcstore format 3\n");
    assert_eq!(scratch.run(LISTING).text(), expected("history/captures.jsonl"));

    // The file that was cut off, and then lost a capture, is finished.
    fs::copy(test_data("format-1/history/whole.warc.gz"), scratch.path("in/whole.warc.gz")).unwrap();
    scratch.run("ingest store in/whole.warc.gz").quietly();
    scratch.run("compact store").quietly();
    let whole = ["1", "2", "3"].map(|number| format!("http://example.org/whole-{number}"));
    assert_eq!(scratch.rows("--filter filename=whole.warc.gz", "url"), whole);
    assert!(!scratch.is_on_disk("store", b"org/private") && scratch.is_on_disk("store", b"org/kept"));

    let listing = scratch.run(LISTING).text();
    scratch.corrupt_where("store", b"response-kept");
    // Comparing a new shorter copy with the stored file meets the flaw.
    scratch.write("in/short.warc.gz", &scratch.read("in/crawl.warc.gz")[..900]);
    scratch.run("ingest store in").exits(1).says("run the same ingest again to mend it");
    scratch.run("ingest store in").exits(3).says("has been mended");
    assert_eq!(scratch.run(LISTING).text(), listing);
}

#[test]
fn a_corrupt_store_of_format_1_is_mended_with_its_removals() {
    let scratch = scratch_with("history/store");
    fs::remove_file(scratch.path("in/gone.warc")).unwrap();
    scratch.corrupt_where("store", b"response-kept");
    scratch.run("verify store").exits(1);
    scratch.run("ingest store in").exits(3).says("has been mended");
    assert_eq!(scratch.run(LISTING).text(), expected("history/captures.jsonl"));
}

#[test]
fn a_store_that_a_kill_locked_opens_again() {
    let scratch = scratch_with("history/locked");
    assert_eq!(scratch.rows("", "filename"), ["site.wacz"; 2]);
    scratch.run("verify store").quietly();
    scratch.run("remove store --file gone.warc --yes").quietly();
    scratch.assert_restores(&["site.wacz"]);
}

#[test]
fn a_damaged_manifest_is_not_taken_for_that_fault() {
    let scratch = scratch_with("history/store");
    let manifest = files_in(&scratch.path("store/db"))
        .into_iter()
        .find(|path| path.to_string_lossy().contains("MANIFEST"))
        .unwrap();
    let bytes = fs::read(&manifest).unwrap();
    fs::write(&manifest, &bytes[..bytes.len() - 200]).unwrap();
    scratch.run("query store").exits(1).says("manifest is corrupt");
    scratch.run("ingest store in").exits(1).says("it cannot be mended: use a backup");
}

#[test]
fn a_migration_reports_progress_and_survives_being_stopped_at_any_moment() {
    let orphans = |scratch: &Scratch| scratch.run("remove store example.org/kept --dry-run").exits(0).stderr;
    let untouched = scratch_with("history/store");
    let (listing, warnings) = (untouched.run(LISTING).text(), orphans(&untouched));
    assert!(warnings.contains("loses its original"));
    let started = Instant::now();
    untouched.run("compact store").quietly();
    let whole_time = started.elapsed();
    for step in 0..12 {
        let scratch = scratch_with("history/store");
        if step == 0 {
            let stopped = warcstore::Compact::default()
                .on_migration(|_| ControlFlow::Break(()))
                .run(scratch.path("store"));
            assert!(matches!(stopped, Err(Error::Interrupted)));
        } else {
            let mut child = scratch.command("compact store").spawn().unwrap();
            std::thread::sleep(whole_time * step / 24);
            child.kill().and_then(|()| child.wait()).unwrap();
        }
        for _ in 0..2 {
            assert_eq!((scratch.run(LISTING).text(), orphans(&scratch)), (listing.clone(), warnings.clone()));
            assert!(scratch.run("verify store").exits(3).text().contains("the store is sound"));
            scratch.run("ingest store in/site.wacz").quietly();
        }
    }
}
