//! Running a request on a thread of its own, and streaming what it writes.
//!
//! A response that fits in one part is sent whole, and a failure within it gets its own status. After that,
//! a failure cuts the connection, so that no client takes half an answer for all of it.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::State;
use axum::http::{Method, StatusCode};
use axum::response::Response;
use bytes::Bytes;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use crate::reply::{Refusal, Reply};
use crate::request::Request;
use crate::server::App;
use crate::{limits, routes};

/// Tells a query when to give up: its time is over, or nobody is waiting.
pub(crate) struct Patience {
    started: Instant,
    allowed: Duration,
    /// When the last part was taken, in milliseconds from the start.
    renewed: AtomicU64,
    is_abandoned: AtomicBool,
}

impl Patience {
    pub fn of(allowed: Duration) -> Arc<Patience> {
        Arc::new(Patience { started: Instant::now(), allowed, renewed: 0.into(), is_abandoned: false.into() })
    }

    pub fn has_run_out(&self) -> bool {
        let renewed = Duration::from_millis(self.renewed.load(Ordering::Relaxed));
        self.is_abandoned.load(Ordering::Relaxed)
            || self.started.elapsed().saturating_sub(renewed) > self.allowed
    }

    fn renew_after(&self, wait: Duration) {
        self.renewed.store((self.started.elapsed() + wait).as_millis() as u64, Ordering::Relaxed);
    }
}

/// Held by whatever waits for the response, which is dropped when the client goes.
struct Interest(Arc<Patience>);

impl Drop for Interest {
    fn drop(&mut self) {
        self.0.is_abandoned.store(true, Ordering::Relaxed);
    }
}

enum Part {
    Bytes(Bytes),
    End,
}

/// The head with the first part, and where the others will come from.
type Start = (Response<Bytes>, Option<mpsc::Receiver<Part>>);

pub(crate) async fn answer(State(app): State<Arc<App>>, request: axum::extract::Request) -> Response {
    let request = Request::new(request.into_parts().0);
    let refuse = |refusal: Refusal| refusal.into_response().map(Body::from);
    if let Err(refusal) = app.access.check(&request) {
        return refuse(refusal);
    }
    if let Some(response) = app.shortcut.answer(&app, &request) {
        return response.map(Body::from);
    }
    let Ok(Ok(turn)) = timeout(limits::QUEUE_TIME, Arc::clone(&app.workers).acquire_owned()).await else {
        return refuse(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the server is busy; try again"));
    };
    let (interest, (sender, receiver)) = (Interest(Patience::of(app.query_time)), oneshot::channel());
    let patience = Arc::clone(&interest.0);
    tokio::task::spawn_blocking(move || {
        work(&app, &request, &patience, sender);
        drop(turn);
    });
    match receiver.await {
        Ok((response, None)) => response.map(Body::from),
        Ok((response, Some(rest))) => response.map(|first| streamed(first, rest, interest)),
        Err(_) => refuse(Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "the request failed")),
    }
}

fn streamed(first: Bytes, rest: mpsc::Receiver<Part>, interest: Interest) -> Body {
    Body::from_stream(futures_util::stream::unfold(
        (Some(first), rest, interest),
        async |(first, mut rest, interest)| {
            let next = match first {
                Some(first) => Ok(first),
                None => match rest.recv().await {
                    Some(Part::Bytes(bytes)) => Ok(bytes),
                    Some(Part::End) => return None,
                    None => {
                        // The connection first gets to send what it holds.
                        tokio::time::sleep(Duration::from_millis(50)).await;
                        Err(io::Error::other("the response is incomplete"))
                    }
                },
            };
            Some((next, (None, rest, interest)))
        },
    ))
}

fn work(app: &App, request: &Request, patience: &Arc<Patience>, start: oneshot::Sender<Start>) {
    let refuse = |refusal: Refusal| {
        if refusal.status == StatusCode::INTERNAL_SERVER_ERROR {
            (app.log)(&refusal.message);
        }
        routes::explain(request, refusal)
    };
    let Reply { head, body } = match routes::route(app, request, patience) {
        Ok(reply) => reply,
        Err(refusal) => return drop(start.send((refuse(refusal), None))),
    };
    let mut output = Output {
        buffer: Vec::new(),
        start: Some((head, start)),
        parts: None,
        patience,
        is_head_only: request.method() == Method::HEAD,
    };
    match (body(&mut output), output.start.take()) {
        (Ok(()), Some((head, start))) => drop(start.send((head.map(|()| output.buffer.into()), None))),
        (Err(refusal), Some((_, start))) => drop(start.send((refuse(refusal), None))),
        (Ok(()), None) => drop(output.send_part().and_then(|()| output.send(Part::End))),
        (Err(refusal), None) => drop(refuse(refusal)),
    }
}

struct Output<'a> {
    buffer: Vec<u8>,
    /// Until the first part is sent.
    start: Option<(Response<()>, oneshot::Sender<Start>)>,
    parts: Option<mpsc::Sender<Part>>,
    patience: &'a Patience,
    is_head_only: bool,
}

impl Output<'_> {
    fn send_part(&mut self) -> io::Result<()> {
        let bytes = Bytes::from(std::mem::take(&mut self.buffer));
        let Some((head, start)) = self.start.take() else { return self.send(Part::Bytes(bytes)) };
        let (parts, rest) = mpsc::channel(2);
        self.parts = Some(parts).filter(|_| !self.is_head_only);
        self.patience.renew_after(Duration::ZERO);
        start.send((head.map(|()| bytes), Some(rest))).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn send(&mut self, part: Part) -> io::Result<()> {
        let parts = self.parts.as_ref().ok_or(io::ErrorKind::BrokenPipe)?;
        // Waiting for the client is not the query's time, and other threads may be working ahead.
        self.patience.renew_after(limits::WRITE_TIME);
        let sent = Handle::current().block_on(parts.send_timeout(part, limits::WRITE_TIME));
        self.patience.renew_after(Duration::ZERO);
        sent.map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

impl Write for Output<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() >= limits::PART_BYTES {
            self.send_part()?;
        }
        let count = bytes.len().min(limits::PART_BYTES);
        self.buffer.extend_from_slice(&bytes[..count]);
        Ok(count)
    }

    /// Sends what there is, which settles the status.
    fn flush(&mut self) -> io::Result<()> {
        if self.buffer.is_empty() { Ok(()) } else { self.send_part() }
    }
}
