//! The server's handle on a template.

use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::cgroup::Cgroup;
use crate::error::{Context, Error, Result};
use crate::lease::Lease;
use crate::protocol::{KeeperRequest, TemplateFds};
use crate::root::{START_TIMEOUT, blocking, is_open_and_idle};
use crate::stdin::InputFile;
use crate::{Command, Root, transport};

const MAX_MEMORY_BYTES: u64 = 1 << 30;
/// Beside its copies, and the two processes that each makes for a fork.
const MAX_OTHER_TASKS: u64 = 64;

/// A started runtime that has never seen a job, and whose forks run them. It ends when this is dropped.
///
/// It can enter any sandbox of its root. So one that loads others' code needs a root of its own.
pub struct Template {
    pub(crate) socket: OwnedFd,
    /// Dropped after the socket, whose closing empties the cgroup.
    lease: Lease,
}

impl Template {
    /// Starts `command` with `TOLLBOX_TEMPLATE` and `LD_PRELOAD` set, which it should remove. Once started up, it
    /// must set `TOLLBOX_FORK_JOBS` and call `fork`. That returns in each fork, sealed; see [`crate::Launch::Resume`].
    ///
    /// The runtime then serves as `copies` processes, which share its memory and make forks side by side.
    pub async fn start(root: Arc<Root>, command: Command, copies: u8) -> Result<Arc<Self>> {
        blocking(move || Self::start_and_wait(&root, command, copies)).await
    }

    fn start_and_wait(root: &Arc<Root>, command: Command, copies: u8) -> Result<Arc<Self>> {
        let lease = Lease::for_template(root.clone())?;
        let mut cgroups = Vec::new();
        if let Some(cgroup) = lease.cgroup() {
            cgroup.limit(MAX_MEMORY_BYTES, MAX_OTHER_TASKS + 3 * u64::from(copies))?;
            cgroups = cgroup.join_fds()?;
        }
        let (socket, templates_socket) = transport::packet_pair().context("create a socket")?;
        rustix::io::write(&socket, &[copies]).context("write to the template")?;
        // A file and a pipe, as a job's streams are: a runtime looks at its streams once, when it starts.
        let (_, stdin) = InputFile::new()?;
        let (mut output_reader, output) = io::pipe().context("create a pipe")?;
        let fds = TemplateFds { socket: templates_socket, stdin, output: output.into(), cgroups };
        root.request(&KeeperRequest::StartTemplate(command), &fds.to_list())?;
        drop(fds);
        let timeout = Timespec { tv_sec: START_TIMEOUT.as_secs() as i64, tv_nsec: 0 };
        if poll(&mut [PollFd::new(&socket, PollFlags::IN)], Some(&timeout)).context("wait for the template")? == 0 {
            return Err(Error::Setup("the template did not get ready".into()));
        }
        // A template that ends with our message unread resets the connection.
        if matches!(rustix::io::read(&socket, &mut [0; 8]), Ok(0) | Err(_)) {
            // A process that a library started may still hold the pipe open.
            rustix::io::ioctl_fionbio(&output_reader, true).context("read the template's output")?;
            let mut text = Vec::new();
            _ = output_reader.by_ref().take(4096).read_to_end(&mut text);
            return Err(Error::Setup(format!("the template ended: {}", String::from_utf8_lossy(&text).trim())));
        }
        Ok(Arc::new(Self { socket, lease }))
    }

    pub fn is_alive(&self) -> bool {
        is_open_and_idle(&self.socket)
    }

    /// Its private memory, or 0 if there is no cgroup to measure it.
    pub fn memory_bytes(&self) -> u64 {
        self.lease.cgroup().and_then(Cgroup::private_memory_bytes).unwrap_or(0)
    }
}
