//! The JetStream stream, with a consumer for each lane.
//!
//! It is in memory: a ticket is worthless without its gateway, which can always make another.

use std::collections::HashMap;
use std::time::Duration;

use async_nats::Client;
use async_nats::jetstream::consumer::{AckPolicy, PullConsumer, pull};
use async_nats::jetstream::context::{CreateStreamError, CreateStreamErrorKind};
use async_nats::jetstream::stream::{
    self, ConsumerError, ConsumerErrorKind, DiscardPolicy, RawMessageErrorKind, RetentionPolicy, StorageType, Stream,
};
use async_nats::jetstream::{self, Context, ErrorCode};
use bytes::Bytes;
use metrics::gauge;

use crate::error::Error;
use crate::heartbeat::HEARTBEAT;
use crate::wire::{JOBS, STREAM};

/// Clears away the tickets and the consumer of a lane that nobody serves any more.
const LIFETIME: Duration = Duration::from_secs(900);
/// A ticket whose worker has been silent for this long is delivered again.
const REDELIVERY: Duration = Duration::from_secs(5);
/// Of one lane. Each idle slot is a waiting pull, and each busy one an unacknowledged ticket.
const MAX_SLOTS: i64 = 1 << 20;
/// The stream's `max_bytes`, halved until NATS accepts it. The largest holds 4,000 of the largest tickets.
const MAX_STREAM_BYTES: i64 = 256 << 20;
const MIN_STREAM_BYTES: i64 = 1 << 20;
const OVER_MEMORY_LIMIT: [ErrorCode; 3] = [
    ErrorCode::ACCOUNT_RESOURCES_EXCEEDED,
    ErrorCode::MEMORY_RESOURCES_EXCEEDED,
    ErrorCode::STREAM_MAX_STREAM_BYTES_EXCEEDED,
];

pub(super) struct Queue(Context);

impl Queue {
    pub async fn open(client: Client) -> Result<Self, Error> {
        let mut context = jetstream::new(client);
        context.set_timeout(2 * HEARTBEAT);
        let queue = Self(context);
        queue.stream().await.map_err(Error::Stream)?;
        Ok(queue)
    }

    /// Creates whatever is missing, which after a restart of NATS is everything, and measures the queue's depth.
    ///
    /// Returns the lanes that could not be set up, each with the cause.
    pub async fn maintain(&self, lanes: Vec<String>) -> HashMap<String, String> {
        let stream = match self.stream().await {
            Ok(stream) => stream,
            Err(error) => return lanes.into_iter().map(|lane| (lane, error.to_string())).collect(),
        };
        let (mut waiting, mut taken, mut failures) = (0, 0, HashMap::new());
        for lane in lanes {
            match consumer(&stream, &lane).await {
                Ok(consumer) => {
                    waiting += consumer.cached_info().num_pending;
                    taken += consumer.cached_info().num_ack_pending;
                }
                Err(error) => _ = failures.insert(lane, error.to_string()),
            }
        }
        gauge!("tollbox_queue_depth").set(waiting as f64);
        gauge!("tollbox_queue_taken").set(taken as f64);
        failures
    }

    /// An existing stream is left as it is, since the operator may have made it.
    async fn stream(&self) -> Result<Stream, CreateStreamError> {
        let mut config = stream::Config {
            name: STREAM.into(),
            subjects: vec![format!("{JOBS}*")],
            retention: RetentionPolicy::WorkQueue,
            storage: StorageType::Memory,
            discard: DiscardPolicy::New,
            max_age: LIFETIME,
            max_bytes: MAX_STREAM_BYTES,
            ..Default::default()
        };
        loop {
            let stream = self.0.get_or_create_stream(config.clone()).await;
            match stream.as_ref().map_err(CreateStreamError::kind) {
                Err(CreateStreamErrorKind::JetStream(error))
                    if OVER_MEMORY_LIMIT.contains(&error.error_code()) && config.max_bytes > MIN_STREAM_BYTES =>
                {
                    config.max_bytes /= 2;
                }
                _ => return stream,
            }
        }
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

async fn consumer(stream: &Stream, lane: &str) -> Result<PullConsumer, ConsumerError> {
    let config = pull::Config {
        durable_name: Some(lane.into()),
        filter_subject: format!("{JOBS}{lane}"),
        ack_policy: AckPolicy::Explicit,
        ack_wait: REDELIVERY,
        max_waiting: MAX_SLOTS,
        max_ack_pending: MAX_SLOTS,
        inactive_threshold: LIFETIME,
        ..Default::default()
    };
    let consumer = stream.get_or_create_consumer(lane, config.clone()).await;
    match consumer.as_ref().map_err(ConsumerError::kind) {
        Err(ConsumerErrorKind::JetStream(error))
            if error.error_code() == ErrorCode::CONSUMER_MAX_PENDING_ACK_EXCESS =>
        {
            // Only the error's text tells a server-wide limit. Zero asks for the server's default, which fits any limit.
            let limit = error.to_string().split(' ').find_map(|word| word.parse().ok()).unwrap_or(0);
            let consumer = stream.create_consumer(pull::Config { max_ack_pending: limit, ..config }).await?;
            let limit = consumer.cached_info().config.max_ack_pending;
            tracing::warn!(lane, limit, "NATS's max_ack_pending limits how many jobs these workers can run at once");
            Ok(consumer)
        }
        _ => consumer,
    }
}
