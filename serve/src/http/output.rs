//! What a handler writes its response to, on its worker's thread.
//!
//! A worker may wait for a slow client only while nobody waits for the worker. Otherwise it writes ahead into a temporary
//! file, and pauses. When the client has read that file, the handler is run again, and what it has given before is skipped.
//! Each pause writes as far ahead as the client has come, so all the runs together cost a few times what one does.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::Response;
use bytes::Bytes;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::time::timeout;
use warcstore_format::Error;
use xxhash_rust::xxh3::Xxh3;

use super::attempt::Attempt;
use super::capacity::Capacity;
use super::limits;
use super::reply::{HttpError, HttpResult};

/// How often a worker that waits for its client looks whether another request needs its place.
const GLANCE: Duration = Duration::from_millis(20);

/// What an attempt tells the connection.
pub(super) enum Event {
    /// A response that fits in one part.
    Whole(Response<Bytes>),
    /// The head of a longer one.
    Head(Response<()>),
    Part(Bytes),
    /// The attempt is over. It may leave further bytes in a file.
    End(Option<File>, Ending),
}

pub(super) enum Ending {
    Complete,
    Failed(HttpError),
    /// There is more to come, from another attempt.
    Paused(Progress),
}

/// How far a response has come.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    /// How many bytes have been given, and their hash. The next attempt must begin with the same.
    bytes: u64,
    hash: u64,
    /// How much memory the next attempt needs.
    pub mebibytes: u32,
}

/// A part of a response. The next may be sent when the connection has written this one, and so dropped it.
struct Part {
    bytes: Vec<u8>,
    _place: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Part {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Lets a connection hold one part at a time. hyper alone would buffer three.
#[derive(Clone)]
pub(super) struct Window(Arc<Semaphore>);

impl Window {
    pub fn new() -> Window {
        Window(Arc::new(Semaphore::new(1)))
    }

    /// Waits until the last part has been written, but no longer than this.
    pub async fn place(&self, patience: Duration) -> Option<OwnedSemaphorePermit> {
        timeout(patience, Arc::clone(&self.0).acquire_owned()).await.ok()?.ok()
    }

    pub fn part(bytes: Vec<u8>, place: OwnedSemaphorePermit) -> Bytes {
        Bytes::from_owner(Part { bytes, _place: place })
    }
}

/// The file that a worker writes ahead into.
struct Ahead {
    file: File,
    /// How many bytes of the response will have been given when it is full.
    end: u64,
}

pub(super) struct Output<'a> {
    attempt: &'a Attempt,
    capacity: &'a Capacity,
    window: Window,
    events: mpsc::UnboundedSender<Event>,
    /// It is held until the first part is sent.
    pub head: Option<Response<()>>,
    earlier: Progress,
    buffer: Vec<u8>,
    /// How many bytes have been sent, written ahead or skipped, and their hash.
    given: u64,
    hasher: Xxh3,
    ahead: Option<Ahead>,
    is_paused: bool,
}

impl<'a> Output<'a> {
    pub fn new(
        attempt: &'a Attempt,
        capacity: &'a Capacity,
        window: Window,
        events: mpsc::UnboundedSender<Event>,
        earlier: Progress,
    ) -> Output<'a> {
        Output {
            attempt,
            capacity,
            window,
            events,
            head: None,
            earlier,
            buffer: Vec::new(),
            given: 0,
            hasher: Xxh3::new(),
            ahead: None,
            is_paused: false,
        }
    }

    /// Sends what is left, and says how the attempt has ended.
    pub fn finish(mut self, outcome: HttpResult<()>) -> Event {
        let is_sound = outcome.is_ok() && !self.attempt.lacks_memory();
        if is_sound && self.given == 0 && self.earlier.bytes == 0 {
            return Event::Whole(self.head.unwrap_or_default().map(|()| self.buffer.into()));
        }
        let outcome = if is_sound { self.flush().map_err(HttpError::from) } else { outcome };
        let mebibytes = self.attempt.wanted_mebibytes().max(self.earlier.mebibytes);
        let is_still_skipping = self.given < self.earlier.bytes;
        let ending = if self.attempt.lacks_memory() || (self.is_paused && !is_sound) {
            let reached = Progress { bytes: self.given, hash: self.hasher.digest(), mebibytes };
            Ending::Paused(if is_still_skipping { Progress { mebibytes, ..self.earlier } } else { reached })
        } else {
            match outcome {
                Ok(()) if is_still_skipping => Ending::Failed(changed().into()),
                Ok(()) => Ending::Complete,
                Err(error) => Ending::Failed(error),
            }
        };
        Event::End(self.ahead.map(|ahead| ahead.file), ending)
    }

    fn skip(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = bytes.len().min((self.earlier.bytes - self.given).try_into().unwrap_or(usize::MAX));
        self.hasher.update(&bytes[..count]);
        self.given += count as u64;
        self.attempt.renew_after(Duration::ZERO);
        if self.given == self.earlier.bytes && self.hasher.digest() != self.earlier.hash {
            return Err(changed());
        }
        Ok(count)
    }

    fn give_part(&mut self) -> io::Result<()> {
        let part = std::mem::take(&mut self.buffer);
        if let Some(head) = self.head.take().filter(|_| self.earlier.bytes == 0) {
            self.send(Event::Head(head))?;
        }
        let place = if self.ahead.is_none() { self.wait_for_client()? } else { None };
        self.hasher.update(&part);
        self.given += part.len() as u64;
        if let Some(place) = place {
            self.send(Event::Part(Window::part(part, place)))?;
            // A quick client must not keep others waiting for the whole of a long download either.
            let has_had_its_share = self.given > 2 * self.earlier.bytes.max(limits::SHARE_BYTES);
            self.is_paused = has_had_its_share && self.capacity.is_short();
        } else {
            let ahead = match &mut self.ahead {
                Some(ahead) => ahead,
                none => {
                    let lead = self.given.clamp(limits::LEAST_AHEAD_BYTES, limits::MOST_AHEAD_BYTES);
                    none.insert(Ahead {
                        file: tempfile::tempfile().map_err(Error::temporary)?,
                        end: self.given + lead,
                    })
                }
            };
            ahead.file.write_all(&part).map_err(Error::temporary)?;
            self.is_paused = self.given >= ahead.end;
        }
        self.attempt.renew_after(Duration::ZERO);
        Ok(())
    }

    /// The place for the next part, or `None` if the worker should write ahead and make way.
    fn wait_for_client(&self) -> io::Result<Option<OwnedSemaphorePermit>> {
        // Waiting must not use up the query's time, which the query's other threads go on checking.
        self.attempt.renew_after(limits::WRITE_TIME);
        let started = Instant::now();
        while started.elapsed() < limits::WRITE_TIME && !self.events.is_closed() {
            if let Some(place) = Handle::current().block_on(self.window.place(GLANCE)) {
                return Ok(Some(place));
            } else if self.capacity.is_short() || !self.attempt.try_to_hold(limits::WAITING_MIB) {
                return Ok(None);
            }
        }
        Err(io::ErrorKind::BrokenPipe.into())
    }

    fn send(&self, event: Event) -> io::Result<()> {
        self.events.send(event).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

fn changed() -> io::Error {
    io::Error::other("it came out differently when it was taken up again")
}

impl Write for Output<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() == limits::PART_BYTES {
            self.flush()?;
        }
        if self.is_paused || self.attempt.must_stop() {
            return Err(Error::Interrupted.into());
        } else if self.given < self.earlier.bytes {
            return self.skip(bytes);
        }
        if self.given > 0 {
            self.buffer.reserve_exact(limits::PART_BYTES - self.buffer.len());
        }
        let count = bytes.len().min(limits::PART_BYTES - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..count]);
        Ok(count)
    }

    /// Sends what is buffered. After that, the response's status cannot change.
    fn flush(&mut self) -> io::Result<()> {
        if self.attempt.lacks_memory() {
            // The handler may have passed over the error, and written something else in place of what it could not read.
            return Err(Error::Interrupted.into());
        }
        if self.buffer.is_empty() { Ok(()) } else { self.give_part() }
    }
}
