//! What every kind of report comes to.

use crate::answer::{TestResult, TestStatus};

/// More of a failure's text than this is never shown.
pub const MAX_MESSAGE_BYTES: usize = 4000;

pub enum Entry {
    Test(TestResult),
    /// Something failed outside any test.
    Failure(String),
}

/// Why a report does not show that its run ended.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Unfinished(pub &'static str);

pub type Sink<'a> = &'a mut dyn FnMut(Entry);

pub fn test(name: &str, result: TestStatus, message: &str, milliseconds: Option<f64>) -> Entry {
    let message = message.trim();
    let message = (!message.is_empty() && result != TestStatus::Pass).then(|| brief(message).into());
    let name = brief(name).into();
    Entry::Test(TestResult { name, result, message, duration_ms: milliseconds.map(|it| it.round() as u64) })
}

pub fn brief(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_MESSAGE_BYTES)]
}
