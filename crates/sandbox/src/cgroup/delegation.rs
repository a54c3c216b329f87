//! Gets a v2 cgroup in which we may enable controllers for child cgroups.
//!
//! The kernel allows that only in a cgroup with no processes of its own. So we must be alone in ours, and then
//! move into a leaf. If we are not alone, or may not write there, systemd can give us a scope.

use std::path::Path;
use std::process::{self, Command};
use std::sync::Mutex;
use std::time::Duration;
use std::{fs, io, thread};

use super::files::{read, write};
use super::hierarchy::CgroupPaths;
use crate::error::{Context, Result};

const LEAF: &str = "tollbox.server";

pub fn obtain() -> Result<CgroupPaths> {
    static MOVING: Mutex<()> = Mutex::new(());
    let _one_at_a_time = MOVING.lock();
    let own = CgroupPaths::of_this_process()?;
    move_to_leaf(&own.memory).or_else(|error| match request_scope(&own) {
        Ok(scope) => move_to_leaf(&scope.memory),
        Err(cause) => Err(io::Error::other(format!("{error}; {cause}"))).context("use cgroup v2"),
    })
}

pub fn enable_controllers(directory: &Path) -> Result<()> {
    write(directory, "cgroup.subtree_control", "+memory +pids")?;
    // Older systemd does not delegate `cpu` to users. CPU time is limited without it; only the even sharing is lost.
    _ = write(directory, "cgroup.subtree_control", "+cpu");
    Ok(())
}

fn move_to_leaf(own: &Path) -> Result<CgroupPaths> {
    // This process, or the tollbox that started it, has already moved to the leaf.
    if let Some(parent) = own.parent().filter(|_| own.ends_with(LEAF)) {
        return Ok(CgroupPaths::unified(parent.into()));
    }
    let pid = process::id().to_string();
    let is_root_cgroup = !own.join("cgroup.type").exists();
    if !is_root_cgroup {
        if read(own, "cgroup.procs")?.lines().any(|member| member != pid) {
            return Err(io::Error::other("other processes are in it"))
                .context(format_args!("divide {}", own.display()));
        }
        let leaf = own.join(LEAF);
        fs::create_dir_all(&leaf).context(format_args!("create {}", leaf.display()))?;
        write(&leaf, "cgroup.procs", &pid)?;
        enable_controllers(own)?;
    }
    Ok(CgroupPaths::unified(own.into()))
}

fn request_scope(own: &CgroupPaths) -> Result<CgroupPaths> {
    let action = "get a delegated scope from systemd";
    let pid = process::id().to_string();
    let manager = if rustix::process::geteuid().is_root() { "--system" } else { "--user" };
    let reply = Command::new("busctl")
        .args([manager, "call", "org.freedesktop.systemd1", "/org/freedesktop/systemd1"])
        .args(["org.freedesktop.systemd1.Manager", "StartTransientUnit", "ssa(sv)a(sa(sv))"])
        .args([&format!("tollbox-{pid}.scope"), "fail", "3"])
        .args(["PIDs", "au", "1", &pid, "Delegate", "b", "true", "CollectMode", "s", "inactive-or-failed", "0"])
        .output()
        .context(action)?;
    if !reply.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&reply.stderr).trim())).context(action);
    }
    // systemd replies first and moves us afterwards.
    for _ in 0..1000 {
        let now = CgroupPaths::of_this_process()?;
        if now != *own {
            return Ok(now);
        }
        thread::sleep(Duration::from_millis(10));
    }
    Err(io::Error::from(io::ErrorKind::TimedOut)).context(action)
}
