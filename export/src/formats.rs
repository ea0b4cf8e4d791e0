//! The formats of an export.
//!
//! A new format needs only a line here and the function that it names. The command line and Python use this table.

use std::path::Path;
use std::str::FromStr;

use warcstore_common::choice_named;
use warcstore_format::{Error, Result};
use warcstore_table::Format;

use crate::archive::{wacz, warc, wat, wet};
use crate::graph::lga;
use crate::index::wget;
use crate::job::Job;
use crate::output::Sink;
#[cfg(feature = "rewrite")]
use crate::site;
use crate::table::{lineage, links, write_text};
#[cfg(feature = "parquet")]
use crate::{corpus, dataset, table::cc_index, table::write_parquet};
use crate::{files, vectors};

type ToStream = fn(&mut Job<'_, '_>, Sink<'_>) -> Result<()>;
type ToPath = fn(&mut Job<'_, '_>, &Path) -> Result<()>;

/// How a format is written.
pub(crate) enum Writer {
    Stream(ToStream),
    /// A stream of gzip members, which are inflated again for a file whose name ends in `.warc`.
    Archive(ToStream),
    /// A folder, or a file that cannot be written from start to end.
    Path(ToPath),
    /// A format with one function for a stream and another for a path.
    #[cfg(feature = "parquet")]
    Either(ToStream, ToPath),
}

macro_rules! export_formats {
    ($($(#[doc = $doc:literal])* $(#[cfg($feature:meta)])?
       $variant:ident($name:literal, fields: $has_fields:literal) = $writer:expr;)*) => {
        /// A kind of export. It parses from its name in lower case.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum ExportFormat {
            $($(#[doc = $doc])* $(#[cfg($feature)])? $variant,)*
        }

        impl ExportFormat {
            /// Every format, by its name.
            pub const ALL: &[(&str, ExportFormat)] = &[$($(#[cfg($feature)])? ($name, Self::$variant),)*];

            /// Its name, whether its fields can be chosen, and how it is written.
            pub(crate) fn describe(self) -> (&'static str, bool, Writer) {
                match self {
                    $($(#[cfg($feature)])? Self::$variant => ($name, $has_fields, $writer),)*
                }
            }
        }
    };
}

export_formats! {
    /// The records, with their requests and the originals of revisits, each as a gzip member.
    Warc("warc", fields: false) = Writer::Archive(warc::write);
    /// The same in a WACZ.
    Wacz("wacz", fields: false) = Writer::Path(wacz::write);
    /// Each record's headers and links.
    Wat("wat", fields: false) = Writer::Archive(wat::write);
    /// Each page's text.
    Wet("wet", fields: false) = Writer::Archive(wet::write);
    /// A JSON object of fields on each line.
    Jsonl("jsonl", fields: true) = Writer::Stream(|job, output| write_text(job, Format::Jsonl, output));
    /// Fields as comma-separated values.
    Csv("csv", fields: true) = Writer::Stream(|job, output| write_text(job, Format::Csv, output));
    /// ArchiveSpark's nested JSON.
    Lineage("lineage", fields: true) = Writer::Stream(lineage::write);
    /// A folder of bodies, with a manifest.
    Files("files", fields: true) = Writer::Path(files::write);
    /// Fields as a Parquet file.
    #[cfg(feature = "parquet")]
    Parquet("parquet", fields: true) = Writer::Stream(write_parquet);
    /// `cc-index`: Common Crawl's columnar index.
    #[cfg(feature = "parquet")]
    CcIndex("cc-index", fields: false) = Writer::Either(cc_index::write_stream, cc_index::write_at);
    /// A folder in the layout of Common Crawl and End of Term.
    #[cfg(feature = "parquet")]
    Dataset("dataset", fields: false) = Writer::Path(dataset::write);
    /// A row of CSV for each link: time, source, target, text and kind.
    Links("links", fields: false) = Writer::Stream(links::write);
    /// A folder with the Internet Archive's ID-Map and ID-Graph.
    Lga("lga", fields: false) = Writer::Path(lga::write);
    /// A folder with one capture of each URL, which a browser opens with no server.
    #[cfg(feature = "rewrite")]
    Site("site", fields: false) = Writer::Path(site::write);
    /// A folder with the main texts of pages and documents in Parquet shards, and a README.
    #[cfg(feature = "parquet")]
    Corpus("corpus", fields: true) = Writer::Path(corpus::write);
    /// A folder with the TF-IDF vectors of those texts.
    Vectors("vectors", fields: true) = Writer::Path(vectors::write);
    /// `wget-dedup`: the index that Wget's `--warc-dedup` reads.
    WgetDedup("wget-dedup", fields: false) = Writer::Stream(wget::write);
}

impl FromStr for ExportFormat {
    type Err = Error;

    fn from_str(name: &str) -> Result<ExportFormat> {
        choice_named("export format", name, Self::ALL)
    }
}
