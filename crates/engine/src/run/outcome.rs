//! What a run did, in words that a caller can act on.

use bytes::Bytes;
use metrics::{counter, histogram};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tollbox_sandbox::{Disk, Ending, Exit, Limit, Limits, Stream};

use super::Artifact;
use super::fit::{clip, json_size};
use crate::limits::ANSWER_BYTES;
use crate::runtime::Runtime;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    CompileError,
    RuntimeError,
    Timeout,
    MemoryLimit,
    OutputLimit,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LimitHit {
    WallTime,
    CpuTime,
    Memory,
    Tasks,
    Files,
    Output,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub stdout: String,
    /// After a failed build, the compiler's errors.
    pub stderr: String,
    /// 128 + n after signal n.
    pub exit_code: i32,
    pub language: String,
    pub version: String,
    pub status: Status,
    pub signal: Option<String>,
    /// The limit that the job ran into, if any.
    pub limit: Option<LimitHit>,
    /// Null when the status is `ok`; else what happened, and what to change.
    pub message: Option<String>,
    /// The middle of a stream was cut, or an artifact left out.
    pub truncated: bool,
    pub duration_ms: u64,
    pub cpu_ms: u64,
    pub memory_kb: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compile: Option<Compile>,
    pub artifacts: Vec<Artifact>,
    #[serde(skip)]
    pub raw: Raw,
}

/// What the streams lose as text.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Raw {
    /// Of each stream that was not UTF-8.
    bytes: [Option<Bytes>; 2],
    turns: Vec<(Stream, usize)>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Compile {
    pub stdout: String,
    pub stderr: String,
    pub exit_code: i32,
    pub duration_ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stage {
    Build,
    Run,
}

impl Outcome {
    pub(crate) fn of(exit: Exit, stage: Stage, limits: &Limits, disk: Disk, runtime: &Runtime) -> Self {
        let (mut exit_code, mut signal) = match exit.ending {
            Ending::Code(code) => (code, None),
            Ending::Signal(signal) => (128 + signal, Some(signal)),
        };
        let (limit, status) = match exit.limit {
            Some(Limit::WallTime) => (Some(LimitHit::WallTime), Status::Timeout),
            Some(Limit::CpuTime) => (Some(LimitHit::CpuTime), Status::Timeout),
            Some(Limit::Memory) => (Some(LimitHit::Memory), Status::MemoryLimit),
            Some(Limit::Output) => (Some(LimitHit::Output), Status::OutputLimit),
            Some(Limit::Tasks) => (Some(LimitHit::Tasks), Status::RuntimeError),
            Some(Limit::Files) => (Some(LimitHit::Files), Status::RuntimeError),
            None => (None, Status::RuntimeError),
        };
        // A program can cope with a refused thread or write. The other limits end it, however it took the warning.
        let status = if status == Status::RuntimeError && exit_code == 0 { Status::Ok } else { status };
        if !matches!(status, Status::Ok | Status::RuntimeError) {
            (exit_code, signal) = (128 + 9, Some(9));
        }
        let signal = signal.map(|n| signal_hook::low_level::signal_name(n).map_or(format!("SIG{n}"), String::from));
        let subject = if stage == Stage::Build { "The compiler" } else { "The program" };
        let message = (status != Status::Ok).then(|| match (limit, &signal) {
            (Some(limit), _) => format!("{subject} {}.", describe(limit, stage, limits, disk)),
            (None, Some(signal)) => format!("{subject} was ended by {signal}{}.", usual_cause(signal)),
            (None, None) => format!("{subject} exited with code {exit_code}; see stderr."),
        });
        let labels = [("language", runtime.language().name.clone()), ("stage", format!("{stage:?}").to_lowercase())];
        histogram!("tollbox_run_seconds", &labels).record(exit.wall_time);
        let word = serde_json::to_value(status).ok().and_then(|word| word.as_str().map(String::from));
        counter!("tollbox_runs_total", &[&labels[..], &[("status", word.unwrap_or_default())]].concat()).increment(1);
        let truncated = exit.stdout.is_truncated() || exit.stderr.is_truncated();
        let [(stdout, raw_stdout), (stderr, raw_stderr)] =
            [exit.stdout, exit.stderr].map(|output| match String::from_utf8(output.into_bytes()) {
                Ok(text) => (text, None),
                Err(error) => (String::from_utf8_lossy(error.as_bytes()).into(), Some(error.into_bytes().into())),
            });
        Self {
            truncated,
            stdout,
            stderr,
            exit_code,
            language: runtime.language().name.clone(),
            version: runtime.version.to_string(),
            status,
            signal,
            limit,
            message,
            duration_ms: exit.wall_time.as_millis() as u64,
            cpu_ms: exit.cpu_time.as_millis() as u64,
            memory_kb: exit.peak_memory_bytes >> 10,
            compile: None,
            artifacts: Vec::new(),
            raw: Raw { bytes: [raw_stdout, raw_stderr], turns: exit.turns },
        }
    }

    /// As it was written, even if that is not UTF-8.
    pub fn stdout_bytes(&self) -> &[u8] {
        self.raw.bytes[0].as_deref().unwrap_or(self.stdout.as_bytes())
    }

    pub fn stderr_bytes(&self) -> &[u8] {
        self.raw.bytes[1].as_deref().unwrap_or(self.stderr.as_bytes())
    }

    /// Both streams, in the order that they arrived.
    pub fn interleaved(&self) -> String {
        let mut left = [&*self.stdout, &self.stderr];
        let mut both = String::new();
        for &(stream, length) in &self.raw.turns {
            let text = &mut left[stream as usize];
            let (turn, rest) = text.split_at(text.floor_char_boundary(length));
            both.push_str(turn);
            *text = rest;
        }
        both + left[0] + left[1]
    }

    /// Reads this as a compiler's outcome.
    pub(crate) fn read_as_build(&mut self) {
        self.raw = Raw::default();
        let mut streams = [std::mem::take(&mut self.stdout), std::mem::take(&mut self.stderr)];
        streams.iter_mut().for_each(|stream| self.truncated |= clip(stream, 512 << 10));
        let failed = self.status != Status::Ok || self.limit == Some(LimitHit::Files);
        if failed {
            // Some compilers print their errors on standard output.
            self.stderr = streams.concat();
            self.status = Status::CompileError;
            if self.limit.is_none() || self.message.is_none() {
                self.message = Some("The code does not compile; the compiler's errors are in stderr.".into());
            }
        }
        let [stdout, stderr] = streams;
        self.compile = Some(Compile { stdout, stderr, exit_code: self.exit_code, duration_ms: self.duration_ms });
        self.exit_code = self.exit_code.max(failed.into());
    }

    /// Cuts the streams so that the answer fits.
    pub(crate) fn fitted(mut self) -> Self {
        let room = ANSWER_BYTES - self.artifacts.iter().map(Artifact::json_size).sum::<usize>();
        // JSON makes a byte six at most.
        if (self.stdout.len() + self.stderr.len()) * 6 > room {
            let stdout_size = json_size(&self.stdout);
            self.truncated |= clip(&mut self.stderr, (room / 2).max(room.saturating_sub(stdout_size)));
            if stdout_size + json_size(&self.stderr) > room {
                self.truncated |= clip(&mut self.stdout, room - json_size(&self.stderr));
            }
        }
        self
    }
}

fn describe(limit: LimitHit, stage: Stage, limits: &Limits, disk: Disk) -> String {
    let (wall_field, cpu_field) =
        if stage == Stage::Build { ("compileTimeoutMs", "compileTimeoutMs") } else { ("timeoutMs", "cpuMs") };
    let (wall, cpu) = (limits.wall_time.as_millis(), limits.cpu_time.as_millis());
    match limit {
        LimitHit::WallTime => format!("was stopped at the time limit of {wall} ms; limits.{wall_field} raises it"),
        LimitHit::CpuTime => format!("was stopped at the CPU time limit of {cpu} ms; limits.{cpu_field} raises it"),
        LimitHit::Memory => {
            format!("ran out of memory at the limit of {} MiB; limits.memoryMb raises it", limits.memory_bytes >> 20)
        }
        LimitHit::Output => {
            format!("was stopped after printing {} MiB, the output limit; print less", limits.output_written >> 20)
        }
        LimitHit::Tasks => {
            format!("failed after reaching the limit of {} processes and threads; start fewer at once", limits.tasks)
        }
        LimitHit::Files => {
            format!(
                "failed after reaching the limit of {} MiB or {} files written; write less",
                disk.bytes >> 20,
                disk.files
            )
        }
    }
}

fn usual_cause(signal: &str) -> &'static str {
    match signal {
        "SIGSEGV" | "SIGBUS" => ": it used memory that is not its own, or overflowed its stack",
        "SIGABRT" => ": it aborted, as after a failed assertion or an uncaught exception",
        "SIGFPE" => ": an integer was divided by zero",
        "SIGSYS" => ": it made a 32-bit system call, and only 64-bit ones are allowed",
        _ => "",
    }
}
