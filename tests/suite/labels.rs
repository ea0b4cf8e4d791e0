//! Whose files they are: labels, warcinfo, and a data set by contributor.

use std::process::Command;

use crate::archives::{Record, gzip, gzip_warc, plain_warc};
use crate::harness::{Scratch, files_in};

fn crawl(software: &str, url: &str) -> [Record; 2] {
    let info =
        Record::new("warcinfo", "", "2020", format!("Software: {software}\r\n")).without("WARC-Target-URI");
    let page = Record::page(url, "2020", url).with("WARC-Warcinfo-ID", info.id());
    [info, page]
}

#[test]
fn labels_filter_and_group_and_stay_while_a_file_changes() {
    let (first, second) =
        (plain_warc(&crawl("Heritrix/3", "http://a.org/")), plain_warc(&crawl("Wget", "http://b.org/")));
    let scratch = Scratch::with_store(&[
        ("a.warc.gz", gzip(&first)),
        ("c.warc.gz", gzip_warc(&crawl("Wget", "http://c.org/"))),
    ]);
    scratch.run("ingest store in/a.warc.gz --label Owner=BL --label year=2020").quietly();
    // A file that is gzipped whole is read again when it grows.
    scratch.write("in/a.warc.gz", [gzip(&first), gzip(&second)].concat());
    scratch.run("ingest store in").quietly();
    assert_eq!(scratch.rows("", "label(owner),warcinfo(software)"), ["BL,Heritrix/3", "BL,Wget", ",Wget"]);
    assert_eq!(scratch.agreed_listing("--filter warcinfo(SOFTWARE)=Wget --count"), "2\n");

    scratch.run("files store --label owner=x").exits(2).says("--all");
    scratch.run("files store --label owner --all").exits(2).says("KEY=VALUE");
    scratch.run("files store --label year= --all").quietly();
    scratch.run("files store --label owner=../IA --file c.warc.gz").quietly();
    scratch.run("pack store").exits(0);
    let files = scratch.run("files store --fields labels,software --format jsonl").quietly().json();
    assert_eq!(files[0], serde_json::json!({"labels": ["owner=BL"], "software": "Heritrix/3"}));
    assert_eq!(scratch.rows("--filter label(owner)!=BL", "host"), ["c.org"]);
    assert!(scratch.run("stats store --by label(owner) --format csv").text().contains("\nBL,2,"));

    scratch
        .run("export store --format dataset --segment-by nobody -o none")
        .exits(2)
        .says("has the label nobody");
    scratch.run("export store --format dataset --segment-by owner --crawl EOT -o set").quietly();
    assert!(scratch.path("set/crawl-data/EOT/segments/BL-000/warc/a.warc.gz").exists());
    assert!(scratch.path("set/crawl-data/EOT/segments/___IA-000/wat/c.warc.wat.gz").exists());
    let checked = Command::new("sha256sum")
        .args(["-c", "crawl-data/EOT/SHA256SUMS"])
        .current_dir(scratch.path("set"))
        .output()
        .unwrap();
    assert!(checked.status.success());
    assert_eq!(
        checked.stdout.iter().filter(|&&byte| byte == b'\n').count(),
        files_in(&scratch.path("set")).len() - 1
    );
}

#[test]
fn different_labels_never_share_a_segment() {
    let labels = ["北京", "東京", "a/b", "a?b", "A_b"];
    let scratch = Scratch::new();
    for (number, label) in labels.iter().enumerate() {
        scratch
            .write(&format!("{number}.warc"), plain_warc(&crawl("Wget", &format!("http://a.org/{number}"))));
        scratch.run(&format!("ingest store {number}.warc --label by={label}")).quietly();
    }
    scratch.run("export store --format dataset --segment-by by --crawl C -o set").quietly();
    for (number, segment) in ["北京", "東京", "a_b", "a_b~2", "A_b~3"].iter().enumerate() {
        assert!(
            scratch.path(&format!("set/crawl-data/C/segments/{segment}-000/warc/{number}.warc")).exists()
        );
    }
}

#[test]
fn a_sound_delivery_takes_the_labels_of_the_one_that_failed_its_checksum() {
    let sound = plain_warc(&crawl("Wget", "http://a.org/"));
    let scratch = Scratch::new();
    let sum = warcstore_format::digest::sha1_hex(&sound);
    scratch.write("sums.sha1", format!("{sum}  a.warc\n"));
    scratch.write("in/a.warc", plain_warc(&crawl("wget", "http://a.org/")));
    scratch.run("ingest store in --manifest sums.sha1 --label donor=A").exits(3);
    let status = || scratch.run("status store --json").json().remove(0);
    assert_eq!((&status()["failed_files"], &status()["needs"][0]), (&1.into(), &"files".into()));

    scratch.write("in/a.warc", sound);
    scratch.run("ingest store in --manifest sums.sha1").exits(0);
    scratch.run("remove store --file a~2.warc --yes").exits(0);
    assert_eq!(scratch.run("query store --filter label(donor)=A --count").text(), "1\n");
    assert_eq!(status()["failed_files"], 0);
}
