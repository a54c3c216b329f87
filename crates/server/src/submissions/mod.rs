//! The durable queue and archive of submissions that are answered with a token.

#[cfg(test)]
pub(crate) mod contract;
mod postgres;
mod sqlite;
mod store;

pub use postgres::Postgres;
pub use sqlite::Sqlite;
pub use store::{Backlog, Finish, Record, Result, Store};
