//! What is asked of a session, and what comes back. These also travel between a gateway and a worker.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tollbox_sandbox::{Ending, FileError, FileFault, FileOperation, FileReply, Stream};

use crate::answer::{LimitHit, Status};
use crate::json::Json;

/// The first [`ToolchainInfo::revision`](crate::ToolchainInfo) whose workers hold sessions.
pub const FIRST_REVISION: u32 = 2;

pub type Variables = BTreeMap<String, String>;

#[derive(Clone, Serialize, Deserialize)]
pub struct SessionSpec {
    /// With none, it has the host's own toolchains.
    pub environment: Option<String>,
    pub env: Variables,
    pub memory_mb: u64,
    pub network: Network,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Network {
    Off,
    IfAllowed,
    Required,
}

#[derive(Serialize, Deserialize)]
pub enum Operation {
    /// The session ends within minutes, unless it is given a lifetime.
    Create(SessionSpec),
    /// From now.
    SetLifetime(Duration),
    Pause(bool),
    End,
    /// Gives [`Event::Usage`].
    Usage,

    /// Gives output, displays, perhaps an error, and [`Event::Finished`]. Dropping the call interrupts the cell.
    Run(Cell),
    /// These two give [`Event::Contexts`].
    CreateContext {
        language: Option<String>,
        directory: Option<String>,
    },
    ListContexts,
    RestartContext(String),
    RemoveContext(String),

    /// Gives [`Event::Started`], output and [`Event::Finished`]. Dropping the call kills the process.
    Execute {
        process: ProcessSpec,
        stdin: Bytes,
        timeout: Duration,
    },
    /// These two give [`Event::Started`], output and [`Event::Exited`]. The process outlives the call.
    Start {
        process: ProcessSpec,
        stdin: Option<Bytes>,
    },
    Attach(Selector),
    /// Gives [`Event::Processes`].
    ListProcesses,
    Send(Selector, Bytes),
    CloseInput(Selector),
    Signal(Selector, i32),
    Resize(Selector, TerminalSize),

    /// Takes the call's input, and gives [`Event::Files`] and then any content, as output. A watch gives
    /// [`Event::Watching`] instead.
    Files(FileOperation),
    /// Gives [`Event::Files`].
    PollWatcher(String),
    RemoveWatcher(String),

    /// Gives [`Event::Connected`], and then joins the call's input and output to this port.
    Connect(u16),
}

#[derive(Serialize, Deserialize)]
pub struct Cell {
    pub target: CellTarget,
    pub code: String,
    /// For this cell alone.
    pub env: Variables,
    pub timeout: Duration,
}

#[derive(Serialize, Deserialize)]
pub enum CellTarget {
    /// The first context of this language, or of the default one.
    Language(Option<String>),
    Context(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ProcessSpec {
    pub argv: Vec<String>,
    pub env: Variables,
    pub directory: Option<String>,
    pub terminal: Option<TerminalSize>,
    /// A name by which it can be selected.
    pub tag: Option<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct TerminalSize {
    pub columns: u16,
    pub rows: u16,
}

#[derive(Serialize, Deserialize)]
pub enum Selector {
    Pid(u32),
    Tag(String),
}

#[derive(Serialize, Deserialize)]
pub enum Input {
    Data(Bytes),
    /// Without this, input that stops counts as cut short.
    End,
}

#[derive(Serialize, Deserialize)]
pub enum Event {
    /// May end in the middle of a character.
    Output(Stream, Bytes),
    /// A cell's turn has come. Each context counts its cells from 1.
    Counted(u64),
    Display(Display),
    Error(CellError),
    Finished(Finish),
    Started {
        pid: u32,
        has_terminal: bool,
    },
    Exited(Ending),
    Processes(Vec<(u32, ProcessSpec)>),
    Contexts(Vec<ContextInfo>),
    Files(FileReply),
    Watching(String),
    Connected,
    Usage {
        cpu_time: Duration,
        memory_bytes: u64,
    },
    /// The last event of every call that succeeds.
    Done,
}

/// One rich output.
#[derive(Serialize, Deserialize)]
pub struct Display {
    /// It is the value of the cell's last expression.
    pub is_main: bool,
    /// An object, by media type.
    pub data: Json,
}

/// An exception that a cell did not catch.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct CellError {
    pub name: String,
    pub value: String,
    pub traceback: String,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Finish {
    pub language: String,
    pub version: String,
    pub status: Status,
    pub exit_code: i32,
    pub signal: Option<String>,
    pub limit: Option<LimitHit>,
    pub message: Option<String>,
    /// The interpreter has ended, and its variables with it.
    pub lost_variables: bool,
    pub duration_ms: u64,
    /// These two are the whole session's: its CPU time meanwhile, and its peak so far.
    pub cpu_ms: u64,
    pub memory_kb: u64,
    pub warnings: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ContextInfo {
    pub id: String,
    pub language: String,
    pub directory: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct SessionError {
    pub fault: Fault,
    pub message: String,
}

pub type Result<T, E = SessionError> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fault {
    Invalid,
    /// A file, process, context or watcher.
    NotFound,
    Exists,
    Denied,
    NoSpace,
    /// The session is at one of its own limits.
    Busy,
    /// The host has no room for another session.
    Full,
    /// Nothing listens on the port.
    Refused,
    /// The host does not have the session.
    Gone,
    /// The host did not answer.
    Unreachable,
    Internal,
}

impl Fault {
    pub fn because(self, message: impl Into<String>) -> SessionError {
        SessionError { fault: self, message: message.into() }
    }
}

impl SessionError {
    pub fn gone() -> Self {
        Fault::Gone.because("the session has ended")
    }

    pub fn internal(cause: impl std::fmt::Display) -> Self {
        Fault::Internal.because(cause.to_string())
    }
}

impl From<FileError> for SessionError {
    fn from(FileError { fault, message }: FileError) -> Self {
        let fault = match fault {
            FileFault::NotFound => Fault::NotFound,
            FileFault::Exists => Fault::Exists,
            FileFault::Denied => Fault::Denied,
            FileFault::NoSpace => Fault::NoSpace,
            FileFault::Invalid => Fault::Invalid,
        };
        Self { fault, message }
    }
}
