//! A job with one process, run in one step.

use std::convert::Infallible;

use bytes::Bytes;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;

use crate::control::REQUEST_TIMEOUT;
use crate::error::{Error, Result};
use crate::protocol::{InitReply, InitRequest};
use crate::{Collected, Exit, File, Keystroke, Launch, Limits, Live, Sandbox, Signaller, Wanted};

#[derive(Debug)]
pub struct Job {
    pub launch: Launch,
    pub files: Vec<File>,
    pub stdin: Bytes,
    pub limits: Limits,
    pub collect: Vec<Wanted>,
    pub live: Option<Live>,
}

impl Job {
    /// A job with no files, no input and nothing to collect.
    pub fn new(launch: Launch, limits: Limits) -> Self {
        Self { launch, files: Vec::new(), stdin: Bytes::new(), limits, collect: Vec::new(), live: None }
    }
}

impl Sandbox {
    /// Does what `put_files`, `spawn`, `wait` and `read_files` do, but sends all its requests in one write.
    ///
    /// Returns the exit, and the files for each of [`Job::collect`].
    pub async fn run(mut self, job: Job) -> Result<(Exit, Vec<Collected>)> {
        let Job { launch, files, stdin, limits, collect, live } = job;
        let (mut process, start) = self.process_for(&launch).await?.into_process(launch, limits)?;
        let requests =
            [InitRequest::DropCapabilities, InitRequest::PutFiles(files), start, InitRequest::ReadFiles(collect)];
        self.control.send(&requests, &[]).await?;
        drop(requests);
        // If the files did not fit, the exit says so.
        self.control.receive(REQUEST_TIMEOUT).await?;
        if let Err(error) = process.until_started().await {
            return Err(self.control.explain(error).await);
        }

        let live_input = live.map(|Live { output, input }| {
            process.stream_output(output);
            input
        });
        let feed = feed_input(process.take_stdin(), stdin, live_input, process.signaller());
        let exit = tokio::select! {
            exit = process.wait() => exit?,
            never = feed => match never {},
        };
        match self.control.receive(REQUEST_TIMEOUT).await? {
            InitReply::Files(collected) => Ok((exit, collected)),
            _ => Err(Error::unexpected_reply()),
        }
    }
}

/// Writes `stdin` and then the live input, and closes the pipe.
async fn feed_input(
    pipe: Option<impl AsyncWrite + Unpin>,
    stdin: Bytes,
    mut live_input: Option<mpsc::Receiver<Keystroke>>,
    signaller: Signaller,
) -> Infallible {
    if let Some(mut pipe) = pipe {
        // A program need not read its input, so a failed write is no error.
        _ = pipe.write_all(&stdin).await;
        while let Some(live_input) = &mut live_input
            && let Some(input) = live_input.recv().await
        {
            match input {
                Keystroke::Stdin(bytes) => _ = pipe.write_all(&bytes).await,
                Keystroke::Signal(signal) => signaller.signal(signal).await,
            }
        }
    }
    std::future::pending().await
}
