//! Derives a field of its own from each page's text, filters on it, and writes it beside built-in fields.
//!
//! `cargo run --release --example reading_time SOURCE`

use std::io;

use warcstore::{Export, ExportFormat, Field, FieldType, Query, Source};

const WORDS_PER_MINUTE: f64 = 240.0;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    warcstore::init();
    let source = Source::open(std::env::args().nth(1).ok_or("usage: reading_time SOURCE")?)?;
    let minutes = Field::derived("minutes", FieldType::Float, [Field::Text], |inputs| {
        inputs[0].as_str().map(|text| text.split_whitespace().count() as f64 / WORDS_PER_MINUTE).into()
    });
    let query = Query::all().mime("text/html").latest().define(minutes.clone()).filter("minutes>0.05");
    Export::new(ExportFormat::Csv).fields([Field::Url, Field::Title, minutes]).write_to(
        &source,
        &query,
        &mut io::stdout(),
    )?;
    Ok(())
}
