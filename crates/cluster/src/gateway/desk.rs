//! Answers the workers that hold one job. Dropping the desk stops them.

use std::collections::{HashMap, VecDeque};
use std::pin::pin;
use std::time::Duration;

use async_nats::{Message, Subject};
use bytes::Bytes;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tollbox_engine::{Answer, Console, Error, Event, Keystroke};

use super::{Gateway, reply};
use crate::random_id;
use crate::wire::{self, Ask, PIECE, Reply, Report, What};

/// An answer, and its streams once more as bytes.
const LARGEST_REPORT: usize = 160 << 20;
/// More than any job has tries.
const MOST_HOLDERS: usize = 16;
/// How long after the job's own time its output waits for a reader.
const GRACE: Duration = Duration::from_secs(2);

pub(super) struct Desk<'a> {
    gateway: &'a Gateway,
    pub subject: String,
    pub order: Bytes,
    pub is_live: bool,
    /// When a holder last spoke, or else when the desk opened.
    pub heard_at: Instant,
    inbox: mpsc::Receiver<Message>,
    holders: HashMap<String, Incoming>,
    /// Requests that cannot be met yet, each with its asker.
    waiting: Vec<(Ask, Option<Subject>)>,
    screen: Screen,
    keyboard: Keyboard,
    ending: Option<Result<Answer, Error>>,
}

/// The report that a holder is sending.
#[derive(Default)]
struct Incoming {
    next_piece: u64,
    bytes: Vec<u8>,
}

struct Screen {
    events: Option<mpsc::Sender<Event>>,
    /// Until its reader has taken this, the worker can send nothing more.
    unread: Option<Event>,
    /// How long a reader may stall, counted from the job's start.
    patience: Duration,
    started_at: Option<Instant>,
}

#[derive(Default)]
struct Keyboard {
    /// `None` after the end of input.
    input: Option<mpsc::Receiver<Keystroke>>,
    /// Each is kept until the one after it is asked for.
    typed: VecDeque<Keystroke>,
    first_number: u64,
}

impl<'a> Desk<'a> {
    pub fn open(gateway: &'a Gateway, order: Bytes, console: Option<Console>, time_needed: Duration) -> Self {
        let (subject, (sender, inbox)) = (format!("{}{}", gateway.desks, random_id()), mpsc::channel(32));
        gateway.inboxes.lock().insert(subject.clone(), sender);
        let (events, input) = console.map(|console| (console.events, console.input)).unzip();
        Self {
            gateway,
            subject,
            order,
            is_live: events.is_some(),
            heard_at: Instant::now(),
            inbox,
            holders: HashMap::new(),
            waiting: Vec::new(),
            screen: Screen { events, unread: None, patience: time_needed + GRACE, started_at: None },
            keyboard: Keyboard { input, ..Keyboard::default() },
            ending: None,
        }
    }

    pub fn holders(&self) -> usize {
        self.holders.len()
    }

    /// Gives the answer, or `None` at the `pulse`.
    pub async fn serve_until(&mut self, pulse: impl Future) -> Result<Option<Answer>, Error> {
        let mut pulse = pin!(pulse);
        loop {
            let mut is_pulse = false;
            tokio::select! {
                biased;
                _ = &mut pulse => is_pulse = true,
                Some(message) = self.inbox.recv() => {
                    self.waiting.extend(wire::decode(&message.payload).ok().map(|ask| (ask, message.reply)));
                }
                () = self.screen.show() => {}
                () = self.keyboard.listen() => {}
            }
            for (ask, asker) in std::mem::take(&mut self.waiting) {
                match self.meet(&ask).or(is_pulse.then_some(Reply::Again)) {
                    Some(answer) => reply(&self.gateway.client, asker, &answer).await,
                    None => self.waiting.push((ask, asker)),
                }
            }
            if is_pulse || self.ending.is_some() {
                return self.ending.take().transpose();
            }
        }
    }

    fn meet(&mut self, Ask { holder, what }: &Ask) -> Option<Reply> {
        // What a live job has shown and been typed cannot be had again. Of any other, the first answer counts.
        let room = if self.is_live { 1 } else { MOST_HOLDERS };
        if !self.holders.contains_key(holder) && self.holders.len() >= room {
            return Some(Reply::Stop);
        }
        let incoming = self.holders.entry(holder.clone()).or_default();
        self.heard_at = Instant::now();
        self.screen.started_at.get_or_insert(self.heard_at);
        match *what {
            What::Claim => Some(Reply::Done),
            What::Watch => None,
            What::Fetch { offset } => {
                let start = offset.min(self.order.len());
                Some(Reply::Piece(self.order.slice(start..self.order.len().min(start + PIECE))))
            }
            What::Read { number } => self.keyboard.read(number).map(Reply::Keystroke),
            What::Send { number, .. } if number != incoming.next_piece => Some(Reply::Done),
            What::Send { .. } if self.screen.unread.is_some() => None,
            What::Send { ref bytes, is_last, .. } => {
                incoming.next_piece += 1;
                incoming.bytes.extend_from_slice(bytes);
                if incoming.bytes.len() > LARGEST_REPORT {
                    self.take(Err("its answer is too large".into()));
                } else if is_last {
                    let report = wire::decode(&std::mem::take(&mut incoming.bytes));
                    self.take(report);
                }
                Some(Reply::Done)
            }
        }
    }

    /// Even a worker's refusal is a failure of ours, since the job was accepted here.
    fn take(&mut self, report: Result<Report, String>) {
        match report.unwrap_or_else(Report::Failure) {
            Report::Event(event) => self.screen.unread = Some(event),
            Report::Answer(mut answer, raw) => {
                if let Some(outcome) = answer.outcome_mut() {
                    outcome.raw = raw;
                }
                self.ending = Some(Ok(*answer));
            }
            Report::Failure(cause) => {
                self.ending = Some(Err(Error::Internal(format!("a worker failed: {cause:.500?}"))))
            }
        }
    }
}

impl Drop for Desk<'_> {
    fn drop(&mut self) {
        self.gateway.inboxes.lock().remove(&self.subject);
        let unopened = std::iter::from_fn(|| self.inbox.try_recv().ok()).map(|message| message.reply);
        let askers: Vec<_> = self.waiting.drain(..).map(|(_, asker)| asker).chain(unopened).collect();
        if let (false, Ok(runtime)) = (askers.is_empty(), tokio::runtime::Handle::try_current()) {
            let client = self.gateway.client.clone();
            runtime.spawn(async move {
                for asker in askers {
                    reply(&client, asker, &Reply::Stop).await;
                }
            });
        }
    }
}

impl Screen {
    /// Passes the unread event on. A reader who has left, or stalls past the job's time, loses the rest.
    async fn show(&mut self) {
        let (Some(_), Some(started_at)) = (&self.unread, self.started_at) else { return std::future::pending().await };
        let Some(events) = self.events.clone() else { return self.unread = None };
        match (tokio::time::timeout_at(started_at + self.patience, events.reserve()).await, self.unread.take()) {
            (Ok(Ok(place)), Some(event)) => place.send(event),
            _ => self.events = None,
        }
    }
}

impl Keyboard {
    /// Takes one keystroke, once the worker has had the last.
    async fn listen(&mut self) {
        let (Some(input), true) = (&mut self.input, self.typed.is_empty()) else { return std::future::pending().await };
        match input.recv().await {
            Some(Keystroke::Stdin(bytes)) => {
                self.typed.extend(bytes.chunks(PIECE).map(|piece| Keystroke::Stdin(bytes.slice_ref(piece))));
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
