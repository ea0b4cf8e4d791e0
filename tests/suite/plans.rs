//! What a query reads, by its counters.

use warcstore::{Query, Source, Statistics, Timestamp};

use crate::archives::{Record, gzip_warc};
use crate::harness::Scratch;

/// 30 pages, style sheets and images, each captured on 100 days.
fn collection() -> Scratch {
    let record = |n: i64| {
        let date = Timestamp::from_unix(1_577_836_800 + n / 30 * 86_400, 0).unwrap().to_iso();
        Record::typed(
            &format!("http://example.org/{}", n % 30),
            &date,
            ["text/html", "text/css", "image/png"][n as usize % 3],
            format!("body {n}"),
        )
    };
    Scratch::with_store(&[("a.warc.gz", gzip_warc(&(0..3000).map(record).collect::<Vec<_>>()))])
}

fn work(scratch: &Scratch, query: Query) -> (usize, Statistics) {
    let mut captures = Source::open(scratch.path("store")).unwrap().query(&query).unwrap();
    (captures.by_ref().map(Result::unwrap).count(), captures.explain().statistics())
}

#[test]
fn a_query_reads_only_what_it_needs() {
    let scratch = collection();
    let (count, statistics) =
        work(&scratch, Query::all().mime("image/*").status(200).filter("length>10").filter("host~org"));
    assert_eq!((count, statistics.records_read), (1000, vec![]));

    let (count, statistics) = work(&scratch, Query::all().contains("body 1.$").mime("text/css"));
    assert_eq!((count, statistics.records_read), (4, vec![("text", 1000)]));

    let (count, statistics) = work(&scratch, Query::all().from("2020-02-03").to("2020-02-04"));
    assert_eq!((count, statistics.rows_examined), (60, 60));

    // The cheap filter runs first although it comes second, and one read serves every use of a body.
    let query = Query::all().filter("body_length>0").filter("body_sha1~.").contains("body").filter("url~/7$");
    assert_eq!(work(&scratch, query).1.records_read, [("text", 100)]);
}

#[test]
fn explain_shows_the_plan_and_the_counters() {
    let ran = collection()
        .run("query store --from 20200203 --to 20200204 --mime text/html --contains body --count --explain")
        .exits(0);
    assert_eq!(ran.text(), "20\n");
    ran.says("narrowed to 30 URLs by the column of times")
        .says("mime, then contains body")
        .says("rows examined: 60")
        .says("20 (html: 20)");
}

#[test]
fn a_much_captured_url_is_sought_and_not_read() {
    let at = |minute: i64| Timestamp::from_unix(1_577_836_800 + minute * 60, 0).unwrap();
    let records: Vec<_> =
        (0..20_000).map(|minute| Record::page("http://example.org/", &at(minute).to_iso(), "")).collect();
    let scratch = Scratch::with_store(&[("a.warc", crate::archives::plain_warc(&records))]);
    for (query, minute) in [
        (Query::url("example.org").latest(), 19_999),
        (Query::url("example.org").latest().to(at(5000)), 5000),
        (Query::url("*.example.org").latest(), 19_999),
        (Query::url("example.org").closest(at(12_345)).limit(1), 12_345),
    ] {
        let first = Source::open(scratch.path("store")).unwrap().first(&query).unwrap().unwrap();
        let (count, statistics) = work(&scratch, query);
        assert_eq!((count, first.time()), (1, at(minute)));
        assert!(statistics.rows_examined < 400, "{statistics:?}");
    }
}
