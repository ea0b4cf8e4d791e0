//! Byte ranges of the input files, as replay tools fetch them.

use std::io::{self, Read};

use axum::http::StatusCode;
use serde_json::json;
use warcstore_query::IndexSource;
use warcstore_store::ListedBytes;

use super::ranges::ServedFile;
use super::stored_range::StoredRange;
use crate::collection::View;
use crate::http::{HttpError, HttpResult, Reply, Request, entity_tag, parse_range};

pub(crate) fn answer(view: View, request: &Request) -> HttpResult {
    let name = &request.path_from(2);
    let stored = view.snapshot.files()?.by_name.get(name).map(|(store, file)| (store, file));
    let direct = match stored {
        Some((store, file)) => file.listing().map(|_| store.listed_bytes(file)).transpose()?,
        None => view.source.archive_named(name)?.map(ListedBytes::whole),
    };
    let size = direct.as_ref().map(ListedBytes::size).or(stored.map(|(.., file)| file.stored.length));
    let size = size.ok_or_else(|| HttpError::not_found(format!("there is no file named {name:?}")))?;
    request.notes.lock().file = Some(name.clone());
    match request.get("op").map(str::to_ascii_uppercase).as_deref() {
        Some("GETFILESTATUS") => {
            let status = json!({"FileStatus": {"length": size, "type": "FILE"}});
            return Ok(Reply::text("application/json", status.to_string()));
        }
        None | Some("OPEN") => {}
        Some(other) => {
            return Err(HttpError::bad(format!("there is no op {other:?}: use OPEN or GETFILESTATUS")));
        }
    }
    let offset = request.number::<u64>("offset")?;
    let length = request.number("length")?.or(request.number("len")?);
    // Nothing tells whether a file that is known only from an index has changed, so it has no tag.
    let tag =
        stored.filter(|_| direct.is_none()).map(|(_, file)| entity_tag((file.stored, file.counts.removed)));
    let range_header = request.range_of(tag.as_deref()).filter(|_| offset.or(length).is_none());
    let asked = range_header.and_then(|header| parse_range(header, size));
    let start = offset.unwrap_or(0);
    let range = asked.clone().unwrap_or(start..start.saturating_add(length.unwrap_or(size)).min(size));
    if start > size {
        return Err(HttpError::bad(format!("the offset is past the file's {size} bytes")));
    } else if asked.is_some() && range.is_empty() {
        return Ok(Reply::text("text/plain", String::new()).ranged(&range, size));
    }
    let has_no_end = asked.is_some() && range_header.is_some_and(|header| header.trim_end().ends_with('-'));
    let is_open = has_no_end || (offset.is_some() && length.is_none());
    let file = ServedFile { name, stored, direct };
    let range = file.permitted(&view, range, is_open)?;
    let mut bytes: Box<dyn Read> = match (file.direct, stored) {
        (Some(bytes), _) => Box::new(bytes.into_range(range.clone())),
        (None, Some((store, file))) => Box::new(StoredRange::open(&view, store, file.id, range.clone())?),
        (None, None) => Box::new(io::empty()),
    };
    // Reading starts before the head is sent, so that a file that is gone or has changed gets an error.
    let mut first = Vec::new();
    (&mut bytes).take(1).read_to_end(&mut first)?;
    let mut bytes = io::Cursor::new(first).chain(bytes);
    let length = range.end - range.start;
    let reply = Reply::new("application/octet-stream", move |output| copy(&mut bytes, output))
        .with("accept-ranges", "bytes")
        .with("content-length", &length.to_string());
    let reply = match &tag {
        Some(tag) => reply.with("etag", tag),
        None => reply,
    };
    Ok(if asked.is_some() { reply.ranged(&range, size) } else { reply })
}

/// An error in the JSON form of WebHDFS, which a client turns into the Java exception that it names.
pub(crate) fn remote_exception(error: &HttpError) -> Reply {
    let (package, exception) = match error.status {
        StatusCode::NOT_FOUND | StatusCode::GONE => ("java.io", "FileNotFoundException"),
        StatusCode::BAD_REQUEST => ("java.lang", "IllegalArgumentException"),
        StatusCode::FORBIDDEN | StatusCode::UNAVAILABLE_FOR_LEGAL_REASONS => {
            ("org.apache.hadoop.security", "AccessControlException")
        }
        _ => ("java.io", "IOException"),
    };
    let class = format!("{package}.{exception}");
    let members = json!({"exception": exception, "javaClassName": class, "message": error.message});
    Reply::text("application/json", json!({"RemoteException": members}).to_string()).status(error.status)
}

/// Copies the bytes, and sends what was read even if the rest fails. A client that gave no end may want only the first
/// record, and should get it though a later one was removed.
fn copy(bytes: &mut dyn Read, output: &mut dyn io::Write) -> HttpResult<()> {
    Ok(io::copy(bytes, output).map(drop).inspect_err(|_| drop(output.flush()))?)
}
