//! Which capture stands for a URL, in `get`, `--latest` and replay.

use crate::archives::{DATE, Record, gzip_warc, noise, sha1};
use crate::client::Served;
use crate::harness::Scratch;

fn moved(url: &str, date: &str, target: &str) -> Record {
    Record::http(url, date, &format!("301 Moved\r\nLocation: {target}"), "moved")
}

fn store(records: &[Record]) -> Scratch {
    Scratch::with_store(&[("a.warc.gz", gzip_warc(records))])
}

#[track_caller]
fn get(scratch: &Scratch, arguments: &str) -> String {
    let body = scratch.run(&format!("get store {arguments}")).exits(0).text();
    assert_eq!(scratch.run(&format!("get in {arguments}")).exits(0).text(), body);
    body
}

#[track_caller]
fn latest(scratch: &Scratch, selection: &str) -> Vec<String> {
    let listing = scratch.agreed_listing(&format!("{selection} --latest --format csv --fields content,url"));
    listing.lines().skip(1).map(|line| line.split(',').nth(1).unwrap().to_owned()).collect()
}

#[test]
fn a_page_comes_before_its_crawls_redirect_to_it() {
    let scratch = store(&[
        Record::page("https://a.org/dir/", "2020-01-01T10:00:00Z", "page"),
        moved("http://a.org/dir", "2020-01-01T11:00:00Z", "https://a.org/dir/"),
        Record::page("https://b.org/", "2020-01-01T10:00:00Z", "old page"),
        moved("http://b.org/", "2020-01-03T10:00:00Z", "https://b.org/"),
        Record::page("https://c.org/", "2020-01-01T10:00:00Z", "old page"),
        moved("http://c.org/", "2020-01-01T11:00:00Z", "https://a.org/dir/"),
    ]);
    for arguments in
        ["a.org/dir", "http://a.org/dir", "a.org/dir --at 2021", "https://a.org/dir/ --at 20200101110000"]
    {
        assert_eq!(get(&scratch, arguments), "page", "{arguments}");
    }
    for arguments in ["http://a.org/dir --at 20200101110000", "b.org", "c.org"] {
        assert_eq!(get(&scratch, arguments), "moved", "{arguments}");
    }
    assert_eq!(get(&scratch, "b.org --at 2019"), "old page");
    assert_eq!(latest(&scratch, ""), ["https://a.org/dir/", "http://b.org/", "http://c.org/"]);
    assert_eq!(latest(&scratch, "a.org/dir --status 301"), ["http://a.org/dir"]);
}

#[test]
fn the_spelling_that_was_asked_for_comes_before_another() {
    let urls = ["http://a.org/wiki/Apple", "http://a.org/wiki/APPLE", "http://www2.a.org/wiki/Apple"];
    let records: Vec<_> = (1..)
        .zip(urls)
        .map(|(hour, url)| Record::page(url, &format!("2020-01-01T0{hour}:00:00Z"), url))
        .collect();
    let scratch = store(&records);
    let served = Served::start(&scratch, "store");
    for url in urls {
        assert_eq!(get(&scratch, url), url);
        assert_eq!(latest(&scratch, url), [url]);
        scratch.write("list", url);
        assert_eq!(latest(&scratch, "--urls list"), [url]);
        assert!(served.get(&format!("/store/2021id_/{url}")).head.contains(url));
    }
}

#[test]
fn a_revisit_is_as_whole_as_its_original() {
    let url = "http://a.org/";
    let revisit = |date: &str, body: &str| {
        Record::revisit(url, date).with("WARC-Payload-Digest", sha1(body)).with("WARC-Truncated", "length")
    };
    let scratch = store(&[
        Record::page(url, "2010-01-01T00:00:00Z", "first"),
        Record::page(url, "2011-01-01T00:00:00Z", "second"),
        revisit("2012-01-01T00:00:00Z", "first"),
        Record::page(url, "2013-01-01T00:00:00Z", "thi").with("WARC-Truncated", "time"),
        revisit("2014-01-01T00:00:00Z", "thi"),
    ]);
    let served = Served::start(&scratch, "store");
    for time in ["20120101000000", "20140101000001"] {
        let target = format!("/store/{time}mp_/{url}");
        let mut response = served.get(&target);
        if let Some(location) = response.header("Location") {
            response = served.get(&location[location.find("/store/").unwrap()..]);
        }
        assert_eq!(response.header("Memento-Datetime"), Some("Sun, 01 Jan 2012 00:00:00 GMT"));
        response.shows(&["first"]);
    }
}

#[test]
fn ranges_that_cover_a_file_give_it_whole() {
    let film = noise(1, 3000);
    let part = |name: &str, second: u32, start: usize, end: usize, tag: &str| {
        let head = format!(
            "206 Partial\r\nContent-Type: video/mp4\r\nETag: \"{tag}\"\r\nContent-Range: bytes {start}-{}/3000",
            end - 1
        );
        Record::http(
            &format!("http://a.org/{name}"),
            &format!("2020-01-01T00:00:0{second}Z"),
            &head,
            &film[start..end],
        )
    };
    let scratch = store(&[
        part("whole", 1, 2000, 3000, "a"),
        part("whole", 2, 0, 1200, "a"),
        part("whole", 3, 1000, 2000, "a"),
        part("gap", 1, 0, 1000, "a"),
        part("gap", 2, 2000, 3000, "a"),
        part("changed", 1, 0, 1000, "a"),
        part("changed", 2, 1000, 3000, "b"),
    ]);
    let served = Served::start(&scratch, "store");
    let whole = "/store/20200101000002mp_/http://a.org/whole";
    assert!(served.get(whole).has_status(200).body == film);
    assert!(served.get_with(whole, "Range: bytes=900-2099").has_status(206).body == film[900..2100]);
    assert!(scratch.run("get store a.org/whole").exits(0).stdout == film);
    assert!(served.get(&whole.replace("mp_", "id_")).body == film[..1200]);
    for name in ["gap", "changed"] {
        let response = served.get(&format!("/store/20200101000001mp_/http://a.org/{name}"));
        assert!(response.has_status(206).body == film[..1000]);
    }
}

#[test]
fn ranges_of_a_compressed_file_give_it_whole() {
    let text: String = (0..2000).map(|number| format!("line {number}\n")).collect();
    let sent = crate::archives::gzip(&text);
    let part = |name: &str, range: std::ops::Range<usize>| {
        let head = format!(
            "206 Partial\r\nContent-Type: text/plain\r\nContent-Encoding: gzip\r\nContent-Range: bytes {}-{}/{}",
            range.start,
            range.end - 1,
            sent.len()
        );
        Record::http(&format!("http://a.org/{name}"), DATE, &head, &sent[range])
    };
    let scratch = store(&[part("whole", 0..900), part("whole", 700..sent.len()), part("gap", 0..900)]);
    assert_eq!(scratch.run("get store a.org/whole").exits(0).text(), text);
    scratch.run("get store a.org/gap").says("only a range");
    let served = Served::start(&scratch, "store");
    let whole = "/store/2020mp_/http://a.org/whole";
    assert_eq!(served.get(whole).has_status(200).text(), text);
    assert_eq!(served.get_with(whole, "Range: bytes=-10").has_status(206).text(), "line 1999\n");
}

#[test]
fn a_crawlers_own_records_belong_to_no_site() {
    let log = "metadata://gnu.org/software/wget/warc/wget.log";
    let scratch = store(&[
        Record::new("resource", log, DATE, "fetched").with("Content-Type", "text/plain"),
        Record::page("http://gnu.org/", DATE, "page"),
    ]);
    let listing = |selection: &str| {
        let rows = scratch.agreed_listing(&format!("{selection} --format csv --fields url,host,domain"));
        rows.lines().skip(1).map(str::to_owned).collect::<Vec<_>>()
    };
    let [page, own] = ["http://gnu.org/,gnu.org,gnu.org".to_owned(), format!("{log},,")];
    assert_eq!(listing(""), [page.as_str(), own.as_str()]);
    for selection in ["*.gnu.org", "gnu.org --match host", "gnu.org/*", "--filter domain=gnu.org"] {
        assert_eq!(listing(selection), [page.as_str()], "{selection}");
    }
    for selection in [log, "metadata://gnu.org/software/*"] {
        assert_eq!(listing(selection), [own.as_str()], "{selection}");
    }
    assert_eq!(scratch.rows(log, "urlkey"), ["\"org,gnu)/software/wget/warc/wget.log\""]);
    scratch.run("rules store add exclude *.gnu.org").exits(0);
    assert_eq!(scratch.rows("--as public", "url"), [log]);
    scratch.run("rules store add exclude *").exits(0);
    scratch.run("rules store add allow *.gnu.org").exits(0);
    assert_eq!(scratch.rows("--as public", "url"), ["http://gnu.org/"]);
}

#[test]
fn a_trends_share_is_of_the_captures_that_its_steps_leave() {
    let texts = [
        ("a", ["cider", "cider"]),
        ("b", ["cider", "juice"]),
        ("c", ["juice", "juice"]),
        ("d", ["juice", "juice"]),
    ];
    let mut records = vec![Record::typed("http://a.org/", DATE, "image/png", "pixels")];
    for (page, words) in texts {
        for (month, word) in (1..).zip(words) {
            records.push(Record::page(&format!("http://a.org/{page}"), &format!("2020-0{month}-01"), word));
        }
    }
    let scratch = store(&records);
    for source in ["in", "store", "indexed"] {
        if source == "indexed" {
            scratch.run("ingest indexed in").quietly();
            scratch.run("index-text indexed").quietly();
        }
        for (step, matches, with_text) in [
            ("", 3, 8),
            ("--latest", 1, 4),
            ("--collapse urlkey", 2, 4),
            ("--limit 5", 3, 5),
            ("--sample 8", 3, 8),
        ] {
            let command = format!("stats {source} --text cider --by year --format jsonl {step}");
            let row = scratch.run(&command).exits(0).json().remove(0);
            assert_eq!(
                (&row["captures"], &row["with_text"]),
                (&matches.into(), &with_text.into()),
                "{command}"
            );
            assert_eq!(row["share"], f64::from(matches) / f64::from(with_text), "{command}");
        }
    }
}

#[test]
fn a_blocked_capture_never_displaces_an_allowed_one() {
    let scratch = store(&[
        Record::page("http://a.org/p", "2020-01-01T01:00:00Z", "morning"),
        Record::page("http://www.a.org/p", "2020-01-01T20:00:00Z", "evening"),
    ]);
    scratch.run("rules store add block a.org/p --to 2020010102").exits(0);
    assert_eq!(scratch.run("get store a.org/p --as public").exits(0).text(), "evening");
    assert_eq!(scratch.rows("a.org/p --as public --latest", "content"), ["evening"]);
}

#[test]
fn a_bare_revisit_of_a_redirect_to_its_own_key_is_passed_over() {
    let redirect = moved("http://a.org/", "2019-01-01T00:00:00Z", "https://a.org/");
    let revisit =
        Record::revisit("http://a.org/", "2020-01-01T11:00:00Z").with("WARC-Payload-Digest", sha1("moved"));
    let scratch = store(&[redirect, Record::page("https://a.org/", "2020-01-01T10:00:00Z", "page"), revisit]);
    assert_eq!(get(&scratch, "http://a.org/"), "page");
    assert_eq!(latest(&scratch, "http://a.org/"), ["https://a.org/"]);
}

#[test]
fn ranges_with_no_validator_are_joined_only_if_their_overlap_agrees() {
    let part = |name: &str, range: &str, body: &str| {
        Record::http(
            &format!("http://a.org/{name}"),
            DATE,
            &format!("206 Partial\r\nContent-Range: bytes {range}/6"),
            body,
        )
    };
    let scratch = store(&[
        part("one", "0-3", "abcd"),
        part("one", "2-5", "cdef"),
        part("two", "0-3", "abcd"),
        part("two", "2-5", "WXYZ"),
    ]);
    assert_eq!(get(&scratch, "a.org/one"), "abcdef");
    assert_eq!(get(&scratch, "a.org/two").len(), 4);
}
