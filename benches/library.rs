//! Criterion benchmarks of parsing, SURT, ingest and queries, on a made-up crawl.
#![allow(clippy::unwrap_used, missing_docs)]

use std::fs;
use std::hint::black_box;
use std::io::Write;
use std::sync::Arc;

use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use flate2::write::GzEncoder;
use warcstore::{Field, Index, IndexFormat, Ingest, Query, Source, Timestamp, surt};
use warcstore_format::scan::Archive;

const CAPTURES: u64 = 5000;

fn url(number: u64) -> String {
    format!("https://www.site{}.example/News/{}?b=2&a=1", number % 50, number % 1000)
}

fn record(number: u64) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(number);
    let text: String = (0..500).map(|_| format!("<p>word{}</p>", rng.u16(..))).collect();
    let script = if number.is_multiple_of(2) { "<script></script>" } else { "" };
    let block = format!("HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n{text}{script}");
    let date = Timestamp::from_unix(1_577_836_800 + number as i64 * 6000, 0).unwrap().to_iso();
    let fields = format!("WARC-Type: response\r\nWARC-Date: {date}\r\nWARC-Target-URI: {}\r\n", url(number));
    format!("WARC/1.1\r\n{fields}Content-Length: {}\r\n\r\n{block}\r\n\r\n", block.len()).into_bytes()
}

fn member(number: u64) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(&record(number)).and_then(|()| encoder.finish()).unwrap()
}

fn parsing(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("parse");
    for (name, make) in [("plain", record as fn(u64) -> Vec<u8>), ("gzip", member)] {
        let archive =
            Archive::open(Arc::new((0..CAPTURES).flat_map(make).collect::<Vec<u8>>()), "").unwrap().unwrap();
        group.throughput(Throughput::Bytes(archive.size()));
        group.bench_function(name, |bencher| bencher.iter(|| archive.pieces_from(0).count()));
    }
    group.finish();
    let url = url(1);
    criterion.bench_function("surt", |bencher| bencher.iter(|| surt(black_box(url.as_bytes()))));
}

fn ingest_and_queries(criterion: &mut Criterion) {
    let folder = tempfile::tempdir().unwrap();
    let [archive, store, index] = ["a.warc.gz", "store", "index"].map(|name| folder.path().join(name));
    fs::write(&archive, (0..CAPTURES).flat_map(member).collect::<Vec<u8>>()).unwrap();
    criterion.bench_function("ingest", |bencher| {
        let ingest = |store: &mut tempfile::TempDir| Ingest::new([&archive]).run(store).unwrap();
        bencher.iter_batched_ref(|| tempfile::tempdir().unwrap(), ingest, BatchSize::PerIteration)
    });

    Ingest::new([&archive]).run(&store).unwrap();
    Index::new(IndexFormat::Cdxj).run(&Source::open(&archive).unwrap(), &index).unwrap();
    let queries = [
        ("one-url", Query::url(url(7))),
        ("one-domain", Query::url("*.site7.example")),
        ("one-month", Query::all().from("2020-06").to("2020-06").latest()),
        ("scripts", Query::all().contains("(?i)<script")),
    ];
    for (kind, path) in [("store", store), ("cdx", index), ("scan", archive)] {
        let source = Source::open(path).unwrap();
        for (name, query) in &queries {
            let query = query.clone().prefetch([Field::BodyLength]);
            criterion.bench_function(&format!("{name}/{kind}"), |bencher| {
                bencher.iter(|| source.count(&query).unwrap())
            });
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(20);
    targets = parsing, ingest_and_queries
}
criterion_main!(benches);
