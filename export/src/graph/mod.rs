//! The link graph of a selection, and how much of what it links to was captured.

mod bias;
mod completeness;
mod details;
mod ids;
mod level;
pub(crate) mod lga;
mod network;
mod pages;

use std::ops::ControlFlow;
use std::path::Path;

use warcstore_common::{Sorter, StagedFolder};
use warcstore_format::{Error, Result};
use warcstore_input::UrlList;
use warcstore_query::{Field, Query, Source};

use crate::job::{Job, OnProgress, Settings};
use crate::output::{Table, write_table};
use bias::Bias;
use completeness::Targets;
use network::Network;
use pages::Reading;

pub use completeness::Completeness;
pub use level::Level;

/// Writes a folder with `nodes.csv`, `edges.csv`, `graph.gexf` and `missing.csv`.
#[must_use]
pub struct Graph<'a> {
    reading: Reading,
    bias: Option<UrlList>,
    overwrites: bool,
    on_progress: OnProgress<'a>,
}

/// What a graph holds. With several periods, the nodes and edges are those of all their graphs together.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct GraphReport {
    /// The pages that were read.
    pub pages: u64,
    /// The nodes.
    pub nodes: u64,
    /// The edges.
    pub edges: u64,
    /// How many of the linked URLs the source has.
    pub links: Completeness,
    /// How many of the embedded URLs the source has.
    pub embeds: Completeness,
    /// How many entries of the bias name no node.
    pub unmatched_bias: u64,
    /// How many links were compared from each of the two hosts of [`Graph::common`].
    pub links_of_pair: [u64; 2],
}

/// What the pages have given, waiting to be sorted.
#[derive(Default)]
struct Gathered {
    edges: Sorter,
    targets: Targets,
    of_pair: Sorter,
    internal: Sorter,
    pages: u64,
}

impl<'a> Graph<'a> {
    /// A graph at this level.
    pub fn new(level: Level) -> Graph<'a> {
        let reading = Reading {
            level,
            period: None,
            follows_redirects: false,
            counts_once: false,
            has_details: false,
            pair: None,
        };
        Graph { reading, bias: None, overwrites: false, on_progress: Box::new(|_| ControlFlow::Continue(())) }
    }

    /// Makes one graph for each [`Field::Year`] or [`Field::Month`], in a folder of its own.
    pub fn by(self, period: Field) -> Graph<'a> {
        Graph { reading: Reading { period: Some(period), ..self.reading }, ..self }
    }

    /// Makes PageRank restart only at the nodes that a list names.
    pub fn bias(self, list: UrlList) -> Graph<'a> {
        Graph { bias: Some(list), ..self }
    }

    /// Counts a redirect as a link to its target.
    pub fn redirects(self, follows_redirects: bool) -> Graph<'a> {
        Graph { reading: Reading { follows_redirects, ..self.reading }, ..self }
    }

    /// Reads just one capture of each page in each period: its last success, or else its last.
    pub fn once(self, counts_once: bool) -> Graph<'a> {
        Graph { reading: Reading { counts_once, ..self.reading }, ..self }
    }

    /// Also writes `degrees.csv`, `bands.csv`, `pages.csv`, `internal.csv`, and with periods `ranks.csv`.
    pub fn details(self, has_details: bool) -> Graph<'a> {
        Graph { reading: Reading { has_details, ..self.reading }, ..self }
    }

    /// Also writes `common.csv`, with the nodes that both of two hosts link to.
    pub fn common(self, first: &str, second: &str) -> Graph<'a> {
        let pair = [first, second]
            .map(|host| Level::Host.node(host).map_or_else(|| host.to_owned(), |(key, _)| key));
        Graph { reading: Reading { pair: Some(pair), ..self.reading }, ..self }
    }

    /// Allows an earlier output to be replaced.
    pub fn overwrite(self, overwrites: bool) -> Graph<'a> {
        Graph { overwrites, ..self }
    }

    /// Reports how many captures are done. Returning `Break` ends the work with [`Error::Interrupted`].
    pub fn on_progress(self, report: impl FnMut(u64) -> ControlFlow<()> + Send + 'a) -> Graph<'a> {
        Graph { on_progress: Box::new(report), ..self }
    }

    /// Reads the selected pages. The folder appears when it is complete.
    pub fn run(mut self, source: &Source, query: &Query, output: impl AsRef<Path>) -> Result<GraphReport> {
        let Reading { level, has_details, counts_once, .. } = self.reading;
        let period = self.reading.period.clone();
        if period.as_ref().is_some_and(|period| ![Field::Year, Field::Month].contains(period)) {
            return Err(Error::InvalidArgument("graphs can be made by year or by month".to_owned()));
        } else if counts_once && !query.is_in_key_order() {
            return Err(Error::InvalidArgument(
                "to count each page once, leave out closest and reverse".to_owned(),
            ));
        }
        let mut bias = self.bias.as_ref().map(|list| Bias::new(list, level)).transpose()?;
        source.check_output(output.as_ref())?;
        let names =
            [&["nodes.csv", "edges.csv", "graph.gexf", completeness::FILE][..], &details::FILES].concat();
        let is_ours = |path: &str| names.contains(&path.rsplit('/').next().unwrap_or(path));
        let staged = StagedFolder::create(output.as_ref(), self.overwrites, completeness::FILE, &is_ours)?;
        let folder = staged.draft();
        let mut gathered = Gathered::default();
        if has_details {
            let gather = |rows: &mut Table<'_>| self.gather(source, query, &mut gathered, Some(rows));
            write_table(&folder.join(details::PAGES), details::PAGE_COLUMNS, gather)?;
            details::write_internal(gathered.internal, &folder)?;
        } else {
            self.gather(source, query, &mut gathered, None)?;
        }
        let mut report = GraphReport { pages: gathered.pages, ..GraphReport::default() };
        if self.reading.pair.is_some() {
            report.links_of_pair = details::write_common(gathered.of_pair, &folder)?;
        }
        let any_page = gathered.targets.page.clone().filter(|_| level == Level::Page);
        (report.links, report.embeds) = gathered.targets.write(&folder)?;
        let mut items = gathered.edges.finish().map_err(Error::temporary)?.peekable();
        if period.is_none() && items.peek().is_none() {
            Network::new()?.write(&[], &folder)?;
        }
        let mut periods = Vec::new();
        let mut all_ranks = Sorter::default();
        let mut is_start = |key: &str| bias.as_mut().is_none_or(|bias| bias.lists(key));
        while let Some((name, network)) = Network::read(&mut items, &mut is_start)? {
            let ranks = network.page_ranks()?;
            let folder = folder.join(&name);
            network.write(&ranks, &folder)?;
            if has_details {
                details::write_degrees(&network, &folder)?;
                details::write_bands(&network, &ranks, any_page.as_ref(), &folder)?;
            }
            if has_details && period.is_some() {
                network.each_node(|id, key, label| {
                    all_ranks.push(format!("{key}\0{name}\0{}\0{label}", ranks[id])).map_err(Error::temporary)
                })?;
                periods.push(name);
            }
            (report.nodes, report.edges) =
                (report.nodes + network.nodes.len() as u64, report.edges + network.edge_count);
        }
        if !periods.is_empty() {
            details::write_ranks(all_ranks, &periods, &folder)?;
        }
        report.unmatched_bias = bias.map_or(0, |bias| bias.unmatched());
        if let Some(list) = self.bias.filter(|list| list.entries().len() as u64 == report.unmatched_bias) {
            return Err(Error::InvalidArgument(format!("{} names no node of the graph", list.name())));
        }
        staged.publish().map(|()| report)
    }

    fn gather(
        &mut self,
        source: &Source,
        query: &Query,
        into: &mut Gathered,
        mut rows: Option<&mut Table<'_>>,
    ) -> Result<()> {
        let settings = Settings::default();
        let reading = self.reading.clone();
        let mut job = Job::new(&settings, source, query, &mut self.on_progress);
        job.map(
            self.reading.pages(source.query(query)?),
            move |page| reading.read(page),
            |page, items| {
                let Some(items) = items else { return Ok(()) };
                into.pages += 1;
                let internal =
                    items.internal.into_iter().map(|(host, links)| format!("{host}\0{links}")).collect();
                for (sorter, items) in [
                    (&mut into.edges, items.edges),
                    (&mut into.of_pair, items.of_pair),
                    (&mut into.internal, internal),
                ] {
                    items.into_iter().try_for_each(|item| sorter.push(item)).map_err(Error::temporary)?;
                }
                if let Some((rows, held)) = rows.as_mut().zip(items.held) {
                    rows.write(&details::page_row(&page, held))?;
                }
                into.targets.add(page, items.targets)
            },
        )
    }
}
