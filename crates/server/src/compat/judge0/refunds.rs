//! A queued submission is paid for ahead, so its buyer is owed something if we then fail to run it. A key gets its
//! credit back. We cannot pay a wallet, so its payment stays good: sending it again queues the submission again.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tollbox_pay::Usdc;
use tollbox_pay::clock::now;
use tollbox_pay::ledger::Refund;

use super::verdict::{INTERNAL_ERROR, Verdict};
use crate::admission::{Permit, Reply};
use crate::submissions::Record;
use crate::{ApiError, App, Route};

/// How a queued submission was paid for. This is stored with it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Charge {
    Credit { route: String, units: u64 },
    Payment,
}

impl Charge {
    /// `None` if runs are free.
    pub fn of(app: &App, permit: &Permit, route: &str, runs: u64) -> Option<Self> {
        let units = app.billing.as_ref()?.price(Route::Execute).units() * runs;
        let charge =
            if permit.settlement.is_some() { Self::Payment } else { Self::Credit { route: route.into(), units } };
        (units > 0).then_some(charge)
    }
}

/// The verdict on a submission that we cannot run. It comes only once amends are made, and they are never made twice.
pub async fn give_up(app: &App, record: &Record, charge: Option<Charge>, cause: ApiError) -> Result<Verdict, ApiError> {
    let note = match (charge, &app.billing) {
        (Some(Charge::Credit { route, units }), Some(billing)) => {
            let (id, key, amount) = (record.token.clone(), record.caller.clone(), Usdc::from_units(units));
            billing.payments.refund(&Refund { id, key, route, amount, sold_at: record.created_at }).await?;
            "\nThis submission has cost nothing."
        }
        (Some(Charge::Payment), _) => "\nThe payment is still good: send the same request with it, to try again.",
        _ => "",
    };
    Ok(Verdict::internal_error(cause.message + note))
}

/// If `reply` gives again the tokens that a payment bought, queues those that were given up.
pub async fn try_again(app: &App, reply: &Reply) -> Result<(), ApiError> {
    if !reply.paid.as_ref().is_some_and(|paid| paid.replayed && paid.settlement.is_some()) {
        return Ok(());
    }
    let (judge0, answer) = (&app.judge0, read(&reply.body)?);
    let answers = answer.as_array().map_or(std::slice::from_ref(&answer), Vec::as_slice);
    for token in answers.iter().filter_map(|answer| answer["token"].as_str()) {
        let record = judge0.store.get(token, now()).await.map_err(ApiError::internal)?;
        if let Some(finish) = record.and_then(|record| record.finish)
            && read(&finish.result)?["status_id"] == INTERNAL_ERROR
        {
            judge0.store.reopen(token, finish.at, now()).await.map_err(ApiError::internal)?;
            judge0.arrivals.notify_one();
        }
    }
    Ok(())
}

fn read(json: &[u8]) -> Result<Value, ApiError> {
    serde_json::from_slice(json).map_err(ApiError::internal)
}
