//! Requests that are not GETs. tests/outside compares their keys with pywb's own.

use crate::archives::{DATE, Record, gzip_warc};
use crate::client::Served;
use crate::harness::{Scratch, holds};

const API: &str = "http://example.org/api?z=1";
const FORM: &str = "Content-Type: application/x-www-form-urlencoded\r\n\r\n";

fn store() -> Scratch {
    let answer = |text: &str| Record::typed(API, DATE, "text/plain", text);
    let long = format!("Content-Type: application/json\r\n\r\n{{\"q\": \"{}\"}}", "x".repeat(5000));
    let records = [
        answer("two").asked_by("POST", &format!("{FORM}page=2&q=a+b")),
        answer("one").asked_by("POST", &format!("{FORM}page=1")),
        answer("red").asked_by("POST", &format!("{FORM}c=%23f00&t=a%0D%0Ab")),
        answer("got").asked_by("GET", "\r\n"),
        answer("gone").asked_by("DELETE", &format!("{FORM}page=1")),
        answer("long").asked_by("PUT", &long),
    ];
    let unasked = Record::page("http://example.org/b", DATE, "");
    Scratch::with_store(&[("a.warc.gz", gzip_warc(&[records.concat(), vec![unasked]].concat()))])
}

#[test]
fn a_url_that_names_a_method_finds_that_request_on_every_source() {
    let scratch = store();
    let listing = |selection: &str| {
        scratch.agreed_listing(&format!("{selection} --format cdx --fields content,method,post_key"))
    };
    let two = "two POST org,example)/api?__wb_method=post&page=2&q=a%20b&z=1\n";
    assert_eq!(listing(&format!("{API}&__wb_method=POST&q=a%20b&page=2")), two);
    assert_eq!(listing("example.org/api?__wb_method=post&page=2&q=a%20b&z=1"), two);
    assert_eq!(listing("example.org/api?__wb_method=post&page=2&q=a%20b"), "");
    assert_eq!(listing(API).lines().count(), 6);
    assert_eq!(listing("--filter method=GET"), "got GET org,example)/api?z=1\n");
    assert!(listing(&format!("{API}&__wb_method=POST&c=%23f00&t=a%0D%0Ab")).starts_with("red POST"));
    assert_eq!(listing("example.org/b"), "- - org,example)/b\n");
    assert_eq!(scratch.run(&format!("get store {API}&__wb_method=DELETE")).text(), "gone");
    scratch.run(&format!("rules store add block {API}&__wb_method=DELETE")).exits(2).says("every request");

    let served = Served::start(&scratch, "store");
    for (added, body) in
        [("", "got"), ("&__wb_method=POST&page=1", "one"), ("&__wb_method=POST&page=2&q=a+b&", "two")]
    {
        assert_eq!(served.text(&format!("/store/2020id_/{API}{added}")), body);
    }
    assert_eq!(served.text(&format!("/store/2020id_/{API}&__wb_method=PUT&q={}", "x".repeat(5000))), "long");
    served.get(&format!("/store/2020id_/{API}&__wb_method=POST&page=3")).has_status(404);
}

#[test]
fn an_index_with_post_keys_is_sorted_and_gives_the_same_answers() {
    let scratch = store();
    assert!(!scratch.run("index in -o -").text().contains("method"));
    for format in ["cdx", "cdxj"] {
        scratch.run(&format!("index in --post-keys -o posts.{format}")).quietly();
        let index = String::from_utf8(scratch.read(&format!("posts.{format}"))).unwrap();
        assert!(index.lines().is_sorted() && index.contains("/api?__wb_method=post&page=1&z=1 2020"));
        let listing = |source: &str| scratch.run(&format!("query {source} {API} --fields content")).text();
        assert_eq!(listing(&format!("posts.{format} --archives in")), listing("store"));
    }
    scratch.run("export store --format wacz -o a.wacz").exits(0);
    assert!(holds(&scratch.read("a.wacz"), br#""method": "POST", "requestBody": "page=2&q=a b""#));
}
