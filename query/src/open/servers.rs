//! A CDX server as a source.

use std::sync::Arc;

use warcstore_format::surt::url_of_key;
use warcstore_format::{Error, Result};
use warcstore_input::cdx_server::{CdxServer, Narrowing, Scope};

use super::Source;
use super::recognise::SourceKind;
use crate::select::{KEY_END, Query, SurtRange};
use crate::source::ServerSelection;

impl Source {
    /// Asks a CDX server this many times a second, in place of the limits that public archives set. It is for a server of your own.
    pub fn rate(self, requests_a_second: f64) -> Result<Source> {
        let not_a_server = || Error::InvalidArgument("only a CDX server has a rate".to_owned());
        let server = self.server().ok_or_else(not_a_server)?.at_rate(requests_a_second)?;
        Ok(Source { kind: SourceKind::Server(Arc::new(server)), ..self })
    }

    pub(super) fn server(&self) -> Option<&CdxServer> {
        if let SourceKind::Server(server) = &self.kind { Some(server) } else { None }
    }
}

/// What a server is asked for a query that covers these keys.
pub(super) fn selection_of(query: &Query, keys: &SurtRange) -> Result<ServerSelection> {
    let starts = keys.clone().into_prefixes();
    if starts.iter().any(String::is_empty) {
        let message =
            "a CDX server cannot list all that it has; give a URL, such as '*.example.com', or --urls";
        return Err(Error::InvalidArgument(message.to_owned()));
    }
    let has = |start: String| starts.binary_search(&start).is_ok();
    let scope_of = |start: &String| {
        if let Some(key) = start.strip_suffix(KEY_END) {
            // The server makes its own key of the URL, which may keep what ours drops.
            return Scope {
                url: query.spelling_of(keys, key).unwrap_or_else(|| url_of_key(key)),
                matching: "exact",
            };
        }
        let name = start
            .strip_suffix(")/")
            .or(start.strip_suffix([')', ',', ':']))
            .filter(|name| !name.contains(')'));
        match name {
            Some(name) if has(format!("{name},")) => {
                Scope { url: url_of_key(&format!("{name})/")), matching: "domain" }
            }
            Some(name) if start.contains(')') => {
                Scope { url: url_of_key(&format!("{name})/")), matching: "host" }
            }
            _ => Scope { url: url_of_key(start.trim_end_matches('?')), matching: "prefix" },
        }
    };
    let conditions = &query.conditions;
    Ok(ServerSelection {
        scopes: starts.iter().map(|start| (start.clone(), scope_of(start))).collect(),
        narrowing: Narrowing {
            from: conditions.from,
            to: conditions.to,
            statuses: conditions.statuses.clone(),
            mimes: conditions.mimes.clone(),
            excludes_revisits: conditions.excludes_revisits,
        },
        is_narrowed: conditions.tests_time() || conditions.tests_facts(),
    })
}
