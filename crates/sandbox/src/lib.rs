//! Runs a command on a root, within limits. Knows no language, HTTP or money.
//!
//! A [`Host`] hands out cgroups and user ids. A [`Root`] is a read-only file system on it, and makes each
//! [`Sandbox`] ahead of its job, with its [`Occupant`] already inside. A sandbox runs one [`Job`].

#![allow(unsafe_code, reason = "this is the one crate that talks to the kernel directly")]

mod cgroup;
mod collect;
mod diagnosis;
mod error;
mod host;
mod inside;
mod job;
mod live;
mod memory;
mod output;
mod protocol;
mod root;
mod sandbox;
mod streams;
mod users;

pub use collect::{Collected, Wanted};
pub use diagnosis::{Finding, cgroup_remedy, diagnose};
pub use error::Error;
pub use host::{Host, memory_bytes, raise_descriptor_limit};
pub use job::{Command, Ending, Exit, File, Job, Launch, Limit, Limits};
pub use live::{Keystroke, Live, Stream};
pub use memory::{prefer_for_oom_kill, trim_heap, unmap_large_buffers};
pub use output::Output;
pub use root::{Disk, Entry, Layout, Root, Template};
pub use sandbox::{Occupant, Sandbox};

/// A job's working directory, where its files are.
pub const WORK_DIR: &str = "/box";
pub const HOME: &str = "/home/sandbox";
/// The files of `/etc` that the sandbox writes. A layout that mounts all of `/etc` links them to [`OWN_ETC`].
pub const OWN_ETC_FILES: [&str; 4] = ["passwd", "group", "hosts", "nsswitch.conf"];
pub const OWN_ETC: &str = "/opt/tollbox/etc";
