//! What a process and its descendants may use together.

use std::time::Duration;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    WallTime,
    CpuTime,
    Memory,
    Tasks,
    Files,
    Output,
}
