//! TF-IDF vectors of main texts, as a sparse matrix in the Matrix Market format.
//!
//! The weights are scikit-learn's usual ones: a term's count × (1 + ln((1 + texts) ÷ (1 + texts that have it))), scaled so that each
//! row has length 1. The counts are sorted on disk twice: by term, and then by row.

use std::io;
use std::iter::Peekable;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;
use warcstore_common::{Sorted, Sorter, output_failed};
use warcstore_format::{Error, Result};
use warcstore_input::output::OutputFolder;
use warcstore_query::parts::QueryParts;
use warcstore_query::{Field, FieldType};
use warcstore_table::{Format, RowWriter};
use warcstore_text::Vocabulary;

use crate::job::Job;
use crate::output::{Sink, write_file};
use crate::terms::counts_of;

const MATRIX: &str = "matrix.mtx";
const TERMS: &str = "terms.txt";
const ROWS: &str = "rows.csv";

/// An item of a sorter: what it is grouped by, and then two numbers.
fn item(group: &[u8], first: u64, second: u64) -> Vec<u8> {
    [group, &first.to_be_bytes(), &second.to_be_bytes()].concat()
}

fn parts_of(item: &[u8]) -> Option<(&[u8], u64, u64)> {
    let (rest, second) = item.split_last_chunk()?;
    let (group, first) = rest.split_last_chunk()?;
    Some((group, u64::from_be_bytes(*first), u64::from_be_bytes(*second)))
}

/// The items of one term, or of one row.
struct Group {
    name: Vec<u8>,
    numbers: Vec<(u64, u64)>,
}

fn next_group(items: &mut Peekable<Sorted>) -> Result<Option<Group>> {
    let mut found = None::<Group>;
    let belongs = |item: &io::Result<Vec<u8>>, found: &Option<Group>| {
        let name = item.as_ref().ok().and_then(|item| parts_of(item)).map(|(name, ..)| name);
        name.zip(found.as_ref()).is_none_or(|(name, group)| name == group.name)
    };
    while let Some(item) = items.next_if(|item| belongs(item, &found)) {
        if let Some((name, first, second)) = parts_of(&item.map_err(Error::temporary)?) {
            found
                .get_or_insert_with(|| Group { name: name.to_vec(), numbers: Vec::new() })
                .numbers
                .push((first, second));
        }
    }
    Ok(found)
}

#[derive(Default)]
struct Shape {
    rows: u64,
    terms: u64,
    entries: u64,
}

pub(crate) fn write(job: &mut Job<'_, '_>, output: &Path) -> Result<()> {
    let folder = OutputFolder::create(output, job.settings.overwrites, MATRIX, &|name| {
        [MATRIX, TERMS, ROWS].contains(&name)
    })?;
    let mut shape = Shape::default();
    let counts = write_file(&folder.draft().join(ROWS), |file| write_rows(job, &mut shape, file))?;
    let weights = write_file(&folder.draft().join(TERMS), |file| write_terms(counts, &mut shape, file))?;
    write_file(&folder.draft().join(MATRIX), |file| write_matrix(weights, &shape, file))?;
    folder.publish()
}

/// Gives each term with a row and its count there.
fn write_rows(job: &mut Job<'_, '_>, shape: &mut Shape, output: Sink<'_>) -> Result<Sorter> {
    let fields =
        job.settings.columns_after(&[Field::Id, Field::Url, Field::Time, Field::Title, Field::Language]);
    let vocabulary = Arc::new(Vocabulary::default());
    let counted = Field::of_capture("terms", FieldType::Text, move |capture| {
        counts_of(capture, &Field::MainText, &vocabulary, false)
    });
    let query =
        job.query.clone().for_texts().prefetch(fields.clone()).prefetch([Field::MainText, counted.clone()]);
    let mut rows = RowWriter::new(output, Format::Csv, fields.iter().map(Field::to_string).collect());
    let mut counts = Sorter::default();
    for capture in job.source.query(&query)? {
        let capture = capture?;
        let lines = capture.field(&counted)?;
        let Some(lines) = lines.as_str().filter(|lines| !lines.is_empty()) else { continue };
        shape.rows += 1;
        for (count, term) in lines.lines().filter_map(|line| line.split_once(' ')) {
            let term = format!("{term}\n");
            counts
                .push(item(term.as_bytes(), shape.rows, count.parse().unwrap_or(0)))
                .map_err(Error::temporary)?;
            shape.entries += 1;
        }
        rows.write(&fields.iter().map(|field| capture.field(field)).collect::<Result<Vec<Value>>>()?)?;
        job.advance(&capture)?;
    }
    rows.finish().map(|_| counts)
}

/// Gives each row with a term's number and its weight there.
fn write_terms(counts: Sorter, shape: &mut Shape, output: Sink<'_>) -> Result<Sorter> {
    let mut counts = counts.finish().map_err(Error::temporary)?.peekable();
    let mut weights = Sorter::default();
    while let Some(term) = next_group(&mut counts)? {
        output.write_all(&term.name).map_err(output_failed)?;
        shape.terms += 1;
        let rarity = 1.0 + ((1 + shape.rows) as f64 / (1 + term.numbers.len()) as f64).ln();
        for (row, count) in term.numbers {
            weights
                .push(item(&row.to_be_bytes(), shape.terms, (count as f64 * rarity).to_bits()))
                .map_err(Error::temporary)?;
        }
    }
    Ok(weights)
}

fn write_matrix(weights: Sorter, shape: &Shape, output: Sink<'_>) -> Result<()> {
    let Shape { rows, terms, entries } = shape;
    writeln!(output, "%%MatrixMarket matrix coordinate real general\n{rows} {terms} {entries}")
        .map_err(output_failed)?;
    let mut weights = weights.finish().map_err(Error::temporary)?.peekable();
    let mut number = 0;
    while let Some(row) = next_group(&mut weights)? {
        number += 1;
        let length =
            row.numbers.iter().map(|&(_, weight)| f64::from_bits(weight).powi(2)).sum::<f64>().sqrt();
        for (term, weight) in row.numbers {
            writeln!(output, "{number} {term} {}", (f64::from_bits(weight) / length) as f32)
                .map_err(output_failed)?;
        }
    }
    Ok(())
}
