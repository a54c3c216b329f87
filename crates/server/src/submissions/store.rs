//! The interface that both stores implement.
//!
//! Each method of [`Store`] is one transaction, and the servers that share a store coordinate only through it. Requests
//! and results are opaque here.

use async_trait::async_trait;
use bytes::Bytes;
use tollbox_pay::clock::Millis;

pub type Result<T> = std::result::Result<T, tollbox_database::Error>;

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub token: String,
    /// The id of the API key that alone may read it. With none, the token is enough.
    pub owner: Option<String>,
    /// Whose share of the queue it counts against: a key's id, a payer or an IP address.
    pub caller: String,
    pub created_at: Millis,
    /// The record with the lowest rank is claimed first.
    pub rank: i64,
    pub request: Bytes,
    /// How often it has been claimed.
    pub claims: u32,
    /// Until this time some server is at work on the record.
    pub lease_until: Millis,
    pub finish: Option<Finish>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finish {
    pub at: Millis,
    pub result: Bytes,
    /// From this time the record counts as deleted. An unfinished record never expires.
    pub keep_until: Millis,
}

/// Counts of unfinished records.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Backlog {
    pub of_caller: u64,
    pub of_all: u64,
}

#[async_trait]
pub trait Store: Send + Sync {
    /// Adds all the records or none. Unfinished ones are on the disk when this returns. False if the store is full.
    async fn add(&self, records: Vec<Record>) -> Result<bool>;

    async fn get(&self, token: &str, now: Millis) -> Result<Option<Record>>;

    /// A page of an owner's tokens, newest first, and how many there are in all.
    async fn tokens(&self, owner: &str, skip: u64, take: u64, now: Millis) -> Result<(Vec<String>, u64)>;

    async fn backlog(&self, caller: &str) -> Result<Backlog>;

    /// Leases to `holder` the first unfinished record whose lease is not running at `now`, and counts the claim.
    /// Equal ranks go in the order of adding.
    async fn claim(&self, holder: &str, now: Millis, until: Millis) -> Result<Option<Record>>;

    /// Moves the end of a lease, or returns false if the record is finished or another has claimed it since.
    async fn renew(&self, token: &str, holder: &str, until: Millis) -> Result<bool>;

    /// Stores the result, or returns false as [`Store::renew`] does.
    async fn finish(&self, token: &str, holder: &str, finish: Finish) -> Result<bool>;

    /// Drops the result and queues the record afresh, if it is still the one that finished at `finished_at`.
    async fn reopen(&self, token: &str, finished_at: Millis, rank: i64) -> Result<()>;

    /// Deletes some expired records, and says whether more may be left.
    async fn purge(&self, now: Millis) -> Result<bool>;
}
