//! The engine's answer as a worker sends it. A change to the engine's types does not compile until it is made here.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tollbox_engine::{
    Answer, Artifact, CaseResult, CaseStatus, Compile, Counts, Evidence, GroupResult, Json, LimitHit, Mode, Outcome,
    Raw, Status, TestReport, TestResult, Verdict, Verification,
};

pub fn serialize<S: Serializer>(answer: &Answer, out: S) -> Result<S::Ok, S::Error> {
    WireAnswer::serialize(answer, out)
}

pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Box<Answer>, D::Error> {
    WireAnswer::deserialize(from).map(Box::new)
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Answer")]
enum WireAnswer {
    Ran(#[serde(with = "WireOutcome")] Outcome),
    Verified(#[serde(with = "WireVerification")] Verification),
    Tested(#[serde(with = "WireTestReport")] TestReport),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Outcome", rename_all = "camelCase")]
struct WireOutcome {
    stdout: String,
    stderr: String,
    exit_code: i32,
    language: String,
    version: String,
    status: Status,
    signal: Option<String>,
    limit: Option<LimitHit>,
    message: Option<String>,
    truncated: bool,
    duration_ms: u64,
    cpu_ms: u64,
    memory_kb: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    compile: Option<Compile>,
    artifacts: Vec<Artifact>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip)]
    raw: Raw,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Verification")]
struct WireVerification {
    verdict: Verdict,
    reason: String,
    #[serde(default)]
    evidence: Evidence,
    tests: Vec<TestResult>,
    #[serde(default)]
    counts: Counts,
    #[serde(flatten, with = "WireOutcome")]
    outcome: Outcome,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "TestReport")]
struct WireTestReport {
    verdict: Verdict,
    total: usize,
    passed: usize,
    failed: usize,
    language: String,
    version: String,
    mode: Mode,
    function: Option<String>,
    #[serde(serialize_with = "serialize_results", deserialize_with = "deserialize_results")]
    results: Vec<CaseResult>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    groups: BTreeMap<String, GroupResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    compile: Option<Compile>,
    #[serde(default)]
    judge_error: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    /// Only a gateway cuts a report.
    #[serde(skip)]
    truncated: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "CaseResult", rename_all = "camelCase")]
struct WireCaseResult {
    index: usize,
    name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    group: Option<String>,
    passed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fraction: Option<f64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_hidden: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_redacted: bool,
    status: CaseStatus,
    input: Json,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    args: Option<Json>,
    expected: Json,
    actual: Json,
    stdout: String,
    stderr: String,
    message: Option<String>,
    truncated: bool,
    duration_ms: u64,
    #[serde(default)]
    cpu_ms: u64,
    #[serde(default)]
    memory_kb: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    artifacts: Vec<Artifact>,
}

fn serialize_results<S: Serializer>(results: &[CaseResult], out: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    #[serde(transparent)]
    struct Item<'a>(#[serde(with = "WireCaseResult")] &'a CaseResult);
    out.collect_seq(results.iter().map(Item))
}

fn deserialize_results<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<CaseResult>, D::Error> {
    #[derive(Deserialize)]
    #[serde(transparent)]
    struct Item(#[serde(with = "WireCaseResult")] CaseResult);
    Ok(Vec::deserialize(from)?.into_iter().map(|Item(result)| result).collect())
}
