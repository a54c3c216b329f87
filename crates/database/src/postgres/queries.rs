//! A pool of connections, and the queries that stores make through it.

use std::time::Duration;

use deadpool_postgres::{Object, Pool, PoolError};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_postgres::types::ToSql;
use tokio_postgres::{Row, types};

use super::connect;
use crate::error::{Error, Result, timed_out, with_causes};

/// How long a database may stay silent before its connection is given up.
const QUERY_TIMEOUT: Duration = Duration::from_secs(10);
const LONG_QUERY_TIMEOUT: Duration = Duration::from_secs(300);

pub type Params<'a> = &'a [&'a (dyn ToSql + Sync)];
/// The result of converting a row.
pub type Read<T> = Result<T, tokio_postgres::Error>;

/// Each query is one statement, one transaction and, once prepared, one round trip.
#[derive(Clone)]
pub struct Database {
    pub(super) pool: Pool,
    query_timeout: Duration,
}

impl Database {
    pub async fn connect(url: &str) -> Result<Self> {
        let connect = async {
            let pool = connect::pool(url)?;
            match timeout(QUERY_TIMEOUT, pool.get()).await.map_err(|_| timed_out())? {
                Ok(_) => Ok(Self { pool, query_timeout: QUERY_TIMEOUT }),
                Err(PoolError::Backend(error)) => Err(with_causes(&error)),
                Err(other) => Err(with_causes(&other)),
            }
        };
        connect.await.map_err(|error| Error(format!("cannot use the database: {error}")))
    }

    /// The same pool, for queries that scan a table or carry megabytes.
    pub fn with_long_timeout(&self) -> Self {
        Self { pool: self.pool.clone(), query_timeout: LONG_QUERY_TIMEOUT }
    }

    pub async fn run(&self, sql: &str, params: Params<'_>) -> Result<()> {
        self.all(sql, params, |_| Ok(())).await.map(drop)
    }

    pub async fn one<T>(&self, sql: &str, params: Params<'_>, read: fn(&Row) -> Read<T>) -> Result<Option<T>> {
        Ok(self.all(sql, params, read).await?.pop())
    }

    /// For a query that always gives a row.
    pub async fn exactly_one<T>(&self, sql: &str, params: Params<'_>, read: fn(&Row) -> Read<T>) -> Result<T> {
        self.one(sql, params, read).await?.ok_or_else(|| Error("a row is missing from the database".into()))
    }

    pub async fn all<T>(&self, sql: &str, params: Params<'_>, read: fn(&Row) -> Read<T>) -> Result<Vec<T>> {
        let started = Instant::now();
        let db = timeout_at(started + QUERY_TIMEOUT, self.pool.get()).await.map_err(|_| timed_out())??;
        let query = async { db.query(&db.prepare_cached(sql).await?, params).await };
        let rows = timeout_at(started + self.query_timeout, query).await.map_or(Err(timed_out()), |rows| Ok(rows?));
        if rows.is_err() {
            // Discard the connection. It may be stuck, lead to what is now a standby, or hold statements
            // that were prepared before a migration.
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
