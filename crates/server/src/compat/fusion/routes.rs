use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use serde_json::json;
use tokio::time::{Instant, timeout_at};
use tollbox_engine::{Engine, Error};

use super::answer;
use super::modes::Mode;
use super::request::RunCode;
use crate::admission::{Call, Caller, Work, render_aside};
use crate::app::{App, AppState};
use crate::compat::shared::RUN;
use crate::http::{ApiError, RawBody, json, read};

const PATH: &str = "/run_code";
/// verl waits for both timeouts and ten seconds more, and scores a late answer as a failed test.
const SLACK: Duration = Duration::from_secs(8);

pub fn router() -> Router<Arc<App>> {
    Router::new().route(PATH, post(run_code)).route("/v1/ping", get(async || json(r#""pong""#.into())))
}

/// verl retries a 504 and nothing else. This wraps every layer that can ask a caller to come back.
pub async fn shed_load(request: Request, next: Next) -> Response {
    let is_ours = request.uri().path() == PATH;
    let mut response = next.run(request).await;
    if is_ours && [StatusCode::TOO_MANY_REQUESTS, StatusCode::SERVICE_UNAVAILABLE].contains(&response.status()) {
        *response.status_mut() = StatusCode::GATEWAY_TIMEOUT;
    }
    response
}

async fn run_code(State(app): AppState, caller: Caller, RawBody(body): RawBody) -> Response {
    let reply = app.admit(&caller, Call::new(PATH, RUN, &body), || validate(&app.engine, &body)).await;
    reply.map_or_else(|rejection| rejection.respond(render), IntoResponse::into_response)
}

fn validate(engine: &Arc<Engine>, body: &[u8]) -> Result<Work, ApiError> {
    let (arrived, mut request) = (Instant::now(), read::<RunCode>(body)?);
    let mode = Mode::named(&request.language);
    let (limits, fetch) = (request.limits(engine)?, request.fetch_files.take().unwrap_or_default());
    let both_ms = [&limits.compile_timeout_ms, &limits.timeout_ms].into_iter().flatten().flat_map(|ms| ms.as_u64());
    let client_timeout = Duration::from_millis(both_ms.sum()) + SLACK;
    let job = engine.validate(request.into_job(&engine.language(&mode.language)?.main, &mode, limits, &fetch)?)?;
    let start_by = arrived + client_timeout.saturating_sub(job.time_needed());
    Ok(Work::planned(job, async move |permit, job| {
        let slot = timeout_at(start_by, permit.slot()).await.unwrap_or(Err(Error::Overloaded))?;
        render_aside(job.run(slot, permit.finish_by()).await?, move |answer| answer::render(answer, &mode, fetch)).await
    }))
}

/// Errors in FastAPI's shape.
fn render(mut error: ApiError) -> Response {
    if error.status != StatusCode::BAD_REQUEST {
        return error.respond_with(&json!({ "detail": error.message }));
    }
    error.status = StatusCode::UNPROCESSABLE_ENTITY;
    error.respond_with(&json!({ "detail": [{ "loc": ["body"], "msg": error.message, "type": error.code }] }))
}
