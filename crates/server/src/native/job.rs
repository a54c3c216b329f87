//! From a job route's body to the engine's job.

use std::sync::Arc;

use bytes::Bytes;
use serde_ignored::Path;
use tollbox_engine::{DataSource, Engine, Job, ValidJob};

use super::answers::render;
use super::ignored::IgnoredFields;
use super::problems::named_in;
use super::requests::{CheckRequest, ExecuteRequest, MultiRequest, Options, ProjectRequest, VerifyRequest};
use super::suite::TestRequest;
use crate::admission::{Permit, Work};
use crate::http::{ApiError, MAX_REQUEST_BYTES, read_noting, request_too_large};
use crate::problems::{Named, Problems};
use crate::route::Route;

pub struct Parsed {
    pub job: Job,
    /// What its caller probably did not intend.
    warnings: Vec<String>,
    data: Option<Arc<dyn DataSource>>,
}

/// Answers a request's body with no server and no payment, as the command line does.
pub async fn call(
    route: Route,
    engine: &Arc<Engine>,
    problems: Option<&Problems>,
    body: &[u8],
) -> Result<Bytes, ApiError> {
    let named = if let Some(problems) = problems { named_in(problems, route, body).await? } else { Named::new() };
    work(route, engine, body, &named)?.run_free(Permit::without_deadline(engine, "local", None)).await
}

pub fn work(route: Route, engine: &Arc<Engine>, body: &[u8], named: &Named) -> Result<Work, ApiError> {
    Ok(Work::job(validate(route, engine, body, named)?, move |answer| render(route, &answer)))
}

pub fn validate(route: Route, engine: &Arc<Engine>, body: &[u8], named: &Named) -> Result<ValidJob, ApiError> {
    parse(route, engine, body, named)?.validate(engine)
}

pub fn parse(route: Route, engine: &Engine, body: &[u8], named: &Named) -> Result<Parsed, ApiError> {
    if body.len() > MAX_REQUEST_BYTES {
        return Err(request_too_large());
    }
    let (mut ignored, mut warnings, mut data) = (IgnoredFields::of(route), Vec::new(), None);
    let note = &mut |path: Path| ignored.note(&path);
    // The shared fields are read in a pass of their own, so that an error in either can name its field.
    let options = if route == Route::Project { Options::default() } else { read_noting(body, note)? };
    let mut job = match route {
        Route::Execute => read_noting::<ExecuteRequest>(body, note)?.into_job(options),
        Route::Multi => read_noting::<MultiRequest>(body, note)?.into_job(options),
        Route::Verify => read_noting::<VerifyRequest>(body, note)?.into_job(options),
        Route::Test => {
            let (job, problem) =
                read_noting::<TestRequest>(body, note)?.into_job(options, engine, named, &mut warnings)?;
            data = problem.map(|problem| problem.data.clone());
            Ok(job)
        }
        Route::Check => read_noting::<CheckRequest>(body, note)?.into_job(options),
        Route::Project => read_noting::<ProjectRequest>(body, note)?.into_job(),
    }?;
    warnings.extend(ignored.warnings().into_iter().chain(engine.unwrap_fences(&mut job)));
    Ok(Parsed { job, warnings, data })
}

impl Parsed {
    pub fn validate(self, engine: &Arc<Engine>) -> Result<ValidJob, ApiError> {
        Ok(engine.validate(self.job)?.with_warnings(self.warnings).with_data(self.data))
    }
}
