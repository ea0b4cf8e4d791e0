//! Memory, open files and temporary files stay within bounds.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use crate::archives::{DATE, Record, gzip, pages, plain_warc, sha1};
use crate::harness::{Ran, Scratch, files_in};

/// Runs the program after some commands of the shell, such as `ulimit`.
fn run_after(scratch: &Scratch, setting: &str, arguments: &str) -> Ran {
    let script = format!("{setting}; exec '{}' {arguments}", env!("CARGO_BIN_EXE_warcstore"));
    let mut command = Command::new("sh");
    command.args(["-c", &script]).env("XDG_CACHE_HOME", scratch.path(".cache")).current_dir(scratch.path(""));
    let output = command.output().unwrap();
    Ran {
        status: output.status.code().unwrap_or(-1),
        stdout: output.stdout,
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

#[test]
fn a_field_that_would_far_outgrow_its_page_is_null_with_a_note() {
    let numbered = |count: usize, item: fn(usize) -> String| (0..count).map(item).collect::<String>();
    let long = "x".repeat(500_000);
    for (mime, body, field, reason) in [
        (
            "text/html",
            format!("<p>{}{}", numbered(1000, |n| format!("<font size={n}>")), "<p>x".repeat(3000)),
            "css(p)",
            "too many elements",
        ),
        ("text/html", format!("<p><b title={long}>{}", "<p>x".repeat(3000)), "css(p)", "many times as large"),
        ("text/html", "<div>".repeat(4000) + &long, "css_all(div::html)", "many times as large"),
        ("text/html", numbered(150_000, |n| format!("<a href=/{n}>x</a>")), "links", "too many links"),
        (
            "text/html",
            format!("<base href=/{long}/>{}", "<a href=a>".repeat(5000)),
            "links",
            "many times as large",
        ),
        ("text/html", "<a b>".repeat(300_000), "description", "too many links"),
        ("text/css", "a{b:url(c)}".repeat(150_000), "links", "too many links"),
        ("application/json", format!("[{}0]", "0,".repeat(1_100_000)), "json($[0])", "too many values"),
        (
            "application/json",
            format!("{}\"{long}\"{}", "[".repeat(100), "]".repeat(100)),
            "json_all($..*)",
            "many times as large",
        ),
    ] {
        let scratch = Scratch::with_store(&[(
            "a.warc",
            Record::typed("http://example.org/", DATE, mime, body).plain(),
        )]);
        let rows =
            scratch.run(&format!("query store --format jsonl --fields {field}")).exits(0).says(reason).json();
        assert!(rows[0][field].is_null(), "{field}");
    }
}

#[test]
fn more_archives_and_indexes_can_be_read_than_files_may_be_open() {
    let scratch = Scratch::new();
    for (number, page) in pages(400).iter().enumerate() {
        scratch.write(&format!("in/{number}.warc"), page.plain());
    }
    for (number, line) in scratch.run("index in -o -").text().lines().enumerate() {
        scratch.write(&format!("indexes/{number}.cdxj"), line);
    }
    run_after(&scratch, "ulimit -n 200", "ingest store in").quietly();
    for source in ["in", "indexes --archives in", "store"] {
        run_after(&scratch, "ulimit -n 200", &format!("export {source} --format warc -o all.warc --force"))
            .quietly();
        assert_eq!(scratch.run("query all.warc --count").text(), "400\n");
    }
}

#[test]
fn a_signal_leaves_no_temporary_files() {
    let scratch = Scratch::new();
    scratch.write("in/a.warc", plain_warc(&pages(3000)));
    scratch.write("temporary/kept", "");
    for (name, number) in [("INT", 2), ("TERM", 15), ("HUP", 1)] {
        // The rows fill the pipe, so the query is still running. The test itself may ignore these signals.
        let program =
            ["--default-signal", env!("CARGO_BIN_EXE_warcstore"), "query", "in", "--format", "jsonl"];
        let mut command = Command::new("env");
        command.args(program).env("TMPDIR", scratch.path("temporary")).current_dir(scratch.path(""));
        let mut child = command.stdout(std::process::Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        assert!(files_in(&scratch.path("temporary")).len() > 1);
        Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())]).status().unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(number));
        assert_eq!(std::fs::read_dir(scratch.path("temporary")).unwrap().count(), 1);
    }
    // As under `nohup`, a signal that was ignored stays so.
    run_after(&scratch, "trap '' HUP; (sleep 0.05; kill -HUP $$) & true", "query in --fields text").quietly();
}

/// The limit on processor time is far above what a linear search needs, and far below what a quadratic one did.
#[test]
fn damage_that_is_full_of_false_starts_is_read_past() {
    let records = pages(2);
    for unit in ["WARC/1.0\r\nA: b\r\n", "A: WARC/1.0\r\n", "WARC/1", "WARC/1.0\n"] {
        let bytes = [
            &records[0].plain(),
            unit.repeat((8 << 20) / unit.len()).as_bytes(),
            b"\r\n\r\n",
            &records[1].plain(),
        ]
        .concat();
        for (name, bytes) in [("a.warc.gz", gzip(&bytes)), ("a.warc", bytes)] {
            let scratch = Scratch::new();
            scratch.write(name, bytes);
            run_after(&scratch, "ulimit -t 30", &format!("ingest store {name}")).exits(3);
            assert_eq!(scratch.bodies().len(), 2, "{unit}");
        }
    }
    for unit in [&b"\x1f\x8b\x08\x08"[..], b"\x1f\x8b\x08\0\0\0\0\0\0\0\0\xff\xff\0\0"] {
        let scratch = Scratch::new();
        scratch.write(
            "a.warc.gz",
            [records[0].gzip(), unit.repeat((4 << 20) / unit.len()), records[1].gzip()].concat(),
        );
        run_after(&scratch, "ulimit -t 30", "ingest store a.warc.gz").exits(3);
        assert_eq!(scratch.bodies().len(), 2);
    }
}

#[test]
fn planning_a_removal_reads_no_more_in_a_large_store_than_in_a_small_one() {
    let bytes_read = [200, 20_000].map(|count| {
        let page = |n: usize| Record::page(&format!("http://example.org/{n}"), DATE, n.to_string());
        let revisit = |n: usize| {
            Record::revisit(&format!("http://example.org/again/{n}"), DATE)
                .with("WARC-Payload-Digest", sha1(n.to_string()))
        };
        let records: Vec<Record> = (0..count).flat_map(|n| [page(n), revisit(n)]).collect();
        let scratch = Scratch::with_store(&[("a.warc", plain_warc(&records))]);
        // A slow ingest leaves more tables, each of which is opened.
        scratch.run("compact store").quietly();
        scratch
            .run("remove store example.org/7 --dry-run")
            .exits(0)
            .says("again/7 at")
            .says("1 revisit will");
        scratch.bytes_read_by("remove store example.org/7 --dry-run")
    });
    assert!(bytes_read[1] < bytes_read[0] + (400 << 10), "{bytes_read:?}");
}
