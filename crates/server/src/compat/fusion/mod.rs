//! SandboxFusion's `/run_code`.

mod answer;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, timeout_at};
use tollbox_engine::{Engine, Error, File, Job, RequestedLimits, Source, Submission, Task};

use super::{RUN, limit, quoted, table};
use crate::admission::{Call, Caller, Work};
use crate::http::{AppState, RawBody, json};
use crate::native::{Text, from_base64, read};
use crate::{ApiError, App};

const PATH: &str = "/run_code";
const USUAL_SECONDS: f64 = 10.0;
/// verl waits for both timeouts and ten seconds more, and scores a late answer as a failed test.
const SLACK: Duration = Duration::from_secs(8);

static MODES: LazyLock<BTreeMap<String, Mode>> = LazyLock::new(|| table(include_str!("languages.toml")));

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Mode {
    language: String,
    /// The code is tests, for the language's framework.
    tests: bool,
    /// A failed build is reported as a failed run.
    one_stage: bool,
    /// A first line that the code may leave out.
    opening: String,
    compiler_args: Vec<String>,
    env: BTreeMap<String, String>,
    /// What `env` makes the runtime print on standard error.
    notice: String,
}

#[derive(Deserialize)]
struct RunCode {
    code: String,
    language: String,
    compile_timeout: Option<f64>,
    run_timeout: Option<f64>,
    #[serde(rename = "memory_limit_MB")]
    memory_limit_mb: Option<f64>,
    stdin: Option<Text>,
    files: Option<BTreeMap<String, Option<String>>>,
    fetch_files: Option<Vec<String>>,
}

pub(super) fn router() -> Router<Arc<App>> {
    Router::new().route(PATH, post(run_code)).route("/v1/ping", get(async || json(r#""pong""#.into())))
}

/// verl retries a 504 and nothing else. This goes round every layer that can ask a caller to come back.
pub(crate) async fn shed_load(request: Request, next: Next) -> Response {
    let is_ours = request.uri().path() == PATH;
    let mut response = next.run(request).await;
    if is_ours && [StatusCode::TOO_MANY_REQUESTS, StatusCode::SERVICE_UNAVAILABLE].contains(&response.status()) {
        *response.status_mut() = StatusCode::GATEWAY_TIMEOUT;
    }
    response
}

async fn run_code(State(app): AppState, caller: Caller, RawBody(body): RawBody) -> Response {
    let reply = app.admit(&caller, Call::new(PATH, RUN, &body), accept(&app.engine, &body)).await;
    reply.map_or_else(|rejection| rejection.respond(render), IntoResponse::into_response)
}

async fn accept(engine: &Arc<Engine>, body: &[u8]) -> Result<Work, ApiError> {
    let (arrived, mut request) = (Instant::now(), read::<RunCode>(body)?);
    let plain = || Mode { language: request.language.clone(), ..Mode::default() };
    let mode = MODES.get(&request.language.trim().to_lowercase()).cloned().unwrap_or_else(plain);
    let (limits, fetch) = (request.limits(engine)?, request.fetch_files.take().unwrap_or_default());
    let both_ms = [&limits.compile_timeout_ms, &limits.timeout_ms].into_iter().flatten().flat_map(|ms| ms.as_u64());
    let client_timeout = Duration::from_millis(both_ms.sum()) + SLACK;
    let plan = engine.accept(request.into_job(&engine.language(&mode.language)?.main, &mode, limits, &fetch)?).await?;
    let start_by = arrived + client_timeout.saturating_sub(plan.time_needed());
    Ok(Work::new(plan.time_needed(), async move |permit| {
        let slot = timeout_at(start_by, permit.slot()).await.unwrap_or(Err(Error::Overloaded))?;
        answer::render(plan.run(slot, permit.finish_by()).await?, &mode, fetch)
    }))
}

impl RunCode {
    /// SandboxFusion has no ceilings, so a limit above ours is lowered and not refused.
    fn limits(&self, engine: &Engine) -> Result<RequestedLimits, ApiError> {
        let most = engine.policy().ceilings;
        let time = |field, seconds: Option<f64>, ceiling| match seconds.unwrap_or(USUAL_SECONDS) {
            ..=0.0 => Err(ApiError::invalid(format!("`{field}` is a number of seconds above zero"))),
            seconds => Ok(limit(seconds * 1000.0, ceiling)),
        };
        Ok(RequestedLimits {
            compile_timeout_ms: time("compile_timeout", self.compile_timeout, most.compile_timeout_ms)?,
            timeout_ms: time("run_timeout", self.run_timeout, most.timeout_ms)?,
            memory_mb: self.memory_limit_mb.filter(|mb| *mb > 0.0).and_then(|mb| limit(mb, most.memory_mb)),
            ..RequestedLimits::default()
        })
    }

    fn into_job(self, main: &str, mode: &Mode, limits: RequestedLimits, fetch: &[String]) -> Result<Job, ApiError> {
        let mut files = Vec::new();
        for (path, content) in self.files.into_iter().flatten().filter(|(path, _)| !path.contains("IGNORE_THIS_FILE")) {
            let not_base64 = |error| ApiError::invalid(format!("`files`: `{}` is not base64: {error}", quoted(&path)));
            let content = content.map(from_base64).transpose().map_err(not_base64)?;
            files.extend(content.map(|content| File::new(path, content)));
        }
        let is_open =
            self.code.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}').starts_with(&mode.opening);
        let code = if is_open { self.code } else { format!("{} {}", mode.opening, self.code) };
        let run = Task::Run { stdin: self.stdin.unwrap_or_default().0.into() };
        let (source, task) = if mode.tests {
            (Source::Code(String::new()), Task::Verify { tests: code })
        } else if files.iter().any(|file| file.path == main) {
            // SandboxFusion saves the code under a random name, so its callers' files may have ours.
            let entry = format!("run_{main}");
            files.push(File::new(&entry, code));
            (Source::Files { entrypoint: Some(entry) }, run)
        } else {
            (Source::Code(code), run)
        };
        let Mode { language, compiler_args, env, .. } = mode.clone();
        let artifacts = fetch.iter().map(|path| as_pattern(path)).collect();
        let submission =
            Submission { language, source, files, env, limits, artifacts, compiler_args, ..Submission::default() };
        Ok(Job { submission, task })
    }
}

/// The glob that matches this path alone.
fn as_pattern(path: &str) -> String {
    path.chars().flat_map(|c| r"*?[{\".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

/// Errors in FastAPI's shape.
fn render(mut error: ApiError) -> Response {
    if error.status != StatusCode::BAD_REQUEST {
        return error.respond_with(&json!({ "detail": error.message }));
    }
    error.status = StatusCode::UNPROCESSABLE_ENTITY;
    error.respond_with(&json!({ "detail": [{ "loc": ["body"], "msg": error.message, "type": error.code }] }))
}

#[test]
fn every_mode_means_a_language() {
    super::assert_in_catalogue(MODES.values().map(|mode| &mode.language));
}
