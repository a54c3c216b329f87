//! What each sandbox has of its own: scratch space and `/proc`.

use std::ffi::CString;
use std::{fs, io};

use rustix::mount::{self, MountFlags, UnmountFlags};

use crate::error::{Context, Result};
use crate::layout::SESSION_DIRS;
use crate::{Disk, HOME, WORK_DIR};

/// These share one tmpfs, so that one cap covers them all. `/tmp` comes last, since the tmpfs is first mounted there.
pub fn scratch_dirs(is_session: bool) -> [&'static str; 4] {
    let [home, workspace, tmp] = SESSION_DIRS;
    if is_session { [home, workspace, "/dev/shm", tmp] } else { [WORK_DIR, HOME, "/dev/shm", "/tmp"] }
}

/// What stays visible in `/proc`, besides the job's own processes, when system facts are asked for.
const SYSTEM_FACTS: [&str; 9] =
    ["cpuinfo", "meminfo", "stat", "loadavg", "uptime", "version", "filesystems", "cgroups", "sys"];

const NO_SUID_OR_DEVICES: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

pub fn mount_scratch(disk: Disk, is_session: bool) -> Result<()> {
    let directories = scratch_dirs(is_session);
    let inodes = disk.files + 1 + directories.len() as u64;
    let options = CString::new(format!("size={},nr_inodes={inodes}", disk.bytes)).context("format mount options")?;
    mount::mount("scratch", "/tmp", "tmpfs", NO_SUID_OR_DEVICES, &*options).context("mount the scratch space")?;
    for (index, directory) in directories.into_iter().enumerate() {
        let source = format!("/tmp/{index}");
        fs::create_dir(&source).context("create a scratch directory")?;
        mount::mount_bind(&source, directory).context(format_args!("mount {directory}"))?;
    }
    Ok(())
}

/// Frees the scratch space, once no process uses it.
pub fn unmount_scratch() -> Result<()> {
    // `/tmp` comes twice, since its directory is mounted over the tmpfs itself.
    for directory in scratch_dirs(false).into_iter().chain(["/tmp"]) {
        mount::unmount(directory, UnmountFlags::DETACH).context(format_args!("unmount {directory}"))?;
    }
    Ok(())
}

/// Each mount is an instance of its own, but all draw on the host's few thousand terminals.
pub fn mount_terminals() -> Result<()> {
    let flags = MountFlags::NOSUID | MountFlags::NOEXEC;
    mount::mount("devpts", "/dev/pts", "devpts", flags, c"ptmxmode=666,mode=600,max=16").context("mount /dev/pts")
}

/// The entries of `/proc` to cover when system facts are shown, and whether each is a directory.
pub fn proc_entries_to_hide() -> io::Result<Vec<(String, bool)>> {
    let mut hidden = Vec::new();
    for entry in fs::read_dir("/proc")? {
        let entry = entry?;
        let (name, kind) = (entry.file_name().to_string_lossy().into_owned(), entry.file_type()?);
        if !kind.is_symlink() && name.parse::<u32>().is_err() && !SYSTEM_FACTS.contains(&name.as_str()) {
            hidden.push((format!("/proc/{name}"), kind.is_dir()));
        }
    }
    Ok(hidden)
}

/// With nothing to hide, `/proc` holds processes only.
pub fn mount_proc(hidden: &[(String, bool)]) -> Result<()> {
    let options = if hidden.is_empty() { c"hidepid=ptraceable,subset=pid" } else { c"hidepid=ptraceable" };
    mount::mount("proc", "/proc", "proc", NO_SUID_OR_DEVICES | MountFlags::NOEXEC, options).context("mount /proc")?;
    for (path, is_directory) in hidden {
        // The working directory is still the root's empty, read-only one.
        mount::mount_bind(if *is_directory { WORK_DIR } else { "/dev/null" }, path)
            .context(format_args!("hide {path}"))?;
    }
    Ok(())
}
