//! The answer of `/verify`.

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

impl Verdict {
    pub(crate) fn of(passed: bool) -> Self {
        metrics::counter!("tollbox_verdicts_total", "verdict" => if passed { "pass" } else { "fail" }).increment(1);
        if passed { Self::Pass } else { Self::Fail }
    }
}
