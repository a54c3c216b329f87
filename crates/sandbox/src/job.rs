//! A job with one process, run in one step.

use std::convert::Infallible;

use bytes::Bytes;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;

use crate::control::REQUEST_TIMEOUT;
use crate::error::{Error, Result};
use crate::protocol::{InitReply, InitRequest, Start};
use crate::stdin::StdinKind;
use crate::{Collected, Exit, File, Keystroke, Launch, Limits, Live, Sandbox, Signaller, Wanted, Watchdog};

#[derive(Debug)]
pub struct Job {
    pub launch: Launch,
    pub files: Vec<File>,
    /// The process gets it as a read-only file, unless it is empty and [`Live::input`] is open.
    pub stdin: Bytes,
    pub limits: Limits,
    pub watchdog: Option<Watchdog>,
    pub collect: Vec<Wanted>,
    pub live: Option<Live>,
}

impl Job {
    /// A job with no files, no input and nothing to collect.
    pub fn new(launch: Launch, limits: Limits) -> Self {
        Self { launch, files: Vec::new(), stdin: Bytes::new(), limits, watchdog: None, collect: Vec::new(), live: None }
    }
}

impl Sandbox {
    /// Does what `put_files`, `spawn`, `wait` and `read_files` do, in one request.
    ///
    /// Returns the exit, and the files for each of [`Job::collect`].
    pub async fn run(mut self, job: Job) -> Result<(Exit, Vec<Collected>)> {
        let Job { launch, files, stdin, limits, watchdog, collect, live } = job;
        let may_be_typed_to = |Live { input, .. }: &Live| !(input.is_closed() && input.is_empty());
        let is_interactive = stdin.is_empty() && live.as_ref().is_some_and(may_be_typed_to);
        let waiting = self.process_for(&launch, if is_interactive { StdinKind::Pipe } else { StdinKind::File }).await?;
        let (mut process, start) = waiting.into_process(launch, stdin, limits).await?;
        self.control.send(&InitRequest::Run(files, Start { watchdog, ..start }, collect), &[]).await?;

        let live_input = live.map(|Live { output, input }| {
            process.stream_output(output);
            input
        });
        let feed = feed_input(process.take_stdin(), live_input, process.signaller());
        let exit = tokio::select! {
            exit = process.wait() => exit,
            never = feed => match never {},
        };
        let exit = match exit {
            Ok(exit) => exit,
            Err(error) => return Err(self.control.explain(error).await),
        };
        match self.control.receive(REQUEST_TIMEOUT).await? {
            InitReply::Files(collected) => Ok((exit, collected)),
            _ => Err(Error::unexpected_reply()),
        }
    }
}

/// Passes on the live input, and closes the pipe.
async fn feed_input(
    mut pipe: Option<impl AsyncWrite + Unpin>,
    mut live_input: Option<mpsc::Receiver<Keystroke>>,
    signaller: Signaller,
) -> Infallible {
    while let Some(live_input) = &mut live_input
        && let Some(input) = live_input.recv().await
    {
        match (input, &mut pipe) {
            // A program need not read its input, so a failed write is no error.
            (Keystroke::Stdin(bytes), Some(pipe)) => _ = pipe.write_all(&bytes).await,
            (Keystroke::Stdin(_), None) => {}
            (Keystroke::Signal(signal), _) => signaller.signal(signal).await,
        }
    }
    drop(pipe);
    std::future::pending().await
}
