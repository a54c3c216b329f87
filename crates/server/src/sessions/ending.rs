//! Ending a session, and returning its unused time.

use tollbox_pay::clock::{Millis, now};

use super::record::{Cause, Record, State};
use super::service::Sessions;
use crate::http::ApiError;

impl Sessions {
    /// Returns once its processes are ended and its key is refunded. False if it had been deleted already.
    pub async fn delete(&self, mut record: Record) -> Result<bool, ApiError> {
        if self.has_lost_host(&record) {
            self.end(record.clone(), Cause::Lost, now()).await?;
        }
        while !self.end(record.clone(), Cause::Deleted, now()).await? {
            let Some(changed) = self.store.get(&record.id).await? else { return Ok(false) };
            record = changed;
        }
        Ok(true)
    }

    /// False if the record has changed since it was read, and then nothing was done.
    pub(super) async fn end(&self, mut record: Record, cause: Cause, at: Millis) -> Result<bool, ApiError> {
        let before = record.clone();
        if before.host().is_none() && !self.refund(&mut record).await? {
            return Ok(false);
        }
        let is_deleted = cause == Cause::Deleted;
        record.stop(State::Ended { cause, at }, at);
        if record.owed_minutes == 0 {
            // The variables may hold secrets, and nothing can resume it.
            record.settings.spec.env.clear();
        }
        let is_forgotten = is_deleted && record.purchases.is_empty();
        if !if is_forgotten { self.store.remove(&record).await? } else { self.store.replace(&mut record).await? } {
            return Ok(false);
        }
        if let Some(host) = before.host() {
            self.discard(host, &record.id).await;
        } else if let State::Saved { blob, .. } = &before.state {
            self.blobs.delete(blob).await?;
        }
        // The sweeper tries again if this fails.
        _ = self.refund(&mut record).await;
        Ok(true)
    }

    /// Pays what a stopped session owes to keys. False if the record has changed meanwhile; no refund is made twice.
    pub(super) async fn refund(&self, record: &mut Record) -> Result<bool, ApiError> {
        if record.purchases.is_empty() {
            return Ok(true);
        }
        for refund in record.refunds() {
            let billing = self.app.billing.as_ref();
            let billing =
                billing.ok_or_else(|| ApiError::internal("a session is owed a refund, and charging is off"))?;
            billing.payments.refund(&refund).await?;
        }
        record.purchases.clear();
        Ok(self.store.replace(record).await?)
    }
}
