//! The side that runs code.

mod client;
mod job;
mod service;

pub use service::Worker;
