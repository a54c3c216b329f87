//! Snapshots, which E2B treats as templates.

use axum::extract::State;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};

use super::errors::RestError;
use super::listing::{page, position};
use super::sandbox::Owned;
use crate::admission::Caller;
use crate::http::{ApiError, PathParts, RawBody, document, or_empty, query, read};
use crate::sessions::{Sessions, SessionsState, Snapshot};

#[derive(Deserialize)]
struct Naming {
    name: Option<String>,
    #[serde(rename = "sandboxID")]
    sandbox: Option<String>,
}

pub async fn create(Owned { sessions, record, .. }: Owned, RawBody(body): RawBody) -> Result<Response, RestError> {
    let Naming { name, .. } = read(or_empty(&body))?;
    let id = sessions.snapshot(record, name.clone()).await?;
    Ok((StatusCode::CREATED, document(&describe(&id, &name))).into_response())
}

pub async fn list(State(sessions): SessionsState, caller: Caller, uri: Uri) -> Result<Response, RestError> {
    let Naming { name, sandbox } = query(&uri)?;
    let is_wanted = |Snapshot { details, .. }: &Snapshot| {
        (name.is_none() || name == details.name) && sandbox.as_ref().is_none_or(|id| *id == details.session)
    };
    let snapshots = sessions.snapshots(&caller).await?.into_iter().filter(is_wanted);
    let keyed = snapshots.map(|snapshot| (position(snapshot.created_at, &snapshot.id), snapshot));
    Ok(page(&uri, keyed.collect(), false, |snapshot| describe(&snapshot.id, &snapshot.details.name))?)
}

pub async fn delete(
    State(sessions): SessionsState,
    caller: Caller,
    PathParts(name): PathParts<String>,
) -> Result<StatusCode, RestError> {
    let id = snapshot_named(&sessions, &caller, &name).await?.unwrap_or(name);
    Ok(sessions.delete_snapshot(&caller, &id).await.map(|()| StatusCode::NO_CONTENT)?)
}

/// The id of the caller's snapshot that has this id, or else of the newest with this name.
pub async fn snapshot_named(sessions: &Sessions, caller: &Caller, name: &str) -> Result<Option<String>, ApiError> {
    match sessions.find_snapshot(caller, name).await {
        Err(error) if error.status == StatusCode::NOT_FOUND => {
            let snapshots = sessions.snapshots(caller).await?;
            Ok(snapshots.into_iter().find(|it| it.details.name.as_deref() == Some(name)).map(|it| it.id))
        }
        found => found.map(|snapshot| Some(snapshot.id)),
    }
}

fn describe(id: &str, name: &Option<String>) -> Value {
    json!({ "snapshotID": id, "names": name.as_slice() })
}
