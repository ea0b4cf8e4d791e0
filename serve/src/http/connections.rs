//! Accepting connections, and letting none hold the server for long.

use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;
use tower::{Service, ServiceExt};

use super::limits;
use super::visit::Peer;

const BUSY: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nRetry-After: 5\r\nConnection: close\r\n\
    Content-Length: 21\r\n\r\ntoo many connections\n";

/// Answers 503 and then reads the request. Closing a socket with unread data would reset it, and the client would never
/// see the answer.
async fn turn_away(mut stream: TcpStream) -> io::Result<u64> {
    stream.write_all(BUSY).await?;
    stream.shutdown().await?;
    tokio::io::copy(&mut stream.take(limits::HEAD_BYTES as u64), &mut tokio::io::sink()).await
}

/// This stands in for `axum::serve`, which has no limits on connections or on the time for a request's head.
pub(crate) async fn serve_connections(
    listener: TcpListener,
    service: impl Service<Request, Response = Response, Error = Infallible, Future: Send> + Clone + Send + 'static,
    stop: impl Future<Output = ()>,
) {
    let mut stop = pin!(stop);
    let shutdown = GracefulShutdown::new();
    let places = Arc::new(Semaphore::new(limits::CONNECTIONS));
    let refusals = Arc::new(Semaphore::new(limits::REFUSALS));
    let mut http = http1::Builder::new();
    // Header names are sent in title case, because some clients match them case-sensitively.
    http.timer(TokioTimer::new())
        .header_read_timeout(limits::HEAD_TIME)
        .max_buf_size(limits::HEAD_BYTES)
        .title_case_headers(true)
        // Parts are then written from where they are, and not copied into a buffer.
        .writev(true);
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut stop => break,
        };
        let Ok((stream, peer)) = accepted else {
            // Most likely there are no file descriptors left, until a connection ends.
            sleep(Duration::from_millis(50)).await;
            continue;
        };
        let Ok(place) = Arc::clone(&places).try_acquire_owned() else {
            // If too many connections are being turned away already, new ones wait in the listen backlog.
            let turn = Arc::clone(&refusals).acquire_owned().await;
            tokio::spawn(async move { drop((timeout(limits::REFUSAL_TIME, turn_away(stream)).await, turn)) });
            continue;
        };
        let mut socket = TimeoutWriter::new(stream);
        socket.set_timeout(Some(limits::WRITE_TIME));
        let socket = TokioIo::new(Box::pin(socket));
        let service = service.clone();
        let service = service_fn(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(Peer(peer.ip().to_canonical()));
            service.clone().oneshot(request.map(Body::new))
        });
        let connection = shutdown.watch(http.serve_connection(socket, service));
        tokio::spawn(async move { drop((connection.await, place)) });
    }
    drop(listener);
    let _ = timeout(limits::SHUTDOWN_TIME, shutdown.shutdown()).await;
}
