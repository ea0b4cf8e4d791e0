//! Nothing goes round a rule: no route of the server, and no command that obeys them.

use std::io::Read;

use warcstore::{Error, Query, Source};

use crate::archives::{Record, plain_warc, sha1};
use crate::client::{Served, eventually};
use crate::crawls::line;
use crate::harness::{Scratch, files_in, holds};

const SHARED: &str = "<p>a body that two pages share";

/// All that a reader must never get has `secret` in it, in some letter case.
fn records() -> Vec<Record> {
    let head = "200 OK\r\nContent-Type: text/html\r\nX-Note: secret-header";
    let text = "<title>secret-title</title>quince secret-text <a href=//secret-link.example>";
    let with_request = |capture: Record| {
        let mut request = Record::request_for(&capture).without("WARC-Block-Digest");
        request.block.splice(16..16, *b"Cookie: secret-cookie\r\n");
        [request, capture]
    };
    let inner = Record::page("http://example.org/open", "2020", "secret-inner").plain();
    let original = Record::http("http://secret.example/original", "2019", head, SHARED);
    let restricted = [
        Record::http("http://example.org/blocked/page", "2020", head, text),
        Record::http(
            "http://example.org/blocked/moved",
            "2020",
            "301 Moved\r\nLocation: http://secret-target.example/",
            "",
        ),
        Record::typed("http://example.org/blocked/archive", "2020", "application/warc", inner),
        Record::http("http://example.org/secret-excluded", "2020", head, text),
        Record::typed("http://example.org/secret-file", "2020", "application/pdf", "%PDF-broken"),
        Record::new("resource", "urn:text:https://www.example.org/secret-excluded", "2020", "quince secret"),
        original,
    ];
    let allowed = [
        Record::page("http://example.org/open", "2020", "<title>Open</title>quince <a href=/next>"),
        Record::revisit("http://example.org/revisit", "2020").with("WARC-Payload-Digest", sha1(SHARED)),
        Record::revisit("http://example.org/blocked/revisit", "2020").with("WARC-Payload-Digest", sha1(text)),
    ];
    restricted.into_iter().flat_map(with_request).chain(allowed).collect()
}

fn restricted_store() -> Scratch {
    let scratch = Scratch::with_store(&[("a.warc", plain_warc(&records()))]);
    scratch.sources();
    let fetched =
        |record: &Record| line(200, &record.get("WARC-Target-URI"), "L", "http://secret.example/", 0);
    let missed = line(-2, "http://example.org/never", "LL", "http://example.org/secret-excluded", 1);
    scratch.write("crawl.log", records().iter().map(fetched).collect::<String>() + &missed);
    scratch.run("ingest store crawl.log").quietly();
    for rule in ["block example.org/blocked/*", "exclude example.org/secret*", "exclude *.secret.example"] {
        scratch.run(&format!("rules store add {rule} --reason secret-reason")).quietly();
    }
    scratch.run("rules store export rules.aclj").quietly();
    scratch.run("index-text store").exits(0);
    scratch.run("subset store save all --filter url!=secret").exits(0);
    scratch
}

#[track_caller]
fn assert_keeps_secrets(bytes: &[u8], what: &str) {
    let mut inflated = Vec::new();
    let _ = flate2::read::MultiGzDecoder::new(bytes).read_to_end(&mut inflated);
    for bytes in [bytes, &inflated] {
        assert!(!holds(&bytes.to_ascii_lowercase(), b"secret"), "{what}: {}", String::from_utf8_lossy(bytes));
    }
}

/// Each is tried with every URL in place of `URL`.
const PATHS: [&str; 39] = [
    "crawl",
    "crawl?url=URL",
    "crawl?outcome=ok",
    "crawl?host=example.org&outcome=failed",
    "2020/http://example.org/never",
    "",
    "compare?url=URL&before=2019&after=2020",
    "search?subset=all",
    "?list=domains",
    "?list=types",
    "?list=files",
    "2020/URL?_=1",
    "2020/URL?__wb_method=POST",
    "search",
    "search?url=URL",
    "search?text=quince",
    "search?text=-mango",
    "search?text=share&language=eng",
    "download?format=csv",
    "download?format=warc",
    "download?format=warc&url=URL",
    "capture?url=URL&at=2020",
    "*/URL",
    "history/1/URL",
    "cdx?url=*",
    "cdx?url=*&resolveRevisits=true&output=json",
    "cdx?url=URL&closest=2020&sort=closest",
    "cdx/search/cdx?url=*&fl=original,redirect,orig.offset",
    "xmlquery?q=type:urlquery+url:URL",
    "xmlquery?q=type:prefixquery+url:example.org/",
    "?q=type:prefixquery+url:example.org/",
    "timemap/link/URL",
    "URL",
    "2020/URL",
    "2020id_/URL",
    "20200101000000-1if_/URL",
    "2020/URL/absent",
    "warcs/a.warc",
    "warcs/a.warc?op=GETFILESTATUS",
];

#[test]
fn no_route_goes_round_a_rule() {
    let (scratch, file) = (restricted_store(), plain_warc(&records()));
    let starts: Vec<usize> = memchr::memmem::find_iter(&file, b"WARC/1.1\r\n").collect();
    let urls: Vec<String> = records().iter().map(|record| record.get("WARC-Target-URI")).collect();
    for source in ["store", "packed", "in-place", "loaded", "cdxj --archives in"] {
        let rules = if source == "store" { "" } else { "--rules rules.aclj" };
        let (served, name) =
            (Served::start(&scratch, &format!("{source} {rules}")), source.split(' ').next().unwrap());
        let get = |path: &str| served.get(&format!("/{name}/{path}"));
        let given = |path: &str, header: &str, asked: &str| {
            let response = served.get_with(&format!("/{name}/{path}"), header);
            // A page may repeat the URL that was asked for.
            let said = format!("{}{}", response.head, response.text()).replace(asked, "");
            assert_keeps_secrets(said.as_bytes(), &format!("{source}: {path} {header}"));
            assert_keeps_secrets(if response.body.starts_with(b"\x1f") { &response.body } else { b"" }, path);
            response
        };
        for (path, url) in PATHS.iter().flat_map(|path| urls.iter().map(move |url| (path, url))) {
            let asked = url.split('/').find(|part| part.contains("secret")).unwrap_or("\0");
            for headers in ["Accept: text/html", "Accept: text/html\r\nSec-Fetch-Dest: document"] {
                given(&path.replace("URL", url), headers, asked);
            }
        }
        for (index, start) in starts.iter().enumerate() {
            let end = starts.get(index + 1).unwrap_or(&file.len()) - 1;
            for range in [
                format!("{start}-{end}"),
                format!("{start}-"),
                format!("{}-{}", start + 9, end + 9),
                format!("0-{end}"),
            ] {
                given("warcs/a.warc", &format!("Range: bytes={range}"), "\0");
            }
            given(&format!("warcs/a.warc?op=OPEN&offset={start}"), "Accept: */*", "\0");
        }

        let open = get("cdx?url=example.org/open&output=json").json();
        let range = format!("Range: bytes={}-", open["offset"].as_str().unwrap());
        let record = given("warcs/a.warc", &range, "\0").has_status(206).text();
        assert!(record.contains("<title>Open") && record.matches("WARC/1.1").count() == 1);
        get("2020/http://example.org/blocked/page").has_status(451).shows(&["This capture is blocked"]);
        get("2020id_/http://example.org/blocked/revisit").has_status(451);
        get("cdx?url=example.org/blocked/page").shows(&["\"access\": \"block\""]);
        get("2020/http://example.org/secret-excluded").has_status(404).shows(&["This URL was not captured"]);
        assert_eq!(get("2020id_/http://example.org/revisit").has_status(200).text(), SHARED);
        get("search?text=quince").shows(&["1 capture<"]);
        assert!(!get("search?text=quince").text().contains("no readable text"));
        get("").shows(&["<b>6</b>"]);

        assert_eq!(get("web/timemap/cdx?url=example.org/blocked/page&limit=-1").text(), "");
        served.get("/");
        let metrics = served.text("/-/metrics");
        let counts = metrics.lines().filter_map(|line| line.strip_prefix("warcstore_requests_total{route="));
        let (reached, unreached): (Vec<_>, Vec<_>) = counts.partition(|line| !line.ends_with(" 0"));
        for route in unreached.iter().filter_map(|line| line.split(',').next()) {
            // Signing in and out shows nothing of an archive, and has tests of its own.
            let is_reached = route.contains("sign-") || reached.iter().any(|line| line.starts_with(route));
            assert!(is_reached, "add the route {route} to this test");
        }
        assert!(reached.len() >= 13, "{metrics}");
    }
}

#[test]
fn no_command_goes_round_a_rule() {
    let scratch = restricted_store();
    let fields =
        "url,redirect,title,main_text,body_sha1,content,links,http_headers,warc_headers,request,css(title)";
    for source in [
        "store --as public",
        "in --as public --rules rules.aclj",
        "cdxj --archives in --as public --rules rules.aclj",
    ] {
        let run = |command: &str, options: &str| {
            let ran = scratch.run(&format!("{command} {source} {options}"));
            assert_keeps_secrets(
                &[&ran.stdout[..], ran.stderr.as_bytes()].concat(),
                &format!("{command} {source} {options}"),
            );
            ran
        };
        let rows = run("query", &format!("--format jsonl --fields {fields}"))
            .says("an access rule blocks")
            .exits(0)
            .json();
        assert_eq!(
            (rows.len(), &rows[5]["content"], rows[5]["http_headers"].is_null()),
            (6, &SHARED.into(), true)
        );
        for condition in [
            "--contains .",
            "--text -mango",
            "--filter title!=x",
            "--filter body_length>=0",
            "--filter request=",
        ] {
            assert_eq!(
                run("query", &format!("example.org/blocked/* {condition} --count")).exits(0).text(),
                "0\n",
                "{condition}"
            );
        }
        for part in ["", "--headers", "--record"] {
            run("get", &format!("example.org/blocked/page {part}")).says("an access rule blocks").exits(1);
        }
        for (command, options) in
            [("search", "quince"), ("terms", "--top 99"), ("stats", "--by host"), ("query", "--format cdx")]
        {
            run(command, options).exits(0);
        }
        run("graph", "--level page -o out/graph --force").exits(0);
        for (format, _) in warcstore::ExportFormat::ALL {
            run("export", &format!("--format {format} -o out/{format} --force")).exits(0);
        }
        for path in files_in(&scratch.path("out")) {
            assert_keeps_secrets(&std::fs::read(&path).unwrap(), path.to_str().unwrap());
        }
    }
    for format in ["warc", "csv", "parquet", "files", "dataset"] {
        scratch
            .run(&format!("export store --format {format} -o all-{format}"))
            .says("8 restricted captures")
            .exits(0);
    }
    scratch
        .run("export store example.org/revisit --format warc -o one.warc")
        .says("1 restricted capture")
        .exits(0);

    let public = Source::open(scratch.path("store")).unwrap().as_user("public").unwrap();
    let blocked = public.first(&Query::url("example.org/blocked/page")).unwrap().unwrap();
    assert!(blocked.is_blocked() && blocked.body().unwrap().is_none());
    assert!(matches!(blocked.http_headers(), Err(Error::Blocked(_))));
    assert!(public.first(&Query::url("example.org/revisit")).unwrap().unwrap().original().unwrap().is_none());
}

#[test]
fn a_running_server_follows_the_rules_and_closes_while_it_cannot_read_them() {
    let scratch = Scratch::with_store(&[("a.warc", plain_warc(&records()))]);
    scratch.write("more.aclj", "");
    let served = Served::start(&scratch, "store --rules more.aclj");
    let status = || served.get("/store/2020/http://secret.example/original").status;
    assert!(status() == 200 && served.text("/store/").contains("secret.example"));
    served.get("/store/warcs/a.warc").has_status(200);

    scratch.run("rules store add exclude *.secret.example").quietly();
    eventually(|| status() == 404);
    assert!(!served.text("/store/").contains("secret.example"));
    served.get("/store/warcs/a.warc").has_status(451);
    scratch.write("more.aclj", "example,secret)/original - {\"access\": \"block\"}");
    eventually(|| status() == 451);
    scratch.write("more.aclj", "example,secret)/original - {\"access\": ");
    eventually(|| status() == 503);
    served.get("/-/health").has_status(503);
    scratch.write("more.aclj", "");
    scratch.run("rules store delete *.secret.example").quietly();
    eventually(|| status() == 200);
    served.get("/-/health").has_status(200);
}

#[test]
fn a_request_that_names_no_capture_is_judged_by_its_own_date() {
    let later = Record::page("http://example.org/a", "2020", "secret");
    let request = Record::request_for(&later).without("WARC-Concurrent-To").with("X-Note", "secret");
    let records = [Record::page("http://example.org/a", "2019", "open"), request, later];
    let scratch = Scratch::with_store(&[("a.warc", plain_warc(&records))]);
    scratch.run("rules store add exclude example.org/a --from 2020").quietly();
    assert_keeps_secrets(
        &scratch.run("export store --as public --format warc -o -").quietly().stdout,
        "the export",
    );
}
