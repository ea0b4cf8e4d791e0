//! What every request passes before its route: the operators' paths, the door, and the accounts.

use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::extract::State;
use axum::http::header::{ALLOW, CACHE_CONTROL, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::http::{HttpError, Peer, Reply, Request, is_browser};
use crate::monitor::Account;
use crate::routes::App;
use crate::{pages, sign_in};

/// Which of the server's two origins a request came to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    Pages,
    Scripts,
}

pub(crate) async fn receive(
    State((app, origin)): State<(Arc<App>, Origin)>,
    request: axum::extract::Request,
    next: Next,
) -> Response {
    let (mut head, body) = request.into_parts();
    let peer = head.extensions.get::<Peer>().map_or(Ipv4Addr::UNSPECIFIED.into(), |peer| peer.0);
    match head.uri.path() {
        _ if origin == Origin::Scripts => {}
        "/-/health" => return health(&app).into_response(),
        "/-/metrics" => {
            let response = app.door.admit(&mut head, peer).await.map(|_| metrics(&app)).into_response();
            return for_client(response, of_browser(&head), &app, origin);
        }
        _ => {}
    }
    let account = Account::open(&app.monitor, app.door.proxies.client(peer, &head.headers), &head.method);
    if origin == Origin::Pages && sign_in::is_meant_by(&head, &app.door) {
        let response = sign_in::answer(&app.door, &head, body, &account.notes).await.into_response();
        return account.follow(for_client(response, of_browser(&head), &app, origin));
    }
    let admitted = match origin {
        Origin::Pages => app.door.admit(&mut head, peer).await,
        Origin::Scripts => app.door.admit_ticket(&mut head),
    };
    let visitor = match admitted {
        Ok(visitor) => visitor,
        Err(refusal) => {
            return account.follow(for_client(refusal.into_response(), of_browser(&head), &app, origin));
        }
    };
    account.notes.lock().user.clone_from(&visitor.user);
    let is_personal = visitor.user.is_some() || visitor.has_session;
    head.extensions.insert((visitor, Arc::clone(&account.notes)));
    let of_browser = of_browser(&head);
    let response = next.run(axum::extract::Request::from_parts(head, body)).await;
    let mut response = for_client(response, of_browser, &app, origin);
    if is_personal {
        response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("private, no-store"));
    }
    account.follow(response)
}

/// The request, if a browser has sent it.
fn of_browser(head: &Parts) -> Option<Request> {
    is_browser(&head.headers).then(|| Request::take_from(&mut head.clone()))
}

/// Makes an error into a page if a browser has asked. Where there are users, a browser gets the form and no
/// Basic challenge, since it would remember the password for as long as it runs.
fn for_client(mut response: Response, of_browser: Option<Request>, app: &App, origin: Origin) -> Response {
    let Some((request, error)) = of_browser.zip(response.extensions_mut().remove::<HttpError>()) else {
        return response;
    };
    if error.status == StatusCode::UNAUTHORIZED && app.door.users.is_some() && origin == Origin::Pages {
        let next = if request.segment(0).is_empty() { request.get("next") } else { Some(request.target()) };
        let was_wrong = request.header("authorization").is_some();
        return pages::sign_in_form(sign_in::path_to_return_to(next), was_wrong).into_response();
    }
    let name = request.notes.lock().collection.clone();
    let collection = app.collections.iter().find(|collection| Some(&collection.name) == name.as_ref());
    let mut page =
        pages::error_page(&error, &request, collection.map(|collection| &**collection)).into_response();
    for name in [WWW_AUTHENTICATE, ALLOW, RETRY_AFTER] {
        if let Some(value) = response.headers_mut().remove(&name) {
            page.headers_mut().insert(name, value);
        }
    }
    page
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
