//! Random histories of one store, compared after each step with a model in memory.
//!
//! `HISTORIES=0..1000 cargo test --release --test suite histories` runs other seeds. A failure prints its steps.

mod checks;
mod crawls;
mod holdings;
mod model;

use std::fs;
use std::ops::ControlFlow;
use std::rc::Rc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use warcstore::{Error, Ingest, Source, Store};

use self::checks::{
    assert_agrees, assert_erased, assert_same_rows, assert_sound, inherited, is_of_history, rows,
};
use self::crawls::{Crawl, Packing, Page};
use self::model::{File, Model, Row};
use crate::harness::{Scratch, copy_folder, test_data};

const STEPS: usize = 24;

/// A source that stays open, with what it must go on showing.
struct Reader {
    source: Source,
    rows: Vec<Row>,
    /// The store has changed since, so a compaction may have to wait for it.
    is_older: bool,
}

struct History {
    scratch: Scratch,
    rng: Rng,
    model: Model,
    pages: Vec<Page>,
    disk: Vec<File>,
    readers: Vec<Reader>,
    backups: Vec<(String, Model)>,
    /// How long a command takes here, so that kills fall within one.
    command_time: Duration,
    /// The folder of the files that are left in place. Each ingest has its own folder in it, which never changes.
    shelf: String,
    ingests_in_place: usize,
    kills: usize,
    secrets_found: usize,
    records_packed: u64,
}

#[test]
fn random_histories_agree_with_a_model() {
    let seeds = std::env::var("HISTORIES").unwrap_or("0..12".to_owned());
    let (first, end) = seeds.split_once("..").unwrap();
    let (mut kills, mut secrets_found, mut records_packed) = (0, 0, 0);
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        println!("history {seed}");
        let mut history = History::new(seed);
        (0..STEPS).for_each(|_| history.step());
        history.compact();
        history.check_backups();
        history.take_all_in();
        (kills, secrets_found) = (kills + history.kills, secrets_found + history.secrets_found);
        records_packed += history.records_packed;
    }
    println!("{kills} commands were killed");
    assert!(kills > 0 && secrets_found > 0 && records_packed > 0);
}

impl History {
    fn new(seed: u64) -> History {
        let scratch = Scratch::new();
        fs::create_dir(scratch.path("in")).unwrap();
        let started = Instant::now();
        scratch.run("ingest store in").quietly();
        let (command_time, mut model, mut readers) = (started.elapsed(), Model::default(), Vec::new());
        // Every third history starts with a store of format 1, which its first ingest migrates beside a reader.
        if seed % 3 == 2 {
            fs::remove_dir_all(scratch.path("store")).unwrap();
            copy_folder(&test_data("format-1/history/store"), &scratch.path("store"));
            let source = Source::open(scratch.path("store")).unwrap();
            model.inherited = inherited(&source);
            readers.push(Reader { source, rows: Vec::new(), is_older: true });
        }
        History {
            command_time,
            shelf: "shelf".to_owned(),
            ingests_in_place: 0,
            scratch,
            rng: Rng::with_seed(seed),
            model,
            pages: Vec::new(),
            disk: Vec::new(),
            readers,
            backups: Vec::new(),
            kills: 0,
            secrets_found: 0,
            records_packed: 0,
        }
    }

    fn step(&mut self) {
        match if self.disk.is_empty() { 0 } else { self.rng.u8(..36) } {
            0..=2 => self.deliver(),
            3..=5 => self.copy(),
            6..=9 => self.grow(),
            10 => self.ingest(self.disk.clone()),
            11..=13 => self.remove_page(),
            14..=15 => self.remove_file(),
            16 => self.compact(),
            17 => self.backup(),
            18 => self.relocate(),
            19..=22 => self.pack(),
            23..=25 => self.index_text(),
            26..=27 => self.save_subset(),
            28 => self.exclude_page(),
            29..=30 => self.deliver_log(),
            31 => self.add_shard(),
            32 => self.move_by_merging(),
            33 => self.mend(),
            _ => {
                let source = Source::open(self.scratch.path("store")).unwrap();
                // A removal that was killed before it had finished counts as later than this reader.
                let is_older = self.scratch.path("store/readers/outdated").exists();
                self.readers.push(Reader { source, rows: self.model.rows(), is_older });
                return;
            }
        }
        assert_agrees(&self.scratch.path("store"), &self.model);
        // Some readers have read bodies before the next change, and some have not.
        for reader in self.readers.iter().filter(|_| self.rng.u8(..3) == 0) {
            assert_same_rows(&rows(&reader.source), &reader.rows);
        }
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn some_file(&mut self) -> File {
        self.pick(&self.disk.clone())
    }

    /// A new crawl. It may begin as an earlier one did, or hold that one's pages in another packing.
    fn deliver(&mut self) {
        let mut packing = self.pick(&[Packing::Plain, Packing::Members, Packing::Whole, Packing::Wacz]);
        let mut pages = Vec::new();
        if !self.disk.is_empty() && self.rng.bool() {
            let earlier = self.some_file().crawl;
            pages = earlier.pages[..self.rng.usize(1..earlier.pages.len())].to_vec();
            packing = self.pick(&[packing, earlier.packing]);
        }
        let shared = pages.len();
        for _ in 0..self.rng.usize(2..5) {
            self.pages.push(Page::new(self.pages.len(), &mut self.rng));
            pages.extend(self.pages.last().cloned());
        }
        self.add_file(Rc::new(Crawl::new(packing, pages, shared)));
    }

    fn copy(&mut self) {
        let crawl = self.some_file().crawl;
        self.add_file(crawl);
    }

    fn add_file(&mut self, crawl: Rc<Crawl>) {
        let name = format!("{:02}.{}{}", self.disk.len(), crawl.extension(), self.pick(&["", ".open"]));
        let file = File { name, length: self.pick(&crawl.cuts), crawl };
        self.scratch.write(&format!("in/{}", file.name), file.bytes());
        self.disk.push(file.clone());
        self.ingest(vec![file]);
    }

    fn grow(&mut self) {
        let index = self.rng.usize(..self.disk.len());
        let mut file = self.disk[index].clone();
        fs::remove_file(self.scratch.path(&format!("in/{}", file.name))).unwrap();
        let longer: Vec<usize> = file.crawl.cuts.iter().copied().filter(|&cut| cut >= file.length).collect();
        file.length = self.pick(&longer);
        if file.length == file.crawl.bytes.len() {
            file.name = file.name.trim_end_matches(".open").to_owned();
        }
        self.scratch.write(&format!("in/{}", file.name), file.bytes());
        self.disk[index] = file.clone();
        self.ingest(vec![file]);
    }

    fn ingest(&mut self, files: Vec<File>) {
        let is_in_place = self.rng.bool();
        self.ingest_as(files, is_in_place);
    }

    fn ingest_as(&mut self, files: Vec<File>, is_in_place: bool) {
        self.ingests_in_place += usize::from(is_in_place);
        let (folder, flag) = match is_in_place {
            true => (format!("{}/{}", self.shelf, self.ingests_in_place), "--in-place"),
            false => ("in".to_owned(), ""),
        };
        let paths: Vec<String> = files.iter().map(|file| format!("{folder}/{}", file.name)).collect();
        for (file, path) in files.iter().zip(&paths).filter(|_| is_in_place) {
            self.scratch.write(path, file.bytes());
        }
        let (command, before) = (format!("ingest store {} {flag}", paths.join(" ")), self.model.rows());
        println!("  {command}: {:?} bytes", files.iter().map(|file| file.length).collect::<Vec<_>>());
        files.iter().for_each(|file| self.model.ingest(file));
        self.readers.iter_mut().for_each(|reader| reader.is_older = true);
        while self.rng.u8(..3) == 0 {
            if self.rng.bool() {
                self.kill(&command);
            } else {
                self.interrupt_ingest(&paths, is_in_place);
            }
            self.meddle_with_unfinished(&before);
        }
        assert!([0, 3].contains(&self.scratch.run(&command).status));
    }

    /// The old shelf stays for the readers and backups that know no other.
    fn relocate(&mut self) {
        let locations = |history: &History| {
            let store = Store::open(history.scratch.path("store")).unwrap();
            store.files().filter_map(|file| file.unwrap().location).collect::<Vec<_>>()
        };
        if locations(self).is_empty() {
            return;
        }
        let new = format!("{}-moved", self.shelf);
        let command = format!("relocate store {} {new}", self.shelf);
        println!("  {command}");
        copy_folder(&self.scratch.path(&self.shelf), &self.scratch.path(&new));
        if self.rng.bool() {
            self.kill(&command);
        }
        if !locations(self)[0].contains(&new) {
            self.scratch.run(&command).quietly();
        }
        assert!(locations(self).iter().all(|location| location.contains(&new)));
        self.shelf = new;
    }

    /// After a plain ingest of everything, the store needs no other file.
    fn take_all_in(&mut self) {
        self.readers.clear();
        self.ingest_as(self.disk.clone(), false);
        let _ = fs::remove_dir_all(self.scratch.path(&self.shelf));
        fs::remove_dir_all(self.scratch.path("in")).unwrap();
        assert_agrees(&self.scratch.path("store"), &self.model);
    }

    /// Stopping it from within leaves a file half stored, which a kill of so short a run hardly ever does.
    fn interrupt_ingest(&mut self, paths: &[String], is_in_place: bool) {
        let mut pieces = 0..self.rng.usize(..8);
        println!("    stopped after {} pieces", pieces.end);
        let ingest =
            Ingest::new(paths.iter().map(|path| self.scratch.path(path))).in_place(is_in_place).on_progress(
                move |_| pieces.next().map_or(ControlFlow::Break(()), |_| ControlFlow::Continue(())),
            );
        assert!(matches!(ingest.run(self.scratch.path("store")), Ok(_) | Err(Error::Interrupted)));
    }

    /// An unfinished ingest has lost nothing and made nothing up, and other commands may come before it goes on.
    fn meddle_with_unfinished(&mut self, before: &[Row]) {
        let store = Store::open(self.scratch.path("store")).unwrap();
        assert_sound(&store);
        let (now, after) = (rows(&store.source()), self.model.rows());
        drop(store);
        let has = |rows: &[Row], row: &Row| rows.iter().any(|other| (&other.0, &other.2) == (&row.0, &row.2));
        assert!(before.iter().all(|row| has(&now, row) || self.model.removed.contains(&row.0)));
        assert!(now.iter().all(|row| has(&after, row)));
        match self.rng.u8(..4) {
            0 if !now.is_empty() => {
                let url = self.pick(&now).0;
                println!("    remove {url}");
                self.scratch.run(&format!("remove store {url} --yes")).exits(0);
                self.model.removed.insert(url);
                self.model.removals += 1;
            }
            1 if self.readers.is_empty() => drop(self.scratch.run("compact store").quietly()),
            2 => self.pack(),
            _ => {}
        }
    }

    fn kill(&mut self, command: &str) {
        let mut child = self.scratch.command(command).spawn().unwrap();
        std::thread::sleep(self.command_time.mul_f64(self.rng.f64() * 1.2));
        child.kill().unwrap();
        let was_killed = child.wait().unwrap().code().is_none();
        println!("    killed: {was_killed}");
        self.kills += usize::from(was_killed);
    }

    fn remove_page(&mut self) {
        let rows = self.model.rows();
        if !rows.is_empty() {
            let (url, mut after) = (self.pick(&rows).0, self.model.clone());
            after.removed.insert(url.clone());
            after.removals += 1;
            self.remove(&url, after);
        }
    }

    fn remove_file(&mut self) {
        let files = Store::open(self.scratch.path("store")).unwrap().files().map(Result::unwrap);
        let listed: Vec<_> = files.filter(|file| is_of_history(&file.name)).collect();
        if listed.is_empty() {
            return;
        }
        // A copy may be the start of several files, so the store is asked which of them it goes with.
        let chosen = self.pick(&listed);
        let shorter = listed.iter().filter(|file| file.copy_of.as_ref() == Some(&chosen.name));
        let names: Vec<String> =
            shorter.chain([&chosen]).map(|file| file.name.clone()).chain(chosen.copies.clone()).collect();
        let preview =
            self.scratch.run(&format!("remove store --file {} --dry-run", chosen.name)).exits(0).text();
        assert!(names.iter().all(|name| preview.contains(name)));
        let mut after = self.model.clone();
        after.remove_files(&names);
        self.remove(&format!("--file {}", chosen.name), after);
    }

    /// A removal that is killed has happened wholly or not at all.
    fn remove(&mut self, what: &str, after: Model) {
        let command = format!("remove store {what} --yes");
        println!("  {command}");
        self.readers.iter_mut().for_each(|reader| reader.is_older = true);
        if self.rng.u8(..3) == 0 {
            self.kill(&command);
        } else {
            self.scratch.run(&command).exits(0);
        }
        if Store::open(self.scratch.path("store")).unwrap().removals().unwrap().len() == after.removals {
            self.model = after;
        }
    }

    fn compact(&mut self) {
        println!("  compact");
        // Erasing a removed URL from other lines of a log is itself a removal, which open readers have not seen.
        if !self.model.logged.is_empty() && !self.model.removed.is_empty() {
            self.readers.iter_mut().for_each(|reader| reader.is_older = true);
        }
        if self.rng.u8(..3) == 0 {
            self.kill("compact store");
        }
        // Waiting for an older reader takes seconds, so that is rare.
        if self.rng.u8(..30) == 0 {
            assert!([0, 3].contains(&self.scratch.run("compact store").status));
        }
        for reader in self.readers.extract_if(.., |reader| reader.is_older) {
            assert_same_rows(&rows(&reader.source), &reader.rows);
        }
        self.scratch.run("compact store").quietly();
        self.secrets_found += assert_erased(&self.scratch.path("store"), &self.model, &self.pages);
        self.readers.iter().for_each(|reader| assert_same_rows(&rows(&reader.source), &reader.rows));
    }

    fn pack(&mut self) {
        println!("  pack");
        if self.rng.u8(..3) == 0 {
            return self.kill("pack store");
        }
        let report = self.scratch.run("pack store --json").exits(0).json().remove(0);
        self.records_packed += report["packed_records"].as_u64().unwrap();
    }

    fn index_text(&mut self) {
        println!("  index-text");
        if self.rng.u8(..3) == 0 {
            return self.kill("index-text store");
        }
        self.scratch.run("index-text store").exits(0);
    }

    fn backup(&mut self) {
        let name = format!("backup-{}", self.backups.len());
        let link = self.backups.last().map_or(String::new(), |(earlier, _)| format!("--link-to {earlier}"));
        let command = format!("backup store -o {name} {link}");
        println!("  {command}");
        if self.rng.bool() {
            self.kill(&command);
        }
        if !self.scratch.path(&name).exists() {
            self.scratch.run(&command).quietly();
        }
        self.backups.push((name, self.model.clone()));
    }

    /// Each backup still shows its own moment, and needs no other.
    fn check_backups(&self) {
        for (name, model) in &self.backups {
            assert_agrees(&self.scratch.path(name), model);
            fs::remove_dir_all(self.scratch.path(name)).unwrap();
        }
    }
}
