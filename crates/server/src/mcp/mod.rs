//! The Model Context Protocol. A tool's arguments are the body of a native route, which a [`Backend`] answers.
//!
//! `tools` is what a model reads before a call, `results` what it reads after, and `http` serves `/mcp`.

mod backend;
mod handler;
mod http;
mod message;
mod overview;
mod results;
mod schemas;
mod tools;

pub use backend::{Backend, Exchange};
pub use handler::serve_stdio;
pub(crate) use http::router;
pub use tools::JobTool;
pub(crate) use tools::descriptions;
