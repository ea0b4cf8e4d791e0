//! The line that starts an ARC record.
//!
//! ```text
//! version 1:  URL  IP  date  type  length
//! version 2:  URL  IP  date  type  status  checksum  location  offset  file  length
//! ```
//! URL and type may hold spaces, so the line is read outward from its date. Each line shows its own
//! version, which lets a record be read without the file's version block.

use crate::head::{Dialect, RecordHead};
use crate::headers::{HeadError, Headers, line_at};
use crate::surt::has_scheme;
use crate::text::{decimal, excerpt};
use crate::time::Period;

const VERSION_2_EXTRA_FIELDS: usize = 5;

pub(crate) fn parse_line(bytes: &[u8]) -> Result<RecordHead, HeadError> {
    let no_record = || HeadError::Invalid(format!("{} does not start a record", excerpt(bytes)));
    if !has_scheme(&bytes[..bytes.len().min(64)]) {
        return Err(no_record());
    }
    let (line, length) = line_at(bytes, 0, false)?;
    let words: Vec<&[u8]> = line.trim_ascii_end().split(|&byte| byte == b' ').collect();
    let (last, words) = words.split_last().ok_or_else(no_record)?;
    let block_length = decimal(last).filter(|&length| length < 1 << 62).ok_or_else(no_record)?;
    let date_at = (2..words.len()).find(|&at| is_address(words[at - 1]) && is_date(words[at]));
    let date_at = date_at.ok_or_else(no_record)?;

    let url = words[..date_at - 1].join(&b' ');
    let mut content_type = &words[date_at + 1..];
    if let [_, .., status, _checksum, _location, offset, _file] = content_type
        && (*status == b"-" || decimal(status).is_some())
        && (*offset == b"-" || decimal(offset).is_some())
    {
        content_type = &content_type[..content_type.len() - VERSION_2_EXTRA_FIELDS];
    }
    // A few writers add fractions of a second.
    let digits = &words[date_at][..words[date_at].len().min(14)];
    let date = Period::parse(digits).map_or(digits.to_vec(), |period| period.start().to_iso().into_bytes());

    let mut headers = Headers::default();
    headers.push(b"WARC-Type", if url.starts_with(b"filedesc:") { b"warcinfo" } else { b"response" });
    headers.push(b"WARC-Target-URI", &url);
    headers.push(b"WARC-Date", &date);
    headers.push(b"WARC-IP-Address", words[date_at - 1]);
    headers.push(b"Content-Type", &content_type.join(&b' '));
    headers.push(b"Content-Length", last);
    Ok(RecordHead { dialect: Dialect::Arc, headers, length, block_length })
}

fn is_address(word: &[u8]) -> bool {
    let is_numeric = word.iter().all(|byte| byte.is_ascii_hexdigit() || b".:".contains(byte));
    matches!(word, b"-" | b"0" | b"") || (is_numeric && word.iter().any(|byte| b".:".contains(byte)))
}

fn is_date(word: &[u8]) -> bool {
    (8..=18).contains(&word.len()) && word.iter().all(u8::is_ascii_digit)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fields(line: &str) -> String {
        let head = parse_line(line.as_bytes()).unwrap();
        let field = |name| String::from_utf8(head.headers.get(name).unwrap().to_vec()).unwrap();
        format!(
            "{}|{}|{}|{}",
            field("warc-target-uri"),
            field("warc-date"),
            field("content-type"),
            head.block_length
        )
    }

    #[test]
    fn spaces_in_the_url_and_type_are_kept() {
        assert_eq!(
            fields("http://a.org/my 2 files 192.0.2.1 199611041421 text/html; charset=x 12\n"),
            "http://a.org/my 2 files|1996-11-04T14:21:00Z|text/html; charset=x|12"
        );
    }

    #[test]
    fn version_2_is_told_by_its_fields() {
        assert_eq!(
            fields("http://a.org/ 192.0.2.1 19961104142103 text/html 200 fac0 - 209 a.arc 7\r\n"),
            "http://a.org/|1996-11-04T14:21:03Z|text/html|7"
        );
    }

    #[test]
    fn other_text_is_no_record() {
        for line in ["org,a)/ 20080430204826 http://a.org/ text/html 200 5\n", "note: see page 12\n", "\n"] {
            assert!(matches!(parse_line(line.as_bytes()), Err(HeadError::Invalid(_))), "{line}");
        }
    }
}
