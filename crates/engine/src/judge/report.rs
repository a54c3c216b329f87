//! The answers that carry a verdict.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::remote::as_json;
use crate::run::clip;
use crate::{Artifact, Compile, Mode, Outcome, Status};

/// A case's room is split among its two streams, its four values, its words and its artifacts.
pub(crate) const SHARES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Fail,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Verification {
    /// `pass` means that the tests ran to their end and none failed.
    pub verdict: Verdict,
    pub reason: String,
    /// The tests that have names.
    pub tests: Vec<TestResult>,
    #[serde(flatten)]
    pub outcome: Outcome,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct TestResult {
    pub name: String,
    pub result: TestStatus,
    pub message: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TestStatus {
    Pass,
    Fail,
    Skip,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compile: Option<Compile>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CaseResult {
    pub index: usize,
    pub name: Option<String>,
    pub passed: bool,
    pub status: CaseStatus,
    #[serde(serialize_with = "as_json::serialize", deserialize_with = "as_json::deserialize")]
    pub input: Value,
    /// The arguments that the function was called with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(serialize_with = "as_json::serialize", deserialize_with = "as_json::deserialize")]
    pub args: Option<Value>,
    #[serde(serialize_with = "as_json::serialize", deserialize_with = "as_json::deserialize")]
    pub expected: Value,
    #[serde(serialize_with = "as_json::serialize", deserialize_with = "as_json::deserialize")]
    pub actual: Value,
    pub stdout: String,
    pub stderr: String,
    /// For a wrong answer, the first difference.
    pub message: Option<String>,
    /// Something above was cut to fit the answer. The comparison saw all of it.
    pub truncated: bool,
    pub duration_ms: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<Artifact>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CaseStatus {
    WrongAnswer,
    Skipped,
    #[serde(untagged)]
    Ran(Status),
}

impl Verdict {
    pub(crate) fn of(passed: bool) -> Self {
        metrics::counter!("tollbox_verdicts_total", "verdict" => if passed { "pass" } else { "fail" }).increment(1);
        if passed { Self::Pass } else { Self::Fail }
    }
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
            if let Value::String(text) = value {
                self.truncated |= clip(text, share);
            } else if let mut text = value.to_string()
                && text.len() > share
            {
                self.truncated |= clip(&mut text, share);
                *value = text.into();
            }
        }
    }
}
