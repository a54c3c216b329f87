//! One sale as the ledger holds it.

use crate::clock::{self, Millis};
use crate::x402::Transfer;
use crate::{Network, Usdc};

/// ```text
/// reserved ─▶ pending ─▶ settled | failed | unknown | contested       waived
///     └─▶ (released: the entry is deleted)
/// ```
/// A pending payment goes back to reserved if nothing ran and nothing was sent. A call on an API key goes straight from
/// reserved to settled. The chain or the operator may later turn failed, unknown or contested into settled or failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Claimed by one request. No transfer has been sent.
    Reserved,
    /// A settlement may have been sent, and its outcome is not known yet.
    Pending,
    Settled,
    /// No money moved.
    Failed,
    /// A transfer may have been sent, and nobody can say whether we were paid.
    Unknown,
    /// The nonce was spent though we had sent no transfer, which a buyer can arrange at will.
    Contested,
    /// A buyer's second signature for something already bought. It is never settled.
    Waived,
}

impl State {
    pub const ALL: [Self; 7] =
        [Self::Reserved, Self::Pending, Self::Settled, Self::Failed, Self::Unknown, Self::Contested, Self::Waived];

    pub fn name(self) -> &'static str {
        match self {
            Self::Reserved => "reserved",
            Self::Pending => "pending",
            Self::Settled => "settled",
            Self::Failed => "failed",
            Self::Unknown => "unknown",
            Self::Contested => "contested",
            Self::Waived => "waived",
        }
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|state| state.name() == name)
    }
}

/// What is needed to settle a payment. It is stored, so that a restarted server can settle it.
#[derive(Clone, Debug)]
pub struct X402 {
    pub network: Network,
    pub url: String,
    pub transfer: Transfer,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub id: String,
    /// A wallet's address, or the id of an API key.
    pub payer: String,
    /// `None` for a call on an API key.
    pub x402: Option<X402>,
    pub amount: Usdc,
    pub route: String,
    /// The SHA-256 of the request's body.
    pub request: String,
    /// The API key that this payment buys credit for.
    pub funds: Option<String>,
    pub idempotency_key: Option<String>,
    /// For a waived payment, the entry whose result it got.
    pub served_by: Option<String>,
    pub created_at: Millis,

    pub state: State,
    /// Until the payment is settled, this is a transaction that the facilitator says it sent.
    pub transaction: Option<String>,
    /// Whether some attempt to settle may have reached the chain.
    pub may_be_sent: bool,
    /// The credit that the payment has added to its key, less any that was taken back. Only the store changes it.
    pub credited: Usdc,
    /// Why the payment is not settled.
    pub reason: Option<String>,
    /// The SHA-256 of the result, once there is one.
    pub response: Option<String>,
    pub answered_at: Option<Millis>,
    /// When the result is deleted.
    pub keep_until: Option<Millis>,
    /// When to ask again what became of the settlement.
    pub check_at: Option<Millis>,
    /// Until this time a server is at work on this entry, and no other may change it.
    pub lease_until: Millis,

    /// Whether the caller who made the entry is still connected, as far as is known.
    pub attended: bool,
    /// Whether a caller has been sent the whole result.
    pub delivered: bool,
}

impl Entry {
    /// A call on a key, as it is first reserved.
    pub(crate) fn new(id: String, payer: String, amount: Usdc, route: String, request: String) -> Self {
        Self {
            id,
            payer,
            x402: None,
            amount,
            route,
            request,
            funds: None,
            idempotency_key: None,
            served_by: None,
            created_at: clock::now(),
            state: State::Reserved,
            transaction: None,
            may_be_sent: false,
            credited: Usdc::ZERO,
            reason: None,
            response: None,
            answered_at: None,
            keep_until: None,
            check_at: None,
            lease_until: 0,
            attended: true,
            delivered: false,
        }
    }

    /// Whether the two ask for exactly the same thing.
    pub(crate) fn is_same_order(&self, other: &Self) -> bool {
        (&self.route, &self.request, &self.funds) == (&other.route, &other.request, &other.funds)
    }

    /// Whether the buyer is owed what they asked for. An unknown payment releases a result that exists already, and
    /// pays for no new work: work is held back for credit, streams and distrusted wallets, which need a real payment.
    pub(crate) fn is_paid_for(&self) -> bool {
        self.state == State::Settled || (self.state == State::Unknown && self.response.is_some())
    }

    /// Whether the result exists and may be released.
    pub(crate) fn is_complete(&self) -> bool {
        self.is_paid_for() && self.response.is_some()
    }

    /// The transaction that is known to have paid.
    pub(crate) fn settled_in(&self) -> Option<String> {
        self.transaction.clone().filter(|_| self.state == State::Settled)
    }
}
