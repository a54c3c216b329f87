//! The side that has the callers, and runs no code.

mod endpoint;
mod queue;
mod remote_job;
mod roster;
mod service;
mod sessions;
mod state;

pub use service::open_gateway;
