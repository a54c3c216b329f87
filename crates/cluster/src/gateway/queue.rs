//! The JetStream stream, with a consumer for each lane.
//!
//! It is in memory: a ticket is worthless without its gateway, which can always make another.

use std::time::Duration;

use async_nats::Client;
use async_nats::jetstream::consumer::{AckPolicy, pull};
use async_nats::jetstream::stream::{self, DiscardPolicy, RawMessageErrorKind, RetentionPolicy, StorageType};
use async_nats::jetstream::{self, Context};
use bytes::Bytes;
use metrics::gauge;

use crate::wire::{JOBS, PULSE, STREAM};

/// Clears away the tickets and the consumer of a lane that nobody serves any more.
const LIFETIME: Duration = Duration::from_secs(900);
/// A ticket whose worker has been silent for this long is delivered again.
const REDELIVERY: Duration = Duration::from_secs(5);
/// Of one lane. Each idle slot is a waiting pull, and each busy one an unacknowledged ticket.
const MOST_SLOTS: i64 = 1 << 20;

pub(super) struct Queue(Context);

impl Queue {
    pub async fn open(client: Client) -> Result<Self, String> {
        let mut context = jetstream::new(client);
        context.set_timeout(2 * PULSE);
        let queue = Self(context);
        let advice = "the NATS server needs JetStream (`nats-server -js`), and this user a gateway's permissions";
        queue.tend(&[]).await.map_err(|fault| format!("cannot use the queue: {fault}; {advice}"))?;
        Ok(queue)
    }

    /// Makes what is missing, as all is after NATS restarts, and measures the depth. What exists is left as it is.
    pub async fn tend(&self, lanes: &[String]) -> Result<(), String> {
        let stream = self.0.get_or_create_stream(stream::Config {
            name: STREAM.into(),
            subjects: vec![format!("{JOBS}*")],
            retention: RetentionPolicy::WorkQueue,
            storage: StorageType::Memory,
            discard: DiscardPolicy::New,
            max_age: LIFETIME,
            ..Default::default()
        });
        let stream = stream.await.map_err(|error| error.to_string())?;
        let (mut waiting, mut taken) = (0, 0);
        for lane in lanes {
            let config = pull::Config {
                durable_name: Some(lane.clone()),
                filter_subject: format!("{JOBS}{lane}"),
                ack_policy: AckPolicy::Explicit,
                ack_wait: REDELIVERY,
                max_waiting: MOST_SLOTS,
                max_ack_pending: MOST_SLOTS,
                inactive_threshold: LIFETIME,
                ..Default::default()
            };
            let consumer = stream.get_or_create_consumer(lane, config).await.map_err(|error| error.to_string())?;
            waiting += consumer.cached_info().num_pending;
            taken += consumer.cached_info().num_ack_pending;
        }
        gauge!("tollbox_queue_depth").set(waiting as f64);
        gauge!("tollbox_queue_taken").set(taken as f64);
        Ok(())
    }

    /// Returns the ticket's number in the stream.
    pub async fn put(&self, lane: &str, ticket: Bytes) -> Result<u64, jetstream::context::PublishError> {
        Ok(self.0.publish(format!("{JOBS}{lane}"), ticket).await?.await?.sequence)
    }

    /// `None` if NATS does not say. Numbers start again when it restarts, so the ticket's bytes are compared.
    pub async fn holds(&self, number: u64, ticket: &Bytes) -> Option<bool> {
        match self.0.get_stream_no_info(STREAM).await.ok()?.get_raw_message(number).await {
            Ok(found) => Some(found.payload == ticket),
            Err(error) => (error.kind() == RawMessageErrorKind::NoMessageFound).then_some(false),
        }
    }
}
