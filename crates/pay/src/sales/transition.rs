//! The rules that move a payment from state to state. They do no I/O and read no clock.

use crate::chain::TransferStatus;
use crate::clock::{HOUR, Millis, SECOND};
use crate::ledger::{Entry, State};
use crate::x402::answer::SettleOutcome;

/// After a payment expires, the time in which a transfer sent just before may still come to light.
const EXPIRY_GRACE: Millis = 10 * SECOND;

/// Applies what has just been learnt of a payment.
///
/// `outcome` is `None` if no settlement was tried, and `status` is `None` if there is no node or it failed.
/// `entry.may_be_sent` tells of the attempts before this one.
pub(super) fn advance(entry: &mut Entry, outcome: Option<SettleOutcome>, status: Option<TransferStatus>, now: Millis) {
    let has_node = status.is_some();
    let is_expired = entry.x402.as_ref().is_some_and(|paid| now - EXPIRY_GRACE > paid.transfer.expires_at());
    // With a node, a doubt ends when the chain's clock passes the expiry.
    let in_doubt = if is_expired && !has_node { State::Unknown } else { State::Pending };

    let (state, reason) = match (outcome, status) {
        (Some(SettleOutcome::Settled { transaction }), _) => return settle(entry, transaction),
        (_, Some(TransferStatus::Paid { transaction })) => return settle(entry, Some(transaction)),
        (_, Some(TransferStatus::Void(reason))) => return void(entry, reason),
        (None, _) => return check_later(entry, now),

        (Some(SettleOutcome::InDoubt { reason, transaction }), _) => {
            entry.may_be_sent = true;
            entry.transaction = transaction.or(entry.transaction.take());
            (in_doubt, reason)
        }

        // The node is behind the facilitator's, and will soon show who used the nonce.
        (Some(SettleOutcome::NonceUsed(reason)), _) if has_node => (State::Pending, reason),
        (Some(SettleOutcome::NonceUsed(reason)), _) if entry.may_be_sent => (State::Unknown, reason),
        (Some(SettleOutcome::NonceUsed(reason)), _) => (State::Contested, reason),

        // A rejection may be the effect of an earlier attempt's success, such as an empty wallet.
        (Some(SettleOutcome::Rejected(reason)), _) if entry.may_be_sent => (in_doubt, reason),
        (Some(SettleOutcome::Rejected(reason)), _) => (State::Failed, reason),

        (Some(SettleOutcome::AccountRefused(reason) | SettleOutcome::NotSent(reason)), _) => {
            if entry.may_be_sent {
                (in_doubt, reason)
            } else if entry.response.is_none() && entry.reason.is_none() {
                // This was the first attempt and nothing has run, so the payment goes back to the buyer unused.
                (State::Reserved, reason)
            } else if is_expired {
                (State::Failed, reason)
            } else {
                (State::Pending, reason)
            }
        }
    };
    (entry.state, entry.reason) = (state, Some(reason));
    check_later(entry, now);
}

fn settle(entry: &mut Entry, transaction: Option<String>) {
    (entry.state, entry.transaction, entry.reason, entry.check_at) = (State::Settled, transaction, None, None);
}

fn void(entry: &mut Entry, reason: &str) {
    if entry.state != State::Failed {
        (entry.state, entry.reason) = (State::Failed, Some(reason.to_owned()));
    }
    (entry.transaction, entry.check_at) = (None, None);
}

/// The older a payment is, the less often it is checked.
fn check_later(entry: &mut Entry, now: Millis) {
    entry.check_at = Some(now + ((now - entry.created_at) / 4).clamp(SECOND, HOUR));
}

#[cfg(test)]
mod tests;
