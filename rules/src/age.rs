//! How old a capture is, by the calendar.

use std::fmt;
use std::str::FromStr;

use jiff::Span;
use jiff::civil::{DateTime, datetime};
use serde::{Deserialize, Serialize};
use warcstore_format::{Error, Result, Timestamp};

const EPOCH: DateTime = datetime(1970, 1, 1, 0, 0, 0, 0);

/// A length of time, which parses from text such as `2y`, `18 months` or `1y6m`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Age {
    pub(crate) months: u32,
    pub(crate) days: u32,
}

impl Age {
    /// The sum of this and so many of a unit. Returns `None` for an unknown unit.
    pub(crate) fn plus(self, count: u32, unit: &str) -> Option<Age> {
        let (months, days) = match unit {
            "y" | "yr" | "yrs" | "year" | "years" => (12, 0),
            "m" | "mo" | "month" | "months" => (1, 0),
            "w" | "week" | "weeks" => (0, 7),
            "d" | "day" | "days" => (0, 1),
            _ => return None,
        };
        let add = |so_far: u32, each: u32| so_far.checked_add(count.checked_mul(each)?);
        Some(Age { months: add(self.months, months)?, days: add(self.days, days)? })
    }

    /// The time that is this long before `now`.
    pub fn before(self, now: Timestamp) -> Timestamp {
        let earlier = || {
            let span = Span::new().try_months(self.months).and_then(|span| span.try_days(self.days)).ok()?;
            let now = EPOCH.checked_add(jiff::SignedDuration::from_secs(now.unix_seconds())).ok()?;
            Timestamp::from_unix(now.checked_sub(span).ok()?.duration_since(EPOCH).as_secs(), 0)
        };
        earlier().unwrap_or(Timestamp::MIN)
    }
}

/// jiff's own parser would take `6m` for six minutes, and so leave an archive open.
impl FromStr for Age {
    type Err = Error;

    fn from_str(text: &str) -> Result<Age> {
        let parse = || {
            let compact = text.replace(", ", "").replace(' ', "").to_ascii_lowercase();
            let mut age = Age::default();
            let mut rest = compact.as_str();
            while !rest.is_empty() {
                let (count, after) = rest.split_at(rest.find(|next: char| !next.is_ascii_digit())?);
                let (unit, after) =
                    after.split_at(after.find(|next: char| next.is_ascii_digit()).unwrap_or(after.len()));
                (age, rest) = (age.plus(count.parse().ok()?, unit)?, after);
            }
            (age != Age::default()).then_some(age)
        };
        let mistake = format!("{text:?} is not a length of time: write one such as 2y, 6 months, 4w or 30d");
        parse().ok_or(Error::InvalidArgument(mistake))
    }
}

impl fmt::Display for Age {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(self.months / 12, "year"), (self.months % 12, "month"), (self.days, "day")];
        let spelt = |(count, unit)| format!("{count} {unit}{}", if count == 1 { "" } else { "s" });
        f.write_str(
            &units.into_iter().filter(|(count, _)| *count > 0).map(spelt).collect::<Vec<_>>().join(" "),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_counts_back_by_the_calendar() {
        let now = "2024-03-31T12:00:00".parse::<warcstore_format::Period>().unwrap().start();
        let before = |age: &str| age.parse::<Age>().unwrap().before(now).to_string();
        assert_eq!(
            ["2y", "1 Month", "1y, 1m 2w"].map(before),
            ["20220331120000", "20240229120000", "20230214120000"]
        );
        assert_eq!(before("99999y"), Timestamp::MIN.to_string());
        assert!(
            ["2", "y", "", "0d", "1.5y", "1,5y", "-1y", "3h"].iter().all(|text| text.parse::<Age>().is_err())
        );
    }
}
