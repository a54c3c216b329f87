//! Keeps one job in the queue until it has an answer. JetStream replaces a worker; this replaces a ticket.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use metrics::counter;
use tokio::time::Instant;
use tollbox_engine::{Answer, Error, RemoteJob, Requirement};

use super::desk::Desk;
use super::{Gateway, LANE_REFUSED};
use crate::every;
use crate::wire::{self, FORMAT, Order, PULSE, Ticket};

/// A longer order is fetched from the gateway, which keeps the queue small.
const LONGEST_IN_TICKET: usize = 64 << 10;
/// With no word from a worker for this long, we look whether the ticket can still reach one.
const SUSPICIOUS: Duration = Duration::from_secs(3);
/// How long a job waits for NATS to come back, and a live job for its worker to.
const OUTAGE: Duration = Duration::from_secs(10);
const LONGEST_WAIT: Duration = Duration::from_secs(300);

struct Courier<'a> {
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

pub(super) async fn run(gateway: &Gateway, errand: RemoteJob) -> Result<Answer, Error> {
    let RemoteJob { job, needs, policy, caller, deadline, time_needed, console } = errand;
    let now = Instant::now();
    let time_left = deadline.map(|deadline| deadline.saturating_duration_since(now.into_std()));
    let order = wire::encode(&Order { job, policy, caller, deadline: time_left.map(|left| SystemTime::now() + left) });
    let start_by = time_left.map(|left| now + left.saturating_sub(time_needed));
    let mut desk = Desk::open(gateway, order, console, time_needed);
    let mut courier = Courier { gateway, needs, start_by, queued: None, tickets: 0, safe_at: now };
    courier.enqueue(&desk).await?;
    let mut pulse = every(PULSE);
    loop {
        if let Some(answer) = desk.serve_until(pulse.tick()).await? {
            return Ok(answer);
        }
        courier.look_after(&desk).await?;
    }
}

impl Courier<'_> {
    /// If NATS does not take the ticket, the next pulse tries again.
    async fn enqueue(&mut self, desk: &Desk<'_>) -> Result<(), Error> {
        let lane = self.gateway.roster.lock().board(&self.needs);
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
            desk: desk.subject.clone(),
            tries: self.tickets.max(desk.holders() as u32),
            live: desk.is_live,
            length: desk.order.len(),
            order: if desk.order.len() <= LONGEST_IN_TICKET { desk.order.clone() } else { Bytes::new() },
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

    async fn look_after(&mut self, desk: &Desk<'_>) -> Result<(), Error> {
        let (silence, is_started) = (desk.heard_at.elapsed(), desk.holders() > 0);
        self.safe_at = self.safe_at.max(desk.heard_at);
        match () {
            () if silence < SUSPICIOUS && (is_started || self.queued.is_some()) => return Ok(()),
            () if desk.is_live && is_started && silence < OUTAGE => return Ok(()),
            () if desk.is_live && is_started => return Err(Error::Unavailable("the job's worker was lost")),
            () if silence > LONGEST_WAIT => return Err(Error::Overloaded),
            () if !is_started && self.start_by.is_some_and(|by| by < Instant::now()) => return Err(Error::Overloaded),
            () if self.safe_at.elapsed() > OUTAGE => return Err(Error::Unavailable("the job queue cannot be reached")),
            () => {}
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
        if self.queued.is_none() { self.enqueue(desk).await } else { Ok(()) }
    }
}
