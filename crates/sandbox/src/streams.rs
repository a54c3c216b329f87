use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use crate::{Limits, Output};

/// Standard output and standard error, read together.
pub struct Streams {
    pipes: [pipe::Receiver; 2],
    open: [bool; 2],
    buffers: [Vec<u8>; 2],
    pub outputs: [Output; 2],
    allowed: u64,
}

impl Streams {
    pub fn new(pipes: [pipe::Receiver; 2], limits: &Limits) -> Self {
        Self {
            pipes,
            open: [true; 2],
            buffers: [(); 2].map(|()| Vec::with_capacity(64 << 10)),
            outputs: [(); 2].map(|()| Output::keeping(limits.output_kept)),
            allowed: limits.output_written,
        }
    }

    /// Reads one piece. False once both streams have ended.
    async fn read(&mut self) -> bool {
        let ([out, err], [out_buffer, err_buffer]) = (&mut self.pipes, &mut self.buffers);
        let (stream, read) = tokio::select! {
            read = out.read_buf(out_buffer), if self.open[0] => (0, read),
            read = err.read_buf(err_buffer), if self.open[1] => (1, read),
            else => return false,
        };
        self.open[stream] = read.is_ok_and(|count| count > 0);
        self.outputs[stream].push(&self.buffers[stream]);
        self.buffers[stream].clear();
        true
    }

    pub fn is_over(&self) -> bool {
        self.outputs.iter().map(Output::written).sum::<u64>() > self.allowed
    }

    /// Returns only if the job writes too much.
    pub async fn overflow(&mut self) {
        while !self.is_over() {
            if !self.read().await {
                std::future::pending::<()>().await;
            }
        }
    }

    pub async fn drain(&mut self) {
        while self.read().await {}
    }
}
