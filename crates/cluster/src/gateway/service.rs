//! Opens a gateway, and runs its background tasks.

use std::sync::{Arc, Weak};

use async_nats::Subscriber;
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use metrics::gauge;
use tokio::sync::mpsc;
use tollbox_engine::session::random_id;
use tollbox_engine::{Answer, Engine, Error, RemoteJob, Requirement, Workers};

use super::queue::Queue;
use super::remote_job;
use super::roster::RosterEvent;
use super::state::{Gateway, LANE_REFUSED, publish, reply};
use crate::connection::{NatsConfig, is_connected};
use crate::error::Error as ClusterError;
use crate::heartbeat::{HEARTBEAT, heartbeats};
use crate::wire::{self, ANNOUNCEMENTS, GATEWAYS, Reply};

/// Connects, and returns the engine that `start` makes, which from then on offers what the live workers have.
pub async fn open_gateway(
    config: &NatsConfig,
    start: impl FnOnce(Arc<dyn Workers>) -> Arc<Engine>,
) -> Result<Arc<Engine>, ClusterError> {
    let address = format!("{GATEWAYS}{}", random_id());
    let client = config.connect(&format!("{address}.inbox")).await?;
    let queue = Queue::open(client.clone()).await?;
    let endpoints = format!("{address}.job.");
    let requests = client.subscribe(format!("{endpoints}*")).await?;
    let announcements = client.subscribe(ANNOUNCEMENTS).await?;
    let (roster, inboxes, new_lane) = Default::default();
    let gateway = Arc::new(Gateway { client, queue, roster, endpoints, inboxes, new_lane });
    let engine = start(gateway.clone());
    tokio::spawn(gateway.clone().route(requests));
    tokio::spawn(gateway.clone().follow_workers(announcements, Arc::downgrade(&engine)));
    tokio::spawn(gateway.maintain_queue());
    // By then each worker has announced itself, so no language is missing only because this gateway is new.
    tokio::time::sleep(HEARTBEAT * 5 / 4).await;
    Ok(engine)
}

impl Workers for Gateway {
    fn check(&self) -> Result<(), Error> {
        if !is_connected(&self.client) {
            return Err(Error::Unavailable("the job queue cannot be reached"));
        }
        let roster = self.roster.lock();
        if roster.workers() == 0 {
            return Err(Error::Unavailable("no worker is connected"));
        }
        roster.pick_lane(&[]).map(drop).ok_or(Error::Unavailable(LANE_REFUSED))
    }

    fn can_run(&self, needs: &[Requirement]) -> bool {
        self.roster.lock().offers(needs)
    }

    fn run(&self, remote_job: RemoteJob) -> BoxFuture<'_, Result<Answer, Error>> {
        Box::pin(remote_job::run(self, remote_job))
    }
}

impl Gateway {
    async fn route(self: Arc<Self>, mut requests: Subscriber) {
        while let Some(request) = requests.next().await {
            let inbox = self.inboxes.lock().get(request.subject.as_str()).cloned();
            match inbox.as_ref().map(mpsc::Sender::try_reserve) {
                Some(Ok(room)) => room.send(request),
                Some(Err(mpsc::error::TrySendError::Full(()))) => {
                    reply(&self.client, request.reply, &Reply::Again).await
                }
                Some(Err(_)) | None => reply(&self.client, request.reply, &Reply::Stop).await,
            }
        }
    }

    async fn follow_workers(self: Arc<Self>, mut announcements: Subscriber, engine: Weak<Engine>) {
        let mut heartbeat = heartbeats();
        loop {
            let event = tokio::select! {
                biased;
                Some(message) = announcements.next() => match wire::decode(&message.payload) {
                    Ok(announcement) => self.roster.lock().update(announcement),
                    Err(_) => RosterEvent::None,
                },
                // Silence says nothing of the workers while we could not have heard them.
                _ = heartbeat.tick() => if is_connected(&self.client) { self.roster.lock().age() } else { RosterEvent::None },
            };
            match (event, engine.upgrade()) {
                (_, None) => return,
                (RosterEvent::None, _) => {}
                (RosterEvent::UnknownLane(address), _) => publish(&self.client, address.into(), Bytes::new()).await,
                (RosterEvent::Changed, Some(engine)) => {
                    let roster = self.roster.lock();
                    // First, so that a worker that is counted can be called.
                    engine.set_workers(roster.toolchains(), roster.slots());
                    tracing::info!(workers = roster.workers(), slots = roster.slots(), "the workers have changed");
                    gauge!("tollbox_workers").set(roster.workers() as f64);
                    self.new_lane.notify_one();
                }
            }
        }
    }

    async fn maintain_queue(self: Arc<Self>) {
        loop {
            if is_connected(&self.client) {
                let lanes = self.roster.lock().lanes();
                let failures = self.queue.maintain(lanes).await;
                self.roster.lock().record_setup(&failures);
            }
            _ = tokio::time::timeout(HEARTBEAT, self.new_lane.notified()).await;
        }
    }
}
