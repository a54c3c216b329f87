//! The database that several servers share. Their tables are in the schema `tollbox`.

mod connect;
mod import;
mod queries;
mod schema;
mod tls;
mod url;

pub use queries::{Database, Params, Read, count, first};
pub use tokio_postgres::{Row, types};
