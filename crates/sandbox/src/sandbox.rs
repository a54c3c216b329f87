//! The server's side of one sandbox: asks for it, starts its job, feeds it, and holds it to its limits.

use std::convert::Infallible;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};
use std::{io, thread};

use rustix::fs::{Mode, fchmod};
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::net::unix::{WriteHalf, pipe};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use crate::cgroup::Cgroup;
use crate::error::{Context, Error, Result};
use crate::host::SandboxResources;
use crate::protocol::{self, Ended, Report, Request, Start};
use crate::root::{START_TIMEOUT, blocking, is_open_and_idle};
use crate::streams::Streams;
use crate::{Command, Exit, Job, Keystroke, Limit, Limits, Live, Root, Template};

/// A sealed sandbox that waits for its one job. Dropping it ends every process in it.
pub struct Sandbox {
    control: UnixStream,
    stdin: pipe::Sender,
    stdout: pipe::Receiver,
    stderr: pipe::Receiver,
    is_idle: bool,
    lease: Lease,
}

/// What waits in a sandbox.
#[derive(Clone)]
pub enum Occupant {
    /// A process that will execute any command.
    Empty,
    Fork(Arc<Template>),
    /// This command, run with `TOLLBOX_WAIT` set. Once started up, it must write a byte to descriptor 3 and wait there.
    Started(Command),
}

struct Lease {
    resources: Option<SandboxResources>,
    root: Arc<Root>,
}

impl Lease {
    fn cgroup(&self) -> Option<&Cgroup> {
        self.resources.as_ref()?.cgroup.as_ref()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(resources) = self.resources.take() {
            self.root.host.release(resources);
        }
    }
}

impl Sandbox {
    pub async fn new(root: Arc<Root>, occupant: Occupant) -> Result<Self> {
        let mut sandbox = blocking(move || Self::request(root, occupant)).await?;
        let sealed = timeout(START_TIMEOUT, protocol::read_async::<Report<()>>(&mut sandbox.control)).await;
        sealed.context("wait for the sandbox")?.context("read from the sandbox")?.map_err(Error::from)?;
        Ok(sandbox)
    }

    fn request(root: Arc<Root>, occupant: Occupant) -> Result<Self> {
        let (template, started) = match occupant {
            Occupant::Empty => (None, None),
            Occupant::Fork(template) => (Some(template), None),
            Occupant::Started(command) => (None, Some(command)),
        };
        let (resources, is_idle) = (root.host.allocate()?, started.is_some());
        let request = Request::Sandbox { id: resources.user.id, forked: template.is_some(), started };
        let lease = Lease { resources: Some(resources), root };
        // Starting a runtime can take seconds, and is done only with CPU that no job wants.
        lease.cgroup().filter(|_| is_idle).inspect(|cgroup| cgroup.set_idle_priority(true));
        let join_fds = lease.cgroup().map(Cgroup::join_fds).transpose()?.unwrap_or_default();
        let (control, its_control) = std::os::unix::net::UnixStream::pair().context("create a socket")?;
        let ((its_stdin, stdin), (stdout, its_stdout), (stderr, its_stderr)) = (pipe()?, pipe()?, pipe()?);
        let mut fds = vec![its_control.as_fd(), its_stdin.as_fd(), its_stdout.as_fd(), its_stderr.as_fd()];
        fds.extend(template.as_ref().map(|template| template.socket.as_fd()));
        fds.extend(join_fds.iter().map(AsFd::as_fd));
        lease.root.request(&request, &fds)?;
        control.set_nonblocking(true).context("set up a socket")?;
        Ok(Self {
            control: UnixStream::from_std(control).context("watch a socket")?,
            stdin: pipe::Sender::from_owned_fd(stdin).context("watch a pipe")?,
            stdout: pipe::Receiver::from_owned_fd(stdout).context("watch a pipe")?,
            stderr: pipe::Receiver::from_owned_fd(stderr).context("watch a pipe")?,
            is_idle,
            lease,
        })
    }

    /// False if the sandbox died while it waited.
    pub fn is_alive(&self) -> bool {
        is_open_and_idle(&self.control)
    }

    /// What it holds of its own while it waits; nothing, if there is no cgroup to tell.
    pub fn memory_bytes(&self) -> u64 {
        self.lease.cgroup().and_then(Cgroup::private_memory_bytes).unwrap_or(0)
    }

    pub async fn run(mut self, job: Job) -> Result<Exit> {
        let Job { launch, files, stdin, limits, collect, live } = job;
        let (watcher, keys) = live.map(|Live { output, input }| (output, input)).unzip();
        let cgroup = self.lease.cgroup();
        cgroup.map(|cgroup| cgroup.limit(&limits)).transpose()?;
        cgroup.filter(|_| self.is_idle).inspect(|cgroup| cgroup.set_idle_priority(false));
        let cpu_at_start = cgroup.map(Cgroup::cpu_time).transpose()?.unwrap_or_default();
        let cpu_time = || Ok(cgroup.map(Cgroup::cpu_time).transpose()?.map(|now| now.saturating_sub(cpu_at_start)));

        let start = protocol::frame(&Start { launch, files, collect, tasks: cgroup.is_none().then_some(limits.tasks) });
        let (from_init, mut to_init) = self.control.split();
        to_init.write_all(&start.context("encode the job")?).await.context("start the job")?;
        let started = Instant::now();

        let mut streams = Streams::new([self.stdout, self.stderr], &limits, watcher);
        let mut stopped_by = None;
        // Outlives the feeding, so that a job being stopped does not see its input end.
        let mut input = Some(self.stdin);
        let watch = async {
            stopped_by = Some(tokio::select! {
                limit = out_of_time(&limits, started, &cpu_time) => limit?,
                () = streams.overflow() => Limit::Output,
                never = feed(&mut input, &stdin, keys, &mut to_init) => match never {},
            });
            // Init may have finished meanwhile; its report says how.
            _ = to_init.write_all(&[protocol::STOP]).await;
            // Keep reading, so that a program can flush what it had printed.
            _ = timeout(START_TIMEOUT, async {
                streams.drain().await;
                std::future::pending::<()>().await
            })
            .await;
            Err(io::ErrorKind::TimedOut).context("stop the job")
        };
        let ended = tokio::select! {
            biased;
            report = protocol::read_async::<Report<Ended>>(from_init) => report.context("read from the sandbox")?.map_err(Error::from),
            failure = watch => failure,
        }?;
        let wall_time = started.elapsed();
        streams.drain().await;

        let cpu_time = cpu_time()?.unwrap_or(ended.cpu_time);
        let ran_into = [
            (Limit::Memory, cgroup.map_or(Ok(false), Cgroup::ran_out_of_memory)?),
            (Limit::Output, streams.is_over_limit()),
            (Limit::CpuTime, cpu_time > limits.cpu_time),
            (Limit::Tasks, cgroup.map_or(Ok(false), Cgroup::ran_out_of_tasks)?),
            (Limit::Files, ended.disk_full),
        ];
        let [stdout, stderr] = streams.outputs;
        Ok(Exit {
            ending: ended.ending,
            limit: stopped_by.or(ran_into.into_iter().find_map(|(limit, hit)| hit.then_some(limit))),
            stdout,
            stderr,
            turns: streams.turns,
            wall_time,
            cpu_time,
            peak_memory_bytes: cgroup.and_then(Cgroup::peak_memory_bytes).unwrap_or(ended.peak_memory_bytes),
            collected: ended.collected,
        })
    }
}

async fn feed(
    input: &mut Option<pipe::Sender>,
    stdin: &[u8],
    mut keys: Option<mpsc::Receiver<Keystroke>>,
    init: &mut WriteHalf<'_>,
) -> Infallible {
    if let Some(pipe) = input {
        // A program need not read its input.
        _ = pipe.write_all(stdin).await;
        while let Some(keys) = &mut keys
            && let Some(key) = keys.recv().await
        {
            _ = match key {
                Keystroke::Stdin(bytes) => pipe.write_all(&bytes).await,
                Keystroke::Signal(signal @ 1..=31) => init.write_all(&[signal as u8]).await,
                Keystroke::Signal(_) => Ok(()),
            };
        }
    }
    *input = None;
    std::future::pending().await
}

/// The job is another user, and `/dev/stdin` opens the pipe anew. No other process has a path to it.
fn pipe() -> Result<(OwnedFd, OwnedFd)> {
    let (reader, writer) = io::pipe().context("create a pipe")?;
    fchmod(&reader, Mode::from(0o666)).context("share a pipe")?;
    Ok((reader.into(), writer.into()))
}

/// Sleeps for as long as the job could not possibly have used its CPU time, and looks again.
async fn out_of_time(
    limits: &Limits,
    started: Instant,
    cpu_time: impl Fn() -> Result<Option<Duration>>,
) -> Result<Limit> {
    static CORES: LazyLock<u32> = LazyLock::new(|| thread::available_parallelism().map_or(1, |n| n.get() as u32));
    let mut used = Duration::ZERO;
    loop {
        let wall_left = limits.wall_time.saturating_sub(started.elapsed());
        if wall_left.is_zero() {
            return Ok(Limit::WallTime);
        }
        if used > limits.cpu_time {
            return Ok(Limit::CpuTime);
        }
        sleep(wall_left.min(((limits.cpu_time - used) / *CORES).max(Duration::from_millis(5)))).await;
        used = cpu_time()?.unwrap_or_default();
    }
}
