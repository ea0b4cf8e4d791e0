//! Lists of addresses, samples and subsets.

use std::collections::HashMap;

use warcstore::{Query, Source};

use crate::archives::{DATE, Record, gzip_warc, pages};
use crate::client::Served;
use crate::harness::Scratch;

fn sites() -> Scratch {
    let urls = ["a.org/", "a.org/x,1", "a.org/dir/1", "a.org/dir/2", "en.b.org/é", "b.org/", "c.org/"];
    let records = urls.map(|url| Record::page(&format!("http://{url}"), DATE, format!("<p>quince {url}")));
    Scratch::with_store(&[("a.warc.gz", gzip_warc(&records))])
}

#[test]
fn a_list_selects_by_seeking_on_every_source_and_names_what_matched_nothing() {
    let scratch = sites();
    scratch.write("list.txt", "a.org/dir/1\n\nhttps://www.a.org/dir/*\nnone.org/a\n*.b.org\nb.org\n");
    let listing = |more: &str| {
        scratch
            .agreed_listing(&format!("--urls list.txt --format cdx --fields urlkey {more}"))
            .replace(" CDX N\n", "")
    };
    assert_eq!(listing(""), "org,a)/dir/1\norg,a)/dir/2\norg,b)/\norg,b,en)/%c3%a9\n");
    assert_eq!(listing("--reverse --latest --limit 3"), "org,b,en)/%c3%a9\norg,b)/\norg,a)/dir/2\n");
    assert_eq!(listing("*.a.org --from 2020"), "org,a)/dir/1\norg,a)/dir/2\n");
    scratch
        .run("query store --urls list.txt --explain")
        .says("rows examined: 4")
        .says("1 of its 5 entries matched nothing: \"none.org/a\" on line 4");
    scratch.run("search store quince --urls list.txt --filter host=b.org").says("3 of its 5");
    scratch.write("hosts.txt", "a.org\nc.org");
    assert_eq!(scratch.run("query store --urls hosts.txt --count").says("--match domain").text(), "2\n");
    assert_eq!(scratch.run("query store --urls hosts.txt --match domain --count").quietly().text(), "5\n");
}

#[test]
fn a_list_is_read_as_people_save_it() {
    let scratch = sites();
    let in_utf_16 =
        |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for (name, bytes) in [
        ("a.txt", "# Sites\r\n  a.org/x,1 \r\n\r\nEN.b.org/é\r\n".into()),
        ("a.csv", "URL\ra.org/x,1\ren.b.org/é".into()),
        (
            "a.csv",
            "\u{feff}Name,Address,Mail\nA,\"a.org/x,1\",x@a.org\n,,\n\"B, Inc\",http://en.b.org/é,\n".into(),
        ),
        ("a.csv", b"Our sites;\n\nLink;Name\nhttp://a.org/x,1;Caf\xe9\nen.b.org/%C3%A9;B\n".to_vec()),
        ("a.csv", "\"http://a.org/x,1\",A\nhttp://en.b.org/é,B\n".into()),
        ("a.txt", in_utf_16("url\tname\na.org/x,1\tA\nen.b.org/é\tB\n")),
    ] {
        scratch.write(name, &bytes);
        let listing =
            scratch.run(&format!("query store --urls {name} --format csv --fields host")).quietly().text();
        assert_eq!(listing, "host\na.org\nen.b.org\n", "{}", String::from_utf8_lossy(&bytes));
    }
    for (text, note) in [
        ("Site,Old\nb.org,c.org\n", "and \"Site\" was taken"),
        ("Name,Site\nOne,\"a.org, c.org\"\nTwo,b.org\n", "on line 2 is no address"),
        ("a .org\nhttp//a.org\nb.org\n", "on line 1 is no address and was passed over, and so were 1 more"),
        ("mu\u{308}nchen.de\nb.org\n", "1 of its 2 entries"),
    ] {
        scratch.write("odd.csv", text);
        assert_eq!(scratch.run("query store --urls odd.csv --count").says(note).text(), "1\n");
    }
    scratch.write("open.csv", "Name,Site\nOne,b.org\n\"Two,c.org\nThree,a.org\n");
    scratch.run("query store --urls open.csv").exits(2).says("a quote opens on line 3");
    scratch.write("two.csv", "Old,New\na.org/dir/1,c.org/\nn/a,b.org/\n");
    scratch.run("query store --urls two.csv").exits(2).says("\"Old\" and \"New\" hold addresses");
    scratch.run("query store --urls two.csv --urls-column old").says("\"n/a\" on line 3 is no address");
    assert_eq!(scratch.rows("--urls two.csv --urls-column 2", "host"), ["b.org", "c.org"]);
    for (bytes, cause) in [
        (&b"name\nnothing"[..], "no address"),
        (b"a.org/\xe9", "line 1 is not UTF-8"),
        (b"PK\0\0", "save it as CSV"),
    ] {
        scratch.write("bad.csv", bytes);
        scratch.run("query store --urls bad.csv").exits(2).says(cause);
    }
}

#[test]
fn a_sample_is_uniform_and_the_same_on_every_source() {
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(&pages(20)))]);
    let five = scratch.agreed_listing("--sample 5 --seed 7 --format cdx --fields urlkey,body_length");
    assert!(five.lines().count() == 5 && five.lines().is_sorted());
    let mut reversed = scratch.rows("--sample 5 --seed 7 --reverse", "url");
    reversed.reverse();
    assert_eq!(reversed, scratch.rows("--sample 5 --seed 7", "url"));
    assert_eq!([0, 99].map(|count| scratch.rows(&format!("--sample {count}"), "url").len()), [0, 20]);
    assert_eq!(scratch.run("search store line --sample 3 --format jsonl").json().len(), 3);
    scratch.run("query store --seed 1").exits(2).says("needs a sample");

    let (source, mut draws) = (Source::open(scratch.path("store")).unwrap(), HashMap::<String, f64>::new());
    for capture in (0..1000).flat_map(|seed| source.query(&Query::all().sample(5).seed(seed)).unwrap()) {
        *draws.entry(capture.unwrap().url().into_owned()).or_default() += 1.0;
    }
    // With 19 degrees of freedom, a fair draw passes 43.8 once in a thousand times.
    let chi_squared: f64 = draws.values().map(|count| (count - 250.0).powi(2) / 250.0).sum();
    assert!(draws.len() == 20 && chi_squared < 43.8, "{draws:?}");
}

#[test]
fn a_subset_stays_as_it_was_saved_and_says_what_it_has_lost() {
    let scratch = sites();
    scratch.run("subset store save a-1 *.a.org --text quince␣dir").exits(0);
    scratch.run("subset store save a-1").exits(2).says("already");
    scratch.run("subset store save ../b").exits(2).says("cannot name");
    scratch.run("subset store save none none.org").exits(2).says("no captures");
    let saved = scratch.agreed_listing("--subset store/SUBSETS/a-1.jsonl");
    assert_eq!(saved.lines().count(), 3);

    scratch.write("0.warc", Record::page("http://a.org/dir/1", DATE, "quince dir").plain());
    for command in [
        "ingest store 0.warc",
        "pack store",
        "compact store",
        "backup store -o shelf/one",
        "backup shelf -o copy",
        "verify store",
    ] {
        scratch.run(command).exits(0);
    }
    for source in ["store", "shelf/one", "copy/one"] {
        assert_eq!(scratch.run(&format!("query {source} --subset a-1")).quietly().text(), saved);
    }
    scratch.run("subset shelf save all").exits(0);
    scratch.run("backup shelf -o second").exits(0);
    scratch.run("remove second --subset all --yes").exits(0);
    assert_eq!(scratch.run("query second --count").text(), "0\n");
    assert_eq!(
        scratch.run("subset store list --format jsonl").json()[0]["selection"],
        "'*.a.org' --text 'quince dir'"
    );

    let served = Served::start(&scratch, "store");
    served.get("/store/").shows(&["search?subset=a-1", "2 captures"]);
    served.get("/store/search?subset=a-1&text=quince").shows(&["Only the subset a-1", ">2 captures<"]);
    served.get("/store/search?subset=store/SUBSETS/a-1.jsonl").has_status(400);

    scratch.run("remove store a.org/dir/2 --yes").exits(0);
    scratch.run("stats store --subset a-1").says("1 of this subset's 2 captures are not in the source");
    scratch.write(
        "store/SUBSETS/a-1.jsonl",
        String::from_utf8(scratch.read("store/SUBSETS/a-1.jsonl")).unwrap().replace("dir/1", "dir/3"),
    );
    scratch.run("subset store show a-1").exits(1).says("has been edited");
    scratch.run("subset store delete a-1").exits(0);
    scratch.run("query store --subset a-1").exits(2).says("there is no subset a-1");
}

#[test]
fn a_subset_outlasts_the_closing_of_a_file_and_verify_notices_an_edit() {
    let (scratch, bytes) = (Scratch::new(), Record::page("http://a.org/", DATE, "a").plain());
    scratch.write("in/a.warc.open", &bytes);
    scratch.run("ingest store in").exits(0);
    scratch.run("subset store save early").exits(0);
    std::fs::rename(scratch.path("in/a.warc.open"), scratch.path("in/a.warc")).unwrap();
    scratch.run("ingest store in").exits(0);
    assert_eq!(scratch.run("query store --subset early --count").quietly().text(), "1\n");

    let edited =
        String::from_utf8(scratch.read("store/SUBSETS/early.jsonl")).unwrap().replace("org,a", "org,b");
    scratch.write("store/SUBSETS/early.jsonl", edited);
    assert!(scratch.run("verify store").exits(1).text().contains("has been edited"));
    scratch.run("backup store -o copy").says("has been edited");
}
