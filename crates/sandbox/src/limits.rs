//! What a process and its descendants may use together.

use std::time::Duration;

use serde::{Deserialize, Serialize};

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
    pub stop_signal: StopSignal,
}

/// What a process is sent at a limit on time or output, shortly before it is killed.
#[derive(Clone, Copy, Debug, Hash, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum StopSignal {
    SigXcpu,
    SigInt,
    SigQuit,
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

/// Ends a process as timed out once it has left `file` unchanged for `timeout`. The process can change the file at will,
/// so only its wall time is a bound.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Watchdog {
    pub file: String,
    pub timeout: Duration,
}
