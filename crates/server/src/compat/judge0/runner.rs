//! Runs stored submissions: this server's own, and those that another took in or left unfinished.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tollbox_engine::{Engine, run_blocking};
use tollbox_pay::clock::{Millis, now};

use super::archive::MAX_UNPACKED_BYTES;
use super::job::{ReadySubmission, ValidSubmission};
use super::refunds;
use super::service::{Judge0, Service, new_token};
use super::submission::{Checked, Submission};
use super::verdict::Verdict;
use crate::admission::Permit;
use crate::http::ApiError;
use crate::submissions::Record;

const TICK: Duration = Duration::from_secs(1);
const LEASE: Millis = 6000;
const PURGE_INTERVAL: Duration = Duration::from_secs(5);
/// A submission that fails us this often, or whose server dies this often, is an internal error.
const MAX_CLAIMS: u32 = 5;

/// Dropping this kills the jobs, whose leases then lapse.
pub async fn run_queue(service: Arc<Service>) {
    tokio::join!(claim(&service), purge(&service.judge0));
}

async fn claim(service: &Arc<Service>) {
    let (judge0, mut running, mut was_failing) = (&service.judge0, JoinSet::new(), false);
    service.app.engine.until_loaded(None).await;
    loop {
        while running.len() < service.app.engine.slots() {
            let holder = new_token();
            let claimed = judge0.store.claim(&holder, now(), now() + LEASE).await;
            if let (false, Err(error)) = (std::mem::replace(&mut was_failing, claimed.is_err()), &claimed) {
                tracing::error!(%error, "cannot claim a submission");
            }
            let Ok(Some(record)) = claimed else { break };
            running.spawn(process(service.clone(), record, holder));
        }
        tokio::select! {
            Some(_) = running.join_next() => {}
            () = judge0.arrivals.notified() => {}
            () = sleep(TICK) => {}
        }
    }
}

async fn purge(judge0: &Judge0) {
    loop {
        if !judge0.store.purge(now()).await.unwrap_or(false) {
            sleep(PURGE_INTERVAL).await;
        }
    }
}

/// After a failure the lease is left to lapse, and so the submission is tried again.
async fn process(service: Arc<Service>, mut record: Record, holder: String) -> Result<(), ApiError> {
    let Service { app, judge0 } = &*service;
    let request = std::mem::take(&mut record.request);
    let submission = run_blocking(request.len(), move || serde_json::from_slice::<Submission>(&request)).await?;
    let submission = submission.map_err(ApiError::internal);
    let (callback_url, charge) =
        submission.as_ref().map(|it| (it.callback_url.clone(), it.charge.clone())).unwrap_or_default();
    let lost_lease = async {
        sleep(TICK).await;
        while judge0.store.renew(&record.token, &holder, now() + LEASE).await.unwrap_or(true) {
            sleep(TICK).await;
        }
    };
    let verdict = tokio::select! {
        verdict = async { judge(&app.engine, &record, &submission?).await } => verdict,
        () = lost_lease => return Ok(()),
    };
    let verdict = match verdict {
        Err(error) if record.claims >= MAX_CLAIMS => refunds::give_up(app, &record, charge, error).await?,
        verdict => verdict?,
    };
    let finish = record.finish.insert(judge0.finish(verdict).await?).clone();
    if judge0.store.finish(&record.token, &holder, finish).await.map_err(ApiError::internal)? {
        judge0.call_back(callback_url.as_deref(), &record).await?;
    }
    Ok(())
}

async fn judge(engine: &Arc<Engine>, record: &Record, submission: &Submission) -> Result<Verdict, ApiError> {
    if record.claims > MAX_CLAIMS {
        return Err(ApiError::internal("a submission was begun too often, and never finished"));
    }
    let permit = Permit::without_deadline(engine, &record.caller, None);
    let ready = loop {
        match prepare(engine, &permit, submission.clone()).await {
            // A gateway waits for its workers to come back.
            Err(error) if error.status == StatusCode::SERVICE_UNAVAILABLE => sleep(TICK).await,
            checked => break checked?,
        }
    };
    let ready = ready.map_err(|errors| ApiError::invalid(Vec::from_iter(errors.into_values().flatten()).join("; ")))?;
    ready.run(engine, &permit, permit.next_slot(None).await?).await
}

async fn prepare(engine: &Arc<Engine>, permit: &Permit, submission: Submission) -> Checked<ReadySubmission> {
    match ValidSubmission::new(engine, submission, &mut { MAX_UNPACKED_BYTES })? {
        Ok(valid) => valid.prepare(engine, permit).await,
        Err(errors) => Ok(Err(errors)),
    }
}
