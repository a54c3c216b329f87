//! `eval`: judges a model's samples on a public benchmark. See `docs/benchmarks.md`.
//!
//! `rows` reads both files and `problems` indexes one. For each sample, `jobs` has `extract` find its code and the
//! `benchmark`'s description make the job. `batch` runs them, and `breakdown` counts the failures.

mod benchmark;
mod breakdown;
mod command;
mod extract;
mod jobs;
mod problems;
mod rows;
mod source;

pub use command::Eval;
