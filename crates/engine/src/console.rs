//! Watching a job, and typing to it, as it runs.

use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};
use tollbox_sandbox::{File, Keystroke, Live, Stream};

use crate::answer::Compile;

/// How long after the job's own time a reader may still hold its slot.
const GRACE: Duration = Duration::from_secs(2);
const BUFFERED: usize = 16;

/// The side of the connection that the job holds.
pub struct Console {
    pub events: mpsc::Sender<Event>,
    pub input: mpsc::Receiver<Keystroke>,
}

/// The side that the watcher holds. Dropping `input` ends the job's input.
pub struct Terminal {
    pub events: mpsc::Receiver<Event>,
    pub input: mpsc::Sender<Keystroke>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    Building,
    /// The build has ended, well or not.
    Built(Compile),
    Running,
    /// May end in the middle of a character.
    Output(Stream, Bytes),
}

impl Console {
    pub fn pair() -> (Self, Terminal) {
        let ((events, received), (keys, input)) = (mpsc::channel(BUFFERED), mpsc::channel(BUFFERED));
        (Self { events, input }, Terminal { events: received, input: keys })
    }

    /// Sends one of the few events that come before any output, and so always have room.
    pub(crate) fn send(&self, event: Event) {
        _ = self.events.try_send(event);
    }

    /// A runtime that finds this file does not buffer its output.
    pub(crate) fn marker_file() -> File {
        File::new("/tmp/.tollbox/live", "")
    }

    /// Returns the sandbox's side, and a future that relays its output. A reader who stalls past `time` loses the rest.
    pub(crate) fn connect(self, time: Duration) -> (Live, impl Future<Output = ()>) {
        let (output, mut chunks) = mpsc::channel(1);
        let relay = async move {
            let mut deadline = None;
            while let Some((stream, bytes)) = chunks.recv().await
                && let deadline = *deadline.get_or_insert(Instant::now() + time + GRACE)
                && let Ok(Ok(())) = timeout_at(deadline, self.events.send(Event::Output(stream, bytes))).await
            {
            }
        };
        (Live { output, input: self.input }, relay)
    }
}
