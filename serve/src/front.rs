//! What every request passes before its route: the operators' paths, the door, and the accounts.

use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::CACHE_CONTROL;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::http::{Peer, Reply};
use crate::monitor::Account;
use crate::routes::App;

/// Which of the server's two origins a request came to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    Pages,
    Scripts,
}

pub(crate) async fn receive(
    State((app, origin)): State<(Arc<App>, Origin)>,
    request: Request,
    next: Next,
) -> Response {
    let (mut head, body) = request.into_parts();
    let peer = head.extensions.get::<Peer>().map_or(Ipv4Addr::UNSPECIFIED.into(), |peer| peer.0);
    match head.uri.path() {
        _ if origin == Origin::Scripts => {}
        "/-/health" => return health(&app).into_response(),
        "/-/metrics" => return app.door.admit(&mut head, peer).await.map(|_| metrics(&app)).into_response(),
        _ => {}
    }
    let account = Account::open(&app.monitor, app.door.proxies.client(peer, &head.headers), &head.method);
    let admitted = match origin {
        Origin::Pages => app.door.admit(&mut head, peer).await,
        Origin::Scripts => app.door.admit_ticket(&mut head),
    };
    let visitor = match admitted {
        Ok(visitor) => visitor,
        Err(refusal) => return account.follow(refusal.into_response()),
    };
    account.notes.lock().user.clone_from(&visitor.user);
    let is_personal = visitor.user.is_some();
    head.extensions.insert((visitor, Arc::clone(&account.notes)));
    let mut response = next.run(Request::from_parts(head, body)).await;
    if is_personal {
        response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("private, no-store"));
    }
    account.follow(response)
}

/// What is wrong, in words that tell a stranger nothing. The details go to the server's own messages.
fn fault(app: &App) -> Option<&'static str> {
    if app.collections.iter().any(|collection| collection.rule_count().is_none()) {
        Some("a collection or its access rules cannot be read")
    } else if app.door.users.as_ref().is_some_and(|users| !users.is_readable()) {
        Some("the users cannot be read")
    } else {
        app.monitor.log.as_ref().filter(|log| log.is_failing()).map(|_| "the audit log cannot be written")
    }
}

fn health(app: &App) -> Reply {
    let (status, text) =
        fault(app).map_or((StatusCode::OK, "ok"), |fault| (StatusCode::SERVICE_UNAVAILABLE, fault));
    Reply::text("text/plain", format!("{text}\n")).status(status)
}

fn metrics(app: &App) -> Reply {
    let metrics = &app.monitor.metrics;
    metrics
        .rules
        .set(app.collections.iter().filter_map(|collection| collection.rule_count()).sum::<usize>() as i64);
    metrics.healthy.set(fault(app).is_none().into());
    metrics.reply()
}
