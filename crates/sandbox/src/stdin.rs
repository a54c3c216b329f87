//! A process's standard input: a sealed file if it is known in advance, and otherwise a pipe.

use std::fs;
use std::io::Write;
use std::os::fd::{AsRawFd, OwnedFd};

use bytes::Bytes;
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use tokio::net::unix::pipe;

use crate::error::{Context, Result};
use crate::streams::shared_pipe;

#[derive(Clone, Copy, PartialEq)]
pub enum StdinKind {
    File,
    Pipe,
}

/// The server's end.
pub enum Stdin {
    File(InputFile),
    Pipe(pipe::Sender),
}

/// A file in memory. It stays empty until the process's job has come.
pub struct InputFile(fs::File);

impl Stdin {
    /// Returns the server's end, and the process's.
    pub fn new(kind: StdinKind) -> Result<(Self, OwnedFd)> {
        if kind == StdinKind::File {
            return InputFile::new().map(|(file, reader)| (Self::File(file), reader));
        }
        let (reader, writer) = shared_pipe()?;
        Ok((Self::Pipe(pipe::Sender::from_owned_fd(writer).context("watch a pipe")?), reader))
    }

    pub fn kind(&self) -> StdinKind {
        if matches!(self, Self::File(_)) { StdinKind::File } else { StdinKind::Pipe }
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
    pub fn fill(mut self, content: &Bytes) -> Result<()> {
        self.0.write_all(content).context("write the standard input")?;
        let seals = SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL;
        fcntl_add_seals(&self.0, seals).context("seal the standard input")
    }
}
