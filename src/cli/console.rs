//! Standard output and standard error: results, messages and the progress bar.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
pub use warcstore::counted;
use warcstore::{Problem, Progress, Result, Source, Warning, output_failed, printable};

/// Notes are capped, since millions of revisits may lack their originals. Warnings about damage are always shown.
const MAX_NOTES_SHOWN: u64 = 20;

/// Writes messages to standard error, and remembers whether any was about damage.
#[derive(Clone, Default)]
pub struct Console(Arc<State>);

#[derive(Default)]
struct State {
    bar: Mutex<Option<ProgressBar>>,
    saw_damage: AtomicBool,
    notes: AtomicU64,
    unparsed: AtomicU64,
}

impl Console {
    /// Writes a line. A closed standard error is no reason to stop.
    pub fn say(&self, message: impl Display) {
        self.write_line(io::stderr(), message);
    }

    /// Writes a line of a report to standard output. The work and its exit status matter more than the
    /// report, so a closed pipe does not stop them.
    pub fn print(&self, line: impl Display) {
        self.write_line(io::stdout(), line);
    }

    fn write_line(&self, mut stream: impl Write, line: impl Display) {
        let mut write = || drop(writeln!(stream, "{}", printable(&line.to_string())));
        let bar = self.0.bar.lock().clone();
        match bar {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }

    pub fn damage(&self, problem: &Problem) {
        self.0.saw_damage.store(true, Ordering::Relaxed);
        self.say(format_args!("warning: {problem}"));
    }

    pub fn warn(&self, warning: &Warning) {
        let count = match warning {
            Warning::Damage(problem) => return self.damage(problem),
            Warning::Unmatched(_) => return self.say(format_args!("note: {warning}")),
            Warning::Unparsed(_) => &self.0.unparsed,
            _ => &self.0.notes,
        };
        if count.fetch_add(1, Ordering::Relaxed) < MAX_NOTES_SHOWN {
            self.say(format_args!("note: {warning}"));
        }
    }

    /// Makes a source show its warnings and progress on this console.
    pub fn listening_to(&self, source: Source) -> Source {
        let for_warnings = self.clone();
        let for_progress = self.clone();
        source.on_warning(move |warning| for_warnings.warn(warning)).on_progress(move |progress| {
            let flow = for_progress.progress(progress);
            if progress.bytes_done >= progress.bytes_total {
                for_progress.finish();
            }
            flow
        })
    }

    /// Makes a source say what to type instead of a selection that is most likely a mistake.
    pub fn advising(&self, source: Source) -> Source {
        let console = self.clone();
        source.on_advice(move |advice| console.say(format_args!("note: {advice}")))
    }

    pub fn saw_damage(&self) -> bool {
        self.0.saw_damage.load(Ordering::Relaxed)
    }

    /// Shows bytes, rate and time left, if standard error is a terminal.
    pub fn progress(&self, progress: Progress) -> ControlFlow<()> {
        let bar = self
            .bar("{wide_bar} {decimal_bytes} of {decimal_total_bytes}, {decimal_bytes_per_sec}, {eta} left");
        if bar.length() != Some(progress.bytes_total) {
            bar.set_length(progress.bytes_total);
        }
        bar.set_position(progress.bytes_done);
        ControlFlow::Continue(())
    }

    /// Shows how far the migration of a store of an older format has come, if standard error is a terminal.
    pub fn migration(&self, progress: Progress) -> ControlFlow<()> {
        let percent = 100 * u128::from(progress.bytes_done) / u128::from(progress.bytes_total.max(1));
        let bar = self.bar("{spinner} {msg}, {elapsed}");
        bar.set_message(format!("bringing the store to the present format, {percent}%"));
        ControlFlow::Continue(())
    }

    /// Shows how many captures are done, if standard error is a terminal.
    pub fn captures_done(&self, count: u64) -> ControlFlow<()> {
        self.bar("{spinner} {human_pos} captures, {elapsed}").set_position(count);
        ControlFlow::Continue(())
    }

    /// Shows how many of a pull's requests are done, and the time left, if standard error is a terminal.
    pub fn fetches(&self, done: u64, planned: u64) -> ControlFlow<()> {
        const TEMPLATE: &str = "{wide_bar} {human_pos} of {human_len} fetched, {eta} left";
        if self.bar(TEMPLATE).length().is_none() {
            self.0.bar.lock().take().inspect(|listing| listing.finish_and_clear());
        }
        let bar = self.bar(TEMPLATE);
        bar.set_length(planned);
        bar.set_position(done);
        ControlFlow::Continue(())
    }

    /// Shows that work of unknown length goes on, if standard error is a terminal.
    pub fn busy(&self, activity: &'static str) {
        let bar = self.bar("{spinner} {msg}, {elapsed}");
        bar.set_message(activity);
        bar.enable_steady_tick(std::time::Duration::from_millis(200));
    }

    fn bar(&self, template: &str) -> ProgressBar {
        let style =
            || ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        self.0.bar.lock().get_or_insert_with(|| ProgressBar::no_length().with_style(style())).clone()
    }

    /// Removes the progress bar, and accounts for the notes that were not shown.
    pub fn finish(&self) {
        self.0.bar.lock().take().inspect(|bar| bar.finish_and_clear());
        if let count @ 1.. = self.0.unparsed.swap(0, Ordering::Relaxed) {
            let bodies = counted(count, "body", "bodies");
            self.say(format_args!("note: {bodies} could not be parsed, and gave null"));
        }
        if let hidden @ 1.. = self.0.notes.swap(0, Ordering::Relaxed).saturating_sub(MAX_NOTES_SHOWN) {
            let notes = counted(hidden, "more note like these was", "more notes like these were");
            self.say(format_args!("note: {notes} left out"));
        }
    }
}

/// Buffered standard output. On a terminal, control characters are escaped so that an archive cannot command it.
pub fn output() -> BufWriter<Box<dyn Write + Send>> {
    let stdout = io::stdout();
    let sink: Box<dyn Write + Send> = if stdout.is_terminal() {
        Box::new(Escaped { inner: stdout, partial: Vec::new() })
    } else {
        Box::new(stdout)
    };
    BufWriter::with_capacity(64 << 10, sink)
}

pub fn print(text: impl Display) -> Result<()> {
    let mut output = output();
    write!(output, "{text}").and_then(|()| output.flush()).map_err(output_failed)
}

struct Escaped<W> {
    inner: W,
    /// The start of a character or line end that the next write completes.
    partial: Vec<u8>,
}

impl<W: Write> Escaped<W> {
    fn show(&mut self, count: usize) -> io::Result<()> {
        let bytes: Vec<u8> = self.partial.drain(..count).collect();
        for part in String::from_utf8_lossy(&bytes).replace("\r\n", "\n").split_inclusive(['\n', '\t']) {
            let text = part.trim_end_matches(['\n', '\t']);
            write!(self.inner, "{}{}", printable(text), &part[text.len()..])?;
        }
        Ok(())
    }
}

impl<W: Write> Write for Escaped<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.partial.extend_from_slice(bytes);
        let last_start = self.partial.iter().rposition(|byte| byte & 0xc0 != 0x80);
        let last_start = last_start.filter(|&at| self.partial[at] != b'\n' && self.partial.len() - at <= 4);
        self.show(last_start.unwrap_or(self.partial.len())).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.show(self.partial.len())?;
        self.inner.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_terminal_gets_text_however_the_writes_are_cut() {
        let mut escaped = Escaped { inner: Vec::new(), partial: Vec::new() };
        "é\t\u{1b}]0;title\u{7}\u{9b}\n".bytes().for_each(|byte| escaped.write_all(&[byte]).unwrap());
        escaped.flush().unwrap();
        assert_eq!(String::from_utf8(escaped.inner).unwrap(), "é\t\\u{1b}]0;title\\u{7}\\u{9b}\n");
    }
}
