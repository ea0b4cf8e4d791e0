//! Main texts in Parquet shards, as Hugging Face's `datasets` and datatrove read them.
//!
//! Each shard appears when it is whole, and a note of the progress is written after it. The README comes last.

mod progress;
mod readme;

use std::io::BufWriter;
use std::iter::Peekable;
use std::path::Path;

use arrow_array::RecordBatch;
use serde_json::Value;
use warcstore_common::{Compression, output_failed};
use warcstore_format::{Error, Result};
use warcstore_input::output::{OutputFile, write_uncompressed};
use warcstore_query::parts::{QueryParts, SourceParts};
use warcstore_query::{Capture, Captures, Field, Partition};
use warcstore_table::{Heading, ParquetFile, array, arrow_failed, schema_of, text_of};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::job::Job;
use progress::{Progress, README, shard_name};

const SHARD_BYTES: u64 = 256_000_000;
/// A batch has about this share of a shard, before it is compressed.
const BATCHES_IN_SHARD: u64 = 64;

pub(crate) fn write(job: &mut Job<'_, '_>, folder: &Path) -> Result<()> {
    Compression::refuse(folder, "a folder")?;
    let fields = job.settings.columns_after(&[
        Field::Id,
        Field::Url,
        Field::Time,
        Field::Title,
        Field::Language,
        Field::MainText,
    ]);
    if fields.contains(&Field::Text) {
        return Err(Error::InvalidArgument(
            "in a corpus, the column text holds main_text, so the field text cannot be added".to_owned(),
        ));
    }
    let query = job.query.clone().for_texts();
    let quiet = job.source.for_another_pass();
    // A count would not do to know the selection again: one capture may have been removed, and another ingested.
    // A capture that a rule has blocked since is still listed, so that counts too.
    let mut selected = 0;
    let mut ids = 0;
    for capture in quiet.query(&query.by_index_alone())? {
        let capture = capture?;
        ids = xxh3_64_with_seed(capture.id().as_bytes(), ids);
        ids = xxh3_64_with_seed(&[capture.is_blocked().into()], ids);
        selected += 1;
    }
    let latest = query.latest_by_index_alone().map(|query| quiet.count(&query)).transpose()?;
    let names: Vec<&str> = fields.iter().map(Field::name).collect();
    let plan = quiet.query(&query.clone().limit(0))?.explain();
    let identity = format!("{} {} {names:?} {ids} {plan}", env!("CARGO_PKG_VERSION"), job.settings.selection);
    let mut progress = Progress::at(folder, &identity, job.settings.overwrites)?;

    // If no step compares captures of different URLs, those that are done need not be read again.
    let skips_by_key = query.is_divisible() && progress.captures > 0;
    let mut query = query.prefetch(fields.clone());
    if skips_by_key {
        query = Partition { first: format!("{}\u{1}", progress.last_key), end: None }.confine(query);
    }
    let captures = job.source.query(&query)?;
    let explanation = captures.explain();
    let mut captures = captures.peekable();
    if !skips_by_key {
        progress.pass_over_done(&mut captures)?;
    }
    job.advance_by(progress.captures)?;
    while captures.peek().is_some() || progress.shards == 0 {
        write_shard(job, &folder.join(shard_name(progress.shards)), &fields, &mut captures, &mut progress)?;
        progress.shards += 1;
        progress.save(folder)?;
    }
    let counts = readme::Counts {
        selected,
        latest,
        kept: progress.captures,
        details: (!skips_by_key).then_some(&explanation),
    };
    let text = readme::text(job, &headings_of(&fields), &counts);
    write_uncompressed(&folder.join(README), true, |file| {
        file.write_all(text.as_bytes()).map_err(output_failed)
    })?;
    Progress::forget(folder)
}

fn headings_of(fields: &[Field]) -> Vec<Heading> {
    let heading = |field: &Field| Heading {
        name: if *field == Field::MainText { "text" } else { field.name() }.to_owned(),
        field_type: field.field_type(),
    };
    fields.iter().map(heading).collect()
}

/// A shard ends after the last capture of a URL.
fn write_shard(
    job: &mut Job<'_, '_>,
    path: &Path,
    fields: &[Field],
    captures: &mut Peekable<Captures>,
    progress: &mut Progress,
) -> Result<()> {
    let shard_bytes = job.settings.shard_bytes.unwrap_or(SHARD_BYTES);
    let headings = headings_of(fields);
    let schema = schema_of(&headings);
    let mut file = BufWriter::new(OutputFile::create(path, true)?);
    let mut shard = ParquetFile::new(schema.clone(), &mut file)?;
    let mut is_full = false;
    loop {
        let mut rows: Vec<Vec<Value>> = Vec::new();
        let mut bytes = 0;
        let belongs = |next: &Result<Capture>, last_key: &str| {
            !is_full || next.as_ref().is_ok_and(|next| next.urlkey() == last_key)
        };
        while bytes <= shard_bytes / BATCHES_IN_SHARD
            && let Some(capture) = captures.next_if(|next| belongs(next, &progress.last_key)).transpose()?
        {
            let row: Vec<Value> = fields.iter().map(|field| capture.field(field)).collect::<Result<_>>()?;
            bytes += row.iter().map(|value| text_of(value).len() as u64).sum::<u64>();
            rows.push(row);
            progress.add(&capture);
            job.advance(&capture)?;
        }
        if rows.is_empty() {
            break;
        }
        let column = |(number, heading): (usize, &Heading)| {
            array(heading.field_type, rows.iter().map(|row| &row[number]))
        };
        shard.add(
            &RecordBatch::try_new(schema.clone(), headings.iter().enumerate().map(column).collect())
                .map_err(arrow_failed)?,
        )?;
        is_full |= shard.size() >= shard_bytes;
    }
    shard.finish()?;
    file.into_inner().map_err(|failure| output_failed(failure.into_error()))?.publish()
}
