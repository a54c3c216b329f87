//! One module for each command, and what the job commands share.

pub mod batch;
mod client;
mod csv;
mod dates;
pub mod doctor;
pub mod embedded;
pub mod environments;
pub mod eval;
mod install;
pub mod judge;
pub mod keys;
pub mod languages;
pub mod ledger;
pub mod manual;
pub mod mcp;
pub mod packages;
pub mod problem;
pub mod project;
mod report;
pub mod run;
pub mod serve;
mod service;
mod stopping;
mod table;
pub mod worker;

use std::fmt::Display;
use std::io::{self, Write};

/// Prints a line. A reader that has left, as `head` does, is no error.
fn say(line: impl Display) {
    _ = writeln!(io::stdout(), "{line}");
}

/// The text of a field of an answer; empty if there is none.
fn text(value: &serde_json::Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &serde_json::Value) -> &[serde_json::Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
