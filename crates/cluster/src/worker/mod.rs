//! The side that runs code. It says what it has, and pulls one ticket for each free slot.

mod job;
mod line;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use async_nats::{Client, Message, StatusCode, Subscriber};
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{sleep, timeout};
use tollbox_engine::Engine;

use crate::link::is_connected;
use crate::wire::{self, ANNOUNCEMENTS, Announcement, FORMAT, PULSE, STREAM, WORKERS};
use crate::{Link, every, random_id};

/// One ticket, or a 408 after a second.
const PULL: &str = r#"{"batch":1,"expires":1000000000}"#;
/// Before pulling again from a lane that no gateway has set up yet.
const PAUSE: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub struct Worker {
    client: Client,
    engine: Arc<Engine>,
    address: String,
}

/// Held by each task, so that a worker that drains can wait for them all.
type Busy = mpsc::Sender<()>;

impl Worker {
    /// All that it listens to is below `tollbox.worker.NAME`. The name is by default the user in the link's URL.
    pub async fn connect(link: &Link, name: Option<String>, engine: Arc<Engine>) -> Result<Self, String> {
        let name = name.or(link.user()).unwrap_or("worker".into());
        if name.split('.').any(str::is_empty) || name.contains(|c: char| !c.is_ascii_graphic() || "*>".contains(c)) {
            return Err(format!("`{name}` cannot be part of a NATS subject; give a plainer --worker-name"));
        }
        let address = format!("{WORKERS}{name}.{}", random_id());
        Ok(Self { client: link.connect(&format!("{address}.inbox")).await?, engine, address })
    }

    /// Works until `stop`, and then finishes the jobs in hand.
    pub async fn serve(self, stop: impl Future) -> Result<(), String> {
        let questions = self.client.subscribe(self.address.clone()).await.map_err(|error| error.to_string())?;
        let (lane, (busy, mut all_idle)) = (watch::Sender::new(None), mpsc::channel(1));
        lane.send_replace(Some(wire::lane_of(&self.stock())));
        for _ in 0..self.engine.slots() {
            tokio::spawn(self.clone().fill_slot(lane.subscribe(), busy.clone()));
        }
        drop(busy);
        let outcome = tokio::select! {
            () = self.keep_announcing(questions, &lane) => Err("NATS has closed the connection for good".into()),
            _ = stop => Ok(()),
        };
        lane.send_replace(None);
        self.announce(String::new(), 0, None).await;
        all_idle.recv().await;
        _ = timeout(PULSE, self.client.flush()).await;
        outcome
    }

    fn stock(&self) -> Bytes {
        wire::encode(&self.engine.stock())
    }

    async fn keep_announcing(&self, mut questions: Subscriber, lanes: &watch::Sender<Option<String>>) {
        let (mut pulse, mut is_asked) = (every(PULSE), true);
        loop {
            // Installing a language moves the worker to another lane.
            let stock = self.stock();
            let lane = wire::lane_of(&stock);
            let is_new = lanes.send_if_modified(|known| known.replace(lane.clone()).as_ref() != Some(&lane));
            self.announce(lane, self.engine.slots() as u16, (is_new || is_asked).then_some(stock)).await;
            is_asked = tokio::select! {
                question = questions.next() => if question.is_some() { true } else { return },
                _ = pulse.tick() => false,
            };
        }
    }

    async fn announce(&self, lane: String, slots: u16, stock: Option<Bytes>) {
        let announcement = Announcement { format: FORMAT, address: self.address.clone(), lane, slots, stock };
        if is_connected(&self.client)
            && let Ok(Err(error)) =
                timeout(PULSE, self.client.publish(ANNOUNCEMENTS, wire::encode(&announcement))).await
        {
            tracing::error!(%error, "cannot tell the gateways of this worker");
        }
    }

    async fn fill_slot(self, mut lanes: watch::Receiver<Option<String>>, busy: Busy) {
        while let Some(lane) = { lanes.borrow_and_update().clone() } {
            // A pull that was never answered may still stand. Leaving its inbox cancels it.
            let inbox = self.client.new_inbox();
            if !is_connected(&self.client) {
                sleep(PAUSE).await;
                continue;
            }
            let Ok(mut tickets) = self.client.subscribe(inbox.clone()).await else { return };
            let mut changed = pin!(lanes.changed());
            loop {
                tokio::select! {
                    biased;
                    _ = &mut changed => break,
                    pulled = timeout(2 * PULSE, self.pull(&lane, &inbox, &mut tickets)) => match pulled {
                        Ok(Some(message)) => self.take(message, &busy).await,
                        Ok(None) | Err(_) => break,
                    }
                }
            }
            // A ticket may be on its way already.
            if let Ok(Ok(())) = timeout(PULSE, tickets.drain()).await
                && let Ok(Some(message)) = timeout(PULSE, tickets.next()).await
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
                    job::serve(&worker, message, slot).await;
                    drop(busy);
                });
                _ = freed.await;
            }
            Some(StatusCode::TIMEOUT) => {}
            Some(_) => sleep(PAUSE).await,
        }
    }
}
