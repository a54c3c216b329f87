//! One sandbox's cgroup.

use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use super::{Place, Version, read, write};
use crate::Limits;
use crate::error::{Context, Result};

/// Removed when dropped, which waits for its processes to be gone.
pub struct Cgroup {
    pub(super) place: Place,
}

impl Cgroup {
    pub(super) fn create(place: Place, socket_bytes: u64) -> Result<Self> {
        let cgroup = Self { place };
        for folder in cgroup.place.folders() {
            fs::create_dir(folder).to(format_args!("create the cgroup {}", folder.display()))?;
        }
        // v2 counts socket buffers as memory. v1 counts them apart, and only once they have a limit.
        if cgroup.place.version == Version::V1 {
            _ = write(&cgroup.place.memory, "memory.kmem.tcp.limit_in_bytes", &socket_bytes.to_string());
        }
        Ok(cgroup)
    }

    /// A process with one thread joins by writing `0` to each. The kernel checks our rights, not the writer's.
    pub fn doors(&self) -> Result<Vec<OwnedFd>> {
        // `tasks` moves one thread, and so skips a machine-wide lock that takes milliseconds.
        let name = self.named("tasks", "cgroup.procs");
        let open = |folder: &Path| fs::File::options().write(true).open(folder.join(name)).map(OwnedFd::from);
        self.place.folders().map(open).collect::<io::Result<_>>().to("open the cgroup")
    }

    pub fn limit(&self, limits: &Limits) -> Result<()> {
        write(&self.place.memory, self.place.memory_limit_file(), &limits.memory_bytes.to_string())?;
        write(&self.place.pids, "pids.max", &limits.tasks.to_string())
    }

    /// Has no effect where the `cpu` controller is not delegated.
    pub fn yield_cpu(&self, yields: bool) {
        let weight = if yields { self.named("2", "1") } else { self.named("1024", "100") };
        _ = write(&self.place.cpu, self.named("cpu.shares", "cpu.weight"), weight);
        // From Linux 5.15 an idle cgroup also gives way at once.
        _ = write(&self.place.cpu, "cpu.idle", if yields { "1" } else { "0" });
    }

    pub fn private_memory_bytes(&self) -> Option<u64> {
        number(&self.place.memory, "memory.stat", self.named("rss ", "anon ")).ok()
    }

    pub fn cpu_time(&self) -> Result<Duration> {
        match self.place.version {
            Version::V1 => number(&self.place.cpuacct, "cpuacct.usage", "").map(Duration::from_nanos),
            Version::V2 => number(&self.place.cpuacct, "cpu.stat", "usage_usec ").map(Duration::from_micros),
        }
    }

    /// Unknown on v2 before Linux 5.19.
    pub fn peak_memory_bytes(&self) -> Option<u64> {
        number(&self.place.memory, self.named("memory.max_usage_in_bytes", "memory.peak"), "").ok()
    }

    /// Fails if the kernel killed a process here for want of memory further up, which is no fault of the job's.
    pub fn ran_out_of_memory(&self) -> Result<bool> {
        let memory = &self.place.memory;
        if number(memory, self.named("memory.oom_control", "memory.events"), "oom_kill ")? == 0 {
            return Ok(false);
        }
        match number(memory, self.named("memory.failcnt", "memory.events"), self.named("", "oom "))? {
            0 => Err(crate::Error::HostOutOfMemory),
            _ => Ok(true),
        }
    }

    pub fn ran_out_of_tasks(&self) -> Result<bool> {
        Ok(number(&self.place.pids, "pids.events", "max ")? > 0)
    }

    fn named(&self, v1: &'static str, v2: &'static str) -> &'static str {
        if self.place.version == Version::V1 { v1 } else { v2 }
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let deadline = Instant::now() + Duration::from_secs(10);
        for folder in self.place.folders() {
            while fs::remove_dir(folder).is_err_and(|error| error.kind() == io::ErrorKind::ResourceBusy)
                && Instant::now() < deadline
            {
                thread::sleep(Duration::from_millis(1));
            }
        }
    }
}

fn number(folder: &Path, file: &str, key: &str) -> Result<u64> {
    let number = read(folder, file)?.lines().find_map(|line| line.strip_prefix(key)?.parse().ok());
    number.ok_or(io::ErrorKind::InvalidData).to(format_args!("find {key}in {}/{file}", folder.display()))
}
