//! What gateways and workers say to each other: MessagePack, with named fields.
//!
//! A reader ignores a field that it does not know. Any other change, to these types or to the engine's within them,
//! needs a new [`FORMAT`]. Each format has lanes of its own, so two releases can share a queue.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tollbox_engine::{Answer, Event, Job, Keystroke, Policy, Raw};

pub const FORMAT: u32 = 1;

pub const STREAM: &str = "TOLLBOX";
/// Followed by a lane.
pub const JOBS: &str = "tollbox.jobs.";
pub const ANNOUNCEMENTS: &str = "tollbox.announce";
pub const GATEWAYS: &str = "tollbox.gateway.";
pub const WORKERS: &str = "tollbox.worker.";

/// How often each side shows that it is alive.
pub const PULSE: Duration = Duration::from_secs(1);
/// What is larger than this travels in pieces, each sent when the last has arrived.
pub const PIECE: usize = 256 << 10;
pub const LARGEST_MESSAGE: usize = 2 * PIECE;

/// A worker's word to all gateways, at each pulse. Every format must keep this shape.
#[derive(Serialize, Deserialize)]
pub struct Announcement {
    pub format: u32,
    /// A subject of its own. Any message there asks it for its stock.
    pub address: String,
    pub lane: String,
    /// Zero as it leaves.
    pub slots: u16,
    /// A `Vec<ToolchainInfo>`, encoded. It is long, so it is sent only when it is new or asked for.
    pub stock: Option<Bytes>,
}

/// A job in the queue.
#[derive(Serialize, Deserialize)]
pub struct Ticket {
    pub format: u32,
    /// Where its gateway listens for an [`Ask`]. Only a worker that has pulled the ticket can know it.
    pub desk: String,
    /// Tries before this ticket was made.
    pub tries: u32,
    /// Somebody watches it run, so it can be run only once.
    pub live: bool,
    /// The length of its encoded [`Order`].
    pub length: usize,
    /// The whole order if that is short, else nothing.
    pub order: Bytes,
}

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub job: Job,
    /// The gateway's, so that a job has the same limits on every worker.
    pub policy: Policy,
    pub caller: String,
    pub deadline: Option<SystemTime>,
}

/// A worker's request to a job's gateway. Asking twice does no harm.
#[derive(Serialize, Deserialize)]
pub struct Ask {
    /// Names one delivery of the ticket.
    pub holder: String,
    pub what: What,
}

#[derive(Serialize, Deserialize)]
pub enum What {
    /// Whether to start.
    Claim,
    /// Whether to go on. The gateway keeps it for a pulse, so that it can say [`Reply::Stop`] at any moment.
    Watch,
    /// A piece of the order.
    Fetch { offset: usize },
    /// The keystroke of this number.
    Read { number: u64 },
    /// A piece of an encoded [`Report`]. Pieces are numbered across all of a holder's reports.
    Send { number: u64, bytes: Bytes, is_last: bool },
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Done,
    /// Nothing yet.
    Again,
    /// The job is not wanted from this holder.
    Stop,
    Piece(Bytes),
    /// `None` is the end of input.
    Keystroke(Option<Keystroke>),
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    Event(Event),
    /// With the part of its outcome that no caller's JSON holds.
    Answer(Box<Answer>, Raw),
    Failure(String),
}

pub fn encode(message: &impl Serialize) -> Bytes {
    rmp_serde::to_vec_named(message).expect("messages are plain data").into()
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    rmp_serde::from_slice(bytes).map_err(|error| format!("a message cannot be read: {:.200}", error.to_string()))
}

/// The lane of the workers whose encoded stock this is.
pub fn lane_of(stock: &[u8]) -> String {
    format!("v{FORMAT}-{}", hex::encode(&Sha256::digest(stock)[..12]))
}

#[cfg(test)]
mod tests {
    use rmpv::Value;

    use super::*;

    type Samples =
        (Announcement, Vec<tollbox_engine::ToolchainInfo>, Ticket, Vec<Order>, Vec<Ask>, Vec<Reply>, Vec<Report>);

    /// Every kind of message, with the fields that this format began with.
    const STORED: &[u8] = include_bytes!("format-1.msgpack");

    /// Whether `new` has all that `old` has.
    fn covers(new: &Value, old: &Value) -> bool {
        match (new, old) {
            (Value::Map(new), Value::Map(old)) => {
                old.iter().all(|(name, old)| new.iter().any(|(key, new)| key == name && covers(new, old)))
            }
            (Value::Array(new), Value::Array(old)) => {
                new.len() == old.len() && new.iter().zip(old).all(|(new, old)| covers(new, old))
            }
            _ => new == old,
        }
    }

    #[test]
    fn this_release_reads_and_writes_what_the_first_of_its_format_did() {
        let again = encode(&decode::<Samples>(STORED).unwrap());
        let [again, stored] = [&again[..], STORED].map(|mut bytes| rmpv::decode::read_value(&mut bytes).unwrap());
        assert!(covers(&again, &stored), "now {again}\nwas {stored}");
    }

    #[test]
    fn a_field_from_a_later_release_is_ignored() {
        let ask =
            Value::Map(vec![("holder".into(), "a".into()), ("what".into(), "Claim".into()), ("new".into(), 1.into())]);
        let mut bytes = Vec::new();
        rmpv::encode::write_value(&mut bytes, &ask).unwrap();
        assert!(matches!(decode(&bytes), Ok(Ask { what: What::Claim, .. })));
    }
}
