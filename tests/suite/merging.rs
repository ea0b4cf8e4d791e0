//! Merging and splitting stores.

use crate::archives::{DATE, Record, gzip, gzip_warc, pages, plain_warc};
use crate::crawls::line;
use crate::harness::Scratch;

fn page(url: &str) -> Record {
    Record::page(&format!("http://{url}"), DATE, url)
}

/// The stores `one` and `other`, which both hold `both.org`.
fn two_stores() -> Scratch {
    let scratch = Scratch::new();
    let shared = page("both.org/a");
    scratch.write("north/data.warc", plain_warc(&[page("one.org/a"), shared.clone()]));
    scratch.write("south/data.warc", plain_warc(&[page("other.org/a"), page("other.org/b"), shared]));
    scratch.run("ingest one north").quietly();
    scratch.run("ingest other south").quietly();
    scratch
}

fn seen(scratch: &Scratch, source: &str) -> Vec<String> {
    let listing = scratch.run(&format!("query {source} --format csv --fields host,content")).exits(0).text();
    listing.lines().skip(1).map(str::to_owned).collect()
}

#[test]
fn a_store_comes_with_all_that_it_knows() {
    let scratch = Scratch::new();
    let records = pages(8);
    let with_request = records[0].clone().asked_by("GET", "\r\n");
    scratch.write("in/a.warc.gz", gzip_warc(&[&with_request[..], &records[1..3]].concat()));
    scratch.write("in/whole.warc.gz", gzip(plain_warc(&records[3..5])));
    scratch.write("in/crawl.log", line(200, "http://example.org/0", "-", "-", 1));
    scratch.write("shelf/left.warc", records[5].plain());
    scratch.write("vault/listed.warc", plain_warc(&records[6..]));
    for command in [
        "ingest other in --logs --label by=library",
        "ingest other shelf --in-place",
        "index vault -o vault.cdxj",
        "ingest other vault.cdxj --archives vault",
        "subset other save all",
        "remove other example.org/1 --reason order --yes",
        "remove other example.org/7 --yes",
        "rules other add block example.org/2",
        "pack other",
    ] {
        scratch.run(command).exits(0);
    }
    scratch.run("ingest store other").quietly();
    scratch.run("verify store").quietly();
    assert_eq!(scratch.run("ingest store other --json").quietly().json()[0]["files"], 0);
    for command in [
        "query STORE --as public --subset all --fields id,filename,offset,label(by),method,body_sha1",
        "files STORE --fields filename,bytes,captures,other_records,state,ingests,checksums,labels,location",
        "files STORE --removals --fields id,url,reason,captures",
        "rules STORE history",
        "subset STORE list",
        "crawl-log STORE",
    ] {
        let [merged, source] =
            ["store", "other"].map(|store| scratch.run(&command.replace("STORE", store)).exits(0).text());
        assert_eq!(merged, source, "{command}");
    }
    scratch.run("restore store --file whole.warc.gz --file left.warc -o out").quietly();
    assert_eq!(scratch.read("out/whole.warc.gz"), scratch.read("in/whole.warc.gz"));
    scratch.run("ingest store in vault").exits(0);
    assert_eq!(scratch.rows("", "name"), ["0", "2", "3", "4", "5", "6"]);

    scratch.run("ingest part other --file whole.warc.gz").quietly();
    scratch.run("ingest part in/a.warc.gz").exits(0);
    assert_eq!(scratch.run("query part --as public --filter body_length>0 --count").text(), "3\n");
}

#[test]
fn a_takedown_of_either_store_binds_the_merged_one() {
    for taken_from in ["one", "other"] {
        let scratch = two_stores();
        scratch.run(&format!("remove {taken_from} both.org/a --yes")).exits(0);
        if taken_from == "other" {
            scratch.run("ingest one other").exits(1).says("http://both.org/a").says("Nothing was merged");
            assert_eq!(seen(&scratch, "one").len(), 2);
        }
        scratch.run("ingest one other --yes").exits(0);
        assert_eq!(
            seen(&scratch, "one"),
            ["one.org,one.org/a", "other.org,other.org/a", "other.org,other.org/b"]
        );
        scratch.run("verify one").quietly();
    }
}

#[test]
fn a_merge_changes_no_verdict_but_that_of_what_both_hold() {
    let scratch = two_stores();
    for rule in [
        "one add allow other.org/a",
        "other add block *.other.org",
        "other add allow other.org/b",
        "other add block both.org/a",
    ] {
        scratch.run(&format!("rules {rule}")).exits(0);
    }
    scratch.run("rules other add exclude one.org/a --user ada").exits(0);
    scratch.run("ingest one other").exits(2).says("would change what ada gets of http://one.org/a");
    scratch.run("rules other delete one.org/a").exits(0);
    scratch.run("ingest one other").quietly();
    assert_eq!(
        seen(&scratch, "one --as public"),
        ["both.org,", "one.org,one.org/a", "other.org,", "other.org,other.org/b"]
    );
    scratch.run("rules one delete *.other.org").exits(0);
    assert_eq!(seen(&scratch, "one --as public")[2], "other.org,other.org/a");
}

#[test]
fn subsets_of_one_name_stop_a_merge() {
    let scratch = two_stores();
    for store in ["one", "other"] {
        scratch.run(&format!("subset {store} save study")).quietly();
    }
    scratch.run("ingest one other").exits(2).says("different subsets named study");
    scratch.run("ingest one other south").exits(2).says("merged by itself");
    assert_eq!(seen(&scratch, "one").len(), 2);
}

#[test]
fn to_merge_twice_changes_nothing_even_for_empty_files_and_equal_removals() {
    let scratch = Scratch::new();
    scratch.write("empty.warc", "");
    scratch.write("a.warc", Record::page("http://a.org/", "2020", "page").plain());
    for _ in 0..3 {
        scratch.run("ingest other a.warc empty.warc").exits(0);
        scratch.run("remove other --file a.warc --yes").exits(0);
    }
    for _ in 0..2 {
        scratch.run("ingest store other").exits(0);
        assert_eq!(scratch.run("files store --format jsonl").json().len(), 1);
        assert_eq!(scratch.run("files store --removals --format jsonl").json().len(), 3);
    }
}
