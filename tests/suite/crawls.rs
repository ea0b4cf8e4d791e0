//! Crawl logs as inputs and as answers, and the coverage of seeds.

use serde_json::json;

use crate::archives::{Record, gzip, gzip_warc, sha1};
use crate::client::Served;
use crate::harness::{Scratch, files_in, flip_byte};

const DAY: &str = "2020-01-01T00:00:";

/// A line as Heritrix 3 writes it, for a fetch that began in some second of 2020's first minute and took 1.2 seconds.
pub fn line(status: i32, url: &str, steps: &str, via: &str, second: u32) -> String {
    let (began, digest) = (format!("202001010000{second:02}100+1200"), sha1(url));
    format!(
        "2020-01-01T12:00:00.000Z {status:>5} {:>10} {url} {steps} {via} text/html #001 {began} {digest} - -\n",
        10
    )
}

fn log() -> String {
    [
        line(1, "dns:a.org", "P", "http://a.org/", 0),
        line(301, "http://a.org/", "-", "-", 1),
        line(200, "https://a.org/", "R", "http://a.org/", 2),
        line(200, "https://a.org/x", "RL", "https://a.org/", 3),
        line(-9998, "https://a.org/x/private", "RLL", "https://a.org/x", 4),
        line(200, "https://a.org/lost", "RL", "https://a.org/", 5),
        line(-6, "http://gone.org/", "-", "-", 6),
    ]
    .concat()
}

fn archive() -> Vec<u8> {
    let moved = |url: &str, target: &str| {
        Record::http(url, &format!("{DAY}01Z"), &format!("301 Moved\r\nLocation: {target}"), "")
    };
    gzip_warc(&[
        moved("http://a.org/", "https://a.org/"),
        Record::page("https://a.org/", &format!("{DAY}02Z"), "<img src=/1.png><img src=/2.png>"),
        Record::page("https://a.org/x", &format!("{DAY}04Z"), "x"),
        Record::typed("https://a.org/1.png", "2020", "image/png", "1"),
        moved("http://old.org/", "https://a.org/x"),
        moved("http://away.org/", "http://gone.org/"),
        moved("http://loop.org/", "/b"),
        moved("http://loop.org/b", "/"),
        Record::http("http://broken.org/", "2020", "500 Oops", ""),
    ])
}

fn with_log(name: &str, bytes: impl AsRef<[u8]>) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("in/a.warc.gz", archive());
    scratch.write(&format!("in/{name}"), bytes);
    scratch.run("ingest store in --logs").quietly();
    scratch
}

#[track_caller]
fn rows(scratch: &Scratch, arguments: &str) -> Vec<String> {
    let text = scratch.run(&format!("{arguments} --format csv")).exits(0).text();
    text.lines().skip(1).map(str::to_owned).collect()
}

fn count(scratch: &Scratch, source: &str) -> usize {
    scratch.run(&format!("crawl-log {source} --count")).text().trim().parse().unwrap()
}

#[test]
fn every_layout_of_a_line_gives_its_fields() {
    let scratch = Scratch::new();
    let digest = "NYN2HPNQGIPJTPMGAV4QPBUCVJVNMM54";
    let lines = [
        format!("\u{feff}2005-05-06T23:47:28.464Z   200   278 http://a.org/1 LE http://a.org/ no-type #028 20050506114728458+5 {digest} 3t"),
        format!("2015-05-22T15:01:09.465Z 200 5 http://a.org/2 70+LL - Text/HTML #002 20150522150108890+70 sha1:{digest} http://seed.org/ duplicate:\"f.warc,12\",a b"),
        r#"2018-11-26T14:27:46.376Z -5003 - http://a.org/3 B - unknown - - - - Q:quota {"scopeDecision":"by rule #14"}"#.to_owned(),
    ];
    scratch.write("crawl.log", lines.join("\r\n\r\n"));
    let fields = "timestamp,size,mime,depth,seed,duration,annotations,outcome,captured";
    let found =
        scratch.run(&format!("crawl-log crawl.log --format jsonl --fields {fields}")).quietly().json();
    let values: Vec<_> =
        found.iter().map(|row| json!(fields.split(',').map(|name| &row[name]).collect::<Vec<_>>())).collect();
    assert_eq!(
        values,
        [
            json!(["20050506114728", 278, null, 2, null, 5, ["3t"], "ok", null]),
            json!([
                "20150522150108",
                5,
                "text/html",
                72,
                "http://seed.org/",
                70,
                ["duplicate:\"f.warc,12\"", "a b"],
                "duplicate",
                null
            ]),
            json!(["20181126142746", null, null, 1, null, null, ["Q:quota"], "quota", null]),
        ]
    );
    assert_eq!(count(&scratch, &format!("crawl.log --filter digest={digest} --from 2006")), 1);
    scratch.run("crawl-log crawl.log --filter outcome=robot").exits(2).says("robots");
}

#[test]
fn a_store_and_a_file_answer_alike_however_the_log_is_compressed() {
    let in_members: Vec<u8> = log().as_bytes().chunks(log().find('\n').unwrap() + 1).flat_map(gzip).collect();
    for (name, bytes) in
        [("crawl.log", log().into_bytes()), ("crawl.log.gz", gzip(log())), ("crawl.gz", in_members)]
    {
        let scratch = with_log(name, bytes);
        scratch.run(&format!("ingest in-place in/{name} --in-place")).quietly();
        for source in ["store", "in-place", "in", &format!("in/{name}")] {
            let rows = |more: &str| rows(&scratch, &format!("crawl-log {source} {more}"));
            assert_eq!(rows("--by outcome"), ["dns,1,10", "ok,4,40", "redirect,1,10", "robots,1,10"]);
            assert_eq!(rows("--by status,host --top 2"), ["200,a.org,3,30", "-9998,a.org,1,10"]);
            assert_eq!(rows("*.a.org --status -9998,3xx --fields status"), ["301", "-9998"]);
            assert_eq!(
                rows("a.org/x/private --path --fields hop_path,status"),
                [",301", "R,200", "RL,200", "RLL,-9998"]
            );
        }
        assert_eq!(
            rows(&scratch, "crawl-log store --filter captured=true --fields status"),
            ["301", "200", "200"]
        );
        assert_eq!(rows(&scratch, "crawl-log store a.org/lost --fields captured"), ["false"]);
        for command in ["pack store", "compact store", "verify store"] {
            scratch.run(command).exits(0);
        }
        scratch.assert_restores(&["a.warc.gz", name]);
    }
}

#[test]
fn a_log_is_loaded_only_when_asked_for_and_a_copy_counts_once() {
    let scratch = Scratch::with_store(&[("a.warc.gz", archive()), ("crawl.log", log().into())]);
    assert!(scratch.run("ingest store in").text().contains("1 is a crawl log, which --logs would load"));
    scratch.run("crawl-log store").says("has no crawl log");
    scratch.write("in/crawl.log.gz", gzip(log()));
    scratch.run("ingest shards/a in/crawl.log").quietly();
    scratch.run("ingest shards/b in --logs").quietly();
    assert_eq!([count(&scratch, "shards"), count(&scratch, "in")], [7, 7]);
    scratch.write(
        "later.log",
        line(404, "http://a.org/", "-", "-", 30) + &line(200, "http://b.org/", "-", "-", 40),
    );
    scratch.run("ingest shards/a later.log").quietly();
    let sources = ["shards", "shards/a", "shards/a --from 20200101000006 --to 20200101000030"];
    assert_eq!(sources.map(|source| count(&scratch, source)), [9, 9, 2]);
}

#[test]
fn a_bad_line_is_named_and_a_log_may_grow_from_any_byte() {
    let scratch = Scratch::new();
    let text =
        format!("A title\n{}2020-01-01T00:00:00Z 200 5\n{}", log(), line(200, "http://z.org/", "-", "-", 9));
    scratch.write("bad.log", &text);
    let offset = format!("offset {}: this line of the crawl log has fewer than 11", 8 + log().len());
    scratch.run("ingest bad bad.log").exits(3).says("offset 0: ").says(&offset);
    assert_eq!(scratch.run("crawl-log bad.log --count").exits(3).says(&offset).text(), "8\n");

    let whole = log();
    let second = whole.find('\n').unwrap() + 1;
    for (name, bytes) in [("crawl.log", whole.clone().into_bytes()), ("crawl.log.gz", gzip(&whole))] {
        let scratch = Scratch::new();
        for end in [second - 1, second, second + 30, bytes.len() - 3, bytes.len() - 1, bytes.len()] {
            scratch.write(&format!("in/{name}"), &bytes[..end]);
            scratch.run("ingest store in --logs");
        }
        assert_eq!(count(&scratch, "store"), 7);
        scratch.run("verify store").exits(0);
        scratch.assert_restores(&[name]);
    }
}

#[test]
fn a_long_log_is_cut_alike_on_all_threads_and_can_be_mended() {
    let text: String =
        (0..60_000).map(|n| line(200, &format!("http://a.org/{n}"), "L", "http://a.org/", n % 60)).collect();
    let scratch = with_log("crawl.log", text);
    assert_eq!(count(&scratch, "store"), 60_000);
    let largest = files_in(&scratch.path("store"))
        .into_iter()
        .max_by_key(|path| path.metadata().unwrap().len())
        .unwrap();
    flip_byte(&largest, largest.metadata().unwrap().len() as usize / 2);
    scratch.run("verify store").exits(1);
    scratch.run("ingest store in --logs --mend").exits(0).says("mended");
    assert_eq!(count(&scratch, "store a.org/31234"), 1);
    scratch.assert_restores(&["a.warc.gz", "crawl.log"]);
}

#[test]
fn logs_inside_records_are_found_once_even_in_a_file_that_the_store_has() {
    let other = line(200, "http://b.org/", "-", "-", 0);
    let records = [
        Record::new("resource", "metadata://crawl/logs/crawl.log?job=1", "2020", log()),
        Record::new("metadata", "urn:log", "2020", gzip(&other)),
        Record::typed(
            "http://web.org/crawl.log",
            "2020",
            "text/plain",
            line(200, "http://c.org/", "-", "-", 0),
        ),
    ];
    let scratch = Scratch::with_store(&[("meta.warc.gz", gzip_warc(&records))]);
    for _ in 0..2 {
        scratch.run("ingest store in --logs").quietly();
        assert_eq!(count(&scratch, "store"), 8);
    }
    scratch.run("remove store --file meta-warc-gz-0.log --yes").exits(0);
    scratch.run("ingest store in --logs").quietly();
    assert_eq!(rows(&scratch, "crawl-log store --fields url"), ["http://b.org/"]);
}

#[test]
fn a_removal_takes_the_lines_of_its_urls_and_keeps_them_out() {
    for (name, bytes) in [("crawl.log", log().into_bytes()), ("crawl.log.gz", gzip(log()))] {
        let scratch = with_log(name, bytes);
        let said = scratch.run("remove store a.org/x/private --yes").exits(0).text();
        assert!(said.contains("Removed 0 captures and 1 line of a crawl log"), "{said}");
        scratch.run("remove store *.a.org --status 301 --yes").exits(0);
        assert!(scratch.is_on_disk("store", b"private RLL"));
        scratch.run("compact store").exits(0);
        assert!(!scratch.is_on_disk("store", b"private RLL"));
        assert!(scratch.run("files store").text().contains("partly removed"));
        scratch.write("again.log", log() + &line(200, "http://z.org/", "-", "-", 9));
        scratch.run("ingest store in again.log --logs").exits(0);
        assert_eq!(rows(&scratch, "crawl-log store *.a.org --fields status"), ["200", "200", "200"]);
        scratch.run("verify store").exits(0);
        scratch.run(&format!("restore store --file {name} -o out"));
        assert_eq!(count(&scratch, "out"), 5);
        for removal in rows(&scratch, "files store --removals --fields id") {
            scratch.run(&format!("ingest store in again.log --logs --readmit --removal {removal}")).exits(0);
        }
        assert_eq!(count(&scratch, "store"), 8);
    }
}

#[test]
fn the_line_of_a_removed_capture_stays_out_of_a_log_that_comes_later() {
    let scratch = Scratch::with_store(&[("a.warc.gz", archive())]);
    // One is dated by the start of its fetch, and the other by the end.
    scratch.run("remove store a.org/* --status 200 --yes").exits(0);
    scratch.write("crawl.log", log());
    scratch.run("ingest store crawl.log").exits(0);
    assert_eq!(
        rows(&scratch, "crawl-log store a.org/* --fields url"),
        ["http://a.org/", "https://a.org/lost", "https://a.org/x/private"]
    );
    scratch.run("ingest store in crawl.log --readmit").exits(0);
    assert_eq!(count(&scratch, "store"), 7);
}

#[test]
fn what_is_left_of_a_gzipped_log_is_restored_about_as_small() {
    let lines: Vec<String> =
        (0..9000).map(|n| line(200, &format!("http://a.org/{n}"), "L", "-", 0)).collect();
    let scratch = with_log("crawl.log.gz", gzip(lines.concat()));
    scratch.run("remove store a.org/0 --yes").exits(0);
    scratch.run("restore store --file crawl.log.gz -o out");
    assert_eq!(count(&scratch, "out"), 8999);
    assert!(scratch.read("out/crawl.log.gz").len() < gzip(lines.concat()).len() * 5 / 4);
}

#[test]
fn a_rule_with_dates_covers_a_via_that_was_fetched_before_its_line() {
    let scratch = with_log("crawl.log", log());
    let via = "crawl-log store a.org/x/private --as public --fields status,via";
    scratch.run("rules store add exclude a.org/x --from 2021").quietly();
    assert_eq!(rows(&scratch, via), ["-9998,https://a.org/x"]);
    scratch.run("rules store add exclude a.org/x --from 20200101000003 --to 20200101000003").quietly();
    assert_eq!(rows(&scratch, via), ["-9998,"]);
}

#[test]
fn rules_cover_a_line_and_its_via() {
    let scratch = with_log("crawl.log", log());
    scratch.run("rules store add block a.org/x").quietly();
    let path = "crawl-log store a.org/x/private --path --as public --fields url,via --format csv";
    assert_eq!(scratch.run(path).says("does not reach a seed").text(), "url,via\nhttps://a.org/x/private,\n");
    scratch.run("rules store add exclude *.a.org").quietly();
    assert_eq!(
        rows(&scratch, "crawl-log store --as public --fields url"),
        ["https://a.org/x", "http://gone.org/"]
    );
}

#[test]
fn each_kind_of_trap_is_found_and_a_large_sound_site_is_not() {
    let mut text = String::new();
    for n in 1..=300usize {
        let (page, before) = (|path: &str| format!("http://a.org/{path}"), n - 1);
        text += &line(200, &page(&format!("articles/{n}")), "LL", &page("articles/"), 0);
        text += &line(200, &page(&format!("2020/{0:02}/{0:02}/{0:02}/post", n % 12)), "L", &page(""), 0);
        text += &line(200, &page(&format!("cal/{n}")), &format!("{n}+L"), &page(&format!("cal/{before}")), 0);
        let facets: String =
            (0..8).filter(|bit| n >> bit & 1 == 1).map(|bit| format!("f{bit}=on&")).collect();
        text += &line(200, &page(&format!("shop?{facets}n={n}")), "L", "-", 0);
        text += &line(200, &page(&format!("same?id={n}")), "L", "-", 0)
            .replace(&sha1(page(&format!("same?id={n}"))), &sha1(""));
    }
    (1..6)
        .for_each(|n| text += &line(404, &format!("http://b.org/x/{}a.gif", "img/".repeat(n)), "E", "-", 0));
    let scratch = with_log("crawl.log", text);
    let traps = scratch.run("crawl-log store --traps --format jsonl").quietly().json();
    let found: Vec<_> = traps
        .iter()
        .map(|trap| json!([trap["host"], trap["pattern"], trap["urls"], trap["evidence"]]))
        .collect();
    assert_eq!(
        found,
        [
            json!(["a.org", "/cal/#", 300, "each leads to the next, for 300 steps"]),
            json!(["a.org", "/same?*", 300, "300 have only 1 different body"]),
            json!(["a.org", "/shop?*", 300, "parameters are combined in 16 ways or more"]),
            json!(["b.org", "/x/img/*", 3, "a folder's name comes 3 times or more in the path"]),
        ]
    );
    assert_eq!(scratch.run("crawl-log in/crawl.log --traps --format jsonl").json(), traps);
}

#[test]
fn coverage_gives_each_seed_its_outcome_and_the_reason() {
    let scratch = with_log("crawl.log", log());
    scratch.write(
        "seeds.txt",
        "old.org\na.org\ngone.org\naway.org\nloop.org\nbroken.org\na.org/lost\n*.never.org\n",
    );
    let report = |arguments: &str| {
        let rows =
            scratch.run(&format!("coverage {arguments} --urls seeds.txt --format jsonl")).quietly().json();
        rows.iter()
            .map(|row| {
                json!(
                    ["outcome", "final_url", "status", "pages", "embeds_held", "reason"]
                        .map(|name| &row[name])
                )
            })
            .collect::<Vec<_>>()
    };
    let no_address = "not tried, since the host's address was not found";
    let expected = [
        json!(["redirected", "https://a.org/x", 200, 1, 1.0, null]),
        json!(["captured", "https://a.org/", 200, 2, 0.5, null]),
        json!(["failed", "http://gone.org/", -6, 0, null, no_address]),
        json!(["failed", "http://gone.org/", -6, 0, null, no_address]),
        json!(["failed", "http://loop.org/b", 301, 0, null, "its redirects lead to no page"]),
        json!(["failed", "http://broken.org/", 500, 0, null, "the server failed"]),
        json!(["missing", null, 200, 0, null, "the crawler fetched it, but that capture is not here"]),
        json!(["missing", null, null, 0, null, null]),
    ];
    assert_eq!(report("store"), expected);
    assert_eq!(report("in")[..2], expected[..2]);
    assert!(report("store --from 2021").iter().all(|row| *row == expected[7]));
    scratch.run("coverage store").exits(2).says("--urls");
}

#[test]
fn coverage_has_a_row_and_a_true_reason_for_odd_seeds() {
    let scratch = with_log("crawl.log", log());
    let page = Record::page(
        "http://b.org/dir/p",
        "2020",
        "<img src=//old.org><img src=//away.org><img src=//loop.org>",
    );
    scratch.write("b.warc.gz", gzip_warc(&[page]));
    scratch.run("ingest store b.warc.gz").quietly();
    scratch.write("seeds.txt", "b.org/dir/p\nhtp:/b.org\n*.b.org\nb.org\n");
    let report: Vec<String> = rows(&scratch, "coverage store --urls seeds.txt")
        .iter()
        .map(|row| [0, 1, 6, 7].map(|at| row.split(',').nth(at).unwrap()).join(","))
        .collect();
    assert_eq!(
        report,
        [
            "b.org/dir/p,captured,0.3333,",
            "htp:/b.org,missing,,it is no address",
            "*.b.org,captured,,only pages below it are here",
            "b.org,missing,,only pages below it are here",
        ]
    );
    scratch.write("seeds.txt", "a.org/x\n");
    assert!(
        rows(&scratch, "coverage store --urls seeds.txt --mime image/png")[0]
            .ends_with("outside the selection")
    );
    assert!(!scratch.run("coverage --help").text().contains("--latest"));
}

#[test]
fn the_browser_charts_the_crawl_and_says_why_a_url_is_missing() {
    let scratch = with_log("crawl.log", log() + &line(-2, "http://a.org/<b>", "L", "-", 0));
    let served = Served::start(&scratch, "store");
    served.get("/store/").shows(&["/store/crawl"]);
    served.get("/store/crawl").shows(&["8 attempts", "crawl?outcome=robots", "Nothing looks endless"]);
    let failed = served.text("/store/crawl?host=a.org&outcome=failed");
    assert!(
        !failed.contains("/x/private") && failed.contains("&lt;b&gt;") && !failed.contains("/lost"),
        "{failed}"
    );
    served.get("/store/crawl?url=https://a.org/x/private").shows(&["redirected", "forbidden by robots.txt"]);
    served
        .navigate("/store/2020/https://a.org/x/private")
        .has_status(404)
        .shows(&["This URL was not captured", "forbidden by robots.txt"]);
}

#[test]
fn heritrixs_error_logs_are_kept_and_give_no_fetches() {
    let scratch = Scratch::new();
    let failure = line(-2, "http://a.org/down", "L", "http://a.org/", 1);
    let trace =
        " java.net.ConnectException: Connection refused\n\tat java.base/Socket.connect(Socket.java:9)\n";
    scratch.write("in/crawl.log", &failure);
    let retry = line(-2, "http://a.org/down", "L", "http://a.org/", 0);
    for name in ["nonfatal-errors.log", "runtime-errors.log.cp00001"] {
        scratch.write(&format!("in/{name}"), format!("{retry}{trace}"));
    }
    scratch.run("ingest store in --logs").quietly();
    for source in ["store", "in"] {
        assert_eq!(scratch.run(&format!("crawl-log {source} --count")).quietly().text(), "1\n");
    }
    scratch.run("restore store -o out").quietly();
    assert_eq!(scratch.read("out/nonfatal-errors.log"), scratch.read("in/nonfatal-errors.log"));
}

#[test]
fn browsertrixs_log_gives_a_fetch_for_each_page() {
    let event = |context: &str, message: &str, details| {
        let members = json!({
            "timestamp": "2020-01-01T00:00:01.250Z", "logLevel": "info", "context": context, "message": message, "details": details
        });
        format!("{members}\n")
    };
    let log = [
        event("general", "Seeds", json!([{"url": "https://a.org/"}])),
        event("worker", "Starting page", json!({"page": "https://a.org/"})),
        event("pageStatus", "Page Finished", json!({"page": "https://a.org/"})),
        event("general", "Page Invalid Status", json!({"page": "https://a.org/x", "status": 503})),
        event("pageStatus", "Page Load Failed", json!({"page": "https://a.org/x"})),
        event(
            "general",
            "Page Load Failed, skipping page",
            json!({"page": "https://b.org/", "msg": "net::ERR_NAME_NOT_RESOLVED"}),
        ),
    ];
    let scratch = Scratch::new();
    scratch.write("crawl.log", log.concat());
    scratch.run("ingest store crawl.log").quietly();
    for source in ["store", "crawl.log"] {
        let fetches = scratch.run(&format!("crawl-log {source} --fields url,status,outcome --format csv"));
        assert_eq!(
            fetches.quietly().text().lines().skip(1).collect::<Vec<_>>(),
            ["https://a.org/,,ok", "https://a.org/x,503,http-error", "https://b.org/,-1,dns"]
        );
    }
}
