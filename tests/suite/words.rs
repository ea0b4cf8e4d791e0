//! Selecting by words, ranking, trends and terms.

use warcstore::{Query, Search, Source, Value};

use crate::archives::{DATE, Record, gzip_warc, sha1};
use crate::client::Served;
use crate::harness::Scratch;

fn page(path: &str, title: &str, body: &str) -> Record {
    dated(&format!("example.org/{path}"), DATE, &format!("<title>{title}</title><p>{body}"))
}

fn dated(url: &str, date: &str, html: &str) -> Record {
    Record::typed(&format!("http://{url}"), date, "text/html; charset=utf-8", html)
}

fn store_of(records: &[Record]) -> Scratch {
    let scratch = Scratch::with_store(&[("a.warc.gz", gzip_warc(records))]);
    scratch.run("index-text store").quietly();
    scratch
}

fn paths(source: &Source, words: &str) -> String {
    let captures = source.query(&Query::all().text(words)).unwrap().map(Result::unwrap);
    captures.map(|capture| capture.url().rsplit('/').next().unwrap().to_owned()).collect::<Vec<_>>().join(" ")
}

fn hits(scratch: &Scratch, arguments: &str) -> Vec<Value> {
    scratch.run(&format!("search {arguments} --format jsonl")).exits(0).json()
}

fn urls(hits: &[Value]) -> Vec<&str> {
    hits.iter().map(|hit| &hit["url"].as_str().unwrap()["http://".len()..]).collect()
}

#[test]
fn every_operator_selects_the_same_on_every_source() {
    let original = page("a", "Apple harvest", "The red apple fell far from the old tree.");
    let scratch = store_of(&[
        original.clone(),
        page("b", "Pears", "A pear and an <b>app</b>le. Un CAFÉ à Łódź.<script>hidden</script>"),
        page("c", "Trees", "The tree is old.</p><p>Red applesauce, e-mail"),
        page("j", "東京の天気", "明日は晴れです。서울은 맑습니다. 北京大学"),
        Record::typed("http://example.org/t", DATE, "text/plain", "a plain plum"),
        Record::typed("http://example.org/s", DATE, "text/css", "apple { }"),
        Record::revisit("http://example.org/r", "2021")
            .with("WARC-Payload-Digest", original.get("WARC-Payload-Digest")),
    ]);
    let cases = [
        ("apple", "a b r"),
        ("APPLE old", "a r"),
        ("apple AND pear", "b"),
        ("cafe lodz", "b"),
        ("\"old tree\"", "a r"),
        ("“tree is old”", "c"),
        ("\"harvest the\"", ""),
        ("plum OR pear", "b t"),
        ("tree -apple", "c"),
        ("-apple", "c j t"),
        ("(pear OR tree) -(red fell)", "b c"),
        ("appl*", "a b c r"),
        ("\"tree old\"~0", "a r"),
        ("\"tree old\"~1", "a c r"),
        ("title:apple", "a r"),
        ("title:(pears OR trees)", "b c"),
        ("text:harvest", ""),
        ("e-mail", "c"),
        ("hidden", ""),
        ("天気", "j"),
        ("晴れ 서울 京大", "j"),
        ("京北", ""),
    ];
    for (index, source) in scratch.sources_with_text_indexes().iter().enumerate() {
        for (words, expected) in cases {
            assert_eq!(paths(source, words), expected, "{words} on source {index}");
        }
    }
    scratch.run("query store --text apple --explain").says("words by the text index");
    assert_eq!(scratch.run("query store --text apple --text -pear --count").quietly().text(), "2\n");
    assert_eq!(scratch.run("query in --text apple --count").says("index-text").exits(0).text(), "3\n");
}

#[test]
fn a_mistake_is_pointed_at() {
    let scratch = store_of(&[page("a", "", "apple")]);
    let cases = [
        ("apple␣\"pie", "`apple ▶\"pie`: this quote is never closed"),
        ("(apple␣pie", "`▶(apple pie`: this ( is never closed"),
        ("apple)", "`apple▶)`"),
        ("apple␣OR", "`apple OR▶`: a word is needed"),
        ("ap*le", "`ap▶*le`"),
        ("apple~2", "`apple▶~2`"),
        ("\"a␣b\"~x", "needs a number"),
        ("site:example.org", "the fields are title: and text:"),
        ("!!!", "a word is needed"),
        (&"(".repeat(5000), "nested too deeply"),
        (&"a".repeat(9000), "at most 8192 bytes"),
    ];
    for (words, message) in cases {
        scratch.run(&format!("query store --text {words}")).says(message).exits(2);
        scratch.run(&format!("search store {words}")).says(message).exits(2);
    }
}

#[test]
fn hits_come_best_first_with_one_for_each_url() {
    let filler = "and so on ".repeat(40);
    let mut records = vec![
        page("long", "Notes", &format!("{filler} one quince here {filler}")),
        page("often", "Notes", "quince and quince"),
        page("plain", "Notes", "quince and pear"),
        page("quince", "Notes", "quince and plum"),
        page("titled", "Quince", "quince and quince"),
        dated("example.org/titled", "2001", &format!("quince {filler}")),
        dated("example.org/titled", "2002", "nothing"),
    ];
    records
        .extend((0..30).map(|number| page(&format!("other/{number}"), "Notes", &format!("pear {number}"))));
    let scratch = store_of(&records);
    for source in ["store", "in"] {
        let found = hits(&scratch, &format!("{source} quince"));
        let order = ["titled", "quince", "often", "plain", "long"].map(|path| format!("example.org/{path}"));
        assert_eq!(urls(&found), order, "{source}");
        assert_eq!((&found[0]["captures"], &found[0]["timestamp"]), (&2.into(), &"20200304050607".into()));
        let snippet = found[4]["snippet"].as_str().unwrap();
        assert!(snippet.starts_with('…') && snippet.contains("one quince here") && snippet.len() < 260);
        assert_eq!(hits(&scratch, &format!("{source} quince --every-capture")).len(), 6);
        assert_eq!(urls(&hits(&scratch, &format!("{source} quince --to 2001"))), ["example.org/titled"]);
        assert_eq!(hits(&scratch, &format!("{source} pear")).len(), 20);
        assert_eq!(hits(&scratch, &format!("{source} pear example.org/other/* --limit 99")).len(), 30);
    }
    assert!(
        scratch
            .run("search store quince")
            .quietly()
            .text()
            .starts_with("Quince\n  http://example.org/titled")
    );
    assert!(scratch.run("search store -quince --limit 1").quietly().text().starts_with("Notes\n"));
    scratch.run("search store mango").says("No captures match").exits(0);
    scratch.run("search store quince --fields rank").says("score, captures, snippet").exits(2);
}

/// There are more matches than a search looks at first, so later pages and narrow selections make it look further.
#[test]
fn pages_of_hits_and_a_folder_of_stores_rank_as_one_list() {
    let body =
        |number: usize| format!("{} {} {number}", "plum ".repeat(1 + number % 7), "x ".repeat(number % 23));
    let records: Vec<_> = (0..1200).map(|number| page(&format!("{number}"), "", &body(number))).collect();
    let scratch = store_of(&records);
    for (name, part) in ["one", "two"].into_iter().zip([&records[..100], &records[100..]]) {
        scratch.write(&format!("{name}.warc.gz"), gzip_warc(part));
        scratch.run(&format!("ingest shards/{name} {name}.warc.gz")).quietly();
    }
    scratch.run("index-text shards").quietly();
    let ranked = |source: &str, skipped, query: Query| -> Vec<(String, f32)> {
        let hits =
            Search::new("plum").skip(skipped).run(&Source::open(scratch.path(source)).unwrap(), &query);
        hits.unwrap().map(Result::unwrap).map(|hit| (hit.capture.url().into_owned(), hit.score)).collect()
    };
    let all = ranked("store", 0, Query::all().limit(5000));
    assert!(all.len() == 1200 && all.is_sorted_by(|one, other| one.1 >= other.1));
    for source in ["store", "shards"] {
        for skipped in [0, 290, 1180] {
            assert_eq!(ranked(source, skipped, Query::all()), all[skipped as usize..][..20]);
        }
        let expected: Vec<_> = all.iter().filter(|(url, _)| url.ends_with("77")).cloned().collect();
        assert_eq!(ranked(source, 0, Query::all().filter("url~77$")), expected);
    }
}

fn orchard() -> Scratch {
    let english = "The growers were picking apples in the orchard, and they picked until the evening came.";
    store_of(&[
        dated("a.org/1", "2010", &format!("<title>One &lt;b&gt;</title>{english} Cider &lt;script&gt;")),
        dated("a.org/2", "2010", english),
        Record::typed("http://a.org/3", "2010", "image/png", "cider"),
        dated("a.org/2", "2012", english),
        dated(
            "b.org/",
            "2013",
            "Les pêcheurs sont dans le port avec leurs bateaux, et le bateau est très beau. Cider",
        ),
    ])
}

#[test]
fn a_trend_gives_shares_and_the_years_with_none() {
    let scratch = orchard();
    for source in ["store", "in"] {
        let rows =
            scratch.run(&format!("stats {source} --text cider --by year --format jsonl")).exits(0).json();
        let trend: Vec<_> = rows
            .iter()
            .map(|row| format!("{} {} {} {}", row["year"], row["captures"], row["with_text"], row["share"]))
            .collect();
        assert_eq!(trend, ["\"2010\" 1 2 0.5", "\"2011\" 0 0 null", "\"2012\" 0 1 0.0", "\"2013\" 1 1 1.0"]);
    }
    assert!(scratch.run("stats store --text cider --by year").quietly().text().contains("50.000%"));
    assert!(!scratch.run("stats store --by year --format csv").quietly().text().contains("share"));
}

#[test]
fn terms_mark_each_group_without_its_stop_words() {
    let scratch = orchard();
    let terms = |options: &str| -> Vec<String> {
        let rows = scratch.run(&format!("terms store --by host --format jsonl {options}")).quietly().json();
        rows.iter()
            .map(|row| format!("{} {} {}", row["host"], row["term"], row["count"]).replace('"', ""))
            .collect()
    };
    let all = terms("--top 99");
    assert!(
        ["a.org orchard 3", "b.org pêcheurs 1"].iter().all(|term| all.contains(&term.to_string())),
        "{all:?}"
    );
    assert!(!all.iter().any(|term| [" the ", " les ", " dans "].iter().any(|word| term.contains(word))));
    assert_eq!(all.last().unwrap(), "b.org cider 1", "a word that every group has marks none");
    assert_eq!(terms("--top 1 --stem"), ["a.org pick 6", "b.org bateau 2"]);
}

#[test]
fn words_select_what_is_exported_and_removed() {
    let scratch = orchard();
    scratch.run("export store --text cider --format warc -o cider.warc.gz").exits(0);
    assert_eq!(scratch.run("query cider.warc.gz --count").quietly().text(), "2\n");
    assert!(scratch.run("graph store --text cider -o graph").exits(0).text().contains("from 2 pages"));
    scratch.run("remove store --text cider --yes").exits(0);
    assert_eq!(scratch.rows("", "url"), ["http://a.org/2", "http://a.org/2", "http://a.org/3"]);
}

#[test]
fn a_revisit_matches_once_its_original_arrives_and_until_it_goes() {
    let html = "<p>a medlar";
    let revisit = Record::revisit("http://example.org/r", "2021").with("WARC-Payload-Digest", sha1(html));
    let scratch = store_of(&[revisit]);
    assert_eq!(scratch.rows("--text medlar", "url"), [""; 0]);
    scratch.write("b.warc.gz", gzip_warc(&[dated("example.com/o", DATE, html)]));
    scratch.run("ingest store b.warc.gz").quietly();
    assert_eq!(urls(&hits(&scratch, "store medlar")), ["example.com/o", "example.org/r"]);
    scratch.run("remove store --file b.warc.gz --yes").exits(0);
    assert_eq!(scratch.rows("--text medlar", "url"), [""; 0]);
}

#[test]
fn the_search_page_marks_narrows_and_downloads() {
    let scratch = orchard();
    let served = Served::start(&scratch, "store");
    let facets = ["text=cider&amp;domain=b.org", "text=cider&amp;language=fra", "from=2013&amp;to=2013"];
    let page = served.get("/store/search?text=cider").has_status(200).shows(&facets);
    page.shows(&[
        "<mark>Cider</mark> &lt;script&gt;",
        "One &lt;b&gt;",
        "2 captures",
        "/store/*/http://b.org/",
    ]);
    for narrowed in ["domain=b.org", "language=fra", "from=2013&to=2013"] {
        assert!(!served.text(&format!("/store/search?text=cider&{narrowed}")).contains("a.org/1"));
        let csv = served.text(&format!("/store/download?text=cider&{narrowed}&format=csv"));
        assert!(csv.lines().count() == 2 && csv.contains("http://b.org/"), "{csv}");
    }
    served.get("/store/search?text=%22%3Cb%3E").has_status(400).shows(&["&lt;b&gt;", "never closed"]);
    served.get("/store/search?text=mango").has_status(200).shows(&["No captures match"]);
}
