//! `/api/batch`: many jobs for one payment.

mod fit;

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use tollbox_engine::{Engine, Plan};

use self::fit::Room;
use super::{Route, read, succeeded};
use crate::ApiError;
use crate::admission::{Call, Caller, Permit, Rejection, Reply, Work};
use crate::http::{AppState, RawBody};

pub(crate) const PATH: &str = "/api/batch";
pub(crate) const MOST_JOBS: usize = 1000;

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
    app.admit(&caller, Call::new(PATH, &routes, &body), async { accept(&app.engine, jobs?).await }).await
}

fn split(body: &[u8]) -> Result<Vec<(Route, Box<RawValue>)>, ApiError> {
    // Counting takes no memory.
    match read::<Request<IgnoredAny>>(body)?.jobs.map_or(0, |jobs| jobs.len()) {
        0 => return Err(ApiError::invalid("`jobs` is missing or empty; it is a list of {type, …that route's body}")),
        1..=MOST_JOBS => {}
        _ => return Err(ApiError::too_large(format!("`jobs` is limited to {MOST_JOBS} jobs"))),
    }
    let route_of = |job: &RawValue| {
        let name = read::<Kind>(job.get().as_bytes())?.r#type.unwrap_or_default();
        Route::named(&name).map_err(|names| ApiError::invalid(format!("`type` is one of {names}")))
    };
    let jobs = read::<Request<Box<RawValue>>>(body)?.jobs.into_iter().flatten().enumerate();
    jobs.map(|(index, job)| Ok((route_of(&job).map_err(|error| at(index, error))?, job))).collect()
}

async fn accept(engine: &Arc<Engine>, jobs: Vec<(Route, Box<RawValue>)>) -> Result<Work, ApiError> {
    let mut plans = Vec::new();
    for (index, (route, job)) in jobs.into_iter().enumerate() {
        let plan = async { Ok(engine.accept(route.parse(job.get().as_bytes())?).await?) };
        plans.push((route, plan.await.map_err(|error| at(index, error))?));
    }
    // On a busy server the jobs run one after another.
    let (needs, at_once) = (plans.iter().map(|(_, plan)| plan.time_needed()).sum(), engine.slots().max(1));
    Ok(Work::new(needs, move |permit| run(permit, plans, needs, at_once)))
}

async fn run(
    permit: Permit,
    plans: Vec<(Route, Plan)>,
    mut to_come: Duration,
    at_once: usize,
) -> Result<Bytes, ApiError> {
    let (mut room, mut results) = (Room::for_answers(plans.len()), vec![Bytes::new(); plans.len()]);
    let (mut first, permit, mut success) = (Some(permit.slot().await?), &permit, true);
    let jobs = plans.into_iter().enumerate().map(|(index, (route, plan))| {
        // No job may use up the time of those after it.
        to_come -= plan.time_needed();
        let (slot, finish_by) = (first.take(), permit.finish_by().map(|end| end - to_come));
        async move {
            let slot = match slot {
                Some(slot) => slot,
                None => permit.next_slot(finish_by.map(|end| end - plan.time_needed())).await?,
            };
            Ok::<_, ApiError>((index, route, plan.run(slot, finish_by).await?))
        }
    });
    let mut answers = stream::iter(jobs.collect::<Vec<_>>()).buffer_unordered(at_once);
    while let Some((index, route, answer)) = answers.next().await.transpose()? {
        success &= succeeded(&answer);
        results[index] = room.fit(route.render(answer)?).await?;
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
