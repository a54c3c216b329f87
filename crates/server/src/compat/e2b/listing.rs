//! Lists of sandboxes, filtered and in pages.

use axum::extract::State;
use axum::http::Uri;
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;

use super::errors::RestError;
use super::sandbox::{describe, state};
use crate::admission::Caller;
use crate::http::{ApiError, document, query};
use crate::sessions::{Record, SessionsState};

const MAX_PAGE: usize = 100;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Filter {
    /// A query of its own, whose names and values are percent-encoded once more.
    metadata: Option<String>,
    state: Option<String>,
    template: Option<String>,
    started_after: Option<String>,
    order: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Paging {
    limit: Option<usize>,
    next_token: Option<String>,
}

pub async fn list(State(sessions): SessionsState, caller: Caller, uri: Uri) -> Result<Response, RestError> {
    let Filter { metadata, state: states, template, started_after, order } = query(&uri)?;
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let labels = form_urlencoded::parse(metadata.as_deref().unwrap_or_default().as_bytes());
    let labels = Vec::from_iter(labels.map(|(name, value)| (decode(&name), decode(&value))));
    let after = started_after.map(|text| text.parse::<Timestamp>()).transpose();
    let after = after.map_err(|error| ApiError::invalid(format!("`startedAfter`: {error}")))?;
    // The first version of the route lists only those that run.
    let states = states.or((!uri.path().starts_with("/v2")).then(|| "running".into()));
    let is_wanted = |record: &Record| {
        labels.iter().all(|(name, value)| record.settings.metadata.get(name) == Some(value))
            && states.as_ref().is_none_or(|states| states.split(',').any(|wanted| wanted == state(record)))
            && template.as_ref().is_none_or(|template| *template == record.settings.template)
            && after.is_none_or(|after| record.started_at >= after.as_millisecond())
    };
    let records = sessions.list(&caller).await?.into_iter().filter(is_wanted);
    let keyed = records.map(|record| (position(record.started_at, &record.id), record));
    Ok(page(&uri, keyed.collect(), order.as_deref() == Some("asc"), |record| {
        describe(record, &sessions, &caller.client)
    })?)
}

/// Sorts as text. A page's token is its last item's position, so deleting items between pages skips none.
pub fn position(created_at: i64, id: &str) -> String {
    format!("{created_at:020}-{id}")
}

pub fn page<T>(
    uri: &Uri,
    mut items: Vec<(String, T)>,
    is_ascending: bool,
    describe: impl Fn(&T) -> Value,
) -> Result<Response, ApiError> {
    let Paging { limit, next_token } = query(uri)?;
    let compare = |a: &String, b: &String| if is_ascending { a.cmp(b) } else { b.cmp(a) };
    items.retain(|(position, _)| next_token.as_ref().is_none_or(|token| compare(position, token).is_gt()));
    items.sort_by(|a, b| compare(&a.0, &b.0));
    let limit = limit.unwrap_or(MAX_PAGE).clamp(1, MAX_PAGE);
    let next = (items.len() > limit).then(|| [("x-next-token", items[limit - 1].0.clone())]);
    Ok((next, document(&items.iter().take(limit).map(|(_, item)| describe(item)).collect())).into_response())
}
