//! What a sandbox promises, against the real kernel. Each probe runs cold, as a fork of a template, and in a runtime
//! that was started ahead of it. `scripts/test-protections` shows that each test fails without its protection.
#![allow(clippy::unwrap_used)]

mod fixture;
mod isolation;
mod limits;
mod processes;
mod reuse;
mod sessions;
