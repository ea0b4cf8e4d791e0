//! Where the words of a page break, what it hides, and the text that a crawler's browser saw on it.

use crate::archives::{DATE, Record, gzip_warc};
use crate::harness::Scratch;

#[track_caller]
fn assert_texts(pages: &[(&str, &str)]) {
    let page = |(number, (html, _)): (usize, &(&str, &str))| {
        Record::typed(&format!("http://example.org/{number:02}"), DATE, "text/html; charset=utf-8", html)
    };
    let scratch = Scratch::with_store(&[(
        "a.warc.gz",
        gzip_warc(&pages.iter().enumerate().map(page).collect::<Vec<_>>()),
    )]);
    let rows = scratch.run("query store --fields text --format jsonl").quietly().json();
    for (row, (html, text)) in rows.iter().zip(pages) {
        assert_eq!(row["text"], *text, "{html}");
    }
}

#[test]
fn words_break_where_a_reader_sees_a_break() {
    assert_texts(&[
        ("<a href=/1>Map</a><a href=/2><b>Shop</b></a>", "Map Shop"),
        ("<a href=/one>Or</a><a href=/one>chard</a><a name=x></a>s", "Orchards"),
        ("<label>Yes</label><label>No</label> or<img src=a>not<input>sure", "Yes No or not sure"),
        ("<span style='float:left'>O</span>nce <i style='float:left'>left</i>right", "Once left right"),
        ("<div style='display: FLEX'><b>one</b><b>two</b></div>", "one two"),
        ("<div style=display:inline>un</div>bro</div>ken<wbr>ness<input type=hidden>es", "unbrokennesses"),
        (
            "<style>ul > li .t { display: block } @media print { b { display: block } }</style><ul><li><b class=t>a</b><b>b</b>c</ul><b class=t>d</b>e",
            "a\nbc\nde",
        ),
        ("<ruby>東<rp>(</rp><rt>とう<rp>)</rp></rt>京<rt>きょう</ruby>へ", "東京へ"),
        ("<pre>one  <b>1\n</b>\ntwo</pre>three\nfour", "one 1\ntwo\nthree four"),
    ]);
}

#[test]
fn what_an_attribute_hides_is_left_out_unless_a_reader_can_see_it() {
    let story = "A long story. ".repeat(20);
    assert_texts(&[
        ("a<div hidden><div>x</div>y</div>b", "ab"),
        ("<p hidden>x<p>a<ul><li style='display:none'>x<ul><li>y</ul><li>b</ul>", "a\nb"),
        ("<table><tr hidden><td>x<tr><td hidden><p>y<td>a</table>b", "a\nb"),
        (
            "<div><span hidden>x</div>a<img hidden>b<p style=visibility:hidden>y <i style=visibility:visible>c</i>",
            "ab\nc",
        ),
        (
            "a <i hidden=until-found>b</i> <button aria-controls=p>c</button><div id=p hidden>d</div><p role=tabpanel hidden>e",
            "a b c\nd\ne",
        ),
        ("<body style=display:none>a<i hidden>x</i>", "a"),
        ("<noscript>Turn on scripts</noscript><div hidden>a<i hidden>x</i></div>", "Turn on scripts\na"),
        (&format!("Loading<div hidden>{story}</div>"), &format!("Loading\n{}", story.trim())),
    ]);
}

fn rendered_pages() -> Scratch {
    const SHELL: &str = "<title>Events</title><div id=app></div>";
    let text = |name: &str, date: &str, text: &str| {
        Record::new("resource", name, date, text).with("Content-Type", "text/plain")
    };
    let of_page = |name: &str, page: &str, body: &str| {
        Record::page(name, "2024-05-01T10:00:09Z", body).with("WARC-Refers-To-Target-URI", page)
    };
    let records = [
        Record::http(
            "http://a.example/",
            "2024-03-01T10:00:03Z",
            "301 Moved\r\nLocation: https://a.example/",
            "",
        ),
        Record::page("https://a.example/", "2024-03-01T10:00:00Z", SHELL),
        text("urn:text:https://a.example/", "2024-03-01T10:00:03Z", "Lantern parade"),
        Record::typed("https://a.example/", "2024-03-01T10:00:04Z", "application/json", "{}"),
        text("urn:textFinal:https://a.example/", "2024-03-01T10:00:05Z", "Lantern parade on Friday"),
        Record::page("https://a.example/", "2024-03-01T15:00:00Z", SHELL),
        text("urn:text:https://alone.example/", "2024-03-01T10:00:03Z", "Orphan"),
        Record::page("https://b.example/", "2024-05-01T10:00:00Z", SHELL),
        Record::page("https://c.example/", "2024-05-01T10:00:00Z", SHELL),
        of_page("file:///dom-snapshot.html", "https://b.example/", "<h1>Kite festival</h1>"),
        of_page("file:///screenshot.png", "https://b.example/", "a picture"),
        of_page("file:///dom-snapshot.html", "https://c.example/", "<h1>Boat race</h1>"),
    ];
    Scratch::with_store(&[("a.warc.gz", gzip_warc(&records))])
}

#[test]
fn a_page_is_found_once_by_the_text_that_a_crawler_saw() {
    let scratch = rendered_pages();
    let first = "https://a.example/ 20240301100000";
    for (number, source) in scratch.sources_with_text_indexes().into_iter().enumerate() {
        let source = source.on_warning(|_| {});
        for (words, expected) in [
            ("lantern", &[first][..]),
            ("title:events friday", &[first]),
            ("kite", &["https://b.example/ 20240501100000"]),
            ("events -lantern -kite -boat", &["https://a.example/ 20240301150000"]),
            ("orphan", &["urn:text:https://alone.example/ 20240301100003"]),
        ] {
            let captures = source.query(&warcstore::Query::all().text(words)).unwrap().map(Result::unwrap);
            let found: Vec<_> =
                captures.map(|capture| format!("{} {}", capture.url(), capture.time())).collect();
            assert_eq!(found, expected, "{words} in source {number}");
        }
    }
    let hits =
        scratch.run("search store-with-text friday *.a.example --fields snippet --format csv").quietly();
    assert_eq!(hits.text().lines().collect::<Vec<_>>(), ["snippet", "Lantern parade on Friday"]);
    assert_eq!(scratch.rows("", "url").len(), 12);
}

#[test]
fn a_snapshot_that_only_names_its_page_shares_its_rules_and_its_removal() {
    let scratch = rendered_pages();
    scratch.run("rules store add exclude *.b.example").exits(0);
    assert_eq!(scratch.rows("--as public --filter url~^file:", "text"), ["Boat race"]);
    assert_eq!(scratch.run("query store --as public --count").text(), "9\n");
    assert!(scratch.rows("--as public --text kite", "url").is_empty());
    scratch.run("remove store *.b.example --yes").exits(0);
    scratch.run("ingest store in").exits(0);
    assert_eq!(scratch.rows("--filter url~^file:", "text"), ["Boat race"]);
}

#[test]
fn a_text_that_is_named_after_a_redirect_shares_the_rules_and_the_removal_of_its_target() {
    let records = [
        Record::http("https://a.example/old", DATE, "301 Moved\r\nLocation: /secret", ""),
        Record::page("https://a.example/secret", DATE, "<div></div>"),
        Record::new("resource", "urn:text:https://a.example/old", DATE, "classified"),
    ];
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(&records))]);
    assert_eq!(scratch.rows("--text classified", "url"), ["https://a.example/old"]);
    scratch.run("rules store add exclude a.example/secret").exits(0);
    assert_eq!(scratch.rows("--as public", "url"), ["https://a.example/old"]);
    assert!(scratch.rows("--as public --text classified", "url").is_empty());
    scratch.run("remove store a.example/secret --yes").exits(0);
    assert_eq!(scratch.rows("", "url"), ["https://a.example/old"]);
}
