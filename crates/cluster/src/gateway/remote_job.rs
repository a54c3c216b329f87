//! Keeps one job in the queue until it has an answer. JetStream replaces a lost worker, and this a lost ticket.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use metrics::counter;
use tokio::time::Instant;
use tollbox_engine::{Answer, Error, RemoteJob, Requirement};

use super::endpoint::Endpoint;
use super::state::{Gateway, LANE_REFUSED};
use crate::heartbeat::heartbeats;
use crate::wire::{self, FORMAT, JobSpec, Ticket};

/// A longer spec is fetched from the gateway, which keeps the queue small.
const MAX_INLINE_BYTES: usize = 64 << 10;
/// After this long with no message from a worker, we check that the ticket can still reach one.
const RECHECK_AFTER: Duration = Duration::from_secs(3);
/// How long a job waits for NATS to come back, and a live job for its worker to.
const OUTAGE_TIMEOUT: Duration = Duration::from_secs(10);
const QUEUE_TIMEOUT: Duration = Duration::from_secs(300);

struct Dispatcher<'a> {
    gateway: &'a Gateway,
    needs: Vec<Requirement>,
    /// An answer would come too late if no worker had started by then.
    start_by: Option<Instant>,
    queued: Option<Queued>,
    tickets: u32,
    /// When the job was last known to be in the queue, or with a worker.
    safe_at: Instant,
}

struct Queued {
    lane: Arc<str>,
    number: u64,
    ticket: Bytes,
}

pub(super) async fn run(gateway: &Gateway, remote_job: RemoteJob) -> Result<Answer, Error> {
    let RemoteJob { job, needs, policy, caller, deadline, time_needed, console, data } = remote_job;
    let now = Instant::now();
    let time_left = deadline.map(|deadline| deadline.saturating_duration_since(now.into_std()));
    let spec = wire::encode(&JobSpec { job, policy, caller, deadline: time_left.map(|left| SystemTime::now() + left) });
    let start_by = time_left.map(|left| now + left.saturating_sub(time_needed));
    let mut endpoint = Endpoint::open(gateway, spec, data, console, time_needed);
    let mut dispatcher = Dispatcher { gateway, needs, start_by, queued: None, tickets: 0, safe_at: now };
    dispatcher.enqueue(&endpoint).await?;
    let mut heartbeat = heartbeats();
    loop {
        if let Some(answer) = endpoint.serve_until(heartbeat.tick()).await? {
            return Ok(answer);
        }
        dispatcher.check(&endpoint).await?;
    }
}

impl Dispatcher<'_> {
    /// If NATS does not take the ticket, the next heartbeat tries again.
    async fn enqueue(&mut self, endpoint: &Endpoint<'_>) -> Result<(), Error> {
        let lane = self.gateway.roster.lock().pick_lane(&self.needs);
        let Some(lane) = lane else {
            let is_offered = self.gateway.roster.lock().offers(&self.needs);
            return Err(Error::Unavailable(if is_offered {
                LANE_REFUSED
            } else {
                "the workers that could run the job have left"
            }));
        };
        let ticket = wire::encode(&Ticket {
            format: FORMAT,
            endpoint: endpoint.subject.clone(),
            tries: self.tickets.max(endpoint.holders() as u32),
            live: endpoint.is_live,
            length: endpoint.spec.len(),
            spec: if endpoint.spec.len() <= MAX_INLINE_BYTES { endpoint.spec.clone() } else { Bytes::new() },
        });
        match self.gateway.queue.put(&lane, ticket.clone()).await {
            Ok(number) => {
                counter!("tollbox_tickets_total", "try" => if self.tickets == 0 { "first" } else { "again" })
                    .increment(1);
                (self.queued, self.safe_at) = (Some(Queued { lane, number, ticket }), Instant::now());
                self.tickets += 1;
            }
            Err(error) => tracing::warn!(%error, "cannot queue a job yet"),
        }
        Ok(())
    }

    async fn check(&mut self, endpoint: &Endpoint<'_>) -> Result<(), Error> {
        let (silence, is_started) = (endpoint.heard_at.elapsed(), endpoint.holders() > 0);
        self.safe_at = self.safe_at.max(endpoint.heard_at);
        if silence < RECHECK_AFTER && (is_started || self.queued.is_some()) {
            return Ok(());
        }
        if endpoint.is_live && is_started {
            return if silence < OUTAGE_TIMEOUT {
                Ok(())
            } else {
                Err(Error::Unavailable("the job's worker was lost"))
            };
        }
        if silence > QUEUE_TIMEOUT || (!is_started && self.start_by.is_some_and(|by| by < Instant::now())) {
            return Err(Error::Overloaded);
        }
        if self.safe_at.elapsed() > OUTAGE_TIMEOUT {
            return Err(Error::Unavailable("the job queue cannot be reached"));
        }
        if let Some(Queued { lane, number, ticket }) = &self.queued
            && self.gateway.roster.lock().serves(lane)
        {
            match self.gateway.queue.holds(*number, ticket).await {
                Some(true) => self.safe_at = Instant::now(),
                Some(false) => self.queued = None,
                None => {}
            }
        } else {
            self.queued = None;
        }
        if self.queued.is_none() { self.enqueue(endpoint).await } else { Ok(()) }
    }
}
