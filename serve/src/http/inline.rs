//! Answering a CDX look-up of one URL on the async thread that read the request.
//!
//! Most look-ups take less time than waking a worker does. One that is slow, has a long response or fails is run again
//! on a worker.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::Response;
use bytes::Bytes;
use parking_lot::Mutex;

use super::attempt::Attempt;
use super::limits;
use super::reply::{HttpResult, Reply};
use super::workers::Workers;

const QUICK: Duration = Duration::from_millis(2);

/// After two slow look-ups in a row, all go to the workers for this long. Look-ups that keep waiting for the disk would
/// otherwise hold up every connection.
const PAUSE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(crate) struct InlineLookups(Mutex<Pace>);

#[derive(Default)]
struct Pace {
    /// Whether the last look-up was slow. One alone causes no pause, since its thread may just have been preempted.
    was_slow: bool,
    paused_until: Option<Instant>,
}

impl Pace {
    fn allows(&self, now: Instant) -> bool {
        self.paused_until.is_none_or(|end| now >= end)
    }

    fn note(&mut self, started: Instant, ended: Instant) {
        let is_slow = ended - started > QUICK;
        if std::mem::replace(&mut self.was_slow, is_slow) && is_slow {
            self.paused_until = Some(ended + PAUSE);
        }
    }
}

impl InlineLookups {
    /// Returns `None` if the request has to go to a worker after all.
    pub fn answer(
        &self,
        workers: &Workers,
        work: impl FnOnce(&Arc<Attempt>) -> HttpResult,
    ) -> Option<Response<Bytes>> {
        let started = Instant::now();
        if !self.0.lock().allows(started) {
            return None;
        }
        let mut part = OnePart(Vec::with_capacity(4096));
        let attempt = workers.brief_attempt(QUICK);
        let head = work(&attempt).and_then(|Reply { head, body }| body(&mut part).map(|()| head));
        self.0.lock().note(started, Instant::now());
        if attempt.lacks_memory() {
            return None;
        }
        Some(head.ok()?.map(|()| part.0.into()))
    }
}

/// A buffer that fails once the response outgrows one part.
struct OnePart(Vec<u8>);

impl Write for OnePart {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() >= limits::PART_BYTES {
            return Err(io::ErrorKind::WriteZero.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_slow_look_ups_in_a_row_cause_a_pause() {
        let mut pace = Pace::default();
        let start = Instant::now();
        let allowed = [9, 1, 9, 9].map(|milliseconds| {
            pace.note(start, start + Duration::from_millis(milliseconds));
            pace.allows(start + QUICK * 10)
        });
        assert_eq!(allowed, [true, true, true, false]);
        assert!(pace.allows(start + PAUSE * 2));
    }
}
