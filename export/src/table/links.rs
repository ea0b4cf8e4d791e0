//! A row for each link.

use serde_json::Value;
use warcstore_content::may_be_html;
use warcstore_format::Result;
use warcstore_query::{Capture, Field, Format, RowWriter};

use crate::job::Job;
use crate::link_kind::LinkKind;
use crate::output::Sink;

pub(crate) fn write(job: &mut Job<'_, '_>, output: Sink<'_>) -> Result<()> {
    let names = ["time", "source", "target", "text", "kind"].map(str::to_owned).into();
    let (mut rows, kind) = (RowWriter::with_columns(output, Format::Csv, names), job.settings.link_kind);
    let is_wanted = |link: &&Value| match kind {
        None => true,
        Some(LinkKind::Link) => link["kind"] == "link",
        Some(LinkKind::Embed) => link["kind"] == "embed",
        Some(LinkKind::Image) => link["element"] == "img",
    };
    let may_link = |capture: &Capture| may_be_html(capture.mime()) || capture.mime() == Some("text/css");
    let captures = job.source.query(job.query)?.filter(|capture| capture.as_ref().map_or(true, may_link));
    job.map(
        captures,
        |page| page.field(&Field::Links),
        |page, links| {
            let (time, source) = (Value::from(page.time().to_iso()), Value::from(page.url()));
            links.as_array().into_iter().flatten().filter(is_wanted).try_for_each(|link| {
                rows.write_values(
                    &[&time, &source, &link["url"], &link["text"], &link["kind"]].map(Value::clone),
                )
            })
        },
    )?;
    rows.finish().map(drop)
}
