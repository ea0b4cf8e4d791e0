//! What the server refuses, and how it keeps an archive's text from acting.

use std::io::Read;
use std::time::Duration;

use crate::archives::{DATE, Record, gzip_warc, noise, pages, plain_warc};
use crate::client::Served;
use crate::harness::Scratch;

#[test]
fn hosts_tokens_and_methods_are_checked() {
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(&pages(1)))]);
    let status = |served: &Served, host: &str| {
        served.send(&format!("GET /store/ HTTP/1.0\r\nHost: {host}\r\n\r\n")).status
    };
    let served = Served::start(&scratch, "store");
    let hosts =
        ["localhost:1", "127.0.0.1", "[::1]:80", "archive.example", "localhost.example", "a@localhost"];
    assert_eq!(hosts.map(|host| status(&served, host)), [200, 200, 200, 403, 403, 400]);
    assert_eq!(status(&Served::start(&scratch, "store --public"), "archive.example"), 200);
    served.send("DELETE /store/ HTTP/1.0\r\nHost: localhost\r\n\r\n").has_status(405);

    let guarded = Served::start(&scratch, "store --token sesame");
    let offers = [
        "X: y",
        "Authorization: Bearer sesam",
        "Authorization: Bearer sesame",
        "Authorization: Basic dTpzZXNhbWU=",
    ];
    assert_eq!(offers.map(|header| guarded.get_with("/store/", header).status), [401, 401, 200, 200]);
    scratch.run("serve store --listen 0.0.0.0:0").exits(2).says("--token");
    scratch.run("serve in").exits(1).says("not a warcstore store");
}

#[test]
fn text_from_an_archive_stays_text() {
    let (url, markup) = ("http://example.org/\"><script>x</script>\r;", "<script>x</script>");
    let head = format!("200 {markup}\r\nContent-Type: text/html\r\nX: {markup}\rSet-Cookie: a=b");
    let records = [
        Record::http(url, DATE, &head, "<title>&lt;script>x&lt;/script></title>&lt;script>x&lt;/script>"),
        Record::typed("http://example.org/b", DATE, "<script>x</script>", ""),
    ];
    let scratch = Scratch::with_store(&[("<script>x.warc", plain_warc(&records))]);
    let (served, url) =
        (Served::start(&scratch, "store"), "http://example.org/%22%3E%3Cscript%3Ex%3C/script%3E;");
    for route in [
        "",
        "search",
        "search?url=@",
        "*/@",
        "capture?at=2020&url=@",
        "2020/@",
        "2020/@x",
        "xmlquery?q=url:@",
        "timemap/link/@",
        "@",
        "search?from=@",
    ] {
        let response = served.navigate(&format!("/store/{}", route.replace('@', url)));
        assert!(response.status < 500 && (response.status != 404 || route.ends_with('x')), "{route}");
        assert!(!response.text().contains("<script>") && response.header("Set-Cookie").is_none(), "{route}");
        assert!(!response.head.replace("\r\n", "").contains('\r'), "{route}");
        assert!(response.header("Content-Security-Policy").unwrap().contains("default-src 'none'"));
    }
    for modifier in ["", "id_", "im_"] {
        let response = served.get(&format!("/store/2020{modifier}/{url}"));
        let policy = response.header("Content-Security-Policy").unwrap();
        assert!(
            policy.starts_with("sandbox")
                && !policy.contains("allow-scripts")
                && !policy.contains("allow-same-origin")
        );
    }
}

#[test]
fn limits_have_clear_refusals() {
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(&pages(3)))]);
    let served = Served::start(&scratch, "store");
    let filtered = |filter: &str| served.get(&format!("/store/cdx?url=*&filter={filter}")).has_status(400);
    filtered(&format!("~url:{}", "a".repeat(1001))).shows(&["at most 1000 bytes"]);
    filtered("~url:(%5Cw%7B999%7D)%7B999%7D").shows(&["size limit"]);
    filtered(&"a&filter=".repeat(40)).shows(&["at most 32"]);
    served.get_with("/store/", &format!("X: {}", "a".repeat(300_000))).has_status(431);
    Served::start(&scratch, "store --query-time 0")
        .get("/store/cdx?url=*")
        .has_status(422)
        .shows(&["time limit"]);
}

#[test]
fn idle_stalled_and_vanished_clients_are_dropped_and_sigterm_ends_cleanly() {
    let large = Record::typed("http://example.org/", DATE, "video/mp4", noise(1, 30 << 20));
    let scratch = Scratch::with_store(&[("a.warc", large.plain())]);
    let mut served = Served::start(&scratch, "store");
    let request = "GET /store/warcs/a.warc HTTP/1.1\r\nHost: localhost\r\n\r\n";
    (0..100).for_each(|_| served.connect(request).read_exact(&mut [0; 10]).unwrap());
    let (mut idle, mut stalled) = (served.connect("GET /"), served.connect(request));
    served.get("/store/cdx?url=example.org").has_status(200);

    idle.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
    idle.read_to_end(&mut Vec::new()).expect("the server should close an idle connection");
    std::thread::sleep(Duration::from_secs(15));
    let mut received = Vec::new();
    let _ = stalled.read_to_end(&mut received);
    assert!(received.len() < large.block.len());

    let signal = format!("kill -TERM {}", served.process.id());
    assert!(std::process::Command::new("sh").args(["-c", &signal]).status().unwrap().success());
    assert_eq!(served.process.wait().unwrap().code(), Some(0));
}

#[test]
fn a_client_past_the_limit_on_connections_is_told_so() {
    rlimit::increase_nofile_limit(4096).unwrap();
    let (_scratch, served) = crate::server::history();
    let _idle: Vec<_> = (0..1030).map(|_| served.connect("")).collect();
    for _ in 0..20 {
        served.get("/store/").has_status(503).shows(&["too many connections"]);
    }
}
