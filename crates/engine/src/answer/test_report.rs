//! The answer of `/api/test`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::artifact::Artifact;
use super::clip::{clip, clipped};
use super::outcome::{Compile, Status};
use super::score::GroupResult;
use super::verification::Verdict;
use crate::json::{Json, Kind};
use crate::suite::Mode;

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
    pub groups: BTreeMap<String, GroupResult>,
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
    pub group: Option<String>,
    pub passed: bool,
    /// The share of its points that a judge awarded, if it named one.
    pub fraction: Option<f64>,
    pub is_hidden: bool,
    /// It has no input, output or expected value.
    pub is_redacted: bool,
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
    /// A hidden case keeps nothing that its run could have written. A summary keeps the messages that quote no value.
    pub(crate) fn redacted(self, is_hidden: bool, is_summary: bool) -> Self {
        if !is_hidden && !is_summary {
            return self;
        }
        let Self { index, name, group, passed, fraction, status, message, duration_ms, cpu_ms, memory_kb, .. } = self;
        let message = match status {
            CaseStatus::JudgeError if is_hidden => {
                Some("The checker or the interactor failed on a hidden case.".into())
            }
            CaseStatus::WrongAnswer => None,
            _ => message.filter(|_| !is_hidden),
        };
        let kept = Self { index, name, group, passed, fraction, status, message, ..Self::default() };
        Self { is_hidden, is_redacted: true, duration_ms, cpu_ms, memory_kb, ..kept }
    }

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
