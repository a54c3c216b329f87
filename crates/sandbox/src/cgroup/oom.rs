//! Tells on cgroup v1 whether a cgroup ran out of memory at its own limit.
//!
//! v2 has a counter for that. v1's `failcnt` also rises when page cache fills the limit, which kills nothing. So on v1
//! we count the kernel's notifications. The kernel sends one to the cgroup whose limit ran out, and then to each of its
//! descendants. It sends none when the whole machine runs out.

use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::event::{EventfdFlags, eventfd};

use super::files::write;

/// The out-of-memory notifications of one cgroup.
pub struct OomEvents {
    eventfd: OwnedFd,
    /// Reading the eventfd resets its count, so the total is kept here.
    total: Mutex<u64>,
}

/// The notifications that a cgroup gets and its parent does not.
pub struct OwnOomEvents {
    events: OomEvents,
    parent: Arc<OomEvents>,
    parent_at_start: u64,
}

impl OomEvents {
    /// `None` if the kernel has no such notifications, as on v2.
    pub fn subscribe(directory: &Path) -> Option<Self> {
        let control = File::open(directory.join("memory.oom_control")).ok()?;
        let eventfd = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK).ok()?;
        write(directory, "cgroup.event_control", &format!("{} {}", eventfd.as_raw_fd(), control.as_raw_fd())).ok()?;
        Some(Self { eventfd, total: Mutex::new(0) })
    }

    fn count(&self) -> u64 {
        let (mut total, mut new) = (self.total.lock(), [0; 8]);
        // With no new notification the read fails, and leaves the zeros.
        _ = rustix::io::read(&self.eventfd, &mut new);
        *total += u64::from_ne_bytes(new);
        *total
    }
}

impl OwnOomEvents {
    pub fn subscribe(directory: &Path, parent: Arc<OomEvents>) -> Option<Self> {
        let parent_at_start = parent.count();
        Some(Self { events: OomEvents::subscribe(directory)?, parent, parent_at_start })
    }

    pub fn any(&self) -> bool {
        // The parent is notified first and counted last, so a notification on its way is never taken for our own.
        let received = self.events.count();
        received > self.parent.count() - self.parent_at_start
    }
}
