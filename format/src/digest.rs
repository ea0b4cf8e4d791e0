//! Parsing and computing the block and payload digests of WARC records.

use std::fmt;

use data_encoding::{BASE32_NOPAD, BASE64_NOPAD, BASE64URL_NOPAD, HEXLOWER_PERMISSIVE};
use sha2::digest::DynDigest;

use crate::text::header_text;

/// A hash function that we can compute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Algorithm {
    Md5,
    Sha1,
    Sha256,
    Sha512,
}

impl Algorithm {
    /// All of them, the most usual first.
    pub const ALL: [Algorithm; 4] = [Algorithm::Sha1, Algorithm::Sha256, Algorithm::Md5, Algorithm::Sha512];

    fn name_and_size(self) -> (&'static str, usize) {
        match self {
            Algorithm::Md5 => ("md5", 16),
            Algorithm::Sha1 => ("sha1", 20),
            Algorithm::Sha256 => ("sha256", 32),
            Algorithm::Sha512 => ("sha512", 64),
        }
    }
}

/// A digest normalised to a label such as `sha1:` and unpadded base32, so that equal hashes compare equal. A digest
/// that cannot be parsed stays as it was written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Digest(String);

impl Digest {
    /// Reads `algorithm:value` or a bare value, in base32, hex or base64.
    pub fn parse(text: &[u8]) -> Option<Digest> {
        let text = text.trim_ascii();
        if text.is_empty() || text == b"-" {
            return None;
        }
        // Nearly every digest is SHA-1 in base32 already, and need not be decoded and written again.
        let bare = text.strip_prefix(b"sha1:").unwrap_or(text);
        if bare.len() == 32 && bare.iter().all(|byte| matches!(byte, b'A'..=b'Z' | b'2'..=b'7')) {
            return Some(Digest(["sha1:", str::from_utf8(bare).ok()?].concat()));
        }
        Some(match decode(text) {
            Some((algorithm, hash)) => Digest::new(algorithm, &hash),
            None => Digest(header_text(text).into_owned()),
        })
    }

    /// Rebuilds a digest from the text that [`Digest::as_str`] returned, without parsing it again.
    pub fn from_spelling(text: &str) -> Digest {
        Digest(text.to_owned())
    }

    fn new(algorithm: Algorithm, hash: &[u8]) -> Digest {
        let mut text = String::with_capacity(8 + hash.len() * 2);
        text.push_str(algorithm.name_and_size().0);
        text.push(':');
        BASE32_NOPAD.encode_append(hash, &mut text);
        Digest(text)
    }

    /// The digest whose SHA-1 hash is these bytes.
    pub fn of_sha1(hash: &[u8]) -> Digest {
        Digest::new(Algorithm::Sha1, hash)
    }

    /// The hash, if [`Digest::of_sha1`] gives this very digest for it.
    pub fn sha1(&self) -> Option<[u8; 20]> {
        let text = self.0.strip_prefix("sha1:").filter(|text| text.len() == 32)?;
        let mut hash = [0; 20];
        BASE32_NOPAD.decode_mut(text.as_bytes(), &mut hash).ok().map(|_| hash)
    }

    /// The digest of some bytes.
    pub fn of(algorithm: Algorithm, bytes: &[u8]) -> Digest {
        let mut hasher = Hasher::new(algorithm);
        hasher.update(bytes);
        hasher.finish()
    }

    /// The hash function, if the digest is one that can be checked.
    pub fn algorithm(&self) -> Option<Algorithm> {
        decode(self.0.as_bytes()).map(|(algorithm, _)| algorithm)
    }

    /// The digest with its label.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The digest as CDX files spell it: SHA-1 goes without a label.
    pub fn bare(&self) -> &str {
        self.0.strip_prefix("sha1:").unwrap_or(&self.0)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn decode(text: &[u8]) -> Option<(Algorithm, Vec<u8>)> {
    let (label, mut value) = match memchr::memchr(b':', text) {
        Some(colon) => (Some(&text[..colon]), text[colon + 1..].trim_ascii()),
        None => (None, text),
    };
    while let Some(shorter) = value.strip_suffix(b"=") {
        value = shorter;
    }
    let is_named = |name: &str| {
        label.is_none_or(|label| {
            label.iter().filter(|&&byte| byte != b'-').map(u8::to_ascii_lowercase).eq(name.bytes())
        })
    };
    Algorithm::ALL.into_iter().find_map(|algorithm| {
        let (name, size) = algorithm.name_and_size();
        let base32_length = BASE32_NOPAD.encode_len(size);
        let hash = match value.len() {
            _ if !is_named(name) => return None,
            length if length == size * 2 => HEXLOWER_PERMISSIVE.decode(value),
            length if length == base32_length => BASE32_NOPAD.decode(&value.to_ascii_uppercase()),
            _ => BASE64_NOPAD.decode(value).or_else(|_| BASE64URL_NOPAD.decode(value)),
        };
        hash.ok().filter(|hash| hash.len() == size).map(|hash| (algorithm, hash))
    })
}

/// Computes a [`Digest`] over bytes that arrive in pieces.
pub struct Hasher(Algorithm, Box<dyn DynDigest + Send>);

impl Hasher {
    /// Starts with no bytes.
    pub fn new(algorithm: Algorithm) -> Hasher {
        let state: Box<dyn DynDigest + Send> = match algorithm {
            Algorithm::Md5 => Box::new(md5::Md5::default()),
            Algorithm::Sha1 => Box::new(sha1::Sha1::default()),
            Algorithm::Sha256 => Box::new(sha2::Sha256::default()),
            Algorithm::Sha512 => Box::new(sha2::Sha512::default()),
        };
        Hasher(algorithm, state)
    }

    /// Adds the next bytes.
    pub fn update(&mut self, bytes: &[u8]) {
        self.1.update(bytes);
    }

    /// The digest of all that was added.
    pub fn finish(self) -> Digest {
        Digest::new(self.0, &self.1.finalize())
    }

    /// The hash of all that was added, in lower-case hex.
    pub fn finish_hex(self) -> String {
        HEXLOWER_PERMISSIVE.encode(&self.1.finalize())
    }
}

impl std::io::Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// The SHA-1 of some bytes, in hex.
pub fn sha1_hex(bytes: &[u8]) -> String {
    let mut hasher = Hasher::new(Algorithm::Sha1);
    hasher.update(bytes);
    hasher.finish_hex()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_hash_are_equal() {
        let empty = Digest::of(Algorithm::Sha1, b"");
        assert_eq!(empty.as_str(), "sha1:3I42H3S6NNFQ2MSVX7XZKYAYSCX5QBYJ");
        for text in [
            "3I42H3S6NNFQ2MSVX7XZKYAYSCX5QBYJ",
            "sha1:3i42h3s6nnfq2msvx7xzkyayscx5qbyj",
            "SHA-1:DA39A3EE5E6B4B0D3255BFEF95601890AFD80709",
            "sha1:2jmj7l5rSw0yVb/vlWAYkK/YBwk=",
        ] {
            assert_eq!(Digest::parse(text.as_bytes()), Some(empty.clone()), "{text}");
        }
        let md5 = Digest::parse(b"md5:d41d8cd98f00b204e9800998ecf8427e");
        assert_eq!(md5, Some(Digest::of(Algorithm::Md5, b"")));
    }

    #[test]
    fn an_unknown_digest_is_kept_but_not_checked() {
        let digest = Digest::parse(b"tiger:abc").unwrap();
        assert_eq!((digest.as_str(), digest.algorithm()), ("tiger:abc", None));
    }
}
