//! The conditions on time, type, MIME type and status, which need nothing but an index entry.

use std::ops::RangeInclusive;

use warcstore_format::{CaptureType, Entry, Error, Result, Timestamp};
use warcstore_store::CaptureRow;

use crate::source::RowTest;

#[derive(Clone, Default)]
pub(crate) struct IndexConditions {
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
    pub excludes_revisits: bool,
    /// Whole MIME types such as `text/html`, and prefixes such as `image/`. The empty prefix stands for `*/*`.
    pub mimes: Vec<String>,
    pub statuses: Vec<RangeInclusive<u16>>,
}

/// The HTTP statuses in a list such as `200,4xx`.
pub fn statuses_named(list: &str) -> Result<Vec<RangeInclusive<u16>>> {
    let mut conditions = IndexConditions::default();
    conditions.add_statuses(list)?;
    Ok(conditions.statuses)
}

impl IndexConditions {
    pub fn add_mimes(&mut self, list: &str) -> Result<()> {
        for mime in list.split(',').map(str::trim) {
            let kind = mime.strip_suffix('*').filter(|kind| kind.ends_with('/'));
            let wanted = if mime == "*/*" { "" } else { kind.unwrap_or(mime) };
            if !mime.contains('/') || mime.ends_with('/') || wanted.contains(['*', ';', ' ']) {
                let help = "write a type such as text/html, or a kind such as image/*";
                return Err(Error::InvalidArgument(format!("{mime:?} is not a MIME type: {help}")));
            }
            self.mimes.push(wanted.to_ascii_lowercase());
        }
        Ok(())
    }

    pub fn add_statuses(&mut self, list: &str) -> Result<()> {
        for status in list.split(',').map(str::trim) {
            let digits = status.trim_end_matches(['x', 'X']);
            let bound = |filler: &str| format!("{digits}{}", filler.repeat(3 - digits.len())).parse().ok();
            let is_valid =
                status.len() == 3 && !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
            let range = is_valid.then(|| Some(bound("0")?..=bound("9")?)).flatten();
            let help = "write a code such as 200, or a class such as 3xx";
            let invalid = || Error::InvalidArgument(format!("{status:?} is not a status: {help}"));
            self.statuses.push(range.ok_or_else(invalid)?);
        }
        Ok(())
    }

    /// Times compare in whole seconds, as they are shown and as CDX files have them.
    pub fn seconds(&self) -> RangeInclusive<i64> {
        self.from.unwrap_or(Timestamp::MIN).unix_seconds()..=self.to.unwrap_or(Timestamp::MAX).unix_seconds()
    }

    pub fn admits_time(&self, time: Timestamp) -> bool {
        self.seconds().contains(&time.unix_seconds())
    }

    pub fn admits_type(&self, entry: &Entry) -> bool {
        !self.excludes_revisits || entry.facts.capture_type != CaptureType::Revisit
    }

    pub fn tests_time(&self) -> bool {
        self.from.is_some() || self.to.is_some()
    }

    /// Whether it tests anything but the time.
    pub fn tests_facts(&self) -> bool {
        self.excludes_revisits || !self.mimes.is_empty() || !self.statuses.is_empty()
    }

    /// A test for the index to apply, unless it would let every row through.
    pub fn row_test(&self) -> Option<Box<RowTest>> {
        if !self.tests_facts() && !self.tests_time() {
            return None;
        }
        let conditions = self.clone();
        let seconds = self.seconds();
        Some(Box::new(move |second, row| seconds.contains(&second) && conditions.may_admit(row)))
    }

    /// A revisit with no MIME type passes the MIME test for now, because it will inherit its original's.
    fn may_admit(&self, row: &CaptureRow<'_>) -> bool {
        let is_revisit = row.capture_type == CaptureType::Revisit;
        !(is_revisit && self.excludes_revisits)
            && self.admits_status(row.status)
            && ((is_revisit && row.mime.is_none()) || self.admits_mime(row.mime))
    }

    pub fn admits_status(&self, status: Option<u16>) -> bool {
        self.statuses.is_empty()
            || status.is_some_and(|status| self.statuses.iter().any(|range| range.contains(&status)))
    }

    pub fn admits_mime(&self, mime: Option<&str>) -> bool {
        let is_wanted = |mime: &str, wanted: &str| {
            if wanted.is_empty() || wanted.ends_with('/') { mime.starts_with(wanted) } else { mime == wanted }
        };
        self.mimes.is_empty()
            || mime.is_some_and(|mime| self.mimes.iter().any(|wanted| is_wanted(mime, wanted)))
    }
}
