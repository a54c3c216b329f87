//! Moves SQLite files into unused tables of the same names: every row of every table, or nothing.

use std::path::{Path, PathBuf};
use std::pin::pin;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};
use tokio_postgres::Transaction;
use tokio_postgres::binary_copy::BinaryCopyInWriter;
use tokio_postgres::types::{ToSql, Type};

use super::Database;
use super::connect::APPLICATION;
use crate::error::{Error, Result};

impl Database {
    /// Returns each table's name and number of rows. Only the `replaced` tables may hold rows already.
    pub async fn import(&self, files: &[PathBuf], replaced: &[&str]) -> Result<Vec<(String, u64)>> {
        let sources = files.iter().map(|file| open_exclusively(file)).collect::<Result<Vec<_>>>()?;
        let mut db = self.pool.get().await?;
        let target = db.transaction().await?;
        // A running server would go on using what it read from the tables that are replaced.
        let others = "SELECT FROM pg_stat_activity
                      WHERE datname = current_database() AND application_name = $1 AND pid != pg_backend_pid()";
        if !target.query(others, &[&APPLICATION]).await?.is_empty() {
            return Err(Error("a server is using the database; stop it first".into()));
        }
        for table in replaced {
            target.batch_execute(&format!("DELETE FROM {table}")).await?;
        }
        let mut copied = Vec::new();
        for source in &sources {
            for table in tables(source)? {
                let rows = copy(source, &target, &table).await?;
                reset_sequences(&target, &table).await?;
                copied.push((table, rows));
            }
        }
        target.commit().await?;
        Ok(copied)
    }
}

/// Fails if another process has the file open, and keeps others out from then on.
fn open_exclusively(file: &Path) -> Result<Connection> {
    let source = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    source.busy_timeout(Duration::from_secs(2))?;
    source.execute_batch("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT").map_err(|error| {
        Error(format!("cannot have {} alone ({error}); stop the server that uses it", file.display()))
    })?;
    Ok(source)
}

/// The tables in the order that they were made, so that a row comes after the one that it refers to.
fn tables(source: &Connection) -> rusqlite::Result<Vec<String>> {
    let names = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY rowid";
    source.prepare(names)?.query_map([], |row| row.get(0))?.collect()
}

async fn reset_sequences(target: &Transaction<'_>, table: &str) -> Result<()> {
    let numbered =
        "SELECT format('SELECT setval(%L, max(%I)) FROM %I', pg_get_serial_sequence($1, attname), attname, $1)
                    FROM pg_attribute WHERE attrelid = $1::regclass AND attidentity != ''";
    for statement in target.query(numbered, &[&table]).await? {
        target.batch_execute(statement.try_get(0)?).await?;
    }
    Ok(())
}

async fn copy(source: &Connection, target: &Transaction<'_>, table: &str) -> Result<u64> {
    let quoted = |name: &str| format!("\"{}\"", name.replace('"', "\"\""));
    let name = quoted(table);
    let mut select = source.prepare(&format!("SELECT * FROM {name}"))?;
    let columns = select.column_names().into_iter().map(quoted).collect::<Vec<_>>().join(", ");

    target.batch_execute(&format!("LOCK TABLE {name}")).await?;
    let sample = target.prepare(&format!("SELECT {columns} FROM {name} LIMIT 1")).await?;
    if target.query_opt(&sample, &[]).await?.is_some() {
        return Err(Error(format!("the database holds {table} already, and two stores cannot be merged")));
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
