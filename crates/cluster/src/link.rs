//! Carries one call on a session between a gateway and a worker: messages both ways, in order, each exactly once.
//!
//! Each side has one chunk in flight, and sends it again until the other has taken it. So a slow reader slows the sender,
//! and a packet that NATS drops costs a heartbeat.

use async_nats::{Client, Message};
use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use crate::connection::is_connected;
use crate::heartbeat::heartbeats;
use crate::wire::{self, CHUNK_BYTES};

/// Room for the largest request's code or input.
const MAX_MESSAGE_BYTES: usize = 48 << 20;

#[derive(Serialize, Deserialize)]
pub struct Packet {
    /// How many of the other side's chunks the sender has taken.
    pub taken: u64,
    pub chunk: Option<Chunk>,
    pub is_closed: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Chunk {
    pub number: u64,
    bytes: Bytes,
    /// It ends a message.
    is_last: bool,
}

pub struct Link {
    pub client: Client,
    pub own_subject: String,
    pub peer_subject: String,
    pub inbox: mpsc::Receiver<Message>,
    /// The peer is taken for dead after this many heartbeats of silence.
    pub max_missed: u32,
}

impl Link {
    /// Returns when `outgoing` has ended and was all taken, or the peer has closed or is silent. Once nobody receives
    /// `incoming`, its messages are discarded.
    pub async fn relay<Out: Serialize, In: DeserializeOwned>(
        mut self,
        mut outgoing: mpsc::Receiver<Out>,
        incoming: mpsc::Sender<In>,
    ) {
        let (mut unsent, mut in_flight, mut sent) = (Bytes::new(), None::<Chunk>, 0);
        let (mut assembled, mut undelivered, mut taken) = (Vec::new(), None::<In>, 0);
        let (mut heartbeat, mut missed) = (heartbeats(), 0);
        loop {
            // Whether the peer needs a packet, and whether that repeats the chunk in flight.
            let (mut is_news, mut repeats) = (false, false);
            tokio::select! {
                message = outgoing.recv(), if in_flight.is_none() => match message {
                    Some(message) => unsent = wire::encode(&message),
                    None => break,
                },
                Some(message) = self.inbox.recv() => {
                    let Ok(packet @ Packet { is_closed: false, .. }) = wire::decode(&message.payload) else { return };
                    missed = 0;
                    in_flight.take_if(|chunk| chunk.number < packet.taken);
                    if let Some(chunk) = packet.chunk.filter(|chunk| chunk.number == taken && undelivered.is_none()) {
                        assembled.extend_from_slice(&chunk.bytes);
                        match chunk.is_last.then(|| wire::decode(&std::mem::take(&mut assembled))) {
                            Some(Ok(message)) => undelivered = Some(message),
                            None if assembled.len() <= MAX_MESSAGE_BYTES => (taken, is_news) = (taken + 1, true),
                            _ => break,
                        }
                    }
                }
                room = incoming.reserve(), if undelivered.is_some() => {
                    room.ok().zip(undelivered.take()).into_iter().for_each(|(room, message)| room.send(message));
                    (taken, is_news) = (taken + 1, true);
                }
                _ = heartbeat.tick() => {
                    (missed, is_news, repeats) = (missed + 1, true, true);
                    if missed > self.max_missed {
                        break;
                    }
                }
            }
            if in_flight.is_none() && !unsent.is_empty() {
                let bytes = unsent.split_to(unsent.len().min(CHUNK_BYTES));
                in_flight = Some(Chunk { number: sent, bytes, is_last: unsent.is_empty() });
                (sent, is_news, repeats) = (sent + 1, true, true);
            }
            if is_news {
                self.send(&Packet { taken, chunk: in_flight.clone().filter(|_| repeats), is_closed: false }).await;
            }
        }
        self.send(&Packet { taken, chunk: None, is_closed: true }).await;
    }

    async fn send(&self, packet: &Packet) {
        if is_connected(&self.client) {
            let (peer, own) = (self.peer_subject.clone(), self.own_subject.clone());
            _ = self.client.publish_with_reply(peer, own, wire::encode(packet)).await;
        }
    }
}
