//! What one of pywb's lines can say: one verdict, for all captures or for those on one side of a time.
//!
//! If a line's date does not fit a capture, pywb allows that capture and looks at no other line. So all the rules that bear
//! on a key have to be summed up in one line.

use serde_json::{Map, Value, json};
use warcstore_format::Timestamp;

use crate::age::Age;
use crate::rule::{Access, Rule};

/// pywb moves a time outside these years, in Unix seconds, to within them.
const SECONDS_THAT_PYWB_READS: std::ops::Range<i64> = 0..32_000_000_000;

/// A verdict on the captures that meet every bound that is set.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Restriction {
    pub access: Access,
    from: Option<Timestamp>,
    to: Option<Timestamp>,
    newer: Option<Age>,
    older: Option<Age>,
}

impl Restriction {
    pub const NONE: Restriction =
        Restriction { access: Access::Allow, from: None, to: None, newer: None, older: None };

    /// What a crawler's own logs get, if any rule restricts anything.
    pub const OF_LOGS: Restriction = Restriction { access: Access::Block, ..Restriction::NONE };

    pub fn of_rule(rule: &Rule) -> Restriction {
        if rule.access == Access::Allow {
            return Restriction::NONE;
        }
        Restriction {
            access: rule.access,
            from: rule.from,
            to: rule.to,
            newer: rule.newer,
            older: rule.older,
        }
    }

    pub fn of_embargo(age: Age) -> Restriction {
        Restriction { access: Access::Exclude, newer: Some(age), ..Restriction::NONE }
    }

    /// One that is at least as strict as both. It keeps only the kinds of bound that both have.
    pub fn and(self, other: Restriction) -> Restriction {
        if self == Restriction::NONE {
            return other;
        } else if other == Restriction::NONE {
            return self;
        }
        let each_unit = |one: Age, other: Age, pick: fn(u32, u32) -> u32| Age {
            months: pick(one.months, other.months),
            days: pick(one.days, other.days),
        };
        Restriction {
            access: self.access.max(other.access),
            from: self.from.zip(other.from).map(|(one, other)| one.min(other)),
            to: self.to.zip(other.to).map(|(one, other)| one.max(other)),
            newer: self.newer.zip(other.newer).map(|(one, other)| each_unit(one, other, u32::max)),
            older: self.older.zip(other.older).map(|(one, other)| each_unit(one, other, u32::min)),
        }
    }

    /// The members of its line. pywb reads only one date, so only one bound is written.
    pub fn members(self) -> Map<String, Value> {
        let moved = |time: Option<Timestamp>, seconds: i64| {
            let second = Some(time?.unix_seconds() + seconds)
                .filter(|second| SECONDS_THAT_PYWB_READS.contains(second));
            Some(json!(Timestamp::from_unix(second?, 0)?.to_string()))
        };
        let units = |age: Age| json!({"months": age.months, "days": age.days});
        let bounds = [
            ("before", moved(self.to, 1)),
            ("after", moved(self.from, -1)),
            ("newer", self.newer.map(units)),
            ("older", self.older.map(units)),
        ];
        let mut members = Map::from_iter([("access".to_owned(), json!(self.access))]);
        members.extend(bounds.into_iter().find_map(|(name, value)| Some((name.to_owned(), value?))));
        members
    }
}
