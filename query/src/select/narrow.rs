//! The narrow facts of the captures that a plan selects: from columns if they can answer, and else from the captures.

use std::sync::Arc;

use warcstore_common::Sorter;
use warcstore_format::{CaptureType, Error, Result};
use warcstore_store::{Direction, Event, Kind, Series, digest_hash, time_prefix};

use super::plan::Plan;
use super::stages::Stage;
use super::surt_range::SurtRange;
use crate::capture::Capture;
use crate::columns::{Facet, Narrow, NarrowRow, Needs, Question, Scan, Verdict};
use crate::field::Field;
use crate::source::{Row, Rows};

fn facet_of(field: &Field, plan: &Plan) -> Option<Facet> {
    Some(match field {
        Field::Language if plan.text.is_some() => Facet::Language,
        Field::Status => Facet::Kind(|kind| kind.status.into()),
        Field::Mime => Facet::Kind(|kind| kind.mime.into()),
        Field::Type => Facet::Kind(|kind| {
            let capture_type = match kind.event {
                Event::Revisit => CaptureType::Revisit,
                Event::Resource => CaptureType::Resource,
                _ => CaptureType::Response,
            };
            capture_type.as_str().into()
        }),
        Field::Filename => Facet::Filename,
        Field::Length => Facet::Length,
        _ => return Facet::of_address(field.name()),
    })
}

/// Returns `None` unless the runs of the plan's stores can answer it.
pub(super) fn scan_of(plan: &Arc<Plan>, fields: &[Field], needs: Needs) -> Result<Option<Scan>> {
    let query = &plan.query;
    let catalog = &plan.context.catalog;
    let names_urls =
        matches!(plan.surt_range, SurtRange::Key(_)) || query.list.is_some() || query.subset.is_some();
    if names_urls || query.thins_out() || query.start.is_some() || plan.tests_records() {
        return Ok(None);
    }
    let Some(labels) = fields.iter().map(|field| facet_of(field, plan)).collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    let mut question = Question::new(Series::Captures, needs, labels);
    for filter in query.filters.iter().cloned() {
        let Some(facet) = facet_of(&filter.field, plan) else { return Ok(None) };
        question.filters.push((facet, Box::new(move |value| filter.admits(value))));
    }
    let area = plan.area();
    if let Some(test) = plan.text.clone() {
        if test.is_rare_in(&area, 0.0)? || !test.has_columns()? {
            return Ok(None);
        }
        question.texts = Some(Box::new(move |shard, header| test.texts_of(shard, header)));
    }
    question.ranges = area.ranges;
    question.seconds = area.seconds;
    question.gate = catalog.gate().cloned();

    let conditions = query.conditions.clone();
    let uses_mime =
        !conditions.mimes.is_empty() || query.filters_on(&Field::Mime) || fields.contains(&Field::Mime);
    let completes_rows = catalog.completes_rows();
    // A selection by host passes over a crawler's own records.
    let minds_odd_urls = plan.surt_range != SurtRange::Everything;
    question.judge = Box::new(move |kind: &Kind<'_>| {
        let is_revisit = kind.event == Event::Revisit;
        let inherits_mime = is_revisit && kind.mime.is_none() && uses_mime;
        if (kind.is_partial && completes_rows) || (kind.has_odd_url && minds_odd_urls) {
            Verdict::Ask
        } else if is_revisit && conditions.excludes_revisits
            || !conditions.admits_status(kind.status.and_then(|status| status.try_into().ok()))
        {
            Verdict::Drop
        } else if inherits_mime {
            Verdict::Ask
        } else if conditions.admits_mime(kind.mime) {
            Verdict::Take
        } else {
            Verdict::Drop
        }
    });

    let asked = Arc::clone(plan);
    let fields = fields.to_vec();
    question.ask = Box::new(move |urlkey, seconds, batch| {
        let rows = Rows::of_key(&asked.context.catalog, urlkey, seconds, Direction::Forward);
        for row in rows.of_every_copy(asked.query.lists_every_copy) {
            if let Some(capture) = asked.admit(row?)? {
                push_capture(batch, &capture, &fields)?;
            }
        }
        Ok(())
    });
    Scan::new(catalog.stores_with_plain_visibility(), question, catalog)
}

fn push_capture(batch: &mut Narrow, capture: &Capture, fields: &[Field]) -> Result<()> {
    let row = NarrowRow {
        is_revisit: capture.row.is_revisit(),
        has_host_key: capture.urlkey().contains(')'),
        second: capture.time().unix_seconds(),
        length: capture.length(),
        digest: capture.row.facts.digest.as_ref().map(digest_hash),
        ..NarrowRow::default()
    };
    batch.push_values(row, fields.iter().map(|field| capture.field(field)))
}

/// The same batches from the captures themselves.
pub(super) fn batches_of(
    plan: &Plan,
    captures: impl Iterator<Item = Result<Capture>> + Send + 'static,
    fields: Vec<Field>,
    needs: Needs,
) -> Result<Stage<Narrow>> {
    let must_sort = needs >= Needs::Urls && !plan.query.is_in_key_order();
    let captures: Stage<Capture> = if must_sort { in_key_order(plan, captures)? } else { Box::new(captures) };
    let mut captures = captures.peekable();
    let mut next_batch = move || {
        let mut batch = Narrow::new(fields.len(), needs);
        let mut urlkey = String::new();
        while let Some(capture) = captures
            .next_if(|next| !batch.is_full() || next.as_ref().is_ok_and(|next| next.urlkey() == urlkey))
        {
            let capture = capture?;
            if batch.count == 0 || capture.urlkey() != urlkey {
                capture.urlkey().clone_into(&mut urlkey);
                batch.start_url();
            }
            push_capture(&mut batch, &capture, &fields)?;
        }
        Ok((batch.count > 0).then_some(batch))
    };
    Ok(Box::new(std::iter::from_fn(move || next_batch().transpose())))
}

fn in_key_order(plan: &Plan, captures: impl Iterator<Item = Result<Capture>>) -> Result<Stage<Capture>> {
    let mut sorter = Sorter::default();
    for capture in captures {
        let row = capture?.row;
        sorter.push(row.sortable(time_prefix(&row.urlkey, row.time))).map_err(Error::temporary)?;
    }
    let context = Arc::clone(&plan.context);
    let items = sorter.finish().map_err(Error::temporary)?;
    Ok(Box::new(
        items
            .map(move |item| Ok(Capture::new(Row::of_sortable(&item.map_err(Error::temporary)?)?, &context))),
    ))
}
