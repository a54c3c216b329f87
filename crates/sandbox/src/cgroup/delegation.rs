//! Gets a v2 cgroup whose controllers we may hand down.
//!
//! The kernel allows that only in a cgroup with no processes of its own. So we must be alone in ours, and then
//! step down into a leaf. If we are not alone, or may not write there, systemd can give us a scope.

use std::path::Path;
use std::process::{self, Command};
use std::sync::Mutex;
use std::time::Duration;
use std::{fs, io, thread};

use super::{Place, read, write};
use crate::error::{Context, Result};

const LEAF: &str = "tollbox.server";

pub fn obtain() -> Result<Place> {
    static MOVING: Mutex<()> = Mutex::new(());
    let _one_at_a_time = MOVING.lock();
    let own = Place::of_this_process()?;
    step_down(&own.memory).or_else(|refusal| match request_scope(&own) {
        Ok(scope) => step_down(&scope.memory),
        Err(cause) => Err(io::Error::other(format!("{refusal}; {cause}"))).to("use cgroup v2"),
    })
}

pub fn enable_controllers(folder: &Path) -> Result<()> {
    write(folder, "cgroup.subtree_control", "+memory +pids")?;
    // Older systemd keeps `cpu` from users. CPU time is limited without it; only the even sharing is lost.
    _ = write(folder, "cgroup.subtree_control", "+cpu");
    Ok(())
}

fn step_down(own: &Path) -> Result<Place> {
    // This process, or the tollbox that started it, has stepped down already.
    if let Some(parent) = own.parent().filter(|_| own.ends_with(LEAF)) {
        return Ok(Place::unified(parent.into()));
    }
    let pid = process::id().to_string();
    let is_root_cgroup = !own.join("cgroup.type").exists();
    if !is_root_cgroup {
        if read(own, "cgroup.procs")?.lines().any(|member| member != pid) {
            return Err(io::Error::other("other processes are in it")).to(format_args!("divide {}", own.display()));
        }
        let leaf = own.join(LEAF);
        fs::create_dir_all(&leaf).to(format_args!("create {}", leaf.display()))?;
        write(&leaf, "cgroup.procs", &pid)?;
        enable_controllers(own)?;
    }
    Ok(Place::unified(own.into()))
}

fn request_scope(own: &Place) -> Result<Place> {
    let action = "get a delegated scope from systemd";
    let pid = process::id().to_string();
    let manager = if rustix::process::geteuid().is_root() { "--system" } else { "--user" };
    let reply = Command::new("busctl")
        .args([manager, "call", "org.freedesktop.systemd1", "/org/freedesktop/systemd1"])
        .args(["org.freedesktop.systemd1.Manager", "StartTransientUnit", "ssa(sv)a(sa(sv))"])
        .args([&format!("tollbox-{pid}.scope"), "fail", "3"])
        .args(["PIDs", "au", "1", &pid, "Delegate", "b", "true", "CollectMode", "s", "inactive-or-failed", "0"])
        .output()
        .to(action)?;
    if !reply.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&reply.stderr).trim())).to(action);
    }
    // systemd replies first and moves us afterwards.
    for _ in 0..1000 {
        let now = Place::of_this_process()?;
        if now != *own {
            return Ok(now);
        }
        thread::sleep(Duration::from_millis(10));
    }
    Err(io::Error::from(io::ErrorKind::TimedOut)).to(action)
}
