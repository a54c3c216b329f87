//! The interface that both stores implement.
//!
//! Each method of [`Ledger`] is one transaction, and the servers that share a store coordinate only through it.

use async_trait::async_trait;
use bytes::Bytes;
pub use tollbox_database::Error as LedgerError;

use super::entry::{Entry, State};
use crate::clock::Millis;
use crate::{Days, Key, Network, Usdc};

pub(super) const PAGE_SIZE: usize = 1000;
/// The results that one purge deletes: few enough that it never holds up a sale for long.
pub(super) const PURGE_BATCH: usize = 100;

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
    /// Identifies the work, so that it is refunded once.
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
    pub(super) fn column(self) -> &'static str {
        match self {
            Self::Day => "day",
            Self::Route => "route",
            Self::Payer => "payer",
        }
    }
}

/// A row of the revenue report. Credit counts as received when it is bought, so spending it has its own column.
#[derive(Debug, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Total {
    pub group: String,
    pub payments: u64,
    pub received: Usdc,
    pub key_calls: u64,
    pub credit_spent: Usdc,
}

/// One key's calls to one route on one day.
#[derive(Debug)]
pub struct Usage {
    pub day: String,
    pub route: String,
    pub key: String,
    pub calls: u64,
    /// Less refunds.
    pub spent: Usdc,
}

#[async_trait]
pub trait Ledger: Send + Sync {
    async fn entry(&self, id: &str) -> Result<Option<Entry>>;

    async fn result(&self, id: &str) -> Result<Option<Bytes>>;

    /// Adds `entry`, leased to `holder`; durably if it is a payment. A call on a key takes its price from the balance.
    ///
    /// Nothing is added if `entry` duplicates one of the payer's that is neither failed, contested nor expired:
    /// - one with the same idempotency key, or
    /// - an undelivered one with the same order. Callers on one API key may well send identical requests side by side,
    ///   so for them this counts only if the first caller has gone and the second gives no idempotency key.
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

    /// Deletes some expired results, and says whether more are left. Payments are never deleted.
    async fn purge(&self) -> Result<bool>;

    /// Fails unless a write can be made durable.
    async fn probe(&self) -> Result<()>;

    /// The network of the payments recorded, if there are any.
    async fn network(&self) -> Result<Option<Network>>;

    /// The seed of the key that signs receipts, made along with the store.
    async fn receipt_seed(&self) -> Result<[u8; 32]>;

    async fn key(&self, id: &str) -> Result<Option<Key>>;

    /// The key that has or had this secret, and when that secret stops working.
    async fn key_by_secret(&self, secret: &str) -> Result<Option<(Key, Option<Millis>)>>;

    async fn keys(&self) -> Result<Vec<Key>>;

    async fn add_key(&self, key: &Key) -> Result<()>;

    /// Stores its name, rate, restrictions and expiry. Calls change its balance meanwhile, so that is left alone.
    async fn update_key(&self, key: &Key) -> Result<()>;

    async fn set_balance(&self, id: &str, balance: Option<Usdc>) -> Result<()>;

    async fn top_up(&self, id: &str, amount: Usdc) -> Result<()>;

    /// Gives the key a new secret. Its others stop working at `retire_at`, if not before.
    async fn rotate_key(&self, id: &str, secret: &str, retire_at: Millis) -> Result<()>;

    async fn revoke_key(&self, id: &str) -> Result<()>;

    /// Of one key, or of all, in the order of the days.
    async fn usage(&self, key: Option<&str>, days: &Days) -> Result<Vec<Usage>>;

    async fn totals(&self, by: Grouping, days: &Days) -> Result<Vec<Total>>;

    /// A page of the payments in `states`, oldest first, from after the last entry of the page before.
    async fn payments(&self, states: &[State], after: Option<&Entry>) -> Result<Vec<Entry>>;
}
