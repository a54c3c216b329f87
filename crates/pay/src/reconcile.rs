//! Compares the ledger with the chain, as after a backup is restored.

use std::collections::{BTreeMap, HashSet};

use alloy_primitives::B256;
use reqwest::Url;

use crate::chain::Chain;
use crate::clock::{self, Millis, SECOND};
use crate::crypto::random_id;
use crate::evm::from_hex;
use crate::ledger::{Entry, Ledger, LedgerError, State, X402};
use crate::x402::{Terms, Transfer};
use crate::{NodeError, StartError, Usdc, http};

/// What a payment bought is not on the chain.
const UNKNOWN_ROUTE: &str = "unknown";
/// A chain's clock and ours differ by less.
const CLOCK_MARGIN: Millis = 120 * SECOND;

pub struct Findings {
    /// How many payments both have.
    pub agreed: usize,
    /// Paid on the chain and not settled in the ledger, each as it should stand.
    pub unrecorded: Vec<Entry>,
    /// Settled in the ledger, and not found on the chain.
    pub unconfirmed: Vec<Entry>,
}

#[derive(Debug, thiserror::Error)]
pub enum ReconcileError {
    #[error(transparent)]
    Start(#[from] StartError),
    #[error("the node at --rpc-url cannot be used: {0}")]
    Node(#[from] NodeError),
    #[error(transparent)]
    Ledger(#[from] LedgerError),
}

/// Changes nothing. `progress` is told how many blocks have been searched, and of how many.
pub async fn compare(
    ledger: &dyn Ledger,
    (terms, node): (Terms, Url),
    since: Millis,
    progress: impl Fn(u64, u64),
) -> Result<Findings, ReconcileError> {
    if let Some(recorded) = ledger.network().await?.filter(|recorded| *recorded != terms.network) {
        return Err(StartError::OtherNetwork { recorded, configured: terms.network }.into());
    }
    let chain = Chain::connect(http::client().map_err(StartError::Tls)?, node, terms.network).await?;
    // The ledger is read first, so that the search covers each payment that it shows.
    let mut settled = settled_since(ledger, terms, since).await?;
    let mut transfers = BTreeMap::<B256, usize>::new();
    for transaction in chain.transactions_paying(terms.pay_to, since - CLOCK_MARGIN, progress).await? {
        *transfers.entry(transaction).or_default() += 1;
    }
    let (mut agreed, mut unrecorded, mut confirmed) = (0, Vec::new(), HashSet::new());
    for (transaction, count) in transfers {
        if settled.get(&Some(transaction)).is_some_and(|entries| entries.len() == count) {
            settled.remove(&Some(transaction));
            agreed += count;
            continue;
        }
        let (payments, time) = chain.payments_in(transaction, terms.pay_to).await?;
        for transfer in payments {
            match ledger.entry(&transfer.id(terms.network)).await? {
                Some(Entry { state: State::Settled, id, .. }) => agreed += usize::from(confirmed.insert(id)),
                // The payer signed two transfers with one nonce, and spent it on the other.
                Some(known) if known.x402.as_ref().is_none_or(|it| !it.transfer.moves_the_same_as(&transfer)) => {}
                known => unrecorded.push(paid(known.unwrap_or_else(|| lost(terms, transfer, time)), transaction)),
            }
        }
    }
    let mut unconfirmed = Vec::from_iter(settled.into_values().flatten().filter(|it| !confirmed.contains(&it.id)));
    for entries in [&mut unrecorded, &mut unconfirmed] {
        entries.sort_by_key(|entry| entry.created_at);
    }
    Ok(Findings { agreed, unrecorded, unconfirmed })
}

/// Stores one of [`Findings::unrecorded`]. False if a server is at work on it, which then learns its fate itself.
pub async fn record(ledger: &dyn Ledger, paid: &Entry) -> Result<bool, LedgerError> {
    let (holder, lease_until) = (random_id(), clock::now() + 5 * SECOND);
    if paid.route == UNKNOWN_ROUTE {
        ledger.reserve(&Entry { state: State::Reserved, lease_until, ..paid.clone() }, &holder).await?;
    }
    let Some(current) = ledger.lease(&paid.id, &holder, lease_until).await? else { return Ok(false) };
    let settled = Entry { state: State::Settled, transaction: paid.transaction.clone(), ..current };
    ledger.save(&Entry { reason: None, check_at: None, lease_until: 0, ..settled }, &holder, None).await
}

/// By their transactions.
async fn settled_since(
    ledger: &dyn Ledger,
    terms: Terms,
    since: Millis,
) -> Result<BTreeMap<Option<B256>, Vec<Entry>>, LedgerError> {
    let mut settled = BTreeMap::<_, Vec<_>>::new();
    let mut last = Entry { created_at: since, ..Entry::new("".into(), "".into(), Usdc::ZERO, "".into(), "".into()) };
    loop {
        let page = ledger.payments(&[State::Settled], Some(&last)).await?;
        let Some(end) = page.last() else { return Ok(settled) };
        last = end.clone();
        let is_ours =
            |entry: &Entry| entry.x402.as_ref().is_some_and(|it| it.transfer.authorization.to == terms.pay_to);
        for entry in page.into_iter().filter(is_ours) {
            settled.entry(entry.transaction.as_deref().and_then(from_hex)).or_default().push(entry);
        }
    }
}

/// A payment that the ledger has no trace of. It matches no request, so that its public signature buys nothing.
fn lost(terms: Terms, transfer: Transfer, created_at: Millis) -> Entry {
    let (id, amount) = (transfer.id(terms.network), Usdc::from_units(transfer.authorization.value.saturating_to()));
    let entry = Entry::new(id.clone(), transfer.payer(), amount, UNKNOWN_ROUTE.into(), id);
    let x402 = Some(X402 { network: terms.network, url: String::new(), transfer });
    Entry { x402, created_at, may_be_sent: true, delivered: true, ..entry }
}

fn paid(entry: Entry, transaction: B256) -> Entry {
    Entry { state: State::Settled, transaction: Some(transaction.to_string()), reason: None, ..entry }
}
