//! The table of sessions. Servers coordinate only through it: a change applies only to the version that was read.

use tollbox_database::Error as StoreError;
use tollbox_database::portable::{Access, Database, Location, Param, Row};
use tollbox_pay::clock::{Millis, now};

use super::record::Record;

const MIGRATIONS: &[&str] = &[include_str!("001_sessions.sql")];
const SELECT: &str = "SELECT record, version, seen_at FROM sessions";
const COUNT: &str = "SELECT count(*) FROM sessions WHERE caller = $1 AND host IS NOT NULL";
const BATCH: i64 = 500;

type Result<T> = std::result::Result<T, StoreError>;

pub struct Store(Database);

impl Store {
    pub async fn open(location: Location) -> Result<Self> {
        Database::open(location, "sessions", MIGRATIONS).await.map(Self)
    }

    /// False if its caller has `limit` sessions with a sandbox already.
    pub(super) async fn add(&self, record: &Record, limit: i64) -> Result<bool> {
        let Record { id, owner, caller, token, version, .. } = record;
        let add = format!(
            "INSERT INTO sessions (caller, id, owner, token, host, seen_at, due_at, version, record)
             SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9 WHERE ({COUNT}) < $10 RETURNING id"
        );
        let params: &[&dyn Param] =
            &[caller, id, owner, token, &record.host(), &now(), &record.due_at(), version, &text(record)?, &limit];
        Ok(!self.0.query(access_for(record), &add, params).await?.is_empty())
    }

    /// Stores the record and raises its version. False if another has changed it since it was read.
    pub(super) async fn replace(&self, record: &mut Record) -> Result<bool> {
        let replace = "UPDATE sessions SET host = $3, seen_at = $4, due_at = $5, record = $6, version = version + 1
                       WHERE id = $1 AND version = $2 RETURNING id";
        let params: &[&dyn Param] =
            &[&record.id, &record.version, &record.host(), &now(), &record.due_at(), &text(record)?];
        let is_replaced = !self.0.query(access_for(record), replace, params).await?.is_empty();
        record.version += i64::from(is_replaced);
        Ok(is_replaced)
    }

    /// False if another has changed it since it was read.
    pub(super) async fn remove(&self, Record { id, version, .. }: &Record) -> Result<bool> {
        let remove = "DELETE FROM sessions WHERE id = $1 AND version = $2 RETURNING id";
        Ok(!self.0.query(Access::Write, remove, &[id, version]).await?.is_empty())
    }

    pub(super) async fn get(&self, id: &str) -> Result<Option<Record>> {
        Ok(self.select("id = $1", &[&id.replace('\0', " ")]).await?.pop())
    }

    pub(super) async fn owned_by(&self, owner: &str) -> Result<Vec<Record>> {
        self.select("owner = $1", &[&owner]).await
    }

    pub(super) async fn on_host(&self, host: &str) -> Result<Vec<Record>> {
        self.select("host = $1", &[&host]).await
    }

    pub(super) async fn due(&self) -> Result<Vec<Record>> {
        self.select("due_at <= $1 ORDER BY due_at LIMIT $2", &[&now(), &BATCH]).await
    }

    /// The sessions whose hosts have not been seen `since`, each with when its host last was.
    pub(super) async fn unseen(&self, since: Millis) -> Result<Vec<(Record, Millis)>> {
        let select = format!("{SELECT} WHERE host IS NOT NULL AND seen_at < $1");
        self.0.query(Access::Read, &select, &[&since]).await?.iter().map(|row| Ok((read(row)?, row.get(2)?))).collect()
    }

    /// Notes that the host is alive, unless another server has done so `since`.
    pub(super) async fn note_seen(&self, host: &str, since: Millis) -> Result<()> {
        let note = "UPDATE sessions SET seen_at = $2 WHERE host = $1 AND seen_at < $3";
        self.0.query(Access::Write, note, &[&host, &now(), &since]).await.map(drop)
    }

    /// How many of the caller's sessions have a sandbox.
    pub(super) async fn count(&self, caller: &str) -> Result<i64> {
        self.0.query(Access::Read, COUNT, &[&caller]).await?.first().map_or(Ok(0), |row| row.get(0))
    }

    /// The id and the token of each session that has a sandbox.
    pub(super) async fn tokens(&self) -> Result<Vec<(String, String)>> {
        let rows = self.0.query(Access::Read, "SELECT id, token FROM sessions WHERE host IS NOT NULL", &[]).await?;
        rows.iter().map(|row| Ok((row.get(0)?, row.get(1)?))).collect()
    }

    async fn select(&self, condition: &str, params: &[&dyn Param]) -> Result<Vec<Record>> {
        self.0.query(Access::Read, &format!("{SELECT} WHERE {condition}"), params).await?.iter().map(read).collect()
    }
}

/// A running session does not survive a power cut, so only money and stored files are worth a flush.
fn access_for(record: &Record) -> Access {
    let is_saved = matches!(record.state, super::record::State::Saved { .. });
    if is_saved || record.owed_minutes > 0 || !record.purchases.is_empty() {
        Access::DurableWrite
    } else {
        Access::Write
    }
}

fn text(record: &Record) -> Result<String> {
    serde_json::to_string(record).map_err(|error| StoreError(error.to_string()))
}

fn read(row: &Row) -> Result<Record> {
    let record = serde_json::from_str(&row.get::<String>(0)?).map_err(|error| StoreError(error.to_string()))?;
    Ok(Record { version: row.get(1)?, ..record })
}
