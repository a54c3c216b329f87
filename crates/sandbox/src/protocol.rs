//! What the server, keepers and inits say to each other, and how.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, SendAncillaryBuffer, SendAncillaryMessage};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::inside::seal::MAX_FDS;
use crate::{Collected, Command, Ending, Error, File, Launch, Layout, Wanted};

/// The first message to a keeper, once its user namespace is mapped.
#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub layout: Layout,
    pub drop_groups: bool,
}

/// To a keeper. The descriptors start with a control socket and the three standard streams.
#[derive(Serialize, Deserialize)]
pub enum Request {
    Template(Command),
    /// The descriptors go on with the template's socket, if `forked`, and then the cgroups to join.
    Sandbox {
        id: u32,
        forked: bool,
        started: Option<Command>,
    },
}

/// Asks an init to end its job.
pub const STOP: u8 = 0;

/// To an init. Each later byte is [`STOP`], or a signal for the job.
#[derive(Serialize, Deserialize)]
pub struct Start {
    pub launch: Launch,
    pub files: Vec<File>,
    pub collect: Vec<Wanted>,
    /// A limit on tasks for hosts where no cgroup sets one.
    pub tasks: Option<u64>,
}

/// From an init, once every process of the job is gone.
#[derive(Serialize, Deserialize)]
pub struct Ended {
    pub ending: Ending,
    pub disk_full: bool,
    pub cpu_time: Duration,
    pub peak_memory_bytes: u64,
    pub collected: Vec<Collected>,
}

/// Set-up failures travel here, so that they never look like something a job did.
pub type Report<T> = Result<T, Failure>;

/// An [`Error`] of a keeper or an init, on its way to the server.
#[derive(Serialize, Deserialize)]
pub enum Failure {
    Lost { action: String },
    Setup(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Lost { action } => Self::Lost { action },
            other => Self::Setup(other.to_string()),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Lost { action } => Self::Lost { action },
            Failure::Setup(message) => Self::Setup(message),
        }
    }
}

pub fn frame(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut frame = postcard::to_extend(message, vec![0; 4]).map_err(io::Error::other)?;
    let length = u32::try_from(frame.len() - 4).map_err(io::Error::other)?;
    frame[..4].copy_from_slice(&length.to_ne_bytes());
    Ok(frame)
}

pub fn write(mut socket: impl Write, message: &impl Serialize) -> io::Result<()> {
    socket.write_all(&frame(message)?)
}

pub fn read<T: DeserializeOwned>(mut socket: impl Read) -> io::Result<T> {
    let mut length = [0; 4];
    socket.read_exact(&mut length)?;
    let mut body = vec![0; u32::from_ne_bytes(length) as usize];
    socket.read_exact(&mut body)?;
    postcard::from_bytes(&body).map_err(io::Error::other)
}

pub async fn read_async<T: DeserializeOwned>(mut socket: impl AsyncRead + Unpin) -> io::Result<T> {
    let mut length = [0; 4];
    socket.read_exact(&mut length).await?;
    let mut body = vec![0; u32::from_ne_bytes(length) as usize];
    socket.read_exact(&mut body).await?;
    postcard::from_bytes(&body).map_err(io::Error::other)
}

/// A connected pair that keeps message boundaries, so that many senders can share one end.
pub fn packet_pair() -> io::Result<(OwnedFd, OwnedFd)> {
    Ok(net::socketpair(net::AddressFamily::UNIX, net::SocketType::SEQPACKET, net::SocketFlags::CLOEXEC, None)?)
}

pub fn send_packet(socket: impl AsFd, bytes: &[u8], fds: &[BorrowedFd]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FDS))];
    let mut rights = SendAncillaryBuffer::new(&mut space);
    if !rights.push(SendAncillaryMessage::ScmRights(fds)) {
        return Err(io::Error::other("too many descriptors"));
    }
    net::sendmsg(socket, &[IoSlice::new(bytes)], &mut rights, net::SendFlags::NOSIGNAL)?;
    Ok(())
}

pub fn receive_packet<T: DeserializeOwned>(socket: impl AsFd, buffer: &mut [u8]) -> io::Result<(T, Vec<OwnedFd>)> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FDS))];
    let mut rights = RecvAncillaryBuffer::new(&mut space);
    let received = net::recvmsg(socket, &mut [IoSliceMut::new(buffer)], &mut rights, net::RecvFlags::CMSG_CLOEXEC)?;
    // A descriptor lost on the way could be a cgroup.
    if received.flags.intersects(net::ReturnFlags::CTRUNC | net::ReturnFlags::TRUNC) {
        return Err(io::Error::other("a message was cut short"));
    }
    let fds = match rights.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(fds)) => fds.collect(),
        _ => Vec::new(),
    };
    Ok((read(&buffer[..received.bytes])?, fds))
}
