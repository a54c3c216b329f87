//! Looks at a server's processes and cgroups from the host.

use std::fs;
use std::net::TcpStream;
use std::path::PathBuf;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::{Server, eventually, execute_request};

pub fn processes() -> impl Iterator<Item = PathBuf> {
    fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path())
}

pub fn sleeper(marker: &str) -> Option<u32> {
    let sleeps = |process: &PathBuf| {
        fs::read(process.join("cmdline")).is_ok_and(|line| line == format!("sleep\0{marker}\0").as_bytes())
    };
    processes().find(sleeps)?.file_name()?.to_str()?.parse().ok()
}

pub fn is_sleeping(marker: &str) -> bool {
    sleeper(marker).is_some()
}

pub fn children(parent: u32) -> Vec<u32> {
    let is_child = |path: &PathBuf| {
        fs::read_to_string(path.join("status")).is_ok_and(|status| status.contains(&format!("\nPPid:\t{parent}\n")))
    };
    processes().filter(is_child).filter_map(|path| path.file_name()?.to_str()?.parse().ok()).collect()
}

/// The top cgroup of a server's sandboxes, in each hierarchy.
pub fn cgroups_of(server: u32) -> Vec<PathBuf> {
    let all = walkdir::WalkDir::new("/sys/fs/cgroup").into_iter().filter_entry(|entry| entry.file_type().is_dir());
    let prefix = format!("tollbox-{server}-");
    let own = all.flatten().filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix));
    own.map(walkdir::DirEntry::into_path).collect()
}

/// Starts a long job, which lasts while the connection is held.
pub fn occupy(server: &Server) -> (TcpStream, String) {
    let marker = format!("59.{}", server.process.id());
    let job =
        json!({ "language": "bash", "code": format!("sleep {marker}; echo woke"), "limits": { "timeoutMs": 60000 } });
    let connection = server.raw(execute_request("", &job));
    eventually(|| sleeper(&marker).is_some());
    (connection, marker)
}

pub fn kill(pid: u32) {
    _ = kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::KILL);
}
