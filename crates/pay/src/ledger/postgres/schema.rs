//! Brings a database's tables up to this release.

use deadpool_postgres::Object;

use crate::crypto::random;
use crate::ledger::{LedgerError, Result};

/// `format` counts how many of these a database has had. Add to the end; never edit one that was released.
const MIGRATIONS: &[&str] = &[include_str!("migrations/001_ledger.sql")];

pub(super) async fn exists(db: &Object) -> Result<bool> {
    Ok(db.query_one("SELECT to_regclass('tollbox.format') IS NOT NULL", &[]).await?.try_get(0)?)
}

pub(super) async fn migrate(db: &mut Object) -> Result<()> {
    const FORMAT: &str = "SELECT version FROM format";
    let latest = MIGRATIONS.len() as i32;
    // An up-to-date database needs no write, and no right to create.
    if exists(db).await? && db.query_one(FORMAT, &[]).await?.try_get::<_, i32>(0)? == latest {
        return Ok(());
    }
    let transaction = db.transaction().await?;
    // Servers that start together take turns.
    transaction
        .batch_execute(
            "SET LOCAL lock_timeout = 0; SET LOCAL client_min_messages = warning;
             SELECT pg_advisory_xact_lock(0, 8402);
             CREATE SCHEMA IF NOT EXISTS tollbox;
             CREATE TABLE IF NOT EXISTS format AS SELECT 0 AS version",
        )
        .await?;
    let found: i32 = transaction.query_one(FORMAT, &[]).await?.try_get(0)?;
    let missing = MIGRATIONS
        .get(found as usize..)
        .ok_or(LedgerError(format!("a newer tollbox wrote it (format {found}; this one reads up to {latest})")))?;
    for migration in missing {
        transaction.batch_execute(migration).await?;
    }
    if found == 0 {
        transaction.execute("INSERT INTO server (receipt_seed) VALUES ($1)", &[&&random::<32>()[..]]).await?;
    }
    transaction.execute("UPDATE format SET version = $1", &[&latest]).await?;
    Ok(transaction.commit().await?)
}
