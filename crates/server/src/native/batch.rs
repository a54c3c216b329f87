//! `/api/batch`: many jobs for one payment.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;
use tollbox_engine::{Engine, ReadyJob, ValidJob};
use tracing::Instrument;

use super::describe::outcome;
use super::fit::render_within;
use super::job;
use crate::admission::{Call, Caller, Permit, Rejection, Reply, Work, render_aside};
use crate::app::AppState;
use crate::http::{ApiError, Envelope, RawBody, read};
use crate::problems::Named;
use crate::route::Route;
use crate::schema::{Description, Shape};

pub const PATH: &str = "/api/batch";
pub const MAX_JOBS: usize = 1000;
/// All answers together stay within the size of one.
const ANSWER_BYTES: usize = 60 << 20;

#[derive(Deserialize)]
struct Request<T> {
    jobs: Option<Vec<T>>,
}

#[derive(Deserialize)]
struct Kind {
    r#type: Option<String>,
}

pub(super) async fn post(State(app): AppState, caller: Caller, RawBody(body): RawBody) -> Result<Reply, Rejection> {
    let jobs = split(&body);
    // A probe with no jobs is quoted for one.
    let routes = jobs.as_ref().map_or(vec![Route::Execute], |jobs| jobs.iter().map(|(route, _)| *route).collect());
    let bodies = Vec::from_iter(jobs.iter().flatten().map(|(route, job)| (*route, job.get().as_bytes())));
    let named = app.problems_in(&caller, &bodies).await;
    app.admit(&caller, Call::new(PATH, &routes, &body), || validate(&app.engine, jobs?, &named?)).await
}

fn split(body: &[u8]) -> Result<Vec<(Route, Box<RawValue>)>, ApiError> {
    // Counting takes no memory.
    match read::<Request<IgnoredAny>>(body)?.jobs.map_or(0, |jobs| jobs.len()) {
        0 => return Err(ApiError::invalid("`jobs` is missing or empty; it is a list of {type, …that route's body}")),
        1..=MAX_JOBS => {}
        _ => return Err(ApiError::too_large(format!("`jobs` is limited to {MAX_JOBS} jobs"))),
    }
    let route_of = |job: &RawValue| {
        let name = read::<Kind>(job.get().as_bytes())?.r#type.unwrap_or_default();
        Route::named(&name).map_err(|known| ApiError::invalid(format!("`type` is {known}")))
    };
    let jobs = read::<Request<Box<RawValue>>>(body)?.jobs.into_iter().flatten().enumerate();
    jobs.map(|(index, job)| Ok((route_of(&job).map_err(|error| at(index, error))?, job))).collect()
}

fn validate(engine: &Arc<Engine>, jobs: Vec<(Route, Box<RawValue>)>, named: &Named) -> Result<Work, ApiError> {
    let validate = |(index, (route, body)): (usize, (Route, Box<RawValue>))| {
        Ok((route, job::validate(route, engine, body.get().as_bytes(), named).map_err(|error| at(index, error))?))
    };
    let jobs = jobs.into_iter().enumerate().map(validate).collect::<Result<Vec<_>, ApiError>>()?;
    // On a busy server the jobs run one after another.
    let (time_needed, at_once) = (jobs.iter().map(|(_, job)| job.time_needed()).sum(), engine.slots().max(1));
    let extras = jobs.iter().map(|(_, job)| job.extras()).collect();
    let run = move |permit, jobs| run(permit, jobs, time_needed, at_once);
    Ok(Work::new(time_needed, |permit| plan(permit, jobs), run).with_extras(extras))
}

async fn plan(permit: Permit, jobs: Vec<(Route, ValidJob)>) -> Result<Vec<(Route, Duration, ReadyJob)>, ApiError> {
    let mut ready = Vec::new();
    for (index, (route, job)) in jobs.into_iter().enumerate() {
        ready.push((route, job.time_needed(), permit.plan(job).await.map_err(|error| at(index, error))?));
    }
    Ok(ready)
}

async fn run(
    permit: Permit,
    jobs: Vec<(Route, Duration, ReadyJob)>,
    mut time_to_come: Duration,
    at_once: usize,
) -> Result<Bytes, ApiError> {
    // Half the room is shared out equally, so that one noisy job cuts no quiet one. The rest goes to whoever needs it.
    let (share, mut spare, mut results) =
        (ANSWER_BYTES / 2 / jobs.len(), ANSWER_BYTES / 2, vec![Bytes::new(); jobs.len()]);
    let (mut first, permit, mut success) = (Some(permit.slot().await?), &permit, true);
    let jobs = jobs.into_iter().enumerate().map(|(index, (route, time_needed, job))| {
        // No job may use up the time of those after it.
        time_to_come -= time_needed;
        let (slot, finish_by) = (first.take(), permit.finish_by().map(|end| end - time_to_come));
        // In a task, so that its clock is not stalled while another job's answer is written.
        let permit = permit.clone();
        let job = async move {
            let slot = match slot {
                Some(slot) => slot,
                None => permit.next_slot(finish_by.map(|end| end - time_needed)).await?,
            };
            Ok::<_, ApiError>((index, route, job.run(slot, finish_by).await?))
        };
        async { AbortOnDropHandle::new(tokio::spawn(job.in_current_span())).await.map_err(ApiError::internal)? }
    });
    let mut answers = stream::iter(jobs.collect::<Vec<_>>()).buffer_unordered(at_once);
    while let Some((index, route, answer)) = answers.next().await.transpose()? {
        let room = share + spare;
        success &= answer.is_success();
        results[index] = render_aside(answer, move |answer| render_within(route, answer, room)).await?;
        spare = room.saturating_sub(results[index].len());
    }
    let mut body = format!(r#"{{"success":{success},"data":{{"results":["#).into_bytes();
    for result in results {
        body.extend_from_slice(&result);
        body.push(b',');
    }
    body.pop();
    body.extend(b"]}}");
    Ok(body.into())
}

fn at(index: usize, error: ApiError) -> ApiError {
    ApiError { message: format!("`jobs[{index}]`: {}", error.message.replace("the body", "a job")), ..error }
}

/// It names the other routes' shapes and does not repeat them, so that it fits in a challenge's header.
pub fn describe() -> Description {
    let job = json!({
        "type": "object",
        "properties": { "type": { "enum": Route::ALL.map(Route::name) }, "language": { "type": "string" } },
        "required": ["type"],
    });
    let about = "Each is the body of the route that its `type` names: execute, multi, verify, test, check or project.";
    let jobs = json!({ "description": about, "type": "array", "items": job, "minItems": 1, "maxItems": MAX_JOBS });
    let request = Shape {
        schema: json!({ "type": "object", "properties": { "jobs": jobs }, "required": ["jobs"] }),
        example: json!({ "jobs": [{ "type": "execute", "language": "python", "code": "print(6 * 7)" }] }),
    };
    let answer = json!({ "success": true, "data": { "results": [outcome("42\n", json!({}))] } });
    Description {
        name: "batch",
        path: PATH,
        summary: "Run many jobs in one call, for the sum of their prices.",
        request,
        answer: Shape::answer::<Envelope<Results>>(answer),
    }
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Results {
    /// In the order of `jobs`, each as its own route would answer.
    results: Vec<serde_json::Map<String, Value>>,
}
