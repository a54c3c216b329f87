//! The answer of `/verify` and `/api/project`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::outcome::Outcome;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Fail,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    #[default]
    Harness,
    ExitCode,
}

#[derive(Debug)]
pub struct Verification {
    pub verdict: Verdict,
    pub reason: String,
    pub evidence: Evidence,
    /// The tests that have names.
    pub tests: Vec<TestResult>,
    /// Of all named tests, since a long list is cut.
    pub counts: Counts,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct TestResult {
    pub name: String,
    pub result: TestStatus,
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub duration_ms: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TestStatus {
    Pass,
    Fail,
    Skip,
}

impl Counts {
    pub(crate) fn add(&mut self, status: TestStatus) {
        *match status {
            TestStatus::Pass => &mut self.passed,
            TestStatus::Fail => &mut self.failed,
            TestStatus::Skip => &mut self.skipped,
        } += 1;
    }
}

impl Verdict {
    pub(crate) fn of(passed: bool) -> Self {
        metrics::counter!("tollbox_verdicts_total", "verdict" => if passed { "pass" } else { "fail" }).increment(1);
        if passed { Self::Pass } else { Self::Fail }
    }
}
