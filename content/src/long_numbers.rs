//! Keeping every digit of a JSON number that does not fit 64 bits, such as a long id.

use std::borrow::Cow;

/// Puts such whole numbers in quotes. A parser would round them to 17 digits.
pub(crate) fn with_long_numbers_quoted(json: &str) -> Cow<'_, str> {
    let bytes = json.as_bytes();
    let mut quoted = String::new();
    let mut copied = 0;
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        let length = match byte {
            b'"' => length_of_string(&bytes[at..]),
            b'-' | b'0'..=b'9' => {
                bytes[at..].iter().take_while(|byte| b"0123456789+-.eE".contains(byte)).count()
            }
            _ => 1,
        };
        if byte != b'"' && length > 18 && is_too_long(&json[at..at + length]) {
            quoted.extend([&json[copied..at], "\"", &json[at..at + length], "\""]);
            copied = at + length;
        }
        at += length;
    }
    if copied == 0 { Cow::Borrowed(json) } else { Cow::Owned(quoted + &json[copied..]) }
}

/// The length of the string that some bytes start with, with both its quotes.
fn length_of_string(bytes: &[u8]) -> usize {
    let mut length = 1;
    while let Some(&byte) = bytes.get(length) {
        length += if byte == b'\\' { 2 } else { 1 };
        if byte == b'"' {
            break;
        }
    }
    length
}

fn is_too_long(number: &str) -> bool {
    let is_whole = number.strip_prefix('-').unwrap_or(number).bytes().all(|byte| byte.is_ascii_digit());
    is_whole && number.parse::<u64>().is_err() && number.parse::<i64>().is_err()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_whole_numbers_beyond_64_bits_are_quoted() {
        let json = r#"{"\" 123456789012345678901": [18446744073709551615, -9223372036854775809, 0.12345678901234567890123]}"#;
        let expected = json.replace("-9223372036854775809", "\"-9223372036854775809\"");
        assert_eq!(super::with_long_numbers_quoted(json), expected);
    }
}
