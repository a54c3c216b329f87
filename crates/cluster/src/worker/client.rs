//! A worker's requests to the gateway of one job. They are retried across a restart of NATS.

use std::time::Duration;

use async_nats::Client;
use bytes::{Bytes, BytesMut};
use futures_util::future::BoxFuture;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};
use tollbox_engine::session::random_id;
use tollbox_engine::{DataSource, Error, Keystroke};

use crate::connection::is_connected;
use crate::heartbeat::HEARTBEAT;
use crate::wire::{self, CHUNK_BYTES, Operation, Reply, Report, Request};

/// A gateway that has not been heard for this long is taken for dead.
const GATEWAY_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_DELAY: Duration = Duration::from_millis(100);

/// The job is not wanted, or nobody is left to want it.
pub(super) struct Stopped;

pub(super) struct GatewayClient {
    client: Client,
    endpoint: String,
    holder: String,
    chunks_sent: Mutex<u64>,
}

impl DataSource for GatewayClient {
    fn read(&self, offset: u64) -> BoxFuture<'_, Result<Bytes, Error>> {
        Box::pin(async move {
            match self.request(Operation::FetchData { offset }).await {
                Ok(Reply::Chunk(chunk)) => Ok(chunk),
                _ => Err(Error::Unavailable("the gateway stopped sending the problem's tests")),
            }
        })
    }
}

impl GatewayClient {
    pub fn new(client: Client, endpoint: String) -> Self {
        Self { client, endpoint, holder: random_id(), chunks_sent: Mutex::new(0) }
    }

    pub async fn claim(&self) -> Result<(), Stopped> {
        self.request(Operation::Claim).await.map(drop)
    }

    /// Returns when the job is to stop.
    pub async fn watch(&self) {
        _ = self.request(Operation::Watch).await;
    }

    pub async fn fetch(&self, length: usize) -> Result<Bytes, Stopped> {
        let mut spec = BytesMut::new();
        while spec.len() < length {
            match self.request(Operation::Fetch { offset: spec.len() }).await? {
                Reply::Chunk(chunk) if !chunk.is_empty() => spec.extend_from_slice(&chunk),
                _ => return Err(Stopped),
            }
        }
        Ok(spec.freeze())
    }

    /// `None` is the end of input.
    pub async fn keystroke(&self, number: u64) -> Option<Keystroke> {
        let Ok(Reply::Keystroke(keystroke)) = self.request(Operation::Read { number }).await else { return None };
        keystroke
    }

    pub async fn send(&self, report: Report) -> Result<(), Stopped> {
        let (mut rest, mut number) = (wire::encode(&{ report }), self.chunks_sent.lock().await);
        while !rest.is_empty() {
            let bytes = rest.split_to(rest.len().min(CHUNK_BYTES));
            self.request(Operation::Send { number: *number, bytes, is_last: rest.is_empty() }).await?;
            *number += 1;
        }
        Ok(())
    }

    /// Repeats the request until it has a reply.
    async fn request(&self, operation: Operation) -> Result<Reply, Stopped> {
        let (request, mut heard_at) =
            (wire::encode(&Request { holder: self.holder.clone(), operation }), Instant::now());
        while heard_at.elapsed() < GATEWAY_TIMEOUT {
            let response = timeout(2 * HEARTBEAT, self.client.request(self.endpoint.clone(), request.clone()));
            if is_connected(&self.client)
                && let Ok(Ok(message)) = response.await
            {
                match wire::decode(&message.payload) {
                    Ok(Reply::Again) => heard_at = Instant::now(),
                    Ok(Reply::Stop) | Err(_) => return Err(Stopped),
                    Ok(reply) => return Ok(reply),
                }
            } else {
                sleep(RETRY_DELAY).await;
            }
        }
        Err(Stopped)
    }
}
