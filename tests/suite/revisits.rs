//! Revisits of every profile find their original, and never another version.

use warcstore::Query;

use crate::archives::{DATE, Record, gzip, gzip_warc, noise, sha1};
use crate::harness::{Scratch, bodies};

const URL: &str = "http://example.org/";

/// The body that each source gives to `revisit`, which is in an earlier file than the other records.
#[track_caller]
fn assert_body(revisit: Record, others: &[Record], expected: Option<&str>) {
    let revisit = revisit.with("WARC-Date", "2030-01-01T00:00:00Z");
    let scratch = Scratch::with_store(&[("a.warc.gz", revisit.gzip()), ("b.warc.gz", gzip_warc(others))]);
    let sources = scratch.sources();
    let is_named = |other: &Record| {
        revisit
            .fields
            .iter()
            .any(|(name, id)| name == "WARC-Refers-To" && other.id().as_bytes()[1..].starts_with(id))
    };
    // A store that was loaded from an index does not scan its archives for an id that is all that leads to another URL.
    let needs_scan = others.iter().any(|other| is_named(other) && other.get("WARC-Target-URI") != URL);
    for (index, source) in sources.iter().enumerate() {
        let expected = expected.filter(|_| !(needs_scan && index == sources.len() - 1));
        let capture = source.first(&Query::all().from("2030")).unwrap().unwrap();
        assert_eq!(capture.body().unwrap(), expected.map(str::as_bytes), "source {index}");
        assert_eq!(bodies(source).len(), others.len() + 1);
    }
}

fn versions() -> [Record; 3] {
    [
        Record::page(URL, "2018-01-01T00:00:00Z", "old"),
        Record::page(URL, DATE, "new"),
        Record::page("http://example.org/elsewhere", DATE, "other"),
    ]
}

fn revisit() -> Record {
    Record::revisit(URL, DATE)
}

fn not_modified(headers: &str) -> Record {
    let block = format!("HTTP/1.1 304 Not Modified\r\n{headers}\r\n");
    Record::new("revisit", URL, DATE, block)
        .with("WARC-Profile", "http://netpreserve.org/warc/1.0/revisit/server-not-modified")
}

#[test]
fn an_original_is_found_by_id_by_url_and_date_or_by_digest() {
    let held = versions();
    assert_body(revisit().with("WARC-Refers-To", held[0].id()), &held, Some("old"));
    assert_body(
        revisit().with("WARC-Refers-To", held[2].id().trim_matches(['<', '>'])),
        &held,
        Some("other"),
    );
    assert_body(revisit().with("WARC-Refers-To-Date", "2018-01-01T01:00:00+01:00"), &held, Some("old"));
    assert_body(
        revisit()
            .with("WARC-Refers-To-Date", DATE)
            .with("WARC-Refers-To-Target-URI", "<http://example.org/elsewhere>"),
        &held,
        Some("other"),
    );
    assert_body(revisit().with("WARC-Payload-Digest", sha1("other")), &held, Some("other"));
    assert_body(
        revisit().with("WARC-Payload-Digest", sha1("old")).with("WARC-Refers-To", "<urn:test:absent>"),
        &held,
        Some("old"),
    );
    let undigested = held.map(|record| record.without("WARC-Payload-Digest"));
    assert_body(revisit().with("WARC-Payload-Digest", sha1("old")), &undigested, Some("old"));
}

#[test]
fn a_missing_original_is_never_replaced_by_another_version() {
    let held = versions();
    assert_body(revisit(), &held, None);
    assert_body(
        revisit().with("WARC-Payload-Digest", sha1("lost")).with("WARC-Refers-To-Date", DATE),
        &held,
        None,
    );
    assert_body(
        revisit().with("WARC-Refers-To", "<urn:test:absent>").with("WARC-Refers-To-Date", DATE),
        &held,
        None,
    );
    assert_body(not_modified("").with("WARC-Refers-To-Date", "2019-01-01T00:00:00Z"), &held, None);
    let circle = revisit();
    assert_body(circle.clone().with("WARC-Refers-To", circle.id()), &held, None);
}

#[test]
fn captures_in_one_second_are_told_apart() {
    let held =
        [Record::page("http://www.example.org/", DATE, "redirect"), Record::page(URL, DATE, "content")];
    let dated = || revisit().with("WARC-Refers-To-Date", DATE);
    assert_body(dated(), &held, Some("content"));
    assert_body(dated().with("WARC-Payload-Digest", sha1("redirect")), &held, Some("redirect"));
    assert_body(dated().with("WARC-Refers-To", held[0].id()), &held, Some("redirect"));
}

#[test]
fn a_chain_of_revisits_is_followed() {
    let original = Record::http(URL, "2018", "200 OK\r\nContent-Encoding: gzip", gzip("packed"));
    let middle = revisit().with("WARC-Refers-To", original.id());
    assert_body(revisit().with("WARC-Refers-To", middle.id()), &[middle, original], Some("packed"));
}

#[test]
fn not_modified_confirms_the_capture_with_its_validator() {
    let tagged = |date, tag: &str| Record::http(URL, date, &format!("200 OK\r\nETag: \"{tag}\""), tag);
    let held = [
        tagged("2017", "one"),
        tagged("2018", "two"),
        Record::http(URL, "2019", "503 Busy", ""),
        Record::page("http://example.org/empty", DATE, ""),
    ];
    assert_body(not_modified("ETag: W/\"one\"\r\n"), &held, Some("one"));
    assert_body(not_modified("").with("WARC-Payload-Digest", sha1("")), &held, Some("two"));
    assert_body(not_modified("ETag: \"three\"\r\n"), &held, None);
}

#[test]
fn an_orphan_is_null_in_a_listing_and_an_error_for_get() {
    let scratch =
        Scratch::with_store(&[("a.warc.gz", revisit().with("WARC-Payload-Digest", sha1("late")).gzip())]);
    let listing = scratch
        .run("query store --format jsonl --fields mime,body_length")
        .exits(0)
        .says("a.warc.gz, offset 0: the original");
    assert_eq!(listing.text(), "{\"mime\":null,\"body_length\":null}\n");
    assert_eq!(scratch.run("get store example.org").exits(1).stdout, b"");
    assert!(scratch.run("verify store").exits(0).text().contains("no original: a.warc.gz, offset 0"));
    scratch.write("in/b.warc.gz", Record::typed(URL, "2001", "text/css", "late").gzip());
    scratch.run("ingest store in").quietly();
    assert_eq!(scratch.rows("--mime text/css", "type,body_length"), ["response,4", "revisit,4"]);
}

#[test]
fn not_modified_never_takes_a_capture_that_lacks_its_validator() {
    let dated = "Wed, 01 Mar 2017 00:00:00 GMT";
    let held = [
        Record::http(
            URL,
            "2017",
            &format!("200 OK\r\nETag: \"v1-gzip\"\r\nLast-Modified: {dated}"),
            "report",
        ),
        Record::page(URL, "2018", "down for maintenance"),
    ];
    let headless =
        || revisit().with("WARC-Profile", "http://netpreserve.org/warc/1.0/revisit/server-not-modified");
    assert_body(not_modified("ETag: \"v1\"\r\n"), &held, Some("report"));
    assert_body(not_modified(&format!("Last-Modified: {dated}\r\n")), &held, Some("report"));
    assert_body(headless().with("WARC-Etag", "\"v1\""), &held, Some("report"));
    assert_body(headless().with("WARC-Last-Modified", dated), &held, Some("report"));
    assert_body(headless().with("WARC-Etag", "\"v2\""), &held, None);
    assert_body(not_modified("ETag: \"v1\"\r\n"), &held[1..], None);

    let answer = not_modified("");
    let request = Record::new("request", URL, DATE, "GET / HTTP/1.1\r\nIf-None-Match: \"v1\"\r\n\r\n")
        .with("WARC-Concurrent-To", answer.id());
    let scratch =
        Scratch::with_store(&[("a.warc.gz", gzip_warc(&[held.to_vec(), vec![request, answer]].concat()))]);
    assert_eq!(scratch.run("get store example.org").stdout, b"report");
}

fn day(number: usize) -> String {
    warcstore::Timestamp::from_unix(1_500_000_000 + number as i64 * 86_400, 0).unwrap().to_iso()
}

/// Each kind of run gives every revisit its body, and reads a number of rows and records in step with its length.
#[test]
fn a_long_run_of_revisits_is_resolved_with_work_in_step_with_its_length() {
    const COUNT: usize = 1200;
    let original = |date: &str| Record::http(URL, date, "200 OK\r\nETag: \"v1\"", "page");
    let answer = |number| not_modified("ETag: \"v1\"\r\n").with("WARC-Date", day(number));
    let mut chained = vec![original(&day(0))];
    (1..=COUNT)
        .for_each(|number| chained.push(answer(number).with("WARC-Refers-To", chained[number - 1].id())));
    let unnamed = [original(&day(0))].into_iter().chain((1..=COUNT).map(answer)).collect();
    let dated = || revisit().with("WARC-Refers-To-Date", DATE).with("WARC-Payload-Digest", sha1("page"));
    let in_one_second = [original(DATE)].into_iter().chain((0..COUNT).map(|_| dated())).collect();
    let by_digest = (1..=COUNT)
        .map(|number| revisit().with("WARC-Date", day(number)).with("WARC-Payload-Digest", sha1("page")));
    for records in
        [chained, unnamed, in_one_second, [original(&day(0))].into_iter().chain(by_digest).collect()]
    {
        let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(&records))]);
        for (source, query) in
            scratch.sources().iter().zip([Query::all(), Query::all().reverse()].iter().cycle())
        {
            let mut captures = source.query(query).unwrap();
            assert!(captures.by_ref().all(|capture| capture.unwrap().body().unwrap() == Some(b"page")));
            let work = captures.explain().statistics();
            assert!(
                work.rows_examined + work.records_read.iter().map(|(_, count)| count).sum::<u64>()
                    < 12 * COUNT as u64,
                "{work:?}"
            );
        }
        scratch.run("export store --reverse --limit 1 --format warc -o last.warc.gz").exits(0);
        assert_eq!(scratch.run("get last.warc.gz example.org").stdout, b"page");
    }
}

#[test]
fn an_orphan_with_a_digest_or_a_validator_reads_no_other_archive_through_an_index() {
    let lost = format!("sha256:{}", "ab".repeat(32));
    for orphan in [revisit().with("WARC-Payload-Digest", lost), not_modified("")] {
        let scratch =
            Scratch::with_store(&[("a.warc.gz", orphan.with("WARC-Refers-To", "<urn:test:gone>").gzip())]);
        scratch.run("index in -o index.cdxj").quietly();
        scratch.write("in/0.warc", noise(1, 8 << 20));
        assert!(scratch.bytes_read_by("query index.cdxj --archives in --fields body_length") < 4 << 20);
    }
}

/// The body of the last capture in a file of these records, from each source, and what the command line notes.
#[track_caller]
fn assert_last_body(records: &[Record], expected: Option<&str>) -> Scratch {
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(records))]);
    for source in scratch.sources() {
        let capture = source.first(&Query::all().from(DATE)).unwrap().unwrap();
        assert_eq!(capture.body().unwrap(), expected.map(str::as_bytes));
    }
    scratch
}

fn asked(capture: Record, request: &str) -> [Record; 2] {
    let (url, date) = (capture.get("WARC-Target-URI"), capture.get("WARC-Date"));
    [
        Record::new("request", &url, &date, format!("{request}\r\n\r\n"))
            .with("WARC-Concurrent-To", capture.id()),
        capture,
    ]
}

#[test]
fn not_modified_goes_by_what_its_request_asked_and_says_when_it_guesses() {
    let version = |year: u32, body: &str| {
        let head = format!("200 OK\r\nETag: \"{body}\"\r\nLast-Modified: Sun, 01 Jan {year} 00:00:00 GMT");
        Record::http(URL, &format!("{year}-06-01"), &head, body)
    };
    let held = [version(2012, "one"), version(2017, "two")];
    for (header, expected) in [
        ("If-Modified-Since: Sun, 01 Jan 2012 00:00:00 GMT", Some("one")),
        ("If-Modified-Since: Thu, 01 Jun 2017 00:00:09 GMT", Some("two")),
        ("If-Modified-Since: Mon, 01 Jan 2018 00:00:00 GMT", None),
        ("If-None-Match: \"zero\", \"one\"", None),
    ] {
        let answer = asked(not_modified(""), &format!("GET / HTTP/1.1\r\n{header}"));
        assert_last_body(&[held.clone(), answer].concat(), expected);
    }
    assert_body(
        not_modified("").with("WARC-Refers-To-Date", "Fri, 01 Jun 2012 00:00:00 GMT"),
        &held,
        Some("one"),
    );
    let elsewhere = not_modified("").with("WARC-Refers-To-Target-URI", "http://example.org/elsewhere");
    assert_body(elsewhere, &versions(), Some("other"));
    let guessed = assert_last_body(&[&held[..], &[not_modified("")]].concat(), Some("two"));
    guessed.run("get store example.org").exits(0).says("so it is given the body of 20170601000000");
}

#[test]
fn not_modified_confirms_only_a_whole_answer_to_a_get_of_its_own_url() {
    let (url, head) = ("http://example.org/p", "200 OK\r\nETag: \"1\"");
    let answer = not_modified("ETag: \"1\"\r\n").with("WARC-Target-URI", url);
    for between in [
        vec![Record::http("http://example.org/P", "2018", head, "UPPER")],
        asked(Record::http(url, "2018", head, ""), "HEAD /p HTTP/1.1").into(),
        asked(Record::http(url, "2018", head, "posted"), "POST /p HTTP/1.1").into(),
        vec![Record::http(url, "2018", "204 No Content\r\nETag: \"1\"", "")],
        vec![Record::http(url, "2018", head, "wh").with("WARC-Truncated", "length")],
    ] {
        let records =
            [vec![Record::http(url, "2017", head, "whole")], between, vec![answer.clone()]].concat();
        assert_last_body(&records, Some("whole"));
    }
}

#[test]
fn answers_that_confirm_nothing_held_take_work_in_step_with_their_number() {
    let answer = |number| not_modified(&format!("ETag: \"x{number}\"\r\n")).with("WARC-Date", day(number));
    let records: Vec<Record> = (0..600)
        .map(|number| if number % 2 == 0 { Record::page(URL, &day(number), "page") } else { answer(number) })
        .collect();
    let source = Scratch::with_store(&[("a.warc.gz", gzip_warc(&records))]);
    let mut captures = source.sources()[0].query(&Query::all().filter("body_length>0")).unwrap();
    assert_eq!(captures.by_ref().count(), 300);
    let work = captures.explain().statistics();
    assert!(
        work.rows_examined + work.records_read.iter().map(|(_, count)| count).sum::<u64>() < 6000,
        "{work:?}"
    );
}
