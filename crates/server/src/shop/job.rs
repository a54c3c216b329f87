//! A job as the cashier's work, and the time that a paying caller will wait for it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::time::{Instant, timeout_at};
use tollbox_engine::{Engine, Error, Plan, Slot};
use tollbox_pay::Work;

use super::respond::Failure;
use crate::Route;

/// Paying clients give up after 60 s.
pub(super) const PATIENCE: Duration = Duration::from_secs(55);
/// Kept back from the job, for its settlement.
const SETTLING: Duration = Duration::from_secs(8);
/// Left for verifying and queueing, however long the job's own limits are.
const LEAST_WAIT: Duration = Duration::from_secs(7);

pub(super) struct PaidJob {
    engine: Arc<Engine>,
    route: Route,
    plan: Plan,
    /// `None` for a call on a key, whose caller can wait.
    schedule: Option<Schedule>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Schedule {
    start_by: Instant,
    finish_by: Instant,
    answer_by: Instant,
}

impl Schedule {
    /// A caller who asks for limits that cannot fit in [`PATIENCE`] is taken to be willing to wait.
    fn new(arrived: Instant, needed: Duration) -> Self {
        let answer_by = arrived + PATIENCE.max(LEAST_WAIT + needed + SETTLING);
        Self { start_by: answer_by - SETTLING - needed, finish_by: answer_by - SETTLING, answer_by }
    }
}

impl PaidJob {
    /// Every 4xx of the job's comes from here, before anything has run. `arrived` starts an x402 call's clock.
    pub async fn accept(
        engine: &Arc<Engine>,
        route: Route,
        body: &[u8],
        arrived: Option<Instant>,
    ) -> Result<Self, Failure> {
        let plan = engine.accept(route.parse(body)?).await?;
        let schedule = arrived.map(|arrived| Schedule::new(arrived, plan.time_needed()));
        Ok(Self { engine: engine.clone(), route, plan, schedule })
    }

    pub fn answer_by(&self) -> Option<Instant> {
        self.schedule.map(|schedule| schedule.answer_by)
    }

    async fn slot(&self, payer: &str) -> Result<Slot, Error> {
        match self.schedule {
            Some(schedule) => {
                timeout_at(schedule.start_by, self.engine.slot(payer)).await.unwrap_or(Err(Error::Overloaded))
            }
            None => self.engine.slot(payer).await,
        }
    }
}

impl Work for PaidJob {
    type Error = Failure;

    /// The slot is given back: a wallet that is not trusted with a run may not hold one while it settles either.
    async fn has_room(&self, payer: &str) -> Result<(), Failure> {
        Ok(self.slot(payer).await.map(drop)?)
    }

    async fn run(self, payer: &str) -> Result<Bytes, Failure> {
        let slot = self.slot(payer).await?;
        if self.schedule.is_some() {
            tracing::info!(route = self.route.path(), payer, "running a paid job");
        }
        let finish_by = self.schedule.map(|schedule| schedule.finish_by.into_std());
        Ok(self.route.word(self.plan.run(slot, finish_by).await?)?)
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
