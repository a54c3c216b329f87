use axum::response::Response;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tollbox_engine::{Answer, Compile, LimitHit, Outcome, Status};

use crate::compat::shared::{isolate_message, outcome_of};
use crate::http::{ApiError, to_json};

#[derive(Serialize, Deserialize)]
pub struct Execution {
    pub language: String,
    pub version: String,
    /// After a failed build, a copy of `compile`.
    pub run: Stage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compile: Option<Stage>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Stage {
    pub stdout: String,
    pub stderr: String,
    output: String,
    pub code: Option<i32>,
    pub signal: Option<String>,
    pub status: Option<String>,
    message: Option<String>,
    cpu_time: Option<u64>,
    wall_time: u64,
    memory: Option<u64>,
}

pub fn render(language: String, answer: Answer) -> Result<Bytes, ApiError> {
    let mut outcome = outcome_of(answer)?;
    let (compile, run) = match outcome.compile.take().map(build) {
        Some(compile) if outcome.status == Status::CompileError => {
            let failed = ended(&outcome, compile);
            (Some(failed.clone()), failed)
        }
        compile => {
            let (stdout, stderr, output) = (outcome.stdout.clone(), outcome.stderr.clone(), outcome.interleaved());
            (compile, ended(&outcome, Stage { stdout, stderr, output, ..Stage::default() }))
        }
    };
    to_json(&Execution { language, version: outcome.version, run, compile })
}

pub fn render_error(error: ApiError) -> Response {
    error.respond_with(&json!({ "message": error.message }))
}

fn build(Compile { stdout, stderr, exit_code, duration_ms }: Compile) -> Stage {
    let output = format!("{stdout}{stderr}");
    Stage { stdout, stderr, output, code: Some(exit_code), wall_time: duration_ms, ..Stage::default() }
}

/// `stage`, with how the job ended.
fn ended(outcome: &Outcome, stage: Stage) -> Stage {
    let signalled = outcome.signal.is_some();
    let was_cut = outcome.status == Status::OutputLimit || (outcome.truncated && outcome.status == Status::Ok);
    let fault = match outcome.limit {
        Some(LimitHit::WallTime) => Some(("TO", "Time limit exceeded (wall clock)".into())),
        Some(LimitHit::CpuTime) => Some(("TO", "Time limit exceeded".into())),
        Some(LimitHit::Memory) => Some(("SG", "Memory limit exceeded".into())),
        _ if was_cut && stage.stdout.len() >= stage.stderr.len() => Some(("OL", "stdout length exceeded".into())),
        _ if was_cut => Some(("EL", "stderr length exceeded".into())),
        _ if outcome.status == Status::Ok => None,
        _ => Some((if signalled { "SG" } else { "RE" }, isolate_message(outcome.exit_code, signalled))),
    };
    let (status, message) = fault.map(|(status, message)| (status.into(), message)).unzip();
    Stage {
        code: (!signalled).then_some(outcome.exit_code),
        signal: outcome.signal.clone(),
        status,
        message,
        cpu_time: Some(outcome.cpu_ms),
        wall_time: outcome.duration_ms,
        memory: Some(outcome.memory_kb << 10),
        ..stage
    }
}
