//! Who may have the work done before paying for it.
//!
//! Running first means that our own failures cost the buyer nothing. But a wallet can sign more than it holds, and a
//! new wallet is free, so the work at risk is capped for each wallet and for the whole server.

use crate::clock::{self, HOUR, Millis};
use crate::ledger::{self, Ledger};

/// Unsettled runs that one wallet may have at once.
const OPEN_PER_WALLET: u64 = 3;
/// How long a wallet settles first after a payment of its was lost.
const WALLET_MEMORY: Millis = 24 * HOUR;
/// Past this many open and lost payments, wallets that have never paid settle first.
const AT_RISK_PER_SERVER: u64 = 20;
const SERVER_MEMORY: Millis = HOUR;

/// The payment in question is reserved already, so it is in the counts.
pub(super) async fn may_run_first(ledger: &dyn Ledger, payer: &str) -> ledger::Result<bool> {
    let now = clock::now();
    let standing = ledger.standing(payer, now - WALLET_MEMORY, now - SERVER_MEMORY).await?;
    let wallet_is_sound = standing.lost == 0 && standing.open <= OPEN_PER_WALLET;
    Ok(wallet_is_sound && (standing.has_paid || standing.at_risk <= AT_RISK_PER_SERVER))
}
