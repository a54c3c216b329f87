//! The server's end of a sandbox's control socket.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::UnixStream;
use tokio::time::timeout;

use crate::error::{Context, Error, Result};
use crate::protocol::{InitReply, InitRequest, KeeperRequest, Report};
use crate::root::is_open_and_idle;
use crate::{Root, transport};

/// How long init may take to read a request or to serve it. This is the clock for placing and collecting files.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

/// Dropping it ends init, and so every process in the sandbox.
pub struct Control {
    socket: UnixStream,
    /// A call was cancelled or failed part of the way, so the next bytes on the socket would be misread.
    is_broken: bool,
}

impl Control {
    /// Asks the keeper for a new init. Requests can be sent at once, and wait in the socket until init has started.
    pub fn start_init(root: &Root, user_id: u32) -> Result<Self> {
        let (socket, inits_socket) = std::os::unix::net::UnixStream::pair().context("create a socket")?;
        root.request(&KeeperRequest::StartInit { user_id }, &[inits_socket.as_fd()])?;
        socket.set_nonblocking(true).context("set up a socket")?;
        Ok(Self { socket: UnixStream::from_std(socket).context("watch a socket")?, is_broken: false })
    }

    pub fn is_alive(&self) -> bool {
        is_open_and_idle(&self.socket)
    }

    pub async fn send(&mut self, request: &InitRequest, fds: &[BorrowedFd<'_>]) -> Result<()> {
        let action = "write to the sandbox";
        if std::mem::replace(&mut self.is_broken, true) {
            return Err(io::Error::other("an earlier call on it did not finish")).context(action);
        }
        let frame = transport::frame(request).context("encode a request")?;
        let write = async {
            let sent = self.socket.async_io(Interest::WRITABLE, || transport::send(&self.socket, &frame, fds)).await?;
            self.socket.write_all(&frame[sent..]).await
        };
        if let Err(error) = timeout(REQUEST_TIMEOUT, write).await.context(action)?.context(action) {
            return Err(self.explain(error).await);
        }
        self.is_broken = false;
        Ok(())
    }

    pub async fn receive(&mut self, time_allowed: Duration) -> Result<InitReply> {
        self.is_broken = true;
        let report = timeout(time_allowed, transport::read_async::<Report<InitReply>>(&mut self.socket)).await;
        let reply = report.context("wait for the sandbox")?.context("read from the sandbox")??;
        self.is_broken = false;
        Ok(reply)
    }

    /// An init that fails reports why and exits, which on its other sockets looks like a lost sandbox. So for
    /// [`Error::Lost`], this ends the sandbox and returns init's report, if it left one.
    pub async fn explain(&mut self, error: Error) -> Error {
        if !matches!(error, Error::Lost { .. }) {
            return error;
        }
        _ = self.socket.shutdown().await;
        loop {
            match self.receive(REQUEST_TIMEOUT).await {
                Ok(_) => {}
                Err(reported @ Error::Setup(_)) => return reported,
                Err(_) => return error,
            }
        }
    }
}
