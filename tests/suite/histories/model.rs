//! What a store should hold after a history, worked out in memory from the rules in docs/guarantees.md.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::crawls::{Crawl, Page};

/// A file on disk or in the store: the first `length` bytes of a crawl.
#[derive(Clone)]
pub struct File {
    pub name: String,
    pub crawl: Rc<Crawl>,
    pub length: usize,
}

impl File {
    pub fn bytes(&self) -> &[u8] {
        &self.crawl.bytes[..self.length]
    }

    /// The pages that it holds whole.
    pub fn pages(&self) -> impl Iterator<Item = &Page> {
        self.crawl
            .pages
            .iter()
            .zip(&self.crawl.ends)
            .filter(|(_, end)| **end <= self.length)
            .map(|(page, _)| page)
    }

    fn is_namesake_of(&self, other: &File) -> bool {
        self.name.trim_end_matches(".open") == other.name.trim_end_matches(".open")
    }
}

/// A capture's URL, the name of its file, and its body.
pub type Row = (String, String, Vec<u8>);

#[derive(Clone, Default)]
pub struct Model {
    /// No one of these is the start of another.
    pub files: Vec<File>,
    /// The inputs that are the start of one of the files, or all of it.
    pub copies: Vec<File>,
    /// The URLs that were taken down. Each page has its own.
    pub removed: BTreeSet<String>,
    pub removals: usize,
    /// The URLs that each subset was saved with.
    pub subsets: BTreeMap<String, BTreeSet<String>>,
    /// The URLs that a rule excludes.
    pub excluded: BTreeSet<String>,
    /// The URLs in crawl logs, each with the one that led to it.
    pub logged: BTreeMap<String, String>,
    /// The URLs and bodies that the store had from the first release, before the history began.
    pub inherited: Vec<(String, Option<Vec<u8>>)>,
}

impl Model {
    /// Files on disk only ever grow, so a namesake in the store is an earlier state of the input.
    pub fn ingest(&mut self, input: &File) {
        self.copies.retain(|copy| !copy.is_namesake_of(input));
        self.files.retain(|file| !file.is_namesake_of(input));
        let is_start_of =
            |start: &File, whole: &File| start.length > 0 && whole.bytes().starts_with(start.bytes());
        if self.files.iter().any(|file| is_start_of(input, file)) {
            self.copies.push(input.clone());
        } else {
            self.copies.extend(self.files.extract_if(.., |file| is_start_of(file, input)));
            self.files.push(input.clone());
        }
    }

    pub fn remove_files(&mut self, names: &[String]) {
        self.files.retain(|file| !names.contains(&file.name));
        self.copies.retain(|copy| !names.contains(&copy.name));
        self.removals += 1;
    }

    pub fn kept<'a>(&'a self, file: &'a File) -> impl Iterator<Item = &'a Page> {
        file.pages().filter(|page| !self.removed.contains(&page.url))
    }

    pub fn urls(&self) -> BTreeSet<String> {
        self.rows().into_iter().map(|(url, ..)| url).collect()
    }

    pub fn rows(&self) -> Vec<Row> {
        let rows_of =
            |file| self.kept(file).map(move |page| (page.url.clone(), file.name.clone(), page.body.clone()));
        let mut rows: Vec<Row> = self.files.iter().flat_map(rows_of).collect();
        rows.sort();
        rows
    }
}
