//! A worker's line to the gateway of one job. It outlasts a restart of NATS.

use std::time::Duration;

use async_nats::Client;
use bytes::{Bytes, BytesMut};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};
use tollbox_engine::Keystroke;

use crate::link::is_connected;
use crate::random_id;
use crate::wire::{self, Ask, PIECE, PULSE, Reply, Report, What};

/// A gateway that has not been heard for this long is taken for dead.
const PATIENCE: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(100);

/// The job is not wanted, or nobody is left to want it.
pub(super) struct Stopped;

pub(super) struct Line<'a> {
    client: &'a Client,
    desk: String,
    holder: String,
    pieces_sent: Mutex<u64>,
}

impl<'a> Line<'a> {
    pub fn new(client: &'a Client, desk: String) -> Self {
        Self { client, desk, holder: random_id(), pieces_sent: Mutex::new(0) }
    }

    pub async fn claim(&self) -> Result<(), Stopped> {
        self.ask(What::Claim).await.map(drop)
    }

    /// Returns when the job is to stop.
    pub async fn watch(&self) {
        _ = self.ask(What::Watch).await;
    }

    pub async fn fetch(&self, length: usize) -> Result<Bytes, Stopped> {
        let mut order = BytesMut::new();
        while order.len() < length {
            match self.ask(What::Fetch { offset: order.len() }).await? {
                Reply::Piece(piece) if !piece.is_empty() => order.extend_from_slice(&piece),
                _ => return Err(Stopped),
            }
        }
        Ok(order.freeze())
    }

    /// `None` is the end of input.
    pub async fn read(&self, number: u64) -> Option<Keystroke> {
        let Ok(Reply::Keystroke(keystroke)) = self.ask(What::Read { number }).await else { return None };
        keystroke
    }

    pub async fn send(&self, report: Report) -> Result<(), Stopped> {
        let (mut rest, mut number) = (wire::encode(&{ report }), self.pieces_sent.lock().await);
        while !rest.is_empty() {
            let bytes = rest.split_to(rest.len().min(PIECE));
            self.ask(What::Send { number: *number, bytes, is_last: rest.is_empty() }).await?;
            *number += 1;
        }
        Ok(())
    }

    /// Asks until there is an answer.
    async fn ask(&self, what: What) -> Result<Reply, Stopped> {
        let (ask, mut heard_at) = (wire::encode(&Ask { holder: self.holder.clone(), what }), Instant::now());
        while heard_at.elapsed() < PATIENCE {
            let request = timeout(2 * PULSE, self.client.request(self.desk.clone(), ask.clone()));
            if is_connected(self.client)
                && let Ok(Ok(message)) = request.await
            {
                match wire::decode(&message.payload) {
                    Ok(Reply::Again) => heard_at = Instant::now(),
                    Ok(Reply::Stop) | Err(_) => return Err(Stopped),
                    Ok(reply) => return Ok(reply),
                }
            } else {
                sleep(PAUSE).await;
            }
        }
        Err(Stopped)
    }
}
