//! Which handler answers which path. A new route is one line of [`ROUTES`].

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use crate::access::Door;
use crate::collection::{Collection, View};
use crate::http::{HttpError, HttpResult, InlineLookups, Reply, Request, Workers, decoded};
use crate::monitor::Monitor;
use crate::protocol::cdx::{self, CdxDialect};
use crate::protocol::{files, memento, xml};
use crate::timeline::ReplayTarget;
use crate::{pages, replay, sign_in};

/// What all requests share.
pub(crate) struct App {
    pub collections: Vec<Arc<Collection>>,
    pub door: Arc<Door>,
    pub monitor: Arc<Monitor>,
    pub workers: Workers,
    pub inline: InlineLookups,
}

/// A function that answers a request to one collection. It may block.
type Handler = fn(View, &Request) -> HttpResult;

/// Each route below a collection: its name in the log and the metrics, its paths, and its handler.
const ROUTES: [(&str, &[&str], Handler); 14] = [
    ("overview", &["", "/"], |view, request| {
        unless_xml(view, request, |view, request| pages::overview(&view, request))
    }),
    ("search", &["/search"], |view, request| pages::search(&view, request)),
    ("download", &["/download"], pages::download),
    ("capture", &["/capture"], |view, request| pages::capture(&view, request)),
    ("compare", &["/compare"], |view, request| pages::compare(&view, request)),
    ("crawl", &["/crawl"], |view, request| pages::crawl(&view, request)),
    ("history", &["/history/{page}/{*url}"], history_page),
    ("cdx", &["/cdx"], |view, request| unless_xml(view, request, pywb_cdx)),
    ("cdx-search", &["/cdx/search/cdx"], internet_archive_cdx),
    ("cdx-timemap", &["/web/timemap/cdx"], cdx::answer_crawler),
    ("xmlquery", &["/xmlquery"], |view, request| Ok(xml::answer(view, request))),
    ("warcs", &["/warcs/", "/warcs/{*name}"], files::answer),
    ("timemap", &["/timemap/", "/timemap/{*format_and_url}"], time_map),
    ("replay", &["/{*time_and_url}"], archived),
];

pub(crate) fn route_names() -> impl Iterator<Item = &'static str> {
    ROUTES.into_iter().map(|(name, ..)| name).chain(["home", "timegate", "sign-in", "sign-out"])
}

pub(crate) fn router(app: Arc<App>) -> Router {
    let mut router =
        Router::new().route("/", get(async |State(app): State<Arc<App>>, request| home(app, request).await));
    for (name, paths, handler) in ROUTES {
        let answering = get(async move |State(app), request| answer(app, request, name, handler).await);
        for path in paths {
            router = router.route(&format!("/{{collection}}{path}"), answering.clone());
        }
    }
    router
        .fallback(async || HttpError::not_found("there is no such path"))
        .method_not_allowed_fallback(async || {
            HttpError::new(StatusCode::METHOD_NOT_ALLOWED, "this server is read-only")
        })
        .with_state(app)
}

/// With `sign-in`, it asks for a password. Whoever has given one goes on to the path in `next`.
async fn home(app: Arc<App>, request: Request) -> HttpResult<Response> {
    request.notes.lock().route = Some("home");
    if request.is_set("sign-in") && app.door.users.is_some() && request.visitor.user.is_none() {
        return Err(HttpError::new(StatusCode::UNAUTHORIZED, "give your name and password"));
    } else if request.is_set("sign-in") && request.get("next").is_some() {
        return Ok(Reply::redirect(sign_in::path_to_return_to(request.get("next"))).into_response());
    } else if let [only] = &app.collections[..] {
        return Ok(Reply::redirect(&format!("{}/", only.root)).into_response());
    }
    let shared = Arc::clone(&app);
    let snapshots: Vec<_> = app.collections.iter().map(|one| one.snapshot()).collect();
    let list = move |attempt: &_| {
        let collections = shared.collections.iter().zip(&snapshots);
        let views = collections
            .map(|(one, snapshot)| (&**one, View::new(one, snapshot, &shared.door, &request, attempt).ok()));
        Ok(pages::home(&views.collect::<Vec<_>>(), &request.visitor))
    };
    app.workers.run(list).await
}

/// The routes of the second origin, on which archived scripts run. `worker` is the service worker's code.
pub(crate) fn script_router(app: Arc<App>, worker: Arc<[u8]>) -> Router {
    let captures = async |State(app), request| answer(app, request, "replay", replay::answer_worker).await;
    Router::new()
        .route("/", get(async || replay::starter()))
        .route("/sw.js", get(async move || replay::worker(&worker)))
        .route("/{collection}/{*time_and_url}", get(captures))
        .with_state(app)
}

/// Answers an XML query (the `q` parameter) in place of `handler`. OpenWayback's client sends such a query to whichever
/// path it was configured with.
fn unless_xml(view: View, request: &Request, handler: Handler) -> HttpResult {
    if request.get("q").is_some() { Ok(xml::answer(view, request)) } else { handler(view, request) }
}

fn pywb_cdx(view: View, request: &Request) -> HttpResult {
    cdx::answer(view, request, CdxDialect::Pywb)
}

fn internet_archive_cdx(view: View, request: &Request) -> HttpResult {
    cdx::answer(view, request, CdxDialect::InternetArchive)
}

fn time_map(view: View, request: &Request) -> HttpResult {
    if !request.path_from(2).starts_with("link/") {
        return Err(HttpError::not_found(
            "a TimeMap is at timemap/link/URL; for other formats, use cdx?url=URL",
        ));
    }
    memento::time_map(view, request.url_from(3))
}

fn history_page(view: View, request: &Request) -> HttpResult {
    pages::history(&view, &request.url_from(3), request.segment(2).parse().ok())
}

/// Answers `*/URL` with the URL's history, `TIME/URL` with its replay, and a bare `URL` with its TimeGate.
fn archived(view: View, request: &Request) -> HttpResult {
    let first = if request.path_from(1).contains('/') { request.segment(1) } else { "" };
    if first.trim_start_matches(|c: char| c.is_ascii_digit()) == "*" {
        request.notes.lock().route = Some("history");
        pages::history(&view, &request.url_from(2), None)
    } else if let Some(target) = ReplayTarget::parse(first)? {
        replay::answer(view, request, &target, &request.url_from(2))
    } else {
        request.notes.lock().route = Some("timegate");
        memento::time_gate(&view, request, &request.url_from(1))
    }
}

async fn answer(app: Arc<App>, request: Request, route: &'static str, handler: Handler) -> Response {
    request.notes.lock().route = Some(route);
    let name = decoded(request.segment(0));
    let Some(collection) = app.collections.iter().find(|collection| collection.name == name) else {
        return explain(&request, HttpError::not_found(format!("there is no collection named {name:?}")));
    };
    {
        let mut facts = request.notes.lock();
        // After a replay's URL come that URL's own parameters.
        (facts.collection, facts.url) =
            (Some(name), request.get("url").filter(|_| route != "replay").map(str::to_owned));
    }
    let request = Arc::new(request);
    let served = Arc::clone(collection);
    let door = Arc::clone(&app.door);
    // A CDX request for one URL is first tried without a worker.
    let asked = Arc::clone(&request);
    let may_be_quick = route.starts_with("cdx") && collection.looks_up_quickly();
    // Every attempt at the request sees the collection as it is now.
    let snapshot = collection.snapshot();
    let work = move |attempt: &_| handler(View::new(&served, &snapshot, &door, &asked, attempt)?, &asked);
    if may_be_quick
        && cdx::is_look_up(&request)
        && let Some(response) = app.inline.answer(&app.workers, &work)
    {
        return response.map(Body::from);
    }
    app.workers.run(work).await.unwrap_or_else(|error| explain(&request, error))
}

/// WebHDFS's clients get an error in the form of an exception.
fn explain(request: &Request, error: HttpError) -> Response {
    let is_webhdfs = request.get("op").is_some() && request.segment(1) == "warcs";
    let is_to_be_repeated =
        matches!(error.status, StatusCode::SERVICE_UNAVAILABLE | StatusCode::UNAUTHORIZED);
    if is_webhdfs && !is_to_be_repeated {
        files::remote_exception(&error).into_response()
    } else {
        error.into_response()
    }
}
