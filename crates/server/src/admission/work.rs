//! What runs once a call is admitted, and the time that a paying caller will wait for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use tokio::time::{Instant, timeout_at};
use tollbox_engine::{Answer, Engine, Error, Plan, Slot};
use tollbox_pay::Settlement;

use super::{Caller, Rejection};
use crate::guard::Reservation;
use crate::{ApiError, App, Guard};

/// Paying clients give up after 60 s.
pub(crate) const CLIENT_TIMEOUT: Duration = Duration::from_secs(55);
/// Kept back from the job, for its settlement.
const SETTLEMENT_TIME: Duration = Duration::from_secs(8);
/// Left for verifying and queueing, however long the job's own limits are.
const MIN_QUEUE_TIME: Duration = Duration::from_secs(7);
const RETRY_INTERVAL: Duration = Duration::from_millis(100);

/// A request that nothing is wrong with. It gives the answer's body, as JSON; an error is never charged for.
pub(crate) struct Work {
    /// The longest that it runs, once it has a slot.
    needs: Duration,
    run: Box<dyn FnOnce(Permit) -> BoxFuture<'static, Result<Bytes, ApiError>> + Send + Sync>,
}

/// The right to run jobs, which only the door gives out.
pub(crate) struct Permit {
    engine: Arc<Engine>,
    /// The key's id, else the payer, else the address.
    pub caller: String,
    /// Of a payment that was settled first.
    pub settlement: Option<Settlement>,
    /// `None` unless the call is paid over x402: other callers can wait.
    schedule: Option<Schedule>,
    resource: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Schedule {
    start_by: Instant,
    finish_by: Instant,
    answer_by: Instant,
}

impl Schedule {
    /// A caller who asks for limits that cannot fit in [`CLIENT_TIMEOUT`] is taken to be willing to wait.
    fn new(arrived: Instant, needed: Duration) -> Self {
        let answer_by = arrived + CLIENT_TIMEOUT.max(MIN_QUEUE_TIME + needed + SETTLEMENT_TIME);
        Self { start_by: answer_by - SETTLEMENT_TIME - needed, finish_by: answer_by - SETTLEMENT_TIME, answer_by }
    }
}

impl Work {
    pub fn new<Run>(needs: Duration, run: impl FnOnce(Permit) -> Run + Send + Sync + 'static) -> Self
    where
        Run: Future<Output = Result<Bytes, ApiError>> + Send + 'static,
    {
        Self { needs, run: Box::new(|permit| Box::pin(run(permit))) }
    }

    /// One job, whose answer `render` puts in the dialect.
    pub fn job(plan: Plan, render: impl FnOnce(Answer) -> Result<Bytes, ApiError> + Send + Sync + 'static) -> Self {
        Self::new(plan.time_needed(), async move |permit| render(permit.run(plan).await?))
    }

    /// Runs it for nothing.
    pub async fn run_free(self, engine: &Arc<Engine>, caller: &str) -> Result<Bytes, ApiError> {
        (self.run)(Permit::without_deadline(engine, caller)).await
    }

    /// `paid_at` starts an x402 call's clock.
    pub fn into_paid(self, app: &App, caller: &Caller, resource: &'static str, paid_at: Option<Instant>) -> PaidWork {
        let schedule = paid_at.map(|arrived| Schedule::new(arrived, self.needs));
        let (engine, guard, _reservation) = (app.engine.clone(), app.guard.clone(), caller.reservation.clone());
        PaidWork { work: self, engine, guard, is_counted: false.into(), resource, schedule, _reservation }
    }
}

impl Permit {
    /// For work that is free, or was paid for when it was stored.
    pub fn without_deadline(engine: &Arc<Engine>, caller: &str) -> Self {
        Self { engine: engine.clone(), caller: caller.into(), settlement: None, schedule: None, resource: "" }
    }

    pub async fn run(&self, plan: Plan) -> Result<Answer, Error> {
        plan.run(self.slot().await?, self.finish_by()).await
    }

    /// Refuses if the work could not start in time.
    pub async fn slot(&self) -> Result<Slot, Error> {
        let slot = self.wait().await?;
        if self.schedule.is_some() {
            tracing::info!(route = self.resource, payer = self.caller, "running a paid job");
        }
        Ok(slot)
    }

    /// A slot for work that is under way, which a full queue does not turn back.
    pub async fn next_slot(&self, start_by: Option<std::time::Instant>) -> Result<Slot, Error> {
        by(start_by.map(Instant::from_std), async {
            loop {
                match self.engine.slot(&self.caller).await {
                    Err(Error::Overloaded) => tokio::time::sleep(RETRY_INTERVAL).await,
                    outcome => return outcome,
                }
            }
        })
        .await
    }

    async fn wait(&self) -> Result<Slot, Error> {
        by(self.schedule.map(|schedule| schedule.start_by), self.engine.slot(&self.caller)).await
    }

    pub fn finish_by(&self) -> Option<std::time::Instant> {
        self.schedule.map(|schedule| schedule.finish_by.into_std())
    }
}

async fn by(deadline: Option<Instant>, slot: impl Future<Output = Result<Slot, Error>>) -> Result<Slot, Error> {
    match deadline {
        Some(deadline) => timeout_at(deadline, slot).await.unwrap_or(Err(Error::Overloaded)),
        None => slot.await,
    }
}

/// Work as the payment service takes it.
pub(crate) struct PaidWork {
    work: Work,
    engine: Arc<Engine>,
    guard: Arc<Guard>,
    is_counted: AtomicBool,
    resource: &'static str,
    schedule: Option<Schedule>,
    /// Paid work outlasts a caller who leaves.
    _reservation: Option<Arc<Reservation>>,
}

impl PaidWork {
    pub fn answer_by(&self) -> Option<Instant> {
        self.schedule.map(|schedule| schedule.answer_by)
    }

    /// Only once the payer is proved, so that nobody can spend another's rate, and before any money moves.
    fn count(&self, payer: &str) -> Result<(), ApiError> {
        if self.is_counted.swap(true, Ordering::Relaxed) { Ok(()) } else { self.guard.count(payer) }
    }

    fn permit(&self, payer: &str, settlement: Option<Settlement>) -> Permit {
        Permit {
            settlement,
            schedule: self.schedule,
            resource: self.resource,
            ..Permit::without_deadline(&self.engine, payer)
        }
    }
}

impl tollbox_pay::Work for PaidWork {
    type Error = Rejection;

    /// The slot is given back: a wallet that is not trusted with a run may not hold one while it settles either.
    async fn has_room(&self, payer: &str) -> Result<(), Rejection> {
        self.count(payer)?;
        Ok(self.permit(payer, None).wait().await.map(drop).map_err(ApiError::from)?)
    }

    async fn run(self, payer: &str, settled: Option<Settlement>) -> Result<Bytes, Rejection> {
        if settled.is_none() {
            self.count(payer)?;
        }
        let permit = self.permit(payer, settled);
        Ok((self.work.run)(permit).await?)
    }
}

#[cfg(test)]
mod tests {
    use tollbox_engine::Policy;

    use super::*;

    #[test]
    fn the_default_limits_fit_in_a_clients_patience_and_longer_ones_extend_it() {
        let (now, limits) = (Instant::now(), Policy::DEFAULT.defaults);
        let build_and_run = Duration::from_millis(limits.compile_timeout_ms + limits.timeout_ms);
        assert_eq!(Schedule::new(now, build_and_run).answer_by, now + Duration::from_secs(55));
        assert_eq!(Schedule::new(now, Duration::from_secs(10)).start_by, now + Duration::from_secs(37));
        assert_eq!(Schedule::new(now, Duration::from_secs(120)).answer_by, now + Duration::from_secs(135));
    }
}
