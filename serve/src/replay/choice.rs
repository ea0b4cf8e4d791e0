//! Which capture a replay URL means.

use url::Url;
use warcstore_format::surt::surt;
use warcstore_format::{Result, Timestamp};
use warcstore_query::{Capture, Captures};

use crate::collection::{View, escaped};
use crate::memento::exactly;
use crate::reply::Outcome;
use crate::request::period_of;

const MODIFIERS: [&str; 10] = ["", "id_", "im_", "js_", "cs_", "oe_", "if_", "fr_", "fw_", "mp_"];

/// How many captures are tried for one that does not redirect to itself.
pub(super) const MAX_CANDIDATES: u64 = 100;

/// What comes before the URL in a replay path: `2014`, `20140127171200id_` or `20140127171200-2`.
pub(crate) struct Wanted {
    pub(super) time: Timestamp,
    /// Which of the captures of that very second, counted from 1.
    number: Option<usize>,
    pub(super) modifier: &'static str,
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

impl Wanted {
    /// Nothing, if this part of a path is something else.
    pub fn parse(text: &str) -> Outcome<Option<Wanted>> {
        let (digits, rest) = split_digits(text);
        let numbered = rest.strip_prefix('-').filter(|_| digits.len() == 14).map(split_digits);
        let numbered = numbered.and_then(|(number, rest)| Some((Some(number.parse().ok()?), rest)));
        let (number, rest) = numbered.unwrap_or((None, rest));
        let Some(modifier) = MODIFIERS.into_iter().find(|&known| known == rest).filter(|_| !text.is_empty())
        else {
            return Ok(None);
        };
        let time = if digits.is_empty() { Timestamp::MAX } else { period_of(digits)?.end() };
        Ok(Some(Wanted { time, number, modifier }))
    }

    pub(super) fn find(&self, view: &View, url: &str) -> Result<Option<Capture>> {
        if let Some(number) = self.number {
            return of_second(view, url, self.time)?
                .zip(1..)
                .find(|(found, at)| found.is_err() || *at == number)
                .map(|(found, _)| found)
                .transpose();
        } else if self.modifier == "id_" {
            // A client that names a redirect exactly wants that record, and following it leads elsewhere.
            let is_named = |capture: &Capture| {
                capture.url() == url && destination(capture).is_some_and(|target| target.as_str() != url)
            };
            let mut second = of_second(view, url, self.time)?.take(MAX_CANDIDATES as usize);
            if let Some(named) = second.find(|found| found.as_ref().map_or(true, is_named)) {
                return named.map(Some);
            }
        }
        choose(view, url, self.time)
    }
}

fn of_second(view: &View, url: &str, time: Timestamp) -> Result<Captures> {
    view.source.query(&exactly(url).from(time).to(time))
}

/// The path that replays this capture, and no other of its second.
pub(crate) fn path_to(view: &View, capture: &Capture, modifier: &'static str) -> Result<String> {
    let (url, time) = (capture.url(), capture.time());
    let is_it = |other: &Capture| other.is_in_file_of(capture) && other.offset() == capture.offset();
    let is_alone = of_second(view, &url, time)?.nth(1).is_none();
    let mut number = String::new();
    if !is_alone
        && !(Wanted { time, number: None, modifier })
            .find(view, &escaped(&url))?
            .is_some_and(|found| is_it(&found))
    {
        let position = of_second(view, &url, time)?.position(|found| found.is_ok_and(|found| is_it(&found)));
        number.extend(position.map(|position| format!("-{}", position + 1)));
    }
    Ok(view.path_of(format_args!("{time}{number}{modifier}"), &url))
}

pub(super) fn destination(capture: &Capture) -> Option<Url> {
    Url::options().base_url(Url::parse(&capture.url()).ok().as_ref()).parse(capture.redirect()?).ok()
}

/// A redirect from http to https, or to `www.`, has its own key as its target, and would loop.
pub(super) fn redirects_to_itself(capture: &Capture) -> bool {
    destination(capture).is_some_and(|target| surt(target.as_str().as_bytes()) == capture.urlkey())
}

/// The nearest capture that can be shown. Of those in one second, that with the very URL is preferred.
pub(crate) fn choose(view: &View, url: &str, time: Timestamp) -> Result<Option<Capture>> {
    let mut chosen: Option<Capture> = None;
    for capture in view.source.query(&exactly(url).closest(time).limit(MAX_CANDIDATES))? {
        let capture = capture?;
        if chosen.as_ref().is_some_and(|chosen| {
            chosen.url() == url || chosen.time().unix_seconds() != capture.time().unix_seconds()
        }) {
            break;
        }
        let is_better = chosen.is_none() || capture.url() == url;
        if is_better && !redirects_to_itself(&*capture.response()?) {
            chosen = Some(capture);
        }
    }
    Ok(chosen)
}
