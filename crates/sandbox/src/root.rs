//! The server's handle on a keeper.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::{net::UnixStream, process::CommandExt};
use std::process::{self, Stdio};
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::error::{Context, Error, Result};
use crate::protocol::{KeeperReply, KeeperRequest, KeeperSetup, Report};
use crate::{Host, Layout, inside, transport};

/// How long a keeper, a template or a sandboxed process may take to get ready.
pub(crate) const START_TIMEOUT: Duration = Duration::from_secs(60);

/// A read-only file system to make sandboxes on. Dropping it ends its templates.
pub struct Root {
    pub(crate) host: Arc<Host>,
    pub(crate) is_session: bool,
    requests: OwnedFd,
    keeper: process::Child,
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
        let (root, control) = (Self { host, is_session: layout.is_session, requests, keeper }, control);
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

    pub fn is_alive(&self) -> bool {
        is_open_and_idle(&self.requests)
    }

    pub(crate) fn open_folder(&self, path: &str) -> Result<OwnedFd> {
        let folder = std::fs::File::open(format!("/proc/{}/root{path}", self.keeper.id()));
        folder.map(OwnedFd::from).context(format_args!("open {path} in a root"))
    }

    pub(crate) fn request(&self, request: &KeeperRequest, fds: &[BorrowedFd]) -> Result<()> {
        transport::send_packet(&self.requests, request, fds).context("write to the keeper")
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
