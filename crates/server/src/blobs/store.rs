use bytes::Bytes;
use tollbox_database::Error as StoreError;
use tollbox_database::portable::{Access, Database, Location, Row};
use tollbox_engine::session::random_id;
use tollbox_pay::clock::{Millis, SECOND, now};

const MIGRATIONS: &[&str] = &[include_str!("001_blobs.sql")];
/// The size of every chunk but a blob's last.
pub(crate) const CHUNK_BYTES: usize = 1 << 20;
/// Each blob counts as this much more, which bounds their number.
const OVERHEAD_BYTES: i64 = 64 << 10;
/// A blob whose writer has been silent for this long is deleted.
const WRITE_TIMEOUT: Millis = 300 * SECOND;
const SELECT: &str = "SELECT id, owner, bytes, created_at, keep_until, details, name FROM blobs
                      WHERE kind = $1 AND keep_until > $2 AND details IS NOT NULL";

#[derive(Clone)]
pub struct Blobs {
    db: Database,
    quota: Quota,
}

#[derive(Clone, Copy)]
pub struct Quota {
    pub caller_mb: u32,
    pub total_mb: u32,
}

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Snapshot,
    /// The files of a session that is paused past its time.
    PausedSession,
    Problem,
}

pub(crate) struct Blob {
    pub id: String,
    pub owner: Option<String>,
    pub bytes: u64,
    pub created_at: Millis,
    pub keep_until: Millis,
    pub details: String,
    pub name: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum BlobError {
    #[error("what you have stored would pass {0} MiB, this server's stored-mb-per-caller; delete some of it")]
    CallerQuota(u32),
    #[error("the server's store is full; its operator can raise stored-mb")]
    TotalQuota,
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Dropping it before [`Writer::finish`] deletes what was written.
pub(crate) struct Writer {
    blobs: Blobs,
    id: Option<String>,
    caller: String,
    pending: Vec<u8>,
    chunks: i64,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Snapshot => "snapshot",
            Self::PausedSession => "paused",
            Self::Problem => "problem",
        }
    }
}

impl Blobs {
    pub async fn open(location: Location, quota: Quota) -> Result<Self, StoreError> {
        Ok(Self { db: Database::open(location, "blobs", MIGRATIONS).await?, quota })
    }

    pub(crate) async fn create(&self, kind: Kind, owner: Option<&str>, caller: &str) -> Result<Writer, StoreError> {
        let (id, insert) = (random_id(), "INSERT INTO blobs VALUES ($1, $2, $3, $4, $5, $6, $7, NULL, NULL)");
        let (at, until) = (now(), now() + WRITE_TIMEOUT);
        self.db
            .query(Access::Write, insert, &[&id, &kind.name(), &owner, &caller, &OVERHEAD_BYTES, &at, &until])
            .await?;
        Ok(Writer { blobs: self.clone(), id: Some(id), caller: caller.into(), pending: Vec::new(), chunks: 0 })
    }

    /// `None` too if it is another's.
    pub(crate) async fn get(&self, kind: Kind, id: &str, owner: Option<&str>) -> Result<Option<Blob>, StoreError> {
        let (select, id) = (format!("{SELECT} AND id = $3"), id.replace('\0', " "));
        let blob = self.db.query(Access::Read, &select, &[&kind.name(), &now(), &id]).await?.first().map(blob);
        Ok(blob.transpose()?.filter(|blob| blob.owner.is_none() || blob.owner.as_deref() == owner))
    }

    /// The newest come first.
    pub(crate) async fn list(&self, kind: Kind, owner: &str) -> Result<Vec<Blob>, StoreError> {
        let select = format!("{SELECT} AND owner = $3 ORDER BY created_at DESC, id");
        self.db.query(Access::Read, &select, &[&kind.name(), &now(), &owner]).await?.iter().map(blob).collect()
    }

    pub(crate) async fn named(&self, kind: Kind, name: &str) -> Result<Vec<Blob>, StoreError> {
        let (select, name) = (format!("{SELECT} AND name = $3"), name.replace('\0', " "));
        self.db.query(Access::Read, &select, &[&kind.name(), &now(), &name]).await?.iter().map(blob).collect()
    }

    pub(crate) async fn set_details(&self, id: &str, details: &str) -> Result<(), StoreError> {
        self.db
            .query(Access::DurableWrite, "UPDATE blobs SET details = $2 WHERE id = $1", &[&id, &details])
            .await
            .map(drop)
    }

    /// `None` past the last.
    pub(crate) async fn chunk(&self, id: &str, number: i64) -> Result<Option<Bytes>, StoreError> {
        let select = "SELECT content FROM blob_chunks WHERE blob = $1 AND number = $2";
        let rows = self.db.query(Access::Read, select, &[&id, &number]).await?;
        rows.first().map(|row| row.get::<Vec<u8>>(0).map(Bytes::from)).transpose()
    }

    /// Frees its quota at once. [`Self::purge`] deletes its content.
    pub(crate) async fn delete(&self, id: &str) -> Result<(), StoreError> {
        self.db.query(Access::Write, "UPDATE blobs SET keep_until = 0, bytes = 0 WHERE id = $1", &[&id]).await.map(drop)
    }

    /// Deletes the blobs whose time is up, a few chunks at a time so that no write waits long.
    pub(crate) async fn purge(&self) -> Result<(), StoreError> {
        let chunks = "DELETE FROM blob_chunks WHERE blob = $1
                      AND number IN (SELECT number FROM blob_chunks WHERE blob = $1 LIMIT 16) RETURNING number";
        for row in self.db.query(Access::Read, "SELECT id FROM blobs WHERE keep_until <= $1", &[&now()]).await? {
            let id: String = row.get(0)?;
            while !self.db.query(Access::Write, chunks, &[&id]).await?.is_empty() {}
            self.db.query(Access::Write, "DELETE FROM blobs WHERE id = $1", &[&id]).await?;
        }
        Ok(())
    }
}

impl Writer {
    pub async fn write(&mut self, mut bytes: &[u8]) -> Result<(), BlobError> {
        while let Some((part, rest)) = bytes.split_at_checked(CHUNK_BYTES - self.pending.len()) {
            self.pending.extend_from_slice(part);
            self.flush().await?;
            bytes = rest;
        }
        self.pending.extend_from_slice(bytes);
        Ok(())
    }

    pub fn written(&self) -> u64 {
        self.chunks as u64 * CHUNK_BYTES as u64 + self.pending.len() as u64
    }

    /// Returns its id, once it would survive a power cut.
    pub async fn finish(mut self, name: Option<&str>, details: &str, keep_until: Millis) -> Result<String, BlobError> {
        self.flush().await?;
        let finish = "UPDATE blobs SET details = $2, keep_until = $3, name = $4 WHERE id = $1";
        self.blobs.db.query(Access::DurableWrite, finish, &[&self.id, &details, &keep_until, &name]).await?;
        Ok(self.id.take().unwrap_or_default())
    }

    /// Counts the chunk before it checks, so that writers side by side cannot pass the quota together.
    async fn flush(&mut self) -> Result<(), BlobError> {
        let Self { blobs: Blobs { db, quota }, id, caller, pending, chunks } = self;
        let (chunk, until) = (std::mem::take(pending), now() + WRITE_TIMEOUT);
        let count =
            "UPDATE blobs SET bytes = bytes + $2, keep_until = $3 WHERE id = $1 AND keep_until > $4 RETURNING id";
        if db.query(Access::Write, count, &[id, &(chunk.len() as i64), &until, &now()]).await?.is_empty() {
            return Err(StoreError("what was being stored took too long, and has been deleted".into()).into());
        }
        let sums = "SELECT CAST(sum(CASE WHEN caller = $1 THEN bytes ELSE 0 END) AS bigint), CAST(sum(bytes) AS bigint)
                    FROM blobs";
        for row in db.query(Access::Read, sums, &[caller]).await? {
            if row.get::<u64>(0)? > u64::from(quota.caller_mb) << 20 {
                return Err(BlobError::CallerQuota(quota.caller_mb));
            }
            if row.get::<u64>(1)? > u64::from(quota.total_mb) << 20 {
                return Err(BlobError::TotalQuota);
            }
        }
        db.query(Access::Write, "INSERT INTO blob_chunks VALUES ($1, $2, $3)", &[id, chunks, &chunk]).await?;
        *chunks += 1;
        Ok(())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if let (Some(id), Ok(runtime)) = (self.id.take(), tokio::runtime::Handle::try_current()) {
            let blobs = self.blobs.clone();
            runtime.spawn(async move { blobs.delete(&id).await });
        }
    }
}

fn blob(row: &Row) -> Result<Blob, StoreError> {
    Ok(Blob {
        id: row.get(0)?,
        owner: row.get(1)?,
        bytes: (row.get::<i64>(2)? - OVERHEAD_BYTES).max(0) as u64,
        created_at: row.get(3)?,
        keep_until: row.get(4)?,
        details: row.get(5)?,
        name: row.get(6)?,
    })
}
