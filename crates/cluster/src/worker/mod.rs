//! The side that runs code.

mod client;
mod job;
mod service;
mod sessions;

pub use service::Worker;
