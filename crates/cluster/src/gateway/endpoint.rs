//! Answers the workers that hold one job. Dropping the endpoint stops them.

use std::collections::{HashMap, VecDeque};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use async_nats::{Message, Subject};
use bytes::Bytes;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tollbox_engine::session::random_id;
use tollbox_engine::{Answer, Console, DataSource, Error, Event, Keystroke};

use super::state::{Gateway, reply};
use crate::wire::{self, CHUNK_BYTES, Operation, Reply, Report, Request};

/// Room for an answer, and for its streams once more as bytes.
const MAX_REPORT_BYTES: usize = 160 << 20;
/// More than any job has tries.
const MAX_HOLDERS: usize = 16;
/// How long after the job's own time its output waits for a reader.
const GRACE: Duration = Duration::from_secs(2);

pub(super) struct Endpoint<'a> {
    gateway: &'a Gateway,
    pub subject: String,
    pub spec: Bytes,
    data: Option<Arc<dyn DataSource>>,
    pub is_live: bool,
    /// When a holder last sent a request, or else when the endpoint opened.
    pub heard_at: Instant,
    inbox: mpsc::Receiver<Message>,
    holders: HashMap<String, Incoming>,
    /// Requests that cannot be answered yet, each with its reply subject.
    waiting: Vec<(Request, Option<Subject>)>,
    output: LiveOutput,
    input: LiveInput,
    result: Option<Result<Answer, Error>>,
}

/// The report that a holder is sending.
#[derive(Default)]
struct Incoming {
    next_chunk: u64,
    bytes: Vec<u8>,
}

struct LiveOutput {
    events: Option<mpsc::Sender<Event>>,
    /// Until its reader has taken this, the worker can send nothing more.
    unread: Option<Event>,
    /// How long a reader may stall, counted from the job's start.
    read_timeout: Duration,
    started_at: Option<Instant>,
}

#[derive(Default)]
struct LiveInput {
    /// `None` after the end of input.
    input: Option<mpsc::Receiver<Keystroke>>,
    /// Each is kept until the one after it is asked for.
    typed: VecDeque<Keystroke>,
    first_number: u64,
}

impl<'a> Endpoint<'a> {
    pub fn open(
        gateway: &'a Gateway,
        spec: Bytes,
        data: Option<Arc<dyn DataSource>>,
        console: Option<Console>,
        time_needed: Duration,
    ) -> Self {
        let (subject, (sender, inbox)) = (format!("{}{}", gateway.endpoints, random_id()), mpsc::channel(32));
        gateway.inboxes.lock().insert(subject.clone(), sender);
        let (events, input) = console.map(|console| (console.events, console.input)).unzip();
        Self {
            gateway,
            subject,
            spec,
            data,
            is_live: events.is_some(),
            heard_at: Instant::now(),
            inbox,
            holders: HashMap::new(),
            waiting: Vec::new(),
            output: LiveOutput { events, unread: None, read_timeout: time_needed + GRACE, started_at: None },
            input: LiveInput { input, ..LiveInput::default() },
            result: None,
        }
    }

    pub fn holders(&self) -> usize {
        self.holders.len()
    }

    /// Returns the answer, or `None` at the `heartbeat`.
    pub async fn serve_until(&mut self, heartbeat: impl Future) -> Result<Option<Answer>, Error> {
        let mut heartbeat = pin!(heartbeat);
        loop {
            let mut is_heartbeat = false;
            tokio::select! {
                biased;
                _ = &mut heartbeat => is_heartbeat = true,
                Some(message) = self.inbox.recv() => {
                    self.waiting.extend(wire::decode(&message.payload).ok().map(|request| (request, message.reply)));
                }
                () = self.output.show() => {}
                () = self.input.listen() => {}
            }
            for (request, reply_to) in std::mem::take(&mut self.waiting) {
                match self.handle(&request).await.or(is_heartbeat.then_some(Reply::Again)) {
                    Some(answer) => reply(&self.gateway.client, reply_to, &answer).await,
                    None => self.waiting.push((request, reply_to)),
                }
            }
            if is_heartbeat || self.result.is_some() {
                return self.result.take().transpose();
            }
        }
    }

    async fn handle(&mut self, Request { holder, operation }: &Request) -> Option<Reply> {
        // A live job's output and input cannot be replayed, so it has one holder. For other jobs the first answer counts.
        let room = if self.is_live { 1 } else { MAX_HOLDERS };
        if !self.holders.contains_key(holder) && self.holders.len() >= room {
            return Some(Reply::Stop);
        }
        let incoming = self.holders.entry(holder.clone()).or_default();
        self.heard_at = Instant::now();
        self.output.started_at.get_or_insert(self.heard_at);
        match *operation {
            Operation::Claim => Some(Reply::Done),
            Operation::Watch => None,
            Operation::Fetch { offset } => {
                let start = offset.min(self.spec.len());
                Some(Reply::Chunk(self.spec.slice(start..self.spec.len().min(start + CHUNK_BYTES))))
            }
            Operation::FetchData { offset } => match self.data.as_ref()?.read(offset).await {
                Ok(chunk) => Some(Reply::Chunk(chunk.slice(..chunk.len().min(CHUNK_BYTES)))),
                Err(error) => {
                    self.result = Some(Err(error));
                    Some(Reply::Stop)
                }
            },
            Operation::Read { number } => self.input.read(number).map(Reply::Keystroke),
            Operation::Send { number, .. } if number != incoming.next_chunk => Some(Reply::Done),
            Operation::Send { .. } if self.output.unread.is_some() => None,
            Operation::Send { ref bytes, is_last, .. } => {
                incoming.next_chunk += 1;
                incoming.bytes.extend_from_slice(bytes);
                if incoming.bytes.len() > MAX_REPORT_BYTES {
                    self.take(Report::Failure("its answer is too large".into()));
                } else if is_last {
                    let report = wire::decode(&std::mem::take(&mut incoming.bytes));
                    self.take(report.unwrap_or_else(|error| Report::Failure(error.to_string())));
                }
                Some(Reply::Done)
            }
        }
    }

    /// Even a worker's refusal is a failure of ours, since the job was accepted here.
    fn take(&mut self, report: Report) {
        match report {
            Report::Event(event) => self.output.unread = Some(event),
            Report::Answer(mut answer, raw) => {
                if let Some(outcome) = answer.outcome_mut() {
                    outcome.raw = raw;
                }
                self.result = Some(Ok(*answer));
            }
            Report::OutOfTime => self.result = Some(Err(Error::OutOfTime)),
            Report::Failure(cause) => {
                self.result = Some(Err(Error::Internal(format!("a worker failed: {cause:.500?}"))))
            }
        }
    }
}

impl Drop for Endpoint<'_> {
    fn drop(&mut self) {
        self.gateway.inboxes.lock().remove(&self.subject);
        let unopened = std::iter::from_fn(|| self.inbox.try_recv().ok()).map(|message| message.reply);
        let reply_subjects: Vec<_> = self.waiting.drain(..).map(|(_, reply_to)| reply_to).chain(unopened).collect();
        if let (false, Ok(runtime)) = (reply_subjects.is_empty(), tokio::runtime::Handle::try_current()) {
            let client = self.gateway.client.clone();
            runtime.spawn(async move {
                for reply_to in reply_subjects {
                    reply(&client, reply_to, &Reply::Stop).await;
                }
            });
        }
    }
}

impl LiveOutput {
    /// Passes the unread output on. A reader who has left, or stalls past the job's time, loses the rest.
    async fn show(&mut self) {
        let (Some(_), Some(started_at)) = (&self.unread, self.started_at) else { return std::future::pending().await };
        let Some(events) = self.events.clone() else { return self.unread = None };
        match (tokio::time::timeout_at(started_at + self.read_timeout, events.reserve()).await, self.unread.take()) {
            (Ok(Ok(place)), Some(event)) => place.send(event),
            _ => self.events = None,
        }
    }
}

impl LiveInput {
    /// Takes one keystroke, once the worker has had the last.
    async fn listen(&mut self) {
        let (Some(input), true) = (&mut self.input, self.typed.is_empty()) else { return std::future::pending().await };
        match input.recv().await {
            Some(Keystroke::Stdin(bytes)) => {
                self.typed.extend(bytes.chunks(CHUNK_BYTES).map(|chunk| Keystroke::Stdin(bytes.slice_ref(chunk))));
            }
            Some(keystroke) => self.typed.push_back(keystroke),
            None => self.input = None,
        }
    }

    /// `None` if it has not been typed yet.
    fn read(&mut self, number: u64) -> Option<Option<Keystroke>> {
        if number > self.first_number && self.typed.pop_front().is_some() {
            self.first_number += 1;
        }
        let keystroke = self.typed.front().cloned();
        (keystroke.is_some() || self.input.is_none()).then_some(keystroke)
    }
}
