//! The store in PostgreSQL, which servers on several machines can share.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use tokio::sync::Mutex;
use tollbox_database::postgres::{Database, Params, Read, Row, count, first};
use tollbox_pay::clock::Millis;

use super::{Backlog, Finish, Record, Result, Store};

const MIGRATIONS: &[&str] = &[include_str!("001_submissions.postgres.sql")];
const PURGE_BATCH: i64 = 200;
const COLUMNS: &str =
    "token, owner, submissions.caller, created_at, rank, request, claims, lease_until, finished_at, result, keep_until";
const IS_LEASED_TO_HOLDER: &str = "holder = $2 AND number = (SELECT number FROM submissions WHERE token = $1)";
/// Roughly what a record takes beside its request and result.
const ROW_OVERHEAD_BYTES: u64 = 300;

pub struct Postgres {
    db: Database,
    max_bytes: u64,
    /// As last measured, with what this server has added since. A table's own size never shrinks, so it cannot tell.
    used_bytes: AtomicU64,
    measure_at: Mutex<Instant>,
}

impl Postgres {
    /// Opens the store, making it if need be. It takes no new record while it holds `max_bytes`.
    pub async fn open(db: Database, max_bytes: u64) -> Result<Self> {
        db.migrate("submissions", MIGRATIONS).await?;
        let store = Self { db, max_bytes, used_bytes: 0.into(), measure_at: Instant::now().into() };
        store.measure().await.map(|()| store)
    }

    async fn measure(&self) -> Result<()> {
        let sum = "SELECT coalesce(sum(length(request)::bigint + coalesce(length(result), 0) + $1), 0)::bigint
                   FROM submissions";
        let bytes =
            self.db.with_long_timeout().exactly_one(sum, &[&(ROW_OVERHEAD_BYTES as i64)], |row| count(row, 0)).await?;
        self.used_bytes.store(bytes, Ordering::Relaxed);
        Ok(())
    }
}

#[async_trait]
impl Store for Postgres {
    async fn add(&self, records: Vec<Record>) -> Result<bool> {
        if self.used_bytes.load(Ordering::Relaxed) >= self.max_bytes {
            return Ok(false);
        }
        let add = "WITH new AS (
                       SELECT nextval('submissions_number_seq') AS number, * FROM unnest(
                           $1::text[], $2::text[], $3::text[], $4::bigint[], $5::bigint[], $6::bigint[], $7::bytea[],
                           $8::bytea[], $9::bigint[], $10::bigint[], $11::bigint[]
                       ) AS new (
                           token, owner, caller, created_at, finished_at, keep_until, request, result, rank, claims,
                           lease_until
                       )
                   ), added AS (
                       INSERT INTO submissions (
                           number, token, owner, caller, created_at, finished_at, keep_until, request, result
                       ) SELECT number, token, owner, caller, created_at, finished_at, keep_until, request, result FROM new
                   )
                   INSERT INTO queue (number, caller, rank, claims, lease_until)
                   SELECT number, caller, rank, claims, lease_until FROM new WHERE finished_at IS NULL";
        let requests = column(&records, |it| &it.request[..]);
        let results = column(&records, |it| it.finish.as_ref().map(|finish| &finish.result[..]));
        let params: Params = &[
            &column(&records, |it| &it.token),
            &column(&records, |it| &it.owner),
            &column(&records, |it| &it.caller),
            &column(&records, |it| it.created_at),
            &column(&records, |it| it.finish.as_ref().map(|finish| finish.at)),
            &column(&records, |it| it.finish.as_ref().map(|finish| finish.keep_until)),
            &requests,
            &results,
            &column(&records, |it| it.rank),
            &column(&records, |it| i64::from(it.claims)),
            &column(&records, |it| it.lease_until),
        ];
        self.db.with_long_timeout().run(add, params).await?;
        let bytes: usize = requests.iter().chain(results.iter().flatten()).map(|blob| blob.len()).sum();
        self.used_bytes.fetch_add(bytes as u64 + ROW_OVERHEAD_BYTES * records.len() as u64, Ordering::Relaxed);
        Ok(true)
    }

    async fn get(&self, token: &str, now: Millis) -> Result<Option<Record>> {
        // A caller names the token, and PostgreSQL refuses text that holds a NUL.
        if token.contains('\0') {
            return Ok(None);
        }
        let get = format!(
            "SELECT {COLUMNS} FROM submissions LEFT JOIN queue USING (number)
             WHERE token = $1 AND coalesce(keep_until > $2, true)"
        );
        Ok(self.db.with_long_timeout().one(&get, &[&token, &now], record).await?)
    }

    async fn tokens(&self, owner: &str, skip: u64, take: u64, now: Millis) -> Result<(Vec<String>, u64)> {
        let page = "WITH owned AS NOT MATERIALIZED (
                        SELECT * FROM submissions WHERE owner = $1 AND coalesce(keep_until > $2, true)
                    )
                    SELECT ARRAY(SELECT token FROM owned ORDER BY number DESC LIMIT $3 OFFSET $4), count(*) FROM owned";
        let [take, skip] = [take, skip].map(|number| i64::try_from(number).unwrap_or(i64::MAX));
        Ok(self.db.exactly_one(page, &[&owner, &now, &take, &skip], |row| Ok((first(row)?, count(row, 1)?))).await?)
    }

    async fn backlog(&self, caller: &str) -> Result<Backlog> {
        let read = |row: &Row| Ok(Backlog { of_caller: count(row, 0)?, of_all: count(row, 1)? });
        Ok(self
            .db
            .exactly_one("SELECT count(*) FILTER (WHERE caller = $1), count(*) FROM queue", &[&caller], read)
            .await?)
    }

    async fn claim(&self, holder: &str, now: Millis, until: Millis) -> Result<Option<Record>> {
        let claim = format!(
            "WITH claimed AS (
                 UPDATE queue SET holder = $1, lease_until = $3, claims = claims + 1 WHERE number = (
                     SELECT number FROM queue WHERE lease_until <= $2 ORDER BY rank, number LIMIT 1
                     FOR UPDATE SKIP LOCKED
                 ) RETURNING *
             ) SELECT {COLUMNS} FROM submissions JOIN claimed USING (number)"
        );
        Ok(self.db.one(&claim, &[&holder, &now, &until], record).await?)
    }

    async fn renew(&self, token: &str, holder: &str, until: Millis) -> Result<bool> {
        let renew = format!("UPDATE queue SET lease_until = $3 WHERE {IS_LEASED_TO_HOLDER} RETURNING true");
        Ok(self.db.one(&renew, &[&token, &holder, &until], first).await?.unwrap_or(false))
    }

    async fn finish(&self, token: &str, holder: &str, Finish { at, result, keep_until }: Finish) -> Result<bool> {
        let finish = format!(
            "WITH done AS (DELETE FROM queue WHERE {IS_LEASED_TO_HOLDER} RETURNING number)
             UPDATE submissions SET finished_at = $3, result = $4, keep_until = $5
             WHERE number = (SELECT number FROM done) RETURNING true"
        );
        let finished =
            self.db.with_long_timeout().one(&finish, &[&token, &holder, &at, &&result[..], &keep_until], first).await?;
        self.used_bytes.fetch_add(result.len() as u64, Ordering::Relaxed);
        Ok(finished.unwrap_or(false))
    }

    async fn reopen(&self, token: &str, finished_at: Millis, rank: i64) -> Result<()> {
        let reopen = "WITH opened AS (
                          UPDATE submissions SET finished_at = NULL, result = NULL, keep_until = NULL
                          WHERE token = $1 AND finished_at = $2 RETURNING number, caller
                      )
                      INSERT INTO queue (number, caller, rank, claims, lease_until)
                      SELECT number, caller, $3, 0, 0 FROM opened";
        Ok(self.db.run(reopen, &[&token, &finished_at, &rank]).await?)
    }

    async fn purge(&self, now: Millis) -> Result<bool> {
        let purge = "DELETE FROM submissions WHERE number = ANY (ARRAY(
                         SELECT number FROM submissions WHERE keep_until <= $1 LIMIT $2 FOR UPDATE SKIP LOCKED
                     )) RETURNING true";
        let purged = self.db.all(purge, &[&now, &PURGE_BATCH], first::<bool>).await?;
        let (mut measure_at, started) = (self.measure_at.lock().await, Instant::now());
        if started >= *measure_at {
            self.measure().await?;
            // Measuring reads every row, and never takes more than a hundredth of the time.
            *measure_at = Instant::now() + Duration::from_secs(1).max(started.elapsed() * 100);
        }
        Ok(purged.len() as i64 == PURGE_BATCH)
    }
}

fn column<'a, T>(records: &'a [Record], field: fn(&'a Record) -> T) -> Vec<T> {
    records.iter().map(field).collect()
}

fn record(row: &Row) -> Read<Record> {
    let bytes = |column| row.try_get::<_, Vec<u8>>(column).map(Into::into);
    let finish = |at| Ok(Finish { at, result: bytes("result")?, keep_until: row.try_get("keep_until")? });
    let queued = |column| row.try_get::<_, Option<i64>>(column).map(Option::unwrap_or_default);
    Ok(Record {
        token: row.try_get("token")?,
        owner: row.try_get("owner")?,
        caller: row.try_get("caller")?,
        created_at: row.try_get("created_at")?,
        rank: queued("rank")?,
        request: bytes("request")?,
        claims: queued("claims")? as u32,
        lease_until: queued("lease_until")?,
        finish: row.try_get::<_, Option<Millis>>("finished_at")?.map(finish).transpose()?,
    })
}

#[cfg(test)]
#[path = "../../../database/tests/scratch/mod.rs"]
mod scratch;

#[cfg(test)]
mod tests {
    use super::super::contract;
    use super::*;

    #[tokio::test]
    #[ignore = "needs PostgreSQL"]
    async fn two_servers_keep_the_contract_and_the_size_limit() {
        let server = scratch::Server::start();
        let open = async || Postgres::open(server.connect().await, 1 << 20).await.unwrap();
        let (one, other) = tokio::join!(open(), open());
        contract::check(&one, &other).await;
        assert_eq!(one.get("\0", 0).await.unwrap(), None);

        let finish = Some(Finish { at: 1, result: vec![0; 1 << 20].into(), keep_until: 2 });
        assert!(other.add(vec![Record { finish, ..contract::record("large", 0) }]).await.unwrap());
        for store in [&other, &open().await] {
            assert!(!store.add(vec![contract::record("next", 0)]).await.unwrap());
        }
        other.purge(2).await.unwrap();
        assert!(other.add(vec![contract::record("next", 0)]).await.unwrap());
    }
}
