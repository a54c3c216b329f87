//! Who may have the work done before paying for it.
//!
//! Running first means that our own failures cost the buyer nothing. But a wallet can sign more than it holds, and a
//! new wallet is free, so the work at risk is capped for each wallet and for the whole server.

use crate::clock::{self, HOUR, Millis};
use crate::ledger::{self, Ledger};

/// Unsettled runs that one wallet may have at once.
const MAX_OPEN_PER_WALLET: u64 = 3;
/// How long a wallet settles first after a payment of its was lost.
const WALLET_LOSS_WINDOW: Millis = 24 * HOUR;
/// Past this many open and lost payments, wallets that have never paid settle first.
const MAX_AT_RISK_PER_SERVER: u64 = 20;
const SERVER_LOSS_WINDOW: Millis = HOUR;

/// The payment in question is reserved already, so it is in the counts.
pub(super) async fn may_run_first(ledger: &dyn Ledger, payer: &str) -> ledger::Result<bool> {
    let now = clock::now();
    let risk_counts = ledger.risk_counts(payer, now - WALLET_LOSS_WINDOW, now - SERVER_LOSS_WINDOW).await?;
    let wallet_is_sound = risk_counts.lost == 0 && risk_counts.open <= MAX_OPEN_PER_WALLET;
    Ok(wallet_is_sound && (risk_counts.has_paid || risk_counts.at_risk <= MAX_AT_RISK_PER_SERVER))
}
