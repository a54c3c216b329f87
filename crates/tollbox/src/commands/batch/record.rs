//! One line of a batch's results.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

const JUDGE_ERROR: &str = "judge_error";
const FORMAT: u8 = 1;
const FIELDS: [&str; 11] =
    ["format", "line", "id", "taskId", "type", "digest", "passed", "result", "code", "error", "language"];
/// How every record of that format starts.
pub const RECORD_PREFIX: &[u8] = br#"{"format":1,"line":"#;

/// A record has `passed` and `result`, or else `code` and `error`. A judge's error has its `result` too.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    format: u8,
    pub line: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_id: Option<Value>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// 16 hexadecimal digits of the job's hash, to tell whether its line has changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub passed: Option<bool>,
    /// Kept as text: an answer echoes its cases, and so may nest deeper than a parser allows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// A benchmark's results have this, and the fields of their samples.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
    #[serde(flatten, skip_deserializing)]
    kept: Map<String, Value>,
}

impl Record {
    pub fn new(line: u64) -> Self {
        Self { format: FORMAT, line, ..Self::default() }
    }

    /// Copies a sample's own fields. One whose name is among ours gets `sample_` before it.
    pub fn keep(&mut self, fields: Map<String, Value>) {
        let rename = |name: String| if FIELDS.contains(&&*name) { format!("sample_{name}") } else { name };
        self.kept = fields.into_iter().map(|(name, value)| (rename(name), value)).collect();
    }

    pub fn answered(self, answer: &[u8]) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Verdicts {
            success: Option<bool>,
            verdict: Option<String>,
            status: Option<String>,
            data: Option<Report>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Report {
            judge_error: Option<String>,
        }
        let Verdicts { success, verdict, status, data } = serde_json::from_slice(answer)?;
        let passed = success.or(verdict.map(|it| it == "pass")).unwrap_or(status.is_some_and(|it| it == "ok"));
        let result = RawValue::from_string(String::from_utf8_lossy(answer).replace('\n', ""))?;
        let record = Self { result: Some(result), ..self };
        Ok(match data.and_then(|report| report.judge_error) {
            Some(error) => record.refused(JUDGE_ERROR, &error),
            None => Self { passed: Some(passed), ..record },
        })
    }

    /// The job's checker was at fault, so the record says nothing of its code.
    pub fn is_judge_error(&self) -> bool {
        self.code.as_deref() == Some(JUDGE_ERROR)
    }

    pub fn refused(self, code: &str, error: &str) -> Self {
        Self { code: Some(code.into()), error: Some(error.into()), ..self }
    }

    pub fn digest(&self) -> u64 {
        self.digest.as_deref().and_then(|digest| u64::from_str_radix(digest, 16).ok()).unwrap_or(0)
    }
}
