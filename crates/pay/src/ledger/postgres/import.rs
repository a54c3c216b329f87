//! Moves a SQLite store into an unused database: every row of every table, or nothing.

use std::path::Path;
use std::pin::pin;

use rusqlite::Connection;
use tokio_postgres::Transaction;
use tokio_postgres::binary_copy::BinaryCopyInWriter;
use tokio_postgres::types::{ToSql, Type};

use super::Postgres;
use super::connect::APPLICATION;
use crate::ledger::{LedgerError, Result, Sqlite};

impl Postgres {
    /// Returns each table's name and number of rows. Afterwards the file must not be used, or credit is spent twice.
    pub async fn import(&self, file: &Path) -> Result<Vec<(String, u64)>> {
        let source = Sqlite::open_alone(file)?;
        let mut db = self.pool.get().await?;
        let target = db.transaction().await?;
        // A running server would go on signing receipts with the key that is about to be replaced.
        let others = "SELECT FROM pg_stat_activity
                      WHERE datname = current_database() AND application_name = $1 AND pid != pg_backend_pid()";
        if !target.query(others, &[&APPLICATION]).await?.is_empty() {
            return Err(LedgerError("a server is using the database; stop it first".into()));
        }
        target.execute("DELETE FROM server", &[]).await?;

        // In the order that they were made, so that a row comes after the one that it refers to.
        let tables = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY rowid";
        let tables: Vec<String> =
            source.prepare(tables)?.query_map([], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?;
        let mut copied = Vec::new();
        for table in tables {
            let rows = copy(&source, &target, &table).await?;
            copied.push((table, rows));
        }
        target.execute("SELECT setval('entries_number_seq', max(number)) FROM entries", &[]).await?;
        target.commit().await?;
        Ok(copied)
    }
}

async fn copy(source: &Connection, target: &Transaction<'_>, table: &str) -> Result<u64> {
    let quoted = |name: &str| format!("\"{}\"", name.replace('"', "\"\""));
    let name = quoted(table);
    let mut select = source.prepare(&format!("SELECT * FROM {name}"))?;
    let columns = select.column_names().into_iter().map(quoted).collect::<Vec<_>>().join(", ");

    target.batch_execute(&format!("LOCK TABLE {name}")).await?;
    let sample = target.prepare(&format!("SELECT {columns} FROM {name} LIMIT 1")).await?;
    if target.query_opt(&sample, &[]).await?.is_some() {
        return Err(LedgerError(format!("the database holds {table} already, and two ledgers cannot be merged")));
    }
    let kinds: Vec<Type> = sample.columns().iter().map(|column| column.type_().clone()).collect();
    let sink = target.copy_in(&format!("COPY {name} ({columns}) FROM STDIN BINARY")).await?;
    let (mut writer, mut rows) = (pin!(BinaryCopyInWriter::new(sink, &kinds)), select.query([])?);
    while let Some(row) = rows.next()? {
        let values = kinds.iter().enumerate().map(|(column, kind)| value(row, column, kind));
        writer.as_mut().write_raw(values.collect::<rusqlite::Result<Vec<_>>>()?).await?;
    }
    Ok(writer.finish().await?)
}

fn value(row: &rusqlite::Row, column: usize, kind: &Type) -> rusqlite::Result<Box<dyn ToSql + Sync>> {
    Ok(match *kind {
        Type::BOOL => Box::new(row.get::<_, Option<bool>>(column)?),
        Type::INT8 => Box::new(row.get::<_, Option<i64>>(column)?),
        Type::BYTEA => Box::new(row.get::<_, Option<Vec<u8>>>(column)?),
        _ => Box::new(row.get::<_, Option<String>>(column)?.map(|text| text.replace('\0', ""))),
    })
}
