//! Every kind of source gives the same rows, and `bench` compares them.

use std::fs;

use warcstore::Value;

use crate::archives::{DATE, Record, gzip_warc, pages, plain_warc, sha1};
use crate::harness::{Scratch, bodies, files_in, test_data};

const LISTING: &str = "--format jsonl --fields urlkey,url,timestamp,status,mime,type,digest,redirect,length,offset,filename,body_sha1";

#[test]
fn the_sound_wild_files_read_the_same_from_every_source() {
    let cases: Value = serde_json::from_slice(&fs::read(test_data("wild/expected.json")).unwrap()).unwrap();
    let files = files_in(&test_data("wild"));
    let named =
        files.iter().map(|path| (path.file_name().unwrap().to_str().unwrap(), fs::read(path).unwrap()));
    let (shared, addressable): (Vec<_>, Vec<_>) = named
        .filter(|(name, _)| {
            cases[name]["damaged"] != true
                && !cases[name].as_object().is_some_and(|case| case["damaged"].is_null())
        })
        .partition(|(name, _)| name.contains("one-member") || name.contains("unaligned"));
    for (files, sources) in [(addressable, 8), (shared, 4)] {
        let scratch = Scratch::with_store(&files);
        assert_eq!(scratch.sources().len(), sources);
        // A store that was loaded from an index cannot join segments.
        assert!(
            scratch.agreed_listing(&format!("{LISTING} --filter url!~segmented")).lines().count()
                >= files.len()
        );
        let all = scratch.sources().iter().take(7).map(bodies).collect::<Vec<_>>();
        assert!(all.iter().all(|found| *found == all[0]));
    }
}

#[test]
fn files_with_one_name_or_with_spaces_are_found_through_an_index() {
    let version = |body| Record::page("http://example.org/a b", DATE, body).plain();
    let scratch = Scratch::with_store(&[
        ("x/a.warc", version("one")),
        ("y/a.warc", version("two")),
        ("my crawl.warc", version("3")),
    ]);
    let listing = scratch.agreed_listing("--format csv --fields url,filename,body_length,digest");
    assert_eq!(listing.lines().count(), 4);
    scratch.agreed_listing(LISTING);
}

#[test]
fn a_folder_of_stores_is_one_source() {
    let revisit =
        Record::revisit("http://example.org/again", "2021").with("WARC-Payload-Digest", sha1("kept"));
    let original = Record::typed("http://example.org/first", DATE, "text/css", "kept");
    let scratch = Scratch::with_store(&[
        ("a.warc", plain_warc(&[revisit])),
        ("b.warc.gz", gzip_warc(&[pages(40), vec![original]].concat())),
    ]);
    scratch.run("ingest shards/1 in/a.warc").quietly();
    scratch.run("ingest shards/2 in/b.warc.gz").quietly();
    scratch.run("ingest shards/copy in/b.warc.gz").quietly();
    for selection in ["", "--mime text/css", "--from 2021", "--reverse --limit 5"] {
        let listing = |source| scratch.run(&format!("query {source} {selection} {LISTING}")).quietly().text();
        assert_eq!(listing("shards"), listing("store"));
    }
    assert_eq!(scratch.run("get shards example.org/again").text(), "kept");
    scratch.run("query .").exits(1).says("both stores and archives");
}

#[test]
fn a_scan_reads_each_record_once_and_reports_damage() {
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(&pages(30)))]);
    scratch
        .run("query in --contains page␣7 --fields body_length --explain")
        .exits(0)
        .says("records read:  0");
    scratch.write("in/b.warc.gz", &Record::page("http://a.org/", DATE, "cut").gzip()[..90]);
    assert_eq!(scratch.run("query in/*.gz --count").exits(3).says("b.warc.gz, offset 0").text(), "30\n");
}

#[test]
fn bench_measures_three_paths_that_agree() {
    let script = Record::page("http://example.org/<b>", "2021-05", "<SCRIPT>");
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(&pages(9))), ("b.warc.gz", script.gzip())]);
    let table = scratch
        .run("bench in --runs 2 --grow --url example.org/<b> --json out.json --html out.html")
        .quietly()
        .text();
    assert!(table.contains("warm cache") && table.contains("MEDIAN"), "{table}");
    let results: Value = serde_json::from_slice(&scratch.read("out.json")).unwrap();
    let counts = |step: &Value| -> Value {
        step["scenarios"].as_array().unwrap().iter().map(|scenario| scenario["captures"].clone()).collect()
    };
    assert_eq!(
        (counts(&results), counts(&results["smaller_inputs"][0])),
        ([1, 10, 1, 10, 1].into(), [0, 9, 0, 9, 0].into())
    );
    assert_eq!(results["scenarios"][4]["body_bytes"], 8);
    let page = String::from_utf8(scratch.read("out.html")).unwrap();
    assert!(page.matches("<svg").count() == 10 && page.contains("example.org/&lt;b&gt;"));
    assert!(scratch.run("bench in --runs 1 --cold").quietly().text().contains("cold cache"));
}

#[test]
fn an_index_without_its_archives_says_when_it_cannot_answer() {
    let revisit = Record::revisit("http://example.org/0", "2021")
        .with("WARC-Payload-Digest", sha1(crate::archives::page_body(0)));
    let scratch = Scratch::with_store(&[("a.warc", plain_warc(&[pages(1), vec![revisit]].concat()))]);
    scratch.sources();
    assert_eq!(scratch.run("query cdxj --mime text/html --count").quietly().text(), "2\n");
    scratch.run("query cdxj --status 200").exits(3).says("--archives");
}
