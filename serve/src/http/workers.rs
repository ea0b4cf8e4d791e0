//! Running a request on a thread of its own, and streaming what it writes.
//!
//! A response that fits in one part is sent whole, and a failure within it gets its own status. After that,
//! a failure cuts the connection, so that no client takes half an answer for all of it.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::{Response, StatusCode};
use bytes::Bytes;
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use warcstore_format::Error;

use super::attempt::Attempt;
use super::capacity::{Capacity, Memory};
use super::limits;
use super::output::{Ending, Event, Output, Progress, Window};
use super::reply::{HttpError, HttpResult, Reply};

pub(crate) type Log = Arc<dyn Fn(&str) + Send + Sync>;

/// It may be run several times, and must write the same response each time.
type Work = Arc<dyn Fn(&Arc<Attempt>) -> HttpResult + Send + Sync>;

/// The threads that requests run on. tower's limit on concurrency would not do, because it lets go of a request once
/// its head is sent, while the thread goes on.
#[derive(Clone)]
pub(crate) struct Workers {
    capacity: Arc<Capacity>,
    query_time: Duration,
    log: Log,
}

/// An attempt that is under way. It is dropped, and so abandoned, if the client leaves.
struct Running {
    attempt: Arc<Attempt>,
    events: mpsc::UnboundedReceiver<Event>,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.attempt.abandon();
    }
}

impl Running {
    /// Gives up when the attempt's time is over, even if its thread is in a call that cannot be interrupted.
    async fn next(&mut self) -> Event {
        loop {
            // A worker that starts to wait for its client moves the end of its time, and moves it back afterwards.
            let patience = self.attempt.time_left().min(Duration::from_secs(1));
            let failure = match timeout(patience, self.events.recv()).await {
                Ok(Some(event)) => return event,
                Ok(None) => HttpError::new(StatusCode::INTERNAL_SERVER_ERROR, "the request failed"),
                Err(_) if self.attempt.time_left().is_zero() => Error::Interrupted.into(),
                Err(_) => continue,
            };
            return Event::End(None, Ending::Failed(failure));
        }
    }
}

/// A request, from its first attempt to its last.
struct Job {
    workers: Workers,
    work: Work,
    window: Window,
}

fn busy() -> HttpError {
    HttpError::new(StatusCode::SERVICE_UNAVAILABLE, "the server is busy; try again")
}

impl Job {
    /// Waits for memory and for a turn, and starts an attempt. Only a response that has not begun can be refused.
    async fn start(&self, earlier: Progress, has_begun: bool) -> HttpResult<Running> {
        let Workers { capacity, query_time, log } = self.workers.clone();
        let patience = |usual: Duration| if has_begun { Duration::MAX } else { usual };
        let memory =
            timeout(patience(query_time), capacity.memory(earlier.mebibytes)).await.map_err(|_| busy())?;
        let turn = timeout(patience(limits::QUEUE_TIME), capacity.turn()).await.map_err(|_| busy())?;
        let (sender, events) = mpsc::unbounded_channel();
        let running = Running { attempt: Attempt::new(&capacity, query_time, memory), events };
        let attempt = Arc::clone(&running.attempt);
        let work = Arc::clone(&self.work);
        let window = self.window.clone();
        spawn_blocking(move || {
            let mut output = Output::new(&attempt, &capacity, window, sender.clone(), earlier);
            let outcome = work(&attempt).and_then(|Reply { head, body }| {
                output.head = Some(head);
                body(&mut output)
            });
            let last = output.finish(outcome);
            attempt.release();
            drop(turn);
            if let Event::End(
                _,
                Ending::Failed(HttpError { status: StatusCode::INTERNAL_SERVER_ERROR, message }),
            ) = &last
            {
                log(message);
            }
            drop(sender.send(last));
        });
        Ok(running)
    }
}

impl Workers {
    pub fn new(query_time: Duration, log: Log) -> Workers {
        Workers { capacity: Capacity::new(), query_time, log }
    }

    /// An attempt for work that is done without a worker, and has at most this long.
    pub fn brief_attempt(&self, time: Duration) -> Arc<Attempt> {
        Attempt::new(&self.capacity, time.min(self.query_time), Memory::none(&self.capacity))
    }

    pub async fn run(
        &self,
        work: impl Fn(&Arc<Attempt>) -> HttpResult + Send + Sync + 'static,
    ) -> HttpResult<Response<Body>> {
        let job = Job { workers: self.clone(), work: Arc::new(work), window: Window::new() };
        let mut running = job.start(Progress::default(), false).await?;
        loop {
            match running.next().await {
                Event::Whole(response) => return Ok(response.map(Body::from)),
                Event::Head(head) => {
                    return Ok(head.map(|()| Rest { job, running, ahead: None, ending: None }.into_body()));
                }
                Event::End(_, Ending::Paused(progress)) => running = job.start(progress, false).await?,
                Event::End(_, Ending::Failed(error)) => return Err(error),
                Event::End(_, Ending::Complete) | Event::Part(_) => {
                    unreachable!("a response starts with its head")
                }
            }
        }
    }
}

/// What is left of a response whose head has been sent.
struct Rest {
    job: Job,
    running: Running,
    /// What the last attempt has written ahead, and how much of that has been sent.
    ahead: Option<(File, u64)>,
    /// How the last attempt has ended, if it has.
    ending: Option<Ending>,
}

impl Rest {
    fn into_body(self) -> Body {
        Body::from_stream(futures_util::stream::try_unfold(self, async |mut rest| {
            let next = rest.next_part().await;
            if next.is_err() {
                // The connection gets to send what it has buffered before the error cuts it.
                sleep(Duration::from_millis(50)).await;
            }
            next.map(|part| part.map(|part| (part, rest)))
        }))
    }

    async fn next_part(&mut self) -> io::Result<Option<Bytes>> {
        let incomplete = |error: HttpError| io::Error::other(error.message);
        loop {
            if let Some(part) = self.next_from_file().await? {
                return Ok(Some(part));
            }
            match self.ending.take() {
                Some(Ending::Complete) => return Ok(None),
                Some(Ending::Failed(error)) => return Err(incomplete(error)),
                Some(Ending::Paused(progress)) => {
                    self.running = self.job.start(progress, true).await.map_err(incomplete)?
                }
                None => {}
            }
            match self.running.next().await {
                Event::Part(part) => return Ok(Some(part)),
                Event::End(file, ending) => {
                    self.ahead = file.map(|file| (file, 0));
                    self.ending = Some(ending);
                }
                Event::Whole(_) | Event::Head(_) => unreachable!("a response has one head"),
            }
        }
    }

    async fn next_from_file(&mut self) -> io::Result<Option<Bytes>> {
        let Some((file, offset)) = self.ahead.take() else { return Ok(None) };
        let place = self.job.window.place(limits::WRITE_TIME).await.ok_or(io::ErrorKind::TimedOut)?;
        // The file has just been written and so is in the system's cache. Reading it is not worth a thread.
        let mut part = vec![0; limits::PART_BYTES];
        let count = file.read_at(&mut part, offset)?;
        part.truncate(count);
        if part.is_empty() {
            return Ok(None);
        }
        self.ahead = Some((file, offset + part.len() as u64));
        Ok(Some(Window::part(part, place)))
    }
}
