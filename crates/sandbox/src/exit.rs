//! How a process ended, and what it wrote and used.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Limit, Output, Stream};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Code(i32),
    Signal(i32),
}

#[derive(Debug)]
pub struct Exit {
    pub ending: Ending,
    /// The limit that the process ran into. A program may survive [`Limit::Tasks`] and [`Limit::Files`].
    pub limit: Option<Limit>,
    pub stdout: Output,
    pub stderr: Output,
    /// How many bytes each stream wrote before the other did, for the first few thousand turns.
    pub turns: Vec<(Stream, usize)>,
    /// From the start of the process to its exit. Placing and collecting files is not counted.
    pub wall_time: Duration,
    pub cpu_time: Duration,
    pub peak_memory_bytes: u64,
}
