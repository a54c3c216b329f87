//! The ledger as one SQLite file.

mod changes;
mod rows;
mod writer;

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use rusqlite::{Connection, params};
use tollbox_database::sqlite::{self, Cached};
use writer::Durability::{Durable, Lazy, Prompt};
use writer::Writer;

use super::store::PAGE_SIZE;
use super::{Entry, Grouping, Ledger, LedgerError, Refund, Reservation, Result, RiskCounts, State, Total, Usage};
use crate::clock::{self, Millis};
use crate::crypto::random;
use crate::keys::hash_of;
use crate::{Days, Key, Network, Usdc};

/// How long to wait for another process's lock.
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);
pub(super) const MIGRATIONS: &[&str] = &[
    include_str!("migrations/001_ledger.sql"),
    include_str!("migrations/002_refunds.sql"),
    include_str!("migrations/003_doubt.sql"),
    include_str!("migrations/004_keys.sql"),
];

pub struct Sqlite {
    writer: Writer,
    reader: Arc<Mutex<Connection>>,
}

impl Sqlite {
    /// Opens the ledger at `path`, making it if need be.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            let seed =
                |db: &Connection| db.run("INSERT INTO server (receipt_seed) VALUES (?)", [random::<32>()]).map(drop);
            let [writer, reader] = sqlite::open(path, LOCK_TIMEOUT, MIGRATIONS, seed)?;
            Ok(Self { writer: Writer::start(writer)?, reader: Arc::new(Mutex::new(reader)) })
        };
        open().map_err(|error: LedgerError| LedgerError(format!("cannot open the ledger {}: {error}", path.display())))
    }

    /// Writes a consistent copy to a new file, while servers go on using the original.
    pub async fn backup(&self, to: &Path) -> Result<()> {
        let with_path = |error: LedgerError| LedgerError(format!("cannot back up to {}: {error}", to.display()));
        // SQLite could take a relative name that starts with `file:` for a URI, so the path is made absolute.
        let name = std::path::absolute(to)?.into_os_string().into_string();
        let name = name.map_err(|_| with_path(LedgerError("the name is not UTF-8".into())))?;
        sqlite::owner_only().create_new(true).open(to).map_err(|error| with_path(error.into()))?;
        if let Err(error) = self.read(|db| db.execute("VACUUM INTO ?", [name])).await {
            fs::remove_file(to)?;
            return Err(with_path(error));
        }
        Ok(File::open(to)?.sync_all()?)
    }

    async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let reader = self.reader.clone();
        let task = tokio::task::spawn_blocking(move || query(&reader.lock()));
        Ok(task.await.map_err(|error| LedgerError(error.to_string()))??)
    }
}

#[async_trait]
impl Ledger for Sqlite {
    async fn entry(&self, id: &str) -> Result<Option<Entry>> {
        let id = id.to_owned();
        self.read(|db| db.one("SELECT * FROM entries WHERE id = ?", [id], rows::entry)).await
    }

    async fn result(&self, id: &str) -> Result<Option<Bytes>> {
        let (id, sql) = (id.to_owned(), "SELECT body FROM entries JOIN results ON entry = number WHERE id = ?");
        Ok(self.read(|db| db.one(sql, [id], rows::first::<Vec<u8>>)).await?.map(Bytes::from))
    }

    async fn reserve(&self, entry: &Entry, holder: &str) -> Result<Reservation> {
        // If a power cut loses a key's reservation, it loses the debit with it.
        let durability = if entry.x402.is_some() { Durable } else { Prompt };
        let (entry, holder, now) = (entry.clone(), holder.to_owned(), clock::now());
        self.writer.write(durability, move |db| changes::reserve(db, &entry, &holder, now)).await
    }

    async fn waive(&self, entry: &Entry) -> Result<()> {
        let entry = entry.clone();
        self.writer.write(Durable, move |db| changes::insert(db, &entry, None)).await
    }

    async fn lease(&self, id: &str, holder: &str, until: Millis) -> Result<Option<Entry>> {
        let sql = "UPDATE entries SET holder = ?2, lease_until = ?3
                   WHERE id = ?1 AND (lease_until <= ?4 OR holder = ?2) RETURNING *";
        let params = (id.to_owned(), holder.to_owned(), until, clock::now());
        self.writer.write(Prompt, move |db| db.one(sql, params, rows::entry)).await
    }

    async fn renew(&self, ids: Vec<String>, holder: &str, until: Millis) -> Result<()> {
        let sql = "UPDATE entries SET lease_until = ? WHERE id = ? AND holder = ? AND lease_until > 0";
        let holder = holder.to_owned();
        let renew = move |db: &Connection| ids.iter().try_for_each(|id| db.run(sql, (until, id, &holder)).map(drop));
        self.writer.write(Prompt, renew).await
    }

    async fn save(&self, entry: &Entry, holder: &str, result: Option<Bytes>) -> Result<bool> {
        let (entry, holder, now) = (entry.clone(), holder.to_owned(), clock::now());
        self.writer.write(Durable, move |db| changes::save(db, &entry, &holder, result.as_deref(), now)).await
    }

    async fn release(&self, id: &str, holder: &str) -> Result<()> {
        let (id, holder) = (id.to_owned(), holder.to_owned());
        self.writer.write(Prompt, move |db| changes::release(db, &id, &holder)).await
    }

    async fn refund(&self, refund: &Refund) -> Result<()> {
        let refund = refund.clone();
        self.writer.write(Durable, move |db| changes::refund(db, &refund)).await
    }

    async fn abandon(&self, id: &str) -> Result<()> {
        let id = id.to_owned();
        self.writer.write(Prompt, |db| db.run("UPDATE entries SET attended = 0 WHERE id = ?", [id]).map(drop)).await
    }

    async fn deliver(&self, id: &str) -> Result<()> {
        let id = id.to_owned();
        self.writer.write(Lazy, move |db| changes::deliver(db, &id)).await
    }

    async fn risk_counts(&self, payer: &str, payer_since: Millis, everyone_since: Millis) -> Result<RiskCounts> {
        let sql = "WITH payments AS NOT MATERIALIZED (SELECT * FROM entries WHERE network IS NOT NULL)
            SELECT EXISTS (SELECT 1 FROM payments WHERE payer = ?1 AND state = 'settled'),
                   (SELECT count(*) FROM payments WHERE payer = ?1 AND state IN ('reserved', 'pending')),
                   (SELECT count(*) FROM payments
                    WHERE payer = ?1 AND state IN ('failed', 'unknown', 'contested') AND created_at > ?2),
                   (SELECT count(*) FROM payments WHERE state IN ('reserved', 'pending'))
                   + (SELECT count(*) FROM payments
                      WHERE state IN ('failed', 'unknown', 'contested') AND created_at > ?3)";
        let params = (payer.to_owned(), payer_since, everyone_since);
        let read = |row: &rusqlite::Row| {
            Ok(RiskCounts { has_paid: row.get(0)?, open: row.get(1)?, lost: row.get(2)?, at_risk: row.get(3)? })
        };
        Ok(self.read(move |db| db.one(sql, params, read)).await?.unwrap_or_default())
    }

    async fn due(&self, states: &[State], limit: usize) -> Result<Vec<String>> {
        let sql = "SELECT id, lease_until AS due FROM entries WHERE state = 'reserved' AND lease_until <= ?1
                   UNION ALL
                   SELECT id, check_at FROM entries
                   WHERE state IN (SELECT value FROM json_each(?2)) AND check_at <= ?1 AND lease_until <= ?1
                   ORDER BY due LIMIT ?3";
        let params = (clock::now(), rows::states(states), limit);
        self.read(|db| db.all(sql, params, rows::first)).await
    }

    async fn purge(&self) -> Result<bool> {
        let now = clock::now();
        self.writer.write(Prompt, move |db| changes::purge(db, now)).await
    }

    async fn probe(&self) -> Result<()> {
        self.writer.write(Durable, |db| db.run("UPDATE server SET probes = probes + 1", []).map(drop)).await
    }

    async fn network(&self) -> Result<Option<Network>> {
        let sql = "SELECT network FROM entries WHERE network IS NOT NULL ORDER BY created_at LIMIT 1";
        self.read(|db| db.one(sql, [], rows::first)).await
    }

    async fn receipt_seed(&self) -> Result<[u8; 32]> {
        self.read(|db| db.query_row("SELECT receipt_seed FROM server", [], rows::first)).await
    }

    async fn key(&self, id: &str) -> Result<Option<Key>> {
        let id = id.to_owned();
        self.read(|db| db.one("SELECT * FROM keys WHERE id = ?", [id], rows::key)).await
    }

    async fn keys(&self) -> Result<Vec<Key>> {
        self.read(|db| db.all("SELECT * FROM keys ORDER BY created_at, id", [], rows::key)).await
    }

    async fn key_by_secret(&self, secret: &str) -> Result<Option<(Key, Option<Millis>)>> {
        let sql = "SELECT keys.*, retired_at FROM (SELECT ?1 AS hash) LEFT JOIN secrets USING (hash)
                   JOIN keys ON keys.id = coalesce(secrets.key, ?1)";
        let hash = hash_of(secret);
        self.read(|db| db.one(sql, [hash], |row| Ok((rows::key(row)?, row.get("retired_at")?)))).await
    }

    async fn add_key(&self, key: &Key) -> Result<()> {
        let sql = "INSERT INTO keys (id, name, balance, per_minute, restrictions, created_at, expires_at, revoked_at)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
        let Key { id, name, balance, per_minute, restrictions, created_at, expires_at, revoked_at } = key.clone();
        let params = (id, name, balance, per_minute, restrictions, created_at, expires_at, revoked_at);
        self.writer.write(Durable, |db| db.run(sql, params).map(drop)).await
    }

    async fn update_key(&self, key: &Key) -> Result<()> {
        let sql = "UPDATE keys SET name = ?, per_minute = ?, restrictions = ?, expires_at = ? WHERE id = ?";
        let Key { id, name, per_minute, restrictions, expires_at, .. } = key.clone();
        self.writer
            .write(Durable, move |db| db.run(sql, (name, per_minute, restrictions, expires_at, id)).map(drop))
            .await
    }

    async fn set_balance(&self, id: &str, balance: Option<Usdc>) -> Result<()> {
        let params = (balance, id.to_owned());
        self.writer.write(Durable, |db| db.run("UPDATE keys SET balance = ? WHERE id = ?", params).map(drop)).await
    }

    async fn top_up(&self, id: &str, amount: Usdc) -> Result<()> {
        let (sql, params) = ("UPDATE keys SET balance = balance + ? WHERE id = ?", (amount, id.to_owned()));
        self.writer.write(Durable, |db| db.run(sql, params).map(drop)).await
    }

    async fn rotate_key(&self, id: &str, secret: &str, retire_at: Millis) -> Result<()> {
        let (id, hash) = (id.to_owned(), hash_of(secret));
        self.writer.write(Durable, move |db| changes::rotate(db, &id, &hash, retire_at)).await
    }

    async fn revoke_key(&self, id: &str) -> Result<()> {
        let sql = "UPDATE keys SET revoked_at = ? WHERE id = ? AND revoked_at IS NULL";
        let params = (clock::now(), id.to_owned());
        self.writer.write(Durable, |db| db.run(sql, params).map(drop)).await
    }

    async fn usage(&self, key: Option<&str>, days: &Days) -> Result<Vec<Usage>> {
        let sql = format!(
            "SELECT day, route, payer, sum(calls), max(0, sum(amount)) FROM (
                 SELECT day, route, payer, calls, amount FROM key_usage
                 UNION ALL SELECT day, route, payer, 0, -amount FROM refunds
             ) WHERE day BETWEEN ?1 AND ?2 AND {} GROUP BY 1, 2, 3 ORDER BY 1, 2, 3",
            if key.is_some() { "payer = ?3" } else { "?3 IS NULL" }
        );
        let read = |row: &rusqlite::Row| {
            let (day, route, key, calls, spent) = row.try_into()?;
            Ok(Usage { day, route, key, calls, spent })
        };
        let ((from, to), key) = (days.bounds(), key.map(String::from));
        self.read(move |db| db.all(&sql, (from, to, key), read)).await
    }

    async fn totals(&self, by: Grouping, days: &Days) -> Result<Vec<Total>> {
        let (column, bounds) = (by.column(), days.bounds());
        let sql = format!(
            "SELECT {column}, sum(payments), sum(received), sum(calls), max(0, sum(spent)) FROM (
                 SELECT date(created_at / 1000, 'unixepoch') AS day, route, payer,
                        1 AS payments, amount AS received, 0 AS calls, 0 AS spent
                 FROM entries WHERE network IS NOT NULL AND state = 'settled'
                 UNION ALL SELECT day, route, payer, 0, 0, calls, amount FROM key_usage
                 UNION ALL SELECT day, route, payer, 0, 0, 0, -amount FROM refunds
             ) WHERE day BETWEEN ? AND ? GROUP BY 1 ORDER BY 1"
        );
        let read = |row: &rusqlite::Row| {
            let (group, payments, received, key_calls, credit_spent) = row.try_into()?;
            Ok(Total { group, payments, received, key_calls, credit_spent })
        };
        self.read(move |db| db.all(&sql, bounds, read)).await
    }

    async fn payments(&self, states: &[State], after: Option<&Entry>) -> Result<Vec<Entry>> {
        let sql = "SELECT * FROM entries INDEXED BY payments_by_time
                   WHERE network IS NOT NULL AND (created_at, id) > (?, ?) AND state IN (SELECT value FROM json_each(?))
                   ORDER BY created_at, id LIMIT ?";
        let (time, id) = after.map_or((0, String::new()), |entry| (entry.created_at, entry.id.clone()));
        let states = rows::states(states);
        self.read(move |db| db.all(sql, params![time, id, states, PAGE_SIZE], rows::entry)).await
    }
}
