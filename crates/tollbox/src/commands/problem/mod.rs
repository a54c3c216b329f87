//! `problem` and `grade`.
//!
//! A `folder`, perhaps out of a zip file, is read as a `package`: by `kattis`, or as `plain` files. A `judge` stores it
//! and submits each `program`.

mod check;
mod folder;
mod grade;
mod judge;
mod kattis;
mod package;
mod plain;
mod program;
mod scoring;
mod store;

pub use grade::Grade;
pub use store::Problem;
