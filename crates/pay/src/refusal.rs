//! Why a sale did not happen, in words for the buyer.

use std::time::Duration;

use tollbox_database::Error as LedgerError;

use crate::money::Usdc;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// The payment cannot be read.
    #[error("{0}")]
    Malformed(String),
    /// The payment is no good and no money moved, so the buyer may sign another.
    #[error("{0}")]
    Declined(String),
    /// The job may have run, but its settlement was refused. The buyer may sign another payment.
    #[error("the payment could not be settled: {0}")]
    NotSettled(String),
    /// The payment or idempotency key has already bought something else.
    #[error("{0}")]
    Reused(&'static str),
    /// Money may have moved. The same request will get its result later, at no further charge.
    #[error("{0}; send the same request again with the same payment or key, and you will not be charged twice")]
    Pending(String),
    /// We cannot take money just now, and took none.
    #[error("{0}; this attempt cost nothing, so send it again shortly, unchanged")]
    Unavailable(String),
    #[error("the API key is unknown or revoked")]
    UnknownKey,
    #[error("the API key has expired; ask the server's operator to extend it")]
    ExpiredKey,
    #[error("the API key has been replaced by a new one")]
    ReplacedKey,
    #[error("the API key cannot be funded: {0}")]
    UnfundableKey(&'static str),
    #[error("the call costs ${price} and the API key holds ${balance}")]
    InsufficientCredit { price: Usdc, balance: Usdc },
    #[error("this caller is limited to {per_minute} calls a minute")]
    RateLimited { per_minute: u32, retry_after: Duration },
}

impl From<LedgerError> for Refusal {
    fn from(error: LedgerError) -> Self {
        tracing::error!(%error, "the ledger failed");
        Self::Unavailable(format!("the server's ledger cannot be used: {error}"))
    }
}
