//! Runs stored submissions: this server's own, and those that another took in or left unfinished.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tollbox_pay::clock::Millis;

use super::job::Accepted;
use super::submission::Submission;
use super::verdict::Verdict;
use super::{archive, new_token, now, refunds};
use crate::admission::Permit;
use crate::submissions::Record;
use crate::{ApiError, App};

const TICK: Duration = Duration::from_secs(1);
const LEASE: Millis = 6000;
const PURGE_EVERY: Duration = Duration::from_secs(5);
/// A submission that fails us this often, or whose server dies this often, is an internal error.
const MOST_CLAIMS: u32 = 5;

/// Dropping this kills the jobs, whose leases then lapse.
pub async fn run(app: Arc<App>) {
    tokio::join!(claim(&app), purge(&app));
}

async fn claim(app: &Arc<App>) {
    let (judge0, mut running, mut was_failing) = (&app.judge0, JoinSet::new(), false);
    loop {
        while running.len() < app.engine.slots() {
            let holder = new_token();
            let claimed = judge0.store.claim(&holder, now(), now() + LEASE).await;
            if let (false, Err(error)) = (std::mem::replace(&mut was_failing, claimed.is_err()), &claimed) {
                tracing::error!(%error, "cannot claim a submission");
            }
            let Ok(Some(record)) = claimed else { break };
            running.spawn(attend(app.clone(), record, holder));
        }
        tokio::select! {
            Some(_) = running.join_next() => {}
            () = judge0.arrivals.notified() => {}
            () = sleep(TICK) => {}
        }
    }
}

async fn purge(app: &App) {
    loop {
        if !app.judge0.store.purge(now()).await.unwrap_or(false) {
            sleep(PURGE_EVERY).await;
        }
    }
}

/// After a failure the lease is left to lapse, and so the submission is tried again.
async fn attend(app: Arc<App>, mut record: Record, holder: String) -> Result<(), ApiError> {
    let judge0 = &app.judge0;
    let lost_lease = async {
        sleep(TICK).await;
        while judge0.store.renew(&record.token, &holder, now() + LEASE).await.unwrap_or(true) {
            sleep(TICK).await;
        }
    };
    let submission: Result<Submission, _> = serde_json::from_slice(&record.request).map_err(ApiError::internal);
    let (callback_url, charge) =
        submission.as_ref().map(|it| (it.callback_url.clone(), it.charge.clone())).unwrap_or_default();
    let verdict = tokio::select! {
        verdict = async { judge(&app, &record, &submission?).await } => verdict,
        () = lost_lease => return Ok(()),
    };
    let verdict = match verdict {
        Err(error) if record.claims >= MOST_CLAIMS => refunds::give_up(&app, &record, charge, error).await?,
        verdict => verdict?,
    };
    let finish = record.finish.insert(judge0.finish(&verdict)?).clone();
    if judge0.store.finish(&record.token, &holder, finish).await.map_err(ApiError::internal)? {
        judge0.call_back(callback_url.as_deref(), &record).await?;
    }
    Ok(())
}

async fn judge(app: &App, record: &Record, submission: &Submission) -> Result<Verdict, ApiError> {
    if record.claims > MOST_CLAIMS {
        return Err(ApiError::internal("a submission was begun too often, and never finished"));
    }
    let accepted = loop {
        match Accepted::new(&app.engine, submission.clone(), &mut { archive::ROOM }).await {
            // A gateway waits for its workers to come back.
            Err(error) if error.status == StatusCode::SERVICE_UNAVAILABLE => sleep(TICK).await,
            checked => break checked?,
        }
    };
    let accepted =
        accepted.map_err(|errors| ApiError::invalid(Vec::from_iter(errors.into_values().flatten()).join("; ")))?;
    let permit = Permit::without_deadline(&app.engine, &record.caller);
    Ok(accepted.run(&app.engine, &permit, permit.next_slot(None).await?).await?.1)
}
