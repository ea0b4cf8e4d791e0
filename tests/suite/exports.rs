//! Exports, read back by ourselves. tests/outside has other tools read them.

use std::io::Read;

use serde_json::json;
use warcstore::Value;

use crate::archives::{DATE, Record, arc_record, gzip, gzip_warc, noise, pages, plain_warc, sha1};
use crate::harness::{Scratch, files_in};

const LISTING: &str = "--format jsonl --fields url,timestamp,status,mime,type,digest,body_sha1,request";

fn gunzip(bytes: &[u8]) -> Vec<u8> {
    let mut content = Vec::new();
    flate2::read::MultiGzDecoder::new(bytes).read_to_end(&mut content).unwrap();
    content
}

fn occurrences(whole: &[u8], part: &[u8]) -> usize {
    whole.windows(part.len()).filter(|window| *window == part).count()
}

/// A page with its request in one file; two revisits, one through the other, in a second; and an ARC.
fn collection() -> (Scratch, Vec<Record>) {
    let page = Record::page("http://example.org/", "2019", "<title>Home</title><p>One<p><a href=/b>Two</a>");
    let revisit = Record::revisit("http://example.org/", "2020").with("WARC-Refers-To", page.id());
    let again = Record::revisit("http://example.org/", "2021").with("WARC-Refers-To", revisit.id());
    let info = Record::new("warcinfo", "", "2019", "software: a crawler").without("WARC-Target-URI");
    let records = vec![info, Record::request_for(&page), page, revisit, again];
    let scratch = Scratch::with_store(&[
        ("a.warc.gz", gzip_warc(&[&records[..3], &pages(3)].concat())),
        ("b.warc", plain_warc(&records[3..])),
        ("c.arc.gz", gzip(arc_record("http://old.example/", "Old", 0))),
    ]);
    (scratch, records)
}

#[test]
fn a_warc_export_stands_alone_from_every_source() {
    let (scratch, records) = collection();
    scratch.sources();
    for source in ["store", "in", "cdxj --archives in"] {
        scratch
            .run(&format!("export {source} --from 2021 --format warc -o out.warc.gz --force"))
            .exits(0)
            .says("2 originals came along");
        let content = gunzip(&scratch.read("out.warc.gz"));
        assert!(content.ends_with(&plain_warc(&records)), "{source}");
        assert_eq!(occurrences(&content, b"WARC-Type"), records.len() + 1);
    }
    assert_eq!(
        occurrences(&scratch.read("out.warc.gz"), &records[2].gzip()),
        1,
        "the member is copied as it is"
    );
}

#[test]
fn whole_exports_hold_the_same_captures() {
    let (scratch, _) = collection();
    let listing = |source: &str| scratch.run(&format!("query {source} {LISTING}")).quietly().text();
    for (format, output) in [("warc", "o.warc.gz"), ("wacz", "o.wacz"), ("dataset", "set")] {
        scratch.run(&format!("export store --format {format} -o {output}")).quietly();
        scratch.run(&format!("ingest {format} {output}")).quietly();
        scratch.run(&format!("verify {format}")).quietly();
        assert_eq!(listing(format), listing("store"), "{format}");
    }
    assert_eq!(listing("set/cc-index/collections --archives set"), listing("store"));
    let segment = "crawl-data/CRAWL/segments/00000";
    for name in ["a.warc.gz", "b.warc", "c.arc.gz"] {
        assert!(
            scratch.read(&format!("set/{segment}/warc/{name}")) == scratch.read(&format!("in/{name}")),
            "{name}"
        );
    }
    let paths = String::from_utf8(gunzip(&scratch.read("set/crawl-data/CRAWL/wet.paths.gz"))).unwrap();
    assert_eq!(
        paths,
        ["a.warc", "b.warc", "c.arc"].map(|name| format!("{segment}/wet/{name}.wet.gz\n")).concat()
    );
    assert_eq!(files_in(&scratch.path(&format!("set/{segment}"))).len(), 12);
}

#[test]
fn large_and_segmented_records_are_copied_whole() {
    let first =
        Record::new("resource", "http://example.org/cut", DATE, "one ").with("WARC-Segment-Number", "1");
    let second = Record::new("continuation", "http://example.org/cut", DATE, "two")
        .with("WARC-Segment-Origin-ID", first.id())
        .with("WARC-Segment-Number", "2")
        .with("WARC-Segment-Total-Length", "7");
    let large = Record::typed("http://example.org/large", DATE, "video/mp4", noise(3, 9 << 20));
    let scratch = Scratch::with_store(&[("a.warc", plain_warc(&[first, large])), ("b.warc", second.plain())]);
    scratch.write("piped.warc.gz", scratch.run("export store --format warc -o -").quietly().stdout);
    assert!(
        crate::harness::bodies(&warcstore::Source::open(scratch.path("piped.warc.gz")).unwrap())
            == scratch.bodies()
    );
}

#[test]
fn wat_wet_and_lineage_describe_a_page() {
    let (scratch, records) = collection();
    let export = |arguments: &str| {
        scratch.run(&format!("export store --to 2019 --from 2019 -o - --format {arguments}")).quietly()
    };
    let wet = String::from_utf8(gunzip(&export("wet").stdout)).unwrap();
    assert!(
        wet.ends_with("\r\n\r\nHome\nOne\nTwo\n\r\n\r\n")
            && wet.contains(&format!("WARC-Refers-To: {}", records[2].id()))
    );

    let wat = String::from_utf8(gunzip(&export("wat").stdout)).unwrap();
    let blocks: Vec<Value> = wat.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let [request, response] = [0, 1].map(|index| &blocks[index]["Envelope"]["Payload-Metadata"]);
    assert_eq!(request["HTTP-Request-Metadata"]["Request-Message"]["Method"], "GET");
    assert_eq!(response["Block-Digest"], sha1(&records[2].block));
    assert_eq!(
        response["HTTP-Response-Metadata"]["HTML-Metadata"],
        json!({"Head": {"Title": "Home"}, "Links": [{"path": "A@/href", "url": "/b", "text": "Two"}]})
    );

    let nested = &export("lineage --fields title,content,css(a::attr(href))").json()[0];
    let html = json!({"title": {"text": "Home"}, "a": {"attributes": {"href": "/b"}}});
    assert_eq!((&nested["payload"]["string"]["html"], &nested["record"]["status"]), (&html, &json!(200)));
    assert!(nested["payload"]["string"]["_"].as_str().unwrap().starts_with("<title>"));
}

#[test]
fn no_url_leaves_the_folder_or_overwrites_a_body() {
    let long = format!("http://example.org/{}", "é".repeat(400));
    let urls = [
        "http://../../../x",
        "http://example.org/../../x",
        "http://example.org/a",
        "http://example.org/a",
        "http://example.org/A",
        "http://example.org/a/",
        "file:///etc/passwd",
        "dns:..",
        "http://example.org/-rf%00",
        &long,
    ];
    let records: Vec<Record> =
        urls.iter().enumerate().map(|(n, url)| Record::new("resource", url, DATE, n.to_string())).collect();
    let scratch = Scratch::with_store(&[("a.warc", plain_warc(&records))]);
    scratch.run("export store --format files --fields url,content -o deep/out").quietly();
    assert_eq!(files_in(&scratch.path("deep/out/bodies")).len(), urls.len());
    assert_eq!(files_in(&scratch.path("deep")).len(), urls.len() + 1);
    for line in String::from_utf8(scratch.read("deep/out/manifest.jsonl")).unwrap().lines() {
        let row: Value = serde_json::from_str(line).unwrap();
        assert_eq!(
            scratch.read(&format!("deep/out/{}", row["path"].as_str().unwrap())),
            row["content"].as_str().unwrap().as_bytes()
        );
    }
}

#[test]
fn outputs_are_complete_or_absent_and_never_replace_without_force() {
    let (scratch, _) = collection();
    for (name, format) in warcstore::ExportFormat::ALL {
        let command = format!("export store nothing.example --format {name} -o out/{name}");
        scratch.run(&command).quietly();
        scratch.run(&command).exits(1).says("--force");
        scratch.run(&format!("{command} --force")).quietly();

        let stopped = warcstore::Export::new(*format).on_progress(|_| std::ops::ControlFlow::Break(()));
        let outcome =
            stopped.run(&scratch.sources()[0], &warcstore::Query::all(), scratch.path("stopped/out"));
        assert!(matches!(outcome, Err(warcstore::Error::Interrupted)), "{name}");
        if *name == "corpus" {
            // It stays, so that the next run can go on. Its README says that it is finished.
            assert!(!scratch.path("stopped/out/README.md").exists());
        } else {
            assert_eq!(std::fs::read_dir(scratch.path("stopped")).unwrap().count(), 0, "{name}");
        }
        std::fs::remove_dir_all(scratch.path("stopped")).unwrap();
    }
    scratch.run("export store --format files -o in --force").exits(1).says("not replaced");
    scratch.run("export store --format warc --fields url -o x").exits(2).says("no fields");
    scratch.run("export store --format dataset --crawl ../x -o x").exits(2);
    scratch.run("export store -o x").exits(2).says("--format");
    scratch.run("export store -o named.CSV").quietly();
    assert_eq!(scratch.read("named.CSV"), scratch.run("export store --format csv -o -").text().as_bytes());
}

#[test]
fn force_replaces_neither_the_source_nor_the_users_own_files() {
    let (scratch, _) = collection();
    scratch.sources();
    for command in [
        "index in -o in/b.warc",
        "export in --format csv -o in/b.warc",
        "export cdxj --archives in --format csv -o in/b.warc",
        "export store --format csv -o store/WARCSTORE",
    ] {
        scratch.run(&format!("{command} --force")).exits(1).says("the source is read from it");
    }
    for (n, command) in [
        "export store --format files",
        "export store --format dataset",
        "graph store",
        "index in --format zipnum",
    ]
    .iter()
    .enumerate()
    {
        scratch.run(&format!("{command} -o {n}")).quietly();
        scratch.write(&format!("{n}/thesis.txt"), "mine");
        scratch.run(&format!("{command} -o {n} --force")).exits(1).says("not replaced");
    }
}

#[test]
fn names_and_statuses_are_respected() {
    let lost = Record::http("http://example.org/lost", DATE, "404 No\r\nContent-Type: text/html", "Gone");
    let records = [
        Record::revisit("http://example.org/lost", "2021").with("WARC-Refers-To", lost.id()),
        lost,
        Record::typed("http://example.org/", DATE, "application/octet-stream", "<html>Untyped"),
    ];
    let scratch = Scratch::with_store(&[("моя копия.warc", plain_warc(&records))]);
    scratch.run("export store --format wet -o text.warc").quietly();
    assert_eq!(
        [b"Gone".as_slice(), b"Untyped"].map(|text| occurrences(&scratch.read("text.warc"), text)),
        [0, 1]
    );
    scratch.run("export store --format dataset -o set").quietly();
    assert_eq!(scratch.read("set/crawl-data/CRAWL/segments/00000/warc/моя копия.warc"), plain_warc(&records));
}

#[test]
fn a_site_leaves_out_the_look_ups_of_names() {
    let look_up = |host: &str| Record::typed(&format!("dns:{host}"), "2008", "text/dns", "A 192.0.2.1");
    let records = [look_up("a.org"), look_up("www.a.org"), Record::page("http://a.org/", "2008", "Hello")];
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(&records))]);
    scratch.run("export store --format site -o site").exits(0);
    assert!(scratch.path("site/a.org/index.html").exists() && !scratch.path("site/_").exists());
}
