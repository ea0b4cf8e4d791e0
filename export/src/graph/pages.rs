//! Reading what one page adds to a graph.

use std::collections::BTreeSet;
use std::iter::Peekable;

use serde_json::Value;
use warcstore_content::may_be_html;
use warcstore_format::Result;
use warcstore_format::surt::surt;
use warcstore_query::{Capture, CaptureResponse, Captures, Field};

use super::completeness::Targets;
use super::level::Level;

/// What decides which pages are read, and what is taken from them.
#[derive(Clone)]
pub(super) struct Reading {
    pub level: Level,
    pub period: Option<Field>,
    pub follows_redirects: bool,
    pub counts_once: bool,
    pub has_details: bool,
    /// The two hosts whose targets are compared.
    pub pair: Option<[String; 2]>,
}

/// The items that a page adds to each sorter.
#[derive(Default)]
pub(super) struct PageItems {
    /// For `Network::read`.
    pub edges: Vec<String>,
    /// For [`Targets::add`].
    pub targets: Vec<String>,
    /// The period, the target, the page's place in the pair, and the target's label.
    pub of_pair: Vec<String>,
    /// The period and the host, and how many links stay within it.
    pub internal: Option<(String, u64)>,
    /// How many distinct URLs it links to and how many of those are held, and then the same for its embeds.
    pub held: Option<[u64; 4]>,
}

/// The web addresses among a page's links, each with whether it is a link and not an embed.
pub(super) fn web_links(links: &Value) -> impl Iterator<Item = (&str, bool)> {
    let all = links
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|link| Some((link["url"].as_str()?, link["kind"] == "link")));
    all.filter(|(url, _)| url.starts_with("http:") || url.starts_with("https:"))
}

impl Reading {
    fn period_of(&self, page: &Capture) -> String {
        let value = self.period.as_ref().and_then(|period| page.field(period).ok());
        value.map(|value| warcstore_query::text_of(&value).into_owned()).unwrap_or_default()
    }

    /// The captures to read.
    pub fn pages(&self, captures: Captures) -> impl Iterator<Item = Result<Capture>> {
        let is_wanted = |page: &Capture| {
            may_be_html(page.mime()) || (self.follows_redirects && page.redirect().is_some())
        };
        let mut pages = captures.filter(move |page| page.as_ref().map_or(true, is_wanted)).peekable();
        std::iter::from_fn(move || pages.next().map(|first| self.standing_for(first?, &mut pages)))
    }

    /// If a page counts once, the last success among its captures in a period, or else the last of them.
    fn standing_for(
        &self,
        mut best: Capture,
        rest: &mut Peekable<impl Iterator<Item = Result<Capture>>>,
    ) -> Result<Capture> {
        let is_success = |page: &Capture| page.status().is_none_or(|status| status < 300 || status == 304);
        let repeats = |next: &Capture, best: &Capture| {
            next.urlkey() == best.urlkey() && self.period_of(next) == self.period_of(best)
        };
        while let Some(next) =
            rest.next_if(|next| self.counts_once && next.as_ref().is_ok_and(|next| repeats(next, &best)))
        {
            best = Some(next?).filter(|next| is_success(next) || !is_success(&best)).unwrap_or(best);
        }
        Ok(best)
    }

    pub fn read(&self, page: &Capture) -> Result<Option<PageItems>> {
        let url = page.url();
        let period = self.period_of(page);
        // The body of a redirect mostly just repeats its target.
        let links = match page.response()?.destination().filter(|_| self.follows_redirects) {
            Some(target) => serde_json::json!([{"url": target.as_str(), "kind": "link"}]),
            None => page.field(&Field::Links)?,
        };
        let Some((from, from_label)) = self.level.node(&url).filter(|_| links.is_array()) else {
            return Ok(None);
        };
        let host_of = |url: &str| Level::Host.node(url).map(|(host, _)| host);
        let own_host = host_of(&url).unwrap_or_default();
        let side = self.pair.as_ref().and_then(|pair| pair.iter().position(|host| *host == own_host));
        // A page with no links is a node all the same.
        let mut items =
            PageItems { edges: vec![format!("{period}\0{from}\0\0{from_label}")], ..PageItems::default() };
        for (target, is_link) in web_links(&links) {
            items.targets.push(Targets::item(target, if is_link { "link" } else { "embed" }, &url));
            let Some((to, label)) = is_link.then(|| self.level.node(target)).flatten() else { continue };
            items.of_pair.extend(
                side.filter(|_| self.level == Level::Page || to != from)
                    .map(|side| format!("{period}\0{to}\0{side}\0{label}")),
            );
            items.edges.extend((to != from).then(|| format!("{period}\0{from}\0{to}\0{label}")));
        }
        if self.has_details {
            let within = web_links(&links)
                .filter(|(target, is_link)| *is_link && host_of(target).as_ref() == Some(&own_host));
            items.internal = Some((format!("{period}\0{own_host}"), within.count() as u64));
            let held = items.held.insert([0; 4]);
            for (key, is_link) in web_links(&links)
                .map(|(target, is_link)| (surt(target.as_bytes()), is_link))
                .collect::<BTreeSet<_>>()
            {
                let at = if is_link { 0 } else { 2 };
                held[at] += 1;
                held[at + 1] += u64::from(page.source_has_content(&key)?);
            }
        }
        Ok(Some(items))
    }
}
