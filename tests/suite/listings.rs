//! What all the commands that list rows have in common, and `links`.

use crate::archives::{Record, gzip_warc};
use crate::harness::Scratch;

const LOG: &str =
    "2020-01-02T03:04:05.000Z 200 10 http://a.example/ - - text/html #001 20200102030405000+10 - - -\n";

fn store() -> Scratch {
    let front = "<title>Pears</title><a href=/next>Next</a><a href=http://www.b.example.co.uk/1>One</a><img src=//c.example/p.png>";
    let records = [
        Record::page("http://a.example/", "2020-01-02T03:04:05Z", front),
        Record::page(
            "http://a.example/next",
            "2021-11-12T00:00:00Z",
            "<a href=https://example.co.uk/2>Pears</a>",
        ),
        Record::page("http://a.example/gone", "2021-11-12T00:00:00Z", "Plums"),
    ];
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(&records))]);
    scratch.write("crawl.log", LOG);
    scratch.write("seeds.txt", "a.example\n");
    for change in [
        "ingest store crawl.log",
        "remove store a.example/gone --yes",
        "rules store add block *.d.example",
        "subset store save all",
    ] {
        scratch.run(change).exits(0);
    }
    scratch
}

#[test]
fn every_listing_takes_fields_formats_and_an_output() {
    let scratch = store();
    for (command, field, first) in [
        ("query store", "url", "http://a.example/"),
        ("stats store --by month", "month", "2020-01"),
        ("links store", "target", "http://a.example/next"),
        ("links store --by kind", "kind", "embed"),
        ("search store title:pears", "url", "http://a.example/"),
        ("terms store", "url", "http://a.example/"),
        ("diff store 2020 2021", "change", "removed"),
        ("crawl-log store", "url", "http://a.example/"),
        ("crawl-log store --by host", "host", "a.example"),
        ("coverage store --urls seeds.txt", "outcome", "captured"),
        ("files store", "filename", "a.warc.gz"),
        ("files store --removals", "kind", "captures"),
        ("rules store list", "access", "block"),
        ("subset store list", "name", "all"),
    ] {
        let run = |options: &str| scratch.run(&format!("{command} --fields {field} {options}"));
        let csv = run("--format csv").exits(0).text();
        assert_eq!(csv.lines().take(2).collect::<Vec<_>>(), [field, first], "{command}");
        assert_eq!(run("--format jsonl").exits(0).json()[0], serde_json::json!({field: first}));
        assert!(run("--format table").exits(0).text().contains(first));
        assert_eq!(run("-o out.csv --force").exits(0).text(), "");
        assert_eq!(scratch.read("out.csv"), csv.as_bytes());
        run("-o out.csv").exits(1).says("out.csv");
        run("-o out.xlsx").exits(2).says("--format");
        run("--format parquet -o out --force").exits(0);
        assert!(scratch.read("out").ends_with(b"PAR1"), "{command}");
        scratch.run(&format!("{command} --fields nonsense")).exits(2).says("nonsense");
    }
}

#[test]
fn year_month_and_day_are_fields() {
    let scratch = store();
    assert_eq!(scratch.rows("", "year,month,day"), ["2020,2020-01,2020-01-02", "2021,2021-11,2021-11-12"]);
    for filter in ["year=2021", "year>2020", "month=2021-11", "month>=202111", "day!=2020-01-02"] {
        assert_eq!(scratch.rows(&format!("--filter {filter}"), "url"), ["http://a.example/next"], "{filter}");
    }
}

#[test]
fn links_are_counted_by_their_targets() {
    let scratch = store();
    let lines = |options: &str| {
        let text = scratch.run(&format!("links store {options} --format csv")).quietly().text();
        text.lines().map(str::to_owned).collect::<Vec<_>>()
    };
    assert_eq!(lines("--by target_domain --top 1"), ["target_domain,links", "example.co.uk,2"]);
    assert_eq!(lines("--kind image --fields title,target_host"), ["title,target_host", "Pears,c.example"]);
    assert_eq!(lines("--by year,kind"), ["year,kind,links", "2020,embed,1", "2020,link,2", "2021,link,1"]);
    scratch.run("rules store add block a.example/ --match exact").exits(0);
    let public = scratch.run("links store --as public --fields target --format csv").exits(0).text();
    assert_eq!(public.lines().collect::<Vec<_>>(), ["target", "https://example.co.uk/2"]);
}
