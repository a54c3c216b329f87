use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use rustix::termios::{Winsize, tcsetwinsize};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use crate::error::{Context, Error, Result};
use crate::process_socket::ProcessSocket;
use crate::protocol::{ProcessEvent, ProcessRequest};
use crate::{Ending, FileError, FileReply, Stream};

const CHUNK_BYTES: usize = 64 << 10;
/// The most that a pipe can hold.
const MAX_PIPE_BYTES: usize = 1 << 20;
const MAX_FILE_REPLY_BYTES: u32 = 8 << 20;

/// A started process. Dropping its `handle` kills the process and its group.
pub struct SessionProcess {
    /// As the session's own processes see it.
    pub pid: u32,
    pub handle: Handle,
    pub input: pipe::Sender,
    pub outputs: Outputs,
    /// What it writes to a standard input that is a socket.
    pub replies: Option<pipe::Receiver>,
}

#[derive(Clone)]
pub struct Handle(pub(super) Arc<ProcessSocket>);

/// Standard output and standard error. A terminal has only the first.
pub struct Outputs(pub(super) [Option<pipe::Receiver>; 2]);

impl Handle {
    /// Signals the process and its group.
    pub async fn signal(&self, signal: i32) {
        _ = self.0.send(ProcessRequest::SignalGroup(signal)).await;
    }

    /// Fails if the session has ended. It may be cancelled and called again, until it has returned.
    pub async fn wait(&self) -> Result<Ending> {
        match self.0.receive(Duration::MAX).await? {
            ProcessEvent::Exited(report) => Ok(report.ending),
            _ => Err(Error::unexpected_reply()),
        }
    }
}

/// Fails unless `input` is a terminal's.
pub fn resize_terminal(input: &pipe::Sender, columns: u16, rows: u16) -> Result<()> {
    tcsetwinsize(input, Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 })
        .context("resize a terminal")
}

impl Outputs {
    /// `None` once both have ended. Cancelling it loses nothing.
    pub async fn next(&mut self) -> Option<(Stream, Bytes)> {
        let readable = async |pipe: &Option<pipe::Receiver>| Some(pipe.as_ref()?.readable().await);
        loop {
            let stream = tokio::select! {
                Some(_) = readable(&self.0[0]) => Stream::Stdout,
                Some(_) = readable(&self.0[1]) => Stream::Stderr,
                else => return None,
            };
            let (pipe, mut chunk) = (&mut self.0[stream as usize], Vec::with_capacity(CHUNK_BYTES));
            match pipe.as_ref()?.try_read_buf(&mut chunk) {
                Ok(1..) => return Some((stream, Bytes::copy_from_slice(&chunk))),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                // A terminal's end is an error.
                Ok(0) | Err(_) => *pipe = None,
            }
        }
    }

    /// What has been written so far. EOF may never come, since a descendant can hold the pipes open.
    pub fn pending(&self) -> Vec<(Stream, Bytes)> {
        let (mut chunks, mut buffer) = (Vec::new(), Vec::with_capacity(CHUNK_BYTES));
        for (stream, pipe) in [Stream::Stdout, Stream::Stderr].into_iter().zip(&self.0) {
            let mut total = 0;
            while let Some(pipe) = pipe.as_ref().filter(|_| total < MAX_PIPE_BYTES)
                && let Ok(count @ 1..) = rustix::io::read(pipe, rustix::buffer::spare_capacity(&mut buffer))
            {
                total += count;
                chunks.push((stream, Bytes::copy_from_slice(&buffer)));
                buffer.clear();
            }
        }
        chunks
    }

    /// Reads the next reply of a process that was started for a file operation. `None` if it died first.
    pub async fn file_reply(&mut self) -> Option<Result<FileReply, FileError>> {
        let (pipe, mut length) = (self.0[0].as_mut()?, [0; 4]);
        pipe.read_exact(&mut length).await.ok()?;
        let length = u32::from_ne_bytes(length);
        if length > MAX_FILE_REPLY_BYTES {
            let message = format!("the listing takes over {} MiB; name a smaller folder", MAX_FILE_REPLY_BYTES >> 20);
            return Some(Err(FileError { fault: crate::FileFault::Invalid, message }));
        }
        let mut body = vec![0; length as usize];
        pipe.read_exact(&mut body).await.ok()?;
        postcard::from_bytes(&body).ok()
    }
}
