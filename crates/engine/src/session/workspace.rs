//! What every part of a live session uses: its sandbox, its variables and its limits.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tollbox_sandbox::{Command, Ending, SESSION_HOME, Session, SessionProcess, Usage, Wiring};

use super::image::Image;
use super::messages::{Fault, Finish, Result, SessionError, Variables};
use crate::answer::{LimitHit, Status};
use crate::limits::OUTPUT_WRITTEN;

/// Each takes a few of the server's descriptors.
const MAX_STREAMS: usize = 128;
/// Output that nobody listens to is read this slowly, so that it costs the server little.
pub const DRAIN_PAUSE: Duration = Duration::from_millis(20);

pub struct Workspace {
    pub sandbox: Session,
    pub image: Arc<Image>,
    /// The image's variables and the session's own.
    env: Variables,
    memory_mb: u64,
    streams: Arc<Semaphore>,
}

/// Why a cell or a command was stopped.
#[derive(Clone, Copy)]
pub enum Stop {
    Timeout(Duration),
    Output,
    CallerLeft,
}

/// When a cell or a command began.
pub struct Meter {
    started: Instant,
    usage: Usage,
}

impl Workspace {
    pub fn new(sandbox: Session, image: Arc<Image>, own_env: Variables, memory_mb: u64) -> Arc<Self> {
        let env = image.env.clone().into_iter().chain(own_env).collect();
        Arc::new(Self { sandbox, image, env, memory_mb, streams: Arc::new(Semaphore::new(MAX_STREAMS)) })
    }

    /// The right to hold one process's or one connection's descriptors.
    pub fn permit(&self) -> Result<OwnedSemaphorePermit> {
        self.streams.clone().try_acquire_owned().map_err(|_| {
            let what = "commands, transfers, watchers and connections";
            Fault::Busy.because(format!("a session is limited to {MAX_STREAMS} {what} at once; end some first"))
        })
    }

    pub async fn spawn(
        &self,
        argv: Vec<String>,
        env: &Variables,
        directory: Option<&str>,
        wiring: Wiring,
    ) -> Result<SessionProcess> {
        let command = Command { argv, env: self.env.clone().into_iter().chain(env.clone()).collect() };
        let spawned = self.sandbox.spawn(command, absolute(directory), wiring).await;
        spawned.map_err(|error| self.explain(error))
    }

    pub fn explain(&self, error: tollbox_sandbox::Error) -> SessionError {
        match error {
            _ if !self.sandbox.is_alive() => SessionError::gone(),
            tollbox_sandbox::Error::Lost { action } => Fault::Busy.because(format!(
                "cannot {action}: the session is out of memory or terminals, or one of its processes interfered"
            )),
            error => SessionError::internal(error),
        }
    }

    pub fn meter(&self) -> Meter {
        Meter { started: Instant::now(), usage: self.sandbox.usage() }
    }

    /// `subject` begins the message, as in "The command".
    pub fn finish(&self, subject: &str, meter: &Meter, ending: Ending, stop: Option<Stop>) -> Finish {
        let usage = self.sandbox.usage();
        let (exit_code, signal) = match ending {
            Ending::Code(code) => (code, None),
            Ending::Signal(signal) => (128 + signal, signal_hook::low_level::signal_name(signal)),
        };
        let is_out_of_memory = exit_code != 0 && usage.oom_kills > meter.usage.oom_kills;
        let (status, limit, what) = match (stop, signal) {
            (Some(Stop::Timeout(time)), _) => {
                let what =
                    format!("was stopped at the time limit of {} ms; limits.timeoutMs raises it", time.as_millis());
                (Status::Timeout, Some(LimitHit::WallTime), what)
            }
            (Some(Stop::Output), _) => {
                let what = format!("was stopped after printing {} MiB; print less", OUTPUT_WRITTEN >> 20);
                (Status::OutputLimit, Some(LimitHit::Output), what)
            }
            _ if is_out_of_memory => (Status::MemoryLimit, Some(LimitHit::Memory), self.describe_shortage(&usage)),
            (_, Some(signal)) => (Status::RuntimeError, None, format!("was ended by {signal}")),
            _ if exit_code != 0 => (Status::RuntimeError, None, format!("exited with code {exit_code}")),
            _ => (Status::Ok, None, String::new()),
        };
        Finish {
            status,
            exit_code: exit_code.max((status != Status::Ok).into()),
            signal: signal.map(String::from),
            limit,
            message: (status != Status::Ok).then(|| format!("{subject} {what}.")),
            duration_ms: meter.started.elapsed().as_millis() as u64,
            cpu_ms: usage.cpu_time.saturating_sub(meter.usage.cpu_time).as_millis() as u64,
            memory_kb: usage.peak_memory_bytes >> 10,
            ..Finish::default()
        }
    }

    fn describe_shortage(&self, usage: &Usage) -> String {
        if usage.peak_memory_bytes >> 20 < self.memory_mb * 9 / 10 {
            return "was killed because the memory that all the server's sessions share ran out".into();
        }
        let limit = self.memory_mb;
        format!("ran out of memory at the session's {limit} MiB, files included; a new one can set limits.memoryMb")
    }
}

/// A directory is relative to the home folder, which `~` also names.
pub fn absolute(directory: Option<&str>) -> String {
    let directory = std::path::Path::new(directory.unwrap_or_default());
    let joined = std::path::Path::new(SESSION_HOME).join(directory.strip_prefix("~").unwrap_or(directory));
    std::path::PathBuf::from_iter(joined.components()).display().to_string()
}
