//! The messages between the server, keepers and inits. `docs/architecture.md` shows them in order.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Collected, Command, Ending, Error, File, FileOperation, Launch, Layout, StopSignal, Wanted, Watchdog};

/// The first message to a keeper, once its user namespace is mapped.
#[derive(Serialize, Deserialize)]
pub struct KeeperSetup {
    pub layout: Layout,
    pub drop_groups: bool,
}

#[derive(Serialize, Deserialize)]
pub enum KeeperReply {
    /// The keeper waits for its users to be mapped, and for [`KeeperSetup`].
    NamespacesCreated,
    Ready,
}

/// A keeper does not reply to these. The new process answers on a socket that comes with the request.
#[derive(Serialize, Deserialize)]
pub enum KeeperRequest {
    /// Comes with [`TemplateFds`].
    StartTemplate(Command),
    /// Comes with one descriptor: the sandbox's control socket.
    StartInit { user_id: u32 },
}

/// Sent on a sandbox's control socket, and served in order.
#[derive(Serialize, Deserialize)]
pub enum InitRequest {
    /// Creates and seals a process, which then waits for `Start`. Comes with [`ProcessFds`].
    Prepare { id: ProcessId, origin: Origin },
    /// Answered by [`InitReply::FilesPlaced`].
    PutFiles(Vec<File>),
    /// Creates a file from a part of the one that comes with it. Not answered.
    CopyFile { path: String, offset: u64, length: u64 },
    /// Answered by [`ProcessEvent::Started`].
    Start(Start),
    /// Answered by [`InitReply::Files`], once no process is running.
    ReadFiles(Vec<Wanted>),
    /// Answered by [`InitReply::WasReset`].
    Reset,
    /// `PutFiles`, `Start` and `ReadFiles`, of which only the last is answered. Nothing follows it, so init first gives
    /// up for good the capabilities that `Prepare` and `Reset` need.
    Run(Vec<File>, Start, Vec<Wanted>),
    /// Comes with a socket, on which init sends what it has opened. It closes the socket if it cannot.
    Open(Endpoint),
    /// Stops or continues every process of a session.
    Pause(bool),
}

/// What exists only inside a session's namespaces.
#[derive(Serialize, Deserialize)]
pub enum Endpoint {
    TcpSocket {
        is_ipv6: bool,
    },
    /// A pseudo-terminal's master and slave.
    Terminal,
}

#[derive(Serialize, Deserialize)]
pub struct Start {
    pub id: ProcessId,
    pub launch: Launch,
    pub wall_time: Duration,
    pub watchdog: Option<Watchdog>,
    pub stop_signal: StopSignal,
    /// A limit on tasks, for hosts where no cgroup sets one.
    pub max_tasks: Option<u64>,
}

pub type ProcessId = u64;

/// Where a prepared process comes from.
#[derive(Serialize, Deserialize)]
pub enum Origin {
    /// A fork of init, which waits for a command to execute.
    Init,
    /// A fork of the template in [`ProcessFds::template`].
    Template,
    /// A fork of init that executes this runtime at once. It is ready when the runtime has started up.
    Runtime(Command),
    /// A fork of a session's init, which does this once it is started.
    Task(Task),
}

#[derive(Serialize, Deserialize)]
pub enum Task {
    Execute { command: Command, directory: String, has_terminal: bool },
    Files(FileOperation),
}

#[derive(Serialize, Deserialize)]
pub enum InitReply {
    FilesPlaced { all_fit: bool },
    Files(Vec<Collected>),
    WasReset,
}

/// Sent on a process's own socket. Closing that socket kills the process.
#[derive(Serialize, Deserialize)]
pub enum ProcessRequest {
    Signal(i32),
    SignalGroup(i32),
    /// The process has passed a limit: warn it, and kill it shortly after.
    Stop,
}

/// What init reports on a process's socket, in this order. A process that dies early skips to `Exited`.
#[derive(Serialize, Deserialize)]
pub enum ProcessEvent {
    Ready,
    Started { pid: u32 },
    Exited(ExitReport),
}

#[derive(Serialize, Deserialize)]
pub struct ExitReport {
    pub ending: Ending,
    pub wall_time: Duration,
    pub timed_out: bool,
    pub disk_full: bool,
    /// Estimates, for hosts where no cgroup measures these two.
    pub cpu_time: Duration,
    pub peak_memory_bytes: u64,
}

pub struct TemplateFds {
    /// Inits ask the template for forks on this socket.
    pub socket: OwnedFd,
    pub stdin: OwnedFd,
    /// Both standard output and standard error.
    pub output: OwnedFd,
    /// The template joins its cgroup by writing to each.
    pub cgroups: Vec<OwnedFd>,
}

impl TemplateFds {
    pub fn to_list(&self) -> Vec<BorrowedFd<'_>> {
        [&self.socket, &self.stdin, &self.output].into_iter().chain(&self.cgroups).map(AsFd::as_fd).collect()
    }

    pub fn from_list(list: Vec<OwnedFd>) -> Option<Self> {
        let mut list = list.into_iter();
        Some(Self { socket: list.next()?, stdin: list.next()?, output: list.next()?, cgroups: list.collect() })
    }
}

pub struct ProcessFds {
    /// Carries each [`ProcessRequest`] and [`ProcessEvent`].
    pub socket: OwnedFd,
    pub stdin: OwnedFd,
    pub stdout: OwnedFd,
    pub stderr: OwnedFd,
    /// Present for [`Origin::Template`].
    pub template: Option<OwnedFd>,
    /// The process joins its cgroup by writing to each.
    pub cgroups: Vec<OwnedFd>,
}

impl ProcessFds {
    pub fn to_list(&self) -> Vec<BorrowedFd<'_>> {
        let fixed = [&self.socket, &self.stdin, &self.stdout, &self.stderr];
        fixed.into_iter().chain(&self.template).chain(&self.cgroups).map(AsFd::as_fd).collect()
    }

    pub fn from_list(list: Vec<OwnedFd>, origin: &Origin) -> Option<Self> {
        let mut list = list.into_iter();
        Some(Self {
            socket: list.next()?,
            stdin: list.next()?,
            stdout: list.next()?,
            stderr: list.next()?,
            template: if matches!(origin, Origin::Template) { Some(list.next()?) } else { None },
            cgroups: list.collect(),
        })
    }
}

/// A reply on a control socket. Failures travel here, so that they never look like something a job did. The sender
/// exits after reporting one.
pub type Report<T> = Result<T, Failure>;

/// An [`Error`] of a keeper or an init, on its way to the server.
#[derive(Serialize, Deserialize)]
pub enum Failure {
    Lost { action: String },
    Setup(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Lost { action } => Self::Lost { action },
            other => Self::Setup(other.to_string()),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Lost { action } => Self::Lost { action },
            Failure::Setup(message) => Self::Setup(message),
        }
    }
}
