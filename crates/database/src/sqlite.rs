//! A file that the processes of one machine share. Its `user_version` counts the migrations that it has had.

use std::fs::{self, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, Params, Row, TransactionBehavior};

use crate::error::{Result, pending_migrations};

/// Makes the file if need be, with `seed`'s rows, and brings its tables up to this release.
///
/// Returns a connection for writing and one for reading, so that reads wait for no flush.
/// Each waits `lock_timeout` for another process's lock.
pub fn open(
    path: &Path,
    lock_timeout: Duration,
    migrations: &[&str],
    seed: impl FnOnce(&Connection) -> rusqlite::Result<()>,
) -> Result<[Connection; 2]> {
    // Closing a file drops the process's locks on it, so an existing one is not opened here.
    if !path.exists() {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        owner_only().create(true).open(path)?;
    }
    let mut writer = connect(path, lock_timeout)?;
    // An up-to-date file needs no write, so it opens on a full disk or under a lock.
    if format(&writer)? != migrations.len() {
        let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let found = format(&transaction)?;
        pending_migrations(migrations, found)?.iter().try_for_each(|migration| transaction.execute_batch(migration))?;
        if found == 0 {
            seed(&transaction)?;
        }
        transaction.pragma_update(None, "user_version", migrations.len())?;
        transaction.commit()?;
    }
    Ok([writer, connect(path, lock_timeout)?])
}

/// For a new file that only its owner may read.
pub fn owner_only() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).mode(0o600);
    options
}

fn format(db: &Connection) -> rusqlite::Result<usize> {
    db.pragma_query_value(None, "user_version", |row| row.get(0))
}

fn connect(path: &Path, lock_timeout: Duration) -> rusqlite::Result<Connection> {
    let db = Connection::open(path)?;
    db.busy_timeout(lock_timeout)?;
    db.set_prepared_statement_cache_capacity(64);
    let settings = "PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 16777216;
                    PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY;";
    // Of two processes that turn a new file to WAL at once, one is refused without waiting.
    if db.execute_batch(settings).is_err() {
        std::thread::sleep(Duration::from_secs(1));
        db.execute_batch(settings)?;
    }
    Ok(db)
}

type Reader<T> = fn(&Row) -> rusqlite::Result<T>;

/// Statements that are compiled once and kept.
pub trait Cached {
    /// Returns the number of rows changed.
    fn run(&self, sql: &str, params: impl Params) -> rusqlite::Result<usize>;
    fn one<T>(&self, sql: &str, params: impl Params, read: Reader<T>) -> rusqlite::Result<Option<T>>;
    fn all<T>(&self, sql: &str, params: impl Params, read: Reader<T>) -> rusqlite::Result<Vec<T>>;
}

impl Cached for Connection {
    fn run(&self, sql: &str, params: impl Params) -> rusqlite::Result<usize> {
        self.prepare_cached(sql)?.execute(params)
    }

    fn one<T>(&self, sql: &str, params: impl Params, read: Reader<T>) -> rusqlite::Result<Option<T>> {
        self.prepare_cached(sql)?.query_row(params, read).optional()
    }

    fn all<T>(&self, sql: &str, params: impl Params, read: Reader<T>) -> rusqlite::Result<Vec<T>> {
        self.prepare_cached(sql)?.query_map(params, read)?.collect()
    }
}
