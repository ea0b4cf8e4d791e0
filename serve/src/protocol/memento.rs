//! Memento (RFC 7089): the TimeGate, the TimeMap, and the links between them.

use warcstore_format::{Result, Timestamp};
use warcstore_query::{Capture, Purpose, Replaying};

use crate::collection::{View, escaped, exactly, in_path};
use crate::http::{HttpError, HttpResult, Reply, Request};
use crate::pages;
use crate::timeline::path_to;

pub(crate) const LINK_FORMAT: &str = "application/link-format";

fn original_and_gate(view: &View, url: &str) -> [String; 2] {
    [
        format!("<{}>; rel=\"original\"", escaped(url)),
        format!("<{}{}/{}>; rel=\"timegate\"", view.origin, view.collection.root, in_path(url)),
    ]
}

fn map_link(view: &View, url: &str, relation: &str) -> String {
    let path = view.path_of("timemap/link", url);
    format!("<{}{path}>; rel=\"{relation}\"; type=\"{LINK_FORMAT}\"", view.origin)
}

pub(crate) fn memento_link(view: &View, capture: &Capture, relation: &str) -> Result<String> {
    let path = path_to(view, capture, "")?;
    let date = capture.time().to_http_date();
    Ok(format!("<{}{path}>; rel=\"{relation}\"; datetime=\"{date}\"", view.origin))
}

/// The Link header of a replayed capture.
pub(crate) fn links(view: &View, capture: &Capture) -> Result<String> {
    let [original, gate] = original_and_gate(view, &capture.url());
    // Clients refuse a header of 64 KB, which four copies of a long URL would make.
    if original.len() > 2000 {
        return Ok(original);
    }
    let map = map_link(view, &capture.url(), "timemap");
    Ok([original, gate, map, memento_link(view, capture, "memento")?].join(", "))
}

pub(crate) fn time_gate(view: &View, request: &Request, url: &str) -> HttpResult {
    let malformed = || HttpError::bad("Accept-Datetime must look like Mon, 27 Jan 2014 17:12:00 GMT");
    let asked =
        request.header("accept-datetime").map(|date| Timestamp::from_http_date(date).ok_or_else(malformed));
    let time = asked.transpose()?.unwrap_or(Timestamp::MAX);
    view.note_url(url, None);
    let reply = match view.source.choose(url, time, Purpose::Page)? {
        Some(capture) => {
            view.note_capture(&capture);
            let [original, _] = original_and_gate(view, &capture.url());
            let map = map_link(view, &capture.url(), "timemap");
            let links = [original, map, memento_link(view, &capture, "memento")?].join(", ");
            let location = format!("{}{}", view.origin, path_to(view, &capture, "")?);
            Reply::redirect(&location).with("link", &links)
        }
        None => pages::not_captured(view, url, time)?,
    };
    Ok(reply.with("vary", "accept-datetime"))
}

pub(crate) fn time_map(view: View, url: String) -> HttpResult {
    view.note_url(&url, None);
    let first = view.source.first(&exactly(&url))?;
    let last = view.source.first(&exactly(&url).reverse())?;
    let (first, last) =
        first.zip(last).ok_or_else(|| HttpError::not_found(format!("there is no capture of {url}")))?;
    Ok(Reply::new(LINK_FORMAT, move |output| {
        let [original, gate] = original_and_gate(&view, &url);
        let [from, until] = [first, last].map(|end| end.time().to_http_date());
        let map = map_link(&view, &url, "self");
        write!(output, "{map}; from=\"{from}\"; until=\"{until}\",\n{gate},\n{original}")?;
        let mut captures = view.source.query(&exactly(&url))?.enumerate().peekable();
        while let Some((index, capture)) = captures.next() {
            let ends = [(index == 0, "first "), (captures.peek().is_none(), "last "), (true, "memento")];
            let relation: String = ends.iter().filter(|(holds, _)| *holds).map(|(_, word)| *word).collect();
            write!(output, ",\n{}", memento_link(&view, &capture?, &relation)?)?;
        }
        Ok(writeln!(output)?)
    }))
}
