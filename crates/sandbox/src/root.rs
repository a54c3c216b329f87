//! The server's handle on a keeper, and on the templates that it starts.

use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::{net::UnixStream, process::CommandExt};
use std::process::{self, Stdio};
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::error::{Context, Error, Result};
use crate::protocol::{KeeperReply, KeeperRequest, KeeperSetup, Report, TemplateFds};
use crate::stdin::InputFile;
use crate::{Command, Host, Layout, inside, transport};

/// How long a keeper, a template or a sandboxed process may take to get ready.
pub(crate) const START_TIMEOUT: Duration = Duration::from_secs(60);

/// A read-only file system to make sandboxes on. Dropping it ends its templates.
pub struct Root {
    pub(crate) host: Arc<Host>,
    requests: OwnedFd,
    keeper: process::Child,
}

/// A started runtime that has never seen a job, and whose forks run them.
pub struct Template {
    pub(crate) socket: OwnedFd,
}

impl Root {
    pub async fn open(host: Arc<Host>, layout: Layout) -> Result<Arc<Self>> {
        blocking(move || Self::start_keeper(host, layout)).await
    }

    fn start_keeper(host: Arc<Host>, layout: Layout) -> Result<Arc<Self>> {
        let (requests, keepers_requests) = transport::packet_pair().context("create a socket")?;
        let (control, keepers_control) = UnixStream::pair().context("create a socket")?;
        control.set_read_timeout(Some(START_TIMEOUT)).context("set a timeout")?;
        // A fresh image of this program: it holds none of the server's memory or environment.
        let keeper = process::Command::new("/proc/self/exe")
            .arg0("tollbox-keeper")
            .env_clear()
            .env(inside::KEEPER_VARIABLE, "1")
            .stdin(keepers_requests)
            .stdout(OwnedFd::from(keepers_control))
            .stderr(Stdio::null())
            .spawn()
            .context("start a keeper")?;
        // Declared in this order so that `control` is dropped first. Dropping a root waits for its keeper, which may
        // be blocked on that socket.
        let (root, control) = (Self { host, requests, keeper }, control);
        let await_keeper =
            || transport::read::<Report<KeeperReply>>(&control).context("read from the keeper")?.map_err(Error::from);
        await_keeper()?;
        crate::prefer_for_oom_kill(root.keeper.id()).context("rank the keeper for the OOM killer")?;
        root.host.users.map_into(root.keeper.id())?;
        transport::write(&control, &KeeperSetup { layout, drop_groups: root.host.users.is_block() })
            .context("write to the keeper")?;
        await_keeper()?;
        Ok(Arc::new(root))
    }

    /// Starts `command` with `TOLLBOX_TEMPLATE` and `LD_PRELOAD` set, which it should remove. Once started up, it
    /// must set `TOLLBOX_FORK_JOBS` and call `fork`. That returns in each fork, sealed; see [`crate::Launch::Resume`].
    ///
    /// The runtime then serves as `copies` processes, which share its memory and make forks side by side.
    pub async fn template(self: &Arc<Self>, command: Command, copies: u8) -> Result<Arc<Template>> {
        let root = self.clone();
        blocking(move || root.start_template(command, copies)).await
    }

    fn start_template(&self, command: Command, copies: u8) -> Result<Arc<Template>> {
        let (socket, templates_socket) = transport::packet_pair().context("create a socket")?;
        rustix::io::write(&socket, &[copies]).context("write to the template")?;
        // A file and a pipe, as a job's streams are: a runtime looks at its streams once, when it starts.
        let (_, stdin) = InputFile::new()?;
        let (mut output_reader, output) = io::pipe().context("create a pipe")?;
        let fds = TemplateFds { socket: templates_socket, stdin, output: output.into() };
        self.request(&KeeperRequest::StartTemplate(command), &fds.to_list())?;
        drop(fds);
        let timeout = Timespec { tv_sec: START_TIMEOUT.as_secs() as i64, tv_nsec: 0 };
        if poll(&mut [PollFd::new(&socket, PollFlags::IN)], Some(&timeout)).context("wait for the template")? == 0 {
            return Err(Error::Setup("the template did not get ready".into()));
        }
        // A template that ends with our message unread resets the connection.
        if matches!(rustix::io::read(&socket, &mut [0; 8]), Ok(0) | Err(_)) {
            let mut text = String::new();
            _ = output_reader.read_to_string(&mut text);
            return Err(Error::Setup(format!("the template ended: {}", text.trim())));
        }
        Ok(Arc::new(Template { socket }))
    }

    pub fn is_alive(&self) -> bool {
        is_open_and_idle(&self.requests)
    }

    pub(crate) fn request(&self, request: &KeeperRequest, fds: &[BorrowedFd]) -> Result<()> {
        transport::send_packet(&self.requests, request, fds).context("write to the keeper")
    }
}

impl Template {
    pub fn is_alive(&self) -> bool {
        is_open_and_idle(&self.socket)
    }
}

/// For a socket whose peer sends nothing while it is healthy, so that a readable socket means that it died.
pub(crate) fn is_open_and_idle(socket: impl AsFd) -> bool {
    poll(&mut [PollFd::new(&socket, PollFlags::IN)], Some(&Timespec::default())) == Ok(0)
}

impl Drop for Root {
    fn drop(&mut self) {
        // The keeper is the first process of a PID namespace, so everything that it started ends with it.
        _ = rustix::net::shutdown(&self.requests, rustix::net::Shutdown::Both);
        _ = self.keeper.wait();
    }
}

pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.context("finish a task")?
}
