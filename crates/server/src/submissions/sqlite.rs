//! The store as one SQLite file, which the servers of one machine can share.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension, Params, Row, TransactionBehavior, params};
use tokio::sync::Mutex;
use tollbox_database::Error as StoreError;
use tollbox_database::sqlite::{self, Cached};
use tollbox_pay::clock::Millis;

use super::{Backlog, Finish, Record, Result, Store};

/// How long to wait for another process's lock.
const LOCK_TIMEOUT: Duration = Duration::from_secs(5);
const MIGRATIONS: &[&str] = &[include_str!("001_submissions.sql")];
const PURGE_BATCH: usize = 200;
const SELECT_RECORD: &str = "SELECT token, owner, submissions.caller, created_at, rank, request, claims, lease_until,
                      finished_at, result, keep_until FROM submissions LEFT JOIN queue USING (number)";
const IS_LEASED_TO_HOLDER: &str = "holder = ?2 AND number = (SELECT number FROM submissions WHERE token = ?1)";

pub struct Sqlite {
    writer: Arc<Mutex<Connection>>,
    reader: Arc<Mutex<Connection>>,
    max_bytes: u64,
}

impl Sqlite {
    /// Opens the store at `path`, making it if need be. It takes no new record while it holds `max_bytes`.
    pub fn open(path: &Path, max_bytes: u64) -> Result<Self> {
        let fault = |error| StoreError(format!("cannot open the submissions in {}: {error}", path.display()));
        let connections = sqlite::open(path, LOCK_TIMEOUT, MIGRATIONS, |_| Ok(())).map_err(fault)?;
        let [writer, reader] = connections.map(|connection| Arc::new(Mutex::new(connection)));
        Ok(Self { writer, reader, max_bytes })
    }

    /// A write survives a crash of the server, and if it is `durable` a power cut too.
    async fn write<T: Send + 'static>(
        &self,
        durable: bool,
        change: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        with_connection(&self.writer, move |db| {
            db.pragma_update(None, "synchronous", if durable { "FULL" } else { "NORMAL" })?;
            let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let value = change(&transaction)?;
            transaction.commit().map(|()| value)
        })
        .await
    }

    async fn exists(&self, query: &'static str, now: Millis) -> Result<bool> {
        with_connection(&self.reader, move |db| db.prepare_cached(query)?.exists([now])).await
    }
}

#[async_trait]
impl Store for Sqlite {
    async fn add(&self, records: Vec<Record>) -> Result<bool> {
        let max_bytes = self.max_bytes;
        self.write(records.iter().any(|record| record.finish.is_none()), move |db| {
            let [pages, free, size] =
                ["PRAGMA page_count", "PRAGMA freelist_count", "PRAGMA page_size"].map(|pragma| count(db, pragma, []));
            if (pages? - free?) * size? >= max_bytes {
                return Ok(false);
            }
            records.iter().try_for_each(|record| insert(db, record)).map(|()| true)
        })
        .await
    }

    async fn get(&self, token: &str, now: Millis) -> Result<Option<Record>> {
        let (token, query) =
            (token.to_owned(), format!("{SELECT_RECORD} WHERE token = ? AND ifnull(keep_until > ?, true)"));
        with_connection(&self.reader, move |db| db.one(&query, params![token, now], record)).await
    }

    async fn tokens(&self, owner: &str, skip: u64, take: u64, now: Millis) -> Result<(Vec<String>, u64)> {
        let (owner, owned) = (owner.to_owned(), "FROM submissions WHERE owner = ? AND ifnull(keep_until > ?, true)");
        with_connection(&self.reader, move |db| {
            let page = format!("SELECT token {owned} ORDER BY number DESC LIMIT ? OFFSET ?");
            let tokens = db.all(&page, params![owner, now, take, skip], |row| row.get(0))?;
            Ok((tokens, count(db, &format!("SELECT count(*) {owned}"), params![owner, now])?))
        })
        .await
    }

    async fn backlog(&self, caller: &str) -> Result<Backlog> {
        let caller = caller.to_owned();
        with_connection(&self.reader, move |db| {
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
            db.one(&format!("{SELECT_RECORD} WHERE number = ?"), [number], record)
        })
        .await
    }

    async fn renew(&self, token: &str, holder: &str, until: Millis) -> Result<bool> {
        let values = (token.to_owned(), holder.to_owned(), until);
        let renew = format!("UPDATE queue SET lease_until = ?3 WHERE {IS_LEASED_TO_HOLDER}");
        self.write(false, move |db| Ok(db.run(&renew, values)? > 0)).await
    }

    async fn finish(&self, token: &str, holder: &str, Finish { at, result, keep_until }: Finish) -> Result<bool> {
        let (token, holder) = (token.to_owned(), holder.to_owned());
        self.write(false, move |db| {
            if db.run(&format!("DELETE FROM queue WHERE {IS_LEASED_TO_HOLDER}"), [&token, &holder])? == 0 {
                return Ok(false);
            }
            let finish = "UPDATE submissions SET finished_at = ?, result = ?, keep_until = ? WHERE token = ?";
            db.run(finish, params![at, &result[..], keep_until, token]).map(|_| true)
        })
        .await
    }

    async fn reopen(&self, token: &str, finished_at: Millis, rank: i64) -> Result<()> {
        let token = token.to_owned();
        self.write(true, move |db| {
            let enqueue = "INSERT INTO queue (number, caller, rank, claims, lease_until)
                           SELECT number, caller, ?, 0, 0 FROM submissions WHERE token = ? AND finished_at = ?";
            if db.run(enqueue, params![rank, token, finished_at])? > 0 {
                let clear =
                    "UPDATE submissions SET finished_at = NULL, result = NULL, keep_until = NULL WHERE token = ?";
                db.run(clear, [token])?;
            }
            Ok(())
        })
        .await
    }

    async fn purge(&self, now: Millis) -> Result<bool> {
        if !self.exists("SELECT 1 FROM submissions WHERE keep_until <= ?", now).await? {
            return Ok(false);
        }
        let purge =
            "DELETE FROM submissions WHERE number IN (SELECT number FROM submissions WHERE keep_until <= ? LIMIT ?)";
        self.write(false, move |db| Ok(db.execute(purge, params![now, PURGE_BATCH])? == PURGE_BATCH)).await
    }
}

/// Takes the lock before it takes a blocking thread, so that callers who wait do not each hold a thread.
async fn with_connection<T: Send + 'static>(
    connection: &Arc<Mutex<Connection>>,
    work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
) -> Result<T> {
    let mut connection = connection.clone().lock_owned().await;
    let outcome = tokio::task::spawn_blocking(move || work(&mut connection)).await;
    outcome.map_err(|error| StoreError(error.to_string()))?.map_err(|error| StoreError(error.to_string()))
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
        let enqueue = "INSERT INTO queue (number, caller, rank, claims, lease_until) VALUES (?, ?, ?, ?, ?)";
        db.run(enqueue, params![number, caller, rank, claims, lease_until])?;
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
        let directory = tempfile::tempdir().unwrap();
        let open = || Sqlite::open(&directory.path().join("store"), 1 << 20).unwrap();
        contract::check(&open(), &open()).await;
    }

    #[tokio::test]
    async fn a_full_store_takes_nothing_new_until_something_expires() {
        let directory = tempfile::tempdir().unwrap();
        let store = Sqlite::open(&directory.path().join("store"), 1 << 20).unwrap();
        let finish = Some(Finish { at: 1, result: vec![0; 1 << 20].into(), keep_until: 2 });
        assert!(store.add(vec![Record { finish, ..contract::record("large", 0) }]).await.unwrap());
        assert!(!store.add(vec![contract::record("next", 0)]).await.unwrap());
        store.purge(2).await.unwrap();
        assert!(store.add(vec![contract::record("next", 0)]).await.unwrap());
    }

    #[test]
    fn a_newer_format_is_refused() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("store");
        Connection::open(&path).unwrap().pragma_update(None, "user_version", 99).unwrap();
        assert!(Sqlite::open(&path, 0).err().unwrap().0.contains("a newer tollbox wrote it (format 99"));
    }
}
