//! Comparing periods, and the fields and groupings that describe files.

use crate::archives::{DATE, Record, gzip, gzip_warc, sha1};
use crate::client::Served;
use crate::harness::{Scratch, holds};
use crate::replay::quoted;

fn at(path: &str) -> String {
    format!("http://example.org/{path}")
}

#[test]
fn a_diff_judges_by_status_target_and_decoded_body() {
    let moved = |path: &str, date: &str, target: &str| {
        Record::http(&at(path), date, &format!("302 Found\r\nLocation: {target}"), "")
    };
    let mut records = vec![
        Record::page(&at("added"), "2015", "between"),
        Record::page(&at("added"), "2020", ""),
        Record::page(&at("between"), "2015", ""),
        Record::page(&at("edited"), "2010-01", "early"),
        Record::page(&at("edited"), "2010-06", "<p>one<p>two<p>three"),
        Record::page(&at("edited"), "2020", "<p>one<p>2<p>three<p>&lt;four>"),
        Record::page(&at("gone"), "2010", "text"),
        Record::http(&at("gone"), "2020", "404 No", "text"),
        moved("moved", "2010", "/a"),
        moved("moved", "2020", "/b"),
        Record::page(&at("orphan"), "2010", "text"),
        Record::revisit(&at("orphan"), "2020").with("WARC-Payload-Digest", sha1("lost")),
        Record::page(&at("removed"), "2010", ""),
        Record::page(&at("revisited"), "2010", "again"),
        Record::revisit(&at("revisited"), "2020").with("WARC-Payload-Digest", sha1("again")),
        Record::page(&at("zipped"), "2010", "text"),
        Record::http(&at("zipped"), "2020", "200 OK\r\nContent-Encoding: gzip", gzip("text")),
        moved("zipped", "2020-02", "https://example.org/zipped"),
    ];
    records.extend(Record::page(&at("zipped"), "2020-03", "").asked_by("HEAD", "\r\n"));
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(&records))]);
    scratch.sources();
    for source in ["store", "in", "packed", "cdxj --archives in"] {
        let rows = scratch
            .run(&format!("diff {source} 2010 2019..2020 --format jsonl"))
            .says("1 URL has no value")
            .json();
        let changes: Vec<_> = rows.iter().map(|row| row["change"].as_str().unwrap_or("?")).collect();
        assert_eq!(changes.join(" "), "added changed changed changed ? removed same same", "{source}");
    }
    let lines = scratch.run("diff store 2010 2020 example.org/edited --lines").text();
    assert_eq!(lines, "changed  http://example.org/edited\n  - two\n  + 2\n  + <four>\n");
    assert_eq!(scratch.run("diff store 2010 2020 --limit 2 --format jsonl").json().len(), 2);
    scratch.run("diff store 2009 2020").says("the first period has no selected capture");
    scratch.run("diff store 2010 2020 --latest").exits(2);

    let served = Served::start(&scratch, "store");
    let history = served.text("/store/*/example.org/edited");
    let path =
        format!("/store/compare{}", quoted(&history, "href=\"/store/compare")[1].replace("&amp;", "&"));
    served.get(&path).shows(&[
        "2 changes",
        "<mark>two</mark></p></td><td class=\"added\"><p dir=\"auto\"><mark>2</mark>",
        "&lt;four&gt;",
    ]);
}

#[test]
fn files_have_names_sizes_hashes_and_times() {
    let gif = |path: &str, width: u8, head: &str| {
        let body = [&b"GIF89a"[..], &[width, 0, 3, 0], &[0; 20]].concat();
        Record::http(&at(path), DATE, &format!("200 OK\r\nContent-Type: image/gif\r\n{head}"), body)
    };
    let records = [
        gif("a/caf%C3%A9.GIF?x=1.y", 10, "Last-Modified: Sunday, 06-Nov-94 08:49:37 GMT; length=30"),
        gif("b", 9, "Content-Disposition: attachment; filename=\"../logo.tar.gz\""),
        gif("c.d/", 10, "Last-Modified: Tue, 01 Jan 2019 00:00:00 GMT"),
        Record::http(
            &at("d"),
            "2021",
            "200 OK\r\nContent-Encoding: gzip\r\nLast-Modified: never",
            gzip("abc"),
        ),
    ];
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(&records))]);
    assert_eq!(
        scratch.agreed_listing("--format csv --fields name,extension,width,height,last_modified,time"),
        "name,extension,width,height,last_modified,time\n\
         café.GIF,gif,10,3,1994-11-06T08:49:37Z,2020-03-04T05:06:07Z\n\
         logo.tar.gz,gz,9,3,,2020-03-04T05:06:07Z\n\
         ,,10,3,2019-01-01T00:00:00Z,2020-03-04T05:06:07Z\n\
         d,,,,,2021-01-01T00:00:00Z\n"
    );
    assert_eq!(
        scratch.rows("--filter time>2020", "body_md5,body_sha256"),
        ["900150983cd24fb0d6963f7d28e17f72,ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"]
    );
    assert_eq!(scratch.rows("--filter last_modified<2000", "extension"), ["gif"]);
    let groups = |options: &str| {
        let rows = scratch.run(&format!("stats store --format jsonl {options}")).json();
        rows.iter().map(|row| format!("{}:{}", row["width"], row["captures"])).collect::<Vec<_>>()
    };
    assert_eq!(groups("--by width"), ["null:1", "9:1", "10:2"]);
    assert_eq!(groups("--by css(a,␣b),width --top 2"), ["10:2", "null:1"]);

    scratch
        .run("export store --format wacz -o a.wacz --title Logos --description Three --rights CC0")
        .exits(0);
    assert!(holds(&scratch.read("a.wacz"), br#""title":"Logos","description":"Three","rights":"CC0""#));
    scratch.run("export store --format csv -o a.csv --title Logos").exits(2);
}
