//! Arguments, output formats, messages and exit statuses.

use std::io::{Read, Write};

use serde_json::json;

use crate::archives::{DATE, Record, gzip, gzip_warc, pages, sha1};
use crate::harness::{Scratch, files_in};

fn small_store() -> (Scratch, Vec<Record>) {
    let records = vec![
        Record::page("http://www.example.co.uk/a", "2008-04-30T20:48:26Z", "first"),
        Record::revisit("http://www.example.co.uk/a", "2009-01-01T00:00:00Z")
            .with("WARC-Payload-Digest", sha1("first")),
        Record::http(
            "http://www.example.co.uk/a",
            "2010-01-01T00:00:00Z",
            "302 Found\r\nLocation: /é b",
            "third",
        ),
    ];
    (Scratch::with_store(&[("a.warc.gz", gzip_warc(&records))]), records)
}

#[test]
fn each_format_spells_a_capture_its_way() {
    let (scratch, records) = small_store();
    let lengths: Vec<usize> = records.iter().map(|record| record.gzip().len()).collect();
    let (first, third, last_offset) = (sha1("first"), sha1("third"), lengths[0] + lengths[1]);
    let query = |arguments: &str| scratch.run(&format!("query store {arguments}")).quietly();
    let row = json!({
        "urlkey": "uk,co,example)/a", "url": "http://www.example.co.uk/a", "host": "www.example.co.uk", "domain": "example.co.uk",
        "timestamp": "20090101000000", "status": null, "mime": "text/html", "type": "revisit", "digest": first, "redirect": null,
        "length": lengths[1], "offset": lengths[0], "filename": "a.warc.gz",
    });
    assert_eq!(query("--format jsonl").json()[1], row);
    assert_eq!(
        query("--from 2009 --format cdx").text(),
        format!(
            " CDX N b a m s k r M S V g\n\
             uk,co,example)/a 20090101000000 http://www.example.co.uk/a warc/revisit - {} - - {} {} a.warc.gz\n\
             uk,co,example)/a 20100101000000 http://www.example.co.uk/a - 302 {} /é%20b - {} {last_offset} a.warc.gz\n",
            &first[5..],
            lengths[1],
            lengths[0],
            &third[5..],
            lengths[2]
        )
    );
    assert_eq!(
        query("--status 3xx --format cdxj --fields status,redirect,mime,body_length").text(),
        "uk,co,example)/a 20100101000000 {\"status\": \"302\", \"redirect\": \"/\\u00e9 b\", \"body_length\": \"5\"}\n"
    );
    assert_eq!(
        query("--fields timestamp,status,type").text(),
        "TIMESTAMP            STATUS  TYPE\n2008-04-30 20:48:26     200  response\n2009-01-01 00:00:00       -  revisit\n2010-01-01 00:00:00     302  response\n"
    );
    assert_eq!(
        query("--limit 1 --format csv --fields status,body_sha1").text(),
        "status,body_sha1\n200,e0996a37c13d44c3b06074939d43fa3759bd32c1\n"
    );
    assert_eq!(
        (query("--collapse digest --count").text(), query("absent.org").text()),
        ("2\n".into(), String::new())
    );
}

#[test]
fn archive_text_stays_text() {
    let redirect = |n: u8, to: &str| {
        Record::http(&format!("http://example.org/{n}"), DATE, &format!("301 X\r\nLocation: {to}"), "")
    };
    let scratch = Scratch::with_store(&[(
        "a.warc.gz",
        gzip_warc(&[redirect(0, "=1+1"), redirect(1, "@SUM(\"a\",b)"), redirect(2, "\x1b[2J")]),
    )]);
    assert_eq!(scratch.rows("--limit 2", "redirect"), ["'=1+1", "\"'@SUM(\"\"a\"\",b)\""]);
    assert!(scratch.run("query store --fields redirect").text().ends_with("\n\\u{1b}[2J\n"));
}

#[test]
fn get_writes_the_body_the_headers_or_the_record() {
    let (scratch, records) = small_store();
    assert_eq!(scratch.run("get store example.co.uk/a").exits(0).says("20100101000000").text(), "third");
    assert_eq!(scratch.run("get store example.co.uk/a --at 2009-02").says("revisit").text(), "first");
    // A capture within the period wins over one that is nearer to its start.
    scratch.run("get store example.co.uk/a --at 2008").says("20080430204826");
    assert_eq!(
        scratch.run("get store example.co.uk/a --at 2009 --headers").text(),
        "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n"
    );
    assert_eq!(
        [scratch.run("get store example.co.uk/a --record").stdout, b"\r\n\r\n".to_vec()].concat(),
        records[2].plain()
    );
    assert_eq!(
        scratch.run("get store example.co.uk/b").exits(1).says("no capture of example.co.uk/b").stdout,
        b""
    );
}

#[test]
fn get_removes_every_encoding() {
    let body = "plums and pears ".repeat(10_000);
    let (mut br, mut zlib) = (Vec::new(), flate2::write::ZlibEncoder::new(Vec::new(), Default::default()));
    brotli::CompressorWriter::new(&mut br, 4096, 5, 22).write_all(body.as_bytes()).unwrap();
    zlib.write_all(body.as_bytes()).unwrap();
    let zlib = zlib.finish().unwrap();
    let chunked = |bytes: &[u8]| {
        bytes
            .chunks(99)
            .chain([&b""[..]])
            .flat_map(|chunk| [format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat())
            .collect()
    };
    let cases: [(&str, Vec<u8>); 7] = [
        ("Content-Encoding: br", br.clone()),
        ("Content-Encoding: deflate", zlib.clone()),
        ("Content-Encoding: deflate", zlib[2..zlib.len() - 4].to_vec()),
        ("Content-Encoding: zstd", zstd::encode_all(body.as_bytes(), 1).unwrap()),
        ("Content-Encoding: br, gzip\r\nTransfer-Encoding: chunked", chunked(&gzip(br))),
        ("Content-Encoding: gzip", [gzip(&body[..99]), gzip(&body[99..]), b"\r\n".to_vec()].concat()),
        ("Content-Encoding: br, deflate, zstd, gzip\r\nTransfer-Encoding: chunked", body.clone().into()),
    ];
    let records: Vec<_> = cases
        .iter()
        .enumerate()
        .map(|(n, (head, payload))| {
            Record::http(&format!("http://a.org/{n}"), DATE, &format!("200 OK\r\n{head}"), payload)
        })
        .collect();
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(&records))]);
    for (n, (head, _)) in cases.iter().enumerate() {
        assert!(scratch.run(&format!("get store a.org/{n}")).exits(0).text() == body, "{head}");
    }
}

#[test]
fn a_usage_error_says_what_would_be_right() {
    let (scratch, _) = small_store();
    for (arguments, help) in [
        ("--from yesterday", "4 to 14 digits"),
        ("--to 2008-02-30", "ISO 8601"),
        ("--from 2009 --to 2008", "after it ends"),
        ("--fields url,mimetype", "status, mime"),
        ("--filter staus=200", "status, mime"),
        ("--filter status", "field=value"),
        ("--filter status=ok", "needs a number"),
        ("--filter url>3", "is text"),
        ("--filter url~(", "backslash"),
        ("--contains [a", "unclosed character class"),
        ("--status 20", "3xx"),
        ("--mime html", "text/html"),
        ("--collapse hash:2", "digest"),
        ("--match domain", "needs a URL"),
        ("--format xml", "jsonl"),
    ] {
        assert_eq!(scratch.run(&format!("query store {arguments}")).exits(2).says(help).stdout, b"");
    }
}

#[test]
fn a_wrong_path_changes_nothing() {
    let scratch = Scratch::new();
    scratch.write("in/a.warc.gz", gzip_warc(&pages(1)));
    for (arguments, message) in [
        ("ingest store in absent.warc", "absent.warc does not exist"),
        ("ingest store in/*.arc", "in/*.arc does not exist"),
        ("ingest in in", "in is not a warcstore store"),
        ("ingest in/a.warc.gz in", "is not a warcstore store"),
        ("query stoer", "stoer does not exist"),
        ("get stoer example.org", "stoer does not exist"),
        ("compact stoer", "stoer does not exist"),
        ("remove in example.org --yes", "in is not a warcstore store"),
    ] {
        assert_eq!(scratch.run(arguments).exits(1).says(message).stderr.lines().count(), 1);
    }
    assert_eq!(
        (files_in(&scratch.path("")), std::fs::read_dir(scratch.path("")).unwrap().count()),
        (vec![scratch.path("in/a.warc.gz")], 1)
    );
}

#[test]
fn a_second_writer_is_refused() {
    let (scratch, _) = small_store();
    let _holder = warcstore::Removal::of_files(scratch.path("store"), &[]).unwrap();
    scratch.run("ingest store in").exits(1).says("being written by another process");
    assert_eq!(scratch.run("query store --count").quietly().text(), "3\n");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(&pages(3000)))]);
    let mut child = scratch.command("query store --format jsonl").spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}

#[test]
fn every_command_has_an_example_a_completion_and_a_place_in_the_manual() {
    let scratch = Scratch::new();
    let help = scratch.run("--help").quietly().text();
    let listed = help
        .lines()
        .skip_while(|line| !line.starts_with("Usage:"))
        .take_while(|line| !line.starts_with("Options:"));
    let commands: Vec<&str> = listed
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help", "warcstore"].contains(name))
        .collect();
    let (completions, manual) =
        (scratch.run("completions bash").quietly().text(), include_str!("../../docs/command-line.md"));
    assert!(commands.contains(&"ingest"));
    for command in commands {
        let help = scratch.run(&format!("{command} --help")).quietly().text();
        let examples = help.split("\nExample").nth(1).unwrap_or_default();
        assert!(examples.contains(&format!("warcstore {command} ")), "{command} has no example");
        assert!(
            completions.contains(command) && manual.contains(&format!("warcstore {command} ")),
            "{command}"
        );
        for flag in
            help.split([' ', ',', ';', '\n']).filter(|word| word.starts_with("--") && *word != "--help")
        {
            assert!(manual.contains(flag), "the manual lacks {command} {flag}");
        }
    }
}
