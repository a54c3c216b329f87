//! From a job route's body to the engine's job.

use std::sync::Arc;

use bytes::Bytes;
use serde_ignored::Path;
use tollbox_engine::{Engine, Job, ValidJob};

use super::answers::render;
use super::ignored::IgnoredFields;
use super::requests::{
    CheckRequest, ExecuteRequest, MultiRequest, Options, ProjectRequest, TestRequest, VerifyRequest,
};
use crate::admission::{Permit, Work};
use crate::http::{ApiError, MAX_REQUEST_BYTES, read_noting, request_too_large};
use crate::route::Route;

/// Answers a request's body with no server and no payment, as the command line does.
pub async fn call(route: Route, engine: &Arc<Engine>, caller: &str, body: &[u8]) -> Result<Bytes, ApiError> {
    work(route, engine, body)?.run_free(Permit::without_deadline(engine, caller, None)).await
}

pub fn work(route: Route, engine: &Arc<Engine>, body: &[u8]) -> Result<Work, ApiError> {
    Ok(Work::job(validate(route, engine, body)?, move |answer| render(route, &answer)))
}

pub fn validate(route: Route, engine: &Arc<Engine>, body: &[u8]) -> Result<ValidJob, ApiError> {
    let (job, warnings) = parse(route, engine, body)?;
    Ok(engine.validate(job)?.with_warnings(warnings))
}

/// Returns the job, and what its caller probably did not intend.
pub fn parse(route: Route, engine: &Engine, body: &[u8]) -> Result<(Job, Vec<String>), ApiError> {
    if body.len() > MAX_REQUEST_BYTES {
        return Err(request_too_large());
    }
    let mut ignored = IgnoredFields::of(route);
    let note = &mut |path: Path| ignored.note(&path);
    // The shared fields are read in a pass of their own, so that an error in either can name its field.
    let options = if route == Route::Project { Options::default() } else { read_noting(body, note)? };
    let mut job = match route {
        Route::Execute => read_noting::<ExecuteRequest>(body, note)?.into_job(options),
        Route::Multi => read_noting::<MultiRequest>(body, note)?.into_job(options),
        Route::Verify => read_noting::<VerifyRequest>(body, note)?.into_job(options),
        Route::Test => read_noting::<TestRequest>(body, note)?.into_job(options),
        Route::Check => read_noting::<CheckRequest>(body, note)?.into_job(options),
        Route::Project => read_noting::<ProjectRequest>(body, note)?.into_job(),
    }?;
    let warnings = ignored.warnings().into_iter().chain(engine.unwrap_fences(&mut job)).collect();
    Ok((job, warnings))
}
