//! What must hold for any bytes in a file that a user gives us. The seeded tests and the fuzz targets share these.
//! Each may refuse its input, but must not panic, and must agree with itself.

use std::path::PathBuf;

use warcstore::{FetchField, FetchQuery, Field, Query, Source, UrlList};
use warcstore_text::{Question, Stemming, Typed};

struct Saved {
    path: PathBuf,
    _folder: tempfile::TempDir,
}

fn saved(name: &str, bytes: &[u8]) -> Saved {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    Saved { path, _folder: folder }
}

/// The fetches that are listed are those that are counted.
pub fn crawl_log(bytes: &[u8]) {
    let file = saved("crawl.log", bytes);
    let Ok(source) = Source::open_logs(&file.path) else { return };
    let source = source.on_warning(|_| {});
    let query = FetchQuery::default();
    let Ok(fetches) = query.run(&source).and_then(Iterator::collect::<Result<Vec<_>, _>>) else { return };
    assert!(fetches.is_sorted_by_key(|fetch| (&fetch.urlkey, fetch.time)));
    let by = ["host", "hour", "depth", "meaning"].map(|name| name.parse::<FetchField>().unwrap());
    let groups = query.groups(&source, &by, None).unwrap().map(|group| group.unwrap().fetches);
    assert_eq!(groups.sum::<u64>(), fetches.len() as u64);
    query.traps(&source).unwrap();
}

/// A list's entries are in the order of their lines, and none is blank.
pub fn list(bytes: &[u8]) {
    let Ok(list) = UrlList::read(&saved("list.csv", bytes).path, None) else { return };
    assert!(list.entries().is_sorted_by_key(|(line, _)| *line));
    assert!(list.entries().iter().all(|(_, address)| !address.trim().is_empty()));
    let _ = Query::all().urls(list).check();
}

/// Each rule that is read covers some keys.
pub fn rules(bytes: &[u8]) {
    for rule in warcstore_rules::aclj::read(&saved("rules.aclj", bytes).path).unwrap_or_default() {
        assert!(!rule.keys.is_empty());
    }
}

/// No subset selects anything from a source that has nothing.
pub fn subset(bytes: &[u8]) {
    let file = saved("subset.jsonl", bytes);
    let empty = tempfile::tempdir().unwrap();
    let source = Source::open_stores(empty.path()).unwrap().on_warning(|_| {});
    assert_eq!(source.count(&Query::all().subset(file.path.to_str().unwrap())).unwrap_or(0), 0);
}

/// No text matches both a search and its negation, and each matches one of them.
pub fn search(bytes: &[u8]) {
    let words = String::from_utf8_lossy(bytes);
    let parse = |words: &str, takes_any| Question::parse(&[Typed { words: words.to_owned(), takes_any }]);
    let stemming = Stemming::of(None);
    if let Ok(loose) = parse(&words, true) {
        loose.is_matched_by(&loose.evidence_in("apple", &words, &stemming));
        loose.snippet_of(&words, &stemming);
    }
    let Ok(question) = parse(&words, false) else { return };
    let matches =
        |question: &Question| question.is_matched_by(&question.evidence_in("apple", &words, &stemming));
    question.snippet_of(&words, &stemming);
    if let Ok(negation) = parse(&format!("-({words} )"), false) {
        assert!(words.contains(['"', '(', ')']) || matches(&question) != matches(&negation));
    }
}

/// Every field of a derivative's captures can be asked for.
pub fn derivative(bytes: &[u8]) {
    for name in ["a.wat", "a.dat"] {
        let file = saved(name, bytes);
        let Ok(source) = Source::open_derivatives([&file.path]) else { continue };
        for capture in source.on_warning(|_| {}).query(&Query::all()).unwrap() {
            let capture = capture.unwrap();
            for field in [Field::Links, Field::Title, Field::Text, Field::Status, Field::Domain, Field::Day] {
                capture.field(&field).unwrap();
            }
        }
    }
}
