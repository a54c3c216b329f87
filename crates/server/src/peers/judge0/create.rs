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

use super::amends::{self, Charge};
use super::job::Accepted;
use super::languages::Edition;
use super::submission::{Faults, Submission};
use super::view::{NOT_TEXT, View};
use super::{Query, archive, check_batch_size, new_token, now, word};
use crate::door::{Caller, Order, Turn, Work};
use crate::guard::Share;
use crate::http::{Shared, Whole};
use crate::native::read;
use crate::peers::to_json;
use crate::submissions::Record;
use crate::{ApiError, App, Route};

/// Unfinished submissions, of one caller and of all.
pub const MOST_WAITING: [u64; 2] = [2000, 20_000];
/// A submission yields this much of its place for each that its caller has ahead of it, so a flood holds up no other.
const YIELDED_MS: i64 = 1000;
const MOST_FORM_FIELDS: usize = 1000;

type Attributes = Map<String, Value>;
type Judged = Result<Accepted, Faults>;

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
    State(app): Shared,
    caller: Caller,
    Extension(edition): Extension<Edition>,
    query: Query,
    Whole(body): Whole,
) -> Response {
    Intake { app, caller, edition, query, body, is_batch: IS_BATCH }.respond().await
}

impl Intake {
    async fn respond(self) -> Response {
        let Self { app, caller, query, body, .. } = &self;
        // A stranger is turned away before any zip is unpacked.
        let owner = match app.key_of(caller).await {
            Ok(owner) => owner,
            Err(error) => return word(error),
        };
        let mut share = None;
        let checked = self.check(&mut share).await;
        let valid = || checked.iter().flatten().flatten();
        let waits = !self.is_batch && query.is_on("wait");
        // A run for each run that is asked for; a request that has none is quoted for one.
        let runs: usize = valid().map(|accepted| accepted.submission.number_of_runs as usize).sum();
        // A result that is queued, listed or called back cannot be held back until it is paid for.
        let calls_back = valid().any(|accepted| accepted.submission.callback_url.is_some());
        let settle_first = !waits || owner.is_some() || calls_back;
        let faults =
            checked.as_ref().ok().filter(|_| runs == 0).map(|checked| shape(faults_of(checked), self.is_batch));

        let request = if query.raw.is_empty() { body.to_vec() } else { [query.raw.as_bytes(), b"\n", body].concat() };
        let goods = vec![Route::Execute; runs.max(1)];
        let order = Order { settle_first, needs_slot: waits, ..Order::new(self.resource(), &goods, &request) };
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
                (Some(view), Some(Ok(accepted))) => Work::new(accepted.time_needed(), async move |turn| {
                    let _share = share;
                    run_now(app, turn, owner, accepted, view).await
                }),
                _ => Work::new(Duration::ZERO, move |turn| enqueue(app, turn, owner, checked, route, is_batch)),
            })
        };
        match app.admit(caller, order, accept).await {
            Ok(reply) => {
                if !waits && let Err(error) = amends::try_again(app, &reply).await {
                    return word(error);
                }
                (StatusCode::CREATED, reply).into_response()
            }
            Err(denial) => denial.respond(|error| match faults {
                Some(faults) if error.status == StatusCode::UNPROCESSABLE_ENTITY => error.respond_with(&faults),
                _ => word(error),
            }),
        }
    }

    /// `share` is for the memory that the zips unpack to.
    async fn check(&self, share: &mut Option<Share>) -> Result<Vec<Judged>, ApiError> {
        let (App { engine, judge0, guard, .. }, is_base64) = (&*self.app, self.query.is_on("base64_encoded"));
        let submissions = if self.is_batch { batch(&self.body)? } else { vec![single(&self.body)?] };
        let read = |attributes| Submission::read(attributes, is_base64, self.edition, engine, &judge0.callbacks);
        let submissions = submissions.into_iter().map(read).collect::<Result<Vec<_>, _>>()?;
        let zips = submissions.iter().flatten().flat_map(|submission| &submission.additional_files);
        let mut room = zips.map(|zip| archive::declared_size(&zip.0)).sum::<usize>().min(archive::ROOM);
        *share = Some(guard.make_room(self.caller.address, room as u64)?);
        let mut checked = Vec::new();
        for submission in submissions {
            checked.push(match submission {
                Ok(submission) => Accepted::new(engine, submission, &mut room).await?,
                Err(faults) => Err(faults),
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

fn faults_of(checked: &[Judged]) -> Vec<Value> {
    checked.iter().map(|checked| json!(checked.as_ref().err())).collect()
}

/// A batch is answered with a bare list.
fn shape(mut answers: Vec<Value>, is_batch: bool) -> Value {
    if is_batch { answers.into() } else { answers.pop().into() }
}

async fn enqueue(
    app: Arc<App>,
    turn: Turn,
    owner: Option<String>,
    checked: Vec<Judged>,
    route: &str,
    is_batch: bool,
) -> Result<Bytes, ApiError> {
    let desk = &app.judge0;
    let backlog = desk.store.backlog(&turn.caller).await.map_err(ApiError::internal)?;
    let (mut answers, mut records) = (faults_of(&checked), Vec::new());
    for (answer, checked) in answers.iter_mut().zip(checked) {
        let Ok(Accepted { mut submission, .. }) = checked else { continue };
        submission.charge = Charge::of(&app, &turn, route, submission.number_of_runs);
        let (record, ahead) =
            (record(&turn, owner.clone(), &submission)?, backlog.of_caller as i64 + records.len() as i64);
        *answer = json!({ "token": record.token });
        records.push(Record { rank: record.created_at + ahead * YIELDED_MS, ..record });
    }
    let full = |message| ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "overloaded", message);
    let ([of_caller, of_all], count) = (MOST_WAITING, records.len() as u64);
    if backlog.of_caller + count > of_caller || backlog.of_all + count > of_all {
        return Err(full("queue is full"));
    }
    if !desk.store.add(records).await.map_err(ApiError::internal)? {
        return Err(full(
            "there is no room for submissions until some expire; the operator's --submissions-mb raises it",
        ));
    }
    desk.arrivals.notify_one();
    to_json(&shape(answers, is_batch))
}

/// The caller waits, so the submission is stored only once it has run.
async fn run_now(
    app: Arc<App>,
    turn: Turn,
    owner: Option<String>,
    accepted: Accepted,
    view: View,
) -> Result<Bytes, ApiError> {
    let (desk, mut record) = (&app.judge0, record(&turn, owner, &accepted.submission)?);
    let (submission, verdict) = accepted.run(&app.engine, &turn, turn.slot().await?).await?;
    record.finish = Some(desk.finish(&verdict)?);
    // The caller has the result either way, and seldom asks for it again.
    match desk.store.add(vec![record.clone()]).await {
        Ok(true) => {}
        Ok(false) => tracing::warn!("there is no room to keep a submission; --submissions-mb raises it"),
        Err(error) => tracing::warn!(%error, "cannot keep a submission"),
    }
    desk.call_back(submission.callback_url.as_deref(), &record).await?;
    let not_text =
        || json!({ "error": format!("some attributes for this submission {NOT_TEXT}"), "token": record.token });
    to_json(&view.show(&record)?.map_or_else(not_text, Value::Object))
}

fn record(turn: &Turn, owner: Option<String>, submission: &Submission) -> Result<Record, ApiError> {
    Ok(Record {
        token: new_token(),
        owner,
        caller: turn.caller.clone(),
        created_at: now(),
        rank: 0,
        request: to_json(submission)?,
        claims: 0,
        lease_until: 0,
        finish: None,
    })
}
