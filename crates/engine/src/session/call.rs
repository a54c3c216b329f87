//! One operation in progress: input goes in, and events come out.

use bytes::Bytes;
use tokio::sync::mpsc;

use super::messages::{Event, Fault, Input, Operation, Result};

const BUFFERED: usize = 8;

/// The machines that hold sessions.
pub trait Hosts: Send + Sync {
    /// Those that could open a session in this environment, in the order in which to try them.
    fn with_environment(&self, environment: Option<&str>) -> Vec<String>;

    fn alive(&self) -> Vec<String>;

    /// Whether their sessions end with this process.
    fn is_local(&self) -> bool;

    fn call(&self, host: &str, id: &str, operation: Operation) -> Call;
}

/// The caller's side. Dropping it cancels the operation.
pub struct Call {
    pub input: mpsc::Sender<Input>,
    pub events: mpsc::Receiver<Result<Event>>,
}

/// The host's side.
pub struct Callee {
    pub input: mpsc::Receiver<Input>,
    pub events: mpsc::Sender<Result<Event>>,
}

impl Call {
    pub fn pair() -> (Self, Callee) {
        let ((input, received_input), (sent_events, events)) = (mpsc::channel(BUFFERED), mpsc::channel(BUFFERED));
        (Self { input, events }, Callee { input: received_input, events: sent_events })
    }

    /// `None` once the operation has succeeded.
    pub async fn next(&mut self) -> Result<Option<Event>> {
        match self.events.recv().await {
            Some(Ok(Event::Done)) => Ok(None),
            Some(event) => event.map(Some),
            None => Err(Fault::Unreachable.because("the machine that holds the session did not answer")),
        }
    }

    /// Waits for the operation's end, and returns its last event, if it had any.
    pub async fn finish(mut self) -> Result<Option<Event>> {
        let mut last = None;
        while let Some(event) = self.next().await? {
            last = Some(event);
        }
        Ok(last)
    }

    /// False if the operation takes no more input, and then its events say why.
    pub async fn send(&self, data: Bytes) -> bool {
        // A gateway takes input for as long as the worker does, so an early event is the sign to stop.
        self.events.is_empty() && self.input.send(Input::Data(data)).await.is_ok()
    }

    pub async fn end_input(&self) {
        _ = self.input.send(Input::End).await;
    }
}

impl Callee {
    /// The caller may have left, which is no fault of the operation's.
    pub async fn send(&self, event: Event) {
        _ = self.events.send(Ok(event)).await;
    }

    /// Returns when the caller has taken every event, or has left.
    pub async fn until_read(&self) {
        _ = self.events.reserve_many(BUFFERED).await;
    }

    pub fn without_input(&self) -> Self {
        Self { input: mpsc::channel(1).1, events: self.events.clone() }
    }

    pub async fn finish(self, result: Result<()>) {
        // A caller that is still sending must find out that nobody reads.
        drop(self.input);
        _ = self.events.send(result.map(|()| Event::Done)).await;
    }
}

/// 122 random bits, which fit in a host name or a part of a NATS subject.
pub fn random_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}
