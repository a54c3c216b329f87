//! The store as one SQLite file, which the servers of one machine can share.

use std::fs::{self, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension, Params, Row, TransactionBehavior, params};
use tokio::sync::Mutex;
use tollbox_pay::Millis;

use super::{Backlog, Finish, Record, Result, Store, StoreError};

/// `user_version` counts how many of these a file has had. Add to the end; never edit one that was released.
const MIGRATIONS: &[&str] = &[include_str!("001_submissions.sql")];
/// How long to wait for another process's lock.
const PATIENCE: Duration = Duration::from_secs(5);
const PURGED_AT_ONCE: usize = 200;
const RECORD: &str = "SELECT token, owner, submissions.caller, created_at, rank, request, claims, lease_until,
                      finished_at, result, keep_until FROM submissions LEFT JOIN queue USING (number)";
const HELD: &str = "holder = ?2 AND number = (SELECT number FROM submissions WHERE token = ?1)";

pub struct Sqlite {
    writer: Arc<Mutex<Connection>>,
    /// Reads go round the writer, so they wait for no flush.
    reader: Arc<Mutex<Connection>>,
    room_bytes: u64,
}

impl Sqlite {
    /// Opens the store at `path`, making it if need be. It takes no new record while it holds `room_bytes`.
    pub fn open(path: &Path, room_bytes: u64) -> Result<Self> {
        let open = || -> std::result::Result<_, Box<dyn std::error::Error>> {
            // Closing a file drops the process's locks on it, so an existing one is not opened here.
            if !path.exists() {
                fs::create_dir_all(path.parent().unwrap_or(path))?;
                OpenOptions::new().append(true).create(true).mode(0o600).open(path)?;
            }
            let mut writer = connect(path)?;
            migrate(&mut writer)?;
            let [writer, reader] = [writer, connect(path)?].map(|connection| Arc::new(Mutex::new(connection)));
            Ok(Self { writer, reader, room_bytes })
        };
        open().map_err(|error| StoreError(format!("cannot open the submissions in {}: {error}", path.display())))
    }

    /// A write survives a crash of the server, and if it is `durable` a power cut too.
    async fn write<T: Send + 'static>(
        &self,
        durable: bool,
        change: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        using(&self.writer, move |db| {
            db.pragma_update(None, "synchronous", if durable { "FULL" } else { "NORMAL" })?;
            let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let value = change(&transaction)?;
            transaction.commit().map(|()| value)
        })
        .await
    }

    async fn exists(&self, query: &'static str, now: Millis) -> Result<bool> {
        using(&self.reader, move |db| db.prepare_cached(query)?.exists([now])).await
    }
}

#[async_trait]
impl Store for Sqlite {
    async fn add(&self, records: Vec<Record>) -> Result<bool> {
        let room_bytes = self.room_bytes;
        self.write(records.iter().any(|record| record.finish.is_none()), move |db| {
            let [pages, free, size] =
                ["PRAGMA page_count", "PRAGMA freelist_count", "PRAGMA page_size"].map(|pragma| count(db, pragma, []));
            if (pages? - free?) * size? >= room_bytes {
                return Ok(false);
            }
            records.iter().try_for_each(|record| insert(db, record)).map(|()| true)
        })
        .await
    }

    async fn get(&self, token: &str, now: Millis) -> Result<Option<Record>> {
        let (token, query) = (token.to_owned(), format!("{RECORD} WHERE token = ? AND ifnull(keep_until > ?, true)"));
        using(&self.reader, move |db| db.prepare_cached(&query)?.query_row(params![token, now], record).optional())
            .await
    }

    async fn tokens(&self, owner: &str, skip: u64, take: u64, now: Millis) -> Result<(Vec<String>, u64)> {
        let (owner, owned) = (owner.to_owned(), "FROM submissions WHERE owner = ? AND ifnull(keep_until > ?, true)");
        using(&self.reader, move |db| {
            let mut page = db.prepare_cached(&format!("SELECT token {owned} ORDER BY number DESC LIMIT ? OFFSET ?"))?;
            let tokens = page.query_map(params![owner, now, take, skip], |row| row.get(0))?;
            let tokens = tokens.collect::<rusqlite::Result<_>>()?;
            Ok((tokens, count(db, &format!("SELECT count(*) {owned}"), params![owner, now])?))
        })
        .await
    }

    async fn backlog(&self, caller: &str) -> Result<Backlog> {
        let caller = caller.to_owned();
        using(&self.reader, move |db| {
            let of_caller = count(db, "SELECT count(*) FROM queue WHERE caller = ?", [caller])?;
            Ok(Backlog { of_caller, of_all: count(db, "SELECT count(*) FROM queue", [])? })
        })
        .await
    }

    async fn claim(&self, holder: &str, now: Millis, until: Millis) -> Result<Option<Record>> {
        // An idle server takes no lock.
        if !self.exists("SELECT 1 FROM queue WHERE lease_until <= ?", now).await? {
            return Ok(None);
        }
        let holder = holder.to_owned();
        self.write(false, move |db| {
            let lease = "UPDATE queue SET holder = ?, lease_until = ?, claims = claims + 1
                         WHERE number = (SELECT number FROM queue WHERE lease_until <= ? ORDER BY rank, number LIMIT 1)
                         RETURNING number";
            let number = count(db, lease, params![holder, until, now]).optional()?;
            let read = |number| db.prepare_cached(&format!("{RECORD} WHERE number = ?"))?.query_row([number], record);
            number.map(read).transpose()
        })
        .await
    }

    async fn renew(&self, token: &str, holder: &str, until: Millis) -> Result<bool> {
        let values = (token.to_owned(), holder.to_owned(), until);
        let renew = format!("UPDATE queue SET lease_until = ?3 WHERE {HELD}");
        self.write(false, move |db| Ok(db.prepare_cached(&renew)?.execute(values)? > 0)).await
    }

    async fn finish(&self, token: &str, holder: &str, Finish { at, result, keep_until }: Finish) -> Result<bool> {
        let (token, holder) = (token.to_owned(), holder.to_owned());
        self.write(false, move |db| {
            if db.prepare_cached(&format!("DELETE FROM queue WHERE {HELD}"))?.execute([&token, &holder])? == 0 {
                return Ok(false);
            }
            db.prepare_cached("UPDATE submissions SET finished_at = ?, result = ?, keep_until = ? WHERE token = ?")?
                .execute(params![at, &result[..], keep_until, token])
                .map(|_| true)
        })
        .await
    }

    async fn purge(&self, now: Millis) -> Result<bool> {
        if !self.exists("SELECT 1 FROM submissions WHERE keep_until <= ?", now).await? {
            return Ok(false);
        }
        let purge =
            "DELETE FROM submissions WHERE number IN (SELECT number FROM submissions WHERE keep_until <= ? LIMIT ?)";
        self.write(false, move |db| Ok(db.execute(purge, params![now, PURGED_AT_ONCE])? == PURGED_AT_ONCE)).await
    }
}

/// Callers wait for the connection here, and not each on a thread of its own.
async fn using<T: Send + 'static>(
    connection: &Arc<Mutex<Connection>>,
    work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
) -> Result<T> {
    let mut connection = connection.clone().lock_owned().await;
    let outcome = tokio::task::spawn_blocking(move || work(&mut connection)).await;
    outcome.map_err(|error| StoreError(error.to_string()))?.map_err(|error| StoreError(error.to_string()))
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(PATIENCE)?;
    // Of two processes that turn a new file to WAL at once, one is refused without waiting.
    let to_wal = || connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 16777216;");
    to_wal().or_else(|_| {
        std::thread::sleep(PATIENCE / 5);
        to_wal()
    })?;
    Ok(connection)
}

fn migrate(db: &mut Connection) -> std::result::Result<(), Box<dyn std::error::Error>> {
    let (version, newest) = (|db: &Connection| count(db, "PRAGMA user_version", []), MIGRATIONS.len());
    // An up-to-date file needs no write, so it opens on a full disk.
    if version(db)? == newest as u64 {
        return Ok(());
    }
    let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let found = version(&transaction)? as usize;
    let too_new = || format!("a newer tollbox wrote them (format {found}; this one reads up to {newest})");
    MIGRATIONS.get(found..).ok_or_else(too_new)?.iter().try_for_each(|step| transaction.execute_batch(step))?;
    transaction.pragma_update(None, "user_version", newest)?;
    Ok(transaction.commit()?)
}

fn count(db: &Connection, query: &str, values: impl Params) -> rusqlite::Result<u64> {
    db.prepare_cached(query)?.query_row(values, |row| row.get(0))
}

fn insert(db: &Connection, record: &Record) -> rusqlite::Result<()> {
    let Record { token, owner, caller, created_at, rank, request, claims, lease_until, finish } = record;
    let (at, keep_until) = finish.as_ref().map(|finish| (finish.at, finish.keep_until)).unzip();
    let result = finish.as_ref().map(|finish| &finish.result[..]);
    let number = db
        .prepare_cached(
            "INSERT INTO submissions (token, owner, caller, created_at, finished_at, keep_until, request, result)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        )?
        .insert(params![token, owner, caller, created_at, at, keep_until, &request[..], result])?;
    if finish.is_none() {
        db.prepare_cached("INSERT INTO queue (number, caller, rank, claims, lease_until) VALUES (?, ?, ?, ?, ?)")?
            .execute(params![number, caller, rank, claims, lease_until])?;
    }
    Ok(())
}

fn record(row: &Row) -> rusqlite::Result<Record> {
    let bytes = |column| row.get::<_, Vec<u8>>(column).map(Into::into);
    let finish = |at| Ok::<_, rusqlite::Error>(Finish { at, result: bytes(9)?, keep_until: row.get(10)? });
    let queued = |column| row.get::<_, Option<i64>>(column).map(Option::unwrap_or_default);
    Ok(Record {
        token: row.get(0)?,
        owner: row.get(1)?,
        caller: row.get(2)?,
        created_at: row.get(3)?,
        rank: queued(4)?,
        request: bytes(5)?,
        claims: queued(6)? as u32,
        lease_until: queued(7)?,
        finish: row.get::<_, Option<Millis>>(8)?.map(finish).transpose()?,
    })
}

#[cfg(test)]
mod tests {
    use super::super::contract;
    use super::*;

    #[tokio::test]
    async fn two_connections_to_one_file_keep_the_contract() {
        let folder = tempfile::tempdir().unwrap();
        let open = || Sqlite::open(&folder.path().join("store"), 1 << 20).unwrap();
        contract::check(&open(), &open()).await;
    }

    #[tokio::test]
    async fn a_full_store_takes_nothing_new_until_something_expires() {
        let folder = tempfile::tempdir().unwrap();
        let store = Sqlite::open(&folder.path().join("store"), 1 << 20).unwrap();
        let finish = Some(Finish { at: 1, result: vec![0; 1 << 20].into(), keep_until: 2 });
        assert!(store.add(vec![Record { finish, ..contract::record("large", 0) }]).await.unwrap());
        assert!(!store.add(vec![contract::record("next", 0)]).await.unwrap());
        store.purge(2).await.unwrap();
        assert!(store.add(vec![contract::record("next", 0)]).await.unwrap());
    }

    #[test]
    fn a_newer_format_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("store");
        Connection::open(&path).unwrap().pragma_update(None, "user_version", 99).unwrap();
        assert!(Sqlite::open(&path, 0).err().unwrap().0.contains("a newer tollbox wrote them (format 99"));
    }
}
