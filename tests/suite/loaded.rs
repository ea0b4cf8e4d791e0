//! Rows that are loaded from the lines of an index, and indexes that are served as they are.

use std::fmt::Write;
use std::fs;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use warcstore::{Error, Ingest};

use crate::archives::{DATE, Record, gzip, gzip_warc, noise, pages, plain_warc, sha1};
use crate::client::Served;
use crate::harness::{Scratch, files_in, flip_byte, holds};

const ALL: &str = "--format jsonl --fields urlkey,url,timestamp,status,mime,type,digest,redirect,length,offset,filename,body_sha1,request";

/// `in/a.warc` and `in/more/b.warc.gz`, with an index in each format.
fn indexed() -> Scratch {
    let scratch = Scratch::new();
    let secret = Record::typed("http://example.org/secret", DATE, "image/png", noise(7, 5000));
    let revisit =
        Record::revisit("http://example.org/again", DATE).with("WARC-Payload-Digest", sha1(noise(7, 5000)));
    let moved = Record::http("http://example.org/moved", DATE, "301 Moved\r\nLocation: /0", "");
    let pages = pages(6);
    scratch.write(
        "in/a.warc",
        plain_warc(&[&pages[..2], &[Record::request_for(&secret), secret], &pages[2..3]].concat()),
    );
    scratch.write("in/more/b.warc.gz", gzip_warc(&[&pages[3..], &[revisit, moved]].concat()));
    for format in ["cdx", "cdxj", "zipnum"] {
        scratch.run(&format!("index in --format {format} -o index.{format}")).quietly();
    }
    scratch
}

fn loaded() -> Scratch {
    let scratch = indexed();
    scratch.run("ingest store index.cdx --archives in").quietly();
    scratch
}

fn listing(scratch: &Scratch, source: &str) -> String {
    scratch.run(&format!("query {source} {ALL}")).exits(0).text()
}

fn lines_for_absent_archives(numbers: std::ops::Range<u64>) -> String {
    numbers.fold(String::new(), |mut text, n| {
        let (host, digest) = (format!("site{}.example", n * 7919 % 1009), sha1(n.to_string()));
        let (time, file) = (format!("2020{:02}{:02}000000", n % 12 + 1, n % 28 + 1), n % 5);
        writeln!(
            text,
            "- {time} http://{host}/{n} text/html 200 {digest} - - 900 {} {file}.warc.gz",
            n * 900
        )
        .unwrap();
        text
    })
}

#[test]
fn an_index_in_any_form_and_order_gives_the_archives_answers() {
    let scratch = indexed();
    let cdxj = String::from_utf8(scratch.read("index.cdxj")).unwrap();
    let reversed: Vec<&str> = cdxj.lines().rev().chain(cdxj.lines()).collect();
    scratch.write("saved.txt", format!("\u{feff}{}", reversed.join("\r\n\r\n")));
    scratch.write("index.cdx.gz", gzip(scratch.read("index.cdx")));
    for index in ["index.cdx", "index.cdxj", "index.zipnum", "saved.txt", "index.cdx.gz"] {
        let _ = fs::remove_dir_all(scratch.path("store"));
        assert_eq!(
            scratch.run(&format!("ingest store {index} --archives in --json")).quietly().json()[0]["captures"],
            9
        );
        assert_eq!(listing(&scratch, "store"), listing(&scratch, "in"), "{index}");
        scratch.run("verify store").quietly();
    }
    let exported = |source: &str| {
        scratch.run(&format!("export {source} --format warc -o out.warc.gz --force")).exits(0);
        scratch.run("query out.warc.gz --fields url,body_sha1,request --format jsonl").quietly().text()
    };
    assert_eq!(exported("store"), exported("in"));
}

#[test]
fn loading_reads_no_archive_and_loading_again_adds_nothing() {
    let scratch = indexed();
    fs::rename(scratch.path("in"), scratch.path("away")).unwrap();
    let cdx = String::from_utf8(scratch.read("index.cdx")).unwrap();
    scratch.write("part.cdx", cdx.lines().step_by(2).collect::<Vec<_>>().join("\n"));
    assert!(
        scratch
            .run("ingest store part.cdx --archives in")
            .quietly()
            .text()
            .contains("2 archives were not found")
    );
    scratch.run("ingest store index.cdx --archives in").quietly();
    for again in
        ["index.cdx --archives in", "index.cdxj --archives nowhere", "index.zipnum part.cdx --archives ./in/"]
    {
        assert!(
            scratch.run(&format!("ingest store {again}")).quietly().text().contains(": 0 captures"),
            "{again}"
        );
    }
    assert_eq!(
        (scratch.rows("", "url").len(), scratch.run("files store --format jsonl").json().len()),
        (9, 2)
    );
    scratch.run("get store example.org/1").exits(1).says("in/a.warc");
    assert_eq!(scratch.run("verify store --json").exits(1).json()[0]["unavailable"], 2);
    scratch.run("relocate store in away").exits(3);
    assert!(scratch.run("ingest store index.cdx --archives away").quietly().text().contains(": 0 captures"));
    assert_eq!(listing(&scratch, "store"), listing(&scratch, "away"));
}

#[test]
fn a_bad_line_is_named_and_the_rest_load() {
    let scratch = Scratch::new();
    let lines = [
        lines_for_absent_archives(0..9000),
        "not a line\n".to_owned(),
        lines_for_absent_archives(9000..9010),
    ];
    scratch.write("index.cdx", lines.concat() + "- 20200101000000 http://a.example/ text/html 200 - 900\n");
    scratch.run("ingest store index.cdx").exits(3).says("--archives");
    scratch.run("ingest store index.cdx --archives in --strict").exits(1).says("line 9001");
    assert!(scratch.rows("", "url").is_empty());
    scratch
        .run("ingest store index.cdx --archives in")
        .exits(3)
        .says("line 9001: it has 3 fields")
        .says("line 9012: it has no file");
    assert_eq!(scratch.rows("", "url").len(), 9010);
    let day = "--from 2020-03-03 --to 2020-03-03 --status 200";
    scratch.run(&format!("query store {day} --explain")).says("column of times");
    assert_eq!(scratch.rows(day, "url").len(), (0..9010).filter(|n| n % 12 == 2 && n % 28 == 2).count());
}

#[test]
fn two_lines_that_contradict_each_other_are_reported() {
    let scratch = Scratch::new();
    let line = lines_for_absent_archives(1..2);
    scratch.write("index.cdx", line.clone() + &line.replace(&sha1("1"), &sha1("2")));
    scratch
        .run("ingest store index.cdx --archives in")
        .exits(3)
        .says("1.warc.gz, offset 900: two lines give");
}

#[test]
fn a_line_cannot_lead_out_of_the_archives() {
    let scratch = indexed();
    fs::create_dir(scratch.path("empty")).unwrap();
    let cdx = String::from_utf8(scratch.read("index.cdx")).unwrap();
    let absolute = scratch.path("in/more/b.warc.gz");
    scratch.write(
        "out.cdx",
        cdx.replace("a.warc", "../in/a.warc").replace("b.warc.gz", absolute.to_str().unwrap()),
    );
    scratch.run("ingest store out.cdx --archives empty").quietly();
    scratch.run("get store example.org/1").exits(1).says("empty/a.warc");
    scratch.run("get store example.org/4").exits(1).says("empty/b.warc.gz");
}

#[test]
fn a_record_is_checked_by_its_url_time_and_digest() {
    let scratch = loaded();
    let original = scratch.read("in/a.warc");
    let replaced = |old: &[u8], new: &[u8]| {
        let at = memchr::memmem::rfind(&original, old).unwrap();
        [&original[..at], new, &original[at + old.len()..]].concat()
    };
    for changed in
        [replaced(b"org/2", b"org/7"), replaced(b"05:06:07", b"05:06:08"), replaced(b"Line 3", b"Line 4")]
    {
        scratch.write("in/a.warc", changed);
        assert!(scratch.run("get store example.org/2").exits(1).says("a.warc").stdout.is_empty());
        assert!(scratch.run("verify store").exits(1).text().contains("unavailable: a.warc"));
        scratch.run("get store example.org/1").exits(0);
    }
}

#[test]
fn an_archive_and_its_lines_are_held_once_whichever_comes_first() {
    for (first, second) in [
        ("index.cdx --archives in", "in"),
        ("index.cdx --archives in", "in --in-place"),
        ("in", "index.cdxj --archives in"),
    ] {
        let scratch = indexed();
        scratch.run(&format!("ingest store {first}")).quietly();
        scratch.run(&format!("ingest store {second}")).quietly();
        assert_eq!(listing(&scratch, "store"), listing(&scratch, "in"));
        scratch.run("compact store").quietly();
        scratch.run("verify store").quietly();
        scratch.run("restore store -o out").quietly();
        assert!(scratch.read("out/a.warc") == scratch.read("in/a.warc"));
    }
    // Another file of the same name takes nothing's place.
    let scratch = loaded();
    scratch.write("other/a.warc", plain_warc(&pages(40)[10..]));
    scratch.run("ingest store other").quietly();
    assert_eq!(scratch.rows("", "url").len(), 39);
    scratch.run("restore store -o out").exits(1).says("only index lines");
}

#[test]
fn a_removed_line_stays_out_and_its_bytes_are_not_served() {
    let scratch = loaded();
    let places = scratch.run("query store --filter filename=a.warc --format jsonl").json();
    let ran = scratch
        .run("remove store example.org/secret --yes")
        .exits(0)
        .says("revisit of http://example.org/again");
    assert!(ran.text().contains("cannot erase the bytes in"));
    let served = Served::start(&scratch, "store");
    for place in places {
        let (offset, length) = (place["offset"].as_u64().unwrap(), place["length"].as_u64().unwrap());
        let is_removed = place["url"] == "http://example.org/secret";
        for start in [offset, offset + 500] {
            let range = format!("Range: bytes={start}-{}", offset + length - 1);
            served.get_with("/store/warcs/a.warc", &range).has_status(if is_removed || start > offset {
                410
            } else {
                206
            });
        }
    }
    assert!(!holds(&served.get_with("/store/warcs/a.warc", "Range: bytes=0-").body, b"org/secret"));
    drop(served);
    let without_digests = String::from_utf8(scratch.read("index.cdxj")).unwrap().replace("digest", "other");
    scratch.write("bare.cdxj", without_digests);
    for again in ["index.cdxj --archives in", "bare.cdxj --archives in", "in"] {
        assert!(
            scratch.run(&format!("ingest store {again}")).quietly().text().contains("had been removed"),
            "{again}"
        );
        assert_eq!(scratch.rows("", "url").len(), 8);
        scratch.run("compact store").quietly();
        assert!(scratch.run("verify store").exits(0).text().contains("1 revisit with no original"));
        assert!(
            !scratch.is_on_disk("store", &noise(7, 50))
                && !scratch.is_on_disk("store/db", b"example)/secret")
        );
    }
}

#[test]
fn a_takedown_holds_under_another_name_and_without_digests() {
    let bare_lines =
        |scratch: &Scratch| String::from_utf8(scratch.read("index.cdxj")).unwrap().replace("digest", "other");
    let scratch = indexed();
    scratch.write("copy/c.warc", scratch.read("in/a.warc"));
    scratch.write("copy.cdxj", bare_lines(&scratch).replace("a.warc", "c.warc"));
    scratch.run("ingest store in").quietly();
    scratch.run("remove store example.org/secret --yes").exits(0);
    scratch.run("ingest store copy.cdxj --archives copy").exits(0);
    assert!(scratch.rows("example.org/secret", "url").is_empty());
    let served = Served::start(&scratch, "store");
    served.get("/store/warcs/c.warc").has_status(410);
    let start = served.get_with("/store/warcs/c.warc", "Range: bytes=0-").body;
    assert!(holds(&start, b"org/1") && !holds(&start, b"org/secret"));

    let scratch = indexed();
    scratch.write("bare.cdxj", bare_lines(&scratch));
    scratch.run("ingest store bare.cdxj --archives offline").quietly();
    scratch.run("remove store example.org/secret --yes").exits(0);
    scratch.write("c.warc", scratch.read("in/a.warc"));
    scratch.run("ingest store c.warc").quietly();
    assert!(scratch.rows("example.org/secret", "url").is_empty());
    scratch.run("ingest store c.warc --readmit").exits(0).says("has lifted the removal");
    assert_eq!(scratch.rows("example.org/secret", "url").len(), 1);
}

#[test]
fn a_listed_file_counts_once_after_a_rename_and_in_a_folder() {
    let scratch = loaded();
    scratch.run("ingest folder/1 in --in-place").quietly();
    scratch.run("ingest folder/2 index.cdxj --archives in").quietly();
    assert_eq!(listing(&scratch, "folder"), listing(&scratch, "in"));
    fs::rename(scratch.path("in/a.warc"), scratch.path("in/c.warc")).unwrap();
    scratch.run("relocate store in/a.warc in/c.warc").quietly();
    scratch.run("ingest store in").quietly();
    assert_eq!(listing(&scratch, "store"), listing(&scratch, "in"));
}

#[test]
fn a_name_that_several_archives_have_is_reported() {
    let scratch = indexed();
    scratch.write("other/a.warc", plain_warc(&pages(1)));
    scratch
        .run("ingest store index.cdx --archives in --archives other")
        .exits(3)
        .says("several archives have");
}

#[test]
fn a_load_happens_wholly_or_not_at_all() {
    let scratch = Scratch::new();
    scratch.write("first.cdx", lines_for_absent_archives(0..100));
    scratch.write("index.cdx", lines_for_absent_archives(0..30_000));
    let started = Instant::now();
    scratch.run("ingest timed index.cdx --archives in").quietly();
    let whole_time = started.elapsed();
    scratch.run("ingest store first.cdx --archives in").quietly();
    let count = || {
        assert_eq!(scratch.run("verify store --json").json()[0]["corrupt"], 0);
        scratch.run("query store --count").quietly().text()
    };
    let late = |progress: warcstore::Progress| {
        if progress.bytes_done * 4 > progress.bytes_total * 3 {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    let stopped = Ingest::new([scratch.path("index.cdx")]).archives(scratch.path("in")).on_progress(late);
    assert!(matches!(stopped.run(scratch.path("store")), Err(Error::Interrupted)));
    assert_eq!(count(), "100\n");
    for step in 8..24 {
        let mut child = scratch.command("ingest store index.cdx --archives in").spawn().unwrap();
        std::thread::sleep(whole_time * step / 20);
        child.kill().and_then(|()| child.wait()).unwrap();
        assert!(["100\n", "30000\n"].contains(&&*count()));
    }
    scratch.run("ingest store index.cdx --archives in").quietly();
    scratch.run("compact store").quietly();
    assert_eq!(count(), "30000\n");
    assert!(!scratch.path("store/.loading").exists());
}

#[test]
fn mending_keeps_loaded_rows_or_asks_for_their_index() {
    let scratch = loaded();
    scratch.write(
        "held.warc",
        Record::typed("http://example.org/held", DATE, "image/png", noise(9, 5000)).plain(),
    );
    scratch.run("ingest store held.warc").quietly();
    let expected = listing(&scratch, "store");
    scratch.corrupt_where("store", &noise(9, 50));
    scratch.run("ingest store held.warc --mend").exits(0).says("has been mended");
    assert_eq!(listing(&scratch, "store"), expected);

    let scratch = loaded();
    let expected = listing(&scratch, "store");
    let tables = files_in(&scratch.path("store/db"))
        .into_iter()
        .filter(|path| path.extension().is_some_and(|kind| kind == "sst"));
    tables.for_each(|table| flip_byte(&table, 10));
    scratch.write("new.warc", plain_warc(&pages(8)[7..]));
    scratch.run("ingest store new.warc").exits(1).says("load them again");
    let cdx = String::from_utf8(scratch.read("index.cdx")).unwrap();
    scratch.write("part.cdx", cdx.lines().take(3).collect::<Vec<_>>().join("\n"));
    scratch.run("ingest store part.cdx --archives in").exits(3).says("has been mended").says("indexes again");
    scratch.run("query store").exits(3).says("load their indexes again");
    assert!(scratch.run("verify store").exits(1).text().contains("load its index again"));
    scratch.run("ingest store index.cdx --archives in").quietly();
    assert_eq!(listing(&scratch, "store"), expected);
    scratch.run("verify store").quietly();
}

#[test]
fn an_index_is_served_as_a_store_is() {
    let scratch = loaded();
    scratch.write("in/unlisted.warc", plain_warc(&pages(8)[7..]));
    scratch.write("crawl.2020.cdx.gz", gzip([scratch.read("index.cdx"), b"a bad line\n".to_vec()].concat()));
    let served = Served::start(&scratch, "store index.cdxj crawl.2020.cdx.gz --archives in");
    for target in [
        "cdx?url=*.example.org",
        "2020id_/http://example.org/again",
        "warcs/a.warc",
        "warcs/b.warc.gz?op=GETFILESTATUS",
    ] {
        let expected = served.get(&format!("/store/{target}")).has_status(200).body;
        for name in ["index", "crawl.2020"] {
            assert!(
                served.get(&format!("/{name}/{target}")).has_status(200).body == expected,
                "{name}/{target}"
            );
        }
    }
    for page in ["", "search?url=example.org/*", "*/http://example.org/1"] {
        served.get(&format!("/index/{page}")).has_status(200).shows(&["example.org"]);
    }
    for name in ["unlisted.warc", "../index.cdxj", "..%2Fin%2Fa.warc"] {
        served.get(&format!("/index/warcs/{name}")).has_status(404);
    }
    scratch.run("index in -o index.cdxj --force").quietly();
    let deadline = Instant::now() + Duration::from_secs(60);
    while served.get("/index/2020id_/http://example.org/7").status != 200 {
        assert!(Instant::now() < deadline, "the new index was never served");
        std::thread::sleep(Duration::from_millis(100));
    }
    scratch.run("serve store --archives in --listen 127.0.0.1:0").exits(2).says("goes with an index");
}

#[test]
fn rows_stay_as_small_when_many_loads_are_merged() {
    let scratch = Scratch::new();
    let mut sizes = Vec::new();
    for load in 0..14 {
        let line = |n| {
            let digest = &crate::archives::sha1(format!("{load} {n}"))[5..];
            let path = format!("a/rather/long/path/to/page/{n}/{load}");
            format!(
                "org,a)/{path} 20200101000000 http://a.org/{path} text/html 200 {digest} - - 900 {n}000 {load}.warc.gz\n"
            )
        };
        scratch.write(
            "index.cdx",
            " CDX N b a m s k r M S V g\n".to_owned() + &(1..4000).map(line).collect::<String>(),
        );
        scratch.run("ingest store index.cdx --archives http://127.0.0.1:9/").exits(0);
        let tables = crate::harness::files_in(&scratch.path("store/db"));
        let tables = tables.iter().filter(|path| path.extension().is_some_and(|end| end == "sst"));
        sizes.push(tables.map(|path| path.metadata().unwrap().len()).sum::<u64>() / (load + 1));
    }
    assert!(sizes.iter().all(|size| *size < sizes[0] * 5 / 4), "{sizes:?}");
}
