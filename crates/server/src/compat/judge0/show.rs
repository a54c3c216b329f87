//! Reading submissions, which is free. One that belongs to another key is as good as unknown.

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::view::{NOT_TEXT, View};
use super::{Query, Reader, Refused, check_batch_size, now};
use crate::http::{AppState, json};
use crate::{ApiError, App};

const LARGEST_ANSWER: usize = 64 << 20;
const USUAL_PAGE: u64 = 20;
const LARGEST_PAGE: u64 = 1000;

pub async fn one(
    State(app): AppState,
    reader: Reader,
    Path(token): Path<String>,
    query: Query,
) -> Result<Response, Refused> {
    let shown = show(&app, &reader, &token, &View::asked_by(&query)?, "this submission").await?;
    let unknown = || ApiError::new(StatusCode::NOT_FOUND, "not_found", "no such submission; it may have expired");
    Ok(private(shown.ok_or_else(unknown)?.get().into()))
}

pub async fn many(State(app): AppState, reader: Reader, headers: HeaderMap, query: Query) -> Result<Response, Refused> {
    let in_header = headers.get("tokens").and_then(|tokens| tokens.to_str().ok());
    let tokens: Vec<_> = in_header.map_or(query.list("tokens").collect(), |tokens| super::split(tokens).collect());
    check_batch_size(tokens.len())?;
    Ok(private(format!(r#"{{"submissions":{}}}"#, show_all(&app, &reader, &tokens, &query).await?)))
}

pub async fn page(State(app): AppState, reader: Reader, query: Query) -> Result<Response, Refused> {
    let no_owner =
        || ApiError::new(StatusCode::FORBIDDEN, "forbidden", "only an API key's own submissions can be listed");
    let owner = reader.0.as_deref().ok_or_else(no_owner)?;
    let number = |name, usual, most| {
        let number = query.get(name).map_or(Some(usual), |text| text.parse().ok());
        let invalid = || ApiError::invalid(format!("invalid {name}: it is a number from 1 to {most}"));
        number.filter(|number| (1..=most).contains(number)).ok_or_else(invalid)
    };
    let (page, size) = (number("page", 1, u32::MAX.into())?, number("per_page", USUAL_PAGE, LARGEST_PAGE)?);
    let found = app.judge0.store.tokens(owner, (page - 1) * size, size, now()).await;
    let (tokens, count) = found.map_err(ApiError::internal)?;
    let pages = count.div_ceil(size).max(1);
    let meta: Value = json!({
        "current_page": page,
        "next_page": (page < pages).then_some(page + 1),
        "prev_page": (page > 1).then_some(page - 1),
        "total_pages": pages,
        "total_count": count,
    });
    let tokens: Vec<_> = tokens.iter().map(String::as_str).collect();
    Ok(private(format!(r#"{{"submissions":{},"meta":{meta}}}"#, show_all(&app, &reader, &tokens, &query).await?)))
}

/// As a JSON list, with null for an unknown token.
async fn show_all(app: &App, reader: &Reader, tokens: &[&str], query: &Query) -> Result<String, ApiError> {
    let (view, mut all, mut size) = (View::asked_by(query)?, Vec::new(), 0);
    for token in tokens {
        let shown = show(app, reader, token, &view, "one or more submissions").await?;
        size += shown.as_ref().map_or(0, |shown| shown.get().len());
        if size > LARGEST_ANSWER {
            let limit = LARGEST_ANSWER >> 20;
            return Err(ApiError::too_large(format!(
                "an answer is limited to {limit} MiB; ask for fewer submissions or fields"
            )));
        }
        all.push(shown);
    }
    serde_json::to_string(&all).map_err(ApiError::internal)
}

async fn show(
    app: &App,
    Reader(key): &Reader,
    token: &str,
    view: &View,
    what: &str,
) -> Result<Option<Box<RawValue>>, ApiError> {
    let Ok(token) = uuid::Uuid::try_parse(token) else { return Ok(None) };
    let record = app.judge0.store.get(&token.to_string(), now()).await.map_err(ApiError::internal)?;
    let Some(record) = record.filter(|record| record.owner.is_none() || record.owner == *key) else { return Ok(None) };
    let shown =
        view.show(&record)?.ok_or_else(|| ApiError::invalid(format!("some attributes for {what} {NOT_TEXT}")))?;
    to_raw_value(&shown).map(Some).map_err(ApiError::internal)
}

fn private(body: String) -> Response {
    ([(header::CACHE_CONTROL, "private, no-store")], json(body.into())).into_response()
}
