//! A row for each link.

use std::sync::Arc;

use serde_json::Value;
use warcstore_common::{OrderedJobs, Workers};
use warcstore_content::may_be_html;
use warcstore_format::Result;
use warcstore_query::{Capture, CaptureMemory, Field, Query, Source, domain_of};
use warcstore_table::{Format, RowWriter};

use crate::job::Job;
use crate::link_kind::LinkKind;
use crate::output::Sink;

/// A thread takes about this many stored bytes, or this many pages, at a time.
const BATCH_BYTES: u64 = 256 << 10;
const BATCH_PAGES: usize = 64;

/// One link or embed of one capture.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Link {
    /// The page or style sheet that has it.
    pub page: Arc<Capture>,
    /// The absolute URL that it leads to.
    pub target: String,
    /// Its words, or an image's `alt`.
    pub text: Option<String>,
    /// Whether the page loads it, and no reader follows it.
    pub is_embed: bool,
    /// The name of its element, or `style`.
    pub element: String,
}

impl Link {
    /// The target's host name, in lower case and ASCII.
    pub fn target_host(&self) -> Option<String> {
        warcstore_format::host(self.target.as_bytes())
    }

    /// The target's registered domain.
    pub fn target_domain(&self) -> Option<String> {
        self.target_host().map(domain_of)
    }

    /// `link` or `embed`.
    pub fn kind(&self) -> &'static str {
        if self.is_embed { "embed" } else { "link" }
    }

    /// Whether it is of a kind.
    pub fn is(&self, kind: LinkKind) -> bool {
        match kind {
            LinkKind::Link => !self.is_embed,
            LinkKind::Embed => self.is_embed,
            LinkKind::Image => self.element == "img",
        }
    }
}

fn may_link(capture: &Result<Capture>) -> bool {
    capture.as_ref().map_or(true, |capture| may_be_html(capture.mime()) || capture.mime() == Some("text/css"))
}

/// `fields` are those of the page that will be wanted, and are worked out while its body is at hand.
fn links_in(mut page: Capture, fields: &[Field]) -> Result<Vec<Link>> {
    let Value::Array(found) = page.field(&Field::Links)? else { return Ok(Vec::new()) };
    fields.iter().try_for_each(|field| page.field(field).map(drop))?;
    page.release();
    page.forget_large_values();
    let page = Arc::new(page);
    let link_of = |link: Value| {
        let text = |name: &str| link[name].as_str().map(str::to_owned);
        Link {
            page: Arc::clone(&page),
            target: text("url").unwrap_or_default(),
            text: text("text"),
            is_embed: link["kind"] == "embed",
            element: text("element").unwrap_or_default(),
        }
    };
    Ok(found.into_iter().map(link_of).collect())
}

/// The links and embeds of the pages and style sheets that a query selects, in order. Pages are parsed on all cores, and their
/// `fields` are worked out with that.
pub fn links(
    source: &Source,
    query: &Query,
    fields: Vec<Field>,
) -> Result<impl Iterator<Item = Result<Link>> + Send + use<>> {
    let mut pages = source.query(query)?.filter(may_link).peekable();
    let fields: Arc<[Field]> = fields.into();
    let mut jobs = OrderedJobs::new(Workers::default());
    let batches = std::iter::from_fn(move || {
        while !jobs.is_full() && pages.peek().is_some() {
            let mut batch = Vec::new();
            let mut bytes = 0;
            while let Some(page) = pages.next_if(|_| batch.len() < BATCH_PAGES && bytes < BATCH_BYTES) {
                bytes += page.as_ref().map_or(BATCH_BYTES, Capture::length);
                batch.push(page);
            }
            let fields = Arc::clone(&fields);
            jobs.push(move || batch.into_iter().map(|page| links_in(page?, &fields)).collect::<Vec<_>>());
        }
        jobs.pop()
    });
    Ok(batches.flatten().flat_map(|of_page| match of_page {
        Ok(links) => links.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    }))
}

pub(crate) fn write(job: &mut Job<'_, '_>, output: Sink<'_>) -> Result<()> {
    let names = ["time", "source", "target", "text", "kind"].map(str::to_owned).into();
    let mut rows = RowWriter::new(output, Format::Csv, names);
    let kind = job.settings.link_kind;
    job.map(
        job.source.query(job.query)?.filter(may_link),
        |page| links_in(page.clone(), &[]),
        |page, links| {
            let time = Value::from(page.time().to_iso());
            let source = Value::from(page.url());
            for link in links.into_iter().filter(|link| kind.is_none_or(|kind| link.is(kind))) {
                let kind = link.kind().into();
                rows.write(&[time.clone(), source.clone(), link.target.into(), link.text.into(), kind])?;
            }
            Ok(())
        },
    )?;
    rows.finish().map(drop)
}
