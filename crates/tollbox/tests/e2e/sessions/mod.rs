//! Sessions, through the native routes. E2B's are tested with its own clients, in `clients/test`.

mod cells;
mod client;
mod commands;
mod files;
mod lifecycle;
mod network;
mod ownership;

pub use client::Caller;
