//! Rows of comma-separated values that are safe to open in a spreadsheet.

use std::sync::LazyLock;

use csv_core::{QuoteStyle, Writer, WriterBuilder};
use serde_json::Value;

use crate::value::text_of;

pub(super) fn push_csv(line: &mut Vec<u8>, values: &[Value]) {
    static WRITERS: LazyLock<[Writer; 2]> = LazyLock::new(|| {
        [QuoteStyle::Necessary, QuoteStyle::Always]
            .map(|style| WriterBuilder::new().quote_style(style).build())
    });
    for (index, value) in values.iter().enumerate() {
        let mut text = text_of(value);
        // A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
        if value.is_string()
            && (text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']))
        {
            text.to_mut().insert(0, '\'');
        }
        if index > 0 {
            line.push(b',');
        }
        // Some spreadsheets split at semicolons or tabs, and a row of one empty cell would be a blank line.
        let needs_quotes = text.contains([';', '\t']) || (text.is_empty() && values.len() == 1);
        if needs_quotes || !text.is_empty() {
            let mut writer = WRITERS[usize::from(needs_quotes)].clone();
            let start = line.len();
            line.resize(start + 2 * text.len() + 4, 0);
            let end = start + writer.field(text.as_bytes(), &mut line[start..]).2;
            let closing = writer.finish(&mut line[end..]).1;
            line.truncate(end + closing);
        }
    }
}
