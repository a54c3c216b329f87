use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use serde::Serialize;
use tollbox_engine::{Answer, Compile, Encoding, LimitHit, Status, Verdict};

use super::modes::Mode;
use crate::compat::shared::outcome_of;
use crate::http::{ApiError, to_json};

const WORK_FOLDER: &str = "/box/";

#[derive(Serialize)]
struct RunCodeAnswer {
    status: &'static str,
    message: &'static str,
    compile_result: Option<Stage>,
    run_result: Option<Stage>,
    executor_pod_name: (),
    files: BTreeMap<String, String>,
}

#[derive(Serialize)]
struct Stage {
    status: &'static str,
    execution_time: f64,
    return_code: Option<i32>,
    stdout: String,
    stderr: String,
}

pub fn render(answer: Answer, mode: &Mode, fetch: Vec<String>) -> Result<Bytes, ApiError> {
    let failed_tests = match &answer {
        Answer::Verified(tests) if tests.verdict != Verdict::Pass => format!("{}\n", tests.reason),
        _ => String::new(),
    };
    let outcome = outcome_of(answer)?;
    let timed_out = matches!(outcome.limit, Some(LimitHit::WallTime | LimitHit::CpuTime));
    let stage = |Compile { stdout, stderr, exit_code, duration_ms }, timed_out: bool| Stage {
        status: if timed_out { "TimeLimitExceeded" } else { "Finished" },
        execution_time: duration_ms as f64 / 1000.0,
        return_code: (!timed_out).then_some(exit_code),
        stdout,
        stderr,
    };
    let stderr = outcome.stderr.strip_prefix(&mode.notice).unwrap_or(&outcome.stderr).to_owned() + &failed_tests;
    let last =
        Compile { stdout: outcome.stdout, stderr, exit_code: outcome.exit_code, duration_ms: outcome.duration_ms };
    let (compile_result, run_result) = match outcome.compile.filter(|_| !mode.one_stage) {
        Some(build) if outcome.status == Status::CompileError => {
            (Some(stage(Compile { exit_code: outcome.exit_code, ..build }, timed_out)), None)
        }
        build => (build.map(|build| stage(build, false)), Some(stage(last, timed_out))),
    };
    let mut made: BTreeMap<_, _> = outcome.artifacts.into_iter().map(|it| (it.name.clone(), it)).collect();
    let fetched = fetch.into_iter().filter_map(|path| {
        let artifact = made.remove(path.strip_prefix(WORK_FOLDER).unwrap_or(&path).trim_start_matches("./"))?;
        let is_encoded = artifact.encoding == Encoding::Base64;
        Some((path, if is_encoded { artifact.content } else { BASE64_STANDARD.encode(artifact.content) }))
    });
    let (status, files) = (if outcome.exit_code == 0 { "Success" } else { "Failed" }, fetched.collect());
    to_json(&RunCodeAnswer { status, message: "", compile_result, run_result, executor_pod_name: (), files })
}
