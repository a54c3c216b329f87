//! What a gateway's tasks and jobs share.

use std::collections::HashMap;
use std::sync::Arc;

use async_nats::{Client, Message, Subject};
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};

use super::queue::Queue;
use super::roster::Roster;
use crate::connection::is_connected;
use crate::wire::{self, Reply, WORKERS};

pub const LANE_REFUSED: &str = "the job queue cannot be set up for the workers";

pub(super) struct Gateway {
    pub client: Client,
    pub queue: Queue,
    pub roster: Mutex<Roster>,
    /// Followed by a job's id, this is the subject of its endpoint.
    pub endpoints: String,
    /// By subject, where each job or session call in flight gets its workers' requests.
    pub inboxes: Arc<Mutex<HashMap<String, mpsc::Sender<Message>>>>,
    pub new_lane: Notify,
}

pub async fn reply(client: &Client, reply_to: Option<Subject>, reply: &Reply) {
    if let Some(reply_to) = reply_to {
        publish(client, reply_to, wire::encode(reply)).await;
    }
}

/// A worker names the subject, and must not have us publish where it may not. One that misses this asks again.
pub async fn publish(client: &Client, worker: Subject, payload: Bytes) {
    if worker.starts_with(WORKERS) && is_connected(client) {
        _ = client.publish(worker, payload).await;
    }
}
