//! tollbox's own dialect.

pub(crate) mod batch;
mod cases;
mod describe;
mod requests;
pub(crate) mod stream;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use bytes::Bytes;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use tollbox_engine::{Answer, Engine, Job, Status, Verdict};

pub(crate) use self::describe::{Description, Shape, describe_batch};
use self::requests::{CheckRequest, ExecuteRequest, MultiRequest, Options, TestRequest, VerifyRequest};
pub(crate) use self::requests::{Text, from_base64};
use crate::admission::{Call, Caller, Work};
use crate::http::{AppState, RawBody, document};
use crate::{ApiError, App};

pub(crate) const LARGEST_REQUEST: usize = 32 << 20;

/// The routes that run a job.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Execute,
    Multi,
    Verify,
    Test,
    Check,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Envelope<T> {
    /// For a job, true only if the program ran to a clean end, or every case passed.
    pub success: bool,
    pub data: T,
}

impl Route {
    pub const ALL: [Self; 5] = [Self::Execute, Self::Multi, Self::Verify, Self::Test, Self::Check];

    pub fn path(self) -> &'static str {
        match self {
            Self::Execute => "/api/code/execute",
            Self::Multi => "/api/multi",
            Self::Verify => "/verify",
            Self::Test => "/api/test",
            Self::Check => "/api/check",
        }
    }

    /// Whether it can answer with events as the program runs.
    pub(crate) fn streams(self) -> bool {
        matches!(self, Self::Execute | Self::Multi)
    }

    /// Answers a request's body with the answer's.
    pub async fn call(self, engine: &Arc<Engine>, caller: &str, body: &[u8]) -> Result<Bytes, ApiError> {
        self.accept(engine, body).await?.run_free(engine, caller).await
    }

    /// A request's body as work for the door.
    pub(crate) async fn accept(self, engine: &Arc<Engine>, body: &[u8]) -> Result<Work, ApiError> {
        Ok(Work::job(engine.accept(self.parse(body)?).await?, move |answer| self.render(answer)))
    }

    pub(crate) fn parse(self, body: &[u8]) -> Result<Job, ApiError> {
        if body.len() > LARGEST_REQUEST {
            return Err(request_too_large());
        }
        // The shared fields are read in a pass of their own, so that an error in either can name its field.
        let options: Options = read(body)?;
        match self {
            Self::Execute => read::<ExecuteRequest>(body)?.into_job(options),
            Self::Multi => read::<MultiRequest>(body)?.into_job(options),
            Self::Verify => read::<VerifyRequest>(body)?.into_job(options),
            Self::Test => read::<TestRequest>(body)?.into_job(options),
            Self::Check => read::<CheckRequest>(body)?.into_job(options),
        }
    }

    pub(crate) fn render(self, answer: Answer) -> Result<Bytes, ApiError> {
        let success = succeeded(&answer);
        let body = match answer {
            Answer::Ran(outcome) if self == Self::Execute => serde_json::to_vec(&outcome),
            Answer::Ran(data) => serde_json::to_vec(&Envelope { success, data }),
            Answer::Verified(verification) => serde_json::to_vec(&verification),
            Answer::Tested(data) => serde_json::to_vec(&Envelope { success, data }),
        };
        body.map(Bytes::from).map_err(ApiError::internal)
    }
}

fn succeeded(answer: &Answer) -> bool {
    match answer {
        Answer::Ran(outcome) => outcome.status == Status::Ok,
        Answer::Verified(verification) => verification.verdict == Verdict::Pass,
        Answer::Tested(report) => report.verdict == Verdict::Pass,
    }
}

pub(crate) fn router() -> Router<Arc<App>> {
    let jobs = Route::ALL.into_iter().fold(Router::new(), |router, route| {
        let run = async move |State(app): AppState, caller: Caller, headers: HeaderMap, RawBody(body): RawBody| {
            if route.streams() && stream::is_wanted(&headers) {
                return stream::run(app, route, caller, body).await;
            }
            let reply =
                app.admit(&caller, Call::new(route.path(), &[route], &body), route.accept(&app.engine, &body)).await;
            reply.map(IntoResponse::into_response)
        };
        router.route(route.path(), post(run))
    });
    jobs.route(batch::PATH, post(batch::post))
        .route("/api/languages", get(async |State(app): AppState| document(&languages(&app.engine))))
}

/// The answer of `GET /api/languages`.
pub fn languages(engine: &Engine) -> Value {
    json!({ "success": true, "data": { "languages": engine.languages() } })
}

pub(crate) fn request_too_large() -> ApiError {
    ApiError::too_large(format!("the request is limited to {} MiB", LARGEST_REQUEST >> 20))
}

pub(crate) fn read<T: DeserializeOwned>(body: &[u8]) -> Result<T, ApiError> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let not_json =
        |error| ApiError::new(StatusCode::BAD_REQUEST, "invalid_json", format!("the body is not JSON: {error}"));
    if !body.trim_ascii_start().starts_with(b"{") {
        serde_json::from_slice::<IgnoredAny>(body).map_err(not_json)?;
        return Err(ApiError::invalid("the body must be a JSON object"));
    }
    let mut reader = serde_json::Deserializer::from_slice(body);
    let value = serde_path_to_error::deserialize(&mut reader).map_err(|error| {
        let (field, error) = (error.path().to_string(), error.into_inner());
        // The message quotes the wrong value, which may be megabytes long.
        let message: String = error.to_string().chars().take(300).collect();
        match () {
            () if message.starts_with("recursion limit") => ApiError::too_large("JSON is limited to a depth of 128"),
            () if !error.is_data() => not_json(error),
            () if field == "." => ApiError::invalid(message),
            () => ApiError::invalid(format!("`{field}`: {message}")),
        }
    })?;
    reader.end().map_err(not_json)?;
    Ok(value)
}
