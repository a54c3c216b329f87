//! What became of a submission, in Judge0's statuses.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tollbox_engine::{LimitHit, Outcome, Status};

use super::submission::{Base64, Seconds, Submission};
use crate::compat::shared::isolate_message;

/// By id, from 1.
pub const STATUSES: [&str; 14] = [
    "In Queue",
    "Processing",
    "Accepted",
    "Wrong Answer",
    "Time Limit Exceeded",
    "Compilation Error",
    "Runtime Error (SIGSEGV)",
    "Runtime Error (SIGXFSZ)",
    "Runtime Error (SIGFPE)",
    "Runtime Error (SIGABRT)",
    "Runtime Error (NZEC)",
    "Runtime Error (Other)",
    "Internal Error",
    "Exec Format Error",
];
pub const IN_QUEUE: usize = 1;
pub const PROCESSING: usize = 2;
pub const ACCEPTED: usize = 3;
const WRONG_ANSWER: usize = 4;
const TIME_LIMIT: usize = 5;
const COMPILATION_ERROR: usize = 6;
const NZEC: usize = 11;
const OTHER_SIGNAL: usize = 12;
pub const INTERNAL_ERROR: usize = 13;
const SIGXFSZ: i32 = 25;
/// Signals by number, with their statuses.
const SIGNALS: [(i32, usize); 4] = [(11, 7), (SIGXFSZ, 8), (8, 9), (6, 10)];

/// Stored as Judge0 shows it with `base64_encoded=true`.
#[derive(Default, Serialize)]
pub struct Verdict {
    pub status_id: usize,
    stdout: Option<Base64>,
    stderr: Option<Base64>,
    compile_output: Option<Base64>,
    message: Option<Base64>,
    exit_code: Option<i32>,
    exit_signal: Option<i32>,
    time: Option<Seconds>,
    wall_time: Option<Seconds>,
    memory: Option<u64>,
}

pub fn status(id: usize) -> Value {
    json!({ "id": id, "description": STATUSES.get(id.wrapping_sub(1)) })
}

/// The status of a stored verdict.
pub fn stored_status(result: &[u8]) -> serde_json::Result<usize> {
    #[derive(Deserialize)]
    struct Stored {
        status_id: usize,
    }
    serde_json::from_slice(result).map(|Stored { status_id }| status_id)
}

impl Verdict {
    pub fn of(submission: &Submission, outcome: Outcome) -> Self {
        let compiler = outcome.compile.as_ref().map(|build| format!("{}{}", build.stdout, build.stderr));
        if outcome.status == Status::CompileError {
            let output = match outcome.limit {
                Some(LimitHit::WallTime | LimitHit::CpuTime) => "Compilation time limit exceeded.".into(),
                Some(_) => compiler.unwrap_or_default() + &outcome.message.unwrap_or_default(),
                None => compiler.unwrap_or(outcome.stderr),
            };
            return Self { status_id: COMPILATION_ERROR, compile_output: non_empty(output), ..Self::default() };
        }
        let (stdout, stderr) = match submission.redirect_stderr_to_stdout {
            true => (outcome.interleaved().into_bytes(), Vec::new()),
            false => (outcome.stdout_bytes().into(), outcome.stderr_bytes().into()),
        };
        let signalled = |signal: i32| {
            let id = SIGNALS.iter().find(|(number, _)| *number == signal).map_or(OTHER_SIGNAL, |(_, id)| *id);
            (id, 0, Some(signal), isolate_message(128 + signal, true))
        };
        let is_wrong = || submission.expected_output.as_ref().is_some_and(|expected| !matches(&expected.0, &stdout));
        let (status_id, exit_code, exit_signal, message) = match outcome.status {
            Status::Timeout if outcome.limit == Some(LimitHit::WallTime) => {
                (TIME_LIMIT, 0, None, "Time limit exceeded (wall clock)".into())
            }
            Status::Timeout => (TIME_LIMIT, 0, None, "Time limit exceeded".into()),
            // In Judge0 a stream is a file, and this is how a program ends that overfills one.
            Status::OutputLimit => signalled(SIGXFSZ),
            Status::Ok if outcome.truncated => signalled(SIGXFSZ),
            Status::Ok => (if is_wrong() { WRONG_ANSWER } else { ACCEPTED }, 0, None, String::new()),
            Status::RuntimeError if outcome.signal.is_some() => signalled(outcome.exit_code - 128),
            // Running out of memory has no status. Judge0's users know it as this one, with code 137.
            _ => (NZEC, outcome.exit_code, None, isolate_message(outcome.exit_code, false)),
        };
        let seconds = |ms: u64| Some(Seconds(ms as f64 / 1000.0));
        Self {
            status_id,
            stdout: non_empty(stdout),
            stderr: non_empty(stderr),
            compile_output: compiler.and_then(non_empty),
            message: non_empty(message),
            exit_code: Some(exit_code),
            exit_signal,
            time: seconds(outcome.cpu_ms),
            wall_time: seconds(outcome.duration_ms),
            memory: Some(outcome.memory_kb),
        }
    }

    /// The bytes of its texts.
    pub fn size(&self) -> usize {
        [&self.stdout, &self.stderr, &self.compile_output].into_iter().flatten().map(|text| text.0.len()).sum()
    }

    pub fn unfinished(status_id: usize) -> Self {
        Self { status_id, ..Self::default() }
    }

    pub fn internal_error(message: String) -> Self {
        Self { status_id: INTERNAL_ERROR, message: non_empty(message), ..Self::default() }
    }

    /// `before` has the means of `earlier` runs.
    pub fn averaged_with(self, before: &Self, earlier: u64) -> Self {
        let mean = |before: f64, now: f64| (before + (now - before) / (earlier + 1) as f64).round();
        let time = |before: Option<Seconds>, now: Option<Seconds>| {
            Some(Seconds(mean(before?.0 * 1000.0, now?.0 * 1000.0) / 1000.0))
        };
        Self {
            time: time(before.time, self.time),
            wall_time: time(before.wall_time, self.wall_time),
            memory: before.memory.zip(self.memory).map(|(before, now)| mean(before as f64, now as f64) as u64),
            ..self
        }
    }
}

/// Judge0 shows empty text as null.
fn non_empty(text: impl Into<Bytes>) -> Option<Base64> {
    Some(Base64(text.into())).filter(|text| !text.0.is_empty())
}

/// White space counts, but for that at the end of a line or of the whole. What is not text must be the same bytes.
fn matches(expected: &[u8], actual: &[u8]) -> bool {
    fn lines(text: &str) -> impl Iterator<Item = &str> {
        // What Ruby's `rstrip` strips.
        let blank = ['\0', '\t', '\n', '\x0b', '\x0c', '\r', ' '];
        text.trim_end_matches(blank).split('\n').map(move |line| line.trim_end_matches(blank))
    }
    match (str::from_utf8(expected), str::from_utf8(actual)) {
        (Ok(expected), Ok(actual)) => lines(expected).eq(lines(actual)),
        _ => expected == actual,
    }
}

#[test]
fn output_is_compared_by_judge0s_rule() {
    for (expected, actual) in [("a\nb", "a \r\nb\t\r\n\n \n"), ("", "\n"), ("", "")] {
        assert!(matches(expected.as_bytes(), actual.as_bytes()), "{actual:?}");
    }
    for (expected, actual) in [("a", " a"), ("a b", "a  b"), ("a\nb", "a\n\nb"), ("a", "\na"), ("a", "a\u{a0}")] {
        assert!(!matches(expected.as_bytes(), actual.as_bytes()), "{actual:?}");
    }
    assert!(matches(b"\xff\n", b"\xff\n") && !matches(b"\xff", b"\xff\n"));
}
