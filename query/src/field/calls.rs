//! The fields that take an argument, such as `css(h1)`.

use serde_json::Value;
use warcstore_content::{CssSelector, Document, JsonSelector};
use warcstore_format::{Headers, Result};

use super::FieldType;
use super::built_in::Field;
use super::definition::{Cost, Definition};
use super::values::header_value;
use crate::capture::Capture;

pub(super) const CALLS: [&str; 9] = [
    "http_header(NAME)",
    "warc_header(NAME)",
    "request_header(NAME)",
    "css(SELECTOR)",
    "css_all(SELECTOR)",
    "json(PATH)",
    "json_all(PATH)",
    "label(KEY)",
    "warcinfo(NAME)",
];

/// Parses a field such as `css(h1)`. Returns `None` if `name` has none of the forms in [`CALLS`].
pub(super) fn parse_call(name: &str) -> Option<Result<Definition>> {
    let (function, argument) = name.strip_suffix(')')?.split_once('(')?;
    let header = |whole: Field, headers: fn(&Capture) -> Result<Option<Headers>>| {
        let header = argument.trim().trim_matches(['"', '\'']).to_owned();
        let lineage = [whole.lineage(), vec![header.clone()]].concat();
        Ok(Definition::new(name, whole.cost(), FieldType::Text, lineage, move |capture| {
            Ok(headers(capture)?.and_then(|all| header_value(&all, &header)).into())
        }))
    };
    let of_file = |cost: Cost, value: fn(&Capture, &str) -> Result<Option<String>>| {
        let key = argument.trim().to_owned();
        let lineage = vec!["file".to_owned(), function.to_owned(), key.clone()];
        Ok(Definition::new(name, cost, FieldType::Text, lineage, move |capture| {
            Ok(value(capture, &key)?.into())
        }))
    };
    let wants_all = function.ends_with("_all");
    Some(match function {
        _ if argument.trim().is_empty() => return None,
        "http_header" => header(Field::HttpHeaders, Capture::http_headers),
        "warc_header" => header(Field::WarcHeaders, |capture| capture.warc_headers().map(Some)),
        "request_header" => header(Field::Request, |capture| {
            Ok(capture.request()?.and_then(|request| request.http).map(|http| http.headers))
        }),
        "label" => of_file(Cost::Index, Capture::label),
        "warcinfo" => {
            of_file(Cost::Record, |capture, name| Ok(capture.warcinfo()?.get(name).map(str::to_owned)))
        }
        "css" | "css_all" => CssSelector::parse(argument).map(|selector| {
            let steps = [vec!["html".to_owned()], selector.steps.clone()].concat();
            let field_type = if wants_all { FieldType::TextList } else { FieldType::Text };
            selecting(name, field_type, steps, wants_all, move |page, most| page.select(&selector, most))
        }),
        "json" | "json_all" => JsonSelector::parse(argument.trim()).map(|selector| {
            let steps = vec!["json".to_owned(), argument.trim().to_owned()];
            selecting(name, FieldType::Any, steps, wants_all, move |json, most| selector.select(json, most))
        }),
        _ => return None,
    })
}

/// A field that gives the first of a document's matches, or all of them.
fn selecting(
    name: &str,
    field_type: FieldType,
    steps: Vec<String>,
    wants_all: bool,
    select: impl Fn(&Document, usize) -> Result<Option<Vec<Value>>, &'static str> + Send + Sync + 'static,
) -> Definition {
    let mut lineage = [Field::Content.lineage(), steps].concat();
    lineage.extend(wants_all.then(|| "all".to_owned()));
    Definition::new(name, Cost::Tree, field_type, lineage, move |capture| {
        let most = if wants_all { usize::MAX } else { 1 };
        let matches = capture.content()?.and_then(|document| capture.parsed(select(document, most)));
        Ok(if wants_all { matches.into() } else { matches.into_iter().flatten().next().into() })
    })
}
