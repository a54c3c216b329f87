//! Taking submissions in. They are paid for here, and never again.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::job::Accepted;
use super::languages::Edition;
use super::refunds::{self, Charge};
use super::submission::{FieldErrors, Submission};
use super::view::{NOT_TEXT, View};
use super::{Query, archive, check_batch_size, new_token, now, render};
use crate::admission::{Call, Caller, Permit, Work};
use crate::compat::to_json;
use crate::guard::Reservation;
use crate::http::{AppState, RawBody};
use crate::native::read;
use crate::submissions::Record;
use crate::{ApiError, App, Route};

/// Unfinished submissions, of one caller and of all.
pub const MOST_WAITING: [u64; 2] = [2000, 20_000];
/// A submission yields this much of its place for each that its caller has ahead of it, so a flood holds up no other.
const YIELDED_MS: i64 = 1000;
const MOST_FORM_FIELDS: usize = 1000;

type Attributes = Map<String, Value>;
type Judged = Result<Accepted, FieldErrors>;

#[derive(Deserialize)]
struct Batch {
    submissions: Option<Vec<Attributes>>,
}

/// One POST.
struct Intake {
    app: Arc<App>,
    caller: Caller,
    edition: Edition,
    query: Query,
    body: Bytes,
    is_batch: bool,
}

pub async fn post<const IS_BATCH: bool>(
    State(app): AppState,
    caller: Caller,
    Extension(edition): Extension<Edition>,
    query: Query,
    RawBody(body): RawBody,
) -> Response {
    Intake { app, caller, edition, query, body, is_batch: IS_BATCH }.respond().await
}

impl Intake {
    async fn respond(self) -> Response {
        let Self { app, caller, query, body, .. } = &self;
        // A stranger is turned away before any zip is unpacked.
        let owner = match app.key_of(caller).await {
            Ok(owner) => owner,
            Err(error) => return render(error),
        };
        let mut reservation = None;
        let checked = self.check(&mut reservation).await;
        let valid = || checked.iter().flatten().flatten();
        let waits = !self.is_batch && query.is_on("wait");
        // A run for each run that is asked for; a request that has none is quoted for one.
        let runs: usize = valid().map(|accepted| accepted.submission.number_of_runs as usize).sum();
        // A result that is queued, listed or called back cannot be held back until it is paid for.
        let calls_back = valid().any(|accepted| accepted.submission.callback_url.is_some());
        let settle_first = !waits || owner.is_some() || calls_back;
        let errors =
            checked.as_ref().ok().filter(|_| runs == 0).map(|checked| shape(errors_of(checked), self.is_batch));

        let request = if query.raw.is_empty() { body.to_vec() } else { [query.raw.as_bytes(), b"\n", body].concat() };
        let routes = vec![Route::Execute; runs.max(1)];
        let call = Call { settle_first, needs_slot: waits, ..Call::new(self.resource(), &routes, &request) };
        let accept = async {
            let mut checked = checked?;
            if runs == 0 {
                return Err(ApiError::new(
                    StatusCode::UNPROCESSABLE_ENTITY,
                    "invalid_request",
                    "no submission is valid",
                ));
            }
            let (app, is_batch, route) = (app.clone(), self.is_batch, self.resource());
            let view = (!is_batch).then(|| View::asked_by(query)).transpose()?;
            Ok(match (view, checked.pop_if(|_| waits)) {
                (Some(view), Some(Ok(accepted))) => Work::new(accepted.time_needed(), async move |permit| {
                    let _reservation = reservation;
                    run_now(app, permit, owner, accepted, view).await
                }),
                _ => Work::new(Duration::ZERO, move |permit| enqueue(app, permit, owner, checked, route, is_batch)),
            })
        };
        match app.admit(caller, call, accept).await {
            Ok(reply) => {
                if !waits && let Err(error) = refunds::try_again(app, &reply).await {
                    return render(error);
                }
                (StatusCode::CREATED, reply).into_response()
            }
            Err(rejection) => rejection.respond(|error| match errors {
                Some(errors) if error.status == StatusCode::UNPROCESSABLE_ENTITY => error.respond_with(&errors),
                _ => render(error),
            }),
        }
    }

    /// `reservation` is for the memory that the zips unpack to.
    async fn check(&self, reservation: &mut Option<Reservation>) -> Result<Vec<Judged>, ApiError> {
        let (App { engine, judge0, guard, .. }, is_base64) = (&*self.app, self.query.is_on("base64_encoded"));
        let submissions = if self.is_batch { batch(&self.body)? } else { vec![single(&self.body)?] };
        let read = |attributes| Submission::read(attributes, is_base64, self.edition, engine, &judge0.callbacks);
        let submissions = submissions.into_iter().map(read).collect::<Result<Vec<_>, _>>()?;
        let zips = submissions.iter().flatten().flat_map(|submission| &submission.additional_files);
        let mut room = zips.map(|zip| archive::declared_size(&zip.0)).sum::<usize>().min(archive::ROOM);
        *reservation = Some(guard.make_room(self.caller.address, room as u64)?);
        let mut checked = Vec::new();
        for submission in submissions {
            checked.push(match submission {
                Ok(submission) => Accepted::new(engine, submission, &mut room).await?,
                Err(errors) => Err(errors),
            });
        }
        Ok(checked)
    }

    fn resource(&self) -> &'static str {
        match (self.edition, self.is_batch) {
            (Edition::Ce, false) => "/submissions",
            (Edition::Ce, true) => "/submissions/batch",
            (Edition::Extra, false) => "/extra/submissions",
            (Edition::Extra, true) => "/extra/submissions/batch",
        }
    }
}

fn batch(body: &[u8]) -> Result<Vec<Attributes>, ApiError> {
    let submissions = read::<Batch>(body)?.submissions.unwrap_or_default();
    check_batch_size(submissions.len()).map(|()| submissions)
}

/// Rails takes a form too, as `curl -d language_id=71` sends.
fn single(body: &[u8]) -> Result<Attributes, ApiError> {
    if !body.first().is_some_and(u8::is_ascii_alphabetic) || !body.contains(&b'=') {
        return read(body);
    }
    Ok(form_urlencoded::parse(body).take(MOST_FORM_FIELDS).map(|(name, value)| (name.into(), value.into())).collect())
}

fn errors_of(checked: &[Judged]) -> Vec<Value> {
    checked.iter().map(|checked| json!(checked.as_ref().err())).collect()
}

/// A batch is answered with a bare list.
fn shape(mut answers: Vec<Value>, is_batch: bool) -> Value {
    if is_batch { answers.into() } else { answers.pop().into() }
}

async fn enqueue(
    app: Arc<App>,
    permit: Permit,
    owner: Option<String>,
    checked: Vec<Judged>,
    route: &str,
    is_batch: bool,
) -> Result<Bytes, ApiError> {
    let judge0 = &app.judge0;
    let backlog = judge0.store.backlog(&permit.caller).await.map_err(ApiError::internal)?;
    let (mut answers, mut records) = (errors_of(&checked), Vec::new());
    for (answer, checked) in answers.iter_mut().zip(checked) {
        let Ok(Accepted { mut submission, .. }) = checked else { continue };
        submission.charge = Charge::of(&app, &permit, route, submission.number_of_runs);
        let (record, ahead) =
            (record(&permit, owner.clone(), &submission)?, backlog.of_caller as i64 + records.len() as i64);
        *answer = json!({ "token": record.token });
        records.push(Record { rank: record.created_at + ahead * YIELDED_MS, ..record });
    }
    let full = |message| ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "overloaded", message);
    let ([of_caller, of_all], count) = (MOST_WAITING, records.len() as u64);
    if backlog.of_caller + count > of_caller || backlog.of_all + count > of_all {
        return Err(full("queue is full"));
    }
    if !judge0.store.add(records).await.map_err(ApiError::internal)? {
        return Err(full(
            "there is no room for submissions until some expire; the operator's --submissions-mb raises it",
        ));
    }
    judge0.arrivals.notify_one();
    to_json(&shape(answers, is_batch))
}

/// The caller waits, so the submission is stored only once it has run.
async fn run_now(
    app: Arc<App>,
    permit: Permit,
    owner: Option<String>,
    accepted: Accepted,
    view: View,
) -> Result<Bytes, ApiError> {
    let (judge0, mut record) = (&app.judge0, record(&permit, owner, &accepted.submission)?);
    let (submission, verdict) = accepted.run(&app.engine, &permit, permit.slot().await?).await?;
    record.finish = Some(judge0.finish(&verdict)?);
    // The caller has the result either way, and seldom asks for it again.
    match judge0.store.add(vec![record.clone()]).await {
        Ok(true) => {}
        Ok(false) => tracing::warn!("there is no room to keep a submission; --submissions-mb raises it"),
        Err(error) => tracing::warn!(%error, "cannot keep a submission"),
    }
    judge0.call_back(submission.callback_url.as_deref(), &record).await?;
    let not_text =
        || json!({ "error": format!("some attributes for this submission {NOT_TEXT}"), "token": record.token });
    to_json(&view.show(&record)?.map_or_else(not_text, Value::Object))
}

fn record(permit: &Permit, owner: Option<String>, submission: &Submission) -> Result<Record, ApiError> {
    Ok(Record {
        token: new_token(),
        owner,
        caller: permit.caller.clone(),
        created_at: now(),
        rank: 0,
        request: to_json(submission)?,
        claims: 0,
        lease_until: 0,
        finish: None,
    })
}
