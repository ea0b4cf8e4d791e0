//! `stats` and `graph`.

use serde_json::json;
use warcstore::Value;

use crate::archives::{Record, gzip_warc, sha1};
use crate::harness::Scratch;

fn site() -> Scratch {
    let home = "<a href=/b>1</a><a href=/b#x>2</a><a href=http://www.other.org/>3</a><a href=/>4</a><img src=/i.png><img src=/lost.png>";
    let records = [
        Record::page("http://example.org/", "2019-01", home),
        Record::revisit("http://example.org/", "2020-02").with("WARC-Payload-Digest", sha1(home)),
        Record::page("http://example.org/b", "2020-02", "<a href='http://shop.example.org/?a=1&amp;b=<'>"),
        Record::typed("http://example.org/i.png", "2019-01", "image/png", "same"),
        Record::typed("http://cdn.example.org/i.png", "2020-03", "image/png", "same"),
    ];
    Scratch::with_store(&[("a.warc.gz", gzip_warc(&records))])
}

#[test]
fn stats_count_groups_duplicates_and_first_years_without_the_archives() {
    let scratch = site();
    let stats = |arguments: &str| scratch.run(&format!("stats {arguments}")).quietly();
    let counts: Vec<Value> = (stats("store --by year,mime --format jsonl").json().iter())
        .map(|row| {
            ["year", "mime", "captures", "urls", "new_urls", "duplicates"]
                .iter()
                .map(|name| row[name].clone())
                .collect()
        })
        .collect();
    let expected = json!([
        ["2019", "image/png", 1, 1, 1, 0],
        ["2019", "text/html", 1, 1, 1, 0],
        ["2020", "image/png", 1, 1, 1, 1],
        ["2020", "text/html", 2, 2, 1, 1],
    ]);
    assert_eq!(Value::from(counts), expected);

    let whole: Value = serde_json::from_slice(&stats("store --by status --format json").stdout).unwrap();
    let bytes = scratch.read("in/a.warc.gz").len();
    assert_eq!(
        whole["total"],
        json!({"captures": 5, "urls": 4, "new_urls": 4, "bytes": bytes, "duplicates": 2, "duplication_rate": 0.4})
    );
    assert_eq!(
        (&whole["urls_by_first_year"], &whole["groups"][1]["status"]),
        (&json!({"2019": 2, "2020": 2}), &json!(200))
    );
    assert!(stats("store").text().ends_with("Duplicates: 40.0%.\n"));

    scratch.sources();
    assert_eq!(
        stats("cdxj --by month,host,domain,file --format csv").text(),
        stats("store --by month,host,domain,file --format csv").text()
    );
    scratch.run("stats store --by colour").exits(2).says("year, month");
}

#[test]
fn graphs_have_nodes_edges_and_what_is_missing() {
    let scratch = site();
    let text = |name: &str| String::from_utf8(scratch.read(name)).unwrap();
    let nodes = |name: &str| {
        text(name).lines().skip(1).map(|line| line.rsplit_once(',').unwrap().0.to_owned()).collect::<Vec<_>>()
    };
    let said = scratch.run("graph store --level page -o page").quietly().text();
    assert!(said.contains("1 of 2 embedded URLs and 2 of 4 linked URLs"), "{said}");
    assert_eq!(
        nodes("page/nodes.csv"),
        [
            "0,http://example.org/,0,2",
            "1,http://example.org/b,1,1",
            "2,http://www.other.org/,1,0",
            "3,http://shop.example.org/?a=1&b=%3C,1,0"
        ]
    );
    assert_eq!(text("page/edges.csv"), "source,target,weight\n0,1,4\n0,2,2\n1,3,1\n");
    assert!(
        text("page/graph.gexf").contains("?a=1&amp;b=")
            && text("page/missing.csv").contains("http://example.org/lost.png,embed,2,http://example.org/\n")
    );

    scratch.run("graph in --level domain -o domain").quietly();
    assert_eq!(nodes("domain/nodes.csv"), ["0,example.org,0,1", "1,other.org,1,0"]);
    scratch.run("graph store --by year -o years").quietly();
    assert_eq!((nodes("years/2019/nodes.csv").len(), nodes("years/2020/nodes.csv").len()), (2, 3));
    scratch.run("graph store nothing.example -o none").quietly();
    assert!(nodes("none/nodes.csv").is_empty());
}
