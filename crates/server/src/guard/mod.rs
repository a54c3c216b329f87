//! What every request passes before it reaches a route: where it comes from, what it weighs, and how slow it may be.

mod address;
mod answers;
mod bodies;
mod client;
mod connections;
mod middleware;
mod observing;
mod origin;
mod quota;
mod state;
mod timeouts;
mod uploads;

pub(crate) use bodies::{count_values, weight_of};
pub(crate) use client::Client;
pub(crate) use connections::serve;
pub(crate) use middleware::around;
pub(crate) use state::Guard;
pub use state::Rules;
pub(crate) use uploads::Streamed;
