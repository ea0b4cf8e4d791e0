//! Writing a whole table.

use std::io::Write;
use std::path::Path;

use warcstore_format::Result;
use warcstore_input::output::write_output;

use crate::format::Format;
use crate::table::Table;
use crate::text::RowWriter;

impl Table {
    /// Writes all its rows, and counts them. Give it a buffered output.
    pub fn write(self, format: Format, output: &mut (dyn Write + Send)) -> Result<u64> {
        let mut count = 0;
        #[cfg(feature = "parquet")]
        if format == Format::Parquet {
            let on_rows = |rows| {
                count += rows;
                Ok(())
            };
            self.batches().write_parquet(output, on_rows)?;
            return Ok(count);
        }
        let names = self.headings().iter().map(|heading| heading.name.clone()).collect();
        let mut writer = RowWriter::new(output, format, names);
        for row in self.rows() {
            writer.write(&row?)?;
            count += 1;
        }
        writer.finish().map(|_| count)
    }

    /// Writes it to a file, which appears only when it is whole. A name that ends in `.gz` or `.zst` is compressed that way.
    pub fn save(self, format: Format, path: impl AsRef<Path>, overwrites: bool) -> Result<u64> {
        write_output(path.as_ref(), overwrites, |output| self.write(format, output))
    }
}
