//! Runs one case. Its expected value stays out here, or goes to the checker's own sandbox.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use serde::Serialize;
use serde_json::json;
use tokio::sync::Mutex;

use super::call::{self, Arguments, call};
use super::executable::{Executable, Run};
use super::grade::{Actual, Failure, Grader, too_complex};
use super::shared_process::SharedProcess;
use crate::answer::{CaseResult, CaseStatus, LimitHit, Outcome, Status, json_size};
use crate::error::{Result, internal};
use crate::job::{Case, Expectation};
use crate::json::Json;
use crate::limits::OUTPUT_WRITTEN;
use crate::plan::{Callee, Method, Passing, Signature};
use crate::{blocking, compare};

/// The most output that a checker is given, as JSON.
const MAX_CHECKED_BYTES: usize = 32 << 20;

pub struct Runner {
    pub executable: Executable,
    pub method: Method,
    pub grader: Grader,
    pub checker: Option<(Executable, Arc<Callee>)>,
    pub shared: Option<Mutex<SharedProcess>>,
}

/// Why no case can pass.
pub struct Broken {
    pub status: CaseStatus,
    pub outcome: Outcome,
}

impl Runner {
    pub async fn build(&mut self, caller: &str) -> Result<Option<Broken>> {
        let broken = |outcome: Outcome| Some(Broken { status: CaseStatus::Ran(outcome.status), outcome });
        if let Some(failed) = self.executable.build(Some(caller)).await? {
            return Ok(broken(failed));
        }
        if let Method::ShowErrors = self.method {
            let (mut outcome, _) = self.executable.run(self.executable.default_run()).await?;
            if outcome.status == Status::Ok {
                outcome.status = Status::RuntimeError;
                outcome.stderr =
                    "The function cannot be found, since the parser does not know some of this syntax.".into();
            }
            outcome.read_as_build();
            return Ok(broken(outcome));
        }
        let Some((checker, _)) = &mut self.checker else { return Ok(None) };
        let message = Some("The checker does not compile; its compiler's errors are in `compile`.".into());
        let failed = checker.build(Some(caller)).await?;
        Ok(failed.map(|failed| Broken { status: CaseStatus::JudgeError, outcome: Outcome { message, ..failed } }))
    }

    /// Runs the case before the deadline, or gives it the failure without running it.
    ///
    /// Returns the result, and the time that its runs took.
    pub async fn judge(
        &self,
        index: usize,
        case: Case,
        passing: Option<Passing>,
        turn: Result<Option<Instant>, Failure>,
    ) -> Result<(CaseResult, Duration)> {
        let (grader, method, case_bytes) = (self.grader, self.method.clone(), case.json_size());
        let (mut result, expectation, input) =
            blocking::run(case_bytes, move || prepare(index, case, &method, passing)).await??;
        let deadline = match turn {
            Ok(deadline) => deadline,
            Err(failure) => {
                return blocking::run(case_bytes, move || (grader.finish(result, Some(failure)), Duration::ZERO)).await;
            }
        };
        let (outcome, actual) = match self.method {
            _ if let Some(shared) = &self.shared => shared.lock().await.next(&self.executable, deadline).await?,
            Method::Call(_) => call(&self.executable, input, deadline).await?,
            _ => feed(&self.executable, input, deadline).await?,
        };
        let mut unjudged = was_cut_short(&outcome, deadline).then(out_of_time);
        let Outcome { stdout, stderr, truncated, duration_ms, cpu_ms, memory_kb, artifacts, .. } = outcome;
        result = CaseResult { stdout, stderr, truncated, duration_ms, cpu_ms, memory_kb, artifacts, ..result };

        let bytes = case_bytes + grader.cost_of(&actual) + result.stdout.len() + result.stderr.len();
        let (mut actual, mut checked, mut spent) = (actual, None, Duration::from_millis(duration_ms));
        if let (Some((checker, callee)), Actual::Returned(_) | Actual::Printed, Expectation::Value(_)) =
            (&self.checker, &actual, &expectation)
        {
            let callee = callee.clone();
            let instructions;
            let write = move || (checker_instructions(&callee, &result, &actual), result, actual);
            (instructions, result, actual) = blocking::run(bytes, write).await?;
            match instructions {
                Ok(instructions) => {
                    let (outcome, verdict) = call(checker, instructions, deadline).await?;
                    spent += Duration::from_millis(outcome.duration_ms);
                    (checked, unjudged) = (Some(verdict), was_cut_short(&outcome, deadline).then(out_of_time));
                }
                Err(failure) => unjudged = Some(failure),
            }
        }
        let finish = move || match unjudged {
            Some(failure) => grader.finish(result, Some(failure)),
            None => grader.grade(result, actual, &expectation, checked),
        };
        Ok((blocking::run(bytes, finish).await?, spent))
    }
}

pub fn out_of_time() -> Failure {
    (CaseStatus::Skipped, "Skipped, since the time that a paying client waits ran out.".into())
}

fn was_cut_short(outcome: &Outcome, deadline: Option<Instant>) -> bool {
    outcome.limit == Some(LimitHit::WallTime) && deadline.is_some_and(|deadline| Instant::now() >= deadline)
}

/// Returns the result as it stands before the run, and the program's standard input or its harness's instructions.
fn prepare(
    index: usize,
    case: Case,
    method: &Method,
    passing: Option<Passing>,
) -> Result<(CaseResult, Expectation, Bytes)> {
    let (Case { name, expectation, .. }, input) = (&case, case.input.json());
    let (args, bytes) = match (method, passing) {
        (Method::Call(callee), Some(passing)) => {
            let (args, names) = Signature::of(&callee.function).arguments(&input, passing);
            let bytes = instructions(callee, &args, names).map_err(internal)?;
            (Some(args), bytes)
        }
        _ => (None, compare::as_text(input.node()).into_owned().into()),
    };
    let result = CaseResult {
        index,
        name: name.clone(),
        input,
        args,
        expected: match expectation {
            Expectation::Value(value) => value.clone(),
            Expectation::Throws(kind) => Json::of(&json!({ "throws": kind })),
        },
        ..CaseResult::default()
    };
    Ok((result, case.expectation, bytes))
}

fn instructions(callee: &Callee, args: impl Serialize, names: Option<Vec<&str>>) -> serde_json::Result<Bytes> {
    call::instructions(callee, &[Arguments { args, names }])
}

fn checker_instructions(callee: &Callee, result: &CaseResult, actual: &Actual) -> Result<Bytes, Failure> {
    let CaseResult { input, expected, stdout, .. } = result;
    let written = match actual {
        Actual::Returned(value) => {
            instructions(callee, (input, expected, compare::plain(value).map_err(too_complex)?), None)
        }
        _ if json_size(stdout) > MAX_CHECKED_BYTES => {
            return Err(too_complex("a checker takes 32 MiB as JSON at most"));
        }
        _ => instructions(callee, (input, expected, stdout), None),
    };
    written.map_err(too_complex)
}

async fn feed(executable: &Executable, stdin: Bytes, deadline: Option<Instant>) -> Result<(Outcome, Actual)> {
    let mut run = Run { stdin, ..executable.default_run().until(deadline) };
    // Output is compared in full, however little of it the answer shows.
    run.limits.output_kept = OUTPUT_WRITTEN as usize;
    let (outcome, _) = executable.run(run).await?;
    let actual = match outcome.status {
        Status::Ok => Actual::Printed,
        status => Actual::Nothing(status, outcome.message.clone().unwrap_or_default()),
    };
    Ok((outcome, actual))
}
