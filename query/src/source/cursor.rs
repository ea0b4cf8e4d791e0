//! Reading a catalog's rows in result order, a page at a time.
//!
//! No iterator of the source is held between pages. So a slow reader pins nothing, and a merge of
//! hundreds of stores holds only their current pages.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::ops::RangeInclusive;
use std::sync::Arc;

use warcstore_format::Result;
use warcstore_store::{Direction, KeyRange, key_prefix, range_of};

use super::catalog::{Catalog, folded};
use super::in_time::InTime;
use super::row::Row;
use super::{RowRequest, RowTest};

/// Pages start small, for queries that want one row, and grow to spread the cost of a seek.
const FIRST_PAGE_ROWS: usize = 16;
const MOST_FIRST_PAGE_ROWS: usize = 128;
const MOST_PAGE_ROWS: usize = 2048;

/// All the pages of a merge together hold about this many rows.
const MERGE_ROWS: usize = 64 << 10;

/// The sorted rows of one shard.
#[derive(Clone)]
pub(crate) struct RowList {
    pub shard: usize,
    /// If only a span of time is wanted, what finds the URLs that have rows in it.
    pub in_time: Option<Arc<InTime>>,
}

struct Cursor {
    list: RowList,
    direction: Direction,
    /// The key ranges that are left to fetch, in reverse order: the current one is last.
    ranges: Vec<KeyRange>,
    /// The fetched rows, in reverse order: the next one is last.
    page: Vec<Row>,
    page_rows: usize,
    most_page_rows: usize,
}

impl Cursor {
    fn fill(&mut self, catalog: &Catalog, test: Option<&RowTest>) -> Result<()> {
        while self.page.is_empty()
            && let Some(range) = self.ranges.last_mut()
        {
            let among = match &self.list.in_time {
                Some(in_time) => in_time.urls(&catalog.listeners)?,
                None => None,
            };
            let direction = self.direction;
            let limit = self.page_rows;
            let request = RowRequest { shard: self.list.shard, among, range, direction, limit, test };
            let (mut rows, last) = catalog.rows(&request)?;
            self.page_rows = (limit * 4).min(self.most_page_rows);
            match &last {
                None => drop(self.ranges.pop()),
                // The page may end among the captures of one URL in one second, and the others could sort before
                // them. So that second is dropped from this page and fetched whole with the next.
                Some(last) => {
                    let second = last.time.unix_seconds();
                    let of_second = range_of(&last.urlkey, second..=second);
                    match direction {
                        Direction::Forward => range.start = of_second.start,
                        Direction::Backward => range.end = of_second.end,
                    }
                    let last_kept = rows.iter().rposition(|row| !row.is_in_second_of(last));
                    rows.truncate(last_kept.map_or(0, |at| at + 1));
                    if rows.is_empty() {
                        self.page_rows = limit * 4;
                    }
                }
            }
            catalog.counters.count_rows(rows.len());
            if direction == Direction::Backward {
                rows.reverse();
            }
            rows.chunk_by_mut(Row::is_in_second_of).for_each(|second| second.sort_by(Row::order));
            if direction == Direction::Forward {
                rows.reverse();
            }
            self.page = rows;
        }
        Ok(())
    }

    /// Skips the remaining rows of a URL.
    fn skip_key(&mut self, urlkey: &str) {
        while self.page.pop_if(|row| row.urlkey == urlkey).is_some() {}
        let of_key = KeyRange::with_prefix(&key_prefix(urlkey));
        match (self.ranges.last_mut(), self.direction) {
            (Some(range), Direction::Forward) if range.start < of_key.end => range.start = of_key.end,
            (Some(range), Direction::Backward) if range.end > of_key.start => range.end = of_key.start,
            _ => {}
        }
    }
}

/// `BinaryHeap` gives its greatest item first, so the cursor whose next row comes first is the greatest.
impl Ord for Cursor {
    fn cmp(&self, other: &Cursor) -> Ordering {
        match (self.page.last(), other.page.last(), self.direction) {
            (Some(ours), Some(theirs), Direction::Forward) => theirs.order(ours),
            (Some(ours), Some(theirs), Direction::Backward) => ours.order(theirs),
            (ours, theirs, _) => ours.is_none().cmp(&theirs.is_none()),
        }
    }
}

impl PartialOrd for Cursor {
    fn partial_cmp(&self, other: &Cursor) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cursor {
    fn eq(&self, other: &Cursor) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Cursor {}

/// The captures of some key ranges, merged from any number of [`RowList`]s. Each is given once, by its soundest copy.
pub(crate) struct Rows {
    catalog: Arc<Catalog>,
    /// A cursor with an empty page sorts to the top of the heap, and is refilled only when another row is wanted.
    cursors: BinaryHeap<Cursor>,
    test: Option<Box<RowTest>>,
    direction: Direction,
    gives_every_copy: bool,
    /// What is left of one URL's captures in one second, in reverse order: the next one is last.
    second: Vec<Row>,
}

impl Rows {
    pub fn new(
        catalog: &Arc<Catalog>,
        lists: &[RowList],
        mut ranges: Vec<KeyRange>,
        direction: Direction,
    ) -> Rows {
        if direction == Direction::Forward {
            ranges.reverse();
        }
        let most_page_rows = (MERGE_ROWS / lists.len().max(1)).clamp(FIRST_PAGE_ROWS, MOST_PAGE_ROWS);
        let cursor = |list: &RowList| Cursor {
            list: list.clone(),
            direction,
            ranges: ranges.clone(),
            page: Vec::new(),
            page_rows: FIRST_PAGE_ROWS,
            most_page_rows,
        };
        Rows {
            catalog: Arc::clone(catalog),
            cursors: lists.iter().map(cursor).collect(),
            test: None,
            direction,
            gives_every_copy: false,
            second: Vec::new(),
        }
    }

    /// Starts with a larger page, which saves a seek if this many rows or more will be wanted.
    pub fn expecting(self, rows: u64) -> Rows {
        let mut cursors = self.cursors.into_vec();
        for cursor in &mut cursors {
            let most = cursor.most_page_rows.min(MOST_FIRST_PAGE_ROWS);
            cursor.page_rows = (rows as usize).saturating_add(1).clamp(FIRST_PAGE_ROWS, most);
        }
        Rows { cursors: cursors.into(), ..self }
    }

    /// Lets the index leave out the rows that fail a test.
    pub fn passing(self, test: Option<Box<RowTest>>) -> Rows {
        Rows { test, ..self }
    }

    /// Gives a row for each copy of a capture.
    pub fn of_every_copy(self, gives_every_copy: bool) -> Rows {
        Rows { gives_every_copy, ..self }
    }

    /// The rows of one URL within a span of Unix seconds.
    pub fn of_key(
        catalog: &Arc<Catalog>,
        urlkey: &str,
        seconds: RangeInclusive<i64>,
        direction: Direction,
    ) -> Rows {
        Rows::within(catalog, vec![range_of(urlkey, seconds)], direction)
    }

    /// The rows of some ranges of keys, from all shards.
    pub fn within(catalog: &Arc<Catalog>, ranges: Vec<KeyRange>, direction: Direction) -> Rows {
        let lists: Vec<RowList> =
            (0..catalog.shards()).map(|shard| RowList { shard, in_time: None }).collect();
        Rows::new(catalog, &lists, ranges, direction)
    }

    pub fn peek(&mut self) -> Result<Option<&Row>> {
        if self.second.is_empty() {
            self.read_second()?;
        }
        Ok(self.second.last())
    }

    pub fn next_if(&mut self, is_wanted: impl FnOnce(&Row) -> bool) -> Result<Option<Row>> {
        Ok(if self.peek()?.is_some_and(is_wanted) { self.second.pop() } else { None })
    }

    /// The copies of a capture share its key and its second, so all the rows of those are taken together.
    fn read_second(&mut self) -> Result<()> {
        self.fill_cursors()?;
        while let Some(row) = self.pop() {
            self.second.push(row);
            // A page ends with a whole second, so only another list can have more of it.
            if self.cursors.len() > 1 {
                self.fill_cursors()?;
            }
            let next = self.cursors.peek().and_then(|cursor| cursor.page.last());
            if !next.is_some_and(|next| next.is_in_second_of(&self.second[0])) {
                break;
            }
        }
        if self.second.len() > 1 {
            self.second = folded(&self.catalog, std::mem::take(&mut self.second))?;
            if self.gives_every_copy {
                self.second = self.second.iter().flat_map(Row::as_each_copy).collect();
                self.second.sort_by(Row::order);
            }
            if self.direction == Direction::Forward {
                self.second.reverse();
            }
        }
        Ok(())
    }

    fn fill_cursors(&mut self) -> Result<()> {
        while let Some(mut cursor) = self.cursors.peek_mut().filter(|cursor| cursor.page.is_empty()) {
            cursor.fill(&self.catalog, self.test.as_deref())?;
            if cursor.page.is_empty() {
                PeekMut::pop(cursor);
            }
        }
        Ok(())
    }

    fn pop(&mut self) -> Option<Row> {
        self.cursors.peek_mut().and_then(|mut cursor| cursor.page.pop())
    }

    /// Seeks past what is left of a URL's rows.
    pub fn skip_key(&mut self, urlkey: &str) {
        self.second.retain(|row| row.urlkey != urlkey);
        let mut cursors = std::mem::take(&mut self.cursors).into_vec();
        cursors.iter_mut().for_each(|cursor| cursor.skip_key(urlkey));
        self.cursors = cursors.into();
    }
}

impl Iterator for Rows {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Result<Row>> {
        self.next_if(|_| true)
            .inspect_err(|_| {
                self.cursors.clear();
                self.second.clear();
            })
            .transpose()
    }
}
