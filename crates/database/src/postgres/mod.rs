//! The database that several servers share. Their tables are in the schema `tollbox`.

mod connect;
mod import;
mod schema;
mod tls;
mod url;

use std::time::Duration;

use deadpool_postgres::{Object, Pool, PoolError};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_postgres::types::ToSql;
pub use tokio_postgres::{Row, types};

use crate::error::{Error, Result, causes, silent};

/// How long a database may stay silent before its connection is given up.
const PATIENCE: Duration = Duration::from_secs(10);
const LONG_PATIENCE: Duration = Duration::from_secs(300);

pub type Params<'a> = &'a [&'a (dyn ToSql + Sync)];
/// What is made of a row.
pub type Read<T> = Result<T, tokio_postgres::Error>;

/// Each query is one statement, one transaction and, once prepared, one round trip.
#[derive(Clone)]
pub struct Database {
    pool: Pool,
    patience: Duration,
}

impl Database {
    pub async fn connect(url: &str) -> Result<Self> {
        let connect = async {
            let pool = connect::pool(url)?;
            match timeout(PATIENCE, pool.get()).await.map_err(|_| silent())? {
                Ok(_) => Ok(Self { pool, patience: PATIENCE }),
                Err(PoolError::Backend(error)) => Err(causes(&error)),
                Err(other) => Err(causes(&other)),
            }
        };
        connect.await.map_err(|error| Error(format!("cannot use the database: {error}")))
    }

    /// For a report, or for megabytes.
    pub fn patient(&self) -> Self {
        Self { pool: self.pool.clone(), patience: LONG_PATIENCE }
    }

    pub async fn run(&self, sql: &str, params: Params<'_>) -> Result<()> {
        self.all(sql, params, |_| Ok(())).await.map(drop)
    }

    pub async fn one<T>(&self, sql: &str, params: Params<'_>, read: fn(&Row) -> Read<T>) -> Result<Option<T>> {
        Ok(self.all(sql, params, read).await?.pop())
    }

    /// For a query that always gives a row.
    pub async fn the<T>(&self, sql: &str, params: Params<'_>, read: fn(&Row) -> Read<T>) -> Result<T> {
        self.one(sql, params, read).await?.ok_or_else(|| Error("a row is missing from the database".into()))
    }

    pub async fn all<T>(&self, sql: &str, params: Params<'_>, read: fn(&Row) -> Read<T>) -> Result<Vec<T>> {
        let started = Instant::now();
        let db = timeout_at(started + PATIENCE, self.pool.get()).await.map_err(|_| silent())??;
        let query = async { db.query(&db.prepare_cached(sql).await?, params).await };
        let rows = timeout_at(started + self.patience, query).await.map_or(Err(silent()), |rows| Ok(rows?));
        if rows.is_err() {
            // It may be stuck, lead to what is now a standby, or hold statements prepared before a migration.
            drop(Object::take(db));
        }
        Ok(rows?.iter().map(read).collect::<Read<_>>()?)
    }
}

pub fn first<T: for<'a> types::FromSql<'a>>(row: &Row) -> Read<T> {
    row.try_get(0)
}

pub fn count(row: &Row, column: usize) -> Read<u64> {
    row.try_get(column).map(i64::unsigned_abs)
}
