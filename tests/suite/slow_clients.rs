//! Clients that read slowly, stop reading, or come back for the rest.

use std::io::Read;
use std::net::TcpStream;
use std::time::Duration;

use crate::archives::{DATE, Record, gzip_warc, noise, pages};
use crate::client::Served;
use crate::harness::Scratch;

const FILM: &str = "/store/20200304050607mp_/http://example.org/film";
const REPORT: &str = "/store/20200304050607mp_/http://example.org/report";

fn store() -> Scratch {
    let mut records = pages(3);
    records.push(Record::typed("http://example.org/film", DATE, "video/mp4", noise(1, 12 << 20)));
    records.push(Record::page(
        "http://example.org/report",
        DATE,
        "<p>See <a href=/0>this</a>.\n".repeat(200_000),
    ));
    Scratch::with_store(&[("a.warc.gz", gzip_warc(&records))])
}

fn ask(served: &Served, target: &str) -> TcpStream {
    served.connect(&format!("GET {target} HTTP/1.0\r\nHost: localhost\r\n\r\n"))
}

fn peak_megabytes(served: &Served) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", served.process.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<u64>().unwrap() / 1000
}

#[test]
fn clients_that_do_not_read_take_neither_the_memory_nor_the_workers() {
    let scratch = store();
    for target in [FILM, REPORT, "/store/warcs/a.warc.gz", "/store/download?format=warc"] {
        let served = Served::start(&scratch, "store --query-time 300");
        let stall = |_| {
            let mut client = ask(&served, target);
            client.read_exact(&mut [0; 10]).unwrap();
            client
        };
        let _stalled: Vec<_> = (0..80).map(stall).collect();
        served.get("/store/search").has_status(200);
        assert_eq!(served.get(FILM).has_status(200).body.len(), 12 << 20);
        if cfg!(target_os = "linux") {
            assert!(peak_megabytes(&served) < 300, "{target}: {} MB", peak_megabytes(&served));
        }
    }
}

#[test]
fn a_client_that_had_to_make_way_still_gets_every_byte() {
    let scratch = store();
    let served = Served::start(&scratch, "store --query-time 300");
    for target in [FILM, REPORT, "/store/warcs/a.warc.gz"] {
        let expected = served.get(target).has_status(200).body;
        let read_slowly = || {
            let mut client = ask(&served, target);
            let mut received = Vec::new();
            while (&mut client).take(1 << 20).read_to_end(&mut received).unwrap() > 0 {
                std::thread::sleep(Duration::from_millis(50));
            }
            assert!(received.ends_with(&expected), "{target}: {} bytes", received.len());
        };
        // They are more than the shared memory has room for.
        std::thread::scope(|scope| {
            for _ in 0..30 {
                scope.spawn(read_slowly);
            }
        });
    }
}

#[test]
fn the_query_time_bounds_every_route_that_reads_the_store() {
    let scratch = store();
    let served = Served::start(&scratch, "store --query-time 0");
    for route in [
        "search?text=line",
        "download?format=csv",
        "*/example.org/0",
        "capture?url=example.org/0&at=2020",
        "crawl",
        "2020mp_/http://example.org/report",
        "timemap/link/http://example.org/0",
        "cdx?url=example.org/0",
        "warcs/a.warc.gz",
    ] {
        assert_eq!(served.get(&format!("/store/{route}")).status, 422, "{route}");
    }
}

#[test]
fn a_range_is_given_only_of_the_version_that_if_range_names() {
    let scratch = store();
    let served = Served::start(&scratch, "store");
    for target in [FILM, &FILM.replace("mp_", "id_"), "/store/warcs/a.warc.gz"] {
        let whole = served.get(target).has_status(200);
        let tag = whole.header("Etag").unwrap();
        let resumed =
            |version: &str| served.get_with(target, &format!("Range: bytes=5-9\r\nIf-Range: {version}"));
        assert_eq!(resumed(tag).has_status(206).body, whole.body[5..10]);
        for other in ["\"other\"", &format!("W/{tag}"), "Wed, 01 Jan 1997 00:00:00 GMT"] {
            assert!(resumed(other).has_status(200).body == whole.body, "{target}: {other}");
        }
    }
}
