//! The notes that say what to type instead, and the messages for files that were saved in another way.

use crate::archives::{DATE, Record, gzip, gzip_warc, sha1};
use crate::harness::Scratch;

fn site() -> Scratch {
    let text =
        "<p>The reading room is open on every day of the week, and the staff will be glad to help you there.";
    let links = format!("{text}<a href=/gone>a</a><a href=/never>b</a><a href=/sqlite.html>c</a>");
    let records = [
        Record::page("http://example.com/", DATE, links),
        Record::page("http://example.com/sqlite.html", DATE, "page"),
        Record::revisit("http://example.com/sqlite.html", "2021").with("WARC-Payload-Digest", sha1("page")),
        Record::http("http://example.com/gone", DATE, "404 Not Found", ""),
        Record::page("http://alone.example/", DATE, ""),
    ];
    Scratch::with_store(&[("crawl.warc.gz", gzip_warc(&records))])
}

#[test]
fn a_selection_that_misleads_keeps_its_result_and_gets_a_note_that_works() {
    let scratch = site();
    for (asked, count, advice, better_count) in [
        ("example.com", 1, "'example.com/*'", 4),
        ("*sqlite*", 0, "--filter 'url~sqlite'", 2),
        ("example.com/*.html", 0, r"'example.com/*' --filter 'url~\.html$'", 2),
        ("*.html", 0, r"--filter 'url~\.html$'", 2),
        ("in/crawl.warc.gz", 0, "--filter 'filename=crawl.warc.gz'", 5),
    ] {
        for source in ["store", "in"] {
            let ran = scratch.run(&format!("query {source} {asked} --count")).exits(0).says(advice);
            assert_eq!(ran.text(), format!("{count}\n"));
        }
        let better = advice.replace('\'', "");
        assert_eq!(
            scratch.run(&format!("query store {better} --count")).quietly().text(),
            format!("{better_count}\n")
        );
    }
    for meant in
        ["example.com/", "example.com --match exact", "alone.example", "*.example", "example.com/absent"]
    {
        scratch.run(&format!("query store {meant}")).quietly();
    }
    scratch.run("stats store example.com").exits(0).says("only the front page");
}

#[test]
fn counts_that_mislead_are_explained() {
    let scratch = site();
    let ran = scratch.run("export store --from 2021 --format warc -o a.warc.gz").exits(0);
    assert!(
        ran.says("1 capture was selected, and 1 original came along")
            .text()
            .starts_with("Exported 2 captures")
    );
    scratch.run("export store --format warc -o b.warc.gz").quietly();
    scratch.run("stats store --by host --limit 2").exits(0).says("--limit counts captures, not rows");
    let ran = scratch
        .run("graph store -o graph")
        .exits(0)
        .says("1 URL counts as captured, but only ever gave an error");
    assert!(ran.text().contains("1 of 3 linked URLs"));
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_list_or_an_index_that_was_saved_in_another_way_is_read_or_the_cause_is_named() {
    let scratch = site();
    let list = "# Crawls\nin/crawl.warc.gz\n";
    for saved in [list.replace('\n', "\r").into_bytes(), utf16(&format!("\u{feff}{list}")), gzip(list)] {
        scratch.write("a.paths", saved);
        assert_eq!(scratch.run("query a.paths --count").quietly().text(), "5\n");
    }
    scratch.write("a.paths", utf16(list));
    scratch.run("query a.paths").exits(1).says("save the list as UTF-8");

    for format in ["cdx", "cdxj"] {
        let index = scratch.run(&format!("index in --format {format} -o -")).quietly().text();
        for name in ["index.txt", "index.cdx"] {
            for (saved, cause) in [
                (index.replace('\n', "\r").into_bytes(), "CR alone"),
                (utf16(&format!("\u{feff}{index}")), "UTF-16"),
            ] {
                scratch.write(name, saved);
                scratch.run(&format!("query {name} --archives in")).exits(1).says(cause);
            }
        }
    }
}

#[test]
fn letter_case_in_an_extension_does_not_matter() {
    let scratch = site();
    scratch.write("A.PATHS.GZ", gzip("in/crawl.warc.gz"));
    scratch.run("index A.PATHS.GZ -o A.CDX").quietly();
    scratch.run("export store --format warc -o A.WARC").quietly();
    scratch.run("export store --format cc-index -o A.PARQUET").quietly();
    for (name, start) in [("A.CDX", " CDX"), ("A.WARC", "WARC/"), ("A.PARQUET", "PAR1")] {
        assert!(scratch.read(name).starts_with(start.as_bytes()), "{name}");
    }
    scratch.write("grows/B.WARC.OPEN", "");
    scratch.write("grown/B.WARC", scratch.read("A.WARC"));
    scratch.run("ingest other grows grown").quietly();
    assert_eq!(
        scratch.run("files other --format csv --fields filename").text().lines().collect::<Vec<_>>(),
        ["filename", "B.WARC"]
    );
    scratch.run("export other --format dataset -o set").quietly();
    assert!(scratch.path("set/crawl-data/CRAWL/segments/00000/warc/B.WARC").is_file());
}

#[test]
fn no_command_makes_a_file_named_like_standard_output() {
    let scratch = site();
    for command in [
        "index in --format zipnum -o -",
        "graph store -o -",
        "export store --format files -o -",
        "restore store -o -",
        "backup store -o -",
        "bench in --html -",
        "ingest - in",
    ] {
        scratch.run(command).exits(2).says("stream");
        assert!(!scratch.path("-").exists(), "{command}");
    }
}
