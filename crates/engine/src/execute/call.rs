//! Calls a function through its language's harness.

use bytes::Bytes;
use serde::Serialize;
use tollbox_languages::Function;

use super::executable::{Executable, Run};
use super::grade::Actual;
use super::harness::{self, Event};
use crate::answer::{Outcome, Status};
use crate::blocking;
use crate::error::Result;
use crate::plan::Callee;

/// A harness writes this to both streams after each of several cases.
pub const SEPARATOR: &str = "\u{1e}tollbox-case-ended\u{1e}";

/// What a harness is told to call.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Instructions<'a, Args> {
    function: &'a Function,
    result_from: Option<usize>,
    #[serde(flatten)]
    first: &'a Arguments<'a, Args>,
    more: &'a [Arguments<'a, Args>],
    separator: &'a str,
}

#[derive(Serialize)]
pub struct Arguments<'a, Args> {
    pub args: Args,
    /// When the arguments came by name, the parameter that each is for. Some may be left out between them.
    pub names: Option<Vec<&'a str>>,
}

/// `cases` must not be empty.
pub fn instructions<Args: Serialize>(callee: &Callee, cases: &[Arguments<Args>]) -> serde_json::Result<Bytes> {
    let (Callee { function, result_from, .. }, first, more) = (callee, &cases[0], &cases[1..]);
    let instructions = Instructions { function, result_from: *result_from, first, more, separator: SEPARATOR };
    serde_json::to_vec(&instructions).map(Bytes::from)
}

/// Runs one case in a process of its own.
pub async fn call(executable: &Executable, run: Run, instructions: Bytes) -> Result<(Outcome, Actual)> {
    let (outcome, record) = harness::run(executable, run, instructions).await?;
    let last_event = blocking::run(record.size(), || {
        let mut last = None;
        record.read(|event| last = Some(event));
        last
    });
    let actual = actual(&outcome, last_event.await?);
    Ok((outcome, actual))
}

pub fn actual(outcome: &Outcome, last_event: Option<Event>) -> Actual {
    match (outcome.status, last_event) {
        (Status::Ok | Status::RuntimeError, Some(Event::Threw { types, message })) => Actual::Threw { types, message },
        (Status::Ok | Status::RuntimeError, Some(Event::Unfit(why))) => Actual::Nothing(Status::RuntimeError, why),
        (Status::Ok, Some(Event::Broken(why))) => Actual::Nothing(Status::CompileError, why),
        (Status::Ok, Some(Event::Returned(value))) => Actual::Returned(value),
        (Status::Ok, _) => {
            Actual::Nothing(Status::RuntimeError, "The process exited before the function returned.".into())
        }
        (status, _) => Actual::Nothing(status, outcome.message.clone().unwrap_or_default()),
    }
}
