//! A process's standard input: a sealed file if it is known in advance, and otherwise a pipe.

use std::fs;
use std::io::Write;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use tokio::net::unix::pipe;

use crate::error::{Context, Result};
use crate::streams::{both_ways, shared_pipe};
use crate::{Content, ReadOnlyFile};

#[derive(Clone, Copy, PartialEq)]
pub enum StdinKind {
    File,
    Pipe,
    /// The process can also reply on it.
    Socket,
}

/// The server's end.
pub enum Stdin {
    File(InputFile),
    Pipe(pipe::Sender),
    Socket(pipe::Sender, pipe::Receiver),
}

/// A file in memory. It stays empty until the process's job has come.
pub struct InputFile(fs::File);

impl Stdin {
    /// Returns the server's end, and the process's.
    pub fn new(kind: StdinKind) -> Result<(Self, OwnedFd)> {
        if kind == StdinKind::File {
            return InputFile::new().map(|(file, reader)| (Self::File(file), reader));
        }
        if kind == StdinKind::Socket {
            let (ours, its) = UnixStream::pair().context("create a socket")?;
            return both_ways(ours.into()).map(|(sender, receiver)| (Self::Socket(sender, receiver), its.into()));
        }
        let (reader, writer) = shared_pipe()?;
        Ok((Self::Pipe(pipe::Sender::from_owned_fd(writer).context("watch a pipe")?), reader))
    }

    pub fn kind(&self) -> StdinKind {
        match self {
            Self::File(_) => StdinKind::File,
            Self::Pipe(_) => StdinKind::Pipe,
            Self::Socket(..) => StdinKind::Socket,
        }
    }
}

impl InputFile {
    /// Returns the file, and a read-only descriptor with a position of its own.
    pub fn new() -> Result<(Self, OwnedFd)> {
        let file = memfd_create("stdin", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING).context("create a file")?;
        let reader = fs::File::open(format!("/proc/self/fd/{}", file.as_raw_fd())).context("reopen a file")?;
        Ok((Self(file.into()), reader.into()))
    }

    /// A job can reopen the file through `/dev/stdin`, and its pages count against the server. So it is sealed.
    pub fn fill(mut self, content: &Content) -> Result<()> {
        let written = match content {
            Content::Bytes(bytes) => self.0.write_all(bytes),
            Content::Extent(extent) | Content::ReadOnly(ReadOnlyFile(extent)) => extent.copy_to(&self.0),
        };
        written.context("write the standard input")?;
        let seals = SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL;
        fcntl_add_seals(&self.0, seals).context("seal the standard input")
    }
}
