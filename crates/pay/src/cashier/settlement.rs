//! Moves a payment's money, and finds out whether it moved.

use super::lease::Lease;
use super::{Selling, transition};
use crate::chain::{Chain, Fate};
use crate::ledger::{Entry, State};
use crate::x402::answer::Report;
use crate::x402::facilitator::{self, Facilitator};
use crate::x402::{Offer, Terms};
use crate::{Network, Refusal, clock};

/// Our two ways to the chain: the facilitator, which acts, and a node, which only looks.
pub(super) struct Bank {
    pub terms: Terms,
    pub facilitator: Facilitator,
    chain: Option<Chain>,
}

impl Bank {
    /// `recorded` is the network of the payments in the ledger.
    pub async fn connect(selling: Selling, recorded: Option<Network>) -> Result<Self, String> {
        let Selling { terms, facilitator, facilitator_key, facilitator_timeout, rpc_url } = selling;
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
        let report = self.facilitator.settle(offer, &paid.transfer).await;
        let fate = match &report {
            Report::Settled { .. } => None,
            Report::InDoubt { transaction: Some(hash), .. } => self.look(entry, Some(hash)).await,
            _ => self.look(entry, entry.transaction.as_deref()).await,
        };
        advance(entry, Some(report), fate);
    }

    /// Looks again at an entry in doubt. An earlier attempt may have reached the chain unknown to us.
    pub async fn follow_up(&self, lease: &mut Lease<'_>) -> Result<(), Refusal> {
        let entry = &mut lease.entry;
        let Some(url) = entry.x402.as_ref().map(|paid| paid.url.clone()) else { return Ok(()) };
        let fate = self.look(entry, entry.transaction.as_deref()).await;
        advance(entry, None, fate);
        if entry.state == State::Pending {
            // The token takes a nonce once, so sending it again cannot charge twice.
            let offer = Offer { url, price: entry.amount, listing: None };
            lease.save_attempt(None).await?;
            self.settle(&mut lease.entry, &offer).await;
        }
        Ok(())
    }

    /// `None` if there is no node to ask, or it fails.
    async fn look(&self, entry: &Entry, hash: Option<&str>) -> Option<Fate> {
        let fate = self.chain.as_ref()?.fate(&entry.x402.as_ref()?.transfer, hash, entry.created_at).await;
        fate.inspect_err(|error| tracing::warn!(id = entry.id, %error, "cannot read the chain")).ok()
    }
}

/// Applies the transition, and logs it.
fn advance(entry: &mut Entry, report: Option<Report>, fate: Option<Fate>) {
    let (was, was_tried) = (entry.state, report.is_some());
    transition::advance(entry, report, fate, clock::now());
    let Entry { id, route, amount, state, transaction, reason, .. } = &*entry;
    if *state == State::Settled {
        tracing::info!(id, route, %amount, transaction, "settled a payment");
    } else if was_tried || *state != was {
        tracing::warn!(id, state = state.name(), transaction, reason, "a payment is not settled");
    }
}
