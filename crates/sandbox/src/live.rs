//! A job that is watched, and typed to, as it runs.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

#[derive(Debug)]
pub struct Live {
    /// A slow reader slows the job. If it is dropped, the job goes on.
    pub output: mpsc::Sender<(Stream, Bytes)>,
    /// Follows the job's own input. Its end is the end of that input.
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
