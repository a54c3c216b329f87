//! Parses submitted source code, picks the function to call, and writes the glue that calls it.
//!
//! A few kilobytes of C++ can take a parser gigabytes, and no limit can stop a thread. So this work runs in helper
//! processes: the same binary, started with [`is_helper`] true, under limits on memory and CPU time.

mod analyze;
mod client;
mod function;
mod helper;
mod message;

pub(crate) use analyze::without_bom;
pub(crate) use client::Analyzer;
pub use helper::{is_helper, run_helper};
pub(crate) use message::{Analysis, MAX_SOURCE_BYTES, Request, Subject};
#[cfg(any(test, fuzzing))]
pub(crate) use {analyze::analyze, message::Refusal};
