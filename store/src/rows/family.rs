//! The column families.

use serde::{Deserialize, Serialize};

/// A column family. Values name these by position, so the order is disk format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Family {
    /// The input files and the removals. This is RocksDB's default family.
    Files,
    /// The index fields of each capture, by row key.
    Captures,
    /// The narrow facts of captures and fetches, as columns.
    Runs,
    /// Locations by digest, by record id, by segment, and of problems.
    Lookup,
    /// What each stretch of each file holds, by location.
    Layout,
    /// The bytes of all that is not a capture, by location.
    Records,
    /// The records of web pages. This family and the five after it are keyed by row key.
    Html,
    /// Style sheets, scripts, JSON, XML and other text.
    Text,
    /// Images.
    Image,
    /// Audio and video.
    Media,
    /// PDF, e-book and office files.
    Document,
    /// All other captures, and those with no type.
    Other,
}

impl Family {
    /// Every family. The first five are the index, and the rest hold bytes.
    pub const ALL: [Family; 12] = {
        use Family::*;
        [Files, Captures, Runs, Lookup, Layout, Records, Html, Text, Image, Media, Document, Other]
    };

    /// The family's name in RocksDB.
    pub fn name(self) -> &'static str {
        match self {
            Family::Files => "default",
            Family::Captures => "captures",
            // Formats 1 and 2 had an index by day here, and a reader cannot add a family to their stores.
            Family::Runs => "days",
            Family::Lookup => "lookup",
            Family::Layout => "layout",
            Family::Records => "records",
            Family::Html => "html",
            Family::Text => "text",
            Family::Image => "image",
            Family::Media => "media",
            Family::Document => "document",
            Family::Other => "other",
        }
    }

    /// Whether the family holds the bytes of input files.
    pub fn holds_bytes(self) -> bool {
        self as usize >= Family::Records as usize
    }

    /// Where captures of a MIME type go. Each row names its family, so this may change between versions.
    pub fn for_mime(mime: Option<&str>) -> Family {
        let (kind, subtype) = mime.and_then(|mime| mime.split_once('/')).unwrap_or_default();
        let mentions = |words: &[&str]| words.iter().any(|word| subtype.contains(word));
        let documents = ["pdf", "postscript", "rtf", "epub", "msword", "vnd.ms-e", "vnd.ms-p", "document"];
        match kind {
            _ if subtype == "html" || subtype == "xhtml+xml" => Family::Html,
            "image" => Family::Image,
            "audio" | "video" => Family::Media,
            _ if mentions(&documents) => Family::Document,
            "text" => Family::Text,
            _ if mentions(&["json", "xml", "javascript", "ecmascript"]) => Family::Text,
            _ => Family::Other,
        }
    }
}
