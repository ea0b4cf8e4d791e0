//! Sorting byte strings that need not fit in memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use rayon::slice::ParallelSliceMut;

const DEFAULT_MEMORY_BYTES: usize = 64 << 20;

/// Merging this many runs into one keeps the number of open files small.
const MERGE_WIDTH: usize = 64;

/// Collects items and gives them back in byte order, through temporary files if there are many.
pub struct Sorter {
    memory_bytes: usize,
    folder: PathBuf,
    held: Held,
    /// Sorted runs, each with the number of merges that it has been through.
    runs: Vec<(u32, File)>,
}

/// The items in memory, end to end in one buffer.
#[derive(Default)]
struct Held {
    bytes: Vec<u8>,
    slots: Vec<Slot>,
}

/// Where an item is. Its first 16 bytes decide most comparisons without a look at the buffer.
struct Slot {
    opening: [u64; 2],
    range: Range<usize>,
}

impl Held {
    fn push(&mut self, item: &[u8]) {
        let mut opening = [[0; 8]; 2];
        let known = item.len().min(16);
        opening.as_flattened_mut()[..known].copy_from_slice(&item[..known]);
        let range = self.bytes.len()..self.bytes.len() + item.len();
        self.slots.push(Slot { opening: opening.map(u64::from_be_bytes), range });
        self.bytes.extend_from_slice(item);
    }

    fn sort(&mut self) {
        let item = |slot: &Slot| &self.bytes[slot.range.clone()];
        self.slots.par_sort_unstable_by(|one, other| {
            one.opening.cmp(&other.opening).then_with(|| item(one).cmp(item(other)))
        });
    }

    fn item(&self, slot: &Slot) -> &[u8] {
        &self.bytes[slot.range.clone()]
    }
}

impl Default for Sorter {
    fn default() -> Sorter {
        Sorter::with_memory(DEFAULT_MEMORY_BYTES)
    }
}

impl Sorter {
    /// A sorter that holds about this many bytes in memory.
    pub fn with_memory(memory_bytes: usize) -> Sorter {
        Sorter { memory_bytes, folder: std::env::temp_dir(), held: Held::default(), runs: Vec::new() }
    }

    /// Puts the temporary files in this folder. They have no names, so a crash leaves none behind.
    #[must_use]
    pub fn in_folder(self, folder: &Path) -> Sorter {
        Sorter { folder: folder.to_owned(), ..self }
    }

    /// Adds an item.
    pub fn push(&mut self, item: impl AsRef<[u8]>) -> io::Result<()> {
        self.held.push(item.as_ref());
        if self.held.bytes.len() + self.held.slots.len() * size_of::<Slot>() < self.memory_bytes {
            return Ok(());
        }
        self.held.sort();
        let items = self.held.slots.iter().map(|slot| Ok(self.held.item(slot)));
        self.runs.push((0, write_run(&self.folder, items)?));
        self.held.bytes.clear();
        self.held.slots.clear();
        while let Some(first) = self.runs.len().checked_sub(MERGE_WIDTH)
            && self.runs[first].0 == self.runs[self.runs.len() - 1].0
        {
            let level = self.runs[first].0 + 1;
            let merged = Sorted::merge(self.runs.split_off(first), Held::default())?;
            self.runs.push((level, write_run(&self.folder, merged)?));
        }
        Ok(())
    }

    /// All the items, in order.
    pub fn finish(mut self) -> io::Result<Sorted> {
        self.held.sort();
        Sorted::merge(self.runs, self.held)
    }
}

fn write_run(folder: &Path, items: impl Iterator<Item = io::Result<impl AsRef<[u8]>>>) -> io::Result<File> {
    let mut run = BufWriter::with_capacity(256 << 10, tempfile::tempfile_in(folder)?);
    for item in items {
        let item = item?;
        let length = u32::try_from(item.as_ref().len()).map_err(io::Error::other)?;
        run.write_all(&length.to_le_bytes())?;
        run.write_all(item.as_ref())?;
    }
    let mut file = run.into_inner()?;
    file.rewind()?;
    Ok(file)
}

/// The items of a [`Sorter`], in order.
pub struct Sorted {
    runs: Runs,
    /// The next item of each run.
    heads: BinaryHeap<Reverse<(Vec<u8>, usize)>>,
}

/// The items in memory count as one more run, after the files.
struct Runs {
    files: Vec<BufReader<File>>,
    held: Held,
    held_given: usize,
}

impl Runs {
    fn next_of(&mut self, run: usize) -> io::Result<Option<Vec<u8>>> {
        let Some(file) = self.files.get_mut(run) else {
            self.held_given += 1;
            return Ok(self.held.slots.get(self.held_given - 1).map(|slot| self.held.item(slot).to_vec()));
        };
        if file.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let mut length = [0; 4];
        file.read_exact(&mut length)?;
        let mut item = vec![0; u32::from_le_bytes(length) as usize];
        file.read_exact(&mut item).map(|()| Some(item))
    }
}

impl Sorted {
    fn merge(runs: Vec<(u32, File)>, held: Held) -> io::Result<Sorted> {
        let files = runs.into_iter().map(|(_, file)| BufReader::with_capacity(64 << 10, file)).collect();
        let mut runs = Runs { files, held, held_given: 0 };
        let mut heads = BinaryHeap::new();
        for run in 0..=runs.files.len() {
            heads.extend(runs.next_of(run)?.map(|item| Reverse((item, run))));
        }
        Ok(Sorted { runs, heads })
    }
}

impl Iterator for Sorted {
    type Item = io::Result<Vec<u8>>;

    fn next(&mut self) -> Option<io::Result<Vec<u8>>> {
        let mut least = self.heads.peek_mut()?;
        Some(match self.runs.next_of(least.0.1) {
            Ok(Some(next)) => Ok(std::mem::replace(&mut least.0.0, next)),
            ended => ended.and(Ok(PeekMut::pop(least).0.0)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_come_back_sorted_through_several_levels_of_runs() {
        let mut items: Vec<Vec<u8>> =
            (0..3000u32).map(|n| (n.wrapping_mul(2_654_435_761) % 999).to_string().into()).collect();
        let mut sorter = Sorter::with_memory(500);
        items.iter().for_each(|item| sorter.push(item).unwrap());
        assert!(sorter.runs.iter().any(|(level, _)| *level > 0) && sorter.runs.len() < 2 * MERGE_WIDTH);
        items.sort();
        assert_eq!(sorter.finish().unwrap().collect::<io::Result<Vec<_>>>().unwrap(), items);
    }
}
