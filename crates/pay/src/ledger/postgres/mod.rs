//! The ledger in PostgreSQL, for servers on several machines. Each method is one round trip.

mod rows;

use async_trait::async_trait;
use bytes::Bytes;
use serde_json::json;
use tollbox_database::postgres::{Database, Params, Row, count, first};

use super::store::{PAGE_SIZE, PURGE_BATCH};
use super::{Entry, Grouping, Ledger, LedgerError, Refund, Reservation, Result, RiskCounts, State, Total, Usage};
use crate::clock::{self, Millis, SECOND};
use crate::keys::hash_of;
use crate::{Days, Key, Network, Usdc};

const STORE: &str = "ledger";
pub(super) const MIGRATIONS: &[&str] = &[
    include_str!("migrations/001_ledger.sql"),
    include_str!("migrations/002_refunds.sql"),
    include_str!("migrations/003_doubt.sql"),
    include_str!("migrations/004_keys.sql"),
];
/// A server uses its own clock to tell whether another's lease has expired.
const MAX_CLOCK_SKEW: Millis = 2 * SECOND;

pub struct Postgres {
    db: Database,
}

impl Postgres {
    /// The tables that hold a row from the start. A ledger that is moved here brings its own.
    pub const SEEDED: &[&str] = &["server"];

    /// Opens the ledger, making it if need be.
    pub async fn open(db: Database) -> Result<Self> {
        db.migrate(STORE, MIGRATIONS).await?;
        Ok(Self { db })
    }

    pub async fn exists(db: &Database) -> Result<bool> {
        Ok(db.format(STORE).await? > 0)
    }
}

#[async_trait]
impl Ledger for Postgres {
    async fn entry(&self, id: &str) -> Result<Option<Entry>> {
        Ok(self.db.one("SELECT * FROM entries WHERE id = $1", &[&id], rows::entry).await?)
    }

    async fn result(&self, id: &str) -> Result<Option<Bytes>> {
        let sql = "SELECT body FROM entries JOIN results ON entry = number WHERE id = $1";
        Ok(self.db.with_long_timeout().one(sql, &[&id], first::<Vec<u8>>).await?.map(Bytes::from))
    }

    async fn reserve(&self, entry: &Entry, holder: &str) -> Result<Reservation> {
        let sql = "SELECT outcome, balance_left, (twin).* FROM reserve($1::text::json, $2)";
        let read = |row: &Row| {
            Ok(match row.try_get("outcome")? {
                "made" => Reservation::Made,
                "twin" => Reservation::Duplicate(Box::new(rows::entry(row)?)),
                "short" => Reservation::InsufficientCredit(row.try_get("balance_left")?),
                "revoked" => Reservation::Revoked,
                _ => Reservation::Taken,
            })
        };
        Ok(self.db.exactly_one(sql, &[&rows::fields(entry, Some(holder)), &clock::now()], read).await?)
    }

    async fn waive(&self, entry: &Entry) -> Result<()> {
        Ok(self.db.run("SELECT waive($1::text::json)", &[&rows::fields(entry, None)]).await?)
    }

    async fn lease(&self, id: &str, holder: &str, until: Millis) -> Result<Option<Entry>> {
        let sql = "UPDATE entries SET holder = $2, lease_until = $3
                   WHERE id = $1 AND (lease_until <= $4 OR holder = $2) RETURNING *";
        Ok(self.db.one(sql, &[&id, &holder, &until, &clock::now()], rows::entry).await?)
    }

    async fn renew(&self, ids: Vec<String>, holder: &str, until: Millis) -> Result<()> {
        // An entry that is locked is being saved, which renews it too. Waiting for it would hold up all the others.
        let sql = "UPDATE entries SET lease_until = $3 WHERE number = ANY (ARRAY(
                       SELECT number FROM entries WHERE id = ANY ($1) AND holder = $2 AND lease_until > 0
                       FOR NO KEY UPDATE SKIP LOCKED
                   )) RETURNING skip_flush()";
        Ok(self.db.run(sql, &[&ids, &holder, &until]).await?)
    }

    async fn save(&self, entry: &Entry, holder: &str, result: Option<Bytes>) -> Result<bool> {
        let is_large = result.as_ref().is_some_and(|body| body.len() > 1 << 20);
        let db = if is_large { &self.db.with_long_timeout() } else { &self.db };
        let params: Params = &[&rows::fields(entry, Some(holder)), &result.as_deref(), &clock::now()];
        Ok(db.exactly_one("SELECT save($1::text::json, $2, $3)", params, first).await?)
    }

    async fn release(&self, id: &str, holder: &str) -> Result<()> {
        let sql = "WITH gone AS (DELETE FROM entries WHERE id = $1 AND holder = $2 AND state = 'reserved' RETURNING *)
                   UPDATE keys SET balance = balance + gone.amount FROM gone
                   WHERE keys.id = gone.payer AND gone.network IS NULL RETURNING skip_flush()";
        Ok(self.db.run(sql, &[&id, &holder]).await?)
    }

    async fn refund(&self, Refund { id, key, route, amount, sold_at }: &Refund) -> Result<()> {
        let sql = "WITH new AS (
                       INSERT INTO refunds SELECT $1, day_of($2), $3, id, $4 FROM keys
                       WHERE id = $5 AND balance IS NOT NULL ON CONFLICT DO NOTHING RETURNING *
                   ) UPDATE keys SET balance = balance + new.amount FROM new WHERE keys.id = new.payer";
        Ok(self.db.run(sql, &[id, sold_at, route, &(amount.units() as i64), key]).await?)
    }

    async fn abandon(&self, id: &str) -> Result<()> {
        Ok(self.db.run("UPDATE entries SET attended = false WHERE id = $1 RETURNING skip_flush()", &[&id]).await?)
    }

    async fn deliver(&self, id: &str) -> Result<()> {
        Ok(self.db.run("SELECT deliver($1)", &[&id]).await?)
    }

    async fn risk_counts(&self, payer: &str, payer_since: Millis, everyone_since: Millis) -> Result<RiskCounts> {
        let sql = "WITH payments AS NOT MATERIALIZED (SELECT * FROM entries WHERE network IS NOT NULL)
            SELECT EXISTS (SELECT FROM payments WHERE payer = $1 AND state = 'settled'),
                   (SELECT count(*) FROM payments WHERE payer = $1 AND state IN ('reserved', 'pending')),
                   (SELECT count(*) FROM payments
                    WHERE payer = $1 AND state IN ('failed', 'unknown', 'contested') AND created_at > $2),
                   (SELECT count(*) FROM payments WHERE state IN ('reserved', 'pending'))
                   + (SELECT count(*) FROM payments
                      WHERE state IN ('failed', 'unknown', 'contested') AND created_at > $3)";
        let read = |row: &Row| {
            let (open, lost, at_risk) = (count(row, 1)?, count(row, 2)?, count(row, 3)?);
            Ok(RiskCounts { has_paid: row.try_get(0)?, open, lost, at_risk })
        };
        Ok(self.db.one(sql, &[&payer, &payer_since, &everyone_since], read).await?.unwrap_or_default())
    }

    async fn due(&self, states: &[State], limit: usize) -> Result<Vec<String>> {
        let sql = "SELECT id, lease_until AS due FROM entries WHERE state = 'reserved' AND lease_until <= $1
                   UNION ALL
                   SELECT id, check_at FROM entries WHERE state = ANY ($2) AND check_at <= $1 AND lease_until <= $1
                   ORDER BY due LIMIT $3";
        Ok(self.db.all(sql, &[&clock::now(), &rows::states(states), &(limit as i64)], first).await?)
    }

    async fn purge(&self) -> Result<bool> {
        let limit = PURGE_BATCH as i64;
        Ok(self.db.one("SELECT purge($1, $2)", &[&clock::now(), &limit], first).await? == Some(limit))
    }

    async fn probe(&self) -> Result<()> {
        let sql = "UPDATE server SET probes = probes + 1 RETURNING (extract(epoch FROM now()) * 1000)::bigint";
        let asked_at = clock::now();
        let theirs: Millis = self.db.exactly_one(sql, &[], first).await?;
        match theirs - theirs.clamp(asked_at, asked_at.max(clock::now())) {
            skew if skew.abs() <= MAX_CLOCK_SKEW => Ok(()),
            skew => Err(LedgerError(format!("its clock is {skew:+} ms from this machine's; run NTP on both"))),
        }
    }

    async fn network(&self) -> Result<Option<Network>> {
        let sql = "SELECT network FROM entries WHERE network IS NOT NULL ORDER BY created_at LIMIT 1";
        Ok(self.db.one(sql, &[], first).await?)
    }

    async fn receipt_seed(&self) -> Result<[u8; 32]> {
        let seed = self.db.one("SELECT receipt_seed FROM server", &[], first::<Vec<u8>>).await?;
        seed.and_then(|seed| seed.try_into().ok()).ok_or(LedgerError("it has lost its receipt key".into()))
    }

    async fn key(&self, id: &str) -> Result<Option<Key>> {
        Ok(self.db.one("SELECT * FROM keys WHERE id = $1", &[&id], rows::key).await?)
    }

    async fn keys(&self) -> Result<Vec<Key>> {
        Ok(self.db.all("SELECT * FROM keys ORDER BY created_at, id", &[], rows::key).await?)
    }

    async fn key_by_secret(&self, secret: &str) -> Result<Option<(Key, Option<Millis>)>> {
        let sql = "SELECT keys.*, (SELECT retired_at FROM secrets WHERE hash = $1) FROM keys
                   WHERE id = coalesce((SELECT key FROM secrets WHERE hash = $1), $1)";
        Ok(self.db.one(sql, &[&hash_of(secret)], |row| Ok((rows::key(row)?, row.try_get("retired_at")?))).await?)
    }

    async fn add_key(&self, key: &Key) -> Result<()> {
        let sql = "INSERT INTO keys (id, name, balance, per_minute, restrictions, created_at, expires_at, revoked_at)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8)";
        let Key { id, name, created_at, expires_at, revoked_at, .. } = key;
        let (balance, rate) = (key.balance.map(|it| it.units() as i64), key.per_minute.map(i64::from));
        let restrictions = json!(key.restrictions).to_string();
        Ok(self.db.run(sql, &[id, name, &balance, &rate, &restrictions, created_at, expires_at, revoked_at]).await?)
    }

    async fn update_key(&self, key: &Key) -> Result<()> {
        let sql = "UPDATE keys SET name = $2, per_minute = $3, restrictions = $4, expires_at = $5 WHERE id = $1";
        let (rate, restrictions) = (key.per_minute.map(i64::from), json!(key.restrictions).to_string());
        Ok(self.db.run(sql, &[&key.id, &key.name, &rate, &restrictions, &key.expires_at]).await?)
    }

    async fn set_balance(&self, id: &str, balance: Option<Usdc>) -> Result<()> {
        let balance = balance.map(|it| it.units() as i64);
        Ok(self.db.run("UPDATE keys SET balance = $2 WHERE id = $1", &[&id, &balance]).await?)
    }

    async fn top_up(&self, id: &str, amount: Usdc) -> Result<()> {
        let sql = "UPDATE keys SET balance = balance + $2 WHERE id = $1";
        Ok(self.db.run(sql, &[&id, &(amount.units() as i64)]).await?)
    }

    async fn rotate_key(&self, id: &str, secret: &str, retire_at: Millis) -> Result<()> {
        Ok(self.db.run("SELECT rotate($1, $2, $3)", &[&id, &hash_of(secret), &retire_at]).await?)
    }

    async fn revoke_key(&self, id: &str) -> Result<()> {
        Ok(self
            .db
            .run("UPDATE keys SET revoked_at = $1 WHERE id = $2 AND revoked_at IS NULL", &[&clock::now(), &id])
            .await?)
    }

    async fn usage(&self, key: Option<&str>, days: &Days) -> Result<Vec<Usage>> {
        let sql = format!(
            "SELECT day, route, payer, sum(calls)::bigint, greatest(0, sum(amount))::bigint FROM (
                 SELECT day, route, payer, calls, amount FROM key_usage
                 UNION ALL SELECT day, route, payer, 0, -amount FROM refunds
             ) AS sales WHERE day BETWEEN $1 AND $2 AND {} GROUP BY 1, 2, 3 ORDER BY 1, 2, 3",
            if key.is_some() { "payer = $3" } else { "$3::text IS NULL" }
        );
        let read = |row: &Row| {
            let (day, route, key) = (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
            Ok(Usage { day, route, key, calls: count(row, 3)?, spent: row.try_get(4)? })
        };
        let (from, to) = days.bounds();
        Ok(self.db.with_long_timeout().all(&sql, &[&from, &to, &key], read).await?)
    }

    async fn totals(&self, by: Grouping, days: &Days) -> Result<Vec<Total>> {
        let sql = format!(
            "SELECT {}, sum(payments)::bigint, sum(received)::bigint, sum(calls)::bigint,
                    greatest(0, sum(spent))::bigint FROM (
                 SELECT day_of(created_at) AS day, route, payer,
                        1 AS payments, amount AS received, 0 AS calls, 0 AS spent
                 FROM entries WHERE network IS NOT NULL AND state = 'settled'
                 UNION ALL SELECT day, route, payer, 0, 0, calls, amount FROM key_usage
                 UNION ALL SELECT day, route, payer, 0, 0, 0, -amount FROM refunds
             ) AS sales WHERE day BETWEEN $1 AND $2 GROUP BY 1 ORDER BY 1",
            by.column()
        );
        let read = |row: &Row| {
            let (group, received, credit_spent) = (row.try_get(0)?, row.try_get(2)?, row.try_get(4)?);
            Ok(Total { group, payments: count(row, 1)?, received, key_calls: count(row, 3)?, credit_spent })
        };
        let (from, to) = days.bounds();
        Ok(self.db.with_long_timeout().all(&sql, &[&from, &to], read).await?)
    }

    async fn payments(&self, states: &[State], after: Option<&Entry>) -> Result<Vec<Entry>> {
        let sql = "SELECT * FROM entries WHERE network IS NOT NULL AND (created_at, id) > ($1, $2) AND state = ANY ($3)
                   ORDER BY created_at, id LIMIT $4";
        let (time, id) = after.map_or((0, ""), |entry| (entry.created_at, &entry.id));
        Ok(self
            .db
            .with_long_timeout()
            .all(sql, &[&time, &id, &rows::states(states), &(PAGE_SIZE as i64)], rows::entry)
            .await?)
    }
}
