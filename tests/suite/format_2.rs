//! A store that the second release wrote. `tests/data/format-2/make.py` says how it was made.

use serde_json::json;
use warcstore::Value;

use crate::archives::{Record, gzip_warc, pages};
use crate::client::Served;
use crate::harness::{Scratch, copy_folder, test_data};

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    copy_folder(&test_data("format-2"), &scratch.path(""));
    scratch
}

fn status(scratch: &Scratch) -> Value {
    scratch.run("status store --json").quietly().json().remove(0)
}

/// That release took the stack trace in a log of errors for a bad line.
#[track_caller]
fn assert_is_sound(scratch: &Scratch) {
    assert!(
        scratch.run("verify store").exits(3).text().contains("the store is sound, 1 problem in the input")
    );
}

#[track_caller]
fn assert_is_whole(scratch: &Scratch) {
    let fields = "url,timestamp,filename,offset,body_sha1,label(collection)";
    let listing =
        scratch.run(&format!("query store --as public --filter url!~/0$ --format jsonl --fields {fields}"));
    // The text of the removed page goes when the store gets the chance to take it.
    let without_leftover = |listing: &[u8]| {
        let lines = str::from_utf8(listing).unwrap().lines();
        lines.filter(|line| !line.contains("sloe")).collect::<Vec<_>>().join("\n")
    };
    assert_eq!(without_leftover(&listing.exits(0).stdout), without_leftover(&scratch.read("captures.jsonl")));
    assert_eq!(scratch.run("crawl-log store --count").quietly().text(), "1\n");
    assert_eq!(scratch.rows("--subset fruit", "name"), ["apple", "pear", "plum"]);
    let cited: Value =
        serde_json::from_slice(scratch.read("fruit.jsonl").split(|&byte| byte == b'\n').next().unwrap())
            .unwrap();
    assert!(
        scratch.run("subset store show fruit").exits(0).text().contains(cited["sha256"].as_str().unwrap())
    );
    assert_eq!(scratch.run("query store --text plum --count").exits(0).text(), "1\n");
    assert_eq!(
        scratch
            .run("files store --removals --format jsonl")
            .quietly()
            .json()
            .iter()
            .map(|removal| removal["id"].to_string())
            .collect::<std::collections::BTreeSet<_>>()
            .len(),
        2
    );
    assert_is_sound(scratch);
}

#[test]
fn it_opens_whole_and_its_first_write_migrates_it() {
    let scratch = scratch();
    assert_is_whole(&scratch);
    assert_eq!(status(&scratch)["format"], 2);
    scratch.write("new.warc.gz", gzip_warc(&pages(1)));
    scratch.run("ingest store in new.warc.gz").quietly();
    assert_eq!(status(&scratch)["format"], 3);
    assert_is_whole(&scratch);
    scratch.run("compact store").quietly();
    assert_is_whole(&scratch);
    assert!(!scratch.is_on_disk("store/SUBSETS", b"quince"));
}

#[test]
fn its_subsets_and_links_outlast_a_delivery_under_another_name() {
    let scratch = scratch();
    assert_eq!(scratch.run("query in --subset ./fruit.jsonl --count").quietly().text(), "5\n");
    scratch.write("longer.warc.gz", [scratch.read("in/pages.warc.gz"), gzip_warc(&pages(1))].concat());
    scratch.run("ingest store longer.warc.gz").exits(0);
    assert_eq!(scratch.rows("--subset fruit", "filename"), ["longer.warc.gz"; 3]);
    let served = Served::start(&scratch, "store");
    served.get("/store/20200304050607~202ffb2b/http://example.org/apple").has_status(200).shows(&["apple"]);
}

#[test]
fn a_takedown_finds_its_belongings_before_the_migration_and_after() {
    let scratch = scratch();
    for name in ["apple", "pear"] {
        let plan = scratch.run(&format!("remove store example.org/{name} --yes")).exits(0).text();
        assert!(plan.contains("2 records that belong"), "{plan}");
    }
    assert_is_sound(&scratch);
    scratch.run("restore store --file texts.warc.gz -o out").exits(3);
    assert_eq!(scratch.run("ingest other out --json").json()[0]["other_records"], 0);
}

#[test]
fn its_removals_are_lifted_one_at_a_time() {
    let scratch = scratch();
    scratch
        .run("ingest store in --readmit")
        .exits(2)
        .says("would lift 2 removals")
        .says("example.org/sloe, second");
    let id = scratch.run("files store --removals --format jsonl").json()[1]["id"].clone();
    scratch.run(&format!("ingest store in --readmit --removal {}", id.as_str().unwrap())).exits(0);
    scratch.run("ingest store in").exits(0);
    assert_eq!(scratch.rows("example.org/*", "name"), ["apple", "pear", "plum", "sloe"]);
}

#[test]
fn compact_takes_what_its_removals_had_left() {
    let scratch = scratch();
    assert_is_sound(&scratch);
    assert_eq!(status(&scratch)["needs"], json!(["compact", "index-text"]));
    scratch.run("compact store").quietly();
    scratch.run("index-text store").quietly();
    assert_eq!(status(&scratch)["needs"], json!([]));
    let late = Record::new("resource", "screenshot:http://example.org/sloe", "2020-03-04T19:00:00Z", "sloe");
    scratch.write("late.warc", late.plain());
    scratch.run("ingest store late.warc").exits(0);
    assert!(scratch.rows("screenshot:*", "url").is_empty());
    assert_eq!(
        scratch.run("crawl-log store --fields url,via --format csv").quietly().text(),
        "url,via\nhttp://example.org/down,\n"
    );
    assert_eq!(
        scratch.rows("urn:text:*", "url"),
        ["apple", "pear"].map(|name| format!("urn:text:http://example.org/{name}"))
    );
    scratch.run("restore store --file leftovers.warc.gz -o out").exits(3);
    assert_eq!(scratch.run("ingest other out --json").json()[0]["other_records"], 0);
}

#[test]
fn its_removals_bind_a_shard_that_is_begun_later() {
    let scratch = scratch();
    copy_folder(&scratch.path("store"), &scratch.path("folder/old"));
    scratch.run("ingest folder/new in");
    let count = |source: &str| scratch.run(&format!("query {source} example.org/sloe --count")).text();
    assert_eq!(count("folder/new"), "1\n");
    assert_eq!(count("folder"), "0\n");
    scratch.run("compact folder").exits(0);
    assert_eq!(count("folder/new"), "0\n");
    let status = scratch.run("status folder --json").json().remove(0);
    assert!(!status["needs"].to_string().contains("compact"));
}
