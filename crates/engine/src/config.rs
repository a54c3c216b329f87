use std::path::PathBuf;

use crate::limits::Policy;
use crate::memory::Budget;
use crate::session::SessionCapacity;

pub struct Config {
    pub data_dir: PathBuf,
    pub policy: Policy,
    /// Jobs that run at once; by default what the machine can serve.
    pub slots: Option<usize>,
    /// Jobs that may wait.
    pub queue: usize,
    /// Keep sandboxes and templates ready ahead of calls.
    pub warm: bool,
    /// What waiting sandboxes may hold together.
    pub pool_memory_mb: Option<u32>,
    pub build_cache_mb: Option<u32>,
    /// What the tests of stored problems may take on the disk.
    pub problem_cache_mb: u32,
    /// What running jobs may hold together.
    pub job_memory_mb: Option<u32>,
    pub allow_weak_limits: bool,
    pub sessions: SessionCapacity,
}

impl Config {
    /// Each size that is not set is a share of what this process may use.
    pub(crate) fn budget(&self) -> Budget {
        let usual = Budget::of_machine(tollbox_sandbox::memory_bytes());
        let or_usual = |mb: Option<u32>, usual| mb.map_or(usual, |mb| u64::from(mb) << 20);
        Budget {
            jobs: or_usual(self.job_memory_mb, usual.jobs),
            pools: or_usual(self.pool_memory_mb, usual.pools),
            sessions: or_usual(self.sessions.memory_mb, usual.sessions),
            build_cache: or_usual(self.build_cache_mb, usual.build_cache),
            ..usual
        }
    }
}
