//! Opening, extending, pausing and ending sessions, and their snapshots.

use std::sync::{Arc, OnceLock};

use axum::extract::State;
use axum::response::Response;

use super::answers::{Named, SessionInfo, SessionList, SnapshotList};
use super::describe::{EXTEND, RESUME, SESSIONS};
use super::requests::{OpenRequest, PauseRequest, TimeRequest, life, parse};
use crate::admission::{Caller, Rejection, Reply};
use crate::http::{ApiError, PathParts, RawBody, or_empty, read, success};
use crate::sessions::{Order, Sessions, SessionsState};

type Id = PathParts<String>;

pub async fn open(State(sessions): SessionsState, caller: Caller, RawBody(body): RawBody) -> Result<Reply, Rejection> {
    open_ordered(&sessions, Order { caller: &caller, resource: SESSIONS, request: &body }).await
}

pub async fn open_ordered(sessions: &Arc<Sessions>, order: Order<'_>) -> Result<Reply, Rejection> {
    static FIELDS: OnceLock<Vec<String>> = OnceLock::new();
    let new = parse::<OpenRequest>(order.request, &FIELDS)
        .and_then(|(request, warnings)| request.into_session(sessions, warnings));
    Ok(sessions.open(order, new).await?.reply)
}

pub async fn list(State(sessions): SessionsState, caller: Caller) -> Result<Response, ApiError> {
    success(SessionList { sessions: sessions.list(&caller).await?.into_iter().map(Into::into).collect() })
}

pub async fn show(State(sessions): SessionsState, caller: Caller, PathParts(id): Id) -> Result<Response, ApiError> {
    let record = sessions.find(&caller, &id).await?;
    sessions.check_not_ended(&record)?;
    success(SessionInfo::from(record))
}

pub async fn delete(State(sessions): SessionsState, caller: Caller, PathParts(id): Id) -> Result<Response, ApiError> {
    sessions.delete(sessions.find(&caller, &id).await?).await?;
    success(Named { id })
}

pub async fn extend(
    State(sessions): SessionsState,
    caller: Caller,
    PathParts(id): Id,
    RawBody(body): RawBody,
) -> Result<Reply, Rejection> {
    extend_ordered(&sessions, Order { caller: &caller, resource: EXTEND, request: &body }, &id).await
}

pub async fn extend_ordered(sessions: &Arc<Sessions>, order: Order<'_>, id: &str) -> Result<Reply, Rejection> {
    let record = sessions.find(order.caller, id).await?;
    let time = life(&read::<TimeRequest>(or_empty(order.request))?.ttl_seconds)?.unwrap_or(sessions.usual_life());
    sessions.extend(order, record, time).await
}

pub async fn pause(
    State(sessions): SessionsState,
    caller: Caller,
    PathParts(id): Id,
    RawBody(body): RawBody,
) -> Result<Response, ApiError> {
    let (record, PauseRequest { keep_memory }) = (sessions.find(&caller, &id).await?, read(or_empty(&body))?);
    sessions.pause(record, keep_memory.unwrap_or(true)).await?;
    success(SessionInfo::from(sessions.find(&caller, &id).await?))
}

pub async fn resume(
    State(sessions): SessionsState,
    caller: Caller,
    PathParts(id): Id,
    RawBody(body): RawBody,
) -> Result<Reply, Rejection> {
    let (record, time) =
        (sessions.find(&caller, &id).await?, life(&read::<TimeRequest>(or_empty(&body))?.ttl_seconds)?);
    sessions.resume(Order { caller: &caller, resource: RESUME, request: &body }, record, time).await
}

pub async fn snapshot(State(sessions): SessionsState, caller: Caller, PathParts(id): Id) -> Result<Response, ApiError> {
    success(Named { id: sessions.snapshot(sessions.find(&caller, &id).await?, None).await? })
}

pub async fn list_snapshots(State(sessions): SessionsState, caller: Caller) -> Result<Response, ApiError> {
    success(SnapshotList { snapshots: sessions.snapshots(&caller).await?.into_iter().map(Into::into).collect() })
}

pub async fn delete_snapshot(
    State(sessions): SessionsState,
    caller: Caller,
    PathParts(id): Id,
) -> Result<Response, ApiError> {
    sessions.delete_snapshot(&caller, &id).await?;
    success(Named { id })
}
