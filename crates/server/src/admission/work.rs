//! What runs once a call is admitted.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use tokio::sync::Mutex;
use tokio::time::Instant;
use tollbox_engine::{Answer, Engine, Extras, ReadyJob, ValidJob, run_blocking};
use tollbox_pay::{Restrictions, Settlement};

use super::permit::{Permit, Schedule};
use super::reply::Rejection;
use crate::guard::Client;
use crate::http::ApiError;

type Step<T> = Box<dyn FnOnce(Permit) -> BoxFuture<'static, Result<T, ApiError>> + Send + Sync>;

/// A request that has passed the cheap checks. It returns the answer's body, as JSON; an error is never charged for.
pub struct Work {
    /// The longest that it runs, once it has a slot.
    time_needed: Duration,
    /// For each of its jobs.
    pub extras: Vec<Extras>,
    prepare: Step<Step<Bytes>>,
}

impl Work {
    /// `prepare` makes the costly checks. It comes after the payment is verified, and before any money moves.
    pub fn new<T: Send + Sync + 'static, Prepare, Run>(
        time_needed: Duration,
        prepare: impl FnOnce(Permit) -> Prepare + Send + Sync + 'static,
        run: impl FnOnce(Permit, T) -> Run + Send + Sync + 'static,
    ) -> Self
    where
        Prepare: Future<Output = Result<T, ApiError>> + Send + 'static,
        Run: Future<Output = Result<Bytes, ApiError>> + Send + 'static,
    {
        let prepare = async move |permit| {
            let prepared = prepare(permit).await?;
            Ok(Box::new(move |permit| Box::pin(run(permit, prepared)) as BoxFuture<_>) as Step<Bytes>)
        };
        Self { time_needed, extras: Vec::new(), prepare: Box::new(|permit| Box::pin(prepare(permit))) }
    }

    pub fn with_extras(self, extras: Vec<Extras>) -> Self {
        Self { extras, ..self }
    }

    /// One job, which `run` is given once it is planned.
    pub fn planned<Run: Future<Output = Result<Bytes, ApiError>> + Send + 'static>(
        job: ValidJob,
        run: impl FnOnce(Permit, ReadyJob) -> Run + Send + Sync + 'static,
    ) -> Self {
        let extras = vec![job.extras()];
        Self::new(job.time_needed(), async move |permit| permit.plan(job).await, run).with_extras(extras)
    }

    /// One job, whose answer `render` puts in the dialect.
    pub fn job(job: ValidJob, render: impl FnOnce(Answer) -> Result<Bytes, ApiError> + Send + Sync + 'static) -> Self {
        Self::planned(job, async move |permit, job| render_aside(permit.run(job).await?, render).await)
    }

    pub async fn run_free(self, permit: Permit) -> Result<Bytes, ApiError> {
        (self.prepare)(permit.clone()).await?(permit).await
    }

    /// `paid_at` starts an x402 call's clock.
    pub fn into_paid(
        self,
        engine: &Arc<Engine>,
        client: &Client,
        resource: &'static str,
        paid_at: Option<Instant>,
        restrictions: Restrictions,
    ) -> PaidWork {
        let mut permit = Permit::without_deadline(engine, "", Some(client.clone()));
        permit.restrictions = restrictions;
        permit.schedule = paid_at.map(|arrived| Schedule::new(resource, arrived, self.time_needed));
        PaidWork { stage: Mutex::new(Some(Stage::New(self.prepare))), permit, client: client.clone() }
    }
}

/// Writing a large answer takes too long for the threads that serve requests.
pub async fn render_aside(
    answer: Answer,
    render: impl FnOnce(Answer) -> Result<Bytes, ApiError> + Send + 'static,
) -> Result<Bytes, ApiError> {
    run_blocking(answer.size(), || render(answer)).await?
}

/// Work as the payment service takes it.
pub struct PaidWork {
    stage: Mutex<Option<Stage>>,
    /// Lacks its caller until the payer is proved.
    permit: Permit,
    client: Client,
}

enum Stage {
    New(Step<Step<Bytes>>),
    Prepared(Step<Bytes>),
}

impl PaidWork {
    pub fn answer_by(&self) -> Option<Instant> {
        self.permit.schedule.map(|schedule| schedule.answer_by)
    }

    fn permit(&self, payer: &str, settlement: Option<Settlement>) -> Permit {
        let mut permit = self.permit.clone();
        (permit.caller, permit.settlement) = (payer.into(), settlement);
        permit
    }

    /// The call counts against the payer's rate only here, once the payer is proved and before any money moves.
    async fn prepare(&self, permit: &Permit) -> Result<Step<Bytes>, ApiError> {
        match self.stage.lock().await.take() {
            Some(Stage::New(prepare)) => {
                if permit.settlement.is_none() {
                    self.client.count_call(&permit.caller)?;
                }
                self.client.offload(prepare(permit.clone())).await
            }
            Some(Stage::Prepared(run)) => Ok(run),
            None => Err(ApiError::internal("work that has failed was asked for again")),
        }
    }
}

impl tollbox_pay::Work for PaidWork {
    type Error = Rejection;

    /// The slot is released: a wallet that is not trusted with a run may not hold one while it settles either.
    async fn has_room(&self, payer: &str) -> Result<(), Rejection> {
        let permit = self.permit(payer, None);
        let run = self.prepare(&permit).await?;
        *self.stage.lock().await = Some(Stage::Prepared(run));
        Ok(permit.wait_for_slot().await.map(drop).map_err(ApiError::from)?)
    }

    async fn run(self, payer: &str, settled: Option<Settlement>) -> Result<Bytes, Rejection> {
        let permit = self.permit(payer, settled);
        let run = self.prepare(&permit).await?;
        Ok(self.client.offload(run(permit)).await?)
    }

    fn ran_out_of_time(rejection: &Rejection) -> bool {
        rejection.error.ran_out_of_time
    }
}
