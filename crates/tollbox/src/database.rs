//! Where the ledger is: a SQLite file in the data folder, or PostgreSQL.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::Args;
use tollbox_pay::ledger::{Ledger, Postgres, Sqlite};

use crate::settings::Storage;

const FILE: &str = "ledger.sqlite";
/// What the file is called once it has been moved to PostgreSQL.
const MOVED: &str = "ledger.sqlite.moved";

#[derive(Args)]
pub struct Database {
    /// Keep the ledger, keys and submissions in PostgreSQL, which several servers can share [default: SQLite]
    // Text, so that the parser's errors do not echo a password.
    #[arg(long, global = true, env = "TOLLBOX_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,
}

impl Database {
    /// Opens the ledger, making it if need be.
    pub async fn ledger(&self, storage: &Storage) -> Result<Arc<dyn Ledger>> {
        Ok(match self.url() {
            Some(url) => Arc::new(Postgres::open(url).await?),
            None => Arc::new(Sqlite::open(&file(storage)?)?),
        })
    }

    /// For commands that only make sense on a ledger in use, where a new empty one would hide a wrong setting.
    pub async fn existing_ledger(&self, storage: &Storage) -> Result<Arc<dyn Ledger>> {
        Ok(match self.url() {
            Some(url) => Arc::new(Postgres::open_existing(url).await?),
            None => Arc::new(Sqlite::open(&existing_file(storage)?)?),
        })
    }

    pub async fn back_up(&self, storage: &Storage, to: &Path) -> Result<()> {
        ensure!(self.url().is_none(), "this copies SQLite only; back PostgreSQL up with `pg_dump --schema tollbox`");
        Ok(Sqlite::open(&existing_file(storage)?)?.backup(to).await?)
    }

    /// Moves the SQLite store to PostgreSQL, and returns each table's name and number of rows.
    pub async fn take_over(&self, storage: &Storage) -> Result<Vec<(String, u64)>> {
        let (url, file) = (self.url().context("--database-url must say where to move it")?, existing_file(storage)?);
        let tables = Postgres::open(url).await?.import(&file).await.context("nothing was moved")?;
        // Two live copies would let each balance be spent twice.
        fs::rename(&file, file.with_file_name(MOVED))
            .with_context(|| format!("all was moved, but {} cannot be renamed; remove it", file.display()))?;
        Ok(tables)
    }

    fn url(&self) -> Option<&str> {
        self.database_url.as_deref().filter(|url| !url.trim().is_empty())
    }
}

fn file(storage: &Storage) -> Result<PathBuf> {
    let folder = storage.data_dir()?;
    ensure!(
        folder.join(FILE).exists() || !folder.join(MOVED).exists(),
        "the ledger in {} was moved to PostgreSQL; give its --database-url",
        folder.display()
    );
    Ok(folder.join(FILE))
}

fn existing_file(storage: &Storage) -> Result<PathBuf> {
    let path = file(storage)?;
    ensure!(
        path.exists(),
        "there is no ledger at {}; give the --data-dir or --database-url that the server uses",
        path.display()
    );
    Ok(path)
}
