//! One bound on what running jobs hold together.

use std::sync::Arc;

use metrics::gauge;
use tokio::sync::{Mutex, watch};

/// How the machine's memory is divided, in bytes. What is left is the server's, for requests and answers.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    pub jobs: u64,
    pub pools: u64,
    pub sessions: u64,
    pub build_cache: u64,
    pub one_build: u64,
    /// For one process that parses source code.
    pub analysis: u64,
}

impl Budget {
    /// A machine runs one job of the default size for each GiB that it has.
    pub fn of_machine(total: u64) -> Self {
        Self {
            jobs: total / 8 * 5,
            pools: (total / 8).min(1 << 30),
            sessions: total / 4,
            build_cache: (total / 32).min(256 << 20),
            one_build: total / 12,
            analysis: (total / 8).clamp(128 << 20, 1 << 30),
        }
    }
}

pub(crate) struct Memory {
    total: u64,
    used: watch::Sender<u64>,
    /// First come, first served, so that small jobs never starve a large one.
    turn: Mutex<()>,
}

/// Memory that is released when this is dropped.
pub(crate) struct Reservation {
    memory: Arc<Memory>,
    bytes: u64,
}

impl Memory {
    pub fn new(total: u64) -> Arc<Self> {
        Arc::new(Self { total, used: watch::Sender::new(0), turn: Mutex::default() })
    }

    /// Waits until there is room. What is larger than the whole waits to be alone.
    pub async fn reserve(self: &Arc<Self>, bytes: u64) -> Reservation {
        let bytes = bytes.min(self.total);
        let _turn = self.turn.lock().await;
        _ = self.used.subscribe().wait_for(|used| used + bytes <= self.total).await;
        self.used.send_modify(|used| *used += bytes);
        gauge!("tollbox_job_memory_bytes").increment(bytes as f64);
        Reservation { memory: self.clone(), bytes }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.memory.used.send_modify(|used| *used -= self.bytes);
        gauge!("tollbox_job_memory_bytes").decrement(self.bytes as f64);
    }
}
