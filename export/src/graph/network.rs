//! One graph, and its PageRank. Only numbers are in memory: the nodes' names and the edges are in temporary files.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::iter::Peekable;
use std::path::Path;

use warcstore_common::{Sorted, output_failed};
use warcstore_format::text::escape_html;
use warcstore_format::{Error, Result};

use super::ids::Ids;
use crate::job::{skip_repeats, words};
use crate::output::{write_file, write_table};

const DAMPING: f64 = 0.85;
/// PageRank has converged when a round changes the ranks by less than this in total. That takes under 150 rounds.
const TOLERANCE: f64 = 1e-10;

#[derive(Clone, Copy, Default)]
pub(super) struct Node {
    pub in_degree: u32,
    pub out_degree: u32,
    /// Whether any page of it was read.
    pub was_read: bool,
    /// Whether PageRank may restart here.
    is_start: bool,
}

/// Whether PageRank may restart at the node with this key.
pub(super) type IsStart<'a> = &'a mut dyn FnMut(&str) -> bool;

pub(super) struct Network {
    pub nodes: Vec<Node>,
    /// Each node's key and label, each ended by a 0.
    names: BufWriter<File>,
    /// Three little-endian `u64`s for each edge: its source, target and weight.
    edges: BufWriter<File>,
    pub edge_count: u64,
}

impl Network {
    pub fn new() -> Result<Network> {
        let file = || tempfile::tempfile().map(BufWriter::new).map_err(Error::temporary);
        Ok(Network { nodes: Vec::new(), names: file()?, edges: file()?, edge_count: 0 })
    }

    /// Builds the next period's graph from sorted items. An item's words are the period, the source, the target and
    /// the target's label. An item with no target only adds its source as a node, and the label is then the source's.
    pub fn read(items: &mut Peekable<Sorted>, is_start: IsStart<'_>) -> Result<Option<(String, Network)>> {
        let mut period = None::<String>;
        let mut network = Network::new()?;
        let mut ids = Ids::default();
        while let Some(item) = items.next_if(|item| {
            item.as_ref().map_or(true, |item| period.as_deref().is_none_or(|period| period == words(item)[0]))
        }) {
            let item = item.map_err(Error::temporary)?;
            let [own_period, from, to, label] = words(&item);
            period.get_or_insert_with(|| own_period.to_owned());
            let weight = 1 + skip_repeats(items, &[own_period, from, to]);
            let mut id_of = |key: &str| {
                let (id, is_new) = ids.add(key);
                if is_new {
                    network.nodes.push(Node { is_start: is_start(key), ..Node::default() });
                    write!(network.names, "{key}\0{label}\0").map_err(Error::temporary)?;
                }
                Ok::<_, Error>(id as usize)
            };
            let from = id_of(from)?;
            let to = (!to.is_empty()).then(|| id_of(to)).transpose()?;
            network.add(from, to, weight).map_err(Error::temporary)?;
        }
        network.names.flush().and_then(|()| network.edges.flush()).map_err(Error::temporary)?;
        Ok(period.map(|period| (period, network)))
    }

    fn add(&mut self, from: usize, to: Option<usize>, weight: u64) -> io::Result<()> {
        self.nodes[from].was_read = true;
        let Some(to) = to else { return Ok(()) };
        self.nodes[from].out_degree += 1;
        self.nodes[to].in_degree += 1;
        self.edge_count += 1;
        self.edges.write_all([from as u64, to as u64, weight].map(u64::to_le_bytes).as_flattened())
    }

    /// Visits each node's number, key and label.
    pub fn each_node(&self, mut visit: impl FnMut(usize, &str, &str) -> Result<()>) -> Result<()> {
        let mut file = BufReader::with_capacity(256 << 10, self.names.get_ref());
        file.rewind().map_err(Error::temporary)?;
        let mut names = Vec::new();
        for id in 0..self.nodes.len() {
            names.clear();
            file.read_until(0, &mut names)
                .and_then(|_| file.read_until(0, &mut names))
                .map_err(Error::temporary)?;
            let [key, label, ..] = words(&names);
            visit(id, key, if label.is_empty() { key } else { label })?;
        }
        Ok(())
    }

    fn each_edge(&self, mut visit: impl FnMut(usize, usize, u64) -> Result<()>) -> Result<()> {
        let mut file = BufReader::with_capacity(256 << 10, self.edges.get_ref());
        file.rewind().map_err(Error::temporary)?;
        for _ in 0..self.edge_count {
            let mut edge = [[0; 8]; 3];
            file.read_exact(edge.as_flattened_mut()).map_err(Error::temporary)?;
            let [from, to, weight] = edge.map(u64::from_le_bytes);
            visit(from as usize, to as usize, weight)?;
        }
        Ok(())
    }

    /// PageRank, ignoring the edges' weights. A node with no outgoing edges shares its rank among the starting nodes.
    /// If there is none of those, every rank is 0.
    pub fn page_ranks(&self) -> Result<Vec<f64>> {
        let starts = self.nodes.iter().filter(|node| node.is_start).count() as f64;
        let spread = |rank: f64| {
            self.nodes.iter().map(|node| if node.is_start { rank / starts } else { 0.0 }).collect()
        };
        let mut ranks: Vec<f64> = spread(1.0);
        loop {
            let dead_ends = self.nodes.iter().zip(&ranks).filter(|(node, _)| node.out_degree == 0);
            let mut next = spread(1.0 - DAMPING + DAMPING * dead_ends.map(|(_, rank)| rank).sum::<f64>());
            self.each_edge(|from, to, _| {
                next[to] += DAMPING * ranks[from] / f64::from(self.nodes[from].out_degree);
                Ok(())
            })?;
            let change: f64 = ranks.iter().zip(&next).map(|(old, new)| (old - new).abs()).sum();
            ranks = next;
            if change < TOLERANCE {
                return Ok(ranks);
            }
        }
    }

    /// Writes the three files.
    pub fn write(&self, ranks: &[f64], folder: &Path) -> Result<()> {
        write_table(&folder.join("nodes.csv"), "id,label,in_degree,out_degree,pagerank", |rows| {
            self.each_node(|id, _, label| {
                let Node { in_degree, out_degree, .. } = self.nodes[id];
                rows.write(&[id.into(), label.into(), in_degree.into(), out_degree.into(), ranks[id].into()])
            })
        })?;
        write_file(&folder.join("edges.csv"), |file| {
            writeln!(file, "source,target,weight").map_err(output_failed)?;
            self.each_edge(|from, to, weight| writeln!(file, "{from},{to},{weight}").map_err(output_failed))
        })?;
        write_file(&folder.join("graph.gexf"), |file| self.write_gexf(ranks, file).map_err(output_failed))
    }

    fn write_gexf(&self, ranks: &[f64], file: &mut dyn Write) -> io::Result<()> {
        writeln!(file, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
        writeln!(file, r#"<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">"#)?;
        writeln!(file, r#"<graph defaultedgetype="directed"><attributes class="node">"#)?;
        for (name, kind) in [("in_degree", "long"), ("out_degree", "long"), ("pagerank", "double")] {
            writeln!(file, r#"<attribute id="{name}" title="{name}" type="{kind}"/>"#)?;
        }
        writeln!(file, "</attributes><nodes>")?;
        self.each_node(|id, _, label| {
            let Node { in_degree, out_degree, .. } = self.nodes[id];
            let values =
                [("in_degree", in_degree.into()), ("out_degree", out_degree.into()), ("pagerank", ranks[id])];
            let values =
                values.map(|(name, value)| format!(r#"<attvalue for="{name}" value="{value}"/>"#)).concat();
            writeln!(
                file,
                r#"<node id="{id}" label="{}"><attvalues>{values}</attvalues></node>"#,
                escape_html(label)
            )
            .map_err(output_failed)
        })?;
        writeln!(file, "</nodes><edges>")?;
        self.each_edge(|from, to, weight| {
            writeln!(file, r#"<edge id="{from}-{to}" source="{from}" target="{to}" weight="{weight}"/>"#)
                .map_err(output_failed)
        })?;
        writeln!(file, "</edges></graph></gexf>")
    }
}
