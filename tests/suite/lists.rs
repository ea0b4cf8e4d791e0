//! Every kind of list and log, in the ways that people save text.

use warcstore_format::digest::{Algorithm, Hasher};

use crate::archives::{gzip, gzip_warc, pages};
use crate::crawls::line;
use crate::harness::Scratch;

/// The same lines with each kind of line end, and among comments and empty lines.
fn in_utf8(lines: &[String]) -> Vec<Vec<u8>> {
    let texts = [
        lines.join("\n"),
        lines.join("\r\n") + "\r\n",
        lines.join("\r") + "\r",
        format!("\u{feff}# made in May\r\n\r\n{}\r\n  \r\n", lines.join("\r\n\r\n# next\r\n")),
    ];
    texts.map(String::into_bytes).into()
}

fn in_any_way(lines: &[String]) -> Vec<Vec<u8>> {
    let with_mark = format!("\u{feff}{}", lines.join("\r\n"));
    let mut savings = in_utf8(lines);
    savings.push(with_mark.encode_utf16().flat_map(u16::to_le_bytes).collect());
    savings.push(with_mark.encode_utf16().flat_map(u16::to_be_bytes).collect());
    savings.push(gzip(lines.join("\n")));
    savings.push(zstd::encode_all(lines.join("\n").as_bytes(), 0).unwrap());
    savings
}

fn store() -> Scratch {
    let records = pages(3);
    Scratch::with_store(&[("a.warc.gz", gzip_warc(&records[..1])), ("b.warc.gz", gzip_warc(&records[1..]))])
}

#[test]
fn addresses_and_rules_are_read_however_they_were_saved() {
    let scratch = store();
    for list in in_any_way(&["example.org/0".to_owned(), "example.org/2  # the last".to_owned()]) {
        scratch.write("list", list);
        assert_eq!(scratch.rows("--urls list", "urlkey"), ["\"org,example)/0\"", "\"org,example)/2\""]);
    }
    let rules = [0, 2].map(|page| format!(r#"org,example)/{page} - {{"access": "exclude"}} # asked for"#));
    for list in in_any_way(&rules) {
        scratch.write("list", list);
        assert_eq!(scratch.rows("--as public --rules list", "url"), ["http://example.org/1"]);
    }
}

#[test]
fn paths_and_checksums_are_read_however_they_were_saved() {
    let scratch = store();
    let paths = ["in/a.warc.gz", "in/b.warc.gz"].map(str::to_owned);
    for (number, list) in in_any_way(&paths).into_iter().enumerate() {
        scratch.write("warc.paths", list);
        let report = scratch.run(&format!("ingest store{number} warc.paths --json")).quietly().json();
        assert_eq!(report[0]["captures"], 3, "{number}");
    }
    let checksums = paths.map(|path| {
        let mut hasher = Hasher::new(Algorithm::Md5);
        hasher.update(&scratch.read(&path));
        format!("{}  {path}", hasher.finish_hex())
    });
    for list in in_any_way(&checksums) {
        scratch.write("list", list);
        scratch.run("verify store --manifest list").quietly();
    }
}

#[test]
fn a_crawl_log_is_read_however_it_was_saved() {
    let scratch = Scratch::new();
    let lines =
        [1, 2].map(|page| line(200, &format!("http://a.org/{page}"), "-", "-", page).trim_end().to_owned());
    for (number, log) in in_utf8(&lines).into_iter().enumerate() {
        scratch.write("crawl.log", &log);
        scratch.run(&format!("ingest store{number} crawl.log")).quietly();
        for source in ["crawl.log".to_owned(), format!("store{number}")] {
            assert_eq!(
                scratch.run(&format!("crawl-log {source} --count")).quietly().text(),
                "2\n",
                "{number}"
            );
        }
        scratch.run(&format!("restore store{number} -o out --force")).quietly();
        assert_eq!(scratch.read("out/crawl.log"), log);
    }
}

#[test]
fn a_list_on_one_line_is_refused_in_a_few_words() {
    let scratch = store();
    scratch.write("long.paths", "http://example.org/0,".repeat(500_000));
    for command in [
        "query store --urls long.paths",
        "query store --as public --rules long.paths",
        "verify store --manifest long.paths",
        "ingest store long.paths",
        "serve store --listen 127.0.0.1:0 --users long.paths",
    ] {
        let ran = scratch.run(command).says("long.paths, line 1: it is longer than 1 MiB");
        assert!(ran.status != 0 && ran.stderr.len() < 300, "{command}: {}", ran.stderr);
    }
}

#[test]
fn a_removal_stops_at_an_entry_that_it_cannot_read() {
    let scratch = store();
    for entry in ["example .org/1", "htp:/ /example.org/1", "example.org/1 example.org/2", "see the letter"] {
        scratch.write("list", format!("example.org/0\n{entry}\nexample.org/2\n"));
        scratch.run("remove store --urls list --yes").exits(2).says("list, line 2");
        assert_eq!(scratch.rows("", "url").len(), 3);
    }
    for (list, line) in [
        ("url\nexample.org/0\nexample.org/1\texample.org/2\n", 3),
        ("url,note\nexample.org/0,a\n,example.org/1\n", 3),
        ("org,example)/1\nexample.org/0\n", 1),
        ("example.org/0\nexample.org/*/1\n", 2),
    ] {
        scratch.write("list", list);
        scratch.run("remove store --urls list --yes").exits(2).says(&format!("list, line {line}"));
    }
    scratch.write("list", "example.org/1\u{200b}\nexample.org/9\n");
    scratch.run("remove store --urls list --dry-run").exits(0).says("1 of its 2 entries matched nothing");
    scratch.write("list", "URL\nexample.org/0\n# see the letter\nexample.org/2\n");
    scratch.run("remove store --urls list --yes").exits(0);
    assert_eq!(scratch.rows("", "url"), ["http://example.org/1"]);
}
