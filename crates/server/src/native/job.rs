//! From a job route's body to the engine's job.

use std::sync::Arc;

use bytes::Bytes;
use tollbox_engine::{Engine, Job, ValidJob};

use super::answers::render;
use super::requests::{CheckRequest, ExecuteRequest, MultiRequest, Options, TestRequest, VerifyRequest};
use crate::admission::{Permit, Work};
use crate::http::{ApiError, MAX_REQUEST_BYTES, read, request_too_large};
use crate::route::Route;

/// Answers a request's body with no server and no payment, as the command line does.
pub async fn call(route: Route, engine: &Arc<Engine>, caller: &str, body: &[u8]) -> Result<Bytes, ApiError> {
    work(route, engine, body)?.run_free(Permit::without_deadline(engine, caller, None)).await
}

pub fn work(route: Route, engine: &Arc<Engine>, body: &[u8]) -> Result<Work, ApiError> {
    Ok(Work::job(validate(route, engine, body)?, move |answer| render(route, &answer)))
}

pub fn validate(route: Route, engine: &Arc<Engine>, body: &[u8]) -> Result<ValidJob, ApiError> {
    Ok(engine.validate(parse(route, body)?)?)
}

pub fn parse(route: Route, body: &[u8]) -> Result<Job, ApiError> {
    if body.len() > MAX_REQUEST_BYTES {
        return Err(request_too_large());
    }
    // The shared fields are read in a pass of their own, so that an error in either can name its field.
    let options: Options = read(body)?;
    match route {
        Route::Execute => read::<ExecuteRequest>(body)?.into_job(options),
        Route::Multi => read::<MultiRequest>(body)?.into_job(options),
        Route::Verify => read::<VerifyRequest>(body)?.into_job(options),
        Route::Test => read::<TestRequest>(body)?.into_job(options),
        Route::Check => read::<CheckRequest>(body)?.into_job(options),
    }
}
