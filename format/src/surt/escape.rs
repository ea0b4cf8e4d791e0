//! Percent-encoding as the keys use it.

use std::fmt::Write;

/// Undoes percent-encoding until none is left. One pass is enough, since only the tail can form a new escape.
pub(super) fn decode(text: &[u8]) -> Vec<u8> {
    let hex = |digit: u8| char::from(digit).to_digit(16);
    let mut decoded = Vec::with_capacity(text.len());
    for &byte in text {
        decoded.push(byte);
        while let [.., b'%', high, low] = decoded[..]
            && let (Some(high), Some(low)) = (hex(high), hex(low))
        {
            decoded.truncate(decoded.len() - 3);
            decoded.push((high * 16 + low) as u8);
        }
    }
    decoded
}

/// Encodes what is not visible ASCII, and `#` and `%`.
pub(super) fn encode(bytes: &[u8]) -> String {
    encode_unless(bytes, |byte| byte.is_ascii_graphic() && byte != b'#' && byte != b'%')
}

/// Encodes only what is not visible ASCII.
pub(super) fn visible(bytes: &[u8]) -> String {
    encode_unless(bytes, |byte| byte.is_ascii_graphic())
}

fn encode_unless(bytes: &[u8], stays: impl Fn(u8) -> bool) -> String {
    let mut text = String::with_capacity(bytes.len());
    for &byte in bytes {
        if stays(byte) {
            text.push(char::from(byte));
        } else {
            let _ = write!(text, "%{byte:02X}");
        }
    }
    text
}
