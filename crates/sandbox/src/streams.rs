//! Reads the output of a process.

use std::os::fd::OwnedFd;

use bytes::Bytes;
use rustix::fs::{Mode, fchmod};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::mpsc;

use crate::error::{Context, Result};
use crate::{Limits, Output, Stream};

const MAX_TURNS: usize = 4096;

/// One process's standard input and output.
pub struct PipeEnds {
    pub stdin: OwnedFd,
    pub stdout: OwnedFd,
}

/// Anyone may open the pipe, because the process is another user and `/dev/stdout` opens it anew. No process outside
/// the sandbox has a path to it.
pub fn shared_pipe() -> Result<(OwnedFd, OwnedFd)> {
    let (reader, writer) = std::io::pipe().context("create a pipe")?;
    fchmod(&reader, Mode::from(0o666)).context("share a pipe")?;
    Ok((reader.into(), writer.into()))
}

/// Treats a socket or a terminal as two pipes.
pub fn both_ways(fd: OwnedFd) -> Result<(pipe::Sender, pipe::Receiver)> {
    let split = || {
        rustix::io::ioctl_fionbio(&fd, true)?;
        let sender = pipe::Sender::from_owned_fd_unchecked(fd.try_clone()?)?;
        Ok::<_, std::io::Error>((sender, pipe::Receiver::from_owned_fd_unchecked(fd)?))
    };
    split().context("watch a stream")
}

/// Standard output and standard error, read together.
pub struct Streams {
    pipes: [pipe::Receiver; 2],
    /// The most that is still to be read from each pipe.
    unread: [u64; 2],
    buffers: [Vec<u8>; 2],
    pub outputs: [Output; 2],
    pub turns: Vec<(Stream, usize)>,
    allowed: u64,
    pub watcher: Option<mpsc::Sender<(Stream, Bytes)>>,
}

impl Streams {
    pub fn new(pipes: [pipe::Receiver; 2], limits: &Limits) -> Self {
        Self {
            pipes,
            unread: [u64::MAX; 2],
            buffers: [(); 2].map(|()| Vec::with_capacity(64 << 10)),
            outputs: [(); 2].map(|()| Output::with_capacity(limits.output_kept)),
            turns: Vec::new(),
            allowed: limits.output_written,
            watcher: None,
        }
    }

    /// Reads one piece. False once both streams have ended.
    async fn read(&mut self) -> bool {
        // Reserve before reading, so that cancelling this future loses no output.
        let permit = match &self.watcher {
            Some(watcher) => watcher.reserve().await.ok(),
            None => None,
        };
        let ([out, err], [out_buffer, err_buffer]) = (&mut self.pipes, &mut self.buffers);
        let (stream, read) = tokio::select! {
            read = out.read_buf(out_buffer), if self.unread[0] > 0 => (Stream::Stdout, read),
            read = err.read_buf(err_buffer), if self.unread[1] > 0 => (Stream::Stderr, read),
            else => return false,
        };
        let piece = &mut self.buffers[stream as usize];
        if !read.is_ok_and(|count| count > 0) {
            self.unread[stream as usize] = 0;
            return true;
        }
        self.unread[stream as usize] = self.unread[stream as usize].saturating_sub(piece.len() as u64);
        self.outputs[stream as usize].push(piece);
        match &mut self.turns[..] {
            [.., (last, length)] if *last == stream => *length += piece.len(),
            turns if turns.len() < MAX_TURNS => self.turns.push((stream, piece.len())),
            _ => {}
        }
        if let Some(permit) = permit {
            permit.send((stream, Bytes::copy_from_slice(piece)));
        }
        piece.clear();
        true
    }

    pub fn is_over_limit(&self) -> bool {
        self.outputs.iter().map(Output::written).sum::<u64>() > self.allowed
    }

    /// Returns only if the process writes too much.
    pub async fn until_over_limit(&mut self) {
        while !self.is_over_limit() {
            if !self.read().await {
                std::future::pending::<()>().await;
            }
        }
    }

    pub async fn read_to_end(&mut self) {
        while self.read().await {}
    }

    /// Reads what an exited process left in its pipes. EOF may never come: a descendant that left the process group
    /// holds the pipes open for as long as another process runs in the sandbox.
    pub async fn read_remainder(&mut self) -> std::io::Result<()> {
        for (pipe, unread) in self.pipes.iter().zip(&mut self.unread) {
            *unread = rustix::io::ioctl_fionread(pipe)?;
        }
        self.read_to_end().await;
        Ok(())
    }
}
