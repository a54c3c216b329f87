//! What a run did, in words that a caller can act on.

use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tollbox_sandbox::Stream;

use super::artifact::Artifact;
use super::clip::{clip, json_size};
use crate::limits::ANSWER_BYTES;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    CompileError,
    #[default]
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

#[derive(Clone, Debug, Default)]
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
    pub limit: Option<LimitHit>,
    /// Unless the status is `Ok`: what happened, and what to change.
    pub message: Option<String>,
    /// The middle of a stream was cut, or an artifact left out.
    pub truncated: bool,
    pub duration_ms: u64,
    pub cpu_ms: u64,
    pub memory_kb: u64,
    pub compile: Option<Compile>,
    pub artifacts: Vec<Artifact>,
    /// What the caller probably did not intend.
    pub warnings: Vec<String>,
    pub raw: Raw,
}

/// What the streams lose as text.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Raw {
    /// The bytes of each stream that was not UTF-8.
    pub(crate) bytes: [Option<Bytes>; 2],
    /// Which stream wrote how many bytes, in order of arrival.
    pub(crate) turns: Vec<(Stream, usize)>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Compile {
    pub stdout: String,
    pub stderr: String,
    pub exit_code: i32,
    pub duration_ms: u64,
}

impl Outcome {
    /// Standard output as it was written, even if that is not UTF-8.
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

    /// Takes the end of standard error, from byte `start` of its text.
    pub(crate) fn cut_stderr(&mut self, start: usize) -> String {
        let end = self.stderr.split_off(start);
        if let Some(bytes) = self.raw.bytes[1].as_mut().filter(|bytes| bytes.ends_with(end.as_bytes())) {
            bytes.truncate(bytes.len() - end.len());
        }
        end
    }

    /// Reinterprets this as a compiler's outcome.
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
