//! Comparing a store with its model.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use warcstore::{FetchQuery, Finding, Query, Source, Store};
use warcstore_text::TextIndex;

use super::crawls::{Page, word_of};
use super::model::{File, Model, Row};
use crate::columns::{assert_counts_agree, assert_fetch_counts_agree};
use crate::harness::{bodies, files_in, holds};

/// The files of a history have numbers for names. Any others are inherited.
pub fn is_of_history(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_digit())
}

pub fn inherited(source: &Source) -> Vec<(String, Option<Vec<u8>>)> {
    let is_inherited = |url: &str| !is_of_history(url.rsplit('/').next().unwrap());
    bodies(source).into_iter().filter(|(url, _)| is_inherited(url)).collect()
}

pub fn rows(source: &Source) -> Vec<Row> {
    rows_of(source, &Query::all())
}

fn rows_of(source: &Source, query: &Query) -> Vec<Row> {
    let captures = source.query(&query.clone().every_copy()).unwrap().map(Result::unwrap);
    let captures = captures.filter(|capture| is_of_history(capture.filename()));
    let row = |capture: warcstore::Capture| {
        (capture.url().into_owned(), capture.filename().to_owned(), capture.body().unwrap().unwrap().to_vec())
    };
    let mut rows: Vec<Row> = captures.map(row).collect();
    rows.sort();
    rows
}

#[track_caller]
pub fn assert_same_rows(found: &[Row], expected: &[Row]) {
    let names = |rows: &[Row]| rows.iter().map(|(url, file, _)| format!("{url} {file}")).collect::<Vec<_>>();
    assert_eq!(names(found), names(expected));
    assert!(found == expected, "a body differs");
}

pub fn assert_sound(store: &Store) {
    let on_finding = |finding: &Finding| {
        assert!(!matches!(finding, Finding::Corrupt(_) | Finding::Unavailable(_)), "{finding}")
    };
    warcstore::Verify::default().on_finding(on_finding).run(store).unwrap();
}

/// The URLs of the history's captures that a query gives, each as often as it gives it.
pub fn urls(source: &Source, query: &Query) -> Vec<String> {
    let captures = source.query(query).unwrap().map(Result::unwrap);
    let urls = captures.map(|capture| capture.url().into_owned());
    urls.filter(|url| is_of_history(url.rsplit('/').next().unwrap())).collect()
}

/// Checks what counts each capture once: a plain query, the subsets, the rules and the crawl logs.
fn assert_selections_agree(source: &Source, model: &Model) {
    let present = model.urls();
    assert_eq!(urls(source, &Query::all()), Vec::from_iter(present.clone()));
    for (name, members) in &model.subsets {
        assert_eq!(urls(source, &Query::all().subset(name)), Vec::from_iter(members & &present), "{name}");
    }
    let public = source.clone().as_user("public").unwrap();
    assert_eq!(urls(&public, &Query::all()), Vec::from_iter(&present - &model.excluded));
    for reader in [source, &public] {
        assert_counts_agree(reader, &Query::all(), &["host", "year", "filename"]);
        assert_counts_agree(reader, &Query::all().every_copy().status("200"), &["mime"]);
        assert_fetch_counts_agree(reader);
    }

    let fetches = FetchQuery::default().run(source).unwrap().map(Result::unwrap);
    let fetches: Vec<_> = fetches.map(|fetch| (fetch.url, fetch.via)).collect();
    let kept = model.logged.iter().filter(|(url, _)| !model.removed.contains(*url));
    let expected =
        kept.map(|(url, via)| (url.clone(), Some(via.clone()).filter(|via| !model.removed.contains(via))));
    assert_eq!(fetches, expected.collect::<Vec<_>>());
}

pub fn assert_agrees(path: &Path, model: &Model) {
    let store = Store::open(path).unwrap();
    assert_same_rows(&rows(&store.source()), &model.rows());
    let pages: Vec<Row> = model.rows().into_iter().filter(|row| row.2.starts_with(b"<p>")).collect();
    let with_words = rows_of(&store.source().on_warning(|_| {}), &Query::all().text("historyword*"));
    assert_same_rows(&with_words, &pages);
    assert!(inherited(&store.source()) == model.inherited);
    assert_sound(&store);
    assert_selections_agree(&store.source(), model);
    assert_eq!(store.removals().unwrap().len(), model.removals);

    let (mut listed, output) = (BTreeSet::new(), tempfile::tempdir().unwrap());
    let input_named =
        |name: &str| model.files.iter().chain(&model.copies).find(|file| file.name == name).expect(name);
    for file in store.files().map(Result::unwrap).filter(|file| is_of_history(&file.name)) {
        let (input, holder) =
            (input_named(&file.name), input_named(file.copy_of.as_ref().unwrap_or(&file.name)));
        assert!(
            model.files.iter().any(|file| file.name == holder.name)
                && holder.bytes().starts_with(input.bytes()),
            "{file:?}; the model has {:?}",
            model.files.iter().map(|file| (&file.name, file.length)).collect::<Vec<_>>()
        );
        assert_eq!(
            (file.size, file.ingested_bytes),
            (input.length as u64, input.length as u64),
            "{}",
            file.name
        );
        assert_eq!(file.captures, if file.copy_of.is_some() { 0 } else { model.kept(input).count() as u64 });
        assert!(file.copies.iter().all(|copy| input_named(copy).bytes() == input.bytes()));
        let has_lost = |file: &File| model.kept(file).count() < file.pages().count();
        assert!(if file.removed > 0 {
            holder.crawl.pages.iter().any(|page| model.removed.contains(&page.url))
        } else {
            !has_lost(input)
        });

        store.restore(output.path(), std::slice::from_ref(&file.name), false, |_| {}).unwrap();
        let restored = output.path().join(&file.name);
        if file.removed == 0 {
            assert!(fs::read(&restored).unwrap() == input.bytes(), "{} differs", file.name);
        } else {
            let urls: Vec<_> = rows(&Source::open(&restored).unwrap().on_warning(|_| {}))
                .into_iter()
                .map(|row| row.0)
                .collect();
            let mut kept: Vec<_> = model.kept(input).map(|page| page.url.clone()).collect();
            kept.sort();
            assert!(
                urls == kept || (file.copy_of.is_some() && urls.iter().all(|url| kept.contains(url))),
                "{}",
                file.name
            );
        }
        listed.extend(file.copies.into_iter().chain([file.name]));
    }
    assert_eq!(listed, model.files.iter().chain(&model.copies).map(|file| file.name.clone()).collect());
}

/// Checks that the store's files hold nothing of the pages that it no longer has. Gives how many of the
/// others were found, which shows that the search works.
pub fn assert_erased(path: &Path, model: &Model, pages: &[Page]) -> usize {
    let disk: Vec<u8> = files_in(path).into_iter().flat_map(|file| fs::read(file).unwrap()).collect();
    let rows = model.rows();
    let words = TextIndex::open(path).unwrap().map(|index| index.words().unwrap()).unwrap_or_default();
    for word in words.iter().filter(|word| word.starts_with("historyword")) {
        assert!(rows.iter().any(|row| word_of(&row.0) == *word), "{word} is still in the text index");
    }
    let found = pages.iter().filter(|page| holds(&disk, page.secret()));
    found
        .inspect(|page| assert!(rows.iter().any(|row| row.0 == page.url), "{} is still on disk", page.url))
        .count()
}
