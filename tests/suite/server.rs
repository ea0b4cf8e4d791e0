//! The server's protocols and pages. tests/outside has real clients use them.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::archives::{DATE, Record, gzip_warc, noise, pages, plain_warc, sha1};
use crate::client::Served;
use crate::harness::Scratch;

pub const HOME: &str = "http://example.org/";

pub fn history() -> (Scratch, Served) {
    let records = [
        Record::page(HOME, "2010-01-01T00:00:00Z", "one"),
        Record::revisit(HOME, "2011-06-01T00:00:00Z").with("WARC-Payload-Digest", sha1("one")),
        Record::page(HOME, "2012-01-01T00:00:00Z", "two"),
        Record::http(
            "http://www.example.org/",
            "2013-01-01T00:00:00Z",
            "301 X\r\nLocation: https://example.org/",
            "",
        ),
        Record::http("http://example.org/old", DATE, "302 X\r\nLocation: /a?b=1&c\r\nSet-Cookie: a=b", ""),
        Record::typed("http://cdn.example.org/a b.png", DATE, "image/png", "png"),
        Record::revisit("http://example.org/lost", DATE).with("WARC-Payload-Digest", sha1("lost")),
    ];
    let scratch = Scratch::with_store(&[("a b.warc.gz", gzip_warc(&records))]);
    let served = Served::start(&scratch, "store");
    (scratch, served)
}

#[test]
fn both_cdx_dialects_select_filter_and_sort() {
    let (_scratch, served) = history();
    let years = |route: &str, parameters: &str| -> String {
        served
            .text(&format!("/store/{route}?fl=timestamp&{parameters}"))
            .lines()
            .map(|line| &line[2..4])
            .collect::<Vec<_>>()
            .join(" ")
    };
    for (parameters, in_pywb, in_internet_archive) in [
        ("url=example.org&closest=&sort=closest", "10 11 12 13", "10 11 12 13"),
        ("url=example.org&from=2011&to=2012&sort=reverse", "12 11", "12 11"),
        ("url=example.org&closest=2011&sort=closest&limit=2", "12 11", "12 11"),
        ("url=*.example.org&filter=mime:image", "20", ""),
        ("url=example.org&matchType=host&filter=~status:3.", "13 20", ""),
        ("url=example.org/*&filter=statuscode:3..", "", "13 20"),
        ("url=example.org&filter=!mimetype:warc/revisit&filter=!=status:301", "10 12", "10 12"),
        ("url=example.org&collapse=digest", "10 12 13", "10 12 13"),
        ("url=example.org&limit=-2", "", "12 13"),
        ("url=example.org&offset=3", "13", "13"),
        ("url=example.org&from=20110000000000&to=20129999999999", "11 12", "11 12"),
        ("url=example.org&from=201&to=20120231", "10 11 12", "10 11 12"),
        ("url=example.org&limit=0", "10 11 12 13", ""),
        ("url=example.org&filter=%22status%22:+%22301", "13", ""),
        ("url=example.org&filter=.*+301+\\w{32}+.*", "", "13"),
        ("url=nothing.example", "", ""),
    ] {
        assert_eq!(
            (&*years("cdx", parameters), &*years("cdx/search/cdx", parameters)),
            (in_pywb, in_internet_archive),
            "{parameters}"
        );
    }
    let digest = &sha1("one")[5..];
    assert!(served.text("/store/cdx?url=example.org").starts_with(&format!(
        r#"org,example)/ 20100101000000 {{"url": "{HOME}", "mime": "text/html", "status": "200", "digest": "{digest}", "length": "#
    )));
    assert_eq!(
        served.text("/store/cdx?url=example.org&limit=1&output=cdxj&fl=timestamp,status"),
        "org,example)/ 20100101000000 {\"status\": \"200\"}\n"
    );
    assert!(
        served.text("/store/cdx?url=example.org&limit=1&output=link&showResumeKey=true").ends_with("%21\n")
    );
    let resolved =
        served.get("/store/cdx?url=example.org&from=2011&limit=1&output=json&resolveRevisits=true").json();
    assert_eq!([&resolved["mime"], &resolved["status"], &resolved["orig.offset"]], ["text/html", "200", "0"]);
    assert_eq!(
        served.get("/store/cdx/search/cdx?url=cdn.example.org/*&output=json&fl=original,statuscode").json(),
        json!([["original", "statuscode"], ["http://cdn.example.org/a b.png", "200"]])
    );
    for mistake in [
        "fl=timestmap",
        "filter=stauts:200",
        "collapse=x",
        "filter=~url:(",
        "limit=x",
        "from=x",
        "output=x",
        "matchType=x",
        "resumeKey=x",
    ] {
        assert!(
            served.get(&format!("/store/cdx?url=example.org&{mistake}")).has_status(400).json()["message"]
                .is_string()
        );
    }
    served.get("/store/cdx").has_status(400).shows(&["url"]);
}

#[test]
fn pages_and_resume_keys_give_each_row_once() {
    let twins: Vec<Record> =
        (0..3500).map(|n| Record::page(&format!("{HOME}{}", n / 7), DATE, n.to_string())).collect();
    let scratch = Scratch::with_store(&[("a.warc", plain_warc(&twins))]);
    let served = Served::start(&scratch, "store");
    let target = "/store/cdx?url=*.example.org&pageSize=1";
    assert_eq!(
        served.get(&format!("{target}&showNumPages=true")).json(),
        json!({"pages": 2, "pageSize": 1, "blocks": 2})
    );
    assert_eq!(
        [0, 1].map(|page| served.text(&format!("{target}&page={page}"))).concat(),
        served.text(target)
    );
    served.get(&format!("{target}&page=2")).has_status(400);
    assert_eq!(served.text("/store/cdx/search/cdx?url=*.example.org&page=1&output=json"), "");

    for order in ["", "&sort=reverse", "&closest=2020", "&collapse=urlkey", "&offset=3"] {
        let target = format!("/store/cdx/search/cdx?url=example.org/1*{order}");
        let (mut rows, mut key) = (String::new(), Some(String::new()));
        while let Some(resumed) = key {
            let text = served.text(&format!("{target}&limit=30&showResumeKey=true&resumeKey={resumed}"));
            key = text.split_once("\n\n").map(|(_, key)| key.trim().to_owned());
            rows.extend(text.lines().take_while(|line| !line.is_empty()).flat_map(|line| [line, "\n"]));
        }
        assert_eq!(rows, served.text(&target), "{order}");
    }
}

#[test]
fn the_xml_query_lists_captures_and_urls() {
    let (_scratch, served) = history();
    let ask = |terms: &str| served.get(&format!("/store/xmlquery?q={terms}")).has_status(200);
    ask("type%3Aurlquery+url%3Ahttp%253A%252F%252Fexample.org%252F+date%3A2012&count=2&start_page=2").shows(
        &[
            "<results><result><urlkey>org,example)/</urlkey><capturedate>20120101000000</capturedate>",
            "<closest>true</closest></result><result>",
            "<numreturned>2</numreturned><numresults>4</numresults>",
        ],
    );
    ask("type:prefixquery+url:example.org/")
        .shows(&["<numcaptures>4</numcaptures><numversions>3</numversions>", "<numresults>3<"]);
    ask("type:urlquery+url:no.example/%3C").shows(&["<title>Resource Not In Archive</title>", "&lt;"]);
    ask("type:urlquery").shows(&["<title>Bad Query Exception</title>"]);
}

#[test]
fn ranges_of_files_are_served_as_they_were() {
    let (scratch, served) = history();
    let (file, target) = (scratch.read("in/a b.warc.gz"), "/store/warcs/a%20b.warc.gz");
    let size = file.len();
    for (range, expected) in
        [("10-499", 10..500), ("700-", 700..size), ("-5", size - 5..size), ("3-99999", 3..size)]
    {
        let response = served.get_with(target, &format!("Range: bytes={range}")).has_status(206);
        assert_eq!(
            response.header("Content-Range").unwrap(),
            format!("bytes {}-{}/{size}", expected.start, expected.end - 1)
        );
        assert_eq!(response.body, file[expected]);
    }
    assert_eq!(
        served.get(&format!("{target}?op=OPEN&offset=5&length=600")).has_status(200).body,
        file[5..605]
    );
    assert_eq!(served.get(target).body, file);
    served.get_with(target, &format!("Range: bytes={size}-")).has_status(416);
    for (target, status, exception) in [
        ("/store/warcs/none?op=OPEN".to_owned(), 404, "FileNotFoundException"),
        (format!("{target}?op=OPEN&offset={}", size + 1), 400, "IllegalArgumentException"),
        ("/none/warcs/a?op=OPEN".to_owned(), 404, "FileNotFoundException"),
        (format!("{target}?op=LISTSTATUS"), 400, "IllegalArgumentException"),
    ] {
        assert_eq!(served.get(&target).has_status(status).json()["RemoteException"]["exception"], exception);
    }
    served.get("/store/warcs/../store/WARCSTORE").has_status(404);
}

#[test]
fn files_of_one_name_in_two_shards_are_told_apart() {
    let scratch = Scratch::new();
    for n in 0..2 {
        scratch.write(&format!("{n}/a.warc"), pages(2)[n].plain());
        scratch.run(&format!("ingest shards/{n} {n}")).quietly();
    }
    let served = Served::start(&scratch, "shards");
    assert_eq!(served.text("/shards/cdx?url=example.org/*&fl=filename"), "0/a.warc\n1/a.warc\n");
    served.get("/shards/warcs/a.warc").has_status(404);
    assert_eq!(served.get("/shards/warcs/1/a.warc").body, scratch.read("1/a.warc"));
}

#[test]
fn memento_negotiates_and_lists() {
    let (_scratch, served) = history();
    let gate = served
        .get_with("/store/http://example.org/", "Accept-Datetime: Sun, 01 May 2011 00:00:00 GMT")
        .has_status(302);
    assert_eq!(gate.header("Location"), Some("http://localhost/store/20110601000000/http://example.org/"));
    assert_eq!((gate.header("Vary"), gate.header("Memento-Datetime")), (Some("accept-datetime"), None));
    served.get_with("/store/http://example.org/", "Accept-Datetime: yesterday").has_status(400);

    let memento = served.get("/store/201106id_/http%3A//example.org/").has_status(200);
    assert_eq!(
        (&*memento.text(), memento.header("Memento-Datetime")),
        ("one", Some("Wed, 01 Jun 2011 00:00:00 GMT"))
    );
    assert!(memento.header("Link").unwrap().starts_with(r#"<http://example.org/>; rel="original", <http://localhost/store/http://example.org/>; rel="timegate""#));
    assert_eq!(served.text("/store/2013id_/example.org"), "two", "a redirect to itself is passed over");

    served.get("/store/20130101000000id_/http://www.example.org/").has_status(301);
    let map = served.get("/store/timemap/link/example.org").shows(&[
        r#"from="Fri, 01 Jan 2010 00:00:00 GMT""#,
        "first memento",
        "last memento",
    ]);
    assert_eq!(map.text().lines().count(), 7);
    served.get("/store/timemap/json/example.org").has_status(404).shows(&["timemap/link"]);
    for path in ["/store/timemap/", "/store/timemap/link"] {
        served.get(path).has_status(404).shows(&["timemap/link"]);
    }
    for path in ["/store/*/", "/store/2011/", "/store/2011id_/"] {
        served.get(path).has_status(400).shows(&["the URL is empty"]);
    }
    served.get("/store/warcs/?op=OPEN").has_status(404).shows(&["RemoteException"]);
}

#[test]
fn the_pages_show_and_download_a_collection() {
    let (scratch, served) = history();
    served.get("/store/").shows(&["Captures by month", "image/png", "a b.warc.gz"]);
    served
        .get("/store/search?url=*.example.org&status=3xx&match=&from=")
        .shows(&["2 captures", "example.org/old"]);
    served.get("/store/search?url=example.org/none").shows(&["No captures match"]);
    served.get("/store/search?page=9").shows(&["past the last page", "first of 7 captures"]);
    served.get("/store/search?from=soon").has_status(400).shows(&["is not a time"]);
    served.get("/store/*/example.org").shows(&["4 captures, 1 change", "same as before"]);
    served.get("/store/capture?url=example.org&at=20110601000000").shows(&[
        "<pre>one</pre>",
        "Content-Type: text/html",
        "as captured on",
    ]);
    assert_eq!(
        served.text("/store/download?mime=text/html&format=csv"),
        scratch.run("query store --mime text/html --format csv").text()
    );
    scratch.write("got.warc.gz", served.get("/store/download?from=2011&to=2011&format=warc").body);
    assert_eq!(scratch.run("get got.warc.gz example.org").text(), "one");
}

#[test]
fn new_files_show_without_a_restart_and_no_request_fails_meanwhile() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("shards")).unwrap();
    let served = Served::start(&scratch, "shards");
    served.get("/shards/").shows(&["No captures yet"]);
    for round in 0..6 {
        let records: Vec<Record> =
            (0..2000).map(|n| Record::page(&format!("{HOME}{round}/{n}"), DATE, "x".repeat(2000))).collect();
        scratch.write(&format!("{round}.warc"), [plain_warc(&records), b"junk".to_vec()].concat());
        let mut ingest =
            scratch.command(&format!("ingest shards/{} {round}.warc", round / 4)).spawn().unwrap();
        let started = Instant::now();
        while served.text(&format!("/shards/cdx?url=example.org/{round}/1999")).is_empty() {
            assert!(round == 0 || served.text("/shards/2020id_/example.org/0/7").len() == 2000);
            assert!(started.elapsed() < Duration::from_secs(120), "round {round} never showed");
            std::thread::sleep(Duration::from_millis(3));
        }
        ingest.wait().unwrap();
    }
    served.get("/shards/").shows(&["class=\"problem\"><li>offset "]);
}

#[test]
fn a_connection_serves_requests_until_one_asks_to_close_it() {
    let large = Record::typed(HOME, DATE, "video/mp4", noise(1, 20 << 20));
    let scratch = Scratch::with_store(&[("a.warc", large.plain())]);
    let request = |target: &str, connection: &str| {
        format!("GET /store/{target} HTTP/1.1\r\nHost: localhost\r\nConnection: {connection}\r\n\r\n")
    };
    let requests = request("cdx?url=example.org&fl=mime", "keep-alive") + &request("warcs/a.warc", "close");
    let answers = Served::start(&scratch, "store").send(&requests).has_status(200).body;
    assert!(answers.starts_with(b"video/mp4\nHTTP/1.1 200 OK") && answers.ends_with(&large.plain()));
}

#[test]
fn the_internet_archives_counts_and_last_row_are_given() {
    let (_scratch, served) = history();
    let lines =
        |parameters: &str| served.text(&format!("/store/cdx/search/cdx?url=example.org&{parameters}"));
    let last_words = |parameters: &str, count: usize| -> Vec<String> {
        lines(parameters)
            .lines()
            .map(|line| line.split(' ').skip(7).take(count).collect::<Vec<_>>().join(" "))
            .collect()
    };
    assert_eq!(last_words("showDupeCount=true", 1), ["0", "1", "0", "0"]);
    assert_eq!(
        last_words("collapse=digest&showSkipCount=true&lastSkipTimestamp=true&limit=2", 2),
        ["1 20110601000000", "0 20120101000000"]
    );
    assert_eq!(
        lines("filter=statuscode:200&showSkipCount=true&fl=timestamp,skipcount,groupcount"),
        "20100101000000 1 2\n20120101000000 1 2\n"
    );
    assert_eq!(lines("last=true&fl=timestamp"), "20130101000000\n");
    assert_eq!(lines("last=true&sort=reverse&fl=timestamp"), "20100101000000\n");
    served.get("/store/cdx/search/cdx?url=example.org&filter=dupecount:0").has_status(400);
    assert!(lines("showDupeCount=true&output=json").contains("\"length\",\"dupecount\"]"));
    served.get("/store/cdx/search/cdx?url=example.org&showUniqCount=true").has_status(400);
}

#[test]
fn a_removed_range_of_a_file_is_gone() {
    let records = pages(3);
    let scratch = Scratch::with_store(&[("a.warc", plain_warc(&records))]);
    scratch.run("remove store example.org/1 --yes").quietly();
    let (served, first) = (Served::start(&scratch, "store"), records[0].plain().len());
    let range = |range: String| served.get_with("/store/warcs/a.warc", &format!("Range: bytes={range}"));
    assert!(range(format!("0-{}", first - 1)).has_status(206).body == records[0].plain());
    for asked in [format!("{first}-{}", first + 9), format!("0-{first}"), format!("{}-", first + 5)] {
        range(asked).has_status(410);
    }
    served.get("/store/warcs/a.warc").has_status(410);
}
