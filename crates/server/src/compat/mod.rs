//! Other services' APIs, so that their clients need only a new URL. `docs/compat.md` lists where we differ.

mod fusion;
pub(crate) mod judge0;
mod piston;

use std::sync::Arc;

use axum::Router;
use bytes::Bytes;
pub(crate) use fusion::shed_load;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Number;
use tollbox_engine::{Answer, Outcome, quoted};

use crate::{ApiError, App, Route};

/// A peer's run costs what ours does.
const RUN: &[Route] = &[Route::Execute];

pub(crate) fn router() -> Router<Arc<App>> {
    piston::router().merge(judge0::router()).merge(fusion::router())
}

fn table<T: DeserializeOwned>(text: &str) -> T {
    toml::from_str(text).expect("a test reads each table")
}

/// The nearest limit that the engine takes.
fn limit(wanted: f64, ceiling: u64) -> Option<Number> {
    Some((wanted.ceil() as u64).clamp(1, ceiling).into())
}

/// What the request got wrong, for a dialect to word. Any other error stays one.
fn client_error_message(error: tollbox_engine::Error) -> Result<String, ApiError> {
    let error = ApiError::from(error);
    if error.status.is_client_error() { Ok(error.message) } else { Err(error) }
}

fn outcome_of(answer: Answer) -> Result<Outcome, ApiError> {
    match answer {
        Answer::Ran(outcome) => Ok(outcome),
        Answer::Verified(verification) => Ok(verification.outcome),
        Answer::Tested(_) => Err(ApiError::internal("no peer sends test cases")),
    }
}

/// How isolate, the sandbox of Piston and Judge0, words an ending that was no success.
fn isolate_message(exit_code: i32, signalled: bool) -> String {
    match signalled {
        true => format!("Caught fatal signal {}", exit_code - 128),
        false => format!("Exited with error status {exit_code}"),
    }
}

fn to_json(value: &impl Serialize) -> Result<Bytes, ApiError> {
    serde_json::to_vec(value).map(Bytes::from).map_err(ApiError::internal)
}

#[cfg(test)]
fn assert_in_catalogue<'a>(names: impl Iterator<Item = &'a String>) {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../catalogue");
    for name in names {
        assert!(folder.join(format!("{name}.toml")).exists(), "{name} is not a language");
    }
}
