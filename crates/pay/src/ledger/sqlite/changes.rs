//! The transactions that take more than one statement.

use rusqlite::{Connection, Result, params};
use tollbox_database::sqlite::Cached;

use super::rows;
use crate::Usdc;
use crate::clock::Millis;
use crate::ledger::store::PURGE_BATCH;
use crate::ledger::{Entry, Refund, Reservation, State};

pub(super) fn reserve(db: &Connection, entry: &Entry, holder: &str, now: Millis) -> Result<Reservation> {
    if db.one("SELECT 1 FROM entries WHERE id = ?", [&entry.id], rows::first::<u8>)?.is_some() {
        return Ok(Reservation::Taken);
    }
    if let Some(original) = find_duplicate(db, entry, now)? {
        return Ok(Reservation::Duplicate(Box::new(original)));
    }
    if entry.x402.is_none() {
        let key = "SELECT balance FROM keys WHERE id = ? AND revoked_at IS NULL";
        match db.one(key, [&entry.payer], rows::first::<Option<Usdc>>)? {
            None => return Ok(Reservation::Revoked),
            Some(Some(balance)) if balance < entry.amount => return Ok(Reservation::InsufficientCredit(balance)),
            Some(_) => {
                db.run("UPDATE keys SET balance = balance - ? WHERE id = ?", params![entry.amount, entry.payer])?
            }
        };
    }
    insert(db, entry, Some(holder))?;
    Ok(Reservation::Made)
}

fn find_duplicate(db: &Connection, entry: &Entry, now: Millis) -> Result<Option<Entry>> {
    let is_payment = entry.x402.is_some();
    if let Some(key) = &entry.idempotency_key {
        let named = "SELECT bought.* FROM entries AS named INDEXED BY idempotent
                     JOIN entries AS bought ON bought.id = coalesce(named.served_by, named.id)
                     WHERE named.payer = ?1 AND named.idempotency_key = ?2
                     AND bought.state NOT IN ('failed', 'contested')
                     AND (bought.response IS NULL OR bought.state = 'pending' OR bought.keep_until > ?3)";
        let original = db.one(named, params![entry.payer, key, now], rows::entry)?;
        if original.is_some() || !is_payment {
            return Ok(original);
        }
    }
    let undelivered = "SELECT * FROM entries INDEXED BY undelivered
                       WHERE payer = ?1 AND request = ?2 AND delivered = 0 AND route = ?3 AND funds IS ?4
                       AND state NOT IN ('failed', 'contested') AND (keep_until IS NULL OR keep_until > ?5)
                       AND (?6 OR NOT attended OR lease_until <= ?5)";
    db.one(undelivered, params![entry.payer, entry.request, entry.route, entry.funds, now, is_payment], rows::entry)
}

pub(super) fn insert(db: &Connection, entry: &Entry, holder: Option<&str>) -> Result<()> {
    let x402 = entry.x402.as_ref();
    db.run(
        "INSERT INTO entries (id, payer, network, asset, url, payment, amount, route, request, funds, idempotency_key,
                              served_by, created_at, state, keep_until, holder, lease_until, attended, delivered,
                              may_be_sent)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO NOTHING",
        params![
            entry.id,
            entry.payer,
            x402.map(|it| it.network.caip2()),
            x402.map(|it| it.network.asset().to_string()),
            x402.map(|it| &it.url),
            x402.map(|it| &it.transfer),
            entry.amount,
            entry.route,
            entry.request,
            entry.funds,
            entry.idempotency_key,
            entry.served_by,
            entry.created_at,
            entry.state,
            entry.keep_until,
            holder,
            entry.lease_until,
            entry.attended,
            entry.delivered,
            entry.may_be_sent,
        ],
    )
    .map(drop)
}

pub(super) fn save(db: &Connection, entry: &Entry, holder: &str, result: Option<&[u8]>, now: Millis) -> Result<bool> {
    let held = "SELECT number, state, credited FROM entries WHERE id = ? AND holder = ?";
    let read = |row: &rusqlite::Row| <(i64, State, i64)>::try_from(row);
    let Some((number, was, credited)) = db.one(held, [&entry.id, holder], read)? else { return Ok(false) };
    db.run(
        "UPDATE entries SET state = ?, tx = ?, reason = ?, response = ?, answered_at = ?, keep_until = ?, check_at = ?,
                            lease_until = ?, may_be_sent = ? WHERE number = ?",
        params![
            entry.state,
            entry.transaction,
            entry.reason,
            entry.response,
            entry.answered_at,
            entry.keep_until,
            entry.check_at,
            entry.lease_until,
            entry.may_be_sent,
            number,
        ],
    )?;
    if let Some(body) = result {
        db.run("INSERT OR REPLACE INTO results (entry, body) VALUES (?, ?)", params![number, body])?;
    }
    match (&entry.funds, entry.state) {
        _ if entry.state == was => 0,
        (Some(key), State::Settled) => {
            db.run(
                "INSERT INTO keys (id, balance, created_at) VALUES (?1, ?2 - ?3, ?4)
                 ON CONFLICT DO UPDATE SET balance = balance + ?2 - ?3",
                params![key, entry.amount, credited, now],
            )?;
            db.run("UPDATE entries SET credited = amount WHERE number = ?", [number])?
        }
        (Some(key), State::Failed) if credited > 0 => {
            let balance = db.one("SELECT balance FROM keys WHERE id = ?", [key], rows::first::<Option<i64>>)?;
            let taken = credited.min(balance.flatten().unwrap_or(0));
            db.run("UPDATE keys SET balance = balance - ? WHERE id = ?", params![taken, key])?;
            db.run("UPDATE entries SET credited = credited - ? WHERE number = ?", [taken, number])?
        }
        (None, State::Settled) if entry.x402.is_none() => db.run(
            "INSERT INTO key_usage (day, route, payer, calls, amount) VALUES (date(?1 / 1000, 'unixepoch'), ?2, ?3, 1, ?4)
             ON CONFLICT DO UPDATE SET calls = calls + 1, amount = amount + ?4",
            params![entry.created_at, entry.route, entry.payer, entry.amount],
        )?,
        _ => 0,
    };
    Ok(true)
}

pub(super) fn release(db: &Connection, id: &str, holder: &str) -> Result<()> {
    let delete = "DELETE FROM entries WHERE id = ? AND holder = ? AND state = 'reserved' RETURNING *";
    if let Some(Entry { x402: None, amount, payer, .. }) = db.one(delete, [id, holder], rows::entry)? {
        db.run("UPDATE keys SET balance = balance + ? WHERE id = ?", params![amount, payer])?;
    }
    Ok(())
}

pub(super) fn refund(db: &Connection, Refund { id, key, route, amount, sold_at }: &Refund) -> Result<()> {
    let record = "INSERT OR IGNORE INTO refunds SELECT ?, date(? / 1000, 'unixepoch'), ?, id, ? FROM keys
                  WHERE id = ? AND balance IS NOT NULL";
    if db.run(record, params![id, sold_at, route, amount, key])? > 0 {
        db.run("UPDATE keys SET balance = balance + ? WHERE id = ?", params![amount, key])?;
    }
    Ok(())
}

pub(super) fn rotate(db: &Connection, id: &str, hash: &str, retire_at: Millis) -> Result<()> {
    db.run("INSERT OR IGNORE INTO secrets (hash, key) VALUES (?1, ?1)", [id])?;
    db.run("UPDATE secrets SET retired_at = min(coalesce(retired_at, ?1), ?1) WHERE key = ?2", params![retire_at, id])?;
    db.run("INSERT INTO secrets (hash, key) VALUES (?, ?)", [hash, id]).map(drop)
}

pub(super) fn deliver(db: &Connection, id: &str) -> Result<()> {
    if db.run("DELETE FROM entries WHERE id = ? AND network IS NULL AND idempotency_key IS NULL", [id])? == 0 {
        db.run("UPDATE entries SET delivered = 1 WHERE id = ?", [id])?;
    }
    Ok(())
}

pub(super) fn purge(db: &Connection, now: Millis) -> Result<bool> {
    let expired = "SELECT number FROM entries WHERE keep_until <= ? LIMIT ?";
    let expired: Vec<i64> = db.all(expired, params![now, PURGE_BATCH], rows::first)?;
    for number in &expired {
        db.run("DELETE FROM results WHERE entry = ?", [number])?;
        db.run("DELETE FROM entries WHERE number = ? AND (network IS NULL OR state = 'waived')", [number])?;
        // A failed or contested payment may yet turn out paid, and is then owed a run.
        db.run(
            "UPDATE entries SET keep_until = NULL, idempotency_key = NULL, delivered = state NOT IN ('failed', 'contested'),
                                response = iif(state IN ('failed', 'contested'), NULL, response) WHERE number = ?",
            [number],
        )?;
    }
    Ok(expired.len() == PURGE_BATCH)
}
