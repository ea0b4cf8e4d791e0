//! Running the built program in a scratch folder.

use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use warcstore::{Index, Ingest, Query, Source, Value};

pub struct Scratch(tempfile::TempDir);

pub struct Ran {
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Ran {
    pub fn text(&self) -> String {
        String::from_utf8(self.stdout.clone()).unwrap()
    }

    pub fn json(&self) -> Vec<Value> {
        self.text().split_terminator('\n').map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Ran {
        assert_eq!(
            self.status,
            status,
            "{}{}",
            self.stderr,
            String::from_utf8_lossy(&self.stdout[..self.stdout.len().min(2000)])
        );
        self
    }

    /// Succeeded with nothing to say.
    #[track_caller]
    pub fn quietly(self) -> Ran {
        assert_eq!(self.stderr, "");
        self.exits(0)
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Ran {
        assert!(self.stderr.contains(text), "expected {text:?} in: {}", self.stderr);
        self
    }
}

impl Scratch {
    pub fn new() -> Scratch {
        Scratch(tempfile::tempdir().unwrap())
    }

    /// A scratch folder with these files in `in/`, ingested into `store`.
    #[track_caller]
    pub fn with_store(files: &[(&str, Vec<u8>)]) -> Scratch {
        let scratch = Scratch::new();
        files.iter().for_each(|(name, bytes)| scratch.write(&format!("in/{name}"), bytes));
        scratch.run("ingest store in").quietly();
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// The program with these arguments. They are split at spaces, and `␣` stands for a space in one.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_warcstore"));
        command
            .args(arguments.split_whitespace().map(|word| word.replace('␣', " ")))
            .current_dir(self.0.path());
        command
            .env("XDG_CACHE_HOME", self.path(".cache"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.run_with_input(arguments, b"")
    }

    pub fn run_with_input(&self, arguments: &str, input: &[u8]) -> Ran {
        let mut child = self.command(arguments).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(input);
        let output = child.wait_with_output().unwrap();
        Ran {
            status: output.status.code().unwrap_or(-1),
            stdout: output.stdout,
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// How many bytes a run of the program reads. The shell has its children's count added to its own.
    pub fn bytes_read_by(&self, arguments: &str) -> u64 {
        let script = format!(
            "'{}' {arguments} >/dev/null && grep rchar /proc/$$/io; true",
            env!("CARGO_BIN_EXE_warcstore")
        );
        let mut shell = Command::new("sh");
        let output = shell
            .args(["-c", &script])
            .env("XDG_CACHE_HOME", self.path(".cache"))
            .current_dir(self.0.path())
            .output();
        String::from_utf8(output.unwrap().stdout).unwrap()["rchar:".len()..].trim().parse().unwrap()
    }

    /// The lines that a query of the store prints with these fields, without the header.
    #[track_caller]
    pub fn rows(&self, selection: &str, fields: &str) -> Vec<String> {
        let text =
            self.run(&format!("query store {selection} --format csv --fields {fields}")).exits(0).text();
        text.lines().skip(1).map(str::to_owned).collect()
    }

    /// Every way to query what `with_store` was given. If there are indexes, the last is a store loaded from one.
    pub fn sources(&self) -> Vec<Source> {
        let scan = Source::open(self.path("in")).unwrap();
        Ingest::new([self.path("in")]).in_place(true).run(self.path("in-place")).unwrap();
        let open = |name| Source::open(self.path(name)).unwrap();
        let _ = fs::remove_dir_all(self.path("packed"));
        copy_folder(&self.path("store"), &self.path("packed"));
        self.run("pack packed").exits(0);
        let mut sources = vec![open("store"), scan.clone(), open("in-place"), open("packed")];
        for format in ["cdxj", "cdx", "zipnum"] {
            let report =
                Index::new(format.parse().unwrap()).overwrite(true).run(&scan, self.path(format)).unwrap();
            // No index can address records that are compressed together.
            if report.problems.is_empty() {
                sources.push(Source::open_index(self.path(format), [self.path("in")]).unwrap());
            }
        }
        if sources.len() > 4 {
            Ingest::new([self.path("cdx")]).archives(self.path("in")).run(self.path("loaded")).unwrap();
            sources.push(open("loaded"));
        }
        sources
    }

    /// The same, and then a copy of each of the stores with a text index.
    pub fn sources_with_text_indexes(&self) -> Vec<Source> {
        let mut sources = self.sources();
        for name in
            ["store", "in-place", "packed", "loaded"].into_iter().filter(|name| self.path(name).exists())
        {
            let copy = format!("{name}-with-text");
            copy_folder(&self.path(name), &self.path(&copy));
            self.run(&format!("index-text {copy}")).quietly();
            sources.push(Source::open(self.path(&copy)).unwrap());
        }
        sources
    }

    /// The URL and body of every capture in the store.
    pub fn bodies(&self) -> Vec<(String, Option<Vec<u8>>)> {
        bodies(&Source::open(self.path("store")).unwrap())
    }

    /// Checks that every source lists these rows as the store does, and gives the store's.
    #[track_caller]
    pub fn agreed_listing(&self, arguments: &str) -> String {
        let listing = |source: &str| self.run(&format!("query {source} {arguments}")).exits(0).text();
        let expected = listing("store");
        let indexes = ["cdxj", "cdx", "zipnum"].map(|index| format!("{index} --archives in"));
        let others = ["in", "in-place", "packed"]
            .into_iter()
            .chain(indexes.iter().map(String::as_str))
            .chain(["loaded"]);
        for source in others.take(self.sources().len() - 1) {
            assert_eq!(listing(source), expected, "{source}");
        }
        expected
    }

    /// Whether any file below a folder holds these bytes, as they are or within a zstd frame.
    pub fn is_on_disk(&self, folder: &str, bytes: &[u8]) -> bool {
        files_in(&self.path(folder)).iter().any(|path| {
            let file = fs::read(path).unwrap();
            let frame_holds = |start: usize| {
                let mut content = Vec::new();
                let _ = zstd::Decoder::new(&file[start..]).unwrap().single_frame().read_to_end(&mut content);
                holds(&content, bytes)
            };
            holds(&file, bytes) || memchr::memmem::find_iter(&file, b"\x28\xb5\x2f\xfd").any(frame_holds)
        })
    }

    /// Damages these bytes in each blob file of a store, as a bad disk would: the file's time stays the same.
    pub fn corrupt_where(&self, store: &str, bytes: &[u8]) {
        for path in files_in(&self.path(store)).into_iter().filter(|path| is_blob(path)) {
            if let Some(offset) = memchr::memmem::find(&fs::read(&path).unwrap(), bytes) {
                let time = path.metadata().unwrap().modified().unwrap();
                flip_byte(&path, offset);
                fs::File::open(&path).unwrap().set_modified(time).unwrap();
            }
        }
    }

    /// The size of a store's blob files, which may be being written.
    pub fn blob_bytes(&self, store: &str) -> u64 {
        let files = fs::read_dir(self.path(store).join("db")).into_iter().flatten().flatten();
        files.filter(|file| is_blob(&file.path())).filter_map(|file| Some(file.metadata().ok()?.len())).sum()
    }

    #[track_caller]
    pub fn assert_restores(&self, names: &[&str]) {
        let _ = fs::remove_dir_all(self.path("restored"));
        self.run("restore store -o restored").quietly();
        assert_eq!(fs::read_dir(self.path("restored")).unwrap().count(), names.len());
        for name in names {
            assert!(
                self.read(&format!("restored/{name}")) == self.read(&format!("in/{name}")),
                "{name} differs"
            );
        }
    }
}

pub fn bodies(source: &Source) -> Vec<(String, Option<Vec<u8>>)> {
    let captures = source.query(&Query::all()).unwrap().map(Result::unwrap);
    captures
        .map(|capture| (capture.url().into_owned(), capture.body().unwrap().map(<[u8]>::to_vec)))
        .collect()
}

pub fn holds(bytes: &[u8], part: &[u8]) -> bool {
    memchr::memmem::find(bytes, part).is_some()
}

pub fn is_blob(path: &Path) -> bool {
    path.extension().is_some_and(|kind| kind == "blob")
}

pub fn flip_byte(path: &Path, offset: usize) {
    let mut bytes = fs::read(path).unwrap();
    bytes[offset] ^= 0xff;
    fs::write(path, bytes).unwrap();
}

/// Every file below a folder.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<PathBuf> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    entries.sort();
    entries.into_iter().flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

pub fn copy_folder(from: &Path, to: &Path) {
    for file in files_in(from) {
        let target = to.join(file.strip_prefix(from).unwrap());
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        fs::copy(&file, target).unwrap();
    }
}

pub fn test_data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(name)
}
