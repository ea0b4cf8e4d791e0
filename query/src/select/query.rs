//! What to select, and in which order.

use std::sync::Arc;

use warcstore_format::post::{key_of_sent_form, names_method};
use warcstore_format::surt::split_key;
use warcstore_format::text::url_text;
use warcstore_format::{Error, Period, Result, Timestamp, is_crawlers_own, with_scheme};
use warcstore_input::UrlList;
use warcstore_text::{Question, Typed};

use super::conditions::IndexConditions;
use super::distinct::Distinct;
use super::filter::Filter;
use super::list_keys::ListKeys;
use super::pattern::Pattern;
use super::subset::Members;
use super::surt_range::{KEY_END, Match, SurtRange};
use crate::field::Field;

/// A time as a query takes it: text such as `"2008"` or `"2008-04-30T22:48+02:00"`, or a parsed value.
pub trait IntoPeriod {
    /// The period that the value names.
    fn into_period(self) -> Result<Period>;
}

macro_rules! parsed_as_period {
    ($($text:ty),*) => {$(
        impl IntoPeriod for $text {
            fn into_period(self) -> Result<Period> { Ok(self.parse()?) }
        }
    )*};
}
parsed_as_period!(&str, &String, String);

impl IntoPeriod for Period {
    fn into_period(self) -> Result<Period> {
        Ok(self)
    }
}

impl IntoPeriod for Timestamp {
    fn into_period(self) -> Result<Period> {
        Ok(self.into())
    }
}

/// The captures within a range of URL keys. It takes in all the stores, since the copies of a capture may lie in any.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    /// The first key.
    pub first: String,
    /// The key after the last, if there is a limit.
    pub end: Option<String>,
}

impl Partition {
    /// The query, for the captures of this partition alone.
    pub fn confine(self, query: Query) -> Query {
        Query { partition: Some(self), ..query }
    }
}

/// A selection of captures. Every condition that is set must hold.
///
/// Captures come in order of URL key, then time, then file name and offset. The methods that parse text
/// do not fail: the first mistake is reported by [`Query::check`], or when the query is run.
#[derive(Clone, Default)]
#[must_use]
pub struct Query {
    pub(crate) url: Option<Vec<u8>>,
    pub(crate) matching: Option<Match>,
    /// Starts of row keys, in order, which stand in place of a URL.
    pub(crate) prefixes: Option<Vec<String>>,
    pub(crate) list: Option<Arc<UrlList>>,
    /// The column of the list that the option `urls` is about to read.
    pub(super) list_column: Option<String>,
    pub(crate) subset: Option<String>,
    /// What the source makes of the list and the subset, each time that the query is run.
    pub(crate) list_keys: Option<Arc<ListKeys>>,
    pub(crate) members: Option<Arc<Members>>,
    pub(crate) conditions: IndexConditions,
    pub(crate) filters: Vec<Filter>,
    pub(crate) patterns: Vec<Arc<Pattern>>,
    /// Each search for words, as it was typed.
    pub(crate) searches: Vec<Typed>,
    pub(crate) question: Option<Question>,
    /// Words that are tested only after every step, even the limit.
    pub(crate) last_question: Option<Question>,
    /// The same for filters.
    pub(crate) last_filters: Vec<Filter>,
    pub(crate) closest: Option<Period>,
    pub(crate) lists_every_copy: bool,
    pub(crate) is_latest: bool,
    pub(crate) is_reversed: bool,
    pub(crate) collapses: Vec<(Field, Option<usize>)>,
    pub(crate) distinct: Option<Distinct>,
    pub(crate) sample: Option<u64>,
    pub(super) seed: Option<u64>,
    pub(crate) limit: Option<u64>,
    pub(crate) prefetched: Vec<Field>,
    pub(crate) prefetches_bodies: bool,
    defined: Vec<Field>,
    pub(crate) partition: Option<Partition>,
    /// The SURT key and the second that the results start at.
    pub(crate) start: Option<(String, Timestamp)>,
    mistake: Option<String>,
}

impl Query {
    /// A test of whether the query's URL pattern covers a URL key.
    pub fn url_test(&self) -> Result<impl Fn(&str) -> bool + use<>> {
        self.written_range().map(|surt_range| move |urlkey: &str| surt_range.contains(urlkey))
    }

    /// The URL or URL pattern that the query was made with, and the way to match it if one was set.
    pub fn url_pattern(&self) -> Option<(&[u8], Option<Match>)> {
        Some((self.url.as_deref()?, self.matching))
    }

    /// The list of addresses that it selects by, if any.
    pub fn url_list(&self) -> Option<&UrlList> {
        self.list.as_deref()
    }

    /// Every capture.
    pub fn all() -> Query {
        Query::default()
    }

    /// The captures of a URL. `example.com/a/*` means a prefix, and `*.example.com` a domain.
    pub fn url(url: impl AsRef<[u8]>) -> Query {
        Query { url: Some(url.as_ref().to_vec()), ..Query::default() }
    }

    /// Says how the URL is matched, instead of leaving that to its wildcards.
    pub fn matching(self, matching: Match) -> Query {
        Query { matching: Some(matching), ..self }
    }

    /// Keeps the captures of a list's URLs, prefixes and domains. If the query has no URL of its own,
    /// [`Query::matching`] applies to each entry that has no wildcard.
    pub fn urls(self, list: UrlList) -> Query {
        Query { list: Some(Arc::new(list)), ..self }
    }

    /// Keeps the captures of one of the source's subsets, or of the subset in a file if this is a path.
    pub fn subset(self, name: &str) -> Query {
        Query { subset: Some(name.to_owned()), ..self }
    }

    /// Keeps the earliest capture of each main text, and none that has no such text. It comes after [`Query::latest`] and
    /// [`Query::collapse`], and before [`Query::sample`].
    pub fn distinct(self, distinct: Distinct) -> Query {
        Query { distinct: Some(distinct), ..self }
    }

    /// Keeps this many captures, chosen at random and in their order. Every source gives the same ones.
    pub fn sample(self, count: u64) -> Query {
        Query { sample: Some(count), ..self }
    }

    /// Draws another sample. The default is 0.
    pub fn seed(self, seed: u64) -> Query {
        Query { seed: Some(seed), ..self }
    }

    /// Keeps captures from the start of this period on.
    pub fn from(self, time: impl IntoPeriod) -> Query {
        self.with(time.into_period(), |query, period| query.conditions.from = Some(period.start()))
    }

    /// Keeps captures up to the end of this period: `"2008"` takes in the whole year.
    pub fn to(self, time: impl IntoPeriod) -> Query {
        self.with(time.into_period(), |query, period| query.conditions.to = Some(period.end()))
    }

    /// Orders captures by their distance from this period. In a tie, the earlier capture comes first.
    pub fn closest(self, time: impl IntoPeriod) -> Query {
        self.with(time.into_period(), |query, period| query.closest = Some(period))
    }

    /// Keeps the newest capture of each URL key, among those that pass the other conditions. Within a day of the newest,
    /// a page comes before a redirect to its own key, and the host and letter case that were asked for before others.
    pub fn latest(self) -> Query {
        Query { is_latest: true, ..self }
    }

    /// Keeps a MIME type such as `text/html`, or a kind such as `image/*`.
    /// Several, given with commas or in further calls, are alternatives.
    pub fn mime(mut self, mime: &str) -> Query {
        let added = self.conditions.add_mimes(mime);
        self.with(added, |_, ()| {})
    }

    /// Keeps an HTTP status such as `200`, or a class such as `"3xx"`.
    /// Several, given with commas or in further calls, are alternatives.
    pub fn status(mut self, status: impl ToString) -> Query {
        let added = self.conditions.add_statuses(&status.to_string());
        self.with(added, |_, ()| {})
    }

    /// Gives a capture once for each file that holds it, and not just from its soundest copy.
    pub fn every_copy(self) -> Query {
        Query { lists_every_copy: true, ..self }
    }

    /// Leaves out revisits.
    pub fn no_revisits(mut self) -> Query {
        self.conditions.excludes_revisits = true;
        self
    }

    /// Keeps captures for which an expression holds: a [`Field`], then `=`, `!=`, `~` (regex), `!~`, `<`,
    /// `<=`, `>` or `>=`, then a value, which may be in quotes.
    pub fn filter(self, expression: &str) -> Query {
        let filter = Filter::parse(expression, |name| self.field_named(name));
        self.with(filter, |query, filter| query.filters.push(filter))
    }

    /// Like [`Query::filter`], but it keeps some of what the query would give so far, and adds nothing to that. `filter` comes
    /// before steps such as [`Query::latest`] and [`Query::sample`], which then choose among other captures.
    pub fn narrow(self, expression: &str) -> Query {
        if !self.thins_out() {
            return self.filter(expression);
        }
        let filter = Filter::parse(expression, |name| self.field_named(name));
        self.with(filter, |query, filter| query.last_filters.push(filter))
    }

    /// Refuses work that gives the steps another meaning, if a filter is to come after those.
    pub(crate) fn check_is_not_narrowed(&self, work: &str) -> Result<()> {
        if self.last_filters.is_empty() {
            return Ok(());
        }
        Err(Error::InvalidArgument(format!(
            "a {work} applies latest, collapse, distinct, sample and limit to what it finds, so give its filters to the query itself, or save the result as a subset"
        )))
    }

    /// Keeps captures whose field has just this value. Unlike [`Query::filter`], it takes any text as it is.
    pub fn having(mut self, field: Field, value: &str) -> Query {
        self.filters.push(Filter::of_value(field, value));
        self
    }

    /// Lets later calls of [`Query::filter`] and [`Query::collapse`] name a field of your own.
    pub fn define(mut self, field: Field) -> Query {
        self.defined.push(field);
        self
    }

    /// The field with a name: one of your own that the query has defined, or else a built-in one.
    pub fn field_named(&self, name: &str) -> Result<Field> {
        let own = self.defined.iter().rev().find(|field| field.name() == name.trim());
        own.cloned().map_or_else(|| name.parse(), Ok)
    }

    /// The same for a field to group by, where `file` stands for `filename`.
    pub fn field_to_group_by(&self, name: &str) -> Result<Field> {
        let usual = name.trim().to_ascii_lowercase();
        self.field_named(name).or_else(|error| match usual.as_str() {
            "file" => Ok(Field::Filename),
            _ => usual.parse().map_err(|_| error),
        })
    }

    /// Keeps captures whose decoded body matches a regular expression.
    pub fn contains(self, regex: &str) -> Query {
        self.with(Pattern::new(regex), |query, pattern| query.patterns.push(Arc::new(pattern)))
    }

    /// Keeps captures whose title or text has all these words, whatever their case or accents. It knows `"a phrase"`,
    /// `OR`, `-not`, parentheses, `prefix*`, `"near words"~5` and `title:word`. A revisit matches as its original does.
    pub fn text(mut self, words: &str) -> Query {
        self.searches.push(Typed { words: words.to_owned(), takes_any: false });
        self.parsing_searches()
    }

    pub(crate) fn parsing_searches(self) -> Query {
        let question = Question::parse(&self.searches);
        self.with(question, |query, question| query.question = Some(question))
    }

    /// If the query has words, a query for the captures with text among which a trend looks for them. Its steps, such as
    /// [`Query::latest`], choose among all those captures.
    pub fn searched_captures(&self) -> Option<Query> {
        self.question.as_ref()?;
        Some(Query { searches: Vec::new(), question: Some(Question::anything()), ..self.clone() })
    }

    /// Those of [`Query::searched_captures`] that have the words. If the query has none, it is the query itself.
    pub fn matches_among_searched(&self) -> Query {
        match self.searched_captures() {
            Some(searched) if self.thins_out() => Query { last_question: self.question.clone(), ..searched },
            _ => self.clone(),
        }
    }

    /// Keeps the first of neighbouring captures that agree in a field: `digest`, say, or `timestamp:8`
    /// to compare just the first 8 characters.
    pub fn collapse(self, field: &str) -> Query {
        let counted =
            field.rsplit_once(':').and_then(|(name, count)| Some((name, Some(count.parse().ok()?))));
        let (name, count) = counted.unwrap_or((field, None));
        let field = self.field_named(name);
        self.with(field, |query, field| query.collapses.push((field, count)))
    }

    /// Turns the order around.
    pub fn reverse(self) -> Query {
        Query { is_reversed: true, ..self }
    }

    /// Stops after this many captures.
    pub fn limit(self, limit: u64) -> Query {
        Query { limit: Some(limit), ..self }
    }

    /// Works out these fields ahead of the caller, on all cores. This changes speed, never results.
    pub fn prefetch(mut self, fields: impl IntoIterator<Item = Field>) -> Query {
        self.prefetched.extend(fields);
        self
    }

    /// Reads bodies ahead of the caller, on all cores. This changes speed, never results.
    pub fn prefetch_bodies(self) -> Query {
        Query { prefetches_bodies: true, ..self }
    }

    /// Reports the first mistake in the query, without running it.
    pub fn check(&self) -> Result<()> {
        self.surt_range().map(drop)
    }

    /// Reports the first value that could not be parsed. Unlike [`Query::check`], it does not mind options that are yet to come.
    pub fn check_values(&self) -> Result<()> {
        self.mistake.clone().map_or(Ok(()), |mistake| Err(Error::InvalidArgument(mistake)))
    }

    /// The keys that the query covers, unless it has a mistake.
    pub(crate) fn surt_range(&self) -> Result<SurtRange> {
        Ok(match self.written_range()? {
            // The URL's own parameters cannot be told from those of the body, so all keys with its path are tried.
            SurtRange::Key(key) if names_method(&key) => {
                SurtRange::Prefixes([KEY_END, "?"].map(|next| format!("{}{next}", split_key(&key).0)).into())
            }
            range => range,
        })
    }

    /// Whether it selects a crawler's own record with this key. A selection by host or domain passes over those.
    pub(super) fn reaches_crawlers_own(&self, urlkey: &str) -> bool {
        let by_url = self.url.as_deref().is_some_and(is_crawlers_own)
            || self.written_range().is_ok_and(|range| !range.is_of_hosts());
        by_url && self.list_keys.as_ref().is_none_or(|keys| keys.reaches_crawlers_own(urlkey))
    }

    /// The URL that was asked for with this key, if the query names one.
    pub(crate) fn spelling_of(&self, surt_range: &SurtRange, urlkey: &str) -> Option<String> {
        let is_one_url = matches!(surt_range, SurtRange::Key(_)) || !self.post_keys().is_empty();
        match &self.url {
            Some(url) if is_one_url => Some(url_text(url).into_owned()),
            _ => self.list_keys.as_ref()?.spelling_of(urlkey).map(str::to_owned),
        }
    }

    /// If the query is a look-up whose URL names a request's method, the keys that it may mean.
    pub(super) fn post_keys(&self) -> Vec<String> {
        let Some(url) = self.url.as_ref().filter(|url| url.contains(&b'=')) else { return Vec::new() };
        match self.written_range() {
            Ok(SurtRange::Key(key)) if names_method(&key) => {
                [key].into_iter().chain(key_of_sent_form(&url_text(&with_scheme(url)))).collect()
            }
            _ => Vec::new(),
        }
    }

    fn written_range(&self) -> Result<SurtRange> {
        self.check_values()?;
        let from = self.conditions.from.unwrap_or(Timestamp::MIN);
        let to = self.conditions.to.unwrap_or(Timestamp::MAX);
        if from > to {
            let message =
                format!("the time range starts at {}, after it ends at {}", from.to_iso(), to.to_iso());
            return Err(Error::InvalidArgument(message));
        }
        match &self.prefixes {
            _ if self.seed.is_some() && self.sample.is_none() => {
                Err(Error::InvalidArgument("a seed needs a sample".to_owned()))
            }
            _ if self.list_column.is_some() => {
                Err(Error::InvalidArgument("a column needs a list of URLs to be read after it".to_owned()))
            }
            Some(prefixes) => Ok(SurtRange::of_prefixes(prefixes.clone())),
            None if self.url.is_none() && self.list.is_some() => Ok(SurtRange::Everything),
            None => SurtRange::new(self.url.as_deref(), self.matching),
        }
    }

    /// The same conditions, with nothing that comes after them.
    pub(crate) fn without_steps(self) -> Query {
        Query {
            closest: None,
            is_reversed: false,
            is_latest: false,
            collapses: Vec::new(),
            distinct: None,
            sample: None,
            seed: None,
            limit: None,
            last_filters: Vec::new(),
            last_question: None,
            prefetched: Vec::new(),
            ..self
        }
    }

    /// Whether it has any of the steps that choose among the captures which pass its conditions, or reorder them.
    pub(crate) fn has_steps(&self) -> bool {
        !self.is_in_key_order() || self.thins_out()
    }

    /// Whether it has a step that chooses among the captures which pass its conditions, such as [`Query::latest`].
    pub fn thins_out(&self) -> bool {
        self.is_latest
            || !self.collapses.is_empty()
            || self.distinct.is_some()
            || self.sample.or(self.limit).is_some()
    }

    /// Whether the captures come in rising order of key and time.
    pub fn is_in_key_order(&self) -> bool {
        self.closest.is_none() && !self.is_reversed
    }

    /// Leaves out what comes before this key and second, in the query's direction.
    pub fn starting_at(self, urlkey: &str, time: Timestamp) -> Query {
        Query { start: Some((urlkey.to_owned(), time)), ..self }
    }

    pub(crate) fn filters_on(&self, field: &Field) -> bool {
        self.filters.iter().any(|filter| filter.field == *field)
    }

    /// Applies a parsed argument, or keeps its error as the query's mistake if it is the first.
    pub(super) fn with<T>(mut self, parsed: Result<T>, apply: impl FnOnce(&mut Query, T)) -> Query {
        match parsed {
            Ok(value) => apply(&mut self, value),
            Err(error) => self.mistake = self.mistake.or(Some(error.to_string())),
        }
        self
    }
}
