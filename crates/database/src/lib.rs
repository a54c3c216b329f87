//! Connections and migrations, for SQLite on one machine and for PostgreSQL on several, and the move between them.
//!
//! It knows no table. Each store brings its own as a list of migrations: add to the end of one, and never edit what
//! was released.

mod error;
pub mod portable;
pub mod postgres;
pub mod sqlite;

pub use error::Error;
