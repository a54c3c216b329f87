//! A worker announces what it has, and pulls one ticket for each free slot.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use async_nats::{Client, Message, StatusCode, Subscriber};
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{sleep, timeout};
use tollbox_engine::Engine;
use tollbox_engine::session::random_id;

use super::{job, sessions};
use crate::connection::{NatsConfig, is_connected};
use crate::error::Error;
use crate::heartbeat::{HEARTBEAT, heartbeats};
use crate::wire::{self, ANNOUNCEMENTS, Announcement, FORMAT, SESSION_CALLS, STREAM, WORKERS};

/// One ticket, or a 408 after a second.
const PULL: &str = r#"{"batch":1,"expires":1000000000}"#;
/// Before pulling again from a lane that no gateway has set up yet.
const RETRY_DELAY: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub struct Worker {
    client: Client,
    engine: Arc<Engine>,
    address: String,
}

/// Held by each task, so that a worker that drains can wait for them all.
type Busy = mpsc::Sender<()>;

impl Worker {
    /// All that it listens to is below `tollbox.worker.NAME`. The name is by default the user in the config's URL.
    pub async fn connect(config: &NatsConfig, name: Option<String>, engine: Arc<Engine>) -> Result<Self, Error> {
        let name = name.or(config.user()).unwrap_or("worker".into());
        if name.split('.').any(str::is_empty) || name.contains(|c: char| !c.is_ascii_graphic() || "*>".contains(c)) {
            return Err(Error::WorkerName(name));
        }
        let address = format!("{WORKERS}{name}.{}", random_id());
        Ok(Self { client: config.connect(&format!("{address}.inbox")).await?, engine, address })
    }

    /// Works until `stop`, and then finishes the jobs in flight.
    pub async fn serve(self, stop: impl Future) -> Result<(), Error> {
        let queries = self.client.subscribe(self.address.clone()).await?;
        let session_calls = self.client.subscribe(format!("{}{SESSION_CALLS}*", self.address)).await?;
        let (lane, (busy, mut all_idle)) = (watch::Sender::new(None), mpsc::channel(1));
        lane.send_replace(Some(wire::lane_of(&self.toolchains())));
        for _ in 0..self.engine.slots() {
            tokio::spawn(self.clone().run_slot(lane.subscribe(), busy.clone()));
        }
        drop(busy);
        let outcome = tokio::select! {
            () = self.keep_announcing(queries, &lane) => Err(Error::Closed),
            () = sessions::serve(self.client.clone(), self.engine.clone(), session_calls) => Err(Error::Closed),
            _ = stop => Ok(()),
        };
        lane.send_replace(None);
        self.announce(String::new(), 0, None).await;
        all_idle.recv().await;
        _ = timeout(HEARTBEAT, self.client.flush()).await;
        outcome
    }

    fn toolchains(&self) -> Bytes {
        wire::encode(&self.engine.toolchains())
    }

    async fn keep_announcing(&self, mut queries: Subscriber, lanes: &watch::Sender<Option<String>>) {
        let (mut heartbeat, mut is_asked) = (heartbeats(), true);
        loop {
            // Installing a language moves the worker to another lane.
            let toolchains = self.toolchains();
            let lane = wire::lane_of(&toolchains);
            let is_new = lanes.send_if_modified(|known| known.replace(lane.clone()).as_ref() != Some(&lane));
            self.announce(lane, self.engine.slots() as u16, (is_new || is_asked).then_some(toolchains)).await;
            is_asked = tokio::select! {
                query = queries.next() => if query.is_some() { true } else { return },
                _ = heartbeat.tick() => false,
            };
        }
    }

    async fn announce(&self, lane: String, slots: u16, toolchains: Option<Bytes>) {
        let announcement = Announcement { format: FORMAT, address: self.address.clone(), lane, slots, toolchains };
        if is_connected(&self.client)
            && let Ok(Err(error)) =
                timeout(HEARTBEAT, self.client.publish(ANNOUNCEMENTS, wire::encode(&announcement))).await
        {
            tracing::error!(%error, "cannot tell the gateways of this worker");
        }
    }

    async fn run_slot(self, mut lanes: watch::Receiver<Option<String>>, busy: Busy) {
        while let Some(lane) = { lanes.borrow_and_update().clone() } {
            // A pull that was never answered may still stand. Leaving its inbox cancels it.
            let inbox = self.client.new_inbox();
            if !is_connected(&self.client) {
                sleep(RETRY_DELAY).await;
                continue;
            }
            let Ok(mut tickets) = self.client.subscribe(inbox.clone()).await else { return };
            let mut changed = pin!(lanes.changed());
            loop {
                tokio::select! {
                    biased;
                    _ = &mut changed => break,
                    pulled = timeout(2 * HEARTBEAT, self.pull(&lane, &inbox, &mut tickets)) => match pulled {
                        Ok(Some(message)) => self.take(message, &busy).await,
                        Ok(None) | Err(_) => break,
                    }
                }
            }
            // A ticket may be on its way already.
            if let Ok(Ok(())) = timeout(HEARTBEAT, tickets.drain()).await
                && let Ok(Some(message)) = timeout(HEARTBEAT, tickets.next()).await
            {
                self.take(message, &busy).await;
            }
        }
    }

    async fn pull(&self, lane: &str, inbox: &str, tickets: &mut Subscriber) -> Option<Message> {
        let subject = format!("$JS.API.CONSUMER.MSG.NEXT.{STREAM}.{lane}");
        self.client.publish_with_reply(subject, inbox.to_owned(), PULL.into()).await.ok()?;
        tickets.next().await
    }

    /// Returns when the slot is free again, which is before the answer has been sent.
    async fn take(&self, message: Message, busy: &Busy) {
        match message.status {
            None => {
                let ((slot, freed), worker, busy) = (oneshot::channel(), self.clone(), busy.clone());
                tokio::spawn(async move {
                    job::serve(&worker.client, &worker.engine, message, slot).await;
                    drop(busy);
                });
                _ = freed.await;
            }
            Some(StatusCode::TIMEOUT) => {}
            Some(_) => sleep(RETRY_DELAY).await,
        }
    }
}
