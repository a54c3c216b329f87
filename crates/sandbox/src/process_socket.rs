//! The server's end of one process's socket to init. Dropping it kills the process.

use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::time::timeout;

use crate::error::{Context, Error, Result};
use crate::protocol::{ProcessEvent, ProcessRequest};
use crate::root::{START_TIMEOUT, is_open_and_idle};
use crate::transport;

pub struct ProcessSocket(AsyncFd<OwnedFd>);

impl ProcessSocket {
    pub fn new(socket: OwnedFd) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&socket, true)?;
        // SAFETY: an `OwnedFd` stays open, and keeps its number, for as long as the `AsyncFd` owns it.
        Ok(Self(unsafe { AsyncFd::register(socket) }?))
    }

    pub fn is_idle(&self) -> bool {
        is_open_and_idle(self.0.get_ref())
    }

    pub async fn until_ready(&self) -> Result<()> {
        match self.receive(START_TIMEOUT).await? {
            ProcessEvent::Ready => Ok(()),
            _ => Err(Error::Lost { action: "prepare a process".into() }),
        }
    }

    /// Returns the process's id within its sandbox.
    pub async fn until_started(&self) -> Result<u32> {
        match self.receive(START_TIMEOUT).await? {
            ProcessEvent::Started { pid } => Ok(pid),
            _ => Err(Error::Lost { action: "start a process".into() }),
        }
    }

    pub async fn send(&self, request: ProcessRequest) -> io::Result<()> {
        self.0.async_io(Interest::WRITABLE, |socket| transport::send_packet(socket, &request, &[])).await
    }

    pub async fn receive(&self, time_allowed: Duration) -> Result<ProcessEvent> {
        let receive = || self.0.async_io(Interest::READABLE, |socket| transport::receive_packet(socket, &mut [0; 128]));
        // If init closed its end with a request unread, the kernel reports a reset once, ahead of the queued events.
        let receive_past_reset = async {
            match receive().await {
                Err(error) if error.kind() == io::ErrorKind::ConnectionReset => receive().await,
                received => received,
            }
        };
        let received = timeout(time_allowed, receive_past_reset).await.context("wait for the sandbox")?;
        received.map(|(event, _)| event).context("read from the sandbox")
    }
}
