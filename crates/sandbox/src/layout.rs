//! The file system that a job sees.

use std::path::PathBuf;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// A job's working directory, where its files are.
pub const WORK_DIR: &str = "/box";
/// Another name for [`WORK_DIR`]. Models are trained to write there.
pub const WORK_DIR_ALIAS: &str = "/mnt/data";
pub const HOME: &str = "/home/sandbox";
/// A session's home and working directory. [`WORK_DIR`] is a link to it.
pub const SESSION_HOME: &str = "/home/user";
/// Where a session's files are. Agent frameworks expect `/workspace`.
pub(crate) const SESSION_DIRS: [&str; 3] = [SESSION_HOME, "/workspace", "/tmp"];
/// The files of `/etc` that the sandbox writes. A layout that mounts all of `/etc` links them to [`OWN_ETC`].
pub const OWN_ETC_FILES: [&str; 4] = ["passwd", "group", "hosts", "nsswitch.conf"];
pub const OWN_ETC: &str = "/opt/tollbox/etc";

/// What jobs see, besides `/proc`, `/dev` and their own directories. All of it is read-only.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layout {
    /// Absolute paths inside the sandbox, made in this order.
    pub entries: Vec<(PathBuf, Entry)>,
    /// Show `/proc/cpuinfo`, `meminfo`, `stat` and `sys` too, for runtimes that need them.
    pub system_facts: bool,
    pub disk: Disk,
    /// Its sandboxes become [sessions](crate::Session).
    pub is_session: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Entry {
    /// This file or directory of the host.
    Mount(PathBuf),
    Link(PathBuf),
    /// An executable file with this content.
    File(Bytes),
}

/// The cap on a job's working directory, home, `/tmp` and `/dev/shm` together.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Disk {
    pub bytes: u64,
    pub files: u64,
}
