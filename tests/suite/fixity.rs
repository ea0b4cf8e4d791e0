//! Checking deliveries against their checksums, at ingest and afterwards.

use std::fs;

use serde_json::json;
use warcstore_format::digest::{Algorithm, Hasher};

use crate::archives::{DATE, Record, gzip_warc, pages, sha1, zip};
use crate::harness::{Ran, Scratch};

fn hex(algorithm: Algorithm, bytes: &[u8]) -> String {
    let mut hasher = Hasher::new(algorithm);
    hasher.update(bytes);
    hasher.finish_hex()
}

/// Lines for these files below a folder, as `sha256sum` writes them.
fn list(scratch: &Scratch, folder: &str, paths: &[&str]) -> String {
    paths
        .iter()
        .map(|path| {
            format!("{}  {path}\n", hex(Algorithm::Sha256, &scratch.read(&format!("{folder}/{path}"))))
        })
        .collect()
}

fn delivery(paths: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    paths.iter().for_each(|path| scratch.write(path, gzip_warc(&pages(2))));
    scratch
}

/// The file and the first words of each problem.
fn problems(ran: Ran, member: &str) -> Vec<String> {
    let describe = |problem: &warcstore::Value| {
        let words: Vec<&str> = problem["reason"].as_str().unwrap().split(' ').take(4).collect();
        format!("{}: {}", problem["file"].as_str().unwrap(), words.join(" "))
    };
    ran.json()[0][member].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn a_bag_is_checked_unasked_and_a_sound_delivery_takes_the_name_of_a_wrong_one() {
    let paths = ["data/good 100%.warc.gz", "data/lost.warc.gz", "data/sub/wrong.warc.gz"];
    let scratch = Scratch::new();
    paths.iter().for_each(|path| scratch.write(&format!("bag/{path}"), gzip_warc(&pages(2))));
    scratch.write("bag/bagit.txt", "BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n");
    scratch.write("bag/manifest-sha256.txt", list(&scratch, "bag", &paths).replace('%', "%25"));
    scratch.run("ingest sound bag").quietly();
    scratch.run("verify sound --manifest bag/manifest-sha256.txt").quietly();
    scratch.run("ingest part bag/data/sub").quietly();

    let [lost, right] = [1, 2].map(|index| scratch.read(&format!("bag/{}", paths[index])));
    fs::remove_file(scratch.path("bag/data/lost.warc.gz")).unwrap();
    scratch.write("bag/data/sub/wrong.warc.gz", gzip_warc(&pages(1)));
    scratch.write("bag/data/extra.warc.gz", gzip_warc(&pages(1)));
    let expected = [
        "bag/data/extra.warc.gz: it is not listed",
        "bag/data/sub/wrong.warc.gz: it has the sha256",
        "data/lost.warc.gz: it is listed in",
    ];
    for input in ["bag", "bag", "bag/data"] {
        assert_eq!(
            problems(scratch.run(&format!("ingest store {input} --json")).exits(3), "first_problems"),
            expected
        );
    }
    scratch.run("ingest strict bag/data/sub --strict").exits(1).says("it has the sha256");
    assert_eq!(scratch.run("query strict --count").text(), "0\n");
    assert_eq!(
        problems(scratch.run("verify store --json").exits(3), "findings"),
        ["wrong.warc.gz: it has the sha256"]
    );

    scratch.write("bag/data/sub/wrong.warc.gz", right);
    scratch.write("bag/data/lost.warc.gz", lost);
    scratch.run("ingest store bag/data/sub").quietly();
    let files = scratch.run("files store --format csv --fields filename,captures,problems").text();
    assert_eq!(files.lines().skip(3).collect::<Vec<_>>(), ["wrong~2.warc.gz,1,1", "wrong.warc.gz,2,0"]);
}

#[test]
fn a_list_is_read_however_it_was_saved() {
    let scratch = delivery(&["in/sub/caf\u{e9} 1.warc.gz"]);
    let bytes = scratch.read("in/sub/caf\u{e9} 1.warc.gz");
    let [md5, sha1, sha256, sha512] =
        [Algorithm::Md5, Algorithm::Sha1, Algorithm::Sha256, Algorithm::Sha512].map(|one| hex(one, &bytes));
    let name = "caf\u{e9} 1.warc.gz";
    let utf16 = |text: String| {
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>()
    };
    let texts = [
        format!("{md5}  sub/{name}\n"),
        format!("{sha1} *./sub/{name}"),
        format!("\u{feff}Checksums of May\r\n\r\n# by hand\r\n{}\tsub\\{name}\r\n", sha256.to_uppercase()),
        format!("{sha512}  /on/another/machine/{name}\r{md5}  notes.txt\r"),
        format!("SHA256 (sub/{name}) = {sha256}\nMD5({name})= {md5}\n"),
        format!("file;md5\n\"{name}\";{md5}\n"),
        format!("file,size,md5,note\n{name},12,{md5},\"seen, at last\"\n"),
        format!("{md5},cafe\u{301} 1.warc.gz\n"),
    ];
    let lists = texts.into_iter().map(String::into_bytes).chain([utf16(format!("{md5}  {name}\r\n"))]);
    for (number, text) in lists.enumerate() {
        scratch.write("sums.txt", &text);
        scratch.run(&format!("ingest s{number} in --manifest sums.txt")).quietly();
        assert!(scratch.run(&format!("files s{number} --fields checksums")).text().contains(':'), "{number}");
    }
    scratch.write(&format!("{name}.md5"), format!("{md5}\n"));
    scratch.run("ingest store in --manifest caf\u{e9}␣1.warc.gz.md5").quietly();
    for (text, message) in [
        (
            format!("\n{}  {name}\n", &md5[1..]),
            "sums.txt, line 2: no MD5, SHA-1 or SHA-2 checksum has 31 digits",
        ),
        (format!("BLAKE2b ({name}) = {sha512}\n"), "this is BLAKE2b"),
        ("just words\n".to_owned(), "not a list of checksums"),
    ] {
        scratch.write("sums.txt", text);
        scratch.run("ingest never in --manifest sums.txt").exits(1).says(message);
    }
    fs::File::create(scratch.path("sums.txt")).unwrap().set_len(257 << 20).unwrap();
    scratch.run("ingest never in --manifest sums.txt").exits(1).says("the limit is 256 MiB");
    assert!(!scratch.path("never").exists());
}

#[test]
fn a_copy_is_checked_against_the_list_of_its_source() {
    let scratch = delivery(&["source/x/a.warc.gz", "source/y/a.warc.gz", "source/b.warc.gz"]);
    scratch
        .write("source/SHA256SUMS", list(&scratch, "source", &["x/a.warc.gz", "y/a.warc.gz", "b.warc.gz"]));
    scratch.run("ingest part source/b.warc.gz --manifest source/SHA256SUMS").quietly();
    scratch.write("copy/x/a.warc.gz", scratch.read("source/x/a.warc.gz"));
    scratch.write("copy/y/a.warc.gz", scratch.read("source/b.warc.gz"));
    let ran = scratch.run("ingest store copy --manifest source/SHA256SUMS --json").exits(3);
    assert_eq!(
        problems(ran, "first_problems"),
        ["copy/y/a.warc.gz: it has the sha256", "b.warc.gz: it is listed in"]
    );
}

#[test]
fn the_store_keeps_checksums_and_times_and_verify_checks_any_list() {
    let scratch = delivery(&["in/a.warc.gz", "in/b.warc.gz"]);
    scratch.write("in/sums", list(&scratch, "in", &["a.warc.gz", "b.warc.gz"]));
    scratch.run("ingest store in").quietly();
    scratch.run("ingest store in --manifest in/sums").quietly();
    let a = scratch.read("in/a.warc.gz");
    let row = scratch
        .run("files store --format jsonl --fields sha256,md5,checksums,ingested,ingests")
        .quietly()
        .json()
        .remove(0);
    let (hash, time) = (hex(Algorithm::Sha256, &a), &row["ingested"]);
    assert_eq!(
        row,
        json!({"sha256": hash, "md5": null, "checksums": [format!("sha256:{hash}")], "ingested": time, "ingests": [time]})
    );
    assert!(time.as_str().unwrap() > "2025");
    assert!(
        scratch
            .run("files store --format csv")
            .text()
            .starts_with("filename,bytes,captures,other_records,problems,state,origin,first_problems")
    );
    scratch.run("files store --fields size").exits(2).says("the fields are filename, bytes");

    let totals = scratch.run("verify store --manifest in/sums --json").quietly().json().remove(0);
    assert_eq!(
        totals,
        json!({"files": 2, "records": 4, "corrupt": 0, "damaged_input": 0, "orphans": 0, "findings": []})
    );
    scratch.write("other", format!("{}  a.warc.gz\n{0}  c.warc.gz\n", hex(Algorithm::Md5, b"")));
    let found = problems(scratch.run("verify store --manifest other --json").exits(3), "findings");
    assert_eq!(
        found,
        ["a.warc.gz: it has the md5", "b.warc.gz: it is not listed", "c.warc.gz: it is listed in"]
    );

    scratch.run("remove store --filter filename=a.warc.gz --limit 1 --yes").quietly();
    scratch.run("verify store").quietly();
    assert_eq!(
        problems(scratch.run("verify store --manifest in/sums --json").exits(3), "findings"),
        ["a.warc.gz: it cannot be checked"]
    );
}

#[test]
fn a_wacz_is_checked_against_its_own_list() {
    let records = pages(2);
    let (whole, short) = (gzip_warc(&records), records[0].gzip());
    let hash = format!("sha256:{}", hex(Algorithm::Sha256, &whole));
    let package =
        json!({"resources": [{"path": "archive/data.warc.gz", "hash": hash, "bytes": whole.len()}]})
            .to_string();
    for method in [zip::CompressionMethod::STORE, zip::CompressionMethod::DEFLATE] {
        for (path, archive, faults) in [
            ("archive/data.warc.gz", &whole, &[][..]),
            ("archive/data.warc.gz", &short, &["has the sha256", "bytes, but its datapackage.json gives"]),
            (
                "archive/other.warc.gz",
                &whole,
                &[
                    "data.warc.gz is listed in its datapackage.json, but is missing",
                    "other.warc.gz is not listed",
                ],
            ),
        ] {
            let scratch = Scratch::new();
            scratch
                .write("a.wacz", zip(&[(path, archive), ("datapackage.json", package.as_bytes())], method));
            for command in ["ingest store a.wacz", "ingest store a.wacz", "verify store"] {
                let ran = scratch.run(command).exits(if faults.is_empty() { 0 } else { 3 });
                assert!(
                    faults.iter().all(|fault| (ran.text() + &ran.stderr).contains(fault)),
                    "{}",
                    ran.stderr
                );
            }
        }
    }
}

#[test]
fn an_archive_of_zeros_is_a_problem_and_takes_no_name() {
    let scratch = Scratch::new();
    for name in ["a.warc.gz", "b.warc", "c.wacz"] {
        scratch.write(&format!("in/{name}"), vec![0; 1 << 20]);
        scratch
            .run("ingest store in")
            .exits(3)
            .says(&format!("{name}: it holds nothing but 1048576 zero bytes"));
    }
    scratch.write("in/a.warc.gz", gzip_warc(&pages(1)));
    scratch.run("ingest store in/a.warc.gz").quietly();
    scratch.assert_restores(&["a.warc.gz"]);
}

#[test]
fn verify_checks_the_digests_that_ingest_does_not() {
    let chunked = Record::http(
        "http://example.org/c",
        DATE,
        "200 OK\r\nTransfer-Encoding: chunked",
        "2\r\nab\r\n0\r\n\r\n",
    );
    let records = [
        pages(1).remove(0).with("WARC-Block-Digest", sha1("x")),
        pages(1).remove(0).with("WARC-Payload-Digest", "md5:00000000000000000000000000000000"),
        chunked.clone().with("WARC-Payload-Digest", sha1("ab")),
        chunked,
    ];
    let report =
        Scratch::with_store(&[("a.warc.gz", gzip_warc(&records))]).run("verify store").exits(3).text();
    assert!(report.contains("offset 0: the record does not match its WARC-Block-Digest"));
    assert!(
        report.contains("its WARC-Payload-Digest") && report.contains("sound, 2 problems in the input"),
        "{report}"
    );
}

#[test]
fn the_delivery_that_passes_keeps_the_name_though_it_is_the_start_of_one_that_fails() {
    let good = gzip_warc(&pages(2));
    let (padded, flipped) =
        ([&good[..], &[0; 1000]].concat(), [&good[..40], &[!good[40]], &good[41..]].concat());
    let checked = "--manifest sums";
    for deliveries in [
        [(&padded, checked), (&good, checked)],
        [(&good, checked), (&padded, checked)],
        [(&flipped, ""), (&good, checked)],
    ] {
        let scratch = Scratch::new();
        scratch.write("sums", format!("{}  a.warc.gz", hex(Algorithm::Md5, &good)));
        for (bytes, flag) in deliveries.into_iter().chain([(&good, checked)]) {
            scratch.write("a.warc.gz", bytes);
            scratch.run(&format!("ingest store a.warc.gz {flag}")).exits(if *bytes == good { 0 } else { 3 });
        }
        scratch.run("restore store -o out").quietly();
        assert!(scratch.read("out/a.warc.gz") == good && scratch.read("out/a~2.warc.gz") != good);
    }
}

#[test]
fn a_bags_paths_are_read_as_it_declares_and_an_unknown_algorithm_is_named() {
    let bags: [(&str, &str, &str, &[u8]); 4] = [
        ("1.0", "ISO-8859-1", "caf\u{e9}.warc.gz", b"caf\xe9.warc.gz"),
        ("1.0", "UTF-8", "a%25b.warc.gz", b"a%2525b.warc.gz"),
        ("0.97", "UTF-8", "a%25b.warc.gz", b"a%25b.warc.gz"),
        ("1.0", "UTF-8", "a\nb.warc.gz", b"a%0Ab.warc.gz"),
    ];
    for (version, encoding, name, written) in bags {
        let path = format!("bag/data/{name}");
        let scratch = delivery(&[&path]);
        let checksum = hex(Algorithm::Md5, &scratch.read(&path));
        scratch.write(
            "bag/bagit.txt",
            format!("BagIt-Version: {version}\nTag-File-Character-Encoding: {encoding}\n"),
        );
        scratch.write("bag/manifest-md5.txt", [checksum.as_bytes(), b" data/", written, b"\n"].concat());
        scratch.run("ingest sound bag").quietly();

        scratch.write("bag/manifest-sha3-256.txt", format!("{} data/x\n", "0".repeat(64)));
        scratch.run("ingest unchecked bag").exits(3).says("were not checked: they are sha3-256");
        scratch.write(&path, gzip_warc(&pages(1)));
        scratch.run("ingest wrong bag").exits(3).says("it has the md5");
    }
}
