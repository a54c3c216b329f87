//! What goes into a sale, and what comes out.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use serde::Serialize;
use tokio::time::Instant;

use crate::ledger::Ledger;
use crate::x402::{Offer, Payment, Version};
use crate::{Key, Network, Refusal, Usdc};

/// What the buyer asks for.
pub struct Order {
    pub route: String,
    /// The [`sha256`](crate::sha256) of the exact body.
    pub request: String,
    pub idempotency_key: Option<String>,
    /// The id of the API key that the payment buys credit for.
    pub funds: Option<String>,
    /// Whether to take the money before the work starts, as for a stream, whose output cannot be withheld.
    pub settle_first: bool,
    /// When to tell the caller to come back. An x402 payment has to outlast it.
    pub answer_by: Option<Instant>,
}

/// What the buyer pays with.
pub enum PaymentMethod {
    Payment { payment: Box<Payment>, offer: Offer },
    Key { key: Key, price: Usdc },
}

impl PaymentMethod {
    /// The wallet's address, as the payment claims it, or the key's id.
    pub fn payer(&self) -> String {
        match self {
            Self::Payment { payment, .. } => payment.transfer.payer(),
            Self::Key { key, .. } => key.id.clone(),
        }
    }
}

/// The work that is sold. An error is never charged for.
///
/// Neither method is called until the payment is verified or the key's price is reserved, so both may be costly.
pub trait Work: Send + Sync + 'static {
    type Error: From<Refusal> + Display + Send + Sync;

    /// Fails if the work could not start in time. Asked before money is taken in advance.
    fn has_room(&self, payer: &str) -> impl Future<Output = Result<(), Self::Error>> + Send;

    /// `payer` is the wallet's address or the key's id. `settled` tells of a payment that was taken in advance.
    fn run(self, payer: &str, settled: Option<Settlement>) -> impl Future<Output = Result<Bytes, Self::Error>> + Send;

    /// Whether the work ran until its time was up. A buyer can bring that about at will, so its payment counts as lost.
    fn ran_out_of_time(_error: &Self::Error) -> bool {
        false
    }
}

/// A result that is paid for.
pub struct Sale {
    pub body: Bytes,
    pub receipt: String,
    /// `None` for a call on a key.
    pub settlement: Option<Settlement>,
    /// Whether the result was made for an earlier call.
    pub replayed: bool,
    pub timing: Timing,
    pub delivery: Delivery,
}

/// Where a call's time went.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timing {
    pub facilitator: Duration,
    pub work: Duration,
}

/// x402's settlement response, which tells the buyer what became of the payment.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Settlement {
    #[serde(skip)]
    version: Version,
    success: bool,
    /// The transaction's hash, or empty if none is known.
    transaction: String,
    network: &'static str,
    payer: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    error_reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error_message: Option<String>,
}

impl Settlement {
    pub(super) fn succeeded(payment: &Payment, network: Network, transaction: String) -> Self {
        Self {
            version: payment.version,
            success: true,
            transaction,
            network: payment.version.network_name(network),
            payer: payment.transfer.payer(),
            error_reason: None,
            error_message: None,
        }
    }

    /// `reason` is a code, a message, or `code: message`.
    pub fn failed(payment: &Payment, network: Network, reason: &str) -> Self {
        let coded = reason.split_once(": ").filter(|(code, _)| !code.contains(' '));
        Self {
            success: false,
            error_reason: Some(coded.map_or(reason, |(code, _)| code).to_owned()),
            error_message: coded.map(|(_, message)| message.to_owned()),
            ..Self::succeeded(payment, network, String::new())
        }
    }

    /// The name and value of the header that carries it.
    pub fn header(&self) -> (&'static str, String) {
        let name = if self.version == Version::V1 { "x-payment-response" } else { "payment-response" };
        (name, BASE64_STANDARD.encode(serde_json::to_vec(self).expect("a settlement is plain data")))
    }
}

/// Tracks whether a result reached its buyer. Confirm it once the whole result has been sent.
/// Until then, the buyer's retry gets the same result at no charge.
pub struct Delivery {
    pub(super) ledger: Arc<dyn Ledger>,
    /// `None` if the result was delivered before.
    pub(super) entry: Option<String>,
    pub(super) confirmed: bool,
}

impl Delivery {
    pub fn confirm(mut self) {
        self.confirmed = true;
    }
}

impl Drop for Delivery {
    fn drop(&mut self) {
        let (Some(id), Ok(runtime)) = (self.entry.take(), tokio::runtime::Handle::try_current()) else { return };
        let (ledger, confirmed) = (self.ledger.clone(), self.confirmed);
        runtime.spawn(async move {
            let noted = if confirmed { ledger.deliver(&id).await } else { ledger.abandon(&id).await };
            if let Err(error) = noted {
                tracing::warn!(%error, id, "cannot note a delivery, so the buyer may get the result once more");
            }
        });
    }
}
