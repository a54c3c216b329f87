//! Reads a kernel's replies. A cell can write what it likes there, so only a few long ones are in memory at once.

use std::time::Duration;

use serde::Deserialize;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use crate::blocking;
use crate::json::Json;

const SHORT_BYTES: usize = 32 << 10;
const MAX_BYTES: usize = 8 << 20;
/// How long a long reply may take to arrive, and then to be read by the caller.
pub const LONG_REPLY_TIMEOUT: Duration = Duration::from_secs(10);
static LONG_REPLIES: Semaphore = Semaphore::const_new(4);

pub struct Replies {
    socket: pipe::Receiver,
    buffer: Vec<u8>,
    /// Where the first line of the buffer ends, once that has come.
    line_end: Option<usize>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Reply {
    #[serde(rename = "type")]
    pub kind: String,
    pub main: bool,
    pub data: Option<Json>,
    pub name: String,
    pub value: String,
    pub traceback: String,
    pub text: String,
    pub status: u8,
    #[serde(skip)]
    pub bytes: usize,
    /// A long reply's turn.
    #[serde(skip)]
    pub permit: Option<SemaphorePermit<'static>>,
}

impl Replies {
    pub fn new(socket: pipe::Receiver) -> Self {
        Self { socket, buffer: Vec::new(), line_end: None }
    }

    /// Returns when [`Self::take`] has something to do. Cancelling it loses nothing.
    pub async fn arrived(&mut self) {
        self.fill(SHORT_BYTES).await;
    }

    /// `None` if the socket has closed, or what came is no reply.
    pub async fn take(&mut self) -> Option<Reply> {
        let mut permit = None;
        if self.line_end.is_none() && self.buffer.len() >= SHORT_BYTES {
            permit = LONG_REPLIES.acquire().await.ok();
            _ = timeout(LONG_REPLY_TIMEOUT, self.fill(MAX_BYTES)).await;
        }
        let mut line = std::mem::take(&mut self.buffer);
        self.buffer = line.split_off(self.line_end? + 1);
        self.line_end = memchr::memchr(b'\n', &self.buffer);
        let bytes = line.len();
        let reply: Reply = blocking::run(bytes, move || serde_json::from_slice(&line).ok()).await.ok()??;
        Some(Reply { bytes, permit, ..reply })
    }

    async fn fill(&mut self, max_bytes: usize) {
        while self.line_end.is_none() && self.buffer.len() < max_bytes {
            let searched = self.buffer.len();
            self.buffer.reserve(1024);
            let Ok(1..) = (&mut self.socket).take(SHORT_BYTES as u64).read_buf(&mut self.buffer).await else { return };
            self.line_end = memchr::memchr(b'\n', &self.buffer[searched..]).map(|offset| searched + offset);
        }
    }
}
