//! The work that no caller waits for: leases, doubtful settlements, reservations left by a crash, expired results.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;

use super::PaymentService;
use super::lease::Lease;
use crate::Refusal;
use crate::clock;
use crate::ledger::{Entry, State};

const TICK: Duration = Duration::from_secs(1);
const PURGE_EVERY: Duration = Duration::from_secs(5);
const FOLLOW_UP_BATCH: usize = 16;

pub(super) fn start(service: &Arc<PaymentService>) {
    repeat(service, TICK, |service| async move { Ok(service.leases.renew().await.map(|()| false)?) });
    repeat(service, TICK, follow_up_due);
    repeat(service, TICK, probe_facilitator);
    repeat(service, PURGE_EVERY, |service| async move { Ok(service.ledger.purge().await?) });
}

/// Repeats a chore for as long as the cashier lives: at once if it says that more is left, else after `pause`.
fn repeat<Task>(service: &Arc<PaymentService>, pause: Duration, task: fn(Arc<PaymentService>) -> Task)
where
    Task: Future<Output = Result<bool, Refusal>> + Send + 'static,
{
    let service = Arc::downgrade(service);
    tokio::spawn(async move {
        while let Some(service) = service.upgrade() {
            // A failure was logged where it happened, and the next round tries again.
            if !task(service).await.unwrap_or(false) {
                tokio::time::sleep(pause).await;
            }
        }
    });
}

pub(super) async fn probe_facilitator(service: Arc<PaymentService>) -> Result<bool, Refusal> {
    if let Some(settler) = &service.settler {
        settler.facilitator.probe_if_due().await;
    }
    Ok(false)
}

pub(super) async fn follow_up_due(service: Arc<PaymentService>) -> Result<bool, Refusal> {
    let states = service.settler.as_ref().map_or(&[][..], |settler| settler.watched());
    let mut tasks = JoinSet::new();
    for id in service.ledger.due(states, FOLLOW_UP_BATCH).await? {
        let service = service.clone();
        tasks.spawn(async move {
            let Some(lease) = service.leases.take(&id).await? else { return Ok(false) };
            service.follow_up(lease).await.map(|()| true)
        });
    }
    let followed = tasks.join_all().await.into_iter().filter(|outcome| matches!(outcome, Ok(true))).count();
    Ok(followed == FOLLOW_UP_BATCH)
}

impl PaymentService {
    /// Takes an entry that nobody was at work on as far as it can go without its request.
    pub(super) async fn follow_up(&self, mut lease: Lease<'_>) -> Result<(), Refusal> {
        if lease.entry.state == State::Reserved {
            lease.release().await;
            return Ok(());
        }
        if let (Some(settler), Some(_)) = (&self.settler, lease.entry.check_at) {
            let was = lease.entry.state;
            settler.follow_up(&mut lease).await?;
            if lease.entry.state != was && !lease.entry.delivered {
                self.start_retention(&mut lease.entry);
            }
        }
        lease.end().await
    }

    /// A result's time starts to run once its settlement has an outcome.
    pub(super) fn start_retention(&self, entry: &mut Entry) {
        if entry.response.is_some() && entry.state != State::Pending {
            entry.keep_until = Some(clock::now().saturating_add(self.keep_results));
        }
    }
}
