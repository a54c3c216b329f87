//! The Model Context Protocol. A tool's arguments are the body of a native route, which a [`Backend`] answers.
//!
//! `tools` is what a model reads before a call, `results` what it reads after, and `http` serves `/mcp`.
//! `sessions` has the tools that keep a sandbox between calls.

mod backend;
mod handler;
mod http;
mod local_sessions;
mod message;
mod overview;
mod results;
mod schemas;
mod sessions;
mod tools;

pub use backend::{Backend, Exchange};
pub use handler::serve_stdio;
pub(crate) use http::router;
pub use local_sessions::LocalSessions;
pub use sessions::{StdioSession, Workspace};
pub use tools::JobTool;

/// The tools that are sold, as catalogues list them.
pub(crate) fn descriptions() -> impl Iterator<Item = crate::schema::Description> {
    tools::descriptions().chain(sessions::descriptions())
}
