//! E2B's API, on sessions. `docs/e2b.md` lists where we differ.
//!
//! `lifecycle` and `snapshots` are its REST API, which takes a key. The rest is what E2B serves from inside each
//! sandbox, and takes the session's token.

mod connect;
mod errors;
mod filesystem;
mod inside;
mod interpreter;
mod lifecycle;
mod listing;
mod metrics;
mod process;
mod routes;
mod sandbox;
mod snapshots;
mod transfer;

pub(crate) use inside::claim;
pub(crate) use routes::{inside_router, router};
