//! The right to plan and run jobs, and the time that a paying caller will wait for them.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};
use tollbox_engine::{Answer, Engine, Error, ReadyJob, Slot, ValidJob};
use tollbox_pay::{Restrictions, Settlement};

use super::restrictions;
use crate::guard::Client;
use crate::http::ApiError;

/// Paying clients give up after 60 s.
pub const CLIENT_TIMEOUT: Duration = Duration::from_secs(55);
/// Kept back from the job, for its settlement.
const SETTLEMENT_TIME: Duration = Duration::from_secs(8);
/// Left for verifying and queueing, however long the job's own limits are.
const MIN_QUEUE_TIME: Duration = Duration::from_secs(7);
const RETRY_INTERVAL: Duration = Duration::from_millis(100);

/// Work gets one only once its call is known to be free, or its payment or balance has been checked.
#[derive(Clone)]
pub struct Permit {
    engine: Arc<Engine>,
    /// The key's id, else the payer, else the address.
    pub caller: String,
    /// Those of the key that pays.
    pub restrictions: Restrictions,
    /// The request that waits for the answer, if one does.
    client: Option<Client>,
    /// Set if the payment was settled first.
    pub settlement: Option<Settlement>,
    /// `None` unless the call is paid over x402: other callers can wait.
    pub(super) schedule: Option<Schedule>,
}

#[derive(Clone, Copy)]
pub(super) struct Schedule {
    /// What is being bought, for the log.
    resource: &'static str,
    start_by: Instant,
    finish_by: Instant,
    pub answer_by: Instant,
}

impl Schedule {
    /// A caller who asks for limits that cannot fit in [`CLIENT_TIMEOUT`] is taken to be willing to wait.
    pub fn new(resource: &'static str, arrived: Instant, needed: Duration) -> Self {
        let answer_by = arrived + CLIENT_TIMEOUT.max(MIN_QUEUE_TIME + needed + SETTLEMENT_TIME);
        Self {
            resource,
            start_by: answer_by - SETTLEMENT_TIME - needed,
            finish_by: answer_by - SETTLEMENT_TIME,
            answer_by,
        }
    }
}

impl Permit {
    /// For work that is free, or was paid for when it was stored.
    pub fn without_deadline(engine: &Arc<Engine>, caller: &str, client: Option<Client>) -> Self {
        let restrictions = Restrictions::default();
        Self { engine: engine.clone(), caller: caller.into(), restrictions, client, settlement: None, schedule: None }
    }

    pub async fn plan(&self, job: ValidJob) -> Result<ReadyJob, ApiError> {
        let job = by(self.start_by(), restrictions::apply(&self.restrictions, job)?.plan(&self.caller)).await?;
        self.reserve(job.generated_bytes())?;
        Ok(job)
    }

    /// Counts what the request has grown by against the memory for requests.
    pub fn reserve(&self, bytes: usize) -> Result<(), ApiError> {
        self.client.as_ref().map_or(Ok(()), |client| client.reserve(bytes as u64))
    }

    pub async fn run(&self, job: ReadyJob) -> Result<Answer, Error> {
        job.run(self.slot().await?, self.finish_by()).await
    }

    /// Refuses if the work could not start in time.
    pub async fn slot(&self) -> Result<Slot, Error> {
        let slot = self.wait_for_slot().await?;
        if let Some(schedule) = self.schedule {
            tracing::info!(route = schedule.resource, payer = self.caller, "running a paid job");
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

    /// Work that is paid for already runs to its end, and its buyer can come back for the result.
    pub fn finish_by(&self) -> Option<std::time::Instant> {
        self.schedule.filter(|_| self.settlement.is_none()).map(|schedule| schedule.finish_by.into_std())
    }

    /// A caller who leaves large answers unread waits for that without a slot, and so holds up nobody else.
    pub(super) async fn wait_for_slot(&self) -> Result<Slot, Error> {
        by(self.start_by(), async {
            loop {
                let slot = self.engine.slot(&self.caller).await?;
                let Some(client) = self.client.as_ref().filter(|client| client.has_too_much_unread()) else {
                    return Ok(slot);
                };
                drop(slot);
                client.wait_for_reads().await;
            }
        })
        .await
    }

    fn start_by(&self) -> Option<Instant> {
        self.schedule.map(|schedule| schedule.start_by)
    }
}

async fn by<T>(deadline: Option<Instant>, wait: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    match deadline {
        Some(deadline) => timeout_at(deadline, wait).await.unwrap_or(Err(Error::Overloaded)),
        None => wait.await,
    }
}

#[cfg(test)]
mod tests {
    use tollbox_engine::Policy;

    use super::*;

    #[test]
    fn the_default_limits_fit_in_a_clients_timeout_and_longer_ones_extend_it() {
        let (now, limits) = (Instant::now(), Policy::DEFAULT.defaults);
        let build_and_run = Duration::from_millis(limits.compile_timeout_ms + limits.timeout_ms);
        assert_eq!(Schedule::new("", now, build_and_run).answer_by, now + Duration::from_secs(55));
        assert_eq!(Schedule::new("", now, Duration::from_secs(10)).start_by, now + Duration::from_secs(37));
        assert_eq!(Schedule::new("", now, Duration::from_secs(120)).answer_by, now + Duration::from_secs(135));
    }
}
