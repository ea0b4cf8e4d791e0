//! The bounds that keep time and memory finite on hostile input. docs/guarantees.md lists them for users.

/// The most bytes in one WARC, ARC or HTTP header.
pub const MAX_HEAD_BYTES: usize = 1 << 20;

/// The most lines in one WARC or HTTP header.
pub const MAX_HEADER_LINES: usize = 10_000;

/// A body may decode to this size whatever its compression ratio.
pub const ALWAYS_DECODED_BYTES: u64 = 1 << 30;

/// Past [`ALWAYS_DECODED_BYTES`], a body may be at most this many times its encoded size.
pub const MAX_EXPANSION: u64 = 100;

/// The most content encodings stacked on one body.
pub const MAX_ENCODINGS: usize = 8;

/// Records up to this size are handled in one buffer, and larger ones are streamed.
pub const IN_MEMORY_BYTES: usize = 8 << 20;

/// The largest dictionary of a `.warc.zst` file. Its specification asks readers for 8 MiB.
pub const MAX_DICTIONARY_BYTES: usize = 32 << 20;

/// Redirects are followed through this many URLs, as in browsers.
pub const MAX_REDIRECTS: usize = 20;
