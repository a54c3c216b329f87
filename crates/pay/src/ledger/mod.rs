//! The durable record of payments, results and keys.
//!
//! Each method of [`Ledger`] is one transaction, and the servers that share a store agree through it alone.

mod entry;
mod postgres;
mod sqlite;
#[cfg(test)]
mod tests;

use alloy_primitives::B256;
use async_trait::async_trait;
use bytes::Bytes;
pub use entry::{Entry, State, X402};
pub use postgres::Postgres;
pub use sqlite::Sqlite;
pub use tollbox_database::Error as LedgerError;

use crate::clock::{self, Millis, SECOND};
use crate::crypto::random_id;
use crate::evm::from_hex;
use crate::{Key, Network, Usdc};

const PAGE_SIZE: usize = 1000;
/// Few enough that a purge never holds up a sale for long.
const PURGE_BATCH: usize = 100;

pub type Result<T> = std::result::Result<T, LedgerError>;

/// What came of trying to reserve an entry.
#[derive(Debug)]
pub enum Reservation {
    Made,
    /// An entry has this id already.
    Taken,
    /// The payer has bought this already; see [`Ledger::reserve`].
    Duplicate(Box<Entry>),
    /// The API key holds only this much.
    InsufficientCredit(Usdc),
    Revoked,
}

/// Credit that goes back to a key, for work that was sold ahead and could not be done.
#[derive(Clone, Debug)]
pub struct Refund {
    /// Names the work.
    pub id: String,
    pub key: String,
    pub route: String,
    pub amount: Usdc,
    pub sold_at: Millis,
}

/// How much work has gone unpaid. Payments that failed, are unknown or are contested count as lost.
#[derive(Clone, Copy, Debug, Default)]
pub struct RiskCounts {
    pub has_paid: bool,
    /// The payer's reserved and pending payments.
    pub open: u64,
    pub lost: u64,
    /// Everyone's open and lost payments.
    pub at_risk: u64,
}

#[derive(Clone, Copy, Debug)]
pub enum Grouping {
    Day,
    Route,
    Payer,
}

impl Grouping {
    fn column(self) -> &'static str {
        match self {
            Self::Day => "day",
            Self::Route => "route",
            Self::Payer => "payer",
        }
    }
}

/// A row of takings. Credit was received when it was bought, so spending it is counted apart.
#[derive(Debug, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Total {
    pub group: String,
    pub payments: u64,
    pub received: Usdc,
    pub key_calls: u64,
    pub credit_spent: Usdc,
}

#[async_trait]
pub trait Ledger: Send + Sync {
    async fn entry(&self, id: &str) -> Result<Option<Entry>>;

    async fn result(&self, id: &str) -> Result<Option<Bytes>>;

    /// Adds `entry`, leased to `holder`; durably if it is a payment. A call on a key takes its price from the balance.
    ///
    /// Nothing is added if the payer has a twin: an entry, neither failed nor contested nor expired, that has the same
    /// idempotency key, or the same order and is undelivered. Callers on one key may well send equal requests side by
    /// side, so for them the second kind counts only once its caller has gone, and if they give no idempotency key.
    async fn reserve(&self, entry: &Entry, holder: &str) -> Result<Reservation>;

    /// Adds a waived entry, unless its id is taken.
    async fn waive(&self, entry: &Entry) -> Result<()>;

    /// Leases an entry to `holder`, unless another's lease is running.
    async fn lease(&self, id: &str, holder: &str, until: Millis) -> Result<Option<Entry>>;

    async fn renew(&self, ids: Vec<String>, holder: &str, until: Millis) -> Result<()>;

    /// Durably stores an entry's progress and result, or returns false if `holder` has lost it. In the same
    /// transaction, a payment for credit that settles adds what it has not added yet, and one that fails takes back
    /// what it added, as far as the balance goes.
    async fn save(&self, entry: &Entry, holder: &str, result: Option<Bytes>) -> Result<bool>;

    /// Deletes a reserved entry of `holder`'s, and gives a key its money back.
    async fn release(&self, id: &str, holder: &str) -> Result<()>;

    /// Durably adds to the key's balance and takes from the totals, once for each id, unless the key is never charged.
    async fn refund(&self, refund: &Refund) -> Result<()>;

    /// Notes that the caller has gone without the result.
    async fn abandon(&self, id: &str) -> Result<()>;

    /// Notes that the result was sent. A call on a key that nobody can ask for again is forgotten, but for its total.
    async fn deliver(&self, id: &str) -> Result<()>;

    /// Counts losses since `payer_since` for the payer, and since `everyone_since` for everyone.
    async fn risk_counts(&self, payer: &str, payer_since: Millis, everyone_since: Millis) -> Result<RiskCounts>;

    /// Unleased entries that are reserved, or in one of `states` and due for a check. The longest due come first.
    async fn due(&self, states: &[State], limit: usize) -> Result<Vec<String>>;

    /// Deletes some expired results, and says whether more are left. Payments stay in the books for ever.
    async fn purge(&self) -> Result<bool>;

    /// Fails unless a write can be made durable.
    async fn probe(&self) -> Result<()>;

    /// The network of the payments recorded, if there are any.
    async fn network(&self) -> Result<Option<Network>>;

    /// The seed of the key that signs receipts, made along with the store.
    async fn receipt_seed(&self) -> Result<[u8; 32]>;

    async fn key(&self, id: &str) -> Result<Option<Key>>;

    async fn keys(&self) -> Result<Vec<Key>>;

    async fn add_key(&self, key: &Key) -> Result<()>;

    async fn revoke_key(&self, id: &str) -> Result<()>;

    async fn totals(&self, by: Grouping) -> Result<Vec<Total>>;

    /// A page of the payments in `states`, oldest first, from after the last entry of the page before.
    async fn payments(&self, states: &[State], after: Option<&Entry>) -> Result<Vec<Entry>>;
}

/// Records the operator's finding on a doubtful payment: paid in `transaction`, or not at all.
pub async fn resolve(ledger: &dyn Ledger, id: &str, transaction: Option<String>) -> Result<Entry> {
    let doubtful = |entry: &Entry| matches!(entry.state, State::Unknown | State::Contested | State::Failed);
    let fault = |fault: &str| LedgerError(format!("payment {id} {fault}"));
    let hash = |text: String| {
        from_hex::<B256>(text.trim())
            .map(|hash| hash.to_string())
            .ok_or(fault("needs a transaction hash: 0x and 64 digits"))
    };
    let transaction = transaction.map(hash).transpose()?;
    let found = ledger.entry(id.trim()).await?.ok_or(fault("is not in the ledger"))?;
    if !doubtful(&found) {
        return Err(fault(&format!("is {}, which leaves nothing to resolve", found.state.name())));
    }
    let (holder, busy) = (random_id(), fault("is being followed up; try again in a few seconds"));
    let leased = ledger.lease(&found.id, &holder, clock::now() + SECOND).await?;
    let mut entry = leased.filter(doubtful).ok_or(busy.clone())?;
    (entry.state, entry.reason) = match transaction {
        Some(_) => (State::Settled, None),
        None => (State::Failed, Some("the operator found it unpaid".to_owned())),
    };
    (entry.transaction, entry.check_at, entry.lease_until) = (transaction, None, 0);
    if ledger.save(&entry, &holder, None).await? { Ok(entry) } else { Err(busy) }
}
