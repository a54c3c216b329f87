//! The durable record of payments, results and keys.

mod entry;
mod postgres;
mod resolve;
mod sqlite;
mod store;
#[cfg(test)]
mod tests;

pub use entry::{Entry, State, X402};
pub use postgres::Postgres;
pub use resolve::{ResolveError, resolve};
pub use sqlite::Sqlite;
pub use store::{Grouping, Ledger, LedgerError, Refund, Reservation, Result, RiskCounts, Total, Usage};
