//! What the dialects have in common.

use serde::de::DeserializeOwned;
use serde_json::Number;
use tollbox_engine::{Answer, Outcome};

use crate::http::ApiError;
use crate::route::Route;

/// A run costs the same in every dialect.
pub const RUN: &[Route] = &[Route::Execute];

pub fn table<T: DeserializeOwned>(text: &str) -> T {
    toml::from_str(text).expect("a test reads each table")
}

/// The nearest limit that the engine takes.
pub fn limit(wanted: f64, ceiling: u64) -> Option<Number> {
    Some((wanted.ceil() as u64).clamp(1, ceiling).into())
}

/// The message of an error that the request caused, for a dialect to put in its own shape. Ours is passed on.
pub fn client_error_message(error: impl Into<ApiError>) -> Result<String, ApiError> {
    let error = error.into();
    if error.status.is_client_error() { Ok(error.message) } else { Err(error) }
}

pub fn outcome_of(answer: Answer) -> Result<Outcome, ApiError> {
    match answer {
        Answer::Ran(outcome) => Ok(outcome),
        Answer::Verified(verification) => Ok(verification.outcome),
        Answer::Tested(_) => Err(ApiError::internal("only the native dialect has test cases")),
    }
}

/// How isolate, the sandbox of Piston and Judge0, words an ending that was no success.
pub fn isolate_message(exit_code: i32, signalled: bool) -> String {
    match signalled {
        true => format!("Caught fatal signal {}", exit_code - 128),
        false => format!("Exited with error status {exit_code}"),
    }
}

#[cfg(test)]
pub fn assert_in_catalogue<'a>(names: impl Iterator<Item = &'a String>) {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../catalogue");
    for name in names {
        assert!(folder.join(format!("{name}.toml")).exists(), "{name} is not a language");
    }
}
