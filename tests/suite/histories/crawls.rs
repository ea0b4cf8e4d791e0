//! The archives that histories are made of. None is really compressed, so its bytes can be found on disk.

use fastrand::Rng;
use flate2::{Compression, Crc};

use crate::archives::{DATE, Record, gzip_at, noise, zip};

#[derive(Clone)]
pub struct Page {
    pub url: String,
    pub body: Vec<u8>,
    /// The request, if there is one, and the response.
    records: Vec<Vec<u8>>,
}

/// The word that only the page at this URL has, if that page is HTML.
pub fn word_of(url: &str) -> String {
    format!("historyword{}", url.rsplit('/').next().unwrap())
}

impl Page {
    pub fn new(number: usize, rng: &mut Rng) -> Page {
        // Small records are kept in tables, and large ones in blob files.
        let (url, is_html) = (format!("http://example.org/{number:03}"), rng.bool());
        let mut body = noise(rng.u64(..), [200, 3000][rng.usize(..2)]);
        if is_html {
            // With control characters near its start, it would be taken for binary.
            body.iter_mut().take(1024).filter(|byte| **byte < b' ').for_each(|byte| *byte += 0x80);
            // A `>` would end the comment, and join the noise to the word.
            body.iter_mut().filter(|byte| **byte == b'>').for_each(|byte| *byte = b'.');
            body.splice(..0, format!("<p>{}<!--", word_of(&url)).into_bytes());
        }
        let response = Record::typed(&url, DATE, if is_html { "text/html" } else { "image/png" }, &body);
        let request = rng.bool().then(|| Record::request_for(&response).plain());
        Page { url, body, records: request.into_iter().chain([response.plain()]).collect() }
    }

    /// The end of the body, which a file that is cut off within the page does not have.
    pub fn secret(&self) -> &[u8] {
        &self.body[self.body.len() - 24..]
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Packing {
    Plain,
    Members,
    Whole,
    Wacz,
}

pub struct Crawl {
    pub packing: Packing,
    pub pages: Vec<Page>,
    pub bytes: Vec<u8>,
    /// Where each page's last record ends.
    pub ends: Vec<usize>,
    /// The lengths that a file of this crawl may have.
    pub cuts: Vec<usize>,
}

impl Crawl {
    /// The first `shared` pages are another crawl's. No cut falls within the page at which the two part.
    pub fn new(packing: Packing, pages: Vec<Page>, shared: usize) -> Crawl {
        let pack = |record: &Vec<u8>| match packing {
            Packing::Plain => record.clone(),
            Packing::Members | Packing::Wacz => gzip_at(record, Compression::none()),
            Packing::Whole => stored_block(record, false),
        };
        let packed: Vec<Vec<u8>> =
            pages.iter().map(|page| page.records.iter().flat_map(pack).collect()).collect();
        let bytes = match packing {
            Packing::Plain | Packing::Members => packed.concat(),
            Packing::Whole => {
                let mut crc = Crc::new();
                pages.iter().flat_map(|page| &page.records).for_each(|record| crc.update(record));
                let trailer = [crc.sum().to_le_bytes(), crc.amount().to_le_bytes()].concat();
                [b"\x1f\x8b\x08\0\0\0\0\0\0\xff".to_vec(), packed.concat(), stored_block(&[], true), trailer]
                    .concat()
            }
            Packing::Wacz => {
                let quotes: Vec<u8> = pages.iter().flat_map(Page::secret).copied().collect();
                zip(
                    &[("archive/data.warc.gz", &packed.concat()), ("pages/pages.jsonl", &quotes)],
                    zip::CompressionMethod::STORE,
                )
            }
        };
        let end_of = |page: &Vec<u8>| {
            bytes.windows(page.len()).position(|window| window == page).unwrap() + page.len()
        };
        let ends: Vec<usize> = packed.iter().map(end_of).collect();
        let within = ends
            .iter()
            .enumerate()
            .filter(|(index, _)| shared == 0 || *index > shared)
            .map(|(_, end)| end - 100);
        let between = ends.iter().copied().filter(|_| packing != Packing::Whole);
        let mut cuts: Vec<usize> = within.chain(between).chain([0, bytes.len(), bytes.len()]).collect();
        cuts.sort();
        Crawl { packing, pages, bytes, ends, cuts }
    }

    pub fn extension(&self) -> &'static str {
        match self.packing {
            Packing::Plain => "warc",
            Packing::Members | Packing::Whole => "warc.gz",
            Packing::Wacz => "wacz",
        }
    }
}

fn stored_block(bytes: &[u8], is_last: bool) -> Vec<u8> {
    let length = bytes.len() as u16;
    [&[u8::from(is_last)][..], &length.to_le_bytes(), &(!length).to_le_bytes(), bytes].concat()
}
