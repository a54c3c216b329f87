//! What goes into a sandbox and what comes out.

use std::{collections::BTreeMap, time::Duration};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{Collected, Live, Output, Stream, Wanted};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Command {
    pub argv: Vec<String>,
    /// The whole environment.
    pub env: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct File {
    /// Relative to the working directory, or absolute beneath `/tmp`.
    pub path: String,
    pub content: Bytes,
    pub executable: bool,
}

impl File {
    pub fn new(path: impl Into<String>, content: impl Into<Bytes>) -> Self {
        Self { path: path.into(), content: content.into(), executable: false }
    }
}

/// How the process waiting in a sandbox starts on its job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Launch {
    /// In an empty sandbox: execute this.
    Command(Command),
    /// In a sandbox that holds a runtime: it reads these bytes from descriptor 3, to their end, and goes on.
    Resume(Vec<u8>),
}

#[derive(Clone, Copy, Debug, Hash)]
pub struct Limits {
    pub wall_time: Duration,
    pub cpu_time: Duration,
    pub memory_bytes: u64,
    pub tasks: u64,
    /// How much of each stream is kept.
    pub output_kept: usize,
    /// How much may be written to both streams together.
    pub output_written: u64,
}

#[derive(Debug)]
pub struct Job {
    pub launch: Launch,
    pub files: Vec<File>,
    pub stdin: Bytes,
    pub limits: Limits,
    pub collect: Vec<Wanted>,
    pub live: Option<Live>,
}

impl Job {
    /// With no files, no input and nothing to bring back.
    pub fn new(launch: Launch, limits: Limits) -> Self {
        Self { launch, files: Vec::new(), stdin: Bytes::new(), limits, collect: Vec::new(), live: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    WallTime,
    CpuTime,
    Memory,
    Tasks,
    Files,
    Output,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Code(i32),
    Signal(i32),
}

#[derive(Debug)]
pub struct Exit {
    pub ending: Ending,
    /// The limit that the job ran into. A program may survive [`Limit::Tasks`] and [`Limit::Files`].
    pub limit: Option<Limit>,
    pub stdout: Output,
    pub stderr: Output,
    /// How many bytes each stream wrote before the other did, for the first few thousand turns.
    pub turns: Vec<(Stream, usize)>,
    pub wall_time: Duration,
    pub cpu_time: Duration,
    pub peak_memory_bytes: u64,
    /// One for each of [`Job::collect`].
    pub collected: Vec<Collected>,
}
