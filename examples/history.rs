//! Prints each version of a URL, with the size of its body.
//!
//! `cargo run --release --example history STORE URL`

use warcstore::{Query, Source};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, store, url] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: history STORE URL".into());
    };
    for capture in Source::open(store)?.query(&Query::url(url).collapse("body_sha1"))? {
        let capture = capture?;
        println!("{} {} bytes", capture.time().to_iso(), capture.body()?.map_or(0, <[u8]>::len));
    }
    Ok(())
}
