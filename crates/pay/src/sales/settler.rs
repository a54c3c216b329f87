//! Moves a payment's money, and finds out whether it moved.

use super::lease::Lease;
use super::{X402Config, transition};
use crate::chain::{Chain, TransferStatus};
use crate::ledger::{Entry, State};
use crate::x402::answer::SettleOutcome;
use crate::x402::facilitator::{self, Facilitator};
use crate::x402::{Offer, Terms};
use crate::{Network, Refusal, clock};

/// Our two ways to the chain: the facilitator, which acts, and a node, which only looks.
pub(super) struct Settler {
    pub terms: Terms,
    pub facilitator: Facilitator,
    chain: Option<Chain>,
}

impl Settler {
    /// `recorded` is the network of the payments in the ledger.
    pub async fn connect(config: X402Config, recorded: Option<Network>) -> Result<Self, String> {
        let X402Config { terms, facilitator, facilitator_key, facilitator_timeout, rpc_url } = config;
        let Terms { network, pay_to } = terms;
        if pay_to.is_zero() || pay_to == network.asset() {
            return Err(format!("money sent to {pay_to} is lost; give --pay-to the address of a wallet of yours"));
        }
        if let Some(other) = recorded.filter(|recorded| *recorded != network) {
            return Err(format!(
                "the ledger holds payments on {other}, which must not mix with those on {network}; \
                 use --network {other}, or another --data-dir"
            ));
        }
        let client = reqwest::Client::builder().user_agent(concat!("tollbox/", env!("CARGO_PKG_VERSION"))).build();
        let client = client.map_err(|error| format!("cannot set up TLS: {error}"))?;
        let url = facilitator.unwrap_or_else(|| facilitator::default_url(network, facilitator_key.as_ref()));
        let origin = url.origin().ascii_serialization();
        let facilitator =
            Facilitator::connect(client.clone(), url, facilitator_key, facilitator_timeout, terms).await?;
        let chain = match rpc_url {
            Some(url) => Some(
                Chain::connect(client, url, network)
                    .await
                    .map_err(|error| format!("the node at --rpc-url cannot be used: {error}"))?,
            ),
            None => None,
        };
        tracing::info!("taking USDC on {network} for {pay_to}, through {origin}");
        if chain.is_none() {
            tracing::warn!("without --rpc-url, a settlement whose answer is lost stays unknown in the ledger");
        }
        Ok(Self { terms, facilitator, chain })
    }

    /// The states from which we can learn more.
    pub fn watched(&self) -> &'static [State] {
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
            SettleOutcome::InDoubt { transaction: Some(hash), .. } => self.look(entry, Some(hash)).await,
            _ => self.look(entry, entry.transaction.as_deref()).await,
        };
        advance(entry, Some(outcome), status);
    }

    /// Looks again at an entry in doubt. An earlier attempt may have reached the chain unknown to us.
    pub async fn follow_up(&self, lease: &mut Lease<'_>) -> Result<(), Refusal> {
        let entry = &mut lease.entry;
        let Some(url) = entry.x402.as_ref().map(|paid| paid.url.clone()) else { return Ok(()) };
        let status = self.look(entry, entry.transaction.as_deref()).await;
        advance(entry, None, status);
        if entry.state == State::Pending {
            // The token takes a nonce once, so sending it again cannot charge twice.
            let offer = Offer { url, price: entry.amount, listing: None };
            lease.save_attempt(None).await?;
            self.settle(&mut lease.entry, &offer).await;
        }
        Ok(())
    }

    /// `None` if there is no node to ask, or it fails.
    async fn look(&self, entry: &Entry, hash: Option<&str>) -> Option<TransferStatus> {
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
