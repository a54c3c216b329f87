//! How messages and descriptors travel over Unix sockets. A frame is a four-byte length and then a postcard message.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, SendAncillaryBuffer, SendAncillaryMessage};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt};

/// The most descriptors in one message.
pub const MAX_FDS: usize = 10;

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

/// Reads one frame from a stream, with the descriptors that were sent with its first byte.
pub fn read_with_fds<T: DeserializeOwned>(socket: &UnixStream) -> io::Result<(T, Vec<OwnedFd>)> {
    let mut length = [0; 4];
    let (count, fds) = receive(socket, &mut length)?;
    Ok((read(Read::chain(&length[..count], socket))?, fds))
}

/// A connected pair that keeps message boundaries, so that many senders can share one end.
pub fn packet_pair() -> io::Result<(OwnedFd, OwnedFd)> {
    Ok(net::socketpair(net::AddressFamily::UNIX, net::SocketType::SEQPACKET, net::SocketFlags::CLOEXEC, None)?)
}

pub fn send_packet(socket: impl AsFd, message: &impl Serialize, fds: &[BorrowedFd]) -> io::Result<()> {
    send(socket, &frame(message)?, fds).map(drop)
}

pub fn receive_packet<T: DeserializeOwned>(socket: impl AsFd, buffer: &mut [u8]) -> io::Result<(T, Vec<OwnedFd>)> {
    let (count, fds) = receive(socket, buffer)?;
    Ok((read(&buffer[..count])?, fds))
}

/// Returns how many bytes were sent, which on a stream may be fewer than all.
pub fn send(socket: impl AsFd, bytes: &[u8], fds: &[BorrowedFd]) -> io::Result<usize> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FDS))];
    let mut rights = SendAncillaryBuffer::new(&mut space);
    if !fds.is_empty() && !rights.push(SendAncillaryMessage::ScmRights(fds)) {
        return Err(io::Error::other("too many descriptors"));
    }
    Ok(net::sendmsg(socket, &[IoSlice::new(bytes)], &mut rights, net::SendFlags::NOSIGNAL)?)
}

fn receive(socket: impl AsFd, buffer: &mut [u8]) -> io::Result<(usize, Vec<OwnedFd>)> {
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
    Ok((received.bytes, fds))
}
