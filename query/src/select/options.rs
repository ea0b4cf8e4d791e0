//! The options of a selection, by the names that users give them.
//!
//! A line here makes a method of [`Query`] an option of every command, of Python's `query` and of Spark's reader.

use warcstore_format::Error;
use warcstore_input::UrlList;

use super::query::Query;

/// One way to narrow or order a selection.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SelectionOption {
    /// Its name, as in `--no-revisits`.
    pub name: &'static str,
    /// What it takes.
    pub value: OptionValue,
    /// Whether it judges each capture alone. Only then can the partitions of a query run on different machines.
    pub is_per_capture: bool,
    /// What it does, in a line.
    pub help: &'static str,
    apply: Apply,
}

type Apply = fn(Query, &str) -> Query;

/// What a [`SelectionOption`] takes. The text is a placeholder for help, such as `TIME`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum OptionValue {
    /// Nothing.
    Flag,
    /// One value.
    One(&'static str),
    /// A value each time that it is given.
    Several(&'static str),
    /// One of these words.
    Choice(&'static str, &'static [&'static str]),
}

/// An option that judges each capture alone.
const fn test(name: &'static str, value: OptionValue, apply: Apply, help: &'static str) -> SelectionOption {
    SelectionOption { name, value, is_per_capture: true, help, apply }
}

/// An option that works on the sequence of captures as a whole.
const fn step(name: &'static str, value: OptionValue, apply: Apply, help: &'static str) -> SelectionOption {
    SelectionOption { is_per_capture: false, ..test(name, value, apply, help) }
}

impl Query {
    /// Every option of a selection.
    #[rustfmt::skip]
    pub const OPTIONS: &[SelectionOption] = &[
        test("match", OptionValue::Choice("HOW", &["exact", "prefix", "host", "domain"]), with_matching,
            "How the URL is matched [default: by its wildcards]"),
        test("urls-column", OptionValue::One("NAME"), |query, name| query.with(Ok(name.to_owned()), |query, name| query.list_column = Some(name)),
            "The heading or the number of the column of --urls that has the addresses [default: found]"),
        test("urls", OptionValue::One("FILE"), with_list,
            "A list of URLs, prefixes and domains: one on each line, or a CSV file"),
        test("subset", OptionValue::One("NAME"), Query::subset, "A saved subset, or the path of its file"),
        test("from", OptionValue::One("TIME"), |query, time| query.from(time),
            "The earliest time: 4 to 14 digits or ISO 8601, in UTC unless it says otherwise"),
        test("to", OptionValue::One("TIME"), |query, time| query.to(time),
            "The latest time; 2008 takes in the whole year"),
        step("closest", OptionValue::One("TIME"), |query, time| query.closest(time),
            "Order by distance from this time"),
        step("latest", OptionValue::Flag, |query, _| query.latest(),
            "Keep the newest capture of each URL, among those that pass the filters"),
        test("mime", OptionValue::Several("TYPE"), Query::mime,
            "A MIME type (text/html) or kind (image/*); several are alternatives"),
        test("status", OptionValue::Several("CODE"), |query, status| query.status(status),
            "An HTTP status (200) or class (3xx); several are alternatives"),
        test("no-revisits", OptionValue::Flag, |query, _| query.no_revisits(), "Leave out revisits"),
        test("every-copy", OptionValue::Flag, |query, _| query.every_copy(),
            "Give a capture once for each file that holds it"),
        test("filter", OptionValue::Several("EXPR"), Query::filter,
            "field=value, field!=value, field~regex, field!~regex, field<n or field>n; all must hold"),
        test("contains", OptionValue::Several("REGEX"), Query::contains,
            "A regular expression that the decoded body must match"),
        test("text", OptionValue::Several("WORDS"), Query::text,
            "Words that the title or text must have; also \"a phrase\", OR, -not, (groups), prefix*, \"near words\"~5, title:word"),
        step("collapse", OptionValue::Several("FIELD[:N]"), Query::collapse,
            "Keep the first of neighbouring captures that agree in a field, or in its first N characters"),
        step("distinct", OptionValue::Choice("HOW", &["exact", "near"]), |query, how| query.with(how.parse(), |query, how| query.distinct = Some(how)),
            "Keep the earliest capture of each main text, or of texts that are nearly the same"),
        step("reverse", OptionValue::Flag, |query, _| query.reverse(), "Turn the order around"),
        step("sample", OptionValue::One("N"), |query, count| with_number(query, "sample", count, Query::sample),
            "Keep this many captures, chosen at random"),
        step("seed", OptionValue::One("S"), |query, seed| with_number(query, "seed", seed, Query::seed),
            "A number that draws another sample [default: 0]"),
        step("limit", OptionValue::One("N"), |query, count| with_number(query, "limit", count, Query::limit),
            "Stop after this many captures"),
    ];

    /// Applies one of [`Query::OPTIONS`] by its name. The value of a flag is not looked at.
    pub fn option(self, name: &str, value: &str) -> Query {
        let unknown = || Error::InvalidArgument(format!("there is no option {name:?}"));
        match Query::OPTIONS.iter().find(|option| option.name == name) {
            Some(option) => (option.apply)(self, value),
            None => self.with(Err(unknown()), |_, ()| {}),
        }
    }
}

fn with_matching(query: Query, name: &str) -> Query {
    query.with(name.parse(), |query, matching| query.matching = Some(matching))
}

fn with_list(mut query: Query, path: &str) -> Query {
    let list = UrlList::read(path, query.list_column.take().as_deref());
    query.with(list, |query, list| query.list = Some(list.into()))
}

fn with_number(query: Query, name: &str, text: &str, apply: fn(Query, u64) -> Query) -> Query {
    match text.parse() {
        Ok(number) => apply(query, number),
        Err(error) => {
            let message = format!("{name} cannot be {text:?} ({error}): write a whole number");
            query.with(Err(Error::InvalidArgument(message)), |_, ()| {})
        }
    }
}
