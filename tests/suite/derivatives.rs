//! WAT, WET and DAT files as sources.

use serde_json::json;

use crate::archives::{DATE, Record, gzip, gzip_warc};
use crate::harness::Scratch;
use crate::recipes::sample;

#[test]
fn wat_and_wet_give_what_the_archives_give_and_no_bodies() {
    let scratch = Scratch::new();
    sample::write_into(&scratch.path("in")).unwrap();
    scratch.run("export in --format dataset -o set").exits(0);
    scratch.run("export in --format wat -o a.wat.gz").exits(0);
    scratch.run("export in --format wet -o a.wet.gz").exits(0);
    let rows = |source: &str, fields: &str| {
        scratch.run(&format!("query {source} --fields {fields} --format jsonl")).quietly().json()
    };
    let fields = "url,timestamp,status,mime,type,redirect,filename,offset,length,title,http_headers";
    assert_eq!(rows("a.wat.gz --derivatives", fields), rows("in", fields));
    for selection in [
        "--from 2016-10-03 --to 2016-10-03",
        "--from 2016 --reverse",
        "*.example.org --to 2011 --latest",
        "example.org/about --closest 2012",
        "--mime text/html --status 200 --collapse urlkey",
        "--sample 5",
    ] {
        let expected = rows(&format!("in {selection}"), "url,timestamp");
        assert!(!expected.is_empty(), "{selection}");
        assert_eq!(
            rows(&format!("a.wat.gz --derivatives {selection}"), "url,timestamp"),
            expected,
            "{selection}"
        );
    }
    for (source, folder) in [("in", "one"), ("set --derivatives", "other")] {
        scratch.run(&format!("graph {source} --level page -o {folder}")).exits(0);
    }
    assert_eq!(scratch.read("one/edges.csv"), scratch.read("other/edges.csv"));
    assert_eq!(rows("set --derivatives", "url,timestamp"), rows("in", "url,timestamp"));
    let hits = |source: &str| {
        scratch.run(&format!("search {source} Newton --fields url --format csv")).exits(0).text()
    };
    assert_eq!([hits("set --derivatives"), hits("a.wet.gz --derivatives")], [hits("in"), hits("in")]);
    assert_eq!(
        rows("a.wet.gz --derivatives --limit 1", "status,filename,links,title")[0],
        json!({"status": null, "filename": null, "links": null, "title": null})
    );
    let counts = scratch.run("stats a.wet.gz --derivatives --format jsonl").exits(0).json().remove(0);
    assert!(
        ["bytes", "duplicates", "duplication_rate"].iter().all(|name| counts[name].is_null()),
        "{counts}"
    );

    let bodies =
        scratch.run("query set --derivatives --limit 1 --fields body_length,content,css(a) --format csv");
    assert!(bodies.says("do not hold the body").text().ends_with("\n,,\n"));
    scratch.run("get set example.org --derivatives").exits(1);
    for command in [
        "get set example.org --record",
        "export set --format warc -o x.warc.gz",
        "export set --format wet -o x.wet.gz",
        "export set --format files -o x",
    ] {
        scratch.run(&format!("{command} --derivatives")).exits(2).says("do not hold the records");
    }
    scratch.run("query in/orchard-2008-04-30.warc.gz --derivatives").exits(3).says("no derivative");
    scratch.run("export in nowhere.org --format wat -o none.wat.gz").exits(0);
    scratch.run("query none.wat.gz --derivatives").exits(0).says("no capture is described");
    assert_eq!(scratch.run("query a.wat.gz --count").text(), "0\n");
}

#[test]
fn a_dat_file_gives_its_titles_and_links() {
    let scratch = Scratch::new();
    let text = "filedesc://x.dat 0.0.0.0 20020101000000 alexa/dat 5\n\
        http://a.org:80/ 192.0.2.1 20020102030405 alexa/dat 90\nm text/html\ns 200\nV 77\nt A <title>\nl b.org/x\ni a.org/1.gif\n\n\
        http://a.org:80/old 192.0.2.1 20020102030406 alexa/dat 9\ns 302\nr a.org/\n\
        http://a.org:80/bad 192.0.2.1 20021302030406 alexa/dat 9\n";
    scratch.write("x.dat.gz", gzip(text));
    let ran = scratch.run(
        "query x.dat.gz --derivatives --fields status,filename,offset,title,redirect,links --format jsonl",
    );
    let links = json!([
        {"url": "http://b.org/x", "text": null, "kind": "link", "element": "a"},
        {"url": "http://a.org/1.gif", "text": null, "kind": "embed", "element": "img"},
    ]);
    assert_eq!(
        ran.exits(3).says("no valid date").json(),
        [
            json!({"status": 200, "filename": "x.arc.gz", "offset": 77, "title": "A <title>", "redirect": null, "links": links}),
            json!({"status": 302, "filename": null, "offset": null, "title": null, "redirect": "http://a.org/", "links": null}),
        ]
    );
}

#[test]
fn a_derivative_gives_the_true_value_or_none() {
    let head = "200 OK\r\nContent-Type: text/html\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\nContent-Disposition: attachment; filename=report.html";
    let page = Record::http("http://a.org/get", DATE, head, "<title>A &amp;amp; B</title><p>Some words");
    let scratch = Scratch::with_store(&[(
        "a.warc.gz",
        gzip_warc(&page.asked_by("POST", "Content-Length: 3\r\n\r\na=1")),
    )]);
    let fields = "type,status,mime,digest,length,offset,name,extension,method,post_key,title,http_headers,\
        warc_header(WARC-Type),warc_header(Content-Length),warc_header(WARC-Record-ID),body_length";
    let row = |source: &str| {
        scratch.run(&format!("query {source} --fields {fields} --format jsonl")).exits(0).json().remove(0)
    };
    let real = row("store");
    for format in ["wat", "wet"] {
        scratch.run(&format!("export store --format {format} -o a.{format}.gz")).exits(0);
        for (name, value) in row(&format!("a.{format}.gz --derivatives")).as_object().unwrap() {
            assert!(value.is_null() || *value == real[name], "{format}: {name} is {value}");
        }
    }
    assert_eq!(row("a.wat.gz --derivatives")["title"], "A &amp; B");
}

#[test]
fn entities_are_decoded_once_whichever_extractor_wrote_a_wat() {
    let scratch = Scratch::new();
    for (software, year, title) in [
        ("ia-web-commons.1.1.8", 2017, "R&amp;D"),
        ("ia-web-commons.1.1.10", 2023, "R&D"),
        ("webarchive-commons.1.1.9", 2023, "R&amp;D"),
    ] {
        let about =
            format!("Software-Info: {software}\r\nExtracted-Date: Sun, 01 Jan {year} 00:00:00 GMT\r\n");
        let description = json!({"Envelope": {
            "WARC-Header-Metadata": {"WARC-Type": "response", "WARC-Date": DATE, "WARC-Target-URI": "http://a.org/"},
            "Payload-Metadata": {"HTTP-Response-Metadata": {"HTML-Metadata": {"Head": {"Title": title}}}},
        }});
        let records = [
            Record::new("warcinfo", "", DATE, about).without("WARC-Target-URI"),
            Record::new("metadata", "http://a.org/", DATE, description.to_string())
                .with("Content-Type", "application/json"),
        ];
        scratch.write("a.wat.gz", gzip_warc(&records));
        let rows = scratch.run("query a.wat.gz --derivatives --fields title --format jsonl").quietly().json();
        assert_eq!(rows, [json!({"title": "R&D"})], "{software}");
    }
}
