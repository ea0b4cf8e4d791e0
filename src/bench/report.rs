//! The results as tables and as JSON.

use std::io::Write;

use crate::{Format, Result, RowWriter, counted};
use indicatif::{DecimalBytes, HumanCount};
use serde_json::{Map, Value, json};
use warcstore_common::output_failed;

use super::measure::{PATHS, Results, SCAN, Step, Times};

pub struct Table {
    pub title: &'static str,
    pub columns: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
}

/// Formats a time with three significant digits.
pub fn duration(seconds: f64) -> String {
    let (value, unit) = match seconds {
        ..0.001 => (seconds * 1e6, "µs"),
        ..1.0 => (seconds * 1e3, "ms"),
        _ => (seconds, "s"),
    };
    format!("{value:.*} {unit}", usize::from(value < 100.0) + usize::from(value < 10.0))
}

pub fn conditions(results: &Results) -> String {
    let Step { files, bytes, captures, .. } = results.whole;
    format!(
        "{}, {}, {}. {} of each query on {}, with a {} cache, {}. All three paths gave the same rows.",
        counted(files as u64, "file", "files"),
        DecimalBytes(bytes),
        counted(captures, "capture", "captures"),
        counted(results.runs as u64, "run", "runs"),
        counted(results.threads as u64, "thread", "threads"),
        if results.is_cold { "cold" } else { "warm" },
        if results.reads_bodies { "reading the selected bodies" } else { "reading index rows only" },
    )
}

pub fn tables(results: &Results) -> Vec<Table> {
    let mut tables = vec![preparations(&results.whole), answers(results), query_times(results)];
    if !results.earlier.is_empty() {
        tables.push(growth(results));
    }
    tables
}

fn preparations(step: &Step) -> Table {
    let rows = PATHS.iter().zip(&step.preparations).take(SCAN).map(|(path, preparation)| {
        let disk = DecimalBytes(preparation.bytes).to_string();
        let share = format!("{:.1}%", 100.0 * preparation.bytes as f64 / step.bytes as f64);
        vec![(*path).to_owned(), duration(preparation.seconds), disk, share]
    });
    Table { title: "Preparation", columns: vec!["path", "time", "disk", "of input"], rows: rows.collect() }
}

fn answers(results: &Results) -> Table {
    let mut rows = Vec::new();
    for (scenario, (answer, _)) in results.scenarios.iter().zip(&results.whole.queries) {
        let [captures, bytes] =
            [answer.captures, answer.body_bytes].map(|count| HumanCount(count).to_string());
        rows.push(vec![scenario.name.to_owned(), captures, bytes, scenario.description.clone()]);
    }
    Table { title: "Scenarios", columns: vec!["scenario", "captures", "body bytes", "selects"], rows }
}

fn query_times(results: &Results) -> Table {
    let mut rows = Vec::new();
    for (scenario, (_, times)) in results.scenarios.iter().zip(&results.whole.queries) {
        for (path, name) in PATHS.iter().enumerate() {
            let pays_off = match results.whole.pays_off_after(path, times) {
                _ if path == SCAN => String::new(),
                Some(count) => counted(count, "query", "queries"),
                None => "never".to_owned(),
            };
            let [min, median, mean, max] = times[path].summary().map(duration);
            rows.push(vec![scenario.name.to_owned(), (*name).to_owned(), min, median, mean, max, pays_off]);
        }
    }
    let columns = [&["scenario", "path"], &Times::NAMES[..], &["beats scanning after"]].concat();
    Table { title: "Queries", columns, rows }
}

fn growth(results: &Results) -> Table {
    let mut rows = Vec::new();
    for (index, scenario) in results.scenarios.iter().enumerate() {
        for step in results.earlier.iter().chain([&results.whole]) {
            let size =
                [scenario.name.to_owned(), step.files.to_string(), DecimalBytes(step.bytes).to_string()];
            let medians = step.queries[index].1.each_ref().map(|times| duration(times.median()));
            rows.push([size, medians].concat());
        }
    }
    let columns = [["scenario", "files", "input"], PATHS].concat();
    Table { title: "Median times as the input grows", columns, rows }
}

pub fn write_tables(results: &Results, mut output: &mut dyn Write) -> Result<()> {
    writeln!(output, "{}", conditions(results)).map_err(output_failed)?;
    for table in tables(results) {
        writeln!(output, "\n{}", table.title).map_err(output_failed)?;
        let names = table.columns.iter().map(|&name| name.into()).collect();
        let mut rows = RowWriter::new(output, Format::Table, names);
        for row in table.rows {
            rows.write(&row.into_iter().map(Value::from).collect::<Vec<_>>())?;
        }
        output = rows.finish()?;
    }
    Ok(())
}

pub fn json(results: &Results) -> Value {
    let mut all = step_json(results, &results.whole);
    all["cache"] = if results.is_cold { "cold" } else { "warm" }.into();
    all["reads_bodies"] = results.reads_bodies.into();
    all["url"] = results.choices.url.as_str().into();
    all["domain"] = results.choices.domain.as_str().into();
    all["month"] = results.choices.month.as_str().into();
    all["runs"] = results.runs.into();
    all["threads"] = results.threads.into();
    all["smaller_inputs"] = results.earlier.iter().map(|step| step_json(results, step)).collect();
    all
}

fn by_path(value: impl Fn(usize) -> Value) -> Map<String, Value> {
    PATHS.iter().enumerate().map(|(path, name)| ((*name).to_owned(), value(path))).collect()
}

fn step_json(results: &Results, step: &Step) -> Value {
    let scenarios = results.scenarios.iter().zip(&step.queries).map(|(scenario, (answer, times))| {
        let seconds = by_path(|path| Times::NAMES.into_iter().zip(times[path].summary()).collect());
        json!({
            "name": scenario.name,
            "description": scenario.description,
            "captures": answer.captures,
            "body_bytes": answer.body_bytes,
            "seconds": seconds,
            "pays_off_after": by_path(|path| step.pays_off_after(path, times).into()),
        })
    });
    json!({
        "files": step.files,
        "bytes": step.bytes,
        "captures": step.captures,
        "preparation": by_path(|path| json!({"seconds": step.preparations[path].seconds, "bytes": step.preparations[path].bytes})),
        "scenarios": scenarios.collect::<Value>(),
    })
}
