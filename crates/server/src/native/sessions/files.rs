//! `/api/sessions/ID/files/PATH`. A path is relative to the work folder, unless it begins with another slash.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use axum::response::Response;
use serde::Deserialize;
use tollbox_engine::session::FileOperation;

use super::answers::{Entry, Listing, Removed};
use crate::admission::Caller;
use crate::http::{ApiError, PathParts, download, success};
use crate::sessions::{Content, Session, Sessions};

pub struct Target {
    session: Session,
    path: String,
}

#[derive(Deserialize)]
struct Named {
    id: String,
    #[serde(default)]
    path: String,
}

impl FromRequestParts<Arc<Sessions>> for Target {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, sessions: &Arc<Sessions>) -> Result<Self, ApiError> {
        let PathParts(Named { id, path }) = PathParts::from_request_parts(parts, sessions).await?;
        let caller = Caller::from_request_parts(parts, sessions).await?;
        Ok(Self { session: sessions.enter(sessions.find(&caller, &id).await?)?, path })
    }
}

pub async fn read(Target { session, path }: Target) -> Result<Response, ApiError> {
    match session.read(path).await? {
        Content::File(content) => Ok(download(content)),
        Content::Folder(entries) => success(Listing { entries: entries.into_iter().map(Entry::from).collect() }),
    }
}

pub async fn write(Target { session, path }: Target, headers: HeaderMap, body: Body) -> Result<Response, ApiError> {
    let is_gzip = headers.get(header::CONTENT_ENCODING).is_some_and(|encoding| encoding == "gzip");
    success(Entry::from(session.write(path, body.into_data_stream(), is_gzip, BTreeMap::new()).await?))
}

pub async fn remove(Target { session, path }: Target) -> Result<Response, ApiError> {
    session.entries(FileOperation::Remove(path.clone())).await?;
    success(Removed { path })
}
