//! Judge0 CE 1.13.1.

mod archive;
mod callback;
mod create;
mod info;
mod job;
mod languages;
mod refunds;
pub(crate) mod runner;
mod show;
mod submission;
mod verdict;
mod view;

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Router};
pub use callback::CallbackHost;
use callback::Callbacks;
use languages::Edition;
use serde_json::json;
use tokio::sync::Notify;
use tollbox_pay::clock::{Millis, millis, now};
use verdict::Verdict;
use view::View;

use super::to_json;
use crate::admission::Caller;
use crate::submissions::{Finish, Record, Store};
use crate::{ApiError, App};

const LARGEST_BATCH: usize = 20;

/// What Judge0's routes keep between requests.
pub struct Judge0 {
    store: Arc<dyn Store>,
    /// How long a finished submission can be read.
    keep: Millis,
    callbacks: Callbacks,
    /// Wakes the runner.
    arrivals: Notify,
}

impl Judge0 {
    pub fn new(store: Arc<dyn Store>, keep: Duration, callback_hosts: Vec<CallbackHost>) -> Result<Self, String> {
        let callbacks = Callbacks::new(callback_hosts).map_err(|error| format!("cannot set up TLS: {error}"))?;
        Ok(Self { store, keep: millis(keep), callbacks, arrivals: Notify::new() })
    }

    fn finish(&self, verdict: &Verdict) -> Result<Finish, ApiError> {
        Ok(Finish { at: now(), result: to_json(verdict)?, keep_until: now().saturating_add(self.keep) })
    }

    async fn call_back(&self, url: Option<&str>, record: &Record) -> Result<(), ApiError> {
        if let Some(url) = url {
            self.callbacks.send(url, to_json(&View::for_callbacks().show(record)?)?).await;
        }
        Ok(())
    }
}

pub(super) fn router() -> Router<Arc<App>> {
    let routes = |edition| {
        info::router(edition)
            .route("/submissions", get(show::page).post(create::post::<false>))
            .route("/submissions/batch", get(show::many).post(create::post::<true>))
            .route(
                "/submissions/{token}",
                get(show::one).delete(async || render(ApiError::invalid("delete not allowed"))),
            )
            .layer(Extension(edition))
    };
    routes(Edition::Ce).nest("/extra", routes(Edition::Extra))
}

/// The id of the caller's key, if there is one.
struct Reader(Option<String>);

impl FromRequestParts<Arc<App>> for Reader {
    type Rejection = Refused;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Refused> {
        Ok(Self(app.key_of(&Caller::of(app, parts)?).await?))
    }
}

struct Query {
    raw: String,
    values: HashMap<String, String>,
}

impl Query {
    fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    /// Python's clients write `True`.
    fn is_on(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    fn list(&self, name: &str) -> impl Iterator<Item = &str> {
        split(self.get(name).unwrap_or_default())
    }
}

impl<S: Sync> FromRequestParts<S> for Query {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let raw = parts.uri.query().unwrap_or_default();
        Ok(Self { raw: raw.into(), values: form_urlencoded::parse(raw.as_bytes()).into_owned().collect() })
    }
}

/// An error that answers in Judge0's shape.
struct Refused(ApiError);

impl From<ApiError> for Refused {
    fn from(error: ApiError) -> Self {
        Self(error)
    }
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        render(self.0)
    }
}

fn render(error: ApiError) -> Response {
    error.respond_with(&json!({ "error": error.message }))
}

fn split(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

fn check_batch_size(count: usize) -> Result<(), ApiError> {
    match count {
        0 => Err(ApiError::invalid("there should be at least one submission in a batch")),
        1..=LARGEST_BATCH => Ok(()),
        _ => Err(ApiError::invalid(format!(
            "number of submissions in a batch should be less than or equal to {LARGEST_BATCH}"
        ))),
    }
}

fn new_token() -> String {
    uuid::Uuid::new_v4().to_string()
}
