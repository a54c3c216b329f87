//! One interface to both databases, for a store whose SQL is the same in each.
//!
//! Each statement is one transaction. Parameters are written `$1`, and columns are `text`, `bigint` or `bytea`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rusqlite::types::{FromSql, ToSqlOutput, Value};
use rusqlite::{Connection, params_from_iter};
use tokio::sync::Mutex;
use tokio_postgres::types::Type;

use crate::error::{Error, Result};
use crate::{postgres, sqlite};

/// How long to wait for another process's lock.
const LOCK_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub enum Database {
    Sqlite { writer: Arc<Mutex<Connection>>, reader: Arc<Mutex<Connection>> },
    Postgres(postgres::Database),
}

/// Where a store is to be kept.
pub enum Location {
    File(PathBuf),
    Postgres(postgres::Database),
}

pub trait Param: rusqlite::ToSql + tokio_postgres::types::ToSql + Sync {}

impl<T: rusqlite::ToSql + tokio_postgres::types::ToSql + Sync> Param for T {}

pub struct Row(Vec<Value>);

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    /// It survives a crash of the server.
    Write,
    /// It survives a power cut, and so do all earlier writes.
    DurableWrite,
}

impl Database {
    /// Makes the store of this name if need be, and brings its tables up to this release.
    pub async fn open(location: Location, store: &str, migrations: &[&str]) -> Result<Self> {
        match location {
            Location::File(path) => {
                let fault = |error| Error(format!("cannot open the {store} in {}: {error}", path.display()));
                let connections = sqlite::open(&path, LOCK_TIMEOUT, migrations, |_| Ok(())).map_err(fault)?;
                let [writer, reader] = connections.map(|connection| Arc::new(Mutex::new(connection)));
                Ok(Self::Sqlite { writer, reader })
            }
            Location::Postgres(db) => db.migrate(store, migrations).await.map(|()| Self::Postgres(db)),
        }
    }

    pub async fn query(&self, access: Access, sql: &str, params: &[&dyn Param]) -> Result<Vec<Row>> {
        match self {
            Self::Postgres(db) => {
                let params = Vec::from_iter(params.iter().map(|&param| param as _));
                db.all(sql, &params, from_postgres).await
            }
            Self::Sqlite { writer, reader } => {
                let (sql, params) = (sql.replace('$', "?"), params.iter().map(owned).collect::<Result<Vec<_>>>()?);
                let db = if access == Access::Read { reader } else { writer }.clone().lock_owned().await;
                let query = tokio::task::spawn_blocking(move || query_sqlite(&db, access, &sql, params));
                Ok(query.await.map_err(|error| Error(error.to_string()))??)
            }
        }
    }
}

impl Row {
    pub fn get<T: FromSql>(&self, column: usize) -> Result<T> {
        T::column_result((&self.0[column]).into()).map_err(|error| Error(error.to_string()))
    }
}

fn owned(param: &&dyn Param) -> Result<Value> {
    match rusqlite::ToSql::to_sql(*param)? {
        ToSqlOutput::Borrowed(value) => Ok(value.into()),
        ToSqlOutput::Owned(value) => Ok(value),
        _ => Err(Error("a parameter is not a plain value".into())),
    }
}

fn query_sqlite(db: &Connection, access: Access, sql: &str, params: Vec<Value>) -> rusqlite::Result<Vec<Row>> {
    if access != Access::Read {
        db.pragma_update(None, "synchronous", if access == Access::DurableWrite { "FULL" } else { "NORMAL" })?;
    }
    let mut statement = db.prepare_cached(sql)?;
    let columns = 0..statement.column_count();
    let read = |row: &rusqlite::Row| columns.clone().map(|column| row.get(column)).collect::<Result<_, _>>().map(Row);
    statement.query_map(params_from_iter(params), read)?.collect()
}

fn from_postgres(row: &tokio_postgres::Row) -> postgres::Read<Row> {
    let value = |(index, column): (usize, &tokio_postgres::Column)| match *column.type_() {
        Type::INT8 => row.try_get::<_, Option<i64>>(index).map(Value::from),
        Type::BYTEA => row.try_get::<_, Option<Vec<u8>>>(index).map(Value::from),
        _ => row.try_get::<_, Option<String>>(index).map(Value::from),
    };
    row.columns().iter().enumerate().map(value).collect::<Result<_, _>>().map(Row)
}
