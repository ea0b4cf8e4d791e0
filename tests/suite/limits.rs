//! Large records go in and out, and hostile ones are refused with their bytes kept.

use crate::archives::{DATE, Record, gzip, gzip_warc, noise, pages, plain_warc};
use crate::harness::Scratch;

#[test]
fn a_record_of_many_chunks_goes_in_and_comes_out() {
    let body = [noise(1, 9 << 20), vec![b'x'; 30 << 20], b"needle".to_vec()].concat();
    let records = [
        vec![
            Record::typed("http://example.org/film", DATE, "video/mp4", &body).without("WARC-Payload-Digest"),
        ],
        pages(2),
    ]
    .concat();
    for (name, bytes) in [
        ("a.warc", plain_warc(&records)),
        ("a.warc.gz", gzip_warc(&records)),
        ("whole.warc.gz", gzip(plain_warc(&records))),
    ] {
        let scratch = Scratch::with_store(&[(name, bytes)]);
        assert!(scratch.run("get store example.org/film").exits(0).stdout == body);
        assert_eq!(
            scratch.rows("--contains x{9}needle$", "body_length,digest"),
            [format!("{},{}", body.len(), crate::archives::sha1(&body))]
        );
        scratch.run("verify store").quietly();
        scratch.assert_restores(&[name]);
    }
}

#[test]
fn a_header_past_the_limits_is_refused() {
    let url = "http://example.org/hostile";
    for (record, reason) in [
        (Record::page(url, DATE, "").with("X", "x".repeat(1 << 20)), "longer than 1048576 bytes"),
        (Record::page(url, DATE, "").with("X", "x\r\nX: ".repeat(10_000)), "more than 10000 lines"),
        (
            Record::http(url, DATE, &format!("200 OK\r\nX: {}", "x".repeat(1 << 20)), ""),
            "HTTP response, the header is longer",
        ),
        (
            Record::http(url, DATE, &format!("200 OK{}", "\r\nX: x".repeat(10_001)), ""),
            "HTTP response, the header has more",
        ),
    ] {
        let scratch = Scratch::new();
        scratch.write("in/a.warc.gz", gzip_warc(&[vec![record], pages(2)].concat()));
        scratch.run("ingest store in").exits(3).says("a.warc.gz, offset 0").says(reason);
        assert_eq!(scratch.bodies().len(), 2);
        scratch.assert_restores(&["a.warc.gz"]);
    }
}

#[test]
fn a_compression_bomb_is_refused() {
    let payload = gzip(gzip(vec![0; 64 << 20]).repeat(16)).repeat(8);
    let bomb =
        Record::http("http://example.org/bomb", DATE, "200 OK\r\nContent-Encoding: gzip, gzip", payload);
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(&[pages(1), vec![bomb]].concat()))]);
    let ran = scratch
        .run("query store --format csv --fields status,body_length,body_sha1")
        .exits(3)
        .says("expands past the limit");
    assert_eq!((ran.text().lines().last(), ran.stderr.lines().count()), (Some("200,,"), 1));
    scratch.run("get store example.org/bomb --record").exits(0);
}
