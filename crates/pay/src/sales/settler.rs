//! Moves a payment's money, and finds out whether it moved.

use std::time::Duration;

use reqwest::Url;

use super::lease::Lease;
use super::transition;
use crate::chain::{Chain, NodeError, TransferStatus};
use crate::ledger::{Entry, LedgerError, State};
use crate::x402::answer::SettleOutcome;
use crate::x402::facilitator::{self, Facilitator};
use crate::x402::{FacilitatorError, FacilitatorKey, Offer, Terms};
use crate::{Address, Network, Refusal, clock, http};

/// What it takes to accept x402 payments.
pub struct X402Config {
    pub terms: Terms,
    /// `None` picks one that suits the network and `facilitator_key`.
    pub facilitator: Option<Url>,
    pub facilitator_key: Option<FacilitatorKey>,
    /// How long a settlement may take before it counts as in doubt.
    pub facilitator_timeout: Duration,
    pub rpc_url: Option<Url>,
}

/// Why the payment service cannot start, in words for the operator.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot read the ledger: {0}")]
    Ledger(LedgerError),
    #[error("money sent to {0} is lost; give --pay-to the address of a wallet of yours")]
    NotAWallet(Address),
    #[error(
        "the ledger holds payments on {recorded}, which must not mix with those on {configured}; \
         use --network {recorded}, or another --data-dir"
    )]
    OtherNetwork { recorded: Network, configured: Network },
    #[error("cannot set up TLS: {0}")]
    Tls(reqwest::Error),
    #[error("the facilitator at {origin} cannot be used: {cause}. Check --facilitator and --network")]
    Facilitator { origin: String, cause: FacilitatorError },
    #[error("the node at --rpc-url cannot be used: {0}")]
    Node(NodeError),
}

/// Sends payments through the facilitator, and checks on them through a node if there is one.
pub(super) struct Settler {
    pub terms: Terms,
    pub facilitator: Facilitator,
    chain: Option<Chain>,
}

impl Settler {
    /// `recorded` is the network of the payments in the ledger.
    pub async fn connect(config: X402Config, recorded: Option<Network>) -> Result<Self, StartError> {
        let X402Config { terms, facilitator, facilitator_key, facilitator_timeout, rpc_url } = config;
        let Terms { network, pay_to } = terms;
        if pay_to.is_zero() || pay_to == network.asset() {
            return Err(StartError::NotAWallet(pay_to));
        }
        if let Some(recorded) = recorded.filter(|recorded| *recorded != network) {
            return Err(StartError::OtherNetwork { recorded, configured: network });
        }
        let client = http::client().map_err(StartError::Tls)?;
        let url = facilitator.unwrap_or_else(|| facilitator::default_url(network, facilitator_key.as_ref()));
        let origin = url.origin().ascii_serialization();
        let facilitator = Facilitator::connect(client.clone(), url, facilitator_key, facilitator_timeout, terms).await;
        let facilitator = facilitator.map_err(|cause| StartError::Facilitator { origin: origin.clone(), cause })?;
        let chain = match rpc_url {
            Some(url) => Some(Chain::connect(client, url, network).await.map_err(StartError::Node)?),
            None => None,
        };
        tracing::info!("taking USDC on {network} for {pay_to}, through {origin}");
        if chain.is_none() {
            tracing::warn!("without --rpc-url, a settlement whose answer is lost stays unknown in the ledger");
        }
        Ok(Self { terms, facilitator, chain })
    }

    /// The states in which a follow-up can learn something.
    pub fn watched_states(&self) -> &'static [State] {
        match self.chain {
            Some(_) => &[State::Pending, State::Unknown, State::Contested, State::Failed],
            None => &[State::Pending],
        }
    }

    /// Makes one attempt to settle an entry, which [`Lease::save_attempt`] has recorded.
    pub async fn settle(&self, entry: &mut Entry, offer: &Offer) {
        let Some(paid) = &entry.x402 else { return };
        let outcome = self.facilitator.settle(offer, &paid.transfer).await;
        let status = match &outcome {
            SettleOutcome::Settled { .. } => None,
            SettleOutcome::InDoubt { transaction: Some(hash), .. } => self.read_chain(entry, Some(hash)).await,
            _ => self.read_chain(entry, entry.transaction.as_deref()).await,
        };
        advance(entry, Some(outcome), status);
    }

    /// Looks again at an entry in doubt. An earlier attempt may have reached the chain unknown to us.
    pub async fn follow_up(&self, lease: &mut Lease<'_>) -> Result<(), Refusal> {
        let entry = &mut lease.entry;
        let Some(url) = entry.x402.as_ref().map(|paid| paid.url.clone()) else { return Ok(()) };
        let status = self.read_chain(entry, entry.transaction.as_deref()).await;
        advance(entry, None, status);
        if entry.state == State::Pending {
            // The token takes a nonce once, so sending it again cannot charge twice.
            let offer = Offer { url, price: entry.amount, listing: None, service: None };
            lease.save_attempt(None).await?;
            self.settle(&mut lease.entry, &offer).await;
        }
        Ok(())
    }

    /// `None` if there is no node to ask, or it fails.
    async fn read_chain(&self, entry: &Entry, hash: Option<&str>) -> Option<TransferStatus> {
        let status = self.chain.as_ref()?.status(&entry.x402.as_ref()?.transfer, hash, entry.created_at).await;
        status.inspect_err(|error| tracing::warn!(id = entry.id, %error, "cannot read the chain")).ok()
    }
}

/// Applies the transition, and logs it.
fn advance(entry: &mut Entry, outcome: Option<SettleOutcome>, status: Option<TransferStatus>) {
    let (was, was_tried) = (entry.state, outcome.is_some());
    transition::advance(entry, outcome, status, clock::now());
    let Entry { id, route, amount, state, transaction, reason, .. } = &*entry;
    if *state == State::Settled {
        tracing::info!(id, route, %amount, transaction, "settled a payment");
    } else if was_tried || *state != was {
        tracing::warn!(id, state = state.name(), transaction, reason, "a payment is not settled");
    }
}
