//! Building a text index, and keeping it through ingests, removals, faults and backups.

use std::fs;
use std::ops::ControlFlow;
use std::path::PathBuf;

use warcstore::{Error, Store};
use warcstore_text::TextIndex;

use crate::archives::{DATE, Record, gzip_warc, noise, pages};
use crate::documents::pdf;
use crate::harness::{Scratch, copy_folder, files_in, flip_byte};

fn page(path: &str, body: &str) -> Record {
    Record::page(&format!("http://example.org/{path}"), DATE, format!("<p>{body}"))
}

fn indexed(records: &[Record]) -> Scratch {
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(records))]);
    scratch.run("index-text store").quietly();
    scratch
}

/// A query that says nothing has been answered by the index alone.
#[track_caller]
fn count(scratch: &Scratch, store: &str, words: &str) -> usize {
    scratch.run(&format!("query {store} --text {words} --count")).quietly().text().trim().parse().unwrap()
}

fn words_of(scratch: &Scratch) -> Vec<String> {
    let mut words = TextIndex::open(&scratch.path("store")).unwrap().unwrap().words().unwrap();
    // A stem stands behind the name of its language, and must go when its word does.
    let (stems, spelt): (Vec<_>, Vec<_>) = words.into_iter().partition(|word| word.contains(':'));
    for stem in stems.iter().map(|term| term.split(':').nth(1).unwrap()).filter(|stem| !stem.is_empty()) {
        assert!(spelt.iter().any(|word| word.starts_with(&stem[..stem.len() - 1])), "{stem} is left");
    }
    words = spelt;
    words.sort();
    words.dedup();
    words
}

fn file_ending(scratch: &Scratch, extension: &str) -> PathBuf {
    let files = files_in(&scratch.path("store/text")).into_iter();
    files
        .filter(|path| path.to_str().unwrap().ends_with(extension))
        .max_by_key(|path| path.metadata().unwrap().len())
        .unwrap()
}

#[test]
fn each_ingest_keeps_it_current() {
    let scratch = indexed(&[page("a", "apple")]);
    let grown = [scratch.read("in/a.warc.gz"), page("b", "apple pear").gzip()].concat();
    scratch.write("in/a.warc.gz", grown);
    scratch.run("ingest store in").quietly();
    scratch.write("shelf/c.warc.gz", gzip_warc(&[page("c", "apple plum")]));
    scratch.run("ingest store shelf --in-place").quietly();
    scratch.run("pack store").exits(0);
    assert_eq!(["apple", "pear", "plum"].map(|word| count(&scratch, "store", word)), [3, 1, 1]);
    assert_eq!(scratch.run("index-text store").quietly().text(), "Indexed 0 pages and documents.\n");
}

#[test]
fn a_load_of_index_lines_lags_aloud() {
    let scratch = indexed(&[page("a", "apple")]);
    scratch.write("shelf/b.warc.gz", gzip_warc(&[page("b", "apple pear")]));
    scratch.run("index shelf -o b.cdxj").exits(0);
    scratch.run("ingest store b.cdxj --archives shelf").says("the text index lacks these captures").exits(0);
    assert_eq!(scratch.run("query store --text apple --count").says("lacks 1 file").exits(0).text(), "2\n");
    scratch.run("index-text store").quietly();
    assert_eq!(count(&scratch, "store", "apple"), 2);
}

#[test]
fn an_archive_that_was_away_is_searched_when_it_is_back() {
    let scratch = Scratch::new();
    scratch.write("shelf/a.warc.gz", gzip_warc(&[page("a", "apple")]));
    scratch.run("ingest store shelf --in-place").quietly();
    fs::rename(scratch.path("shelf"), scratch.path("away")).unwrap();
    assert_ne!(scratch.run("index-text store").says("a.warc.gz").status, 0);
    fs::rename(scratch.path("away"), scratch.path("shelf")).unwrap();
    assert_eq!(scratch.rows("--text apple", "url"), ["http://example.org/a"]);
}

#[test]
fn compact_erases_the_words_that_only_removed_captures_had() {
    let secret = "Zebediah Quixley";
    let scratch = indexed(&[
        page("a", "apple"),
        page("copy", "shared"),
        page("gone/copy", "shared"),
        page("gone/secret", "apple secret"),
        Record::typed("http://example.org/gone/file", DATE, "application/pdf", pdf("", secret)),
    ]);
    assert_eq!(words_of(&scratch), ["apple", "quixley", "secret", "shared", "zebediah"]);
    assert!(scratch.is_on_disk("store/text", secret.as_bytes()));
    scratch.run("remove store example.org/gone/* --yes").exits(0);
    assert_eq!(["secret", "quixley", "shared"].map(|word| count(&scratch, "store", word)), [0, 0, 1]);
    scratch.run("compact store").quietly();
    assert_eq!(words_of(&scratch), ["apple", "shared"]);
    assert!(!scratch.is_on_disk("store", secret.as_bytes()) && !scratch.is_on_disk("store/text", b"gone/"));
    assert_eq!(count(&scratch, "store", "apple␣OR␣shared"), 2);
    scratch.run("ingest store in --readmit").exits(0);
    assert_eq!(["secret", "quixley", "shared"].map(|word| count(&scratch, "store", word)), [1, 1, 2]);
}

#[test]
fn a_build_that_is_stopped_or_killed_goes_on() {
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(&pages(4000)))]);
    let stopped = Store::index_text(scratch.path("store"), |_| {}, |_| ControlFlow::Break(()));
    assert!(matches!(stopped, Err(Error::Interrupted)));
    for milliseconds in [0, 30, 60, 120] {
        assert_eq!(scratch.rows("--text \"of␣page\"", "url").len(), 4000);
        let mut child = scratch.command("index-text store").spawn().unwrap();
        std::thread::sleep(std::time::Duration::from_millis(milliseconds));
        child.kill().and_then(|()| child.wait()).unwrap();
        scratch.run("verify store").exits(0);
    }
    let report = Store::index_text(scratch.path("store"), |_| {}, |_| ControlFlow::Continue(())).unwrap();
    assert!(report.captures < 4000 && report.rebuilt == 0);
    assert_eq!(
        [count(&scratch, "store", "\"of␣page\""), count(&scratch, "store", "\"page␣3999\"")],
        [4000, 1]
    );
}

#[test]
fn verify_finds_a_corrupt_index_and_a_build_replaces_it() {
    let scratch = indexed(&pages(200));
    for extension in [".idx", ".pos", ".term", ".store", ".fast", "meta.json"] {
        let path = file_ending(&scratch, extension);
        flip_byte(&path, path.metadata().unwrap().len() as usize / 3);
        let report = scratch.run("verify store").exits(1);
        assert_eq!(report.stderr, "", "the archives are not needed");
        let report = report.text();
        assert!(report.contains("`warcstore index-text` builds it anew"), "{extension}: {report}");
        assert_eq!(scratch.rows("--text \"of␣page\"", "url").len(), 200);
        scratch.run(&format!("backup store -o copy{extension}")).exits(0);
        scratch.run(&format!("verify copy{extension}")).quietly();
        assert!(scratch.run(&format!("status copy{extension}")).text().contains("index-text"));
        assert!(scratch.run("index-text store").quietly().text().contains("built anew"));
        assert_eq!(count(&scratch, "store", "line"), 200);
    }
    fs::write(file_ending(&scratch, ".term"), noise(0, 500)).unwrap();
    assert_eq!(
        scratch.run("query store --text line --count").says("cannot be used").exits(0).text(),
        "200\n"
    );
    fs::remove_dir_all(scratch.path("store/text")).unwrap();
    scratch.run("verify store").quietly();
}

#[test]
fn a_backup_has_the_index() {
    let scratch = indexed(&[page("a", "apple")]);
    scratch.run("backup store -o monday").quietly();
    scratch.write("in/b.warc.gz", gzip_warc(&[page("b", "apple")]));
    scratch.run("ingest store in").quietly();
    scratch.run("backup store -o tuesday --link-to monday").quietly();
    fs::remove_dir_all(scratch.path("store")).unwrap();
    assert_eq!([count(&scratch, "monday", "apple"), count(&scratch, "tuesday", "apple")], [1, 2]);
    scratch.write("in/c.warc.gz", gzip_warc(&[page("c", "apple")]));
    scratch.run("ingest tuesday in").quietly();
    assert_eq!([count(&scratch, "monday", "apple"), count(&scratch, "tuesday", "apple")], [1, 3]);
}

#[test]
fn what_a_killed_compaction_has_left_is_in_no_ones_way() {
    let scratch = indexed(&[page("a", "apple"), page("b", "secret")]);
    scratch.run("remove store example.org/b --yes").exits(0);
    for segment in
        files_in(&scratch.path("store/text")).iter().filter(|path| path.extension() == Some("term".as_ref()))
    {
        (0..60)
            .for_each(|commit| fs::write(segment.with_extension(format!("{commit}.del")), "half").unwrap());
    }
    scratch.run("verify store").quietly();
    scratch.run("compact store").quietly();
    assert_eq!(words_of(&scratch), ["apple"]);
}

#[test]
fn its_files_are_as_readable_as_the_stores() {
    let scratch = indexed(&[page("a", "apple")]);
    let permissions = |path: PathBuf| path.metadata().unwrap().permissions();
    for path in files_in(&scratch.path("store/text")) {
        assert_eq!(permissions(path.clone()), permissions(scratch.path("store/WARCSTORE")), "{path:?}");
    }
}

#[test]
fn another_stores_index_is_not_believed() {
    let (scratch, other) = (indexed(&[page("a", "apple")]), indexed(&pages(9)));
    fs::remove_dir_all(scratch.path("store/text")).unwrap();
    copy_folder(&other.path("store/text"), &scratch.path("store/text"));
    assert_eq!(scratch.run("query store --text apple --count").says("lacks 1 file").text(), "1\n");
}

#[test]
fn no_flipped_byte_changes_an_answer_or_outlasts_a_merge() {
    let scratch = indexed(&pages(300));
    let found = || scratch.rows("--text \"of␣page␣17\"␣OR␣29*", "url");
    let expected = found();
    assert_eq!(expected.len(), 12);
    for path in files_in(&scratch.path("store/text")) {
        let size = path.metadata().unwrap().len() as usize;
        for offset in (0..size).step_by(size / 7 + 1) {
            flip_byte(&path, offset);
            assert_eq!(found(), expected, "{path:?} at {offset}");
            flip_byte(&path, offset);
        }
    }
    flip_byte(&file_ending(&scratch, ".pos"), 100);
    for night in 0..10 {
        scratch.write(&format!("in/{night}.warc.gz"), gzip_warc(&[page(&format!("night{night}"), "dark")]));
        scratch.run("ingest store in");
    }
    scratch.run("verify store").exits(1);
    assert_eq!(found(), expected);
}
