//! Wall-clock time as the ledger stores it.

use std::time::{Duration, SystemTime};

/// Milliseconds since 1970, or a span of them.
pub type Millis = i64;

pub const SECOND: Millis = 1000;
pub(crate) const HOUR: Millis = 3600 * SECOND;

pub fn now() -> Millis {
    let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, millis);
    #[cfg(test)]
    let now = now + SKIPPED.get();
    now
}

#[cfg(test)]
thread_local! {
    /// How far a test has moved its clock on. Each test's runtime has one thread, so no other test sees it.
    pub(crate) static SKIPPED: std::cell::Cell<Millis> = const { std::cell::Cell::new(0) };
}

pub fn millis(span: Duration) -> Millis {
    span.as_millis().try_into().unwrap_or(Millis::MAX)
}

pub(crate) fn from_seconds(seconds: u64) -> Millis {
    millis(Duration::from_secs(seconds))
}
