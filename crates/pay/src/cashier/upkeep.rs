//! The work that no caller waits for: leases, doubtful settlements, reservations left by a crash, expired results.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;

use super::Cashier;
use super::lease::Lease;
use crate::Refusal;
use crate::clock;
use crate::ledger::{Entry, State};

const TICK: Duration = Duration::from_secs(1);
const PURGE_EVERY: Duration = Duration::from_secs(5);
const FOLLOWED_AT_ONCE: usize = 16;

pub(super) fn start(cashier: &Arc<Cashier>) {
    repeat(cashier, TICK, |cashier| async move { Ok(cashier.leases.renew().await.map(|()| false)?) });
    repeat(cashier, TICK, follow_up_due);
    repeat(cashier, TICK, probe_facilitator);
    repeat(cashier, PURGE_EVERY, |cashier| async move { Ok(cashier.ledger.purge().await?) });
}

/// Repeats a chore for as long as the cashier lives: at once if it says that more is left, else after `pause`.
fn repeat<Chore>(cashier: &Arc<Cashier>, pause: Duration, chore: fn(Arc<Cashier>) -> Chore)
where
    Chore: Future<Output = Result<bool, Refusal>> + Send + 'static,
{
    let cashier = Arc::downgrade(cashier);
    tokio::spawn(async move {
        while let Some(cashier) = cashier.upgrade() {
            // A failure was logged where it happened, and the next round tries again.
            if !chore(cashier).await.unwrap_or(false) {
                tokio::time::sleep(pause).await;
            }
        }
    });
}

pub(super) async fn probe_facilitator(cashier: Arc<Cashier>) -> Result<bool, Refusal> {
    if let Some(bank) = &cashier.bank {
        bank.facilitator.probe_if_due().await;
    }
    Ok(false)
}

pub(super) async fn follow_up_due(cashier: Arc<Cashier>) -> Result<bool, Refusal> {
    let states = cashier.bank.as_ref().map_or(&[][..], |bank| bank.watched());
    let mut tasks = JoinSet::new();
    for id in cashier.ledger.due(states, FOLLOWED_AT_ONCE).await? {
        let cashier = cashier.clone();
        tasks.spawn(async move {
            let Some(lease) = cashier.leases.take(&id).await? else { return Ok(false) };
            cashier.follow_up(lease).await.map(|()| true)
        });
    }
    let followed = tasks.join_all().await.into_iter().filter(|outcome| matches!(outcome, Ok(true))).count();
    Ok(followed == FOLLOWED_AT_ONCE)
}

impl Cashier {
    /// Takes an entry that nobody was at work on as far as it can go without its request.
    pub(super) async fn follow_up(&self, mut lease: Lease<'_>) -> Result<(), Refusal> {
        if lease.entry.state == State::Reserved {
            lease.release().await;
            return Ok(());
        }
        if let (Some(bank), Some(_)) = (&self.bank, lease.entry.check_at) {
            let was = lease.entry.state;
            bank.follow_up(&mut lease).await?;
            if lease.entry.state != was && !lease.entry.delivered {
                self.start_keeping(&mut lease.entry);
            }
        }
        lease.end().await
    }

    /// A result's time starts to run once its settlement has an outcome.
    pub(super) fn start_keeping(&self, entry: &mut Entry) {
        if entry.response.is_some() && entry.state != State::Pending {
            entry.keep_until = Some(clock::now().saturating_add(self.keep_results));
        }
    }
}
