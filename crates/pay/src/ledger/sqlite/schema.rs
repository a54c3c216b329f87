//! Opens the file, and brings its tables up to this release.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, TransactionBehavior};

use crate::crypto::random;
use crate::ledger::{LedgerError, Result};

/// `user_version` counts how many of these a file has had. Add to the end; never edit one that was released.
const MIGRATIONS: &[&str] = &[include_str!("migrations/001_ledger.sql")];
/// How long to wait for another process's lock.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) fn connect(path: &Path) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(PATIENCE)?;
    connection.set_prepared_statement_cache_capacity(64);
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 16777216;
         PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY;",
    )?;
    Ok(connection)
}

pub(super) fn migrate(connection: &mut Connection) -> Result<()> {
    let version = |connection: &Connection| connection.pragma_query_value(None, "user_version", |row| row.get(0));
    // An up-to-date file needs no write, so it opens on a full disk or under a lock.
    if version(connection)? == MIGRATIONS.len() {
        return Ok(());
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let found: usize = version(&transaction)?;
    let missing = MIGRATIONS.get(found..).ok_or(LedgerError(format!(
        "a newer tollbox wrote it (format {found}; this one reads up to {})",
        MIGRATIONS.len()
    )))?;
    for migration in missing {
        transaction.execute_batch(migration)?;
    }
    if found == 0 {
        transaction.execute("INSERT INTO server (receipt_seed) VALUES (?)", [random::<32>()])?;
    }
    transaction.pragma_update(None, "user_version", MIGRATIONS.len())?;
    Ok(transaction.commit()?)
}
