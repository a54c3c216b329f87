//! Calendar days in UTC, by which the ledger sums sales.

use std::fmt;
use std::str::FromStr;
use std::time::UNIX_EPOCH;

use crate::clock::{self, Millis};

/// It reads and prints as `2026-01-31`.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub struct Day {
    text: String,
    start: Millis,
}

/// A range that includes both of its ends. An end that is `None` is open.
#[derive(Clone, Debug, Default)]
pub struct Days {
    from: Option<Day>,
    to: Option<Day>,
}

#[derive(Debug, thiserror::Error)]
pub enum NotADay {
    #[error("{0:.40?} is not a date such as 2026-01-31")]
    Malformed(String),
    #[error("the range ends on {0}, before it starts")]
    Backwards(Day),
}

impl Day {
    pub fn start(&self) -> Millis {
        self.start
    }

    pub fn end(&self) -> Millis {
        self.start + 24 * clock::HOUR
    }
}

impl FromStr for Day {
    type Err = NotADay;

    fn from_str(text: &str) -> Result<Self, NotADay> {
        let midnight = humantime::parse_rfc3339(&format!("{}T00:00:00Z", text.trim())).ok();
        let start = midnight.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Ok(Self {
            start: clock::millis(start.ok_or_else(|| NotADay::Malformed(text.into()))?),
            text: text.trim().into(),
        })
    }
}

impl fmt::Display for Day {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&self.text)
    }
}

impl Days {
    pub fn new(from: Option<Day>, to: Option<Day>) -> Result<Self, NotADay> {
        match (from, to) {
            (Some(from), Some(to)) if to < from => Err(NotADay::Backwards(to)),
            (from, to) => Ok(Self { from, to }),
        }
    }

    /// For `day BETWEEN ? AND ?`.
    pub(crate) fn bounds(&self) -> (String, String) {
        let text = |day: &Option<Day>, open: &str| day.as_ref().map_or(open.into(), Day::to_string);
        (text(&self.from, "0"), text(&self.to, "9999-12-31"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_real_dates_are_read() {
        assert_eq!(" 1970-01-02\r\n".parse::<Day>().unwrap().start(), 86_400_000);
        for text in ["", "2026-02-30", "2026-1-5", "01/02/2026", "2026-01-05T10:00:00Z", "1969-12-31", "２０２６-01-05"]
        {
            assert!(text.parse::<Day>().is_err(), "{text}");
        }
        assert!(Days::new("2026-01-02".parse().ok(), "2026-01-01".parse().ok()).is_err());
    }
}
