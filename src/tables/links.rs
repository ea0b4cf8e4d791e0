//! The links of pages, one by one or counted.

use std::cell::RefCell;

use warcstore_export::Link;
use warcstore_table::{Chosen, Column, Columns, GroupBy, push_key};

use super::captures::field_or;
use crate::FieldType::{Integer, Text, Time};
use crate::{Field, Fields, LinkKind, Query, Result, Source, Table, Value};

const USUAL: &str = "time,source,target,text,kind";
const OWN: &str = "for a link source, target, target_host, target_domain, kind, element";

/// Some columns of links, and the fields of their pages that those need.
struct LinkColumns {
    chosen: Chosen<Link>,
    of_page: Vec<Field>,
}

impl LinkColumns {
    fn named(query: &Query, names: &[String]) -> Result<LinkColumns> {
        let own = Columns(vec![
            Column::of("time", Time, |link: &Link| link.page.time().to_iso()),
            Column::of("source", Text, |link: &Link| link.page.url().into_owned()),
            Column::of("target", Text, |link: &Link| link.target.clone()),
            Column::of("target_host", Text, Link::target_host),
            Column::of("target_domain", Text, Link::target_domain),
            Column::of("text", Text, |link: &Link| link.text.clone()),
            Column::of("kind", Text, Link::kind),
            Column::of("element", Text, |link: &Link| link.element.clone()),
        ]);
        let of_page = RefCell::new(Vec::new());
        let chosen = own.choose_or(names, |name| {
            let field = field_or(query, name, OWN)?;
            of_page.borrow_mut().push(field.clone());
            Ok(field.column(|link: &Link| &link.page))
        })?;
        Ok(LinkColumns { chosen, of_page: of_page.into_inner() })
    }

    fn table(self, source: &Source, query: &Query, kind: Option<LinkKind>) -> Result<Table> {
        /// A link has only short values, unless it is given a long field of its page.
        const LINKS_IN_JOB: usize = 2048;
        let links_in_job = if self.of_page.iter().all(Field::is_indexed) { LINKS_IN_JOB } else { 1 };
        let is_wanted = move |link: &Link| kind.is_none_or(|kind| link.is(kind));
        let links = warcstore_export::links(source, query, self.of_page)?;
        Ok(self
            .chosen
            .table_in_jobs(links.filter(move |link| link.as_ref().map_or(true, is_wanted)), links_in_job))
    }
}

/// The links and embeds of the selected pages and style sheets, or just those of one kind. A link has the fields `time`, `source`,
/// `target`, `target_host`, `target_domain`, `text`, `kind` and `element`, and any other field of its page.
pub fn links(source: &Source, query: &Query, kind: Option<LinkKind>, fields: &Fields) -> Result<Table> {
    LinkColumns::named(query, &fields.names_or(USUAL, USUAL))?.table(source, query, kind)
}

/// The values of a group, and its number of links.
type LinkGroup = (Vec<Value>, u64);

/// The same links, counted by the fields that `by` names, in order of those. With `top`, it gives only that many groups, the
/// largest first.
pub fn link_groups(
    source: &Source,
    query: &Query,
    kind: Option<LinkKind>,
    by: &Fields,
    top: Option<usize>,
    fields: &Fields,
) -> Result<Table> {
    let grouping = LinkColumns::named(query, by.names())?;
    let mut columns = Vec::new();
    for (number, heading) in grouping.chosen.headings().iter().enumerate() {
        columns.push(Column::of(&heading.name, heading.field_type, move |(key, _): &LinkGroup| {
            key[number].clone()
        }));
    }
    columns.push(Column::of("links", Integer, |&(_, links): &LinkGroup| links));
    let chosen = Columns(columns).choose_or_all(fields)?;

    let mut groups = GroupBy::default();
    let mut key = Vec::new();
    for row in grouping.table(source, query, kind)?.rows() {
        key.clear();
        row?.iter().for_each(|value| push_key(&mut key, value));
        groups.add(&key, [1])?;
    }
    let groups = groups.finish()?.top(top)?;
    Ok(chosen.table(groups.map(|group| group.map(|group| (group.values(), group.counts[0])))))
}
