//! Background tasks: renewing leases, following up open entries, probing the facilitator and deleting expired results.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;

use super::context::Context;
use crate::Refusal;

const TICK: Duration = Duration::from_secs(1);
const PURGE_EVERY: Duration = Duration::from_secs(5);
const FOLLOW_UP_BATCH: usize = 16;

pub(super) fn start(context: &Arc<Context>) {
    repeat(context, TICK, |context| async move { Ok(context.leases.renew().await.map(|()| false)?) });
    repeat(context, TICK, follow_up_due);
    repeat(context, TICK, probe_facilitator);
    repeat(context, PURGE_EVERY, |context| async move { Ok(context.ledger.purge().await?) });
}

/// Repeats `task` until the context is dropped: at once if it returns that more is left, and otherwise after `pause`.
fn repeat<Task>(context: &Arc<Context>, pause: Duration, task: fn(Arc<Context>) -> Task)
where
    Task: Future<Output = Result<bool, Refusal>> + Send + 'static,
{
    let context = Arc::downgrade(context);
    tokio::spawn(async move {
        while let Some(context) = context.upgrade() {
            // A failure was logged where it happened, and the next round tries again.
            if !task(context).await.unwrap_or(false) {
                tokio::time::sleep(pause).await;
            }
        }
    });
}

pub(super) async fn probe_facilitator(context: Arc<Context>) -> Result<bool, Refusal> {
    if let Some(settler) = &context.settler {
        settler.facilitator.probe_if_due().await;
    }
    Ok(false)
}

pub(super) async fn follow_up_due(context: Arc<Context>) -> Result<bool, Refusal> {
    let states = context.settler.as_ref().map_or(&[][..], |settler| settler.watched_states());
    let mut tasks = JoinSet::new();
    for id in context.ledger.due(states, FOLLOW_UP_BATCH).await? {
        let context = context.clone();
        tasks.spawn(async move {
            let Some(lease) = context.leases.take(&id).await? else { return Ok(false) };
            context.follow_up(lease).await.map(|()| true)
        });
    }
    let followed = tasks.join_all().await.into_iter().filter(|outcome| matches!(outcome, Ok(true))).count();
    Ok(followed == FOLLOW_UP_BATCH)
}
