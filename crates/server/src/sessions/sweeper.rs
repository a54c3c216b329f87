//! Ends the sessions whose time is up or whose host is gone. Every server does this, and the first to change a record wins.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::time::sleep;
use tollbox_pay::clock::{Millis, SECOND, now};

use super::record::{Cause, Record, State};
use super::service::Sessions;
use crate::http::ApiError;

const SWEEP_EVERY: Duration = Duration::from_secs(1);
const HEARTBEAT: Duration = Duration::from_secs(5);
/// A host that no server has seen for this long is taken for dead.
const HOST_TIMEOUT: Millis = 20 * SECOND;
const AT_ONCE: usize = 16;
/// How long calls into other machines' sessions may go on once this server is stopping.
const STOP_GRACE: Duration = Duration::from_secs(30);

impl Sessions {
    /// Runs until it is dropped.
    pub async fn sweep(self: Arc<Self>) {
        tokio::join!(
            repeat(SWEEP_EVERY, || self.sweep_due()),
            repeat(HEARTBEAT, || self.follow_hosts()),
            repeat(HEARTBEAT, || async { Ok(self.blobs.purge().await?) }),
        );
    }

    async fn sweep_due(self: &Arc<Self>) -> Result<(), ApiError> {
        let due = stream::iter(self.store.due().await?).map(|record| self.attend_to(record));
        due.buffer_unordered(AT_ONCE).collect::<Vec<_>>().await.into_iter().collect()
    }

    async fn attend_to(self: &Arc<Self>, mut record: Record) -> Result<(), ApiError> {
        let (expires_at, is_ours) =
            (record.expires_at, self.hosts().alive().iter().any(|it| Some(&**it) == record.host()));
        match record.state {
            State::Saving { .. } => _ = self.end(record, Cause::Lost, expires_at.min(now())).await?,
            // It is another server's to end, or it will be found lost, with a refund for the time that it missed.
            State::Running { .. } | State::Paused { .. } if !is_ours => {}
            State::Running { .. } | State::Paused { .. } if record.is_saved_at_expiry() => {
                let sessions = self.clone();
                tokio::spawn(async move { sessions.save(record, true).await });
            }
            State::Running { .. } | State::Paused { .. } => _ = self.end(record, Cause::Expired, expires_at).await?,
            _ if !record.purchases.is_empty() => _ = self.refund(&mut record).await?,
            State::Saved { .. } | State::Ended { .. } => _ = self.store.remove(&record).await?,
        }
        Ok(())
    }

    async fn follow_hosts(&self) -> Result<(), ApiError> {
        for host in self.hosts().alive() {
            self.store.note_seen(&host, now() - HEARTBEAT.as_millis() as Millis / 2).await?;
        }
        for (record, seen_at) in self.store.unseen(now() - HOST_TIMEOUT).await? {
            tracing::warn!(caller = record.caller, "a session was lost with its host");
            self.end(record, Cause::Lost, seen_at).await?;
        }
        Ok(())
    }

    /// Ends the sessions that this process holds, as lost, and then cuts off whatever calls are left.
    pub async fn stop(self: &Arc<Self>) {
        self.end_own().await;
        sleep(STOP_GRACE).await;
        self.stopping.cancel();
    }

    pub async fn end_own(self: &Arc<Self>) {
        let sessions = self.clone();
        // In a task that holds a turn, so that a later call waits for an earlier one that was dropped.
        _ = tokio::spawn(async move { sessions.end_own_in_turn().await }).await;
    }

    async fn end_own_in_turn(&self) {
        let _turn = self.ending.lock().await;
        for host in self.hosts().alive().iter().filter(|_| self.hosts().is_local()) {
            let records = stream::iter(self.store.on_host(host).await.unwrap_or_default());
            records.for_each_concurrent(AT_ONCE, async |record| _ = self.end(record, Cause::Lost, now()).await).await;
        }
    }
}

/// A failure has been logged where it was made, and the next round tries again.
async fn repeat<F: Future<Output = Result<(), ApiError>>>(pause: Duration, work: impl Fn() -> F) {
    loop {
        sleep(if work().await.is_ok() { pause } else { HEARTBEAT }).await;
    }
}
