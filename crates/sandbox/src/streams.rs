use bytes::Bytes;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::mpsc;

use crate::{Limits, Output, Stream};

const MAX_TURNS: usize = 4096;

/// Standard output and standard error, read together.
pub struct Streams {
    pipes: [pipe::Receiver; 2],
    open: [bool; 2],
    buffers: [Vec<u8>; 2],
    pub outputs: [Output; 2],
    pub turns: Vec<(Stream, usize)>,
    allowed: u64,
    watcher: Option<mpsc::Sender<(Stream, Bytes)>>,
}

impl Streams {
    pub fn new(pipes: [pipe::Receiver; 2], limits: &Limits, watcher: Option<mpsc::Sender<(Stream, Bytes)>>) -> Self {
        Self {
            pipes,
            open: [true; 2],
            buffers: [(); 2].map(|()| Vec::with_capacity(64 << 10)),
            outputs: [(); 2].map(|()| Output::with_capacity(limits.output_kept)),
            turns: Vec::new(),
            allowed: limits.output_written,
            watcher,
        }
    }

    /// Reads one piece. False once both streams have ended.
    async fn read(&mut self) -> bool {
        // Reserve before reading, so that cancelling this future loses no output.
        let room = match &self.watcher {
            Some(watcher) => watcher.reserve().await.ok(),
            None => None,
        };
        let ([out, err], [out_buffer, err_buffer]) = (&mut self.pipes, &mut self.buffers);
        let (stream, read) = tokio::select! {
            read = out.read_buf(out_buffer), if self.open[0] => (Stream::Stdout, read),
            read = err.read_buf(err_buffer), if self.open[1] => (Stream::Stderr, read),
            else => return false,
        };
        let piece = &mut self.buffers[stream as usize];
        if !read.is_ok_and(|count| count > 0) {
            self.open[stream as usize] = false;
            return true;
        }
        self.outputs[stream as usize].push(piece);
        match &mut self.turns[..] {
            [.., (last, length)] if *last == stream => *length += piece.len(),
            turns if turns.len() < MAX_TURNS => self.turns.push((stream, piece.len())),
            _ => {}
        }
        if let Some(room) = room {
            room.send((stream, Bytes::copy_from_slice(piece)));
        }
        piece.clear();
        true
    }

    pub fn is_over_limit(&self) -> bool {
        self.outputs.iter().map(Output::written).sum::<u64>() > self.allowed
    }

    /// Returns only if the job writes too much.
    pub async fn overflow(&mut self) {
        while !self.is_over_limit() {
            if !self.read().await {
                std::future::pending::<()>().await;
            }
        }
    }

    pub async fn drain(&mut self) {
        while self.read().await {}
    }
}
