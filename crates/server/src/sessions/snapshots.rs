//! A session's files, stored.

use std::sync::Arc;

use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use tollbox_engine::session::{Event, FileOperation, Operation};
use tollbox_pay::clock::{Millis, millis, now};

use super::errors;
use super::record::{Record, State};
use super::service::Sessions;
use crate::admission::Caller;
use crate::blobs::{Blob, Kind};
use crate::http::ApiError;

const MAX_NAME_BYTES: usize = 128;

pub struct Snapshot {
    pub id: String,
    pub bytes: u64,
    pub created_at: Millis,
    pub expires_at: Millis,
    pub details: Details,
}

/// Stored as JSON.
#[derive(Serialize, Deserialize)]
pub struct Details {
    pub session: String,
    pub environment: Option<String>,
    pub name: Option<String>,
}

impl Sessions {
    /// Returns its id.
    pub async fn snapshot(self: &Arc<Self>, record: Record, name: Option<String>) -> Result<String, ApiError> {
        self.check_not_ended(&record)?;
        if let State::Saved { .. } = record.state {
            return Err(errors::paused());
        }
        if name.as_ref().is_some_and(|name| name.len() > MAX_NAME_BYTES) {
            return Err(ApiError::invalid(format!("`name` is limited to {MAX_NAME_BYTES} bytes")));
        }
        self.store_files(record, Kind::Snapshot, name, self.stored_until()).await
    }

    pub(super) fn stored_until(&self) -> Millis {
        now().saturating_add(millis(self.rules.keep_snapshots))
    }

    pub(super) async fn store_files(
        self: &Arc<Self>,
        record: Record,
        kind: Kind,
        name: Option<String>,
        until: Millis,
    ) -> Result<String, ApiError> {
        let mut writer = self.blobs.create(kind, record.owner.as_deref(), &record.caller).await?;
        let details =
            Details { session: record.id.clone(), environment: record.settings.spec.environment.clone(), name };
        let mut call = self.enter_any(record).call(Operation::Files(FileOperation::Pack));
        while let Some(event) = call.next().await? {
            if let Event::Output(_, bytes) = event {
                writer.write(&bytes).await?;
            }
        }
        Ok(writer.finish(None, &serde_json::to_string(&details).map_err(ApiError::internal)?, until).await?)
    }

    pub(super) async fn restore_files(&self, host: &str, id: &str, blob: &str) -> Result<(), ApiError> {
        let (call, mut number) = (self.hosts().call(host, id, Operation::Files(FileOperation::Unpack)), 0);
        while let Some(chunk) = self.blobs.chunk(blob, number).await?
            && call.send(chunk).await
        {
            number += 1;
        }
        call.end_input().await;
        Ok(call.finish().await.map(drop)?)
    }

    pub async fn find_snapshot(&self, caller: &Caller, id: &str) -> Result<Snapshot, ApiError> {
        let blob = self.blobs.get(Kind::Snapshot, id, self.owner_of(caller).await?.as_deref()).await?;
        let message = "there is no such snapshot, or it is another caller's";
        snapshot(blob.ok_or_else(|| ApiError::new(StatusCode::NOT_FOUND, "snapshot_not_found", message))?)
    }

    /// The newest come first.
    pub async fn snapshots(&self, caller: &Caller) -> Result<Vec<Snapshot>, ApiError> {
        let Some(owner) = self.owner_of(caller).await? else { return Ok(Vec::new()) };
        self.blobs.list(Kind::Snapshot, &owner).await?.into_iter().map(snapshot).collect()
    }

    pub async fn delete_snapshot(&self, caller: &Caller, id: &str) -> Result<(), ApiError> {
        Ok(self.blobs.delete(&self.find_snapshot(caller, id).await?.id).await?)
    }
}

fn snapshot(Blob { id, bytes, created_at, keep_until, details, .. }: Blob) -> Result<Snapshot, ApiError> {
    let details = serde_json::from_str(&details).map_err(ApiError::internal)?;
    Ok(Snapshot { id, bytes, created_at, expires_at: keep_until, details })
}
