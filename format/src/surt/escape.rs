//! Percent-encoding as SURT keys use it.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, CONTROLS, percent_encode};

const INVISIBLE: &AsciiSet = &CONTROLS.add(b' ');
const INVISIBLE_OR_RESERVED: &AsciiSet = &INVISIBLE.add(b'#').add(b'%');

/// Undoes percent-encoding, even when nested. One pass is enough, as a new escape can form only at the output's end.
pub(super) fn decode(text: &[u8]) -> Vec<u8> {
    if !text.contains(&b'%') {
        return text.to_vec();
    }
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
    Cow::from(percent_encode(bytes, INVISIBLE_OR_RESERVED)).into_owned()
}

/// Encodes only what is not visible ASCII.
pub(super) fn visible(bytes: &[u8]) -> String {
    Cow::from(percent_encode(bytes, INVISIBLE)).into_owned()
}
