//! Moves a payment's money, and finds out whether it moved.

use super::Selling;
use crate::Network;
use crate::chain::{Chain, Fate};
use crate::clock::{self, HOUR, Millis, SECOND};
use crate::ledger::{Entry, State, X402};
use crate::x402::facilitator::{self, Facilitator, Report};
use crate::x402::{Offer, Terms};

/// After a payment expires, the time in which a transfer sent just before may still come to light.
const AFTERMATH: Millis = 10 * SECOND;

/// Our two ways to the chain: the facilitator, which acts, and a node, which only looks.
pub(super) struct Bank {
    pub terms: Terms,
    pub facilitator: Facilitator,
    chain: Option<Chain>,
}

impl Bank {
    /// `recorded` is the network of the payments in the ledger.
    pub async fn connect(selling: Selling, recorded: Option<Network>) -> Result<Self, String> {
        let Selling { terms, facilitator, coinbase_key, facilitator_timeout, rpc_url } = selling;
        let Terms { network, pay_to } = terms;
        if pay_to.0 == [0; 20] || network.is_asset(&pay_to.to_string()) {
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
        let url = facilitator.unwrap_or_else(|| facilitator::default_url(network, coinbase_key.is_some()));
        let origin = url.origin().ascii_serialization();
        let facilitator = Facilitator::connect(client.clone(), url, coinbase_key, facilitator_timeout, terms).await?;
        let chain = match rpc_url {
            Some(url) => Some(Chain::connect(client, url, network).await?),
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

    /// The first attempt to settle an entry, which the ledger already shows as pending.
    pub async fn settle(&self, entry: &mut Entry, offer: &Offer) {
        let Some(paid) = entry.x402.clone() else { return };
        let report = self.facilitator.settle(offer, &paid.transfer).await;
        self.conclude(entry, &paid, report, true).await;
    }

    /// Looks again at an entry in doubt. An earlier attempt may have reached the chain unknown to us.
    pub async fn follow_up(&self, entry: &mut Entry) {
        let Some(paid) = entry.x402.clone() else { return };
        if self.look(entry, &paid).await.is_some_and(|fate| decide(entry, fate)) {
            return;
        }
        if entry.state != State::Pending {
            return check_later(entry);
        }
        // The token takes a nonce once, so sending it again cannot charge twice.
        let offer = Offer { url: paid.url.clone(), price: entry.amount, listing: None };
        let report = self.facilitator.settle(&offer, &paid.transfer).await;
        self.conclude(entry, &paid, report, false).await;
    }

    async fn conclude(&self, entry: &mut Entry, paid: &X402, report: Report, first: bool) {
        let (Report::Refused(reason) | Report::Spent(reason) | Report::Unclear(reason)) = &report else {
            let Report::Paid { transaction } = report else { return };
            return mark_settled(entry, transaction);
        };
        let fate = self.look(entry, paid).await;
        let blind = fate.is_none();
        if fate.is_some_and(|fate| decide(entry, fate)) {
            return;
        }
        let expired = clock::now() - AFTERMATH > paid.transfer.expires_at();
        entry.state = match report {
            // Only the first refusal shows that we are unpaid. A later one may be the effect of an earlier success.
            Report::Refused(_) if first => State::Failed,
            Report::Spent(_) if blind && first && entry.response.is_none() => State::Contested,
            Report::Spent(_) if blind => State::Unknown,
            _ if blind && expired => State::Unknown,
            _ => State::Pending,
        };
        tracing::warn!(id = entry.id, state = entry.state.name(), reason, "a payment is not settled");
        entry.reason = Some(reason.clone());
        check_later(entry);
    }

    /// `None` if there is no node to ask, or it fails.
    async fn look(&self, entry: &Entry, paid: &X402) -> Option<Fate> {
        let fate = self.chain.as_ref()?.fate(&paid.transfer, entry.created_at).await;
        fate.inspect_err(|fault| tracing::warn!(id = entry.id, fault, "cannot read the chain")).ok()
    }
}

/// Applies the chain's word, and says whether that is final.
fn decide(entry: &mut Entry, fate: Fate) -> bool {
    match fate {
        Fate::Open => return false,
        Fate::Paid { transaction } => mark_settled(entry, Some(transaction)),
        Fate::Void(reason) => {
            if entry.state != State::Failed {
                (entry.state, entry.reason) = (State::Failed, Some(reason.to_owned()));
            }
            entry.check_at = None;
        }
    }
    true
}

fn mark_settled(entry: &mut Entry, transaction: Option<String>) {
    tracing::info!(id = entry.id, route = entry.route, amount = %entry.amount, transaction, "settled a payment");
    (entry.state, entry.transaction, entry.reason, entry.check_at) = (State::Settled, transaction, None, None);
}

/// The older the doubt, the rarer the checks.
fn check_later(entry: &mut Entry) {
    let now = clock::now();
    entry.check_at = Some(now + ((now - entry.created_at) / 4).clamp(SECOND, HOUR));
}
