//! The selection that a search's parameters make, and the addresses of searches like it.

use warcstore_format::{Error, Period, Result};
use warcstore_query::parts::QueryParts;
use warcstore_query::{Field, Query, is_subset_name};
use warcstore_search::Typed;

use crate::collection::View;
use crate::http::{Request, form_encoded};

const OPTIONS: [&str; 7] = ["match", "from", "to", "mime", "status", "latest", "subset"];
/// These are set by a click on a count. Each names a field that must have just that value.
const FACETS: [(&str, Field); 5] = [
    ("domain", Field::Domain),
    ("host", Field::Host),
    ("language", Field::Language),
    ("type", Field::Mime),
    ("file", Field::Filename),
];
/// Its value names a field that must be missing.
const WITHOUT: &str = "without";

/// What the form says was in its URL box when it got its domain or host. A space stands for nothing.
pub(super) const URL_OF_DOMAIN: &str = "was";

/// A search's parameters, none of them empty.
#[derive(Clone, Default)]
pub(super) struct Selection(Vec<(&'static str, String)>);

impl Selection {
    pub fn of(request: &Request) -> Selection {
        let names = ["text", "any", "images", "url"]
            .into_iter()
            .chain(OPTIONS)
            .chain(FACETS.map(|(name, _)| name))
            .chain([WITHOUT]);
        let given = names.flat_map(|name| request.all(name).map(move |value| (name, value.to_owned())));
        let selection =
            Selection(given.filter(|(name, value)| *name != "text" || !value.trim().is_empty()).collect());
        // A domain or a host that was clicked belongs to the URL that was in the box then. Another URL takes its place.
        match request.get(URL_OF_DOMAIN) {
            Some(then) if then.trim() != selection.get("url").unwrap_or_default().trim() => {
                selection.with("domain", "").with("host", "")
            }
            _ => selection,
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(known, _)| *known == name).map(|(_, value)| &**value)
    }

    /// The same with one parameter changed. An empty value takes it away.
    pub fn with(&self, name: &'static str, value: &str) -> Selection {
        let kept = self.0.iter().filter(|(known, _)| *known != name).cloned();
        Selection(kept.chain((!value.is_empty()).then(|| (name, value.to_owned()))).collect())
    }

    pub fn in_period(&self, period: &str) -> Selection {
        self.with("from", period).with("to", period)
    }

    /// The same within a year. A bound that lies inside that year stays, so that a facet never widens a search.
    pub fn within_year(&self, year: &str) -> Selection {
        let Ok(whole) = year.parse::<Period>() else { return self.clone() };
        let bound = |name: &str| self.get(name)?.parse::<Period>().ok();
        let mut narrowed = self.clone();
        if bound("from").is_none_or(|from| from.start() < whole.start()) {
            narrowed = narrowed.with("from", year);
        }
        if bound("to").is_none_or(|to| to.end() > whole.end()) {
            narrowed = narrowed.with("to", year);
        }
        narrowed
    }

    /// The captures of just this type, which may be none, or one such as `*/*` that `mime` would take for a pattern.
    pub fn of_type(&self, mime: &str) -> Selection {
        match mime {
            "" => self.with(WITHOUT, "mime"),
            _ if mime.contains(['*', ',']) || Query::all().mime(mime).check().is_err() => {
                self.with("type", mime)
            }
            _ => self.with("mime", mime),
        }
    }

    pub fn of_status(&self, status: &str) -> Selection {
        if status.is_empty() { self.with(WITHOUT, "status") } else { self.with("status", status) }
    }

    /// Each filter in force, in words.
    pub fn chips(&self) -> impl Iterator<Item = (&'static str, String)> {
        self.0.iter().filter_map(|(name, value)| {
            let words = match *name {
                "text" | "url" | "match" | "any" | "images" => return None,
                "latest" => "Only the latest capture of each URL".to_owned(),
                "from" => format!("From {value}"),
                "to" => format!("To {value}"),
                "mime" => format!("Only the type {value}"),
                WITHOUT => format!("Only captures with no {}", if value == "mime" { "type" } else { value }),
                _ => format!("Only the {name} {value}"),
            };
            Some((*name, words))
        })
    }

    /// The parameters that the form has no box for.
    pub fn unboxed(&self) -> impl Iterator<Item = &(&'static str, String)> {
        let is_facet = |name: &str| FACETS.iter().any(|(facet, _)| *facet == name);
        self.0.iter().filter(move |(name, _)| is_facet(name) || ["latest", "subset", WITHOUT].contains(name))
    }

    /// The query without its words.
    pub fn conditions(&self) -> Query {
        let add = |query: Query, (name, value): &(&str, String)| match FACETS
            .iter()
            .find(|(facet, _)| facet == name)
        {
            Some((_, field)) => query.having(field.clone(), value),
            // A query would take any other name for a path on the server.
            None if *name == "subset" => {
                query.subset(if is_subset_name(value) && !value.ends_with(".jsonl") { value } else { "" })
            }
            None if *name == WITHOUT => query.filter(if value == "status" { "status=" } else { "mime=" }),
            None if OPTIONS.contains(name) && (*name != "match" || self.get("url").is_some()) => {
                query.option(name, value)
            }
            None => query,
        };
        self.0.iter().fold(self.get("url").map_or_else(Query::all, Query::url), add)
    }

    pub fn query(&self) -> Result<Query> {
        let mut query = self.conditions();
        if let Some(words) = self.get("text") {
            query = query.with_words(Typed { words: words.to_owned(), takes_any: self.get("any").is_some() });
        }
        query.check().map(|()| query)
    }

    /// What is wrong with the selection, and the parameters that are to blame.
    pub fn mistake(&self) -> Option<(Error, Vec<&'static str>)> {
        let alone = self.0.iter().find_map(|(name, value)| {
            // The command line takes `20141` for October to December. In a form it is far more likely a slip.
            let is_cut =
                value.trim().len() % 2 == 1 && value.trim().bytes().all(|byte| byte.is_ascii_digit());
            let mistake = match *name {
                "from" | "to" if is_cut => Error::InvalidArgument(format!(
                    "{value:?} is not a date: write one such as 2014, 2014-01 or 2014-01-27"
                )),
                _ => Selection::default().with(name, value).query().err()?,
            };
            Some((mistake, vec![*name]))
        });
        let are_dates_wrong = self.in_period("").query().is_ok();
        alone.or_else(|| {
            Some((
                self.query().err()?,
                if are_dates_wrong { vec!["from", "to"] } else { vec!["url", "match"] },
            ))
        })
    }

    /// The address of a route below the collection, such as `search`, for this selection.
    pub fn path(&self, view: &View, route: &str) -> String {
        let written: Vec<_> =
            self.0.iter().map(|(name, value)| format!("{name}={}", form_encoded(value))).collect();
        format!("{}/{route}?{}", view.collection.root, written.join("&"))
    }

    pub fn search(&self, view: &View) -> String {
        self.path(view, "search")
    }
}
