//! A job with one process, run in one step.

use std::convert::Infallible;
use std::io::Seek;
use std::os::fd::AsFd;

use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;

use crate::control::REQUEST_TIMEOUT;
use crate::error::{Context, Error, Result};
use crate::protocol::{InitReply, InitRequest, Start};
use crate::stdin::StdinKind;
use crate::streams::PipeEnds;
use crate::{
    Collected, Content, Exit, Extent, File, Keystroke, Launch, Limits, Live, Occupant, Process, ReadOnlyFile, Sandbox,
    Signaller, Wanted, Watchdog,
};

#[derive(Debug)]
pub struct Job {
    pub launch: Launch,
    pub files: Vec<File>,
    /// More files, each with its path.
    pub large_files: Vec<(String, Content)>,
    /// The process gets it as a read-only file, unless it is empty and [`Live::input`] is open.
    pub stdin: Content,
    pub limits: Limits,
    pub watchdog: Option<Watchdog>,
    pub collect: Vec<Wanted>,
    pub live: Option<Live>,
}

/// A job that one request starts.
pub(crate) struct PreparedJob {
    sandbox: Sandbox,
    process: Process,
    request: InitRequest,
    live: Option<Live>,
}

impl Job {
    /// A job with no files, no input and nothing to collect.
    pub fn new(launch: Launch, limits: Limits) -> Self {
        let (files, large_files, stdin, collect) = Default::default();
        Self { launch, files, large_files, stdin, limits, watchdog: None, collect, live: None }
    }
}

impl Sandbox {
    /// Does what `put_files`, `spawn`, `wait` and `read_files` do, in one request.
    ///
    /// Returns the exit, and the files for each of [`Job::collect`].
    pub async fn run(self, job: Job) -> Result<(Exit, Vec<Collected>)> {
        self.prepare_job(job, None).await?.run().await
    }

    /// With `pipes`, those are the process's standard input and output.
    pub(crate) async fn prepare_job(mut self, job: Job, pipes: Option<&PipeEnds>) -> Result<PreparedJob> {
        let Job { launch, mut files, large_files, stdin, limits, watchdog, collect, live } = job;
        let may_be_typed_to = |Live { input, .. }: &Live| !(input.is_closed() && input.is_empty());
        let is_interactive = stdin.size() == 0 && live.as_ref().is_some_and(may_be_typed_to);
        let kind = if is_interactive { StdinKind::Pipe } else { StdinKind::File };
        // A process that is given a descriptor is prepared anew, which for a started runtime costs more than a copy.
        let is_started = matches!((&launch, &self.occupant), (Launch::Resume(_), Occupant::Started(_)));
        let (waiting, stdin) = match (pipes, stdin) {
            (None, Content::ReadOnly(ReadOnlyFile(Extent { file, .. }))) if !is_started => {
                // A job that lost its sandbox runs again, with the same descriptor.
                (&*file).rewind().context("rewind an input")?;
                (self.process_for(&launch, kind, [Some(file.as_fd()), None]).await?, Content::default())
            }
            (pipes, stdin) => {
                let given = [pipes.map(|it| it.stdin.as_fd()), pipes.map(|it| it.stdout.as_fd())];
                (self.process_for(&launch, kind, given).await?, stdin)
            }
        };
        for (path, content) in large_files {
            match content {
                Content::Bytes(bytes) => files.push(File::new(path, bytes)),
                Content::Extent(extent) | Content::ReadOnly(ReadOnlyFile(extent)) => {
                    let Extent { file, offset, length } = extent;
                    self.control.send(&InitRequest::CopyFile { path, offset, length }, &[file.as_fd()]).await?;
                }
            }
        }
        let (process, start) = waiting.into_process(launch, stdin, limits).await?;
        let request = InitRequest::Run(files, Start { watchdog, ..start }, collect);
        Ok(PreparedJob { sandbox: self, process, request, live })
    }
}

impl PreparedJob {
    pub fn signaller(&self) -> Signaller {
        self.process.signaller()
    }

    pub async fn run(self) -> Result<(Exit, Vec<Collected>)> {
        let Self { mut sandbox, mut process, request, live } = self;
        sandbox.control.send(&{ request }, &[]).await?;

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
            Err(error) => return Err(sandbox.control.explain(error).await),
        };
        match sandbox.control.receive(REQUEST_TIMEOUT).await? {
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
