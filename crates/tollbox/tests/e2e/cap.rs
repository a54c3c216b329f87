//! A machine with little memory, as a cgroup beneath our own. The soak shares this file.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

/// Drop it after what runs in it.
pub struct Cap {
    mib: u64,
    /// Under cgroup v2, systemd makes the cgroup.
    cgroup: Option<PathBuf>,
}

impl Cap {
    pub fn new(mib: u64) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("cap-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let cgroups = fs::read_to_string("/proc/self/cgroup").unwrap();
        let cgroup = cgroups.lines().find_map(|line| line.split_once(":memory:")).map(|(_, own)| {
            let cgroup = Path::new("/sys/fs/cgroup/memory").join(format!(".{own}/{name}"));
            fs::create_dir(&cgroup).unwrap();
            fs::write(cgroup.join("memory.limit_in_bytes"), format!("{mib}M")).unwrap();
            cgroup
        });
        Self { mib, cgroup }
    }

    /// A command that becomes `program` under the cap.
    pub fn command(&self, program: &str) -> Command {
        let Some(cgroup) = &self.cgroup else {
            let mut command = Command::new("systemd-run");
            command.args(Some("--user").filter(|_| !rustix::process::geteuid().is_root()));
            command.args(["--quiet", "--scope", "-pDelegate=yes", &format!("-pMemoryMax={}M", self.mib), program]);
            return command;
        };
        let mut command = Command::new("sh");
        command.args(["-c", r#"echo $$ > "$0/cgroup.procs" && exec "$@""#]).arg(cgroup).arg(program);
        command
    }
}

impl Drop for Cap {
    fn drop(&mut self) {
        self.cgroup.iter().for_each(|cgroup| _ = fs::remove_dir(cgroup));
    }
}
