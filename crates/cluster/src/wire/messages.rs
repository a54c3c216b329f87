use std::time::SystemTime;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tollbox_engine::session;
use tollbox_engine::{Answer, Event, Job, Keystroke, Policy, Raw};

use super::answer;

pub const FORMAT: u32 = 1;

pub const STREAM: &str = "TOLLBOX";
/// Followed by a lane.
pub const JOBS: &str = "tollbox.jobs.";
pub const ANNOUNCEMENTS: &str = "tollbox.announce";
pub const GATEWAYS: &str = "tollbox.gateway.";
pub const WORKERS: &str = "tollbox.worker.";

/// A message larger than this travels in chunks, each sent when the last has arrived.
pub const CHUNK_BYTES: usize = 256 << 10;
pub const MAX_MESSAGE_BYTES: usize = 2 * CHUNK_BYTES;

/// A worker sends this to all gateways at each heartbeat. Every format must keep this shape.
#[derive(Serialize, Deserialize)]
pub struct Announcement {
    pub format: u32,
    /// A subject of its own. Any message there asks it for its toolchains.
    pub address: String,
    pub lane: String,
    /// Zero when the worker leaves.
    pub slots: u16,
    /// A `Vec<ToolchainInfo>`, encoded. It is long, so it is sent only when it is new or asked for.
    #[serde(rename = "stock")]
    pub toolchains: Option<Bytes>,
}

/// A job in the queue.
#[derive(Serialize, Deserialize)]
pub struct Ticket {
    pub format: u32,
    /// Where its gateway listens for a [`Request`]. Only a worker that has pulled the ticket can know it.
    #[serde(rename = "desk")]
    pub endpoint: String,
    /// Tries before this ticket was made.
    pub tries: u32,
    /// Somebody watches it run, so it can be run only once.
    pub live: bool,
    /// The length of its encoded [`JobSpec`].
    pub length: usize,
    /// The whole spec if that is short, else nothing.
    #[serde(rename = "order")]
    pub spec: Bytes,
}

#[derive(Serialize, Deserialize)]
pub struct JobSpec {
    pub job: Job,
    /// The gateway's, so that a job has the same limits on every worker.
    pub policy: Policy,
    pub caller: String,
    pub deadline: Option<SystemTime>,
}

/// A worker's request to a job's gateway. Asking twice does no harm.
#[derive(Serialize, Deserialize)]
pub struct Request {
    /// Names one delivery of the ticket.
    pub holder: String,
    #[serde(rename = "what")]
    pub operation: Operation,
}

#[derive(Serialize, Deserialize)]
pub enum Operation {
    /// Whether to start.
    Claim,
    /// Whether to go on. The gateway keeps it for a heartbeat, so that it can say [`Reply::Stop`] at any moment.
    Watch,
    /// A chunk of the spec.
    Fetch { offset: usize },
    /// A chunk of a stored problem's test data.
    FetchData { offset: u64 },
    /// The keystroke of this number.
    Read { number: u64 },
    /// A chunk of an encoded [`Report`]. Chunks are numbered across all of a holder's reports.
    Send { number: u64, bytes: Bytes, is_last: bool },
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Done,
    /// Nothing yet.
    Again,
    /// The job is not wanted from this holder.
    Stop,
    #[serde(rename = "Piece")]
    Chunk(Bytes),
    /// `None` is the end of input.
    Keystroke(Option<Keystroke>),
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    Event(Event),
    /// The outcome's `raw` travels beside the answer.
    Answer(#[serde(with = "answer")] Box<Answer>, Raw),
    Failure(String),
    /// A gateway of the first revision cannot read this, and so takes it for a failure too.
    OutOfTime,
}

/// Follows a worker's address, and is followed by the id of one call on a session.
pub const SESSION_CALLS: &str = ".session.";

/// What a gateway sends on a session's link: `Open`, and then the call's input.
#[derive(Serialize, Deserialize)]
pub enum SessionRequest {
    Open { id: String, operation: session::Operation },
    Input(session::Input),
}

pub fn encode(message: &impl Serialize) -> Bytes {
    rmp_serde::to_vec_named(message).expect("messages are plain data").into()
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, DecodeError> {
    rmp_serde::from_slice(bytes).map_err(DecodeError)
}

#[derive(Debug, thiserror::Error)]
#[error("a message cannot be read: {:.200}", .0.to_string())]
pub struct DecodeError(rmp_serde::decode::Error);

/// The lane of the workers that have these encoded toolchains.
pub fn lane_of(toolchains: &[u8]) -> String {
    format!("v{FORMAT}-{}", hex::encode(&Sha256::digest(toolchains)[..12]))
}

#[cfg(test)]
mod tests {
    use rmpv::Value;

    use super::*;

    type Samples =
        (Announcement, Vec<tollbox_engine::ToolchainInfo>, Ticket, Vec<JobSpec>, Vec<Request>, Vec<Reply>, Vec<Report>);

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
        let request =
            Value::Map(vec![("holder".into(), "a".into()), ("what".into(), "Claim".into()), ("new".into(), 1.into())]);
        let mut bytes = Vec::new();
        rmpv::encode::write_value(&mut bytes, &request).unwrap();
        assert!(matches!(decode(&bytes), Ok(Request { operation: Operation::Claim, .. })));
    }
}
