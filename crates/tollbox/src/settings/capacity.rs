//! What a server allows.

use clap::builder::BoolishValueParser;
use clap::{Args, value_parser};
use tollbox_engine::Config;

use super::{Limiting, SessionHosting};

pub(super) const QUEUE: u32 = 1024;
pub(super) const PROBLEM_CACHE_MB: u32 = 8192;

#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub struct Capacity {
    /// Jobs that run at once [default: one for each core]
    #[arg(long, env = "TOLLBOX_SLOTS", value_parser = value_parser!(u16).range(1..=512))]
    slots: Option<u16>,
    /// Jobs that may wait for a slot; more are refused
    #[arg(long, env = "TOLLBOX_QUEUE", default_value_t = QUEUE)]
    queue: u32,
    /// Start every job from nothing, with no templates or pools
    #[arg(long, env = "TOLLBOX_COLD", value_parser = BoolishValueParser::new())]
    cold: bool,
    /// What the sandboxes that wait for jobs may hold together [default: an eighth of the memory, up to 1024]
    #[arg(long, env = "TOLLBOX_POOL_MEMORY_MB")]
    pool_memory_mb: Option<u32>,
    /// Memory for builds that their caller may send again [default: a 32nd of the memory, up to 256]
    #[arg(long, env = "TOLLBOX_BUILD_CACHE_MB")]
    build_cache_mb: Option<u32>,
    /// What running jobs may hold together; jobs wait for room [default: five eighths of the memory]
    #[arg(long, env = "TOLLBOX_JOB_MEMORY_MB", value_parser = value_parser!(u32).range(64..))]
    job_memory_mb: Option<u32>,
    /// What stored problems' tests may take in the cache on this machine's disk
    #[arg(long, env = "TOLLBOX_PROBLEM_CACHE_MB", default_value_t = PROBLEM_CACHE_MB)]
    problem_cache_mb: u32,
    #[command(flatten)]
    limiting: Limiting,
    #[command(flatten)]
    pub sessions: SessionHosting,
}

impl Capacity {
    pub(super) fn applied_to(&self, usual: Config) -> Config {
        let policy = self.limiting.policy();
        let (slots, queue) = (self.slots.map(usize::from), self.queue as usize);
        let Self { pool_memory_mb, build_cache_mb, job_memory_mb, .. } = *self;
        Config {
            policy,
            slots,
            queue,
            warm: !self.cold,
            pool_memory_mb,
            build_cache_mb,
            problem_cache_mb: self.problem_cache_mb,
            job_memory_mb,
            sessions: self.sessions.capacity(),
            ..usual
        }
    }
}
