//! The side that has the callers, and runs no code.

mod desk;
mod errand;
mod queue;
mod roster;

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use async_nats::{Client, Message, Subject, Subscriber};
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use metrics::gauge;
use parking_lot::Mutex;
use queue::Queue;
use roster::{News, Roster};
use tokio::sync::{Notify, mpsc};
use tollbox_engine::{Answer, Engine, Error, RemoteJob, Requirement, Workers};

use crate::link::is_connected;
use crate::wire::{self, ANNOUNCEMENTS, GATEWAYS, PULSE, Reply, WORKERS};
use crate::{Link, every, random_id};

const LANE_REFUSED: &str = "the job queue cannot be set up for the workers";

struct Gateway {
    client: Client,
    queue: Queue,
    roster: Mutex<Roster>,
    /// Followed by a job's id, this is the subject of its desk.
    desks: String,
    /// By subject, where each job in hand gets its workers' requests.
    inboxes: Mutex<HashMap<String, mpsc::Sender<Message>>>,
    new_lane: Notify,
}

/// Connects, and returns the engine that `start` makes, which from then on offers what the live workers have.
pub async fn open_gateway(
    link: &Link,
    start: impl FnOnce(Arc<dyn Workers>) -> Arc<Engine>,
) -> Result<Arc<Engine>, String> {
    let address = format!("{GATEWAYS}{}", random_id());
    let client = link.connect(&format!("{address}.inbox")).await?;
    let queue = Queue::open(client.clone()).await?;
    let desks = format!("{address}.job.");
    let asks = client.subscribe(format!("{desks}*")).await.map_err(|error| error.to_string())?;
    let announcements = client.subscribe(ANNOUNCEMENTS).await.map_err(|error| error.to_string())?;
    let (roster, inboxes, new_lane) = Default::default();
    let gateway = Arc::new(Gateway { client, queue, roster, desks, inboxes, new_lane });
    let engine = start(gateway.clone());
    tokio::spawn(gateway.clone().route(asks));
    tokio::spawn(gateway.clone().follow_workers(announcements, Arc::downgrade(&engine)));
    tokio::spawn(gateway.tend_queue());
    // By then each worker has spoken, so that no language is missing only because we are new.
    tokio::time::sleep(PULSE * 5 / 4).await;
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
        roster.board(&[]).map(drop).ok_or(Error::Unavailable(LANE_REFUSED))
    }

    fn can_run(&self, needs: &[Requirement]) -> bool {
        self.roster.lock().offers(needs)
    }

    fn run(&self, errand: RemoteJob) -> BoxFuture<'_, Result<Answer, Error>> {
        Box::pin(errand::run(self, errand))
    }
}

impl Gateway {
    async fn route(self: Arc<Self>, mut asks: Subscriber) {
        while let Some(ask) = asks.next().await {
            let inbox = self.inboxes.lock().get(ask.subject.as_str()).cloned();
            match inbox.as_ref().map(mpsc::Sender::try_reserve) {
                Some(Ok(room)) => room.send(ask),
                Some(Err(mpsc::error::TrySendError::Full(()))) => reply(&self.client, ask.reply, &Reply::Again).await,
                Some(Err(_)) | None => reply(&self.client, ask.reply, &Reply::Stop).await,
            }
        }
    }

    async fn follow_workers(self: Arc<Self>, mut announcements: Subscriber, engine: Weak<Engine>) {
        let mut pulse = every(PULSE);
        loop {
            let news = tokio::select! {
                biased;
                Some(message) = announcements.next() => match wire::decode(&message.payload) {
                    Ok(announcement) => self.roster.lock().hear(announcement),
                    Err(_) => News::None,
                },
                // Silence says nothing of the workers while we could not have heard them.
                _ = pulse.tick() => if is_connected(&self.client) { self.roster.lock().age() } else { News::None },
            };
            match (news, engine.upgrade()) {
                (_, None) => return,
                (News::None, _) => {}
                (News::Stranger(address), _) => tell(&self.client, address.into(), Bytes::new()).await,
                (News::Changed, Some(engine)) => {
                    let roster = self.roster.lock();
                    tracing::info!(workers = roster.workers(), slots = roster.slots(), "the workers have changed");
                    gauge!("tollbox_workers").set(roster.workers() as f64);
                    engine.restock(roster.stock(), roster.slots());
                    self.new_lane.notify_one();
                }
            }
        }
    }

    async fn tend_queue(self: Arc<Self>) {
        loop {
            if is_connected(&self.client) {
                let lanes = self.roster.lock().lanes();
                let failures = self.queue.maintain(lanes).await;
                self.roster.lock().record_setup(&failures);
            }
            _ = tokio::time::timeout(PULSE, self.new_lane.notified()).await;
        }
    }
}

async fn reply(client: &Client, asker: Option<Subject>, reply: &Reply) {
    if let Some(asker) = asker {
        tell(client, asker, wire::encode(reply)).await;
    }
}

/// A worker names the subject, and must not have us publish where it may not. One that misses this asks again.
async fn tell(client: &Client, worker: Subject, payload: Bytes) {
    if worker.starts_with(WORKERS) && is_connected(client) {
        _ = client.publish(worker, payload).await;
    }
}
