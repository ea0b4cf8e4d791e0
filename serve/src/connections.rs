//! Accepting connections, and letting none hold the server for long.

use std::io::Write;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::handler::Handler;
use axum::http::header::CONNECTION;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use crate::server::App;
use crate::socket::Socket;
use crate::{limits, worker};

const BUSY: &[u8] =
    b"HTTP/1.1 503 Service Unavailable\r\nRetry-After: 5\r\nConnection: close\r\n\r\ntoo many connections\n";

pub(crate) async fn serve(listener: TcpListener, app: Arc<App>, stop: impl Future<Output = ()>) {
    let (mut stop, shutdown) = (pin!(stop), GracefulShutdown::new());
    let places = Arc::new(Semaphore::new(limits::CONNECTIONS));
    // Archived URLs hold anything, so routes.rs matches the raw path itself and there is no router.
    let handler = TowerToHyperService::new(worker::answer.with_state(app));
    let mut http = http1::Builder::new();
    // Some clients match header names as they are usually spelt.
    http.timer(TokioTimer::new())
        .header_read_timeout(limits::HEAD_TIME)
        .max_buf_size(limits::HEAD_BYTES)
        .title_case_headers(true);
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut stop => break,
        };
        let Ok((stream, _)) = accepted else {
            // Most likely there are no file descriptors left, until a connection ends.
            sleep(Duration::from_millis(50)).await;
            continue;
        };
        let Ok(place) = Arc::clone(&places).try_acquire_owned() else {
            let _ = stream.into_std().and_then(|mut stream| stream.write(BUSY));
            continue;
        };
        let (socket, handler) = (Socket::new(stream), handler.clone());
        let ending = socket.ending();
        let service = service_fn(move |request: hyper::Request<Incoming>| {
            if request
                .headers()
                .get(CONNECTION)
                .is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(b"close"))
            {
                ending.announce();
            }
            handler.call(request)
        });
        let connection = shutdown.watch(http.serve_connection(TokioIo::new(socket), service));
        tokio::spawn(async move { drop((connection.await, place)) });
    }
    drop(listener);
    let _ = timeout(limits::SHUTDOWN_TIME, shutdown.shutdown()).await;
}
