//! Random queries on random collections, against a plain list that is filtered and sorted in memory.

use fastrand::Rng;
use warcstore::{Field, Match, Query, Timestamp, surt};

use crate::archives::{Record, gzip, sha1};
use crate::columns::{GROUPINGS, assert_counts_agree};
use crate::harness::Scratch;

const HOSTS: [&str; 7] = [
    "example.com",
    "www.example.com",
    "example.com:8080",
    "a.example.com",
    "example-shop.com",
    "example2.com",
    "example.org",
];
const PATHS: [&str; 7] = ["/", "/a", "/a/b", "/a/c?x=1", "/about", "/a?y", "/b"];
const MIMES: [&str; 4] = ["text/html", "text/css", "image/png", "image/gif"];
const WORDS: [&str; 4] = ["apple", "pear", "plum", "quince"];

#[derive(Clone, Debug)]
struct Known {
    key: String,
    url: String,
    host: &'static str,
    time: Timestamp,
    file: String,
    offset: u64,
    status: Option<u16>,
    mime: &'static str,
    is_revisit: bool,
    body: String,
}

/// Times cluster, so that seconds collide, and spread over decades on both sides of 1970.
fn random_time(rng: &mut Rng) -> Timestamp {
    let base = [-86_400 * 400, 0, 1_209_588_500, 1_600_000_000][rng.usize(..4)];
    let spread = [2, 200, 86_400 * 3, 86_400 * 900][rng.usize(..4)];
    Timestamp::from_unix(base + rng.i64(-spread..spread), [0, 0, 250_000_000, 500_000_000][rng.usize(..4)])
        .unwrap()
}

fn random_words(rng: &mut Rng, most: usize) -> Vec<&'static str> {
    (0..rng.usize(1..=most)).map(|_| rng.choice(WORDS).unwrap()).collect()
}

/// Whether a text with these words matches.
type WordTest = Box<dyn Fn(&[&str]) -> bool>;

fn random_search(rng: &mut Rng, depth: u8) -> (String, WordTest) {
    let kind = rng.u8(..if depth == 0 { 4 } else { 7 });
    if kind >= 4 {
        let [(one, has_one), (other, has_other)] = [(); 2].map(|()| random_search(rng, depth - 1));
        return match kind {
            4 => (format!("({one} {other})"), Box::new(move |text| has_one(text) && has_other(text))),
            5 => (format!("({one} OR {other})"), Box::new(move |text| has_one(text) || has_other(text))),
            _ => (format!("(-{one})"), Box::new(move |text| !has_one(text))),
        };
    }
    let (phrase, number, slack) = (random_words(rng, 3), rng.usize(..40).to_string(), rng.usize(..3));
    match kind {
        0 => (phrase[0].to_uppercase(), Box::new(move |text| text.contains(&phrase[0]))),
        1 => (format!("{number}*"), Box::new(move |text| text.iter().any(|word| word.starts_with(&number)))),
        2 => (
            format!("\"{}\"", phrase.join(" ")),
            Box::new(move |text| text.windows(phrase.len()).any(|window| window == phrase)),
        ),
        _ => {
            let has_both = |window: &[&str]| window.contains(&"plum") && window.contains(&"apple");
            let near = move |text: &[&str]| text.windows(text.len().min(2 + slack)).any(has_both);
            (format!("\"plum apple\"~{slack}"), Box::new(near))
        }
    }
}

fn random_collection(rng: &mut Rng, is_addressable: bool) -> (Vec<(String, Vec<u8>)>, Vec<Known>) {
    let (mut files, mut known) = (Vec::new(), Vec::<Known>::new());
    // One URL gets enough captures to be sought instead of read.
    let busy_share = rng.u8(..2) * 50;
    for name in ["m.warc.gz", "z.warc", "a.warc.gz"] {
        let is_gzipped_whole = !is_addressable && name == "a.warc.gz";
        let mut bytes = Vec::new();
        for _ in 0..rng.usize(..250) {
            let is_busy = rng.u8(..100) < busy_share;
            let (host, path) = if is_busy {
                (HOSTS[0], PATHS[1])
            } else {
                (rng.choice(HOSTS).unwrap(), rng.choice(PATHS).unwrap())
            };
            let (url, time) = (format!("http://{host}{path}"), random_time(rng));
            let date = time.to_iso().replace('Z', &format!(".{:09}Z", time.subsec_nanos()));
            let mut capture = Known {
                key: surt(url.as_bytes()),
                url: url.clone(),
                host,
                time,
                file: name.to_owned(),
                offset: bytes.len() as u64,
                status: rng.choice([200, 200, 200, 301, 404]),
                mime: rng.choice(MIMES).unwrap(),
                is_revisit: false,
                body: format!(
                    "{} {}{}",
                    random_words(rng, 6).join(" "),
                    known.len(),
                    "!".repeat(rng.usize(..40))
                ),
            };
            let head = format!("{} X\r\nContent-Type: {}", capture.status.unwrap(), capture.mime);
            let record = match rng.u8(..8) {
                0 | 1 if !known.is_empty() => {
                    let original = &known[rng.usize(..known.len())];
                    capture = Known {
                        is_revisit: true,
                        status: None,
                        mime: original.mime,
                        body: original.body.clone(),
                        ..capture
                    };
                    Record::revisit(&url, &date).with("WARC-Payload-Digest", sha1(&capture.body))
                }
                2 => {
                    capture.status = None;
                    Record::new("resource", &url, &date, capture.body.clone())
                        .with("Content-Type", capture.mime)
                }
                3 => Record::http(&url, &date, &(head + "\r\nContent-Encoding: gzip"), gzip(&capture.body))
                    .with("WARC-Payload-Digest", sha1(&capture.body)),
                _ => Record::http(&url, &date, &head, &capture.body),
            };
            for record in [Record::request_for(&record), record].iter().rev() {
                bytes.extend(if name.ends_with(".gz") && !is_gzipped_whole {
                    record.gzip()
                } else {
                    record.plain()
                });
            }
            known.push(capture);
        }
        files.push((name.to_owned(), if is_gzipped_whole { gzip(bytes) } else { bytes }));
    }
    known.sort_by_key(|capture| (capture.key.clone(), capture.time, capture.file.clone(), capture.offset));
    (files, known)
}

/// Adds a random URL condition to a new query, and applies it to the list. If that names one URL, it gives that too.
fn random_scope(rng: &mut Rng, rows: &mut Vec<Known>) -> (Query, Option<String>) {
    let (host, path) = (HOSTS[rng.usize(..HOSTS.len()) * rng.usize(..2)], rng.choice(PATHS).unwrap());
    let url = format!("http://{host}{path}");
    let bare = |host: &'static str| host.trim_start_matches("www.");
    let name = |host: &'static str| bare(host).split(':').next().unwrap();
    let query = match rng.u8(..6) {
        0 | 1 => {
            rows.retain(|row| row.key == surt(url.as_bytes()));
            return (Query::url(&url), Some(url));
        }
        2 => {
            rows.retain(|row| row.key.starts_with(&surt(url.as_bytes())));
            Query::url(url + "*")
        }
        3 => {
            rows.retain(|row| bare(row.host) == bare(host));
            Query::url(url).matching(Match::Host)
        }
        4 => {
            rows.retain(|row| {
                name(row.host) == name(host) || name(row.host).ends_with(&format!(".{}", name(host)))
            });
            Query::url(format!("*.{host}"))
        }
        _ => Query::all(),
    };
    (query, None)
}

/// The newest of one key's captures, unless one from within a day of it has the URL that was asked for.
fn latest_of(captures: &[Known], asked: Option<&str>) -> Known {
    let newest = captures.last().unwrap();
    let is_recent = |row: &&Known| newest.time.unix_seconds() - row.time.unix_seconds() <= 86_400;
    let mut recent = captures.iter().rev().take_while(is_recent);
    recent.find(|row| asked == Some(&row.url)).unwrap_or(newest).clone()
}

fn random_query(rng: &mut Rng, all: &[Known]) -> (Query, Vec<Known>) {
    let mut rows = all.to_vec();
    let (mut query, asked) = random_scope(rng, &mut rows);
    let mut times = [random_time(rng).to_string(), random_time(rng).to_string()];
    times.sort();
    let [from, to] = times.map(|time| time[..[4, 6, 8, 12, 14][rng.usize(..5)]].to_owned());
    let (mime, word, length) = (rng.choice(MIMES).unwrap(), rng.choice(WORDS).unwrap(), rng.usize(..50));
    let (search, has_words) = random_search(rng, 2);
    let mut maybe = |one_in: u8, apply: &dyn Fn(Query) -> Query, keep: &dyn Fn(&Known) -> bool| {
        if rng.u8(..one_in) == 0 {
            query = apply(query.clone());
            rows.retain(keep);
        }
    };
    maybe(3, &|query| query.from(&from), &|row| row.time.to_string()[..from.len()] >= *from);
    maybe(3, &|query| query.to(&to), &|row| row.time.to_string()[..to.len()] <= *to);
    maybe(5, &|query| query.mime(mime).mime("image/*"), &|row| {
        row.mime == mime || row.mime.starts_with("image/")
    });
    maybe(5, &|query| query.status("2xx,404"), &|row| matches!(row.status, Some(200 | 404)));
    maybe(3, &|query| query.text(&search), &|row| {
        row.mime == "text/html" && has_words(&row.body.trim_end_matches('!').split(' ').collect::<Vec<_>>())
    });
    maybe(6, &Query::no_revisits, &|row| !row.is_revisit);
    maybe(6, &|query| query.contains(word), &|row| row.body.contains(word));
    maybe(6, &|query| query.filter(&format!("body_length>{length}")), &|row| row.body.len() > length);
    maybe(6, &|query| query.filter("status!=301"), &|row| row.status != Some(301));
    maybe(6, &|query| query.filter("mime!~css$"), &|row| !row.mime.ends_with("css"));
    if rng.u8(..4) == 0 {
        query = query.latest();
        let of_keys = rows.chunk_by(|one, other| one.key == other.key);
        rows = of_keys.map(|captures| latest_of(captures, asked.as_deref())).collect();
    }
    if rng.u8(..4) == 0 {
        let target = random_time(rng);
        query = query.closest(target.to_string());
        rows.sort_by_key(|row| {
            (row.time.unix_seconds().abs_diff(target.unix_seconds()), row.time.unix_seconds())
        });
    }
    if rng.u8(..4) == 0 {
        query = query.reverse();
        rows.reverse();
    }
    if rng.u8(..6) == 0 {
        query = query.collapse("timestamp:6");
        rows.dedup_by_key(|row| row.time.to_string()[..6].to_owned());
    }
    if rng.u8(..4) == 0 {
        let limit = rng.usize(..40);
        query = query.limit(limit as u64);
        rows.truncate(limit);
    }
    (if rng.bool() { query.prefetch([Field::BodyLength]) } else { query }, rows)
}

#[test]
fn random_queries_agree_with_the_model() {
    let mut compared = 0;
    for seed in 0..8 {
        let rng = &mut Rng::with_seed(seed);
        let (files, known) = random_collection(rng, seed % 4 != 0);
        let scratch = Scratch::with_store(
            &files.iter().map(|(name, bytes)| (name.as_str(), bytes.clone())).collect::<Vec<_>>(),
        );
        let sources = scratch.sources_with_text_indexes();
        for number in 0..150 {
            let (query, expected) = random_query(rng, &known);
            // Words give a count other groups and another order of steps.
            if query.searched_captures().is_none() {
                assert_counts_agree(&sources[0], &query, GROUPINGS[number % GROUPINGS.len()]);
            }
            let expected: Vec<_> = expected
                .into_iter()
                .map(|row| (row.file, row.offset, row.status, row.mime.to_owned(), row.body.len(), row.body))
                .collect();
            // A scan reads all the archives for each query, so it takes only every fourth.
            for (index, source) in
                sources.iter().enumerate().filter(|(index, _)| *index != 1 || number % 4 == 0)
            {
                let found = source.query(&query).unwrap().map(Result::unwrap).map(|capture| {
                    let length = capture.field(&Field::BodyLength).unwrap().as_u64().unwrap() as usize;
                    let body = String::from_utf8(capture.body().unwrap().unwrap().to_vec()).unwrap();
                    (
                        capture.filename().to_owned(),
                        capture.offset(),
                        capture.status(),
                        capture.mime().unwrap().to_owned(),
                        length,
                        body,
                    )
                });
                assert_eq!(
                    found.collect::<Vec<_>>(),
                    expected,
                    "seed {seed}, query {number}, source {index}"
                );
                compared += expected.len();
                if index == 0 || number % 8 == 1 {
                    assert_eq!(source.count(&query).unwrap(), expected.len() as u64);
                }
            }
        }
    }
    assert!(compared > 10_000, "the queries selected too little to show anything");
}
