//! The options and the further tables of a graph. tests/outside compares its ranks with networkx's.

use std::io::read_to_string;

use flate2::read::GzDecoder;

use crate::archives::{Record, gzip_warc};
use crate::harness::Scratch;

fn web() -> Scratch {
    let front = "<a href=/in>In</a><a href=//c.org/>=C</a><img src=/held.png alt=Held><img src=/lost.png><script src=/s.js></script>";
    let records = [
        Record::page("http://a.org/", "2010-01", front),
        Record::page("http://a.org/", "2010-02", front),
        Record::http("http://a.org/", "2010-03", "503 Busy\r\nContent-Type: text/html", ""),
        Record::typed("http://a.org/held.png", "2010", "image/png", ""),
        Record::page(
            "http://www.b.org/",
            "2010",
            "<a href=//www.c.org/#a></a><a href=//d.org></a><a href=//192.0.2.1></a>",
        ),
        Record::page("http://www.b.org/", "2020", "<a href=//a.org></a>"),
        Record::http(
            "http://old.org/",
            "2020",
            "301 Moved\r\nContent-Type: text/plain\r\nLocation: http://b.org/",
            "",
        ),
    ];
    Scratch::with_store(&[("a.warc.gz", gzip_warc(&records))])
}

fn table(scratch: &Scratch, options: &str, name: &str) -> Vec<String> {
    scratch.run(&format!("graph store -o graph --force {options}")).exits(0);
    String::from_utf8(scratch.read(&format!("graph/{name}.csv")))
        .unwrap()
        .lines()
        .skip(1)
        .map(str::to_owned)
        .collect()
}

#[test]
fn redirects_and_repeats_count_only_as_asked() {
    let scratch = web();
    assert_eq!(table(&scratch, "a.org", "edges"), ["0,1,2"]);
    assert_eq!(table(&scratch, "a.org --once", "edges"), ["0,1,1"]);
    assert!(table(&scratch, "old.org", "edges").is_empty());
    assert_eq!(table(&scratch, "old.org --redirects", "edges"), ["0,1,1"]);
    assert!(!scratch.path("graph/degrees.csv").exists());
}

#[test]
fn the_further_tables_add_up() {
    let scratch = web();
    let table = |options: &str, name: &str| table(&scratch, &format!("--details {options}"), name);
    assert_eq!(table("", "degrees"), ["0,1,3", "1,3,1", "2,1,0", "4,0,1"]);
    assert_eq!(table("--by year", "internal"), ["2010,a.org,2", "2010,b.org,0", "2020,b.org,0"]);
    assert_eq!(table("--common www.a.org B.org", "common"), [",c.org,2,1"]);
    assert_eq!(table("a.org --once", "pages"), ["http://a.org/,20100201000000,2,0,3,1,0.3333"]);
    let ranks = table("--by year", "ranks");
    let filled: Vec<usize> =
        ranks.iter().map(|row| row.split(',').filter(|cell| cell.starts_with("0.")).count()).collect();
    assert!(ranks[1].starts_with("a.org,") && filled == [1, 2, 2, 1, 1], "{ranks:?}");
    let bands = table("b.org --from 2020 --level page", "bands");
    assert!(
        bands[0].starts_with("1,0.649")
            && bands[1].starts_with("6,0.350")
            && bands.iter().all(|band| band.ends_with(",1,1,1.0")),
        "{bands:?}"
    );

    scratch.write("bias.txt", "*.a.org\nnone.org");
    scratch.run("graph store -o biased --bias bias.txt").says("1 entry of --bias matched no node");
    scratch.write("bias.csv", "A,B\nnone.org,a.org\n");
    scratch.run("graph store -o named --bias bias.csv").exits(2).says("--bias-column");
    scratch
        .run("graph store -o named --bias bias.csv --bias-column b --common a.org typo.org")
        .exits(0)
        .says("no selected page of typo.org");
    scratch.run("graph store old.org -o none --bias bias.txt").exits(2).says("names no node");
}

#[test]
fn links_come_as_rows_and_as_the_internet_archives_graph() {
    let scratch = web();
    let rows = |kind: &str| {
        scratch.run(&format!("export store a.org --to 2010-01 --format links -o - {kind}")).text()
    };
    let start = "2010-01-01T00:00:00Z,http://a.org/";
    assert_eq!(
        rows("--kind link"),
        format!(
            "time,source,target,text,kind\n{start},http://a.org/in,In,link\n{start},http://c.org/,'=C,link\n"
        )
    );
    assert_eq!(["", "--kind embed", "--kind image"].map(|kind| rows(kind).lines().count() - 1), [5, 3, 2]);

    scratch.run("graph store --format lga -o lga").exits(0);
    let text =
        |name: &str| read_to_string(GzDecoder::new(&scratch.read(&format!("lga/id.{name}.gz"))[..])).unwrap();
    let map = text("map");
    let urls: Vec<&str> = map.lines().filter_map(|line| line.split('"').nth(7)).collect();
    assert_eq!(
        urls,
        ["http://a.org/", "http://a.org/in", "http://c.org/", "http://www.b.org/", "http://d.org/"]
    );
    assert!(map.starts_with(r#"{"surt_url":"org,a)/","url":"http://a.org/","id":0}"#));
    assert_eq!(
        text("graph"),
        [(0, "201001", "1,2"), (0, "201002", "1,2"), (3, "201001", "2,4"), (3, "202001", "0")]
            .map(|(id, month, links)| format!(
                "{{\"id\":{id},\"timestamp\":\"{month}01000000\",\"outlink_ids\":[{links}]}}\n"
            ))
            .concat()
    );
}
