//! What each sandbox has of its own: scratch space, `/proc` and a loopback interface.

use std::ffi::CString;
use std::os::fd::AsRawFd;
use std::{fs, io};

use rustix::mount::{self, MountFlags};
use rustix::net::{AddressFamily, SocketType};

use crate::error::{Context, Result, os};
use crate::{Disk, HOME, WORK_DIR};

/// Folders of one file system, so that one cap covers them all. The last is where it is first mounted.
pub const SCRATCH_FOLDERS: [&str; 4] = [WORK_DIR, HOME, "/dev/shm", "/tmp"];

/// What stays visible in `/proc`, besides the job's own processes, when system facts are asked for.
const SYSTEM_FACTS: [&str; 9] =
    ["cpuinfo", "meminfo", "stat", "loadavg", "uptime", "version", "filesystems", "cgroups", "sys"];

const INERT: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

pub fn mount_scratch(disk: Disk) -> Result<()> {
    let inodes = disk.files + 1 + SCRATCH_FOLDERS.len() as u64;
    let options = CString::new(format!("size={},nr_inodes={inodes}", disk.bytes)).to("word mount options")?;
    mount::mount("scratch", "/tmp", "tmpfs", INERT, &*options).to("mount the scratch space")?;
    for (index, folder) in SCRATCH_FOLDERS.into_iter().enumerate() {
        let source = format!("/tmp/{index}");
        fs::create_dir(&source).to("create a scratch folder")?;
        mount::mount_bind(&source, folder).to(format_args!("mount {folder}"))?;
    }
    Ok(())
}

/// The entries of `/proc` to cover when system facts are shown, and whether each is a folder.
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
    mount::mount("proc", "/proc", "proc", INERT | MountFlags::NOEXEC, options).to("mount /proc")?;
    for (path, is_folder) in hidden {
        // The work folder is still the root's empty, read-only one.
        mount::mount_bind(if *is_folder { WORK_DIR } else { "/dev/null" }, path).to(format_args!("hide {path}"))?;
    }
    Ok(())
}

pub fn raise_loopback() -> Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None).to("create a socket")?;
    let mut ifr_name = [0; libc::IFNAMSIZ];
    ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    let request = libc::ifreq { ifr_name, ifr_ifru: libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as _ } };
    // SAFETY: SIOCSIFFLAGS reads one `ifreq`.
    os(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) }).map(drop).to("raise loopback")
}
