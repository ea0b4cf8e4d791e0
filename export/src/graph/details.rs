//! The further tables of a graph.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;
use warcstore_common::Sorter;
use warcstore_format::{Error, Result};
use warcstore_query::{Capture, CaptureResponse};

use super::network::Network;
use crate::job::{skip_repeats, words};
use crate::output::write_table;

pub(super) const PAGES: &str = "pages.csv";
pub(super) const FILES: [&str; 6] =
    [PAGES, "degrees.csv", "bands.csv", "internal.csv", "ranks.csv", "common.csv"];
const BANDS: usize = 10;

fn share(part: u64, whole: u64) -> Value {
    (whole > 0).then(|| (part as f64 / whole as f64 * 1e4).round() / 1e4).into()
}

pub(super) const PAGE_COLUMNS: &str = "url,timestamp,links,links_held,embeds,embeds_held,completeness";

pub(super) fn page_row(page: &Capture, counts: [u64; 4]) -> Vec<Value> {
    let names = [page.url().into(), page.time().to_string().into()];
    let completeness = if counts[2] == 0 { 1.0.into() } else { share(counts[3], counts[2]) };
    names.into_iter().chain(counts.map(Value::from)).chain([completeness]).collect()
}

pub(super) fn write_degrees(network: &Network, folder: &Path) -> Result<()> {
    let mut counts = BTreeMap::<u32, [u64; 2]>::new();
    for node in &network.nodes {
        counts.entry(node.in_degree).or_default()[0] += 1;
        counts.entry(node.out_degree).or_default()[1] += 1;
    }
    write_table(&folder.join("degrees.csv"), "degree,nodes_in,nodes_out", |rows| {
        counts.into_iter().try_for_each(|(degree, [inward, outward])| {
            rows.write(&[degree.into(), inward.into(), outward.into()])
        })
    })
}

/// How many nodes of each tenth, by PageRank, were captured. Equal ranks share a band. Given `any_page`, the nodes are
/// URLs and are looked up through it.
pub(super) fn write_bands(
    network: &Network,
    ranks: &[f64],
    any_page: Option<&Capture>,
    folder: &Path,
) -> Result<()> {
    let mut sorted = ranks.to_vec();
    sorted.sort_unstable_by(|one, other| other.total_cmp(one));
    let mut bands = BTreeMap::<usize, (f64, u64, u64)>::new();
    network.each_node(|id, key, _| {
        let band = sorted.partition_point(|&rank| rank > ranks[id]) * BANDS / sorted.len() + 1;
        let (lowest, nodes, captured) = bands.entry(band).or_insert((ranks[id], 0, 0));
        let is_captured = match any_page {
            Some(page) => page.source_has_success(key)? == Some(true),
            None => network.nodes[id].was_read,
        };
        (*lowest, *nodes, *captured) =
            (lowest.min(ranks[id]), *nodes + 1, *captured + u64::from(is_captured));
        Ok(())
    })?;
    write_table(&folder.join("bands.csv"), "band,lowest_pagerank,nodes,captured,completeness", |rows| {
        bands.into_iter().try_for_each(|(band, (lowest, nodes, captured))| {
            rows.write(&[band.into(), lowest.into(), nodes.into(), captured.into(), share(captured, nodes)])
        })
    })
}

/// Each item has a period, a host and a count.
pub(super) fn write_internal(items: Sorter, folder: &Path) -> Result<()> {
    let mut items = items.finish().map_err(Error::temporary)?.peekable();
    write_table(&folder.join("internal.csv"), "period,host,links", |rows| {
        while let Some(item) = items.next().transpose().map_err(Error::temporary)? {
            let [period, host, count, _] = words(&item);
            let mut links: u64 = count.parse().unwrap_or(0);
            while let Some(Ok(more)) =
                items.next_if(|more| more.as_ref().is_ok_and(|more| words(more).starts_with(&[period, host])))
            {
                links += words(&more)[2].parse().unwrap_or(0);
            }
            rows.write(&[period.into(), host.into(), links.into()])?;
        }
        Ok(())
    })
}

/// Each item has a node's key, a period, its rank and its label.
pub(super) fn write_ranks(items: Sorter, periods: &[String], folder: &Path) -> Result<()> {
    let mut items = items.finish().map_err(Error::temporary)?.peekable();
    write_table(&folder.join("ranks.csv"), &format!("label,{}", periods.join(",")), |rows| {
        while let Some(first) = items.next().transpose().map_err(Error::temporary)? {
            let ([key, .., label], mut row) = (words(&first), vec![Value::Null; periods.len() + 1]);
            let more = std::iter::from_fn(|| {
                items.next_if(|more| more.as_ref().is_ok_and(|more| words(more)[0] == key))?.ok()
            });
            for item in [first.clone()].into_iter().chain(more) {
                let [_, period, rank, _] = words(&item);
                row[1 + periods.partition_point(|earlier| **earlier < *period)] =
                    rank.parse::<f64>().ok().into();
            }
            row[0] = label.into();
            rows.write(&row)?;
        }
        Ok(())
    })
}

/// The items are those of `PageItems::of_pair`. Returns how many there were for each host.
pub(super) fn write_common(items: Sorter, folder: &Path) -> Result<[u64; 2]> {
    let mut items = items.finish().map_err(Error::temporary)?.peekable();
    let mut totals = [0; 2];
    write_table(&folder.join("common.csv"), "period,target,from_first,from_second", |rows| {
        while let Some(item) = items.next().transpose().map_err(Error::temporary)? {
            let [period, key, side, label] = words(&item);
            let first = 1 + skip_repeats(&mut items, &[period, key, side]);
            totals[usize::from(side == "1")] += first;
            if let second @ 1.. = skip_repeats(&mut items, &[period, key]) {
                totals[1] += second;
                let target = if label.is_empty() { key } else { label };
                rows.write(&[period.into(), target.into(), first.into(), second.into()])?;
            }
        }
        Ok(())
    })?;
    Ok(totals)
}
