//! The steps of a history that go beyond its archives: subsets, rules, logs, a second shard, merging and mending.

use std::collections::BTreeSet;
use std::fs;

use warcstore::{Query, Source};

use super::History;
use super::checks::urls;
use crate::harness::{copy_folder, files_in, flip_byte, is_blob};

impl History {
    pub(super) fn save_subset(&mut self) {
        if !self.model.urls().is_empty() {
            let name = format!("subset-{}", self.model.subsets.len());
            println!("  subset save {name}");
            self.scratch.run(&format!("subset store save {name} example.org/0*")).exits(0);
            self.model.subsets.insert(name, self.model.urls());
        }
    }

    pub(super) fn exclude_page(&mut self) {
        let url = self.pick(&self.pages.clone()).url;
        println!("  exclude {url}");
        self.scratch.run(&format!("rules store add exclude {url}")).exits(0);
        self.model.excluded.insert(url);
    }

    /// A log of all the pages so far, each of which the one before it led to.
    pub(super) fn deliver_log(&mut self) {
        let mut log = String::new();
        for pair in self.pages.windows(2) {
            let (url, via) = (&pair[1].url, &pair[0].url);
            log += &format!(
                "2020-03-04T05:06:08.000Z 200 9 {url} L {via} text/html #001 20200304050607100+200 - - -\n"
            );
            self.model.logged.insert(url.clone(), via.clone());
        }
        println!("  log of {} pages", self.pages.len());
        let name = format!("logs/log-{}.log", self.pages.len());
        self.scratch.write(&name, log);
        self.scratch.run(&format!("ingest store {name}")).exits(0);
    }

    /// Puts a copy of the store in a folder beside a store of one file, and then merges that folder into a third.
    pub(super) fn add_shard(&mut self) {
        let file = self.some_file();
        let how = self.pick(&["", "--in-place", "--archives in"]);
        println!("  second shard with {} {how}", file.name);
        let mut input = format!("in/{}", file.name);
        if how.starts_with("--archives") {
            if self.scratch.run(&format!("index {input} -o lines.cdxj --force")).status != 0
                || file.pages().count() == 0
            {
                return;
            }
            input = "lines.cdxj".to_owned();
        }
        copy_folder(&self.scratch.path("store"), &self.scratch.path("folder/first"));
        self.scratch.run(&format!("ingest folder/second {input} {how}"));
        let all = &self.model.urls() | &file.pages().map(|page| page.url.clone()).collect::<BTreeSet<_>>();
        let found = |name: &str| urls(&Source::open(self.scratch.path(name)).unwrap(), &Query::all());
        assert_eq!(found("folder"), Vec::from_iter(all.clone()));
        self.scratch.run("ingest merged folder").exits(0);
        assert_eq!(found("merged"), Vec::from_iter(&all - &self.model.removed));
        assert_ne!(self.scratch.run("verify merged").status, 1);
        for name in ["folder", "merged"] {
            fs::remove_dir_all(self.scratch.path(name)).unwrap();
        }
    }

    /// The history goes on in a new store that has taken in the old one.
    pub(super) fn move_by_merging(&mut self) {
        println!("  merge into a new store");
        self.readers.clear();
        if self.rng.bool() {
            self.kill("ingest next store");
        }
        self.scratch.run("ingest next store").exits(0);
        fs::remove_dir_all(self.scratch.path("store")).unwrap();
        fs::rename(self.scratch.path("next"), self.scratch.path("store")).unwrap();
    }

    /// The files that the first release wrote are not at hand, so a store that has those is left alone.
    pub(super) fn mend(&mut self) {
        let blobs: Vec<_> =
            files_in(&self.scratch.path("store")).into_iter().filter(|path| is_blob(path)).collect();
        if blobs.is_empty() || !self.model.inherited.is_empty() || self.model.files.is_empty() {
            return;
        }
        println!("  corrupt and mend");
        self.readers.clear();
        let blob = self.pick(&blobs);
        flip_byte(&blob, blob.metadata().unwrap().len() as usize / 2);
        let mut inputs: Vec<String> =
            self.model.files.iter().map(|file| format!("originals/{}", file.name)).collect();
        for (file, path) in self.model.files.iter().zip(&inputs) {
            self.scratch.write(path, file.bytes());
        }
        if !self.model.logged.is_empty() {
            inputs.push("logs --logs".to_owned());
        }
        let ran = self.scratch.run(&format!("ingest store {} --mend", inputs.join(" ")));
        assert!([0, 3].contains(&ran.status), "{}", ran.stderr);
    }
}
