//! The JSON lines that Browsertrix Crawler writes. They tell of pages, and not of each image or script.

use serde::Deserialize;
use serde_json::Value;

use super::{LogEvent, LogLine};
use crate::time::Period;

/// How the messages about a page that did not load begin. Later versions add words such as ": will retry".
const FAILURES: [&str; 8] = [
    "Page Load Failed",
    "Page Load Timeout",
    "Page Load Error",
    "Page Invalid Status",
    "Page Crashed on Load",
    "Page is an empty non-200 response",
    "Seed Page Load",
    "Direct fetch of page URL timed out",
];

/// Parts of Chromium's messages, each with Heritrix's code for the same cause.
const CAUSES: [(&str, i32); 9] = [
    ("err_name_", -1),
    ("err_connection_refused", -2),
    ("err_address_unreachable", -2),
    ("err_connection_reset", -3),
    ("err_connection_closed", -3),
    ("err_empty_response", -3),
    ("timed_out", -4),
    ("timed out", -4),
    ("timeout", -4),
];

#[derive(Deserialize)]
struct Members {
    timestamp: String,
    /// Only its presence matters, which tells this log from other JSON.
    #[serde(rename = "logLevel")]
    _level: String,
    context: String,
    message: String,
    #[serde(default)]
    details: Value,
}

pub(super) fn parse(json: &[u8]) -> Result<Option<LogLine<'static>>, &'static str> {
    let members: Members =
        serde_json::from_slice(json).map_err(|_| "this line of the crawl log is not one of Browsertrix's")?;
    let time =
        members.timestamp.parse::<Period>().map_err(|_| "this line of the crawl log has no valid time")?;
    let Some(url) = page_of(&members.details) else { return Ok(None) };
    let event = event_of(&members);
    let cause = members.details["msg"].as_str().unwrap_or_default();
    let http_status = members.details["status"].as_i64().filter(|status| (400..1000).contains(status));
    let words = format!("{} {}", members.message, cause.replace(&url, "")).to_ascii_lowercase();
    let code = CAUSES.iter().find(|(part, _)| words.contains(part)).map(|(_, code)| *code);
    let is_failure = matches!(event, LogEvent::PageFailed | LogEvent::PageGivenUp);
    Ok(Some(LogLine {
        event,
        time: time.start(),
        status: if is_failure { http_status.map(|status| status as i32).or(code) } else { None },
        size: None,
        url: url.into_bytes().into(),
        hop_path: None,
        via: None,
        mime: None,
        milliseconds: None,
        digest: None,
        seed: None,
        // Commas would split the message into several annotations.
        annotations: is_failure.then(|| members.message.replace(',', ";").into_bytes().into()),
    }))
}

/// The URL that a line is about. The crawl's statistics name the pages that are under way, each as JSON within a string.
fn page_of(details: &Value) -> Option<String> {
    if let Some(url) = details["page"].as_str().or(details["url"].as_str()) {
        return Some(url.to_owned());
    }
    let pending: Value = serde_json::from_str(details["pendingPages"][0].as_str()?).ok()?;
    pending["url"].as_str().map(str::to_owned)
}

fn event_of(members: &Members) -> LogEvent {
    match members.message.as_str() {
        "Page Finished" => LogEvent::PageLoaded,
        "Page Load Failed" if members.context == "pageStatus" => LogEvent::PageGivenUp,
        message if FAILURES.iter().any(|start| message.starts_with(start)) => LogEvent::PageFailed,
        _ => LogEvent::Remark,
    }
}
