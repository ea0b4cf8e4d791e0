//! Reading the lines of crawl logs, from stores or straight from files.

use std::collections::{BTreeSet, HashMap};
use std::iter::Peekable;
use std::sync::{Arc, mpsc};

use rayon::prelude::*;
use warcstore_common::Sorter;
use warcstore_format::scan::{Archive, Content, Piece};
use warcstore_format::{Bytes, Error, Problem, Result, Timestamp};
use warcstore_input::Input;
use warcstore_query::parts::{Addresses, Listeners, SourceParts, SurtRange};
use warcstore_query::{Source, StoreSource};
use warcstore_store::{Store, StoredFetch, decode, encode, time_prefix};

/// Lines are handed on this many at a time.
const BATCH_LINES: usize = 2048;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    ByKey,
    /// This spares a single log file its sorting, and a store a seek for each line.
    Any,
}

pub(super) struct Line {
    pub urlkey: String,
    pub text: Bytes,
    time: Timestamp,
    /// Tells its log from the others.
    log: (usize, u32),
}

type Stream<T> = Box<dyn Iterator<Item = Result<T>> + Send>;
/// The number of a shard, and where a line is in it.
type Placed = (usize, Result<StoredFetch>);

/// The lines to read.
pub(super) struct Lines<'a> {
    pub source: &'a Source,
    pub addresses: &'a Addresses,
}

impl Lines<'_> {
    pub fn read(&self, order: Order) -> Result<Stream<Line>> {
        match self.source.log_files() {
            Some(files) if files.len() == 1 && order == Order::Any => Ok(self.of_files(files)),
            Some(files) => sorted(self.of_files(files)).map(without_copies),
            None if order == Order::Any && self.addresses.keys == SurtRange::Everything => {
                self.all_of_stores()
            }
            None => Ok(without_copies(self.with_texts(self.by_key()))),
        }
    }

    /// Those of a store's lines that are fetches within the times.
    fn wanted(
        &self,
        store: &Store,
        all: impl Iterator<Item = Result<StoredFetch>> + Send + 'static,
    ) -> Stream<StoredFetch> {
        let addresses = self.addresses.clone();
        let error_logs = match store.error_logs() {
            Ok(logs) => logs,
            Err(error) => return Box::new(std::iter::once(Err(error))),
        };
        let is_wanted = move |fetch: &StoredFetch| {
            addresses.has_time(fetch.time) && !error_logs.contains(&fetch.location.file)
        };
        Box::new(all.filter(move |fetch| fetch.as_ref().map_or(true, &is_wanted)))
    }

    fn by_key(&self) -> impl Iterator<Item = Placed> + use<> {
        let of_store = |store: &Store| {
            let own = store.clone();
            self.wanted(
                store,
                self.addresses.keys.ranges().into_iter().flat_map(move |range| own.fetches(&range)),
            )
            .peekable()
        };
        let mut shards: Vec<_> = self.source.stores().iter().map(of_store).collect();
        std::iter::from_fn(move || next_in_order(&mut shards))
    }

    /// Reads one log after another, unless two of them may share a line. Only in key order do such lines meet.
    fn all_of_stores(&self) -> Result<Stream<Line>> {
        let mut logs = BTreeSet::new();
        let mut last = None;
        for (shard, fetch) in self.by_key() {
            let StoredFetch { urlkey, time, location, .. } = self.source.listeners().check().and(fetch)?;
            let moment = (urlkey, time);
            let log = (shard, location.file);
            if last.is_some_and(|(last_moment, last_log)| last_moment == moment && last_log != log) {
                return Ok(without_copies(self.with_texts(self.by_key())));
            }
            logs.insert(log);
            last = Some((moment, log));
        }
        let of_log = |(shard, file): (usize, _)| {
            let store = &self.source.stores()[shard];
            self.wanted(store, store.fetches_in(file)).map(move |fetch| (shard, fetch))
        };
        Ok(self.with_texts(logs.into_iter().map(of_log).collect::<Vec<_>>().into_iter().flatten()))
    }

    fn with_texts(&self, mut fetches: impl Iterator<Item = Placed> + Send + 'static) -> Stream<Line> {
        let stores = self.source.stores().to_vec();
        let listeners = self.source.listeners().clone();
        let batches = std::iter::from_fn(move || {
            let batch: Vec<_> = fetches.by_ref().take(BATCH_LINES).collect();
            let read = |(shard, fetch): Placed| {
                let fetch = listeners.check().and(fetch)?;
                let text = listeners.tolerate(stores[shard].line(&fetch))?;
                Ok(Line { text, time: fetch.time, log: (shard, fetch.location.file), urlkey: fetch.urlkey })
            };
            (!batch.is_empty()).then(|| batch.into_par_iter().with_min_len(64).map(read).collect::<Vec<_>>())
        });
        Box::new(batches.flatten())
    }

    /// Another thread cuts the files into lines. It ends when no more are wanted.
    fn of_files(&self, files: &[Arc<Input>]) -> Stream<Line> {
        let files = files.to_vec();
        let addresses = self.addresses.clone();
        let listeners = self.source.listeners().clone();
        let (sender, receiver) = mpsc::sync_channel(4);
        std::thread::spawn(move || {
            let mut batch = Vec::new();
            let mut take = |line: Line| {
                if addresses.keys.contains(&line.urlkey) && addresses.has_time(line.time) {
                    batch.push(Ok(line));
                }
                batch.len() < BATCH_LINES || sender.send(std::mem::take(&mut batch)).is_ok()
            };
            let outcome = files
                .iter()
                .enumerate()
                .try_for_each(|(number, file)| read_file(file, number, &listeners, &mut take));
            batch.extend(outcome.err().map(Err));
            drop(sender.send(batch));
        });
        Box::new(receiver.into_iter().flatten())
    }
}

/// The first of the shards' next lines, with the number of its shard. An error comes before any line.
fn next_in_order(shards: &mut [Peekable<Stream<StoredFetch>>]) -> Option<Placed> {
    let heads = shards.iter_mut().enumerate().filter_map(|(shard, fetches)| {
        Some((fetches.peek()?.as_ref().ok().map(|fetch| (&fetch.urlkey, fetch.time)), shard))
    });
    let (_, shard) = heads.min()?;
    Some((shard, shards[shard].next()?))
}

fn read_file(
    file: &Input,
    number: usize,
    listeners: &Listeners,
    take: &mut dyn FnMut(Line) -> bool,
) -> Result<()> {
    let failed = |error| Error::io(&file.origin, error);
    let Some(log) = Archive::open_log(file.open().map_err(failed)?.source).map_err(failed)? else {
        return listeners.damage(file.problem("not a crawl log"));
    };
    let mut outcome = Ok(());
    let mut visit = |piece: &Piece| {
        if let Some(damage) = piece.content.problem() {
            outcome = listeners.damage(Problem::new(&file.origin, Some(piece.place), &damage.reason));
        } else if let (Content::Fetch(fetch), Some(text)) = (&piece.content, &piece.bytes) {
            let line = Line {
                urlkey: fetch.urlkey.clone(),
                time: fetch.time,
                text: text.clone().into(),
                log: (number, 0),
            };
            outcome = if take(line) { listeners.check() } else { Err(Error::Interrupted) };
        }
        outcome.is_ok()
    };
    log.all_pieces(&mut visit).map_err(failed).and(outcome)
}

fn sorted(lines: Stream<Line>) -> Result<Stream<Line>> {
    let mut sorter = Sorter::default();
    for (number, line) in (0u64..).zip(lines) {
        let Line { urlkey, text, time, log } = line?;
        let mut item = [&time_prefix(&urlkey, time)[..], &number.to_be_bytes()].concat();
        encode(&(time.unix_seconds(), time.subsec_nanos(), log, serde_bytes::Bytes::new(&text)), &mut item);
        sorter.push(item).map_err(Error::temporary)?;
    }
    let line_of = |item: Vec<u8>| {
        let (urlkey, rest) = item.split_at(memchr::memchr(0, &item)?);
        let (seconds, nanos, log, text): (_, _, _, &[u8]) =
            decode(rest.get(time_prefix("", Timestamp::MIN).len() + 8..)?)?;
        let urlkey = str::from_utf8(urlkey).ok()?.to_owned();
        let time = Timestamp::from_unix(seconds, nanos)?;
        Some(Line { urlkey, text: Bytes::copy_from_slice(text), time, log })
    };
    let items = sorter.finish().map_err(Error::temporary)?;
    let lines = items.map(move |item| line_of(item?).ok_or(std::io::ErrorKind::InvalidData.into()));
    Ok(Box::new(lines.map(|line| line.map_err(Error::temporary))))
}

/// Drops the lines that another log has given already, as happens when a log is loaded both plain and gzipped.
fn without_copies(lines: Stream<Line>) -> Stream<Line> {
    let mut moment = (String::new(), Timestamp::MIN);
    let mut first_logs = HashMap::new();
    Box::new(lines.filter(move |line| {
        let Ok(line) = line else { return true };
        if (&line.urlkey, line.time) != (&moment.0, moment.1) {
            moment = (line.urlkey.clone(), line.time);
            first_logs.clear();
        }
        *first_logs.entry(line.text.slice_ref(line.text.trim_ascii())).or_insert(line.log) == line.log
    }))
}
