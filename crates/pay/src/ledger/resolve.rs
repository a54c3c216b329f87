//! The operator's way to end a doubt that the server cannot.

use alloy_primitives::B256;

use super::entry::{Entry, State};
use super::store::{Ledger, LedgerError};
use crate::clock::{self, SECOND};
use crate::crypto::random_id;
use crate::evm::from_hex;

/// Each `String` is the payment's id.
#[derive(Debug, thiserror::Error)]
pub enum ResolveError {
    #[error("payment {0} needs a transaction hash: 0x and 64 digits")]
    MalformedHash(String),
    #[error("payment {0} is not in the ledger")]
    NotFound(String),
    #[error("payment {0} is {state}, which leaves nothing to resolve", state = .1.name())]
    NotInDoubt(String, State),
    #[error("payment {0} is being followed up; try again in a few seconds")]
    Busy(String),
    #[error(transparent)]
    Ledger(#[from] LedgerError),
}

/// Records the operator's finding on a payment: paid in `transaction`, or not at all.
pub async fn resolve(ledger: &dyn Ledger, id: &str, transaction: Option<String>) -> Result<Entry, ResolveError> {
    let is_resolvable = |entry: &Entry| matches!(entry.state, State::Unknown | State::Contested | State::Failed);
    let read_hash = |text: String| from_hex::<B256>(text.trim()).ok_or(ResolveError::MalformedHash(id.into()));
    let transaction = transaction.map(read_hash).transpose()?.map(|hash| hash.to_string());
    let found = ledger.entry(id.trim()).await?.ok_or(ResolveError::NotFound(id.into()))?;
    if !is_resolvable(&found) {
        return Err(ResolveError::NotInDoubt(id.into(), found.state));
    }
    let holder = random_id();
    let leased = ledger.lease(&found.id, &holder, clock::now() + SECOND).await?;
    let mut entry = leased.filter(is_resolvable).ok_or(ResolveError::Busy(id.into()))?;
    (entry.state, entry.reason) = match transaction {
        Some(_) => (State::Settled, None),
        None => (State::Failed, Some("the operator found it unpaid".to_owned())),
    };
    (entry.transaction, entry.check_at, entry.lease_until) = (transaction, None, 0);
    if ledger.save(&entry, &holder, None).await? { Ok(entry) } else { Err(ResolveError::Busy(id.into())) }
}
