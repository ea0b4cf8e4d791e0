//! Ingests archives, then counts the anchors in all their pages on every core.
//!
//! `cargo run --release --example count_links STORE ARCHIVES`

use rayon::iter::ParallelIterator;
use warcstore::{Ingest, Query, Result, Source};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, store, archives] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: count_links STORE ARCHIVES".into());
    };
    Ingest::new([archives]).on_problem(|problem| eprintln!("{problem}")).run(store)?;

    let pages = Source::open(store)?.par_query(&Query::all().mime("text/html").status(200))?;
    let anchors_in =
        |body: &[u8]| body.windows(3).filter(|window| window.eq_ignore_ascii_case(b"<a ")).count();
    let anchors: Result<usize> = pages.map(|page| Ok(page?.body()?.map_or(0, anchors_in))).sum();
    println!("{} anchors", anchors?);
    Ok(())
}
