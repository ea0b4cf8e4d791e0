//! Signing in by the form, and signing out. These are the server's only POSTs.

use axum::body::{Body, to_bytes};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use tokio::time::timeout;

use crate::access::Door;
use crate::http::{HttpError, HttpResult, Notes, Reply, limits};
use crate::pages;

const MAX_FORM_BYTES: usize = 128 << 10;

pub(crate) fn is_meant_by(request: &Parts, door: &Door) -> bool {
    request.method == Method::POST && request.uri.path() == "/" && door.users.is_some()
}

/// Where to go after signing in. Anything but a path on this server would let a link send a reader elsewhere.
pub(crate) fn path_to_return_to(next: Option<&str>) -> &str {
    let is_own = |path: &&str| {
        path.starts_with('/') && !path[1..].starts_with(['/', '\\']) && !path.contains(char::is_control)
    };
    next.filter(is_own).unwrap_or("/")
}

pub(crate) async fn answer(door: &Door, request: &Parts, body: Body, notes: &Notes) -> HttpResult {
    door.check_host(request)?;
    let form = timeout(limits::HEAD_TIME, to_bytes(body, MAX_FORM_BYTES)).await;
    let Ok(Ok(form)) = form else {
        return Err(HttpError::bad("the form is too long, or was sent too slowly"));
    };
    let field = |wanted: &str| {
        url::form_urlencoded::parse(&form)
            .find(|(name, _)| name == wanted)
            .map(|(_, value)| value.into_owned())
    };
    let see = |path: &str, cookie: &str| {
        Reply::redirect(path)
            .status(StatusCode::SEE_OTHER)
            .with("set-cookie", cookie)
            .with("cache-control", "no-store")
    };
    if field("sign-out").is_some() {
        notes.lock().route = Some("sign-out");
        return Ok(see("/", &door.sign_out(request)));
    }
    notes.lock().route = Some("sign-in");
    let next = field("next");
    let next = path_to_return_to(next.as_deref());
    let name = field("name").unwrap_or_default().trim().to_owned();
    match door.sign_in(request, name, field("password").unwrap_or_default().into()).await {
        Ok((cookie, user)) => {
            notes.lock().user = (!user.is_empty()).then(|| user.into());
            Ok(see(next, &cookie))
        }
        Err(error) if error.status == StatusCode::UNAUTHORIZED => Ok(pages::sign_in_form(next, true)),
        Err(error) => Err(error),
    }
}
