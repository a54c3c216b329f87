//! What one job gets and may ask for, on a server or in a command's own sandbox.

use clap::{Args, value_parser};
use tollbox_engine::{Limits, Policy};

const STANDARD: Policy = Policy::DEFAULT;

#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub struct Limiting {
    /// A run's time, unless the request says otherwise
    #[arg(long, env = "TOLLBOX_TIMEOUT_MS", value_parser = positive(), default_value_t = STANDARD.defaults.timeout_ms)]
    timeout_ms: u64,
    /// The most wall or CPU time that a request may ask for
    #[arg(long, env = "TOLLBOX_MAX_TIMEOUT_MS", value_parser = positive(), default_value_t = STANDARD.ceilings.timeout_ms)]
    max_timeout_ms: u64,
    /// What the cases of one job may take together, by their own clocks; the rest are skipped
    #[arg(long, env = "TOLLBOX_MAX_ALL_CASES_MS", value_parser = positive(), default_value_t = STANDARD.all_cases_ms)]
    max_all_cases_ms: u64,
    /// A build's time, unless the request says otherwise
    #[arg(long, env = "TOLLBOX_COMPILE_TIMEOUT_MS", value_parser = positive(), default_value_t = STANDARD.defaults.compile_timeout_ms)]
    compile_timeout_ms: u64,
    /// The most that a request may ask for
    #[arg(long, env = "TOLLBOX_MAX_COMPILE_TIMEOUT_MS", value_parser = positive(), default_value_t = STANDARD.ceilings.compile_timeout_ms)]
    max_compile_timeout_ms: u64,
    /// A run's memory, unless the request or the language says otherwise
    #[arg(long, env = "TOLLBOX_MEMORY_MB", value_parser = positive(), default_value_t = STANDARD.defaults.memory_mb)]
    memory_mb: u64,
    /// The most that a request may ask for
    #[arg(long, env = "TOLLBOX_MAX_MEMORY_MB", value_parser = positive(), default_value_t = STANDARD.ceilings.memory_mb)]
    max_memory_mb: u64,
    /// Output kept of each stream, unless the request says otherwise
    #[arg(long, env = "TOLLBOX_OUTPUT_BYTES", value_parser = positive(), default_value_t = STANDARD.defaults.output_bytes)]
    output_bytes: u64,
    /// The most that a request may ask for
    #[arg(long, env = "TOLLBOX_MAX_OUTPUT_BYTES", value_parser = positive(), default_value_t = STANDARD.ceilings.output_bytes)]
    max_output_bytes: u64,
    /// Processes and threads of one job
    #[arg(long, env = "TOLLBOX_MAX_TASKS", value_parser = value_parser!(u64).range(1..=1 << 22), default_value_t = STANDARD.tasks)]
    max_tasks: u64,
    /// What one job may write to files
    #[arg(long, env = "TOLLBOX_MAX_DISK_MB", value_parser = value_parser!(u64).range(1..4096), default_value_t = STANDARD.disk_mb)]
    max_disk_mb: u64,
    /// How many files one job may have
    #[arg(long, env = "TOLLBOX_MAX_FILES", value_parser = positive(), default_value_t = STANDARD.disk_files)]
    max_files: u64,
}

fn positive() -> clap::builder::RangedU64ValueParser {
    value_parser!(u64).range(1..1 << 32)
}

impl Limiting {
    pub(super) fn policy(&self) -> Policy {
        let Self { timeout_ms, compile_timeout_ms, memory_mb, output_bytes, .. } = *self;
        Policy {
            defaults: Limits { timeout_ms, compile_timeout_ms, memory_mb, output_bytes },
            ceilings: Limits {
                timeout_ms: self.max_timeout_ms,
                compile_timeout_ms: self.max_compile_timeout_ms,
                memory_mb: self.max_memory_mb,
                output_bytes: self.max_output_bytes,
            },
            tasks: self.max_tasks,
            disk_mb: self.max_disk_mb,
            disk_files: self.max_files,
            all_cases_ms: self.max_all_cases_ms,
        }
    }
}
