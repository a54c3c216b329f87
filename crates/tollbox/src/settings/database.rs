//! Where the ledger, the submissions, the sessions, snapshots and problems are: SQLite files in the data directory, or PostgreSQL.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::Args;
use tokio::sync::OnceCell;
use tollbox_database::portable::Location;
use tollbox_pay::ledger::{self, Ledger};
use tollbox_server::blobs::{Blobs, Quota};
use tollbox_server::sessions;
use tollbox_server::submissions::{self, Store};

use super::Storage;

const LEDGER: &str = "ledger.sqlite";
const SUBMISSIONS: &str = "submissions.sqlite";
const SESSIONS: &str = "sessions.sqlite";
const BLOBS: &str = "blobs.sqlite";
/// Added to the name of a file that has been moved to PostgreSQL.
const MOVED: &str = "moved";

#[derive(Args)]
pub struct Database {
    /// Keep the ledger, keys, submissions, sessions, snapshots and problems in PostgreSQL, which several servers can share [default: SQLite]
    // Text, so that the parser's errors do not echo a password.
    #[arg(long, global = true, env = "TOLLBOX_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,
    #[arg(skip)]
    connected: OnceCell<tollbox_database::postgres::Database>,
}

impl Database {
    /// Opens the ledger, making it if need be.
    pub async fn ledger(&self, storage: &Storage) -> Result<Arc<dyn Ledger>> {
        Ok(match self.postgres().await? {
            Some(db) => Arc::new(ledger::Postgres::open(db).await?),
            None => Arc::new(ledger::Sqlite::open(&file(storage, LEDGER)?)?),
        })
    }

    /// For commands that only make sense on a ledger in use, where a new empty one would hide a wrong setting.
    pub async fn existing_ledger(&self, storage: &Storage) -> Result<Arc<dyn Ledger>> {
        self.require_ledger(storage).await?;
        self.ledger(storage).await
    }

    async fn require_ledger(&self, storage: &Storage) -> Result<()> {
        ensure!(
            self.has_ledger(storage).await?,
            "there is no ledger {}; give the --data-dir or --database-url that the server uses",
            self.describe(storage)?
        );
        Ok(())
    }

    pub async fn has_ledger(&self, storage: &Storage) -> Result<bool> {
        Ok(match self.postgres().await? {
            Some(db) => ledger::Postgres::exists(&db).await?,
            None => file(storage, LEDGER)?.exists(),
        })
    }

    /// Where the ledger is, for a message.
    pub fn describe(&self, storage: &Storage) -> Result<String> {
        Ok(match self.database_url {
            Some(_) => "in that database".into(),
            None => format!("at {}", file(storage, LEDGER)?.display()),
        })
    }

    /// Opens the store of submissions, making it if need be.
    pub async fn submissions(&self, storage: &Storage, max_bytes: u64) -> Result<Arc<dyn Store>> {
        Ok(match self.postgres().await? {
            Some(db) => Arc::new(submissions::Postgres::open(db, max_bytes).await?),
            None => Arc::new(submissions::Sqlite::open(&file(storage, SUBMISSIONS)?, max_bytes)?),
        })
    }

    pub async fn sessions(&self, storage: &Storage) -> Result<sessions::Store> {
        Ok(sessions::Store::open(self.location(storage, SESSIONS).await?).await?)
    }

    pub async fn blobs(&self, storage: &Storage, quota: Quota) -> Result<Blobs> {
        Ok(Blobs::open(self.location(storage, BLOBS).await?, quota).await?)
    }

    async fn location(&self, storage: &Storage, name: &str) -> Result<Location> {
        Ok(match self.postgres().await? {
            Some(db) => Location::Postgres(db),
            None => Location::File(file(storage, name)?),
        })
    }

    pub async fn back_up(&self, storage: &Storage, to: &Path) -> Result<()> {
        ensure!(self.database_url.is_none(), "this copies SQLite only; use `pg_dump --schema tollbox` for PostgreSQL");
        self.require_ledger(storage).await?;
        Ok(ledger::Sqlite::open(&file(storage, LEDGER)?)?.backup(to).await?)
    }

    /// Moves the SQLite stores to PostgreSQL, and returns each table's name and number of rows.
    pub async fn move_to_postgres(&self, storage: &Storage) -> Result<Vec<(String, u64)>> {
        let db = self.postgres().await?.context("--database-url must say where to move it")?;
        let (mut files, mut replaced) = (Vec::new(), &[][..]);
        // Opening a store brings it to this release's format, so that both sides have the same columns.
        let file_of =
            |name| storage.data_dir().map(|directory| Some(directory.join(name)).filter(|path| path.exists()));
        if let Some(path) = file_of(LEDGER)? {
            ledger::Sqlite::open(&path)?;
            self.ledger(storage).await?;
            replaced = ledger::Postgres::SEEDED;
            files.push(path);
        }
        if let Some(path) = file_of(SUBMISSIONS)? {
            submissions::Sqlite::open(&path, 0)?;
            self.submissions(storage, 0).await?;
            files.push(path);
        }
        if let Some(path) = file_of(SESSIONS)? {
            sessions::Store::open(Location::File(path.clone())).await?;
            self.sessions(storage).await?;
            files.push(path);
        }
        if let Some(path) = file_of(BLOBS)? {
            let quota = Quota { caller_mb: 0, total_mb: 0 };
            Blobs::open(Location::File(path.clone()), quota).await?;
            self.blobs(storage, quota).await?;
            files.push(path);
        }
        ensure!(
            !files.is_empty(),
            "there is no SQLite store in {}; give the server's --data-dir",
            storage.data_dir()?.display()
        );
        let tables = db.import(&files, replaced).await.context("nothing was moved")?;
        // Two live copies would let each balance be spent twice.
        for path in files {
            fs::rename(&path, path.with_added_extension(MOVED))
                .with_context(|| format!("all was moved, but {} cannot be renamed; remove it", path.display()))?;
        }
        Ok(tables)
    }

    async fn postgres(&self) -> Result<Option<tollbox_database::postgres::Database>> {
        let Some(url) = &self.database_url else { return Ok(None) };
        Ok(Some(self.connected.get_or_try_init(|| tollbox_database::postgres::Database::connect(url)).await?.clone()))
    }
}

fn file(storage: &Storage, name: &str) -> Result<PathBuf> {
    let path = storage.data_dir()?.join(name);
    let is_moved = !path.exists() && path.with_added_extension(MOVED).exists();
    ensure!(!is_moved, "{} was moved to PostgreSQL; give its --database-url", path.display());
    Ok(path)
}
