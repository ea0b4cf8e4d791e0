//! The rows of `captures`, and a capture's keys in `lookup`.

use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;
use warcstore_format::attachments::{SECONDS_FROM_PAGE, may_be_attachment};
use warcstore_format::digest::Digest;
use warcstore_format::surt::{page_within, surt};
use warcstore_format::{CaptureType, Entry, Facts, Fingerprint, Framing, RecordId, Reference};
use xxhash_rust::xxh3::xxh3_64;

use super::keys::Location;
use super::pieces::StoredPiece;
use super::urls::ShortUrl;
use super::{Family, FileId, ROW_TAG, codec, disk, keys};

/// A capture in a store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredCapture {
    /// What is known about the capture.
    pub entry: Entry,
    /// The input file and offset that it came from.
    pub location: Location,
    /// How its record is stored.
    pub piece: StoredPiece,
    /// Set if the row was loaded from an index line, and its record has never been read.
    pub line: Option<LoadedLine>,
}

/// What is particular to a row from an index line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoadedLine {
    /// The load that wrote it. Loads are numbered with files, and are hidden as files are until they are complete.
    pub load: FileId,
    /// Whether the line may lack facts that only the record has.
    pub is_partial: bool,
}

/// The start of a capture's row, by which a filter can reject it cheaply. bincode makes the order of fields disk format.
#[derive(Serialize, Deserialize)]
pub struct CaptureRow<'a> {
    /// The record's type.
    #[serde(with = "disk")]
    pub capture_type: CaptureType,
    /// The HTTP status.
    pub status: Option<u16>,
    /// The MIME type that the record itself declares.
    pub mime: Option<&'a str>,
    /// Whether the record may say otherwise, as [`LoadedLine::is_partial`].
    pub is_partial: bool,
}

/// The rest of the row.
#[derive(Serialize, Deserialize)]
struct Details<'a> {
    is_segmented: bool,
    family: Family,
    #[serde(with = "disk")]
    framing: Framing,
    /// The piece's span less the record's length.
    padding: u64,
    redirect: Option<&'a str>,
    #[serde(with = "disk")]
    reference: Option<Reference>,
    url: ShortUrl<'a>,
    digest: ShortDigest<'a>,
    id: Option<&'a Bytes>,
    length: u64,
}

#[derive(Serialize, Deserialize)]
enum ShortDigest<'a> {
    None,
    Sha1(&'a Bytes),
    Text(&'a str),
}

impl StoredCapture {
    /// The row key.
    pub fn key(&self) -> Vec<u8> {
        let mut key = keys::position_key(&self.entry.urlkey, self.entry.time, self.location);
        if let Some(line) = self.line {
            keys::set_load(&mut key, line.load);
        }
        key
    }

    /// The value of its row.
    pub fn value(&self) -> Vec<u8> {
        let mut value = Vec::with_capacity(96);
        self.append_value(&mut value);
        value
    }

    pub(crate) fn append_value(&self, bytes: &mut Vec<u8>) {
        let facts = &self.entry.facts;
        let sha1 = facts.digest.as_ref().and_then(Digest::sha1);
        let start = CaptureRow {
            capture_type: facts.capture_type,
            status: facts.status,
            mime: facts.mime.as_deref(),
            is_partial: self.line.is_some_and(|line| line.is_partial),
        };
        let details = Details {
            is_segmented: facts.is_segmented,
            family: self.piece.family,
            framing: self.piece.framing,
            padding: self.piece.span.wrapping_sub(facts.length),
            redirect: facts.redirect.as_deref(),
            reference: facts.reference.as_deref().cloned(),
            url: ShortUrl::of(&facts.url, &self.entry.urlkey),
            digest: match (&sha1, &facts.digest) {
                (Some(hash), _) => ShortDigest::Sha1(Bytes::new(hash)),
                (None, Some(digest)) => ShortDigest::Text(digest.as_str()),
                (None, None) => ShortDigest::None,
            },
            id: facts.id.as_ref().map(|id| Bytes::new(&id.0)),
            length: facts.length,
        };
        bytes.push(ROW_TAG);
        codec::encode(&(start, details), bytes);
    }

    /// The capture with this key, and this value after its tag.
    pub(crate) fn decode(key: &[u8], value: &[u8]) -> Option<StoredCapture> {
        let (urlkey, time, location) = keys::parse_row(key)?;
        let (start, details): (CaptureRow<'_>, Details<'_>) = codec::decode(value)?;
        let facts = Facts {
            url: details.url.whole(urlkey)?,
            capture_type: start.capture_type,
            status: start.status,
            mime: start.mime.map(str::to_owned),
            digest: match details.digest {
                ShortDigest::None => None,
                ShortDigest::Sha1(hash) => Some(Digest::of_sha1(hash)),
                ShortDigest::Text(text) => Some(Digest::from_spelling(text)),
            },
            redirect: details.redirect.map(str::to_owned),
            length: details.length,
            id: details.id.map(|id| id[..].try_into().map(RecordId)).transpose().ok()?,
            reference: details.reference.map(Box::new),
            is_segmented: details.is_segmented,
        };
        let span = details.length.wrapping_add(details.padding);
        let line = keys::load_of(key).map(|load| LoadedLine { load, is_partial: start.is_partial });
        let piece = StoredPiece { family: details.family, framing: details.framing, span };
        Some(StoredCapture { entry: Entry { urlkey: urlkey.to_owned(), time, facts }, location, piece, line })
    }

    /// The capture's keys in `lookup` by digest and by id. A revisit's digest is left out, since it holds no payload.
    pub(crate) fn lookup_keys(&self, row_key: &[u8]) -> impl Iterator<Item = Vec<u8>> + use<> {
        let Entry { urlkey, time, facts } = &self.entry;
        let digest = facts.digest.as_ref().filter(|_| facts.capture_type != CaptureType::Revisit);
        let by_digest = digest.map(|digest| match self.line {
            None => keys::digest(digest, urlkey, *time, self.location),
            Some(_) => {
                let mut key = keys::listed_digest_prefix(digest, Some(urlkey));
                key.extend_from_slice(row_key);
                key
            }
        });
        by_digest.into_iter().chain(facts.id.map(|id| keys::located(&keys::id_prefix(id), self.location)))
    }

    /// Its keys in `lookup` by which other captures lead to it: one for each clue by which a revisit may find its original,
    /// and those of a page's text or picture.
    pub(crate) fn clue_keys(&self, row_key: &[u8]) -> Vec<Vec<u8>> {
        let Entry { urlkey, facts, .. } = &self.entry;
        let key = |clue: Clue| match self.line {
            None => [keys::REVISIT_TAG, &clue.0, &self.location.key()].concat(),
            Some(_) => [keys::LISTED_REVISIT_TAG, &clue.0, row_key].concat(),
        };
        let mut clues: Vec<Clue> = self.copy_clues();
        if facts.capture_type == CaptureType::Revisit {
            let reference = facts.reference.as_deref();
            let urlkey = reference.and_then(|reference| reference.urlkey.as_ref()).unwrap_or(urlkey);
            clues.extend(Clue::all(
                urlkey,
                reference.and_then(|reference| reference.id),
                facts.digest.as_ref(),
            ));
        }
        clues.into_iter().map(key).collect()
    }

    /// If it is a crawler's text or picture of a page, the clues of its time, of the page that it names, and of that page's domains.
    pub(crate) fn copy_clues(&self) -> Vec<Clue> {
        let page = page_within(&self.entry.facts.url).map(surt);
        let mut clues = Vec::new();
        if page.is_some() || may_be_attachment(&self.entry.urlkey) {
            clues.push(Clue::to_copies_at(self.entry.time.unix_seconds()));
        }
        if let Some(page) = page {
            clues.push(Clue::to_copies_of(&page));
            clues.extend(domains_of(&page).map(|domain| Clue::hashing(b"s", domain.as_bytes())));
        }
        clues
    }
}

/// The domains that a key or its start lies within, widest first. For `com,example)/` they are the empty one, `com` and `com,example`.
fn domains_of(urlkey: &str) -> impl Iterator<Item = &str> {
    let host_end = urlkey.find([')', ':']);
    let host = &urlkey[..host_end.unwrap_or(urlkey.len())];
    let ends = host.match_indices(',').map(|(at, _)| at).chain(host_end);
    [0].into_iter().chain(ends).map(|end| &urlkey[..end])
}

/// The hash of something by which a record can refer to a capture, such as its SURT key, its record id or its digest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Clue(pub(crate) [u8; 8]);

impl Clue {
    pub(crate) fn of(fingerprint: Fingerprint) -> Clue {
        let mut start = [0; 8];
        start.copy_from_slice(&fingerprint.0[..8]);
        Clue(start)
    }

    fn hashing(kind: &[u8], bytes: &[u8]) -> Clue {
        Clue(xxh3_64(&[kind, bytes].concat()).to_be_bytes())
    }

    /// The clue of the texts and pictures that are named after the page with this key.
    pub fn to_copies_of(urlkey: &str) -> Clue {
        Clue::of(Fingerprint::of_page(urlkey))
    }

    /// A clue of all those whose page's row key starts with `prefix`, and of the others in its narrowest domain.
    pub fn to_copies_under(prefix: &str) -> Clue {
        match prefix.strip_suffix('\0') {
            Some(urlkey) => Clue::to_copies_of(urlkey),
            None => Clue::hashing(b"s", domains_of(prefix).last().unwrap_or_default().as_bytes()),
        }
    }

    /// The clues of the texts and pictures that may have been made of a page that was captured in a Unix second.
    pub fn to_copies_around(second: i64) -> [Clue; 3] {
        [second - SECONDS_FROM_PAGE, second, second + SECONDS_FROM_PAGE].map(Clue::to_copies_at)
    }

    fn to_copies_at(second: i64) -> Clue {
        Clue::hashing(b"t", &second.div_euclid(SECONDS_FROM_PAGE).to_be_bytes())
    }

    /// The clues that lead to a capture.
    pub fn to(Entry { urlkey, facts, .. }: &Entry) -> impl Iterator<Item = Clue> + use<> {
        Clue::all(urlkey, facts.id, facts.digest.as_ref())
    }

    fn all(
        urlkey: &str,
        id: Option<RecordId>,
        digest: Option<&Digest>,
    ) -> impl Iterator<Item = Clue> + use<> {
        let by_key = Clue::hashing(b"u", urlkey.as_bytes());
        let by_id = id.map(|id| Clue::hashing(b"i", &id.0));
        let by_digest = digest.map(|digest| Clue::hashing(b"d", digest.as_str().as_bytes()));
        [Some(by_key), by_id, by_digest].into_iter().flatten()
    }
}
