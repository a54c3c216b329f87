//! Streaming a job's output and input while it runs.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

#[derive(Debug)]
pub struct Live {
    /// A slow receiver slows the job. If the receiver is dropped, the job goes on.
    pub output: mpsc::Sender<(Stream, Bytes)>,
    /// For a job with no [`crate::Job::stdin`]. Closing this channel closes the job's standard input.
    pub input: mpsc::Receiver<Keystroke>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    Stdout,
    Stderr,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Keystroke {
    Stdin(Bytes),
    /// Goes to the job's first process.
    Signal(i32),
}
