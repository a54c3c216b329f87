//! Brings a store's tables up to this release.

use super::{Database, first};
use crate::error::{Error, Result, pending_migrations};

const SELECT_FORMAT: &str = "SELECT version FROM formats WHERE store = $1";

impl Database {
    /// How many migrations the store has had.
    pub async fn format(&self, store: &str) -> Result<i32> {
        if !self.exactly_one("SELECT to_regclass('tollbox.formats') IS NOT NULL", &[], first::<bool>).await? {
            return Ok(0);
        }
        Ok(self.one(SELECT_FORMAT, &[&store], first).await?.unwrap_or(0))
    }

    pub async fn migrate(&self, store: &str, migrations: &[&str]) -> Result<()> {
        let migrated = self.apply(store, migrations).await;
        migrated.map_err(|error| Error(format!("cannot open the {store} in the database: {error}")))
    }

    async fn apply(&self, store: &str, migrations: &[&str]) -> Result<()> {
        let latest = migrations.len() as i32;
        // An up-to-date store needs no write, and no right to create.
        if self.format(store).await? == latest {
            return Ok(());
        }
        let mut db = self.pool.get().await?;
        let transaction = db.transaction().await?;
        // Servers that start together take turns. A schema that exists may be all that this user can create in.
        transaction.batch_execute("SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock(0, 8402)").await?;
        if transaction.query_opt("SELECT FROM pg_namespace WHERE nspname = 'tollbox'", &[]).await?.is_none() {
            transaction.batch_execute("CREATE SCHEMA tollbox").await?;
        }
        let formats = "CREATE TABLE IF NOT EXISTS tollbox.formats (store text PRIMARY KEY, version integer NOT NULL)";
        transaction.batch_execute(formats).await?;
        let found: i32 = transaction.query_opt(SELECT_FORMAT, &[&store]).await?.as_ref().map_or(Ok(0), first)?;
        for migration in pending_migrations(migrations, found as usize)? {
            transaction.batch_execute(migration).await?;
        }
        let record = "INSERT INTO formats VALUES ($1, $2) ON CONFLICT (store) DO UPDATE SET version = $2";
        transaction.execute(record, &[&store, &latest]).await?;
        Ok(transaction.commit().await?)
    }
}
