//! The answer of `/api/test`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::artifact::Artifact;
use super::clip::{clip, clipped};
use super::outcome::{Compile, Status};
use super::verification::Verdict;
use crate::job::Mode;
use crate::json::{Json, Kind};

/// A case's room is split among its two streams, its four values, its name and message, and its artifacts.
pub const SHARES: usize = 8;

#[derive(Debug)]
pub struct TestReport {
    pub verdict: Verdict,
    pub total: usize,
    pub passed: usize,
    /// Skipped cases included.
    pub failed: usize,
    pub language: String,
    pub version: String,
    pub mode: Mode,
    pub function: Option<String>,
    pub results: Vec<CaseResult>,
    pub compile: Option<Compile>,
    /// Why a case could not be judged.
    pub judge_error: Option<String>,
    pub warnings: Vec<String>,
    /// Results were cut or left out, so that the report fits beside others.
    pub truncated: bool,
}

#[derive(Debug, Default)]
pub struct CaseResult {
    pub index: usize,
    pub name: Option<String>,
    pub passed: bool,
    pub status: CaseStatus,
    pub input: Json,
    /// The arguments that the function was called with.
    pub args: Option<Json>,
    pub expected: Json,
    pub actual: Json,
    pub stdout: String,
    pub stderr: String,
    /// For a wrong answer, the first difference.
    pub message: Option<String>,
    /// A field was cut to fit the answer. The comparison saw all of it.
    pub truncated: bool,
    pub duration_ms: u64,
    pub cpu_ms: u64,
    pub memory_kb: u64,
    pub artifacts: Vec<Artifact>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CaseStatus {
    WrongAnswer,
    JudgeError,
    #[default]
    Skipped,
    #[serde(untagged)]
    Ran(Status),
}

impl CaseResult {
    /// Cuts the result to `room` bytes of JSON. A value too large is shown as the text of its head and tail.
    pub(crate) fn fit(&mut self, room: usize, stream_room: usize) {
        let share = room / SHARES;
        for stream in [&mut self.stdout, &mut self.stderr] {
            self.truncated |= stream.len() > stream_room && clip(stream, stream_room);
            self.truncated |= clip(stream, share);
        }
        for text in [&mut self.name, &mut self.message].into_iter().flatten() {
            clip(text, share / 2);
        }
        for value in [&mut self.input, &mut self.expected, &mut self.actual].into_iter().chain(&mut self.args) {
            let quotes = if value.node().kind() == Kind::String { 2 } else { 0 };
            if value.text().len() > share + quotes {
                *value = Json::of(&clipped(&value.node().as_str().unwrap_or(value.text().into()), share));
                self.truncated = true;
            }
        }
    }
}
