//! The commands and their help.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Parser, Subcommand};

use crate::cli::{bench, export, index, ingest, query, rules, search, stats, upkeep};

/// Store web archives, and query them by URL, domain and time
#[derive(Parser)]
#[command(name = "warcstore", version, arg_required_else_help = true, max_term_width = 80)]
#[command(after_help = "\
Examples:
  warcstore ingest my-store crawls/
  warcstore pull my-store wayback: 'example.com/*' --from 2008 --to 2009
  warcstore query my-store '*.example.com' --mime text/html
  warcstore get my-store example.com/about --at 2008-04

Exit status: 0 done, 1 failed, 2 wrong usage, 3 done but some input was damaged or not an archive.")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,

    /// How many threads to work on [default: one for each core]
    #[arg(long, global = true, value_name = "N", display_order = 900)]
    pub threads: Option<NonZeroUsize>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Load WARC, ARC and WACZ files, their indexes or crawl logs
    #[command(after_help = "\
The store is created if need be. Files that it has are skipped, and an interrupted run goes on where it stopped.

Examples:
  warcstore ingest my-store crawls/
  warcstore ingest my-store 'crawls/2024-*.warc.gz' --json
  warcstore ingest my-store /mnt/archive/ --in-place
  warcstore ingest my-store index.cdxj --archives /mnt/archive/
  warcstore ingest my-store other-store
  cat crawl.warc.gz | warcstore ingest my-store -")]
    Ingest(ingest::IngestArguments),

    /// Copy captures from the Wayback Machine or another archive
    #[command(after_help = "\
It keeps to the archive's rate limits. The same command goes on after a kill, and later fetches only what is new. The exit status is 3 if a capture could not be had.

Examples:
  warcstore pull my-store wayback: 'example.com/*' --dry-run
  warcstore pull my-store wayback: 'example.com/*' --to 2009 --embeds
  warcstore pull my-store commoncrawl:CC-MAIN-2024-33 '*.example.com'")]
    Pull(crate::cli::pull::PullArguments),

    /// List captures
    #[command(after_help = "\
Examples:
  warcstore query my-store example.com/about
  warcstore query my-store 'example.com/blog/*' --from 2008-04 --status 200
  warcstore query my-store '*.example.com' --latest --mime 'image/*' -o a.csv
  warcstore query my-store --mime text/html --contains '(?i)<marquee' --count
  warcstore query my-store --filter 'length>1000000' --fields url,length")]
    Query(query::QueryArguments),

    /// Write one capture's body
    #[command(after_help = "\
Examples:
  warcstore get my-store example.com/logo.png > logo.png
  warcstore get my-store example.com --at 2008-04-30 --headers")]
    Get(query::GetArguments),

    /// Find pages and documents by their words, best first
    #[command(after_help = "\
It gives 20 hits, one for each URL, unless told otherwise. Run `index-text` first to make it quick.

Examples:
  warcstore search my-store 'apple harvest'
  warcstore search my-store 'why did the harvest fail?' --any
  warcstore search my-store '\"climate change\" -insurance' '*.example.com'
  warcstore search my-store 'title:report' --limit 500 -o hits.csv")]
    Search(search::SearchArguments),

    /// List the words that mark each page, host or year
    #[command(after_help = "\
Examples:
  warcstore terms my-store --by host --top 20
  warcstore terms my-store '*.example.com' --by year --stem --format csv")]
    Terms(search::TermsArguments),

    /// Build the text index, which makes searches quick
    #[command(after_help = "\
An interrupted run goes on where it stopped. From then on, each ingest keeps the index current.

Example:
  warcstore index-text my-store")]
    IndexText {
        /// A store, or a folder of stores
        store: PathBuf,
    },

    /// Block, exclude or embargo captures, now and in later crawls
    #[command(after_help = "\
`serve` always obeys the rules. Other commands do with --as public or --as USER.

Examples:
  warcstore rules my-store add block 'example.com/private/*' --reason 'Case 17'
  warcstore rules my-store add allow 'example.com/private/*' --user staff
  warcstore rules my-store embargo 2y
  warcstore rules my-store check example.com/private/letter --as staff")]
    Rules(rules::RulesArguments),

    /// Write a sorted CDXJ, CDX or ZipNum index of archives
    #[command(after_help = "\
Examples:
  warcstore index crawls/ -o index.cdxj
  warcstore query index.cdxj --archives crawls/ '*.example.com'")]
    Index(index::IndexArguments),

    /// Write a selection as an archive, a table, a site or a corpus
    #[command(after_help = "\
Examples:
  warcstore export my-store '*.example.com' --format wacz -o site.wacz
  warcstore export my-store --closest 2008 --format site -o site/
  warcstore export my-store --distinct near --format corpus -o corpus/
  warcstore export my-store --fields url,title --format parquet -o pages.parquet
  warcstore export my-store --mime application/pdf --format files -o pdfs/")]
    Export(export::ExportArguments),

    /// Count captures, URLs, bytes and duplicates
    #[command(after_help = "\
Examples:
  warcstore stats my-store
  warcstore stats my-store '*.example.com' --by year,mime --format csv
  warcstore stats my-store --text '\"climate change\"' --by year")]
    Stats(stats::StatsArguments),

    /// List or count the links and embeds of pages
    #[command(after_help = "\
Examples:
  warcstore links my-store example.com/about
  warcstore links my-store '*.example.com' --by target_domain --top 20
  warcstore links my-store --kind image --fields source,target -o images.csv")]
    Links(crate::cli::links::LinksArguments),

    /// Write the link graph, and list what was never captured
    #[command(after_help = "\
Examples:
  warcstore graph my-store --level domain -o graph/
  warcstore graph my-store '*.example.com' --level page --by year -o graphs/")]
    Graph(crate::cli::graph::GraphArguments),

    /// Say which URLs were added, removed or changed over time
    #[command(after_help = "\
Examples:
  warcstore diff my-store 2008 2016 '*.example.com'
  warcstore diff my-store 2008..2011 2016-10 example.com/about --lines")]
    Diff(crate::cli::diff::DiffArguments),

    /// Freeze a named set of captures, to select and to cite
    #[command(after_help = "\
Examples:
  warcstore subset my-store save floods --urls sites.csv --text flood
  warcstore subset my-store show floods
  warcstore stats my-store --subset floods")]
    Subset(crate::cli::subset::SubsetArguments),

    /// List or count what a crawler tried, and what came of it
    #[command(after_help = "\
Examples:
  warcstore crawl-log my-store --by outcome,host --top 20
  warcstore crawl-log my-store '*.example.com' --status -9998 --fields url,via
  warcstore crawl-log my-store example.com/a/b --path
  warcstore crawl-log logs/crawl.log --traps")]
    CrawlLog(crate::cli::crawl_log::CrawlLogArguments),

    /// Say for each seed whether it was captured, and if not, why
    #[command(after_help = "\
Example:
  warcstore coverage my-store --urls seeds.csv --from 2024-05 --format csv")]
    Coverage(crate::cli::coverage::CoverageArguments),

    /// Serve stores to a browser, and to pywb and other clients
    #[cfg(feature = "serve")]
    #[command(after_help = "\
Examples:
  warcstore serve my-store
  warcstore serve my-store other-store --listen 0.0.0.0:8090 --public
  warcstore serve index.cdxj --archives /mnt/archive/")]
    Serve(crate::cli::serve::ServeArguments),

    /// Compare a store, an index and a scan on your own archives
    #[command(after_help = "\
Examples:
  warcstore bench crawls/
  warcstore bench crawls/ --domain example.com --steps 4 --html report.html")]
    Bench(bench::BenchArguments),

    /// Say whether all is well with a store, and what to run next
    #[command(after_help = "Example:\n  warcstore status my-store --json")]
    Status(crate::cli::status::StatusArguments),

    /// List a store's input files, with their counts and problems
    #[command(after_help = "\
Examples:
  warcstore files my-store --format jsonl
  warcstore files my-store --fields filename,ingested,checksums
  warcstore files my-store --fields filename,bytes,disk_bytes
  warcstore files my-store --removals")]
    Files(crate::cli::files::FilesArguments),

    /// Check every stored record, and the indexes
    #[command(after_help = "\
The exit status is 1 if the store is corrupt or a file left in place is gone or has changed, and 3 if it is sound but holds damaged input.

Examples:
  warcstore verify my-store
  warcstore verify my-store --manifest SHA256SUMS --json")]
    Verify(crate::cli::verify::VerifyArguments),

    /// Write the input files back, byte for byte
    #[command(after_help = "Example:\n  warcstore restore my-store -o originals/")]
    Restore(upkeep::RestoreArguments),

    /// Tell a store that the files it has left in place have moved
    #[command(after_help = "\
No file is moved. The exit status is 3 if a file is not at its new place.

Examples:
  warcstore relocate my-store /mnt/old-disk /mnt/new-disk
  warcstore relocate my-store /mnt/archive s3://archive/warcs")]
    Relocate(upkeep::RelocateArguments),

    /// Take captures or input files out of a store
    #[command(after_help = "\
The bytes stay on disk until `warcstore compact` is run.

Examples:
  warcstore remove my-store 'example.com/private/*' --reason 'Case 17'
  warcstore remove my-store --file crawl-7.warc.gz --yes")]
    Remove(crate::cli::remove::RemoveArguments),

    /// Erase removed bytes, and put the bodies in key order
    #[command(after_help = "\
The exit status is 3 if nothing could be erased, because a program that opened the store before the last removal still reads it.

Example:
  warcstore compact my-store")]
    Compact {
        /// A store, or a folder of stores
        store: PathBuf,
    },

    /// Make a store smaller than its input, with no byte lost
    #[command(after_help = "\
Each distinct body is kept once, and text is compressed together. Only what is new is packed, and an interrupted run goes on where it stopped. Readers can go on meanwhile.

Examples:
  warcstore pack my-store --dry-run
  warcstore pack my-store")]
    Pack(crate::cli::pack::PackArguments),

    /// Make a consistent copy of a store, even during an ingest
    #[command(after_help = "\
Examples:
  warcstore backup my-store -o /backups/monday
  warcstore backup my-store -o /backups/tuesday --link-to /backups/monday
  warcstore backup my-store -o s3://backups/monday")]
    Backup(upkeep::BackupArguments),

    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(warcstore completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },

    /// Write a man page for each command
    #[command(after_help = "Example:\n  warcstore manpages ~/.local/share/man/man1")]
    Manpages {
        /// The folder to write into
        folder: PathBuf,
    },
}
