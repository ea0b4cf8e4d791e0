//! The fields that are read from records and parsed from bodies.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;
use warcstore::{Field, FieldType, Query, Source, Value};

use crate::archives::{DATE, Record, gzip, gzip_warc, noise, pages, sha1};
use crate::harness::Scratch;

const PAGE: &str = r#"<!doctype html><html><head><title> Caf&eacute;
  &amp; bar </title><base href="/shop/"><meta name="Description" content="Fresh &quot;daily&quot;">
<meta name=keywords content="tea,cake"><link rel=stylesheet href=a.css><style>p { background: url('b.png') }</style>
<script>document.write("<p>no</p>")</script></head><body><h1>The <b>menu</b></h1><!-- hidden -->
<p class=x>One<br>two <a href="../up?a=1&amp;b=2#top">go <i>up</i></a></p><p class=x>Three</p><template>no</template>
<table><tr><td>4</td><td>5</td></tr></table><a href="//other.org"><img src=i.png srcset="j.png 2x" alt="A cup"></a>
<svg><title>no</title></svg><a href="javascript:x()"></a>"#;

fn values(records: &[Record], fields: &str) -> Vec<Value> {
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(records))]);
    let listing = scratch.agreed_listing(&format!("--format jsonl --fields {fields}"));
    listing.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_page_gives_its_title_text_metadata_and_links_also_through_a_revisit() {
    let head = "200 OK\r\nContent-Type: text/html\r\nContent-Encoding: gzip";
    let page = Record::http("http://example.org/a/b", DATE, head, gzip(PAGE));
    let revisit = Record::revisit("http://example.org/a/b", "2021").with("WARC-Refers-To", page.id());
    let link = |url: &str, text: Option<&str>, kind: &str, element: &str| json!({"url": url, "text": text, "kind": kind, "element": element});
    let expected = json!({
        "title": "Café & bar",
        "text": "The menu\nOne\ntwo go up\nThree\n4 5",
        "description": "Fresh \"daily\"",
        "keywords": "tea,cake",
        "mime_detected": "text/html",
        "links": [
            link("http://example.org/shop/a.css", None, "embed", "link"),
            link("http://example.org/up?a=1&b=2#top", Some("go up"), "link", "a"),
            link("http://other.org/", Some("A cup"), "link", "a"),
            link("http://example.org/shop/i.png", Some("A cup"), "embed", "img"),
            link("http://example.org/shop/j.png", Some("A cup"), "embed", "img"),
            link("http://example.org/shop/b.png", None, "embed", "style"),
        ],
    });
    assert_eq!(
        values(&[page, revisit], "title,text,description,keywords,mime_detected,links"),
        [expected.clone(), expected]
    );
}

#[test]
fn selectors_and_paths_take_the_first_or_all() {
    let records = [
        Record::page("http://example.org/1", DATE, PAGE),
        Record::typed(
            "http://example.org/2",
            DATE,
            "application/json",
            r#"{"items": [{"n": 1}, {"n": "b"}]}"#,
        ),
    ];
    let cases = [
        ("css(h1)", json!("The menu"), json!(null)),
        ("css(h2,h1>b::html)", json!("<b>menu</b>"), json!(null)),
        ("css_all(p[class='x'])", json!(["One\ntwo go up", "Three"]), json!(null)),
        ("css_all(img::attr(alt))", json!(["A cup"]), json!(null)),
        ("css(blink)", json!(null), json!(null)),
        ("json(items[0].n)", json!(null), json!(1)),
        ("json_all($..n)", json!(null), json!([1, "b"])),
    ];
    let rows = values(&records, &cases.iter().map(|case| case.0).collect::<Vec<_>>().join(","));
    for (field, of_page, of_json) in cases {
        assert_eq!((&rows[0][field], &rows[1][field]), (&of_page, &of_json), "{field}");
    }
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(&records))]);
    assert!(scratch.rows("--filter links~embed", "url").is_empty());
    for (filter, url) in
        [("css_all(p[class='x'])=Three", 1), ("json(items[0].n)>0", 2), ("links~other[.]org", 1)]
    {
        assert_eq!(scratch.rows(&format!("--filter {filter}"), "url"), [format!("http://example.org/{url}")]);
    }
    scratch.run("query store --fields css(>>)").exits(2).says("not a CSS selector");
    scratch.run("query store --fields json(a[)").exits(2).says("not a JSON path");
}

#[test]
fn charsets_are_found_as_a_browser_finds_them() {
    let privet = b"\xcf\xf0\xe8\xe2\xe5\xf2";
    let russian = [&privet[..], b", \xfd\xf2\xee \xf1\xf2\xf0\xe0\xed\xe8\xf6\xe0 \xed\xe0 \xf0\xf3\xf1\xf1\xea\xee\xec \xff\xe7\xfb\xea\xe5"].concat();
    let utf16: Vec<u8> = "\u{feff}<p>é".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let late = [format!("<!--{}--><meta charset=koi8-r>", "-".repeat(2000)).as_bytes(), b"\xc4\xc1"].concat();
    let cases: [(&str, Vec<u8>, &str, &str); 10] = [
        ("; charset=Shift_JIS", b"\x93\xfa\x96\x7b\x8c\xea".into(), "Shift_JIS", "日本語"),
        (
            "",
            [b"<meta http-equiv=Content-Type content='text/html; charset=windows-1251'>", &privet[..]]
                .concat(),
            "windows-1251",
            "Привет",
        ),
        ("", russian, "windows-1251", "Привет, это страница на русском языке"),
        ("; charset=windows-1251", "\u{feff}é".into(), "UTF-8", "é"),
        ("", utf16, "UTF-16LE", "é"),
        ("; charset=\"utf-8\"", "<meta charset=koi8-r>é".into(), "UTF-8", "é"),
        ("; charset=nonsense", "<meta charset=utf-16>é".into(), "UTF-8", "é"),
        ("; charset=iso-8859-1", b"\x80".into(), "windows-1252", "€"),
        ("; charset=utf-8", b"caf\xe9!".into(), "UTF-8", "caf\u{fffd}!"),
        ("", late, "KOI8-R", "да"),
    ];
    let records: Vec<Record> = (cases.iter().enumerate())
        .map(|(n, case)| {
            Record::typed(&format!("http://example.org/{n}"), DATE, &format!("text/html{}", case.0), &case.1)
        })
        .collect();
    let expected: Vec<Value> = cases.iter().map(|case| json!({"charset": case.2, "text": case.3})).collect();
    assert_eq!(values(&records, "charset,text"), expected);
}

#[test]
fn language_and_type_come_from_the_content() {
    let french = "<p>Le verger appartient au village, et chacun peut y cueillir les fruits qui sont mûrs à la fin de l'été.";
    let records = [
        Record::page("http://example.org/1", DATE, french),
        Record::typed("http://example.org/2", DATE, "text/plain", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"),
        Record::http("http://example.org/3", DATE, "200 OK", "<HTML><TITLE>Untyped</TITLE>"),
        Record::typed("http://example.org/4", DATE, "text/plain", "BMW"),
    ];
    let rows = values(&records, "language,mime_detected,title");
    assert_eq!((&rows[0]["language"], &rows[2]["title"]), (&json!("fra"), &json!("Untyped")));
    assert_eq!(
        rows.iter().map(|row| &row["mime_detected"]).collect::<Vec<_>>(),
        ["text/html", "image/png", "text/html", "text/plain"]
    );
}

#[test]
fn headers_and_the_request_are_fields() {
    let page = Record::http("http://example.org/", DATE, "200 OK\r\nVary: a\r\nvary: b\r\nAge: 12", "hi");
    let records = [Record::request_for(&page), page.clone(), Record::page("http://example.org/z", DATE, "")];
    let rows = values(
        &records,
        "http_headers,http_header(VARY),warc_header(warc-record-id),request,request_header(user-agent),body",
    );
    let expected = json!({
        "http_headers": {"Vary": "a, b", "Age": "12"},
        "http_header(VARY)": "a, b",
        "warc_header(warc-record-id)": page.id(),
        "request": {"method": "GET", "target": "/", "headers": {"User-Agent": "tester"}, "body": ""},
        "request_header(user-agent)": "tester",
        "body": "aGk=",
    });
    assert_eq!((&rows[0], &rows[1]["request"]), (&expected, &Value::Null));
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(&records))]);
    for filter in ["http_header(age)>9", "http_headers~^Vary:", &format!("warc_headers~{}", sha1("hi"))] {
        assert_eq!(scratch.rows(&format!("--filter {filter}"), "url"), ["http://example.org/"]);
    }
}

#[test]
fn a_body_that_cannot_be_parsed_is_null_and_counted_once() {
    let records = [
        Record::page("http://example.org/1", DATE, noise(1, 3000)),
        Record::typed("http://example.org/2", DATE, "application/json", "{cut"),
        Record::page("http://example.org/3", DATE, "<div>".repeat(200_000)),
        Record::page("http://example.org/4", DATE, "<h1>Fine"),
    ];
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(&records))]);
    let ran = scratch.run("query store --format csv --fields title,text,css(h1),json(a)").exits(0);
    let ran = ran.says("a.warc.gz, offset 0").says("3 bodies could not be parsed");
    assert_eq!(ran.text().lines().skip(1).collect::<Vec<_>>(), [",,,", ",,,", ",,,", ",Fine,Fine,"]);
}

#[test]
fn own_fields_run_last_and_once_and_a_record_is_read_once() {
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(&pages(20)))]);
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&calls);
    let lines = Field::derived("lines", FieldType::Integer, [Field::Text], move |inputs| {
        counted.fetch_add(1, Ordering::Relaxed);
        inputs[0].as_str().map(|text| text.lines().count()).into()
    });
    let query =
        Query::all().define(lines.clone()).filter("lines>11").filter("text~page 1[0-4]").filter("url~/1.$");
    let wanted = [lines, Field::Title, Field::Links, Field::Language, "css(p)".parse().unwrap()];
    let mut captures =
        Source::open(scratch.path("store")).unwrap().query(&query.prefetch(wanted.clone())).unwrap();
    let rows: Vec<_> = captures
        .by_ref()
        .map(|capture| wanted.each_ref().map(|field| capture.as_ref().unwrap().field(field).unwrap()))
        .collect();
    assert_eq!((rows.len(), &rows[0][0], calls.load(Ordering::Relaxed)), (5, &json!(12), 5));
    assert_eq!(captures.explain().statistics().records_read, [("html", 10)]);
}

#[test]
fn old_pages_give_their_links_as_a_browser_would_ask_for_them() {
    let page =
        [&b"<body><noframes><a href='/s?q=\xc4'>x</a></noframes><noscript><b>y</b></noscript>"[..], &[0; 50]]
            .concat();
    let rows = values(
        &[Record::typed("http://example.org/", DATE, "text/html; charset=windows-1251", page)],
        "links,css(noscript␣b)",
    );
    assert_eq!(
        (&rows[0]["links"][0]["url"], &rows[0]["css(noscript b)"]),
        (&json!("http://example.org/s?q=%C4"), &json!("y"))
    );
}

#[test]
fn a_request_that_names_no_capture_goes_with_the_one_of_its_time() {
    let pair = |n: u8| {
        let page = Record::page("http://example.org/", &format!("202{n}"), "");
        let request = Record::request_for(&page).without("WARC-Concurrent-To");
        [
            Record { block: format!("POST /{n} HTTP/1.1\r\n\r\n").into(), ..request }
                .without("WARC-Block-Digest"),
            page,
        ]
    };
    for is_response_first in [false, true] {
        let mut pairs = [0, 1, 2].map(pair);
        pairs.iter_mut().filter(|_| is_response_first).for_each(|pair| pair.reverse());
        let rows = values(pairs.as_flattened(), "request");
        assert_eq!(rows.iter().map(|row| &row["request"]["target"]).collect::<Vec<_>>(), ["/0", "/1", "/2"]);
    }
}

#[test]
fn a_request_long_before_its_response_is_found_and_a_missing_one_is_noted() {
    let exchange = |n: u64| {
        let page = Record::page(&format!("http://example.org/{n:03}"), DATE, noise(n, 3000));
        let request = Record::request_for(&page).without("WARC-Concurrent-To");
        [request.clone(), page.with("WARC-Concurrent-To", request.id())]
    };
    let ([slow_request, slow], [_, bereft]) = (exchange(0), exchange(999));
    let others: Vec<Record> = (1..200).flat_map(exchange).collect();
    let records = [std::slice::from_ref(&slow_request), &others[..], &[slow, bereft]].concat();
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(&records))]);
    let agents = |url: &str| {
        scratch.agreed_listing(&format!("{url} --format jsonl --fields request_header(user-agent)"))
    };
    assert!(agents("example.org/000").contains("tester") && agents("example.org/999").contains("null"));

    scratch.run("export store example.org/000 --format warc -o slow.warc").quietly();
    assert!(scratch.read("slow.warc").ends_with(&[slow_request.plain(), records[399].plain()].concat()));
    scratch
        .run("export store --format warc -o all.warc")
        .exits(0)
        .says("the request that this capture names");
}
